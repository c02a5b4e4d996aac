"""The process tier on macOS: a Seatbelt profile that denies whatever the job's view does not show.

Nothing can be mounted there. Links stand in for mounts, and the job is told the real paths.
"""

import os
import shutil
from pathlib import Path

from nova_sandbox.jobs import Job, SandboxError
from nova_sandbox.native.view import view_of

SYSTEM = (
    "/System/Library",
    "/Library/Developer",
    "/private/var/db/dyld",
    "/private/var/select",
    "/opt/homebrew/Cellar",
)
PROFILE = """(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
       (sysctl-name "kern.version" "kern.hostname" "kern.argmax" "kern.maxfilesperproc" "kern.usrstack64"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"""
NETWORK = """(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
"""


def command(job: Job, scratch: Path) -> list[str]:
    if not (program := shutil.which("sandbox-exec")):
        raise SandboxError("sandbox-exec is not on PATH. It comes with macOS, in /usr/bin.")
    scratch = scratch.resolve()  # Seatbelt judges real paths
    view = view_of(job, scratch, root=str(scratch), folder=str(scratch / "work"))
    readable, writable = [*SYSTEM, str(scratch / "nova")], list[str]()
    for mount in view.mounts:
        (writable if mount.writable else readable).append(os.path.realpath(mount.source))
        target = Path(mount.target)
        if Path(mount.source).is_relative_to(job.folder) and not mount.writable:  # as node_modules
            target = scratch / "work" / Path(mount.source).relative_to(job.folder)
        if target.is_relative_to(scratch) and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(mount.source)
    # Paths are parameters, so that none can be read as a part of the profile.
    paths = {f"READ{n}": path for n, path in enumerate(readable)} | {f"WRITE{n}": p for n, p in enumerate(writable)}
    rules = [f'(allow file-read*{" file-write*" * (name[0] == "W")} (subpath (param "{name}")))' for name in paths]
    profile = PROFILE + NETWORK * job.network + "\n".join(rules)
    parameters = [word for name, path in paths.items() for word in ("-D", f"{name}={path}")]
    variables = [f"{name}={value}" for name, value in view.env.items()]
    return [program, *parameters, "-p", profile, "/usr/bin/env", "-i", *variables, *view.argv]
