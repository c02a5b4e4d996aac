"""One file of a journal: an Arrow IPC stream, named after the number of its first record.

A *loose* segment has a record batch for each commit. While it is open, zeros follow the last batch,
which Arrow reads as the end; once closed it ends in Arrow's end-of-stream mark.

A *packed* segment is a full or finished one rewritten as a single batch, followed by the end mark and
a SHA-256 of the file. That lets a reader check it without decoding the rows it does not need.
Its schema's metadata holds a tombstone for each row that had something erased: the hash of its first payload.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from nova_actors.errors import JournalDamaged, UsageError
from nova_actors.journal.disk import is_full, sync, write_whole
from nova_actors.journal.records import FORMAT, Record, link

SCHEMA = pa.schema(
    {
        "time": pa.timestamp("us", "UTC"),
        "kind": pa.string(),
        "key": pa.string(),
        "data": pa.string(),
        "chain": pa.binary(32),
    },
    metadata={"nova.format": str(FORMAT)},
)
TYPES = SCHEMA.types
LOOSE_HEADER = SCHEMA.serialize().to_pybytes()
PACKED = SCHEMA.metadata | {b"nova.packed": b"yes"}
PACKED_HEADER = SCHEMA.with_metadata(PACKED).serialize().to_pybytes()
TOMBSTONES = b"nova.erased"
END = b"\xff\xff\xff\xff\0\0\0\0"
# The start of any message. Text is UTF-8, which never holds 0xFF.
MESSAGE = re.compile(rb"\xff{4}..\0\0[\x10-\x20]\0\0\0", re.DOTALL)
HEADROOM = bytes(256 * 1024)
FIRST_ROWS = 32  # and then twice as many each time: a reader that starts at a checkpoint seldom wants many


def segment_path(folder: Path, first: int) -> Path:
    return folder / f"{first:012}.arrows"


def to_batch(records: Sequence[Record]) -> pa.RecordBatch:
    columns = map(pa.array, zip(*records, strict=True), TYPES)
    return pa.RecordBatch.from_arrays(list(columns), schema=SCHEMA)


def packed(records: Sequence[Record], header: bytes = PACKED_HEADER) -> bytes:
    content = b"".join([header, to_batch(records).serialize(), END])
    return content + hashlib.sha256(content).digest()


def write_packed(path: Path, records: Sequence[Record], tombstones: dict[str, str]) -> None:
    header = SCHEMA.with_metadata(PACKED | {TOMBSTONES: json.dumps(tombstones)}).serialize()
    write_whole(path, packed(records, header.to_pybytes()))


class SegmentWriter:
    def __init__(self, path: Path) -> None:
        write_whole(path, LOOSE_HEADER + HEADROOM + HEADROOM)
        self.path = path
        self.records: list[Record] = []
        self.size, self._zeroed = len(LOOSE_HEADER), len(LOOSE_HEADER) + 2 * len(HEADROOM)
        self.disk_full = False
        """Set while there is still room for the work in flight, but no more should start."""
        self._file = os.open(path, os.O_WRONLY)

    def commit(self, records: Sequence[Record]) -> None:
        message = to_batch(records).serialize()
        # Overwriting zeros changes no file metadata, which makes the sync a third faster.
        needed = self.size + len(message) + len(END)
        try:
            while self._zeroed < needed + len(HEADROOM):
                self._zeroed += os.pwrite(self._file, HEADROOM, self._zeroed)
        except OSError as error:
            if not is_full(error) or self._zeroed < needed:
                raise
            self.disk_full = True
        self._write(message)
        self.records += records

    def close(self, *, pack: bool) -> None:
        try:
            if pack and self.records and repack(self.path, self.records):
                return
            os.ftruncate(self._file, self.size + len(END))
            self._write(END)
        finally:
            os.close(self._file)

    def _write(self, content: bytes) -> None:
        view, written = memoryview(content), 0
        while written < len(view):
            written += os.pwrite(self._file, view[written:], self.size + written)
        sync(self._file)
        self.size += written


def repack(path: Path, records: Sequence[Record]) -> bool:
    """Packing only saves room and time, so it is left undone where it cannot be written."""
    try:
        write_whole(path, packed(records))
    except OSError:
        return False
    return True


class Segment:
    """The records that continue `chain`. A commit torn by a crash is dropped; any other flaw is an error."""

    def __init__(self, path: Path, chain: bytes) -> None:
        self.path, self._start = path, chain
        self._batch: pa.RecordBatch | None = None
        self._records: list[Record] = []
        self.tombstones: dict[str, str] = {}
        content = path.read_bytes()
        if content[-40:-32] == END and hashlib.sha256(memoryview(content)[:-32]).digest() == content[-32:]:
            reader = pa.ipc.open_stream(content)
            self._check_format(reader.schema)
            self._batch = reader.read_next_batch()
            self.tombstones = json.loads((reader.schema.metadata or {}).get(TOMBSTONES, "{}"))
        elif not self._read_loose(content):
            # An owner that wrote while we read can look like damage, but then a second look gets further.
            found, self._records = len(self._records), []
            self._read_loose(path.read_bytes())
            if len(self._records) <= found:
                raise self._damaged(found)

    @property
    def is_packed(self) -> bool:
        return self._batch is not None

    def __len__(self) -> int:
        return len(self._records if self._batch is None else self._batch)

    def chain_before(self, row: int) -> bytes:
        if row == 0:
            return self._start
        return self._records[row - 1].chain if self._batch is None else bytes(self._batch[4][row - 1].as_py())

    def column(self, name: str) -> list[str]:
        """Unchecked against the chain, and so much quicker."""
        return [getattr(r, name) for r in self._records] if self._batch is None else [*self._batch[name].to_pylist()]

    def records(self, start: int) -> Iterator[Record]:
        if self._batch is None:
            yield from self._records[start:]
            return
        chain = self.chain_before(start)
        length = FIRST_ROWS
        while start < len(self):
            for row, record in enumerate(_rows(self._batch.slice(start, length)), start):
                if (chain := link(chain, *record[:4], self.tombstones.get(str(row)))) != record.chain:
                    raise self._damaged(row)
                yield record
            start, length = start + length, 2 * length

    def erase(self, remains: dict[int, str]) -> None:
        """Under the run's lease. Replaces the data of these rows, and leaves the chain as it was."""
        if remains:
            records = list(self.records(0))
            hashes = {str(row): hashlib.sha256(records[row].data.encode()).hexdigest() for row in remains}
            kept = [record._replace(data=remains.get(row, record.data)) for row, record in enumerate(records)]
            write_packed(self.path, kept, hashes | self.tombstones)

    def _read_loose(self, content: bytes) -> bool:
        source, chain = pa.BufferReader(content), self._start
        good = 0  # the offset up to which everything checks
        with contextlib.suppress(pa.ArrowException, OSError, ValueError):
            reader = pa.ipc.open_stream(source)
            self._check_format(reader.schema)
            if not reader.schema.equals(SCHEMA, check_metadata=True):
                return False
            good = source.tell()
            for batch in reader:
                batch.validate(full=True)
                rows = _rows(batch)
                for row in rows:
                    if None in row or (chain := link(chain, *row[:4])) != row.chain:
                        raise ValueError
                self._records += rows
                good = source.tell()
        rest = content[good:]
        torn = good > 0 and not rest.endswith(END) and not MESSAGE.search(rest, 1)
        return rest == END or torn

    def _check_format(self, schema: pa.Schema) -> None:
        version = (schema.metadata or {}).get(b"nova.format", b"")
        if version.isdigit() and int(version) > FORMAT:
            raise UsageError(f"{self.path} was written by a newer nova-ray. Upgrade to read it.")

    def _damaged(self, row: int) -> JournalDamaged:
        return JournalDamaged(
            f"{self.path} is damaged at or after record {int(self.path.stem) + row}. Restore it from a backup."
        )


def _rows(batch: pa.RecordBatch) -> list[Record]:
    time, *others = batch.columns
    return list(map(Record, *(column.to_pylist() for column in (time.view(pa.int64()), *others))))
