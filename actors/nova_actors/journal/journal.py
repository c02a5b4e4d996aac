"""A run's records in order: read by anyone, appended to by one owner."""

import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from nova_actors.errors import JournalDamaged, UsageError
from nova_actors.journal.disk import sync_folder
from nova_actors.journal.records import ORIGIN, Json, Record, link, to_json
from nova_actors.journal.segment import SegmentWriter, read_segment, segment_path

SEGMENT_BYTES = 4 * 1024 * 1024


def read(folder: Path) -> Iterator[Record]:
    count, chain = 0, ORIGIN
    for path in sorted(folder.glob("*.arrows")):
        if path != segment_path(folder, count):
            raise JournalDamaged(f"{folder} lacks records from number {count}. Restore it from a backup.")
        if records := read_segment(path, chain):
            count, chain = count + len(records), records[-1].chain
            yield from records


class Lease:
    """The sole right to append to a run. The kernel releases it when its process dies."""

    def __init__(self, folder: Path) -> None:
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            sync_folder(folder.parent)
        self.folder = folder
        self._descriptor = os.open(folder, os.O_RDONLY)
        deadline = time.monotonic() + 1  # readers probe the lock, and a killed owner takes a moment to go
        while not _try_lock(self._descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                self.release()
                raise UsageError(f"Run {folder.name} is running in another process. Wait for it, or stop it.")
            time.sleep(0.01)

    def release(self) -> None:
        os.close(self._descriptor)


def is_owned(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Journal:
    """Appends after the first `count` records. Nothing is durable, or may be acted on, until `commit`."""

    def __init__(self, lease: Lease, count: int, chain: bytes) -> None:
        self._lease, self._count, self._chain = lease, count, chain
        self._pending: list[Record] = []
        self._segment: SegmentWriter | None = None

    def append(self, kind: str, key: str, data: Json) -> Record:
        fields = time.time_ns() // 1000, kind, key, to_json(data)
        self._chain = link(self._chain, *fields)
        self._pending.append(record := Record(*fields, self._chain))
        return record

    def commit(self) -> list[Record]:
        if not (records := self._pending):
            return []
        if self._segment and self._segment.size > SEGMENT_BYTES:
            self._close_segment()
        # A new owner starts a new segment, so nothing that was once written is written over.
        self._segment = self._segment or SegmentWriter(segment_path(self._lease.folder, self._count))
        self._segment.commit(records)
        self._pending, self._count = [], self._count + len(records)
        return records

    def close(self) -> None:
        try:
            self._close_segment()
        finally:
            self._lease.release()

    def _close_segment(self) -> None:
        segment, self._segment = self._segment, None
        if segment:
            segment.close()
