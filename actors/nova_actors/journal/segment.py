"""One file of a journal: an Arrow IPC stream with a record batch for each commit.

A segment is named after the number of its first record. While it is open, zeros follow the last
batch, which Arrow reads as the end. A closed segment ends in Arrow's end-of-stream mark.
"""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from nova_actors.errors import JournalDamaged, UsageError
from nova_actors.journal.disk import sync, write_whole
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
HEADER = SCHEMA.serialize().to_pybytes()
END = b"\xff\xff\xff\xff\0\0\0\0"
# The start of any message. Text is UTF-8, which never holds 0xFF.
MESSAGE = re.compile(rb"\xff{4}..\0\0[\x10-\x20]\0\0\0", re.DOTALL)
ZEROS = bytes(256 * 1024)


def segment_path(folder: Path, first: int) -> Path:
    return folder / f"{first:012}.arrows"


def to_batch(records: Sequence[Record]) -> pa.RecordBatch:
    columns = zip(zip(*records, strict=True), SCHEMA.types, strict=True)
    return pa.RecordBatch.from_arrays([pa.array(column, kind) for column, kind in columns], schema=SCHEMA)


class SegmentWriter:
    def __init__(self, path: Path) -> None:
        write_whole(path, HEADER)
        self._file = os.open(path, os.O_WRONLY)
        self.size = self._zeroed = len(HEADER)

    def commit(self, records: Sequence[Record]) -> None:
        message = to_batch(records).serialize()
        # Overwriting zeros changes no file metadata, which makes the sync a third faster.
        while self._zeroed < self.size + len(message) + len(END):
            self._zeroed += os.pwrite(self._file, ZEROS, self._zeroed)
        self._write(message)

    def close(self) -> None:
        try:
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


def read_segment(path: Path, chain: bytes) -> list[Record]:
    """The records that continue `chain`. A commit torn by a crash is dropped; any other flaw is an error."""
    records, whole = _parse(path, chain)
    if not whole:
        # An owner that wrote while we read can look like damage, but then a second look gets further.
        records, before = _parse(path, chain)[0], len(records)
        if len(records) == before:
            raise JournalDamaged(
                f"{path} is damaged at record {int(path.stem) + before}. Restore the file from a backup."
            )
    return records


def _parse(path: Path, chain: bytes) -> tuple[list[Record], bool]:
    content = path.read_bytes()
    source = pa.BufferReader(content)
    records: list[Record] = []
    good = 0  # the offset up to which everything checks
    with contextlib.suppress(pa.ArrowException, OSError, ValueError):
        reader = pa.ipc.open_stream(source)
        _check_format(path, reader.schema)
        good = source.tell()
        for batch in reader:
            rows = _rows(batch)
            for row in rows:
                if (chain := link(chain, *row[:4])) != row.chain:
                    raise ValueError
            records += rows
            good = source.tell()
    rest = content[good:]
    torn = good > 0 and not rest.endswith(END) and not MESSAGE.search(rest, 1)
    return records, rest == END or torn


def _rows(batch: pa.RecordBatch) -> list[Record]:
    batch.validate(full=True)
    time, *others = batch.columns
    columns = [time.view(pa.int64()), *others]
    if any(column.null_count for column in columns):
        raise ValueError
    return list(map(Record, *(column.to_pylist() for column in columns)))


def _check_format(path: Path, schema: pa.Schema) -> None:
    if int((schema.metadata or {}).get(b"nova.format", 0)) > FORMAT:
        raise UsageError(f"{path} was written by a newer nova-ray. Upgrade to read it.")
    if not schema.equals(SCHEMA, check_metadata=True):
        raise ValueError
