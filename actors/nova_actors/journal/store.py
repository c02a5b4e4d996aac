"""The folder that holds all runs."""

import contextlib
import errno
import itertools
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from nova_actors.errors import UsageError
from nova_actors.journal import journal
from nova_actors.journal.blobs import Blobs
from nova_actors.journal.checkpoints import Checkpoints
from nova_actors.journal.disk import sync, sync_folder
from nova_actors.journal.home import home_folder, new_run_id
from nova_actors.journal.progress import Progress
from nova_actors.journal.records import Json, Record
from nova_actors.journal.segment import segment_path
from nova_actors.journal.workspace import Files, Workspace

RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
CANCEL_REQUEST = "cancel"  # a file in a run's folder, by which any process asks its owner to cancel it


class Store:
    def __init__(self, home: str | Path | None = None) -> None:
        self.home = home_folder(home)
        self.blobs = Blobs(self.home / "blobs")

    def create(self) -> None:
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (self.home / "runs", self.blobs.folder):
                folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot keep runs in {self.home}: {error.strerror}. Set NOVA_HOME.") from None

    def folder(self, run_id: str) -> Path:
        if not RUN_ID.fullmatch(run_id):
            raise UsageError(f"{run_id!r} cannot name a run. Use up to 100 letters, digits, '.', '_' and '-'.")
        return self.home.joinpath("runs", run_id)

    def run_ids(self) -> list[str]:
        """The runs that hold records, the last to be active first."""
        active = {}
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.home / "runs") as folders:
            for folder in folders:  # not pathlib's glob, which is slower
                with contextlib.suppress(OSError):  # it is no folder, or has just been pruned
                    if not folder.name.startswith(".") and _holds_records(folder.path):
                        active[folder.name] = folder.stat().st_mtime_ns
        return sorted(active, key=active.__getitem__, reverse=True)

    def find(self, name: str) -> str:
        """The run that `name` stands for: its id, the start of one, or `last`."""
        if self._has(name):
            return name
        known = self.run_ids()
        matches = known[:1] if name == "last" else [run_id for run_id in known if run_id.startswith(name)]
        if len(matches) != 1:
            raise UsageError(f"{'Several runs match' if matches else 'There is no run'} {name!r}. See `nova runs`.")
        return matches[0]

    def known(self, run_id: str) -> str:
        if not self._has(run_id):
            raise UsageError(f"There is no run {run_id!r}. See `nova runs`.")
        return run_id

    def _has(self, run_id: str) -> bool:
        return (folder := self.folder(run_id)).is_dir() and _holds_records(folder)

    def stamp(self, run_id: str) -> str:
        """Changes whenever the run's records do."""
        return journal.stamp(self.folder(run_id))

    def workspace(self, run_id: str) -> Workspace:
        return Workspace(self.folder(run_id) / "workspace", self.blobs)

    def create_run(self, run_id: str, entries: list[tuple[str, str, Json]], files: Files) -> None:
        """The folder is filled under a hidden name, so that the run appears whole or not at all."""
        folder = self.folder(run_id)
        draft = folder.with_name(f".new-{new_run_id()}")
        draft.mkdir(mode=0o700)
        try:
            Workspace(draft / "workspace", self.blobs).apply(files)
            with segment_path(draft, 0).open("wb") as file:
                file.write(journal.first_segment(entries))
                file.flush()
                draft.rename(folder)
                sync(file.fileno())  # after the rename, so that the file system commits once and not three times
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            if error.errno in (errno.EEXIST, errno.ENOTEMPTY):
                raise UsageError(f"There is already a run {run_id!r}. Choose another id.") from None
            raise
        sync_folder(folder)
        sync_folder(folder.parent)

    def open(self, run_id: str, wanted: Callable[[Progress], bool]) -> tuple[Progress, Iterator[Record]]:
        """The last checkpoint that is `wanted`, or else the run's beginning, and the records after it."""
        folder = self.folder(run_id)
        if progress := Checkpoints(folder).latest(wanted):
            found = journal.segments(folder)
            for first, segment in found:
                if first < progress.count <= first + len(segment):
                    if segment.chain_before(progress.count - first) == progress.chain:
                        return progress, journal.read_on(itertools.chain([(first, segment)], found), progress.count)
                    break
        return Progress(), journal.read(folder)

    def load(self, run_id: str) -> Progress:
        progress, records = self.open(run_id, lambda _: True)
        for record in records:
            progress.read(record)
        return progress

    def inspect(self, run_id: str) -> Progress:
        """As `load`, for a reader: a run whose owner died is not running, whatever its last record says."""
        owned = journal.is_owned(self.folder(run_id))
        progress = self.load(run_id)
        if progress.status == "running" and not owned:
            progress.status, progress.reason = "interrupted", "Its process ended before the run did."
        return progress


def _holds_records(folder: str | Path) -> bool:
    return any(name.endswith(".arrows") for name in os.listdir(folder))
