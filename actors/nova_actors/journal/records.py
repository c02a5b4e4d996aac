"""A record, and the hash that chains it to all those before it."""

import hashlib
import json
from typing import Any, NamedTuple

Json = Any

FORMAT = 1
ORIGIN = bytes(32)
TAG = "$"  # marks a value that JSON has no form for

to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode


class Record(NamedTuple):
    time: int
    """Microseconds since 1970."""
    kind: str
    key: str
    data: str
    """JSON."""
    chain: bytes


def link(previous: bytes, time: int, kind: str, key: str, data: str, tombstone: str | None = None) -> bytes:
    """The payload enters by its hash. Where it was erased, the `tombstone` is that hash."""
    payload = bytes.fromhex(tombstone) if tombstone else hashlib.sha256(data.encode()).digest()
    return hashlib.sha256(previous + payload + f"{time}\0{kind}\0{key}".encode()).digest()
