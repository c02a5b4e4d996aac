"""The channel between host and guest: a byte for the kind, four for the length, and the payload."""

import os
import struct
from typing import Final

HEADER = struct.Struct(">BI")
ORDER, READY, HEARTBEAT, STDOUT, STDERR, EVENTS, ENDED = KINDS = range(1, 8)
FROM_GUEST = 64 * 1024
FROM_HOST = 16 * 1024 * 1024
"""The largest payload in each direction."""
LIMITS: Final = (None, "memory", "processes", "disk")
"""An ending is two bytes: the exit code, and an index into these."""


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


class Channel:
    def __init__(self, descriptor: int, most_bytes: int) -> None:
        self._descriptor, self._most_bytes, self._unread = descriptor, most_bytes, b""

    def fileno(self) -> int:
        return self._descriptor

    def send(self, kind: int, payload: bytes = b"") -> None:
        write_all(self._descriptor, HEADER.pack(kind, len(payload)) + payload)

    def receive(self) -> list[tuple[int, bytes]]:
        """Read once, and return the frames that are now whole, so that half a frame cannot stall the reader."""
        if not (chunk := os.read(self._descriptor, FROM_GUEST)):
            raise EOFError
        self._unread += chunk
        frames = []
        while len(self._unread) >= HEADER.size:
            kind, length = HEADER.unpack_from(self._unread)
            if kind not in KINDS or length > self._most_bytes:
                raise ValueError(f"a frame of kind {kind} and {length:,} bytes")
            if len(self._unread) < (end := HEADER.size + length):
                break
            frames.append((kind, self._unread[HEADER.size : end]))
            self._unread = self._unread[end:]
        return frames
