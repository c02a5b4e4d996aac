"""Keeps launcher processes warm: one for each job that runs at the same time."""

import contextlib
import json
import os
import select
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from typing import Any

from nova_sandbox.jobs import Execution, SandboxError

Launcher = subprocess.Popen[bytes]


class LauncherPool:
    def __init__(self, *runner: str) -> None:
        """`runner` is a module that has a `Runner`, then its arguments. With none, jobs are native commands."""
        self._runner = runner
        self._idle: dict[str, Launcher] = {}  # by their last workspace, in which a sandbox may still be warm
        self._lock = threading.Lock()

    def run(self, order: dict[str, Any], cancel: threading.Event) -> Execution:
        with self._lock:
            launcher = self._idle.pop(order["scratch"], None) or (self._idle.popitem()[1] if self._idle else None)
        launcher = launcher or self._start()
        try:
            answer = _exchange(launcher, order, cancel)
        except BaseException:
            _stop(launcher)
            raise
        self._idle[order["scratch"]] = launcher
        return Execution(events=_parse_events(answer.pop("events")), **answer)

    def close(self) -> None:
        while self._idle:
            _stop(self._idle.popitem()[1])

    def _start(self) -> Launcher:
        return subprocess.Popen(
            [sys.executable, "-m", "nova_sandbox.launcher", *self._runner],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PYTHONPATH": os.environ.get("PYTHONPATH", ""), "PYTHONSAFEPATH": "1"},
            process_group=0,  # Ctrl-C is for the host, which then closes the pipe
        )


def _exchange(launcher: Launcher, order: dict[str, Any], cancel: threading.Event) -> dict[str, Any]:
    assert launcher.stdin and launcher.stdout
    with contextlib.suppress(BrokenPipeError):
        launcher.stdin.write(json.dumps(order).encode() + b"\n")
        launcher.stdin.flush()
    answered = select.poll()
    answered.register(launcher.stdout, select.POLLIN)
    while not answered.poll(20):
        if cancel.is_set():
            raise CancelledError
    if not (line := launcher.stdout.readline()):
        raise SandboxError("The sandbox's launcher died. Run `nova doctor`, then try again.")
    answer: dict[str, Any] = json.loads(line)
    return answer


def _parse_events(text: str) -> list[dict[str, Any]]:
    events = []
    for line in text.split("\n"):
        with contextlib.suppress(ValueError, RecursionError):  # a kill can cut the last line
            if isinstance(event := json.loads(line), dict):
                events.append(event)
    return events


def _stop(launcher: Launcher) -> None:
    launcher.communicate()
