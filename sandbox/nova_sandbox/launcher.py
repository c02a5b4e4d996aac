"""A small process that forks once per job, so that any job can be killed, even one asleep.

It reads an order per line on stdin and answers with a line on stdout. When stdin closes, as it does when the
host dies, it kills the running job and leaves.
"""

import contextlib
import importlib
import json
import os
import resource
import select
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

from nova_sandbox.jobs import Limit
from nova_sandbox.watchdog import Watchdog

EVENT_BYTES = 64 * 1024 * 1024
WATCH_SECONDS = 0.1
OUT_OF_MEMORY = 251  # a WASI guest's exit code when it has none left
CONTROL_DESCRIPTOR = 98
FILTER_DESCRIPTOR = 99
CANNOT_START = 126

Order = dict[str, Any]
Become = Callable[[Order], int]


class Child:
    """A sandbox. A warm one runs a job for each byte that it is sent, and answers with a byte: the exit code."""

    def __init__(self, order: Order, become: Become) -> None:
        self.order = order
        self._events = os.open(os.path.join(order["scratch"], "events"), os.O_RDWR | os.O_NONBLOCK)
        (self._stdout, to_stdout), (self._stderr, to_stderr) = os.pipe(), os.pipe()
        self._control, theirs = (end.detach() for end in socket.socketpair())
        if not (pid := os.fork()):
            _start(
                order, {1: to_stdout, 2: to_stderr} | ({CONTROL_DESCRIPTOR: theirs} if order["warm"] else {}), become
            )
        self._pid, self.alive = pid, True
        for descriptor in (to_stdout, to_stderr, theirs):
            os.close(descriptor)

    def can_run(self, order: Order) -> bool:
        same = all(order.get(part) == self.order.get(part) for part in ("scratch", "argv", "limits"))
        return same and not select.select([self._control], [], [], 0)[0]

    def run(self, order: Order, started: float) -> dict[str, Any]:
        received = {pipe: bytearray() for pipe in (self._stdout, self._stderr, self._events)}
        watchdog = Watchdog(self._pid, order)
        if order["warm"]:
            with contextlib.suppress(OSError):
                os.write(self._control, b"!")
        code, limit = self._supervise(watchdog, received, started + order["limits"]["seconds"])
        stdout, stderr, events = (data.decode(errors="replace") for data in received.values())
        if code and not limit:
            out_of_memory = code == OUT_OF_MEMORY if order["tier"] == "wasi" else stderr.endswith("\nMemoryError\n")
            limit = "memory" if out_of_memory else "disk" if watchdog.disk_is_full() else None
        ending = {"exit_code": code if code >= 0 else 128 - code, "limit": limit, "seconds": time.monotonic() - started}
        return {"stdout": stdout, "stderr": stderr, "events": events, **ending}

    def _supervise(
        self, watchdog: Watchdog, received: dict[int, bytearray], deadline: float
    ) -> tuple[int, Limit | None]:
        outputs, next_watch = {self._stdout, self._stderr}, time.monotonic() + WATCH_SECONDS
        room = dict.fromkeys(outputs, self.order["limits"]["output_bytes"]) | {self._events: EVENT_BYTES}
        control = [self._control] if self.order["warm"] else []
        limit: Limit | None = None
        while True:
            # Once its output has ended, a job is about to be gone, unless it only closed its output.
            wait = max(min(deadline, next_watch) - time.monotonic(), 0) if outputs and not limit else 0.0005
            ready = select.select([0, self._events, *outputs, *control], [], [], wait)[0]
            if 0 in ready:
                self.close()
                shutil.rmtree(self.order["scratch"], ignore_errors=True)
                sys.exit()
            if ready and ready == control:  # nothing else is left to read
                with contextlib.suppress(ConnectionError):
                    if (code := os.read(control.pop(), 1)) and not limit:
                        return code[0], None
            for pipe in received.keys() & ready:
                if not (chunk := os.read(pipe, 1 << 16)):
                    outputs.discard(pipe)
                received[pipe] += chunk
                if len(received[pipe]) > room[pipe]:
                    del received[pipe][room[pipe] :]
                    limit = limit or "output"
            if not (outputs or ready) and (ended := os.waitpid(self._pid, os.WNOHANG))[0]:
                self.alive = False
                self._kill()
                return os.waitstatus_to_exitcode(ended[1]), limit
            if (now := time.monotonic()) >= deadline:
                limit = limit or "time"
            elif now >= next_watch and not limit:
                limit, next_watch = watchdog.passed(), now + WATCH_SECONDS
            if limit:
                self._kill()

    def _kill(self) -> None:
        if self.alive:
            os.kill(self._pid, signal.SIGKILL)
        with contextlib.suppress(OSError):  # on macOS, no process namespace takes the rest along
            os.killpg(self._pid, signal.SIGKILL)

    def close(self) -> None:
        if self.alive:
            self._kill()
            os.waitpid(self._pid, 0)
        for descriptor in (self._events, self._stdout, self._stderr, self._control):
            os.close(descriptor)


def _start(order: Order, descriptors: dict[int, int], become: Become) -> NoReturn:
    code = CANNOT_START
    try:
        os.setsid()
        for number, descriptor in {0: os.open(os.devnull, os.O_RDONLY), **descriptors}.items():
            os.dup2(descriptor, number)
        os.umask(0o022)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        # Backstops that the kernel keeps even if this launcher is killed.
        if not order["warm"]:
            signal.setitimer(signal.ITIMER_REAL, order["limits"]["seconds"] + 1)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if order["tier"] != "gvisor":  # its memory is one large file
            resource.setrlimit(resource.RLIMIT_FSIZE, (order["limits"]["disk_bytes"],) * 2)
        code = become(order)
    except Exception as error:
        os.write(2, f"The sandbox did not start: {error}\n".encode())
    finally:
        os._exit(code & 0xFF)


def execute(order: Order) -> NoReturn:
    if os.path.exists(rules := os.path.join(order["scratch"], "filter")):
        os.dup2(os.open(rules, os.O_RDONLY), FILTER_DESCRIPTOR)
    os.chdir(os.path.join(order["scratch"], "work"))
    os.execve(order["argv"][0], order["argv"], {})


def main(module: str = "", *args: str) -> None:
    """With a `module`, its `Runner(*args)` runs the jobs. Otherwise they are native commands."""
    become: Become = importlib.import_module(module).Runner(*args).run if module else execute
    child = None
    for line in sys.stdin:
        order, started = json.loads(line), time.monotonic()
        if child and not child.can_run(order):
            child.close()
            child = None
        child = child or Child(order, become)
        print(json.dumps(child.run(order, started)), flush=True)
        if not child.alive:
            child.close()
            child = None
    if child:
        child.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
