"""The one writer of a run: appends records, keeps its progress in step, and lets others follow along."""

import asyncio
import contextlib
import os
import time
from typing import Self

from nova_actors.errors import Halt
from nova_actors.journal import journal, seals, switch
from nova_actors.journal.checkpoints import Checkpoints
from nova_actors.journal.disk import DISK_FULL
from nova_actors.journal.progress import FINAL
from nova_actors.journal.records import Json
from nova_actors.journal.store import Store


class Recorder:
    def __init__(self, store: Store, run_id: str) -> None:
        lease = journal.Lease(store.folder(run_id))
        try:
            self.progress = store.load(run_id)
        except BaseException:
            lease.release()
            raise
        self.journal = journal.Journal(lease, self.progress.count, self.progress.chain)
        self.workspace = store.workspace(run_id)
        self.news = asyncio.Event()
        """Set at each commit, and when the run stops."""
        self._checkpoints = Checkpoints(lease.folder)
        self._home, self._run_id, self._switch = store.home, run_id, str(store.home / switch.HALTED)
        self._count = self.progress.count
        self.stop: Halt | None = None
        """Set to have the run stop once the work in flight is journaled."""

    def write(self, kind: str, key: str, data: Json) -> None:
        self.progress.apply(self.journal.append(kind, key, data), data)

    def write_call(self, key: str, name: str, agent: str, seconds: float, error: str) -> None:
        """Of a tool or a sandbox job that has just ended."""
        self.write(
            "call", key, {"name": name, "agent": agent, "began": int((time.time() - seconds) * 1e6), "error": error}
        )

    def write_stop(self, status: str, reason: str) -> None:
        """A run ends only once its work is signed, so that no crash or full disk leaves it finished and unsigned."""
        if status in FINAL:
            self.flush()
            self._seal()
        self.write("stop", "", {"status": status, "reason": reason})

    def _seal(self) -> None:
        seals.add(self._home, seals.Seal(self._run_id, self.progress.count, self.progress.chain.hex()))

    def save_files(self, key: str) -> None:
        if changes := self.workspace.changes(self.progress.files):
            self.write("files", key, changes)

    def flush(self) -> None:
        if records := self.journal.commit():
            self._checkpoints.passed(records, self.progress)
            self.news.set()

    async def commit(self) -> None:
        """Return once all that was written is on disk. Tasks that are ready together share one sync."""
        await asyncio.sleep(0)
        self.flush()

    def check_room(self) -> None:
        """Call before starting work whose result would have to be stored."""
        if os.access(self._switch, os.F_OK):
            raise Halt("halted", switch.explanation(self._home))
        if self.stop:
            raise self.stop
        if self.journal.disk_full:
            raise Halt("paused", DISK_FULL)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.flush()
            if self.progress.status in FINAL and self.journal.count > self._count:
                with contextlib.suppress(OSError):  # all but the stop is signed already
                    self._seal()
        finally:
            self.news.set()
            self.journal.close(compact=self.progress.status in FINAL)
