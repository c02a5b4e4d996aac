"""A run's records in order: read by anyone, appended to by one owner."""

import contextlib
import fcntl
import itertools
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from nova_actors.errors import JournalDamaged, UsageError
from nova_actors.journal.disk import is_full, sync_folder
from nova_actors.journal.records import ORIGIN, Json, Record, link, to_json
from nova_actors.journal.segment import Segment, SegmentWriter, packed, repack, segment_path

SEGMENT_BYTES = 1024 * 1024
PAGE_RECORDS = 10_000


def segments(folder: Path) -> Iterator[tuple[int, Segment]]:
    """Each segment, checked, with the number of its first record."""
    count, chain = 0, ORIGIN
    for name in sorted(name for name in (os.listdir(folder) if folder.is_dir() else ()) if name.endswith(".arrows")):
        if (path := segment_path(folder, count)).name != name:
            raise JournalDamaged(f"{folder} lacks records from number {count}. Restore it from a backup.")
        yield count, (segment := Segment(path, chain))
        count, chain = count + len(segment), segment.chain_before(len(segment))


def read(folder: Path, start: int = 0) -> Iterator[Record]:
    return read_on(segments(folder), start)


def places_of(folder: Path, kind: str) -> list[int]:
    """The numbers of the records of one kind, found without decoding the others."""
    return [
        first + row
        for first, segment in segments(folder)
        for row, its in enumerate(segment.column("kind"))
        if its == kind
    ]


def stamp(folder: Path) -> str:
    with contextlib.suppress(FileNotFoundError):
        found = (entry for entry in os.scandir(folder) if entry.name.endswith(".arrows"))
        return repr(sorted((each.name, (status := each.stat()).st_size, status.st_mtime_ns) for each in found))
    return ""


def page(folder: Path, start: int) -> list[Record]:
    return list(itertools.islice(read(folder, start), PAGE_RECORDS))


def read_on(found: Iterable[tuple[int, Segment]], start: int) -> Iterator[Record]:
    for first, segment in found:
        if start < first + len(segment):
            yield from segment.records(max(start - first, 0))


def first_segment(entries: list[tuple[str, str, Json]]) -> bytes:
    records: list[Record] = []
    for entry in entries:
        records.append(_record(records[-1].chain if records else ORIGIN, *entry))
    return packed(records)


def _record(previous: bytes, kind: str, key: str, data: Json) -> Record:
    fields = time.time_ns() // 1000, kind, key, to_json(data)
    return Record(*fields, link(previous, *fields))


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
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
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
        self._lease, self._chain = lease, chain
        self.count = self._first = count
        """How many records are on disk."""
        self._pending: list[Record] = []
        self._segment: SegmentWriter | None = None
        self.disk_full = False

    def append(self, kind: str, key: str, data: Json) -> Record:
        self._pending.append(record := _record(self._chain, kind, key, data))
        self._chain = record.chain
        return record

    def commit(self) -> list[Record]:
        if not (records := self._pending):
            return []
        if not self._segment or (self._segment.size > SEGMENT_BYTES and not self.disk_full):
            self._next_segment()
        assert self._segment
        self._segment.commit(records)
        self.disk_full |= self._segment.disk_full
        self._pending, self.count = [], self.count + len(records)
        return records

    @property
    def first_in_memory(self) -> int:
        return self.count - len(self._segment.records if self._segment else [])

    def recent(self, start: int) -> list[Record]:
        """The committed records from number `start`, if they are still in memory."""
        records = self._segment.records if self._segment else []
        return records[start - self.count :] if self.first_in_memory <= start < self.count else []

    def close(self, *, compact: bool) -> None:
        try:
            if self._segment:
                self._segment.close(pack=compact)
                for _, segment in segments(self._lease.folder) if compact and self._first else ():
                    if not segment.is_packed:  # left by an earlier owner
                        repack(segment.path, list(segment.records(0)))
        finally:
            if not self.count:
                with contextlib.suppress(OSError):
                    self._lease.folder.rmdir()  # a run that was refused leaves no folder
            self._lease.release()

    def _next_segment(self) -> None:
        """A new owner starts a new segment too, so nothing that was once written is written over."""
        full = self._segment
        try:
            self._segment = SegmentWriter(segment_path(self._lease.folder, self.count))
        except OSError as error:
            if not (full and is_full(error)):
                raise
            self.disk_full = True
        else:
            if full:
                full.close(pack=True)
