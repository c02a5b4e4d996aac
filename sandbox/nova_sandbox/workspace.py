"""The folders that jobs run in. Unpacking a large project costs more than its tests, so clean ones are reused."""

import contextlib
import os
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from nova_sandbox.jobs import SandboxError

MAX_SPARE = 8

Stamp = tuple[int, int, int] | None


class Workspace:
    """`work` holds the project's files, and `tmp` starts empty."""

    def __init__(self, archive: Path | None) -> None:
        self.archive = archive
        self.folder = Path(tempfile.mkdtemp(prefix="nova-job-"))
        self._work = self.folder / "work"
        self._work.mkdir()
        if archive:
            with zipfile.ZipFile(archive) as source:
                source.extractall(self._work)  # writes regular files only, and never outside the folder
        self._covered: dict[Path, bytes | None] = {}
        self._before: dict[str, Stamp] = {}
        self._after: dict[str, Stamp] | None = None

    def prepare(self, files: dict[str, bytes]) -> None:
        (self.folder / "tmp").mkdir()
        for name, content in files.items():
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                raise SandboxError(f"The file name {name!r} leaves the sandbox. Use a relative path without '..'.")
            path = self._work / name
            for new in reversed([parent for parent in path.parents if not parent.exists()]):
                new.mkdir()
                self._covered[new] = None
            self._covered.setdefault(path, path.read_bytes() if path.exists() else None)
            path.write_bytes(content)
        self._before, self._after = self._scan(), None

    def touched(self) -> list[str]:
        """The files that the job changed at any time, even if it put them back."""
        self._after = after = self._scan()
        return sorted(name for name, stamp in self._before.items() if stamp and after.get(name) != stamp)

    def restore(self) -> bool:
        """Take the job's own files away again. Impossible once the job has changed anything."""
        if self._after != self._before:
            return False
        shutil.rmtree(self.folder / "tmp")
        while self._covered:
            path, content = self._covered.popitem()
            if content is not None:
                path.write_bytes(content)
            else:
                (path.rmdir if path.is_dir() else path.unlink)()
        return True

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _scan(self) -> dict[str, Stamp]:
        """Never follows a link: a guest can leave one that points anywhere."""
        stamps: dict[str, Stamp] = {}
        folders = [""]
        while folders:
            folder = folders.pop()
            with contextlib.suppress(OSError):  # nested too deep to name; its parent already shows the change
                for entry in os.scandir(f"{self._work}/{folder}"):
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{entry.name}/")
                        stamps[folders[-1]] = None
                    else:
                        status = entry.stat(follow_symlinks=False)
                        # A guest can set mtime, but not ctime.
                        stamps[folder + entry.name] = status.st_ino, status.st_size, status.st_ctime_ns
        return stamps


class Workspaces:
    def __init__(self) -> None:
        self._spare: list[Workspace] = []
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def lend(self, archive: Path | None, files: dict[str, bytes]) -> Iterator[Workspace]:
        """An archive's content must not change while its path is in use."""
        with self._lock:
            if workspace := next((spare for spare in self._spare if spare.archive == archive), None):
                self._spare.remove(workspace)
        workspace = workspace or Workspace(archive)
        reusable = False
        try:
            workspace.prepare(files)
            yield workspace
            reusable = bool(archive) and workspace.restore()
        finally:
            if not reusable:
                workspace.remove()
        if reusable:
            with self._lock:
                self._spare.append(workspace)
                oldest = self._spare.pop(0) if len(self._spare) > MAX_SPARE else None
            if oldest:
                oldest.remove()

    def close(self) -> None:
        while self._spare:
            self._spare.pop().remove()
