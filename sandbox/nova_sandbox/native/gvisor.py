"""The gVisor tier: the same view, with system calls answered by gVisor's own kernel instead of the host's."""

import json
import os
import secrets
from pathlib import Path

from nova_sandbox.canary import why_not_started
from nova_sandbox.jobs import NOBODY, Execution, Job, SandboxError
from nova_sandbox.native.bubblewrap import find_program
from nova_sandbox.native.view import view_of

PID_FILE = "started"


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
    # runsc has one exit code for its own faults and for a missing program
    argv = ["/usr/bin/env", "--", *view.argv] if job.program == "command" else view.argv
    process = {"args": argv, "env": [f"{name}={value}" for name, value in view.env.items()], "cwd": job.folder}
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
    bundle = f"--bundle={scratch}", f"--pid-file={scratch / PID_FILE}"
    return [*reaper, runsc, *flags, *["--rootless"] * rootless, "run", *bundle, name]


def check_started(done: Execution, scratch: Path) -> None:
    if done.exit_code and not done.limit and not (scratch / PID_FILE).exists():
        raise SandboxError(f"gVisor did not start: {why_not_started(done)} Run `nova doctor`.")
