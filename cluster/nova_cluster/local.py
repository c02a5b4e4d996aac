"""A Ray of our own, on loopback, that contacts nothing outside this machine."""

import contextlib
import json
import logging
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any

from nova_cluster.echo import Echo
from nova_cluster.tags import sandbox_resources

# Each of Ray's defaults here would reach off the machine.
PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # a call after the end would start a Ray with all of these defaults
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # uploads the working folder, .env included
}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
# Left alone, glibc gives each thread a heap of its own, and a server keeps the most that each one ever held.
FRUGAL = {"MALLOC_ARENA_MAX": "2"}
SCRATCH = "NOVA_SCRATCH"  # names a folder that is removed with the local Ray, however that ends


class ClusterError(Exception):
    """Ray could not be started or reached. The message gives the cause."""


class Keeper:
    """Starts a node in the background. It lasts no longer than this process."""

    def __init__(
        self, env: dict[str, str], withhold: Collection[str], options: dict[str, Any], preload: Collection[str] = ()
    ) -> None:
        """With modules to `preload`, workers are forked from a process that has imported them."""
        # Not the platform's temporary folder: on macOS that leaves no room in a Unix socket's path.
        self.folder = tempfile.mkdtemp(prefix="nova-ray-", dir="/tmp")
        inherited = {name: value for name, value in os.environ.items() if name not in {*withhold, "RAY_ADDRESS"}}
        own = {SCRATCH: self.folder, "PYTHONUNBUFFERED": "1", "no_proxy": _no_proxy()}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nova_cluster.keeper", self.folder, json.dumps(options), *preload],
            env=FRUGAL | inherited | PRIVATE | env | own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def ends_within(self, seconds: float | None) -> bool:
        """It does so by itself when the node is lost."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None

    def stop(self) -> None:
        self._process.communicate()

    def ready(self) -> tuple[str, str]:
        """The addresses of the head and of its dashboard."""
        assert self._process.stdout
        answer = json.loads(self._process.stdout.read() or '{"error": "its process died"}')
        if "error" in answer:
            raise ClusterError(f"Ray did not start: {answer['error'].rstrip('.')}. Run `nova doctor`.")
        return answer["address"], answer["dashboard"]


class LocalRay:
    """Starts in the background at once; `join` waits for it."""

    def __init__(self, token_file: Path, withhold: Collection[str], preload: Collection[str]) -> None:
        self.token_file = token_file
        self.dashboard = ""
        self._settings = PRIVATE | LOOPBACK | {"RAY_AUTH_TOKEN": token_in(token_file)}
        self._replaced = {name: os.environ.get(name) for name in self._settings}
        self.keeper = Keeper(self._settings, withhold, {"resources": sandbox_resources()}, preload)
        self.echo = Echo(self.keeper.folder)

    def join(self) -> None:
        os.environ.update(self._settings)
        from ray._private import ray_constants, worker

        ray_constants.ENABLE_RAY_CLUSTER = False  # read on import, which the program may have done already
        address, self.dashboard = self.keeper.ready()
        worker._worker_logs_enabled = False  # Ray would print a page about each process that a timeout ends
        join(address)

    def stop(self) -> None:
        self.echo.stop()
        self.keeper.stop()
        for name, value in self._replaced.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def use_defaults() -> None:
    """Before this process speaks to any Ray."""
    os.environ.update(PRIVATE)
    if os.environ.get("RAY_AUTH_TOKEN"):
        os.environ.setdefault("RAY_AUTH_MODE", "token")


def join(address: str, *, echo: bool = False) -> None:
    """Connect this process to a running Ray."""
    use_defaults()
    if "://" in address:
        raise ClusterError(
            f"To join a cluster, run on one of its nodes and give HOST:6379. For {address}, use `nova submit`."
        )
    import ray
    from ray._private import auto_init_hook, ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
    from ray.job_config import JobConfig

    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = auto_init_hook.enable_auto_connect = False
    AuthenticationTokenLoader.instance().reset_cache()
    # Workers import what this program can import, and no more. Left alone, Ray adds the current folder,
    # where a repository's own `yaml.py` would run outside the sandbox.
    job = JobConfig(_client_job=True, _py_driver_sys_path=[os.path.abspath(path) for path in reversed(sys.path)])
    ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = True  # it answers a plain SIGTERM with a C++ stack trace
    own_handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            address,
            job_config=job,
            namespace=f"nova-{secrets.token_hex(4)}",
            logging_level=logging.ERROR,
            log_to_driver=echo,
        )
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise ClusterError(f"Cannot join Ray at {address}: {error}") from None
    if callable(own_handler) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, own_handler)  # Ray has put its own there


def token_in(path: Path) -> str:
    """Made on first use, readable by this user alone."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()


def _no_proxy() -> str:
    return ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1,localhost"]))
