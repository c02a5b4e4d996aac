"""The folder that holds all runs."""

import os
import re
from pathlib import Path

import platformdirs

from nova_actors.errors import UsageError
from nova_actors.journal import journal
from nova_actors.journal.blobs import Blobs
from nova_actors.journal.progress import Progress

RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


class Store:
    def __init__(self, home: str | Path | None = None) -> None:
        home = home or os.environ.get("NOVA_HOME") or platformdirs.user_data_dir("nova-ray")
        self.home = Path(home).expanduser().absolute()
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
        return self.home / "runs" / run_id

    def run_ids(self) -> list[str]:
        """The runs that hold records, the last to be active first."""
        folders = {segment.parent for segment in self.home.glob("runs/*/000000000000.arrows")}
        return [folder.name for folder in sorted(folders, key=lambda folder: -folder.stat().st_mtime_ns)]

    def find(self, name: str) -> str:
        """The run that `name` stands for: its id, the start of one, or `last`."""
        if any(self.folder(name).glob("*.arrows")):
            return name
        known = self.run_ids()
        matches = known[:1] if name == "last" else [run_id for run_id in known if run_id.startswith(name)]
        if len(matches) != 1:
            raise UsageError(f"{'Several runs match' if matches else 'There is no run'} {name!r}. See `nova runs`.")
        return matches[0]

    def load(self, run_id: str) -> Progress:
        progress = Progress()
        for record in journal.read(self.folder(run_id)):
            progress.read(record)
        return progress

    def inspect(self, run_id: str) -> Progress:
        """As `load`, for a reader: a run whose owner died is not running, whatever its last record says."""
        owned = journal.is_owned(self.folder(run_id))
        progress = self.load(run_id)
        if progress.status == "running" and not owned:
            progress.status, progress.reason = "interrupted", "Its process ended before the run did."
        return progress
