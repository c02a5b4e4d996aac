"""Sets up the guest's kernel: once at boot, and again in each clone."""

import ctypes
import fcntl
import os
import socket
import struct
import time
from typing import Any

ROOT = "/job"
GROUP = "/sys/fs/cgroup/job"
EVENTS = "/dev/events"
MS_RDONLY, MS_NOSUID, MS_BIND, MS_REC = 0x1, 0x2, 0x1000, 0x4000
RNDADDENTROPY, RNDRESEEDCRNG = 0x40085203, 0x5207
SIOCADDRT, SIOCSIFFLAGS, SIOCSIFADDR, SIOCSIFNETMASK = 0x890B, 0x8914, 0x8916, 0x891C
NINE_P = "trans=virtio,version=9p2000.L,msize=262144,access=client,noxattr"

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> None:
    if getattr(_libc, function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def mount(source: str, target: str, kind: str = "", options: str = "", flags: int = 0) -> None:
    flags |= MS_NOSUID if kind else MS_BIND | MS_REC
    call("mount", *map(os.fsencode, (source, target, kind)), ctypes.c_ulong(flags), options.encode())


def read(path: str) -> bytes:
    with open(path, "rb", 0) as file:
        return file.read()


def write(path: str, value: object) -> None:
    with open(path, "wb", 0) as file:
        file.write(str(value).encode())


def boot() -> None:
    for kind, target in [
        *(("proc", "/proc"), ("sysfs", "/sys"), ("cgroup2", "/sys/fs/cgroup")),
        *(("devtmpfs", "/dev"), ("tmpfs", "/dev/shm"), ("devpts", "/dev/pts")),
    ]:
        os.makedirs(target, exist_ok=True)
        mount(kind, target, kind)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.symlink(f"/proc/self/fd/{number}", f"/dev/{name}")
    os.symlink("/proc/self/fd", "/dev/fd")
    for name in sorted(os.listdir("/modules")):
        module = read(f"/modules/{name}")
        call("init_module", module, ctypes.c_ulong(len(module)), b"")
    write("/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids")
    for folder in (GROUP, ROOT, "/cached", "/live"):
        os.mkdir(folder)
    os.mkfifo(EVENTS)
    os.chmod(EVENTS, 0o666)
    _start_network()


def _start_network() -> None:
    """The addresses are the fixed ones of QEMU's user network."""

    def address(text: str) -> bytes:
        return struct.pack("H2x4s8x", socket.AF_INET, socket.inet_aton(text))

    with socket.socket() as control:
        for name in os.listdir("/sys/class/net"):
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", name.encode(), 1))
        if os.path.exists("/sys/class/net/eth0"):
            for request, value in ((SIOCSIFADDR, "10.0.2.15"), (SIOCSIFNETMASK, "255.255.255.0")):
                fcntl.ioctl(control, request, struct.pack("16s24s", b"eth0", address(value)))
            anywhere, through_gateway = address("0.0.0.0"), 3
            route = struct.pack("8x16s16s16sH62x", anywhere, address("10.0.2.2"), anywhere, through_gateway)
            fcntl.ioctl(control, SIOCADDRT, route)


def wake(order: dict[str, Any]) -> None:
    """Every clone starts with the snapshot's clock and random state."""
    time.clock_settime(time.CLOCK_REALTIME, order["time"])
    seed, pool = order["seed"], os.open("/dev/urandom", os.O_WRONLY)
    fcntl.ioctl(pool, RNDADDENTROPY, struct.pack("ii", 8 * len(seed), len(seed)) + seed)
    fcntl.ioctl(pool, RNDRESEEDCRNG)
    socket.sethostname(order["name"])
    write(f"{GROUP}/memory.max", order["limits"]["memory_bytes"])
    write(f"{GROUP}/pids.max", min(64 * order["limits"]["processes"], 2**22))  # a backstop: it counts threads


def mount_view(order: dict[str, Any]) -> None:
    """The view comes twice: cached for speed, and uncached where the host must see each write at once."""
    mount("cached", "/cached", "9p", f"{NINE_P},cache=loose", MS_RDONLY)
    mount("live", "/live", "9p", f"{NINE_P},cache=mmap")
    mount("/cached", ROOT)
    os.umask(0)  # the job may write in the folders that lead to a mount point
    for target, writable in order["mounts"]:
        source, place = f"/live{target}" if writable else f"/cached{target}", ROOT + target
        if target == "/tmp":  # 9p cannot hold a Unix socket, nor truncate a file that has no name
            size = order["limits"]["disk_bytes"]
            mount("tmp", place, "tmpfs", f"size={size},nr_inodes={size // 4096 + 64}")
            continue
        if target.startswith("/tmp/") and not os.path.exists(place):
            os.makedirs(os.path.dirname(place), exist_ok=True)
            os.mkdir(place) if os.path.isdir(source) else os.mknod(place)
        mount(source, place)
    for folder in ("/proc", "/dev"):
        mount(folder, ROOT + folder)
    if order["events"]:
        mount(EVENTS, ROOT + order["events"])
