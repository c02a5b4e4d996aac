"""Large values, stored once under their hash and shared by all runs."""

import hashlib
import threading
from pathlib import Path

from nova_actors.errors import JournalDamaged
from nova_actors.journal.disk import write_whole

KEPT_BYTES = 256 * 1024**2


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._recent: dict[str, bytes] = {}
        self._lock = threading.Lock()

    def put(self, content: bytes | memoryview) -> str:
        digest = hashlib.sha256(content).hexdigest()
        path = self.folder / digest
        if path.exists() and path.read_bytes() == content:
            path.touch()
        else:
            self.folder.mkdir(exist_ok=True)
            write_whole(path, content)
        return digest

    def get(self, digest: str) -> bytes:
        """A value in a run's state is read for every step, so the latest ones are kept."""
        with self._lock:
            content = self._recent.pop(digest, None)
        if content is None:
            path = self.folder / digest
            content = path.read_bytes() if path.is_file() else b"missing"
            if hashlib.sha256(content).hexdigest() != digest:
                raise JournalDamaged(f"The stored value {path} is missing or damaged. Restore it from a backup.")
        with self._lock:
            self._recent[digest] = content
            while len(self._recent) > 64 or sum(map(len, self._recent.values())) > KEPT_BYTES:
                del self._recent[next(iter(self._recent))]
        return content

    def __reduce__(self) -> tuple[object, ...]:
        return Blobs, (self.folder,)


class MemoryBlobs(Blobs):
    """For hashing or trying out a value without storing it."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes | memoryview] = {}

    def put(self, content: bytes | memoryview) -> str:
        self._contents[digest := hashlib.sha256(content).hexdigest()] = content
        return digest

    def get(self, digest: str) -> bytes:
        return bytes(self._contents[digest])
