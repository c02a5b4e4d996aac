"""A signed log: the journal's chained records, in groups that each end in a signature over the chain."""

import hashlib
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from nova_actors.journal.records import ORIGIN, Record, link
from nova_actors.journal.segment import Segment, segment_path, write_packed

MAX_ENTRY_BYTES = 1_000_000
GROUP_BYTES = 256 * 1024
SEAL, ERASED = "seal", "null"

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Row(NamedTuple):
    time: Annotated[int, Field(ge=0, lt=2**62)]
    kind: Annotated[str, Field(pattern="^[a-z]{1,20}$")]
    key: Annotated[str, Field(max_length=1000)]
    data: str
    tombstone: Hash | None = None
    """The hash of the data, where that was erased."""

    def erased(self) -> "Row":
        return self._replace(data=ERASED, tombstone=self.tombstone or hashlib.sha256(self.data.encode()).hexdigest())


class Head(NamedTuple):
    length: Annotated[int, Field(ge=0, lt=10**12)]
    chain: Hash


START = Head(0, ORIGIN.hex())


class Unsound(ValueError):
    """Rows that are not what their device signed, or that no device may sign."""


def _claim(log: str, head: Head) -> bytes:
    return f"nova-sync-1 {log} {head.length} {head.chain}".encode()


def chained(after: Head, rows: Iterable[Row]) -> list[Record]:
    chain = bytes.fromhex(after.chain)
    return [Record(*row[:4], chain := link(chain, *row)) for row in rows]


def verify(key: Ed25519PublicKey, log: str, after: Head, rows: list[Row]) -> list[Record]:
    """Raises `Unsound` unless they go on from `after`, and a signature covers every one."""
    if any(len(row.data.encode()) > MAX_ENTRY_BYTES for row in rows):
        raise Unsound("an entry is larger than 1 MB")
    if any(row.tombstone and (row.data != ERASED or row.kind == SEAL) for row in rows):
        raise Unsound("an erased entry holds text")
    records = chained(after, rows)
    # The last signature covers all before it. Nothing covers its own row, so that can take only one form.
    if len(rows) < 2 or rows[-1][:3] != (0, SEAL, "") or not re.fullmatch('"[0-9a-f]{128}"', rows[-1].data):
        raise Unsound("its last entries are not signed")
    try:
        key.verify(
            bytes.fromhex(rows[-1].data[1:-1]), _claim(log, Head(after.length + len(rows) - 1, records[-2].chain.hex()))
        )
    except InvalidSignature:
        raise Unsound("a signature does not match") from None
    return records


class Log:
    """One copy of a log, in a folder named DEVICE.TOPIC.NUMBER. Its caller holds the lock."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name.rpartition(".")[0]
        self.device, _, self.topic = self.name.partition(".")
        self._firsts = sorted(int(name[:-7]) for name in os.listdir(folder) if name.endswith(".arrows"))
        self._heads: dict[int, Head] = {0: START}  # by length: a chain never changes

    @property
    def head(self) -> Head:
        if -1 not in self._heads:
            last = self._segment(self._firsts[-1], ORIGIN) if self._firsts else None
            self._heads[-1] = Head(self._firsts[-1] + len(last), last.chain_before(len(last)).hex()) if last else START
        return self._heads[-1]

    def holds(self, head: Head) -> bool:
        return head == self.head or (head.length < self.head.length and self._at(head.length) == head)

    def read(self, after: Head) -> list[Row]:
        """From there to the end of that segment, which is the end of a group."""
        if after.length >= self.head.length:
            return []
        first = max(first for first in self._firsts if first <= after.length)
        segment, start = self._segment(first, bytes.fromhex(after.chain)), after.length - first
        return [
            Row(*record[:4], segment.tombstones.get(str(row)))
            for row, record in enumerate(segment.records(start), start)
        ]

    def write(self, key: Ed25519PrivateKey, entries: Iterable[tuple[str, str, str]]) -> list[Row]:
        """Append and sign entries of a kind, a key and JSON."""
        rows = [Row(time.time_ns() // 1000, *entry) for entry in entries]
        for group in _groups(rows):
            signed = Head(self.head.length + len(group), (records := chained(self.head, group))[-1].chain.hex())
            group.append(Row(0, SEAL, "", f'"{key.sign(_claim(self.name, signed)).hex()}"'))
            self.extend(group, records + chained(signed, group[-1:]))
        return rows

    def extend(self, rows: list[Row], records: list[Record]) -> None:
        """A small last segment is written again with them, so that a crash leaves all of them or none."""
        first, head = self.head.length, Head(self.head.length + len(rows), records[-1].chain.hex())
        if self._firsts and self._path(self._firsts[-1]).stat().st_size + sum(len(r.data) for r in rows) < GROUP_BYTES:
            earlier = self.read(start := self._at(first := self._firsts[-1]))
            rows, records = earlier + rows, chained(start, earlier) + records
        write_packed(self._path(first), records, {str(at): r.tombstone for at, r in enumerate(rows) if r.tombstone})
        self._firsts += [first] * (first not in self._firsts[-1:])
        self._heads[-1] = head

    def erase(self, keys: Collection[str]) -> None:
        for first in self._firsts:
            found = [row for row, key in enumerate(self._segment(first, ORIGIN).column("key")) if key in keys]
            if found and (segment := self._segment(first, bytes.fromhex(self._at(first).chain))):
                segment.erase({row: ERASED for row in found if str(row) not in segment.tombstones})
        for draft in self.folder.glob("*.draft"):  # which a crash left
            draft.unlink()

    def _at(self, length: int) -> Head:
        if length not in self._heads:
            first = max((first for first in self._firsts if first < length), default=0)
            if length - first > len(segment := self._segment(first, ORIGIN)):
                raise Unsound("a segment is missing")
            self._heads[length] = Head(length, segment.chain_before(length - first).hex())
        return self._heads[length]

    def _segment(self, first: int, chain: bytes) -> Segment:
        return Segment(self._path(first), chain)

    def _path(self, first: int) -> Path:
        return segment_path(self.folder, first)


def _groups(rows: list[Row]) -> Iterator[list[Row]]:
    group, size = list[Row](), 0
    for row in rows:
        group.append(row)
        if (size := size + len(row.data) + 100) > GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
