"""Large values, stored once under their hash and shared by all runs."""

import hashlib
from pathlib import Path

from nova_actors.errors import JournalDamaged
from nova_actors.journal.disk import write_whole


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, content: bytes | memoryview) -> str:
        digest = hashlib.sha256(content).hexdigest()
        path = self.folder / digest
        if path.exists():
            path.touch()
        else:
            self.folder.mkdir(exist_ok=True)
            write_whole(path, content)
        return digest

    def get(self, digest: str) -> bytes:
        path = self.folder / digest
        if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != digest:
            raise JournalDamaged(f"The stored value {path} is missing or damaged. Restore it from a backup.")
        return content
