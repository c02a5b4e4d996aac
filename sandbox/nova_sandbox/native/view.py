"""What a native sandbox sees of the host, and what it runs."""

import functools
import importlib.util
import json
import os
from dataclasses import dataclass
from pathlib import Path

from nova_sandbox.environment import own_environment
from nova_sandbox.jobs import Environment, Job
from nova_sandbox.wasi.image import BUNDLED, GUEST

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs")
FOR_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")
NOBODY = 65534
EVENTS = "/nova/events"
# Last on the path: an environment's own pytest comes first.
ENTRY = "import sys; sys.path.append('/nova/lib'); from nova_guest import native; native.main()"


@dataclass(frozen=True)
class Mount:
    source: str
    target: str
    writable: bool = False


@dataclass(frozen=True)
class View:
    mounts: list[Mount]
    argv: list[str]
    env: dict[str, str]


def environment_of(job: Job) -> Environment:
    return job.environment or _own_environment()


_own_environment = functools.cache(own_environment)


def view_of(job: Job, scratch: Path) -> View:
    environment = environment_of(job)
    (scratch / "passwd").write_text(f"sandbox:x:{NOBODY}:{NOBODY}::/tmp:/bin/sh\n")
    (scratch / "hosts").write_text("127.0.0.1 localhost sandbox\n")
    for name in ("passwd", "hosts"):
        (scratch / name).chmod(0o644)
    mounts = [Mount(path, path) for path in SYSTEM if os.path.exists(path)]
    mounts += [Mount(str(scratch / name), f"/etc/{name}") for name in ("passwd", "hosts")]
    mounts += [Mount(path, path) for path in FOR_NETWORK if job.network and os.path.exists(path)]
    mounts += [Mount(str(scratch / name), target, True) for name, target in [("tmp", "/tmp"), ("work", job.folder)]]
    mounts += [Mount(path, path) for path in environment.mounts]
    path = ":".join([*environment.programs, os.path.dirname(environment.python), "/usr/local/bin", "/usr/bin", "/bin"])
    env = {"PATH": path, "HOME": "/tmp", "USER": "sandbox", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"} | job.env
    if job.program == "command":
        return View(mounts, list(job.args), env)
    if job.program == "python":
        (scratch / "main.py").write_bytes(job.args[0].encode(errors="replace"))
        (scratch / "main.py").chmod(0o644)
        mounts.append(Mount(str(scratch / "main.py"), "/nova/main.py"))
        return View(mounts, [environment.python, "-u", "/nova/main.py"], {"PYTHONPATH": job.folder} | env)
    if not job.environment:
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # the plug-ins beside nova-ray are not the project's
    mounts += [Mount(str(scratch / "events"), EVENTS, True), *_test_library()]
    return View(mounts, [environment.python, "-I", "-B", "-u", "-c", ENTRY, json.dumps([job.program, job.args])], env)


@functools.cache
def _test_library() -> list[Mount]:
    mounts = [Mount(str(GUEST), "/nova/lib/nova_guest")]
    for name in BUNDLED:
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin
        source = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        mounts.append(Mount(str(source), f"/nova/lib/{source.name}"))
    return mounts
