"""Measures a running job, the same way on every tier, and names the limit that it has passed."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

import psutil

from nova_sandbox.jobs import Limit

OWN_PROCESSES = {"wasi": 0, "process": 2, "gvisor": 8, "vm": 3}
SHARE = "pss" if psutil.LINUX else "uss"
BLOCK = 4096  # what even an empty file is charged


class Watchdog:
    def __init__(self, pid: int, order: dict[str, Any]) -> None:
        self._pid, self._order, self._limits = pid, order, order["limits"]
        self._next_disk_check = 0.0
        self._cpu_before: float | None = None if order["warm"] else 0

    def passed(self) -> Limit | None:
        try:
            root = psutil.Process(self._pid)
            processes = [root] if self._order["tier"] == "wasi" else [root, *root.children(recursive=True)]
        except psutil.Error:
            return None
        if len(processes) > self._limits["processes"] + OWN_PROCESSES[self._order["tier"]] + self._order["warm"]:
            return "processes"
        cpu = _total(processes, lambda process: sum(process.cpu_times()[:4]))
        if self._cpu_before is None:  # a warm sandbox has the time of earlier jobs on its account
            self._cpu_before = cpu
        if cpu - self._cpu_before > self._limits["cpu_seconds"]:
            return "cpu"
        # Shared pages count for each process in the quick measure, and once in the slow one.
        measures = (
            lambda process: process.memory_info().rss,
            lambda process: getattr(process.memory_full_info(), SHARE),
        )
        capped = self._order.get("guest", {}).get("program") in ("python", "pytest", "unittest")  # by wasmtime
        if not capped and all(_total(processes, m) > self._limits["memory_bytes"] for m in measures):
            return "memory"
        if (now := time.monotonic()) < self._next_disk_check:
            return None
        full = self.disk_is_full()
        self._next_disk_check = now + 10 * (time.monotonic() - now)  # a large project is measured less often
        return "disk" if full else None

    def disk_is_full(self) -> bool:
        folders = [os.path.join(self._order["scratch"], name) for name in ("work", "tmp")]
        used = disk_used([*folders, *self._order.get("drives", ())])
        return bool(used - self._order["disk_before"] >= self._limits["disk_bytes"])


def disk_used(paths: list[str]) -> int:
    used, folders = 0, [*paths]
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if is_folder := entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                used += BLOCK + (0 if is_folder else entry.stat(follow_symlinks=False).st_size)
    return used


def _total(processes: list[psutil.Process], measure: Callable[[Any], float]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total
