"""Drives one VM from the host. The launcher forks before it calls this, and so limits it like any other job.

Nothing that the guest sends is trusted: frames are bounded, and an ending can name only a code and a limit.
"""

import contextlib
import ctypes
import json
import marshal
import os
import select
import signal
import socket
import tempfile
import time
from collections.abc import Iterator

from nova_sandbox.jobs import Limit, SandboxError
from nova_sandbox.launcher import CANNOT_START, Order, execute
from nova_sandbox.vm import qemu
from nova_sandbox.vm.guest import frames
from nova_sandbox.vm.lifecycle import Record

POLL_SECONDS = 0.05
PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


class Stopped(Exception):
    """Someone ran `nova vm stop`."""


class Runner:
    def run(self, order: Order) -> int:
        return _run(order)


def _run(order: Order) -> int:
    record, code = Record.read(order["vm"]["record"]), CANNOT_START
    with tempfile.TemporaryFile(dir=order["scratch"]) as log:
        try:
            with _started(order, log.fileno()) as (control, channel):
                vm = Monitor(order, record, control, channel)
                try:
                    code = vm.run_job() if "guest" in order["vm"] else vm.take_snapshot()
                except Stopped:
                    record.problem = "was stopped by `nova vm stop`."
                record.enter("stopping")
        except (SandboxError, OSError, EOFError, ValueError) as error:
            said = " ".join(os.pread(log.fileno(), 800, 0).decode(errors="replace").split())
            why = error if isinstance(error, SandboxError | ValueError) else "QEMU ended early"
            record.problem = f"failed: {why}{f' ({said!r})' * bool(said)}. Run `nova doctor`, then try again."
            record.enter("error")
        else:
            record.enter("terminated")
    return code


@contextlib.contextmanager
def _started(order: Order, log: int) -> Iterator[tuple[socket.socket, socket.socket]]:
    (control, far_control), (channel, far_channel), parent = socket.socketpair(), socket.socketpair(), os.getpid()
    handed = {qemu.CONTROL: far_control.detach(), qemu.CHANNEL: far_channel.detach()}
    if order["vm"]["cid"]:
        handed[qemu.VHOST] = os.open(qemu.VSOCK_DEVICE, os.O_RDWR)
    if not (child := os.fork()):
        try:
            _libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            # QEMU holds the job's stdout open, so that the launcher waits until it is gone.
            for number, descriptor in {qemu.VHOST + 1: 1, **handed, 1: log, 2: log}.items():
                os.dup2(descriptor, number)
            if os.getppid() == parent:
                execute(order)
        finally:
            os._exit(CANNOT_START)
    for descriptor in handed.values():
        os.close(descriptor)
    try:
        yield control, channel
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


class Monitor:
    def __init__(self, order: Order, record: Record, control: socket.socket, channel: socket.socket) -> None:
        self._order, self._vm, self._record = order, order["vm"], record
        self._control, self._replies = control, control.makefile("rb", 0)
        self._channel = frames.Channel(channel.fileno(), frames.FROM_GUEST)
        self._deadline = time.monotonic() + self._vm["boot_seconds"]

    def take_snapshot(self) -> int:
        if next(self._frames())[0] != frames.READY:
            raise SandboxError("the guest is not nova-ray's")
        self._record.enter("running")
        self._migrate("migrate", "wb")
        return 0

    def run_job(self) -> int:
        self._migrate("migrate-incoming", "rb")
        self._send_order()
        events = os.open(os.path.join(self._order["scratch"], "events"), os.O_WRONLY)
        streams = {frames.STDOUT: 1, frames.STDERR: 2, frames.EVENTS: events}
        for kind, payload in self._frames():
            if kind in streams:
                frames.write_all(streams[kind], payload)
            elif kind == frames.HEARTBEAT:
                self._beat()
            else:
                break
        code, self._record.limit = read_ending(payload)
        return code

    def _beat(self) -> None:
        self._deadline = time.monotonic() + self._vm["silent_seconds"]
        if time.time() - (self._record.heartbeat or 0) > 1:
            self._record.heartbeat = time.time()
            self._record.enter("running") if self._record.state == "provisioning" else self._record.write()

    def _migrate(self, command: str, mode: str) -> None:
        """Save or load the devices' state. The memory is a file of its own, and is left out."""
        capabilities = [{"capability": name, "state": True} for name in ("x-ignore-shared", "events")]
        steps = {
            "qmp_capabilities": {},
            "migrate-set-capabilities": {"capabilities": capabilities},
            "getfd": {"fdname": "state"},
            command: {"uri": "fd:state"},
        }
        text = "".join(json.dumps({"execute": name, "arguments": arguments}) for name, arguments in steps.items())
        with open(self._vm["state"], mode) as state:
            socket.send_fds(self._control, [text.encode()], [state.fileno()])
        while True:
            self._wait_for(self._control)
            if not (line := self._replies.readline(frames.FROM_GUEST)):
                raise EOFError
            status = (reply := json.loads(line)).get("data", {}).get("status")
            if "error" in reply or status == "failed":
                raise SandboxError(f"QEMU refused the snapshot: {reply}")
            if status == "completed":
                return

    def _send_order(self) -> None:
        def send(vsock: tuple[int, int] | None) -> None:
            fresh = {"time": time.time(), "seed": os.urandom(32), "vsock": vsock}
            self._channel.send(frames.ORDER, marshal.dumps(self._vm["guest"] | fresh))

        if not self._vm["cid"]:
            return send(None)
        # The guest calls the host, which can tell by the caller's address that it is this guest.
        with socket.socket(socket.AF_VSOCK) as listener:
            listener.bind((socket.VMADDR_CID_ANY, socket.VMADDR_PORT_ANY))
            listener.listen()
            send((self._vm["cid"], listener.getsockname()[1]))
            while True:
                self._wait_for(listener)
                connection, (cid, _) = listener.accept()
                if cid == self._vm["cid"]:
                    break
                connection.close()
        self._channel = frames.Channel(connection.detach(), frames.FROM_GUEST)

    def _frames(self) -> Iterator[tuple[int, bytes]]:
        while True:
            self._wait_for(self._channel)
            yield from self._channel.receive()

    def _wait_for(self, source: socket.socket | frames.Channel) -> None:
        while not self._record.is_asked_to_stop():
            if time.monotonic() > self._deadline:
                if self._record.state == "provisioning":
                    raise SandboxError(f"it did not start within {self._vm['boot_seconds']:g} s")
                raise SandboxError(f"it sent no heartbeat for {self._vm['silent_seconds']:g} s")
            if select.select([source], [], [], POLL_SECONDS)[0]:
                return
        raise Stopped


def read_ending(payload: bytes) -> tuple[int, Limit | None]:
    if len(payload) != 2 or payload[1] >= len(frames.LIMITS):
        raise SandboxError("the guest sent an ending that makes no sense")
    return payload[0], frames.LIMITS[payload[1]]
