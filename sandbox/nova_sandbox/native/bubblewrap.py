"""The process tier: namespaces from bubblewrap, a user with no privileges, and a seccomp filter."""

import errno
import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nova_sandbox.jobs import MIB, NOBODY, Job, SandboxError
from nova_sandbox.launcher import FILTER_DESCRIPTOR
from nova_sandbox.native.view import View, view_of

REFUSED_CALLS = (
    *("unshare", "setns", "mount", "umount2", "pivot_root", "chroot", "open_tree", "move_mount", "fsopen", "fsmount"),
    *(
        "ptrace",
        "pidfd_getfd",
        "process_vm_readv",
        "process_vm_writev",
        "bpf",
        "perf_event_open",
        "userfaultfd",
        "io_uring_setup",
    ),
    *("keyctl", "add_key", "request_key", "open_by_handle_at", "init_module", "finit_module", "kexec_load", "syslog"),
)
CLONE_NEWUSER = 0x10000000
AF_VSOCK = 40  # reaches the hypervisor whatever the network namespace


def find_program(name: str, package: str) -> str:
    if sys.platform != "linux":
        raise SandboxError("It needs Linux.")
    if not (path := shutil.which(name)):
        raise SandboxError(f"{name} is not installed. On Debian or Ubuntu: sudo apt install {package}")
    return path


def command(job: Job, scratch: Path) -> list[str]:
    return jail(job, view_of(job, scratch), scratch)


def jail(job: Job, view: View, scratch: Path, devices: Sequence[str] = ()) -> list[str]:
    argv = [find_program("bwrap", "bubblewrap"), "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    argv += [
        "--unshare-pid",
        "--unshare-ipc",
        "--unshare-uts",
        "--hostname",
        "sandbox",
        *["--unshare-net"] * (not job.network),
    ]
    # The kernel's limit is a backstop. The watchdog is the one that names it.
    inner = ["prlimit", f"--nproc={64 * job.limits.processes}", f"--data={4 * job.limits.memory_bytes}", "--"]
    if os.geteuid():
        argv += ["--unshare-user", "--uid", str(NOBODY), "--gid", str(NOBODY)]
    else:  # root in a user namespace would still own root's files, and be exempt from the process limit
        argv += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
        groups = [f"--groups={group}" for device in devices if (group := os.stat(device).st_gid)] or ["--clear-groups"]
        inner = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", *groups, "--inh-caps=-all", "--", *inner]
    argv += ["--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--size", str(64 * MIB), "--tmpfs", "/dev/shm"]
    argv += [word for device in devices for word in ("--dev-bind", device, device)]
    for mount in view.mounts:
        argv += ["--perms", "0755", "--dir", os.path.dirname(mount.target)] if mount.target.count("/") > 1 else []
        argv += ["--bind" if mount.writable else "--ro-bind", mount.source, mount.target]
    argv += [word for link, target in view.links.items() for word in ("--symlink", target, link)]
    argv += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", job.folder, "--seccomp", str(FILTER_DESCRIPTOR)]
    (scratch / "filter").write_bytes(seccomp_filter())
    # The job's variables are set last, so that they reach nothing that still has privileges.
    variables = [f"{name}={value}" for name, value in view.env.items()]
    return [*argv, "--setenv", "PATH", "/usr/bin:/bin", *inner, "env", "-i", "--", *variables, *view.argv]


@functools.cache
def seccomp_filter() -> bytes:
    try:
        import pyseccomp as seccomp
    except (ImportError, RuntimeError):
        raise SandboxError("libseccomp is not installed. On Debian or Ubuntu: sudo apt install libseccomp2") from None
    rules, refuse = seccomp.SyscallFilter(seccomp.ALLOW), seccomp.ERRNO(errno.EPERM)
    for call in REFUSED_CALLS:
        rules.add_rule(refuse, call)
    rules.add_rule(refuse, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER))
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")  # its flags cannot be read; libc falls back to clone
    rules.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.MASKED_EQ, 0xFFFFFFFF, AF_VSOCK))
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
