"""The throwaway folder that one job runs in."""

import os
import zipfile
from pathlib import Path, PurePosixPath

from nova_sandbox.jobs import SandboxError

Stamp = tuple[int, int, int]


class Workspace:
    def __init__(self, folder: Path, archive: Path | None, files: dict[str, bytes]) -> None:
        self.folder = folder
        folder.mkdir()
        names = list(files)
        if archive:
            with zipfile.ZipFile(archive) as source:
                source.extractall(folder)  # writes regular files only, and never outside the folder
                names += source.namelist()
        for name, content in files.items():
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                raise SandboxError(f"The file name {name!r} leaves the sandbox. Use a relative path without '..'.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        self._stamps = {name: self._stamp(name) for name in names}

    def touched(self) -> list[str]:
        """The files that changed at any time, even if they were put back."""
        return sorted(name for name, stamp in self._stamps.items() if self._stamp(name) != stamp)

    def _stamp(self, name: str) -> Stamp | None:
        try:
            status = os.lstat(self.folder / name)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_ctime_ns  # a guest can set mtime, but not ctime
