"""A small process that forks once per job, so that any job can be killed, even one asleep.

It reads an order per line on stdin and answers with a line on stdout. When stdin closes, as it does when the
host dies, it kills the running job and leaves.
"""

import json
import os
import resource
import select
import shutil
import signal
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

from nova_sandbox.jobs import Limit
from nova_sandbox.watchdog import Watchdog

EVENT_BYTES = 64 * 1024 * 1024
WATCH_SECONDS = 0.05
OUT_OF_MEMORY = 251  # the WASI guest's exit code after a MemoryError
FILTER_DESCRIPTOR = 9
CANNOT_START = 126

Order = dict[str, Any]


def run(order: Order, become: Callable[[Order], int]) -> dict[str, Any]:
    started = time.monotonic()
    events = os.open(os.path.join(order["scratch"], "events"), os.O_RDWR | os.O_NONBLOCK)
    (stdout, to_stdout), (stderr, to_stderr) = os.pipe(), os.pipe()
    if not (child := os.fork()):
        _start(order, to_stdout, to_stderr, become)
    os.close(to_stdout)
    os.close(to_stderr)
    received = {pipe: bytearray() for pipe in (stdout, stderr, events)}
    watchdog = Watchdog(child, order)
    code, limit = _supervise(child, order, watchdog, received, started + order["limits"]["seconds"])
    for pipe in received:
        os.close(pipe)
    answer: dict[str, Any] = dict(
        zip(("stdout", "stderr", "events"), (d.decode(errors="replace") for d in received.values()), strict=True)
    )
    if code and not limit:
        out_of_memory = (
            code == OUT_OF_MEMORY if order["tier"] == "wasi" else answer["stderr"].endswith("\nMemoryError\n")
        )
        limit = "memory" if out_of_memory else "disk" if watchdog.disk_is_full() else None
    return answer | {
        "exit_code": code if code >= 0 else 128 - code,
        "limit": limit,
        "seconds": time.monotonic() - started,
    }


def _start(order: Order, stdout: int, stderr: int, become: Callable[[Order], int]) -> NoReturn:
    code = CANNOT_START
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        os.umask(0o022)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        # Backstops that the kernel keeps even if this launcher is killed.
        signal.setitimer(signal.ITIMER_REAL, order["limits"]["seconds"] + 1)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if order["tier"] != "gvisor":  # its memory is one large file
            resource.setrlimit(resource.RLIMIT_FSIZE, (order["limits"]["disk_bytes"],) * 2)
        code = become(order)
    except Exception as error:
        os.write(2, f"The sandbox did not start: {error}\n".encode())
    finally:
        os._exit(code & 0xFF)


def _execute(order: Order) -> NoReturn:
    if order["tier"] == "process":
        os.dup2(os.open(os.path.join(order["scratch"], "filter"), os.O_RDONLY), FILTER_DESCRIPTOR)
        os.set_inheritable(FILTER_DESCRIPTOR, True)
    os.execve(order["argv"][0], order["argv"], {})


def _supervise(
    child: int, order: Order, watchdog: Watchdog, received: dict[int, bytearray], deadline: float
) -> tuple[int, Limit | None]:
    stdout, stderr, events = received
    room = {stdout: order["limits"]["output_bytes"], stderr: order["limits"]["output_bytes"], events: EVENT_BYTES}
    outputs, next_watch = {stdout, stderr}, time.monotonic() + WATCH_SECONDS
    limit: Limit | None = None
    while True:
        # Once its output has ended, a job is about to be gone, unless it only closed its output.
        wait = max(min(deadline, next_watch) - time.monotonic(), 0) if outputs and not limit else 0.0005
        ready = select.select([0, events, *outputs], [], [], wait)[0]
        if 0 in ready:
            _leave(child, order)
        for pipe in ready:
            if not (chunk := os.read(pipe, 1 << 20)):
                outputs.discard(pipe)
            received[pipe] += chunk
            if len(received[pipe]) > room[pipe]:
                del received[pipe][room[pipe] :]
                limit = limit or "output"
        if not (outputs or ready) and (ended := os.waitpid(child, os.WNOHANG))[0]:
            return os.waitstatus_to_exitcode(ended[1]), limit
        if (now := time.monotonic()) >= deadline:
            limit = limit or "time"
        elif now >= next_watch and not limit:
            limit, next_watch = watchdog.passed(), now + WATCH_SECONDS
        if limit:
            os.kill(child, signal.SIGKILL)


def _leave(child: int, order: Order) -> NoReturn:
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    shutil.rmtree(order["scratch"], ignore_errors=True)
    sys.exit()


def main() -> None:
    become: Callable[[Order], int] = _execute
    if len(sys.argv) > 1:
        from nova_sandbox.wasi.runner import Runner

        become = Runner(sys.argv[1]).run
    for line in sys.stdin:
        print(json.dumps(run(json.loads(line), become)), flush=True)


if __name__ == "__main__":
    main()
