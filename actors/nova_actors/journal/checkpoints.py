"""Copies of a run's progress at intervals, so that a long journal need not be folded from its start.

The file is a cache. Deleting or damaging it costs time and nothing else.
"""

import contextlib
import json
import zlib
from collections.abc import Callable
from pathlib import Path

from nova_actors.journal.progress import Progress
from nova_actors.journal.records import Record, to_json

FILE = "checkpoints-1"  # the number changes with the shape of Progress
MIN_RECORDS = 32
SHARE = 3  # checkpoints take at most a third as much room as the records between them
ROW_BYTES = 64


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._records = self._bytes = self._last_size = 0

    def passed(self, records: list[Record], progress: Progress) -> None:
        """Call once `records` are on disk, with the progress that they lead to."""
        self._records += len(records)
        self._bytes += sum(len(record.data) + ROW_BYTES for record in records)
        if self._records < MIN_RECORDS or self._bytes < SHARE * self._last_size:
            return
        line = to_json(progress.to_json()).encode()
        self._last_size = len(line)
        if self._bytes >= SHARE * len(line):
            self._records = self._bytes = 0
            with contextlib.suppress(OSError), self._path.open("ab") as file:
                file.write(b"\n%08x%s" % (zlib.crc32(line), line))

    def latest(self, wanted: Callable[[Progress], bool]) -> Progress | None:
        """The last checkpoint that is `wanted`. Those that are must come before those that are not."""
        try:
            lines = self._path.read_bytes().split(b"\n")
        except OSError:
            return None
        found, low, high = None, 0, len(lines)
        while low < high:  # only the lines that a bisection visits are checked and parsed
            middle = (low + high) // 2
            line = lines[middle]
            if not line[8:] or line[:8] != b"%08x" % zlib.crc32(line[8:]):
                del lines[middle]
                high -= 1
            elif wanted(progress := Progress.from_json(json.loads(line[8:]))):
                found, low = progress, middle + 1
            else:
                high = middle
        return found

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
