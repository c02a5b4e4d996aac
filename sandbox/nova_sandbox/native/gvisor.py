"""The gVisor tier: the same view, with system calls answered by gVisor's own kernel instead of the host's."""

import json
import os
import secrets
from pathlib import Path

from nova_sandbox.jobs import NOBODY, Job
from nova_sandbox.native.bubblewrap import find_program
from nova_sandbox.native.view import view_of


def command(job: Job, scratch: Path) -> list[str]:
    runsc, view, rootless = find_program("runsc", "runsc"), view_of(job, scratch), bool(os.geteuid())
    mounts: list[dict[str, object]] = [{"destination": "/proc", "type": "proc", "source": "proc"}]
    mounts += [
        {
            "destination": m.target,
            "source": m.source,
            "type": "bind",
            "options": ["rbind", "rw" if m.writable else "ro"],
        }
        for m in view.mounts
    ]
    user = 0 if rootless else NOBODY  # without root on the host, the one user that exists is the caller
    process = {"args": view.argv, "env": [f"{name}={value}" for name, value in view.env.items()], "cwd": job.folder}
    specification = {
        "ociVersion": "1.0.0",
        "hostname": "sandbox",
        "root": {"path": "root", "readonly": True},
        "process": process | {"user": {"uid": user, "gid": user}, "noNewPrivileges": True, "capabilities": {}},
        "mounts": mounts,
    }
    (scratch / "root").mkdir()
    (scratch / "root").chmod(0o755)
    (scratch / "config.json").write_text(json.dumps(specification))
    flags = [
        f"--root={scratch / 'state'}",
        f"--network={'host' if job.network else 'none'}",
        "--ignore-cgroups",
        "--host-fifo=open",
    ]
    # runsc leaves its processes behind when it is killed, so it gets a process namespace that ends with it.
    reaper = [
        find_program("bwrap", "bubblewrap"),
        "--die-with-parent",
        "--unshare-pid",
        "--dev-bind",
        "/",
        "/",
        "--proc",
        "/proc",
    ]
    reaper += ["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"] * rootless
    name = f"job-{secrets.token_hex(8)}"  # runsc names a socket after it, which the whole machine shares
    return [*reaper, runsc, *flags, *["--rootless"] * rootless, "run", f"--bundle={scratch}", name]
