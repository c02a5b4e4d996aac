"""Starts the test runner once, and forks it for each job. No code of the project runs in the parent."""

import contextlib
import ctypes
import gc
import importlib
import inspect
import os
import re
import signal
import sys
import threading
import tokenize
from pathlib import Path
from typing import Any

import pytest

from .channel import report
from .runners import root

CONTROL = 98
SET_DUMPABLE, SET_CHILD_SUBREAPER = 4, 36
EARLY = "--fork-early"
# What in /proc shows something that would outlive a job: System V objects, and ports that are still closing.
LEFT_OVER = {
    **dict.fromkeys(("sysvipc/shm", "sysvipc/sem", "sysvipc/msg"), re.compile(r"\n.")),
    **dict.fromkeys(("net/sockstat", "net/sockstat6"), re.compile(r"TCP.*(inuse|tw) [1-9]")),
}


class LateFork:
    """Starting a pytest session takes longer than most tests, so the fork comes just before collection.

    If a conftest.py or a plug-in of the project is needed before then, this process starts over and forks early.
    """

    def __init__(self) -> None:
        self._forked = False
        sys.addaudithook(self._watch)

    def _watch(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "exec" and not self._forked:
            file = getattr(args[0], "co_filename", "")
            if file.startswith(root()) and "-packages/" not in file:
                self._start_over()

    def _start_over(self) -> None:
        for number in (0, 1, 2):  # pytest has redirected them
            os.dup2(_streams[number], number)
        os.execve(sys.executable, [*sys.orig_argv, EARLY], _environment)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        if threading.active_count() > 1:
            self._start_over()
        self._forked = True
        serve()


_streams, _environment = [os.dup(number) for number in (0, 1, 2)], dict(os.environ)


def plugins_for(program: str) -> list[object]:
    if program == "pytest" and EARLY not in sys.argv:
        return [LateFork()]
    serve()
    return []


def serve() -> None:
    """Returns in a new process for each job."""
    prctl = ctypes.CDLL(None).prctl
    prctl(SET_DUMPABLE, 0, 0, 0, 0)  # closes this process's memory and descriptors to the jobs
    prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Fill the caches that a first traceback needs.
    list(tokenize.generate_tokens(iter(["warm\n"]).__next__))
    inspect.getmodule(compile("", "/nova/none.py", "exec"), "/nova/none.py")
    gc.freeze()
    while os.read(CONTROL, 1):
        if not (child := os.fork()):
            os.close(CONTROL)
            prctl(SET_DUMPABLE, 1, 0, 0, 0)
            importlib.invalidate_caches()
            return report("started")
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        code = code if code >= 0 else 128 - code
        _end_the_rest()
        if _left_something():
            os._exit(code)  # the next job gets a new sandbox
        os.write(CONTROL, bytes([code]))
    os._exit(0)


def _end_the_rest() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
                os.kill(int(pid), signal.SIGKILL)  # its own children then become ours
            os.wait()


def _left_something() -> bool:
    tables = {Path("/proc", name): sign for name, sign in LEFT_OVER.items()}
    return bool(os.listdir("/dev/shm")) or any(sign.search(p.read_text()) for p, sign in tables.items() if p.exists())
