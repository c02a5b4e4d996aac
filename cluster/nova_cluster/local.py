"""A Ray of our own, on loopback, that contacts nothing outside this machine."""

import json
import logging
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from nova_cluster.echo import Echo

# Each of Ray's defaults here would reach off the machine.
PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # a call after the end would start a Ray with all of these defaults
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # uploads the working folder, .env included
}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
SCRATCH = "NOVA_SCRATCH"  # names a folder that is removed with the local Ray, however that ends


class ClusterError(Exception):
    """Ray could not be started or reached. The message gives the cause."""


class LocalRay:
    """Starts in the background at once; `join` waits for it."""

    def __init__(self, token_file: Path, withhold: Collection[str]) -> None:
        self.token_file = token_file
        self.dashboard = ""
        _ensure_token(token_file)
        self._settings = PRIVATE | LOOPBACK | {"RAY_AUTH_TOKEN": token_file.read_text()}
        self._replaced = {name: os.environ.get(name) for name in self._settings}
        # Not the platform's temporary folder: on macOS that leaves no room in a Unix socket's path.
        folder = tempfile.mkdtemp(prefix="nova-ray-", dir="/tmp")
        self.echo = Echo(folder)
        inherited = {name: value for name, value in os.environ.items() if name not in {*withhold, "RAY_ADDRESS"}}
        own = {SCRATCH: folder, "PYTHONUNBUFFERED": "1", "no_proxy": _no_proxy()}
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "nova_cluster.keeper", folder],
            env=inherited | self._settings | own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def join(self) -> None:
        os.environ.update(self._settings)
        from ray._private import ray_constants, worker

        ray_constants.ENABLE_RAY_CLUSTER = False  # read on import, which the program may have done already
        assert self._keeper.stdout
        answer = json.loads(self._keeper.stdout.read() or '{"error": "its process died"}')
        if "error" in answer:
            raise ClusterError(f"Ray did not start: {answer['error']}. Run `nova doctor`.")
        self.dashboard = answer["dashboard"]
        worker._worker_logs_enabled = False  # Ray would print a page about each process that a timeout ends
        join(answer["address"])

    def stop(self) -> None:
        self.echo.stop()
        self._keeper.communicate()
        for name, value in self._replaced.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def join(address: str, *, echo: bool = False) -> None:
    """Connect this process to a running Ray."""
    os.environ.update(PRIVATE)
    import ray
    from ray._private import auto_init_hook, ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
    from ray.job_config import JobConfig

    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = auto_init_hook.enable_auto_connect = False
    AuthenticationTokenLoader.instance().reset_cache()
    # Workers import what this program can import, and no more. Left alone, Ray adds the current folder,
    # where a repository's own `yaml.py` would run outside the sandbox.
    job = JobConfig(_client_job=True, _py_driver_sys_path=[os.path.abspath(path) for path in reversed(sys.path)])
    try:
        ray.init(
            address,
            job_config=job,
            namespace=f"nova-{secrets.token_hex(4)}",
            logging_level=logging.ERROR,
            log_to_driver=echo,
        )
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise ClusterError(f"Cannot join Ray at {address}: {error}") from None


def _ensure_token(path: Path) -> None:
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_hex(32))
            draft.flush()
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return


def _no_proxy() -> str:
    return ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1,localhost"]))
