"""What a native sandbox sees of the host, and what it runs."""

import functools
import importlib.util
import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from nova_sandbox.environment import own_environment
from nova_sandbox.jobs import NOBODY, Environment, Job
from nova_sandbox.provision import shell_script
from nova_sandbox.wasi.image import BUNDLED, GUEST

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs")
FOR_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")
# Last on the path: an environment's own pytest comes first.
ENTRY = "import sys; sys.path.append({!r}); from nova_guest import native; native.main()"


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
    links: dict[str, str] = field(default_factory=dict)
    """Symbolic links, and where each leads."""


def environment_of(job: Job) -> Environment:
    return job.environment or _own_environment()


_own_environment = functools.cache(own_environment)


def mount_points(job: Job) -> dict[str, bool]:
    """The places under `work` and `tmp` at which something else is shown, and whether each is a folder."""
    environment, points = environment_of(job), {}
    for path in [job.folder, *environment.mounts]:
        for name, top in (("tmp", "/tmp"), ("work", job.folder)):
            if Path(top) in Path(path).parents:
                points[f"{name}/{os.path.relpath(path, top)}"] = not os.path.isfile(path)
    points |= {f"work/{os.path.basename(path)}": True for path in environment.built}
    return {} if sys.platform == "darwin" else points


def view_of(job: Job, scratch: Path, root: str = "", folder: str = "") -> View:
    """`root` and `folder` are for a tier that cannot mount: where /nova and /tmp are, and the workspace."""
    environment, folder, nova, tmp = environment_of(job), folder or job.folder, f"{root}/nova", f"{root}/tmp"

    def file(name: str, target: str, text: str) -> Mount:
        (scratch / name).write_bytes(text.encode(errors="replace"))
        (scratch / name).chmod(0o644)
        return Mount(str(scratch / name), target)

    mounts = [Mount(path, path) for path in SYSTEM if os.path.exists(path)]
    mounts.append(file("passwd", "/etc/passwd", f"sandbox:x:{NOBODY}:{NOBODY}::/tmp:/bin/sh\n"))
    mounts.append(file("hosts", "/etc/hosts", "127.0.0.1 localhost sandbox\n"))
    mounts += [Mount(path, path) for path in FOR_NETWORK if job.network and os.path.exists(path)]
    mounts += [Mount(str(scratch / name), target, True) for name, target in [("tmp", tmp), ("work", folder)]]
    mounts += [Mount(path, path) for path in environment.mounts]
    mounts += [Mount(path, f"{folder}/{os.path.basename(path)}") for path in environment.built]
    python = environment.python.replace(job.folder, folder) if environment.built else environment.python
    path = ":".join([*environment.programs, os.path.dirname(python), "/usr/local/bin", "/usr/bin", "/bin"])
    env = {"PATH": path, "HOME": tmp, "TMPDIR": tmp, "USER": "sandbox", "LANG": "C.UTF-8"}
    if job.program == "setup":
        return View(mounts, ["sh", "-c", shell_script(job)], env)
    env |= {"PYTHONDONTWRITEBYTECODE": "1"} | job.env
    if job.program == "command":
        return View(mounts, list(job.args), env)
    if job.program == "python":
        mounts.append(file("main.py", f"{nova}/main.py", job.args[0]))
        return View(mounts, [python, "-u", f"{nova}/main.py"], {"PYTHONPATH": folder} | env)
    if not job.environment:
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # the plug-ins beside nova-ray are not the project's
    mounts.append(Mount(str(scratch / "events"), f"{nova}/events", True))
    mounts += [Mount(source, f"{nova}/lib/{name}") for name, source in _test_library().items()]
    order = json.dumps({"program": job.program, "args": job.args, "only": job.only, "warm": job.warm})
    argv = [python, "-I", "-B", "-u", "-c", ENTRY.format(f"{nova}/lib"), order]
    return View(mounts, argv, env | {"NOVA_EVENTS": f"{nova}/events"})


@functools.cache
def _test_library() -> dict[str, str]:
    sources = {"nova_guest": str(GUEST)}
    for name in BUNDLED:
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin
        source = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        sources[source.name] = str(source)
    return sources
