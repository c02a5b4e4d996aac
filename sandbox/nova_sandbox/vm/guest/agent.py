"""Waits for one order, watches its job, and tells the host what the job prints and how it ends."""

import contextlib
import fcntl
import gc
import marshal
import os
import select
import signal
import socket
import time
from typing import Any, NoReturn

from . import frames, system, worker

BEAT_SECONDS = 0.1


def main() -> NoReturn:
    system.boot()
    (orders, to_worker), (stdout, to_stdout), (stderr, to_stderr) = os.pipe(), os.pipe(), os.pipe()
    gc.freeze()
    # Forked before the snapshot is taken, so that no job waits for it.
    if not (child := os.fork()):
        worker.work(orders, to_stdout, to_stderr)
    system.write(f"{system.GROUP}/cgroup.procs", child)
    os.nice(-20)  # a busy job must not silence the heartbeat
    events = os.open(system.EVENTS, os.O_RDWR)
    channel = frames.Channel(_open_port(), frames.FROM_HOST)
    channel.send(frames.READY)
    while not (received := channel.receive()):
        pass
    order = marshal.loads(received[0][1])
    system.wake(order)
    if order["vsock"]:
        channel = frames.Channel(_call_host(*order["vsock"]), frames.FROM_HOST)
    system.mount_view(order)
    channel.send(frames.HEARTBEAT)
    frames.write_all(to_worker, received[0][1])
    _watch(child, order, channel, {stdout: frames.STDOUT, stderr: frames.STDERR, events: frames.EVENTS})


def _open_port() -> int:
    while not (ports := [name for name in os.listdir("/dev") if name.startswith("vport")]):
        time.sleep(0.01)
    port = os.open(f"/dev/{ports[0]}", os.O_RDWR)
    select.select([], [port], [])  # until the host's end is known to be open, a read would find the end of the file
    return port


def _call_host(cid: int, port: int) -> int:
    device = os.open("/dev/vsock", os.O_RDONLY)
    # A clone learns its own address a moment after it wakes, and until then the host drops what it sends.
    while fcntl.ioctl(device, socket.IOCTL_VM_SOCKETS_GET_LOCAL_CID, bytes(4)) != cid.to_bytes(4, "little"):
        time.sleep(0.001)
    connection = socket.socket(socket.AF_VSOCK)
    connection.connect((socket.VMADDR_CID_HOST, port))
    return connection.detach()


def _watch(child: int, order: dict[str, Any], channel: frames.Channel, pipes: dict[int, int]) -> NoReturn:
    def relay(ready: list[int]) -> bool:
        for pipe in pipes.keys() & ready:
            channel.send(pipes[pipe], os.read(pipe, frames.FROM_GUEST))
        return bool(ready)

    ended, limit, next_beat = os.pidfd_open(child), None, time.monotonic() + BEAT_SECONDS
    while not limit and ended not in (ready := select.select([ended, *pipes], [], [], BEAT_SECONDS)[0]):
        relay(ready)
        if time.monotonic() >= next_beat:
            channel.send(frames.HEARTBEAT)
            limit, next_beat = _limit_passed(order), time.monotonic() + BEAT_SECONDS
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    while relay(select.select([*pipes], [], [], 0)[0]):
        pass
    limit = limit or (_limit_passed(order) if code else None)
    channel.send(frames.ENDED, bytes([code if code >= 0 else 128 - code, frames.LIMITS.index(limit)]))
    while True:  # the kernel panics if its first process leaves
        signal.pause()


def _limit_passed(order: dict[str, Any]) -> str | None:
    if b"oom_kill 0\n" not in system.read(f"{system.GROUP}/memory.events"):
        return "memory"
    if not ((room := os.statvfs(f"{system.ROOT}/tmp")).f_bavail and room.f_favail):
        return "disk"
    return (
        "processes" if system.read(f"{system.GROUP}/cgroup.procs").count(b"\n") > order["limits"]["processes"] else None
    )
