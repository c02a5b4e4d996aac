"""A small process that forks once per job, so that any guest can be killed, even one asleep.

It reads a job per line on stdin and answers with a line on stdout. When stdin closes, as it does
when the host dies, it kills the running job and leaves.
"""

import json
import os
import resource
import select
import shutil
import signal
import sys
import time
from typing import Any, NoReturn

import wasmtime
from wasmtime.component import Component, Linker

from nova_sandbox.wasi.engine import new_engine

EVENT_BYTES = 64 * 1024 * 1024
OUT_OF_MEMORY = 251  # the guest's exit code after a MemoryError
TRAPPED = 134
EXITED = "Exited with i32 exit status "


class Launcher:
    def __init__(self, image: str) -> None:
        self.engine = new_engine()
        self.component = Component.deserialize_file(self.engine, image)
        self.linker = Linker(self.engine)
        self.linker.add_wasip2()
        self.events = -1
        with self.linker.root() as root:
            root.add_func("report", self._report)

    def run(self, job: dict[str, Any]) -> dict[str, Any]:
        started = time.monotonic()
        pipes = [os.pipe() for _ in range(3)]
        child = os.fork()
        if child == 0:
            self._become_guest(job, *(write for _, write in pipes))
        for _, write in pipes:
            os.close(write)
        room = job["limits"]["output_bytes"]
        received = {read: bytearray() for read, _ in pipes}
        rooms = dict(zip(received, (room, room, EVENT_BYTES), strict=True))
        overflowed = not _collect(received, rooms, child, job)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        stdout, stderr, events = (data.decode(errors="replace") for data in received.values())
        limit = "output" if overflowed else {-signal.SIGALRM: "time", OUT_OF_MEMORY: "memory"}.get(code)
        return {
            "stdout": stdout,
            "stderr": stderr,
            "events": events,
            "exit_code": code if code >= 0 else 128 - code,
            "limit": limit,
            "seconds": time.monotonic() - started,
        }

    def _report(self, _store: object, event: str) -> None:
        with open(self.events, "wb", closefd=False) as channel:
            channel.write(event.encode() + b"\n")

    def _become_guest(self, job: dict[str, Any], stdout: int, stderr: int, events: int) -> NoReturn:
        code = TRAPPED
        try:
            limits = job["limits"]
            # The kernel enforces the deadline, so it holds even if this launcher is killed.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, limits["seconds"])
            resource.setrlimit(resource.RLIMIT_FSIZE, (limits["file_bytes"], limits["file_bytes"]))
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
            self.events = events
            wasi = wasmtime.WasiConfig()
            wasi.inherit_stdout()
            wasi.inherit_stderr()
            for name in ("work", "tmp"):
                wasi.preopen_dir(os.path.join(job["scratch"], name), f"/{name}")
            store = wasmtime.Store(self.engine)
            store.set_wasi(wasi)
            store.set_limits(memory_size=limits["memory_bytes"])
            run = self.linker.instantiate(store, self.component).get_func(store, "run")
            assert run
            code = run(store, json.dumps({key: job[key] for key in ("program", "args", "env")}))
        except Exception as trap:
            cause = str(trap).strip().splitlines()[-1].strip()
            if cause.startswith(EXITED):
                code = int(cause.removeprefix(EXITED))
            else:
                os.write(2, f"\nThe sandbox stopped the program: {cause}\n".encode())
        finally:
            os._exit(code & 0xFF)


def _collect(received: dict[int, bytearray], room: dict[int, int], child: int, job: dict[str, Any]) -> bool:
    """Read the child's pipes to their end. False if it was killed for writing too much."""
    within_limit = True
    reading = list(received)
    while reading:
        for pipe in select.select([0, *reading], [], [])[0]:
            if pipe == 0:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
                shutil.rmtree(job["scratch"], ignore_errors=True)
                sys.exit()
            if not (chunk := os.read(pipe, 65536)):
                reading.remove(pipe)
                os.close(pipe)
            received[pipe] += chunk
            if len(received[pipe]) > room[pipe]:
                del received[pipe][room[pipe] :]
                os.kill(child, signal.SIGKILL)
                within_limit = False
    return within_limit


if __name__ == "__main__":
    launcher = Launcher(sys.argv[1])
    for line in sys.stdin:
        print(json.dumps(launcher.run(json.loads(line))), flush=True)
