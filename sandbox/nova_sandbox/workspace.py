"""The folders that jobs run in. Unpacking a large project costs more than its tests, so clean ones are reused."""

import contextlib
import os
import shutil
import stat
import subprocess
import tempfile
import threading
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from nova_sandbox.jobs import NOBODY, SandboxError
from nova_sandbox.watchdog import BLOCK

MAX_SPARE = 8

LASTING = ("work", "tmp", "events")  # a warm sandbox has them mounted

Stamp = tuple[int, int, int, int]
"""Inode, size, ctime and mode. A folder, whose name ends with a slash, has only the first and the last."""


class Workspace:
    """`work` holds the project's files, and `tmp` starts empty."""

    def __init__(self, archive: Path | None, mount_points: dict[str, bool]) -> None:
        """`mount_points` says for each whether it is a folder."""
        self.origin = archive, mount_points
        self.folder = Path(tempfile.mkdtemp(prefix="nova-job-")).resolve()
        self._work = self.folder / "work"
        _make_folder(self._work)
        _make_folder(self.folder / "tmp")
        os.mkfifo(self.folder / "events")
        (self.folder / "events").chmod(0o666)
        if archive:
            with zipfile.ZipFile(archive) as source:
                for entry in source.infolist():
                    if not entry.is_dir():
                        self._write(
                            entry.filename, source.read(entry), executable=bool(entry.external_attr >> 16 & 0o100)
                        )
        for name, is_folder in mount_points.items():
            if not (path := self.folder / name).exists():
                _make_folder(path if is_folder else path.parent)
                path.touch()
        self._scaffold = set((self.folder / "tmp").rglob("*"))  # removing a mount point would undo the mount
        self._covered: dict[Path, bytes | None] = {}
        self._before: dict[str, Stamp] = {}
        self._after: dict[str, Stamp] | None = None
        self._whole = True
        self.size = 0

    def prepare(self, files: Mapping[str, bytes | None]) -> None:
        for path in (self._path(name) for name, content in files.items() if content is None):
            self._whole = False
            path.unlink(missing_ok=True)
            while (path := path.parent) != self._work and path.is_dir() and not any(path.iterdir()):
                path.rmdir()  # Python would import an empty folder as a package
        for name, content in ((name, content) for name, content in files.items() if content is not None):
            path = self._path(name)
            if path.is_dir() or any(map(Path.is_file, path.parents)):
                raise SandboxError(f"The name {name!r} is needed for both a file and a folder. Rename one.")
            self._covered |= dict.fromkeys(reversed([parent for parent in path.parents if not parent.exists()]))
            self._covered.setdefault(path, path.read_bytes() if path.exists() else None)
            self._write(name, content, executable=content.startswith(b"#!") and not path.exists())
        self._before, self._after = self._scan(), None
        self.size = sum(BLOCK + stamp[1] for stamp in self._before.values())

    def changes(self, most_bytes: int) -> tuple[list[str], dict[str, bytes]]:
        """The files that the job changed at any time, even if it put them back; and what it left in files."""
        self._after = after = self._scan()
        files = {}
        for name, stamp in after.items():
            if (
                stamp != self._before.get(name)
                and stat.S_ISREG(stamp[3])
                and (most_bytes := most_bytes - stamp[1]) >= 0
            ):
                with contextlib.suppress(OSError):
                    files[name] = (self._work / name).read_bytes()
        return sorted(
            name for name, stamp in self._before.items() if name[-1] != "/" and after.get(name) != stamp
        ), files

    def restore(self) -> bool:
        """Take away what the job brought and made. Impossible once it has changed what was there."""
        if self._after is None or not self._whole or not self._before.items() <= self._after.items():
            return False
        made = [self._work / name for name in sorted(self._after.keys() - self._before.keys(), reverse=True)]
        try:
            made += [path for path in self.folder.iterdir() if path.name not in LASTING]
            if not all(path.resolve() == path for path in self._scaffold):
                return False
            folders = filter(Path.is_dir, [self.folder / "tmp", *self._scaffold])
            for path in [
                *made,
                *(path for folder in folders for path in folder.iterdir() if path not in self._scaffold),
            ]:
                shutil.rmtree(path) if stat.S_ISDIR(path.lstat().st_mode) else path.unlink()
            for name in LASTING:
                (self.folder / name).chmod(0o777)
            while self._covered:
                path, content = self._covered.popitem()
                if content is not None:
                    path.write_bytes(content)
                else:
                    (path.rmdir if path.is_dir() else path.unlink)()
        except (OSError, RecursionError):
            return False
        return True

    def _path(self, name: str) -> Path:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise SandboxError(f"The file name {name!r} leaves the sandbox. Use a relative path without '..'.")
        return self._work / name

    def _write(self, name: str, content: bytes, *, executable: bool) -> None:
        _make_folder((path := self._path(name)).parent)
        is_new = not path.exists()
        path.write_bytes(content)
        if is_new:
            path.chmod(0o777 if executable else 0o666)
            with contextlib.suppress(OSError):  # a VM can truncate only its own files; under root it is another user
                os.chown(path, NOBODY if os.geteuid() == 0 else -1, -1)

    def remove(self) -> None:
        with contextlib.suppress(RecursionError):
            shutil.rmtree(self.folder, ignore_errors=True)
        if self.folder.exists():  # the job locked a folder, or nested deeper than Python can follow
            for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
                subprocess.run([*command, self.folder], stderr=subprocess.DEVNULL)

    def _scan(self) -> dict[str, Stamp]:
        """Never follows a link: a guest can leave one that points anywhere."""
        stamps: dict[str, Stamp] = {}
        folders = [""]
        while folders:
            folder = folders.pop()
            with contextlib.suppress(OSError):  # nested too deep to name; its parent already shows the change
                for entry in os.scandir(f"{self._work}/{folder}"):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(f"{folder}{entry.name}/")
                        stamps[folders[-1]] = status.st_ino, 0, 0, status.st_mode
                    else:  # a guest can set mtime, but not ctime
                        stamps[folder + entry.name] = status.st_ino, status.st_size, status.st_ctime_ns, status.st_mode
        return stamps


def _make_folder(path: Path) -> None:
    """Open to the sandbox's user. Nobody else can reach it, since the folder above the workspace is private."""
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir()
        path.chmod(0o777)


class Workspaces:
    def __init__(self) -> None:
        self._spare: list[Workspace] = []
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def lend(
        self, archive: Path | None, files: Mapping[str, bytes | None], mount_points: dict[str, bool]
    ) -> Iterator[Workspace]:
        """An archive's content must not change while its path is in use."""
        with self._lock:
            if workspace := next((spare for spare in self._spare if spare.origin == (archive, mount_points)), None):
                self._spare.remove(workspace)
        workspace = workspace or Workspace(archive, mount_points)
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
