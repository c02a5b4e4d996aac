"""A run's own folder, whose files are journaled so that a fork or rewind can bring them back."""

import os
import shutil
import time
from pathlib import Path

from nova_actors.errors import RunFailed
from nova_actors.journal.blobs import Blobs
from nova_actors.journal.records import Json

MAX_FILES = 50_000
CLOCK_TICK_NS = 20_000_000

Files = dict[str, Json]
"""By path: `{"blob", "mode"}`, `{"link"}` or `{"folder"}`. In a set of changes, None removes a path."""


class Workspace:
    def __init__(self, folder: Path, blobs: Blobs) -> None:
        self.folder, self._blobs = folder, blobs
        self._seen: dict[str, tuple[tuple[int, int, int], Json]] = {}

    def changes(self, known: Files) -> Files:
        """How the folder differs from `known`. New content is stored as it is found."""
        if not os.path.exists(self.folder):
            return {}
        found: Files = {}
        for parent, folders, files in os.walk(self.folder):
            for path in (Path(parent, name) for name in folders + files):
                if len(found) >= MAX_FILES:
                    raise RunFailed(f"The workspace holds over {MAX_FILES:,} files. Keep bulk data elsewhere.")
                try:
                    found[str(path.relative_to(self.folder))] = self._describe(path)
                except FileNotFoundError:
                    continue  # a parallel step removed it
        gone = dict.fromkeys(known.keys() - found.keys())
        return gone | {name: entry for name, entry in found.items() if entry != known.get(name)}

    def restore(self, files: Files) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)
        self.apply(files)

    def apply(self, changes: Files) -> None:
        for name, entry in sorted(changes.items()):
            path = self.folder / name
            if path.is_symlink() or path.is_file():
                path.unlink()
            elif path.is_dir() and entry != {"folder": True}:
                shutil.rmtree(path)
            if entry:
                path.parent.mkdir(parents=True, exist_ok=True)
                if "blob" in entry:
                    path.write_bytes(self._blobs.get(entry["blob"]))
                    path.chmod(entry["mode"])
                elif "link" in entry:
                    path.symlink_to(entry["link"])
                else:
                    path.mkdir(exist_ok=True)

    def _describe(self, path: Path) -> Json:
        if path.is_symlink():
            return {"link": os.readlink(path)}
        if not path.is_file():
            return {"folder": True} if path.is_dir() else None
        status = path.stat()
        stamp = status.st_ino, status.st_size, status.st_ctime_ns
        if (seen := self._seen.get(str(path))) and seen[0] == stamp:
            return seen[1]
        entry = {"blob": self._blobs.put(path.read_bytes()), "mode": status.st_mode & 0o777}
        if time.time_ns() - status.st_ctime_ns > CLOCK_TICK_NS:  # else a write in the same tick would go unseen
            self._seen[str(path)] = stamp, entry
        return entry
