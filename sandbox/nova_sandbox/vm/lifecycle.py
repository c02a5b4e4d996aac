"""A record for each VM. A live one holds the lock of a numbered slot, and the slots are the cap."""

import contextlib
import dataclasses
import itertools
import json
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from nova_sandbox.folders import cache_folder
from nova_sandbox.jobs import Limit, SandboxError

State = Literal["provisioning", "running", "stopping", "terminated", "error"]
NEXT: dict[State, tuple[State, ...]] = {
    "provisioning": ("running", "stopping", "error"),
    "running": ("stopping", "error"),
    "stopping": ("terminated", "error"),
    "terminated": (),
    "error": (),
}
VERSION = 1


@dataclass
class Record:
    path: str
    name: str
    agent: str = ""
    vcpus: int = 1
    memory_mb: int = 0
    metadata: dict[str, str | int | bool] = field(default_factory=dict)
    id: str = field(default_factory=lambda: os.urandom(4).hex())
    state: State = "provisioning"
    started: float = field(default_factory=time.time)
    heartbeat: float | None = None
    limit: Limit | None = None
    problem: str = ""
    """Why the job got no result."""
    version: int = VERSION

    @classmethod
    def read(cls, path: str | Path) -> "Record":
        return cls(**json.loads(Path(path).read_bytes()))

    def write(self) -> None:
        (draft := Path(self.path).with_suffix(".new")).write_text(json.dumps(dataclasses.asdict(self)))
        draft.replace(self.path)

    def enter(self, state: State) -> None:
        if state not in NEXT[self.state]:
            raise ValueError(f"a VM cannot go from {self.state} to {state}")
        self.state = state
        self.write()

    def end(self) -> None:
        """For a VM that is gone, even if it was killed before it could say so."""
        if NEXT[self.state]:
            self.state = "terminated"
            self.write()

    def ask_to_stop(self) -> None:
        """By id, so that a late request cannot reach the slot's next VM."""
        Path(self.path).with_suffix(".stop").write_text(self.id)

    def is_asked_to_stop(self) -> bool:
        request = Path(self.path).with_suffix(".stop")
        return request.exists() and request.read_text() == self.id


def most_vms() -> int:
    given = os.environ.get("NOVA_MAX_VMS") or str(2 * (os.cpu_count() or 1))
    if not (given.isdecimal() and int(given)):
        raise SandboxError(f"NOVA_MAX_VMS is {given!r}. Give a whole number above 0.")
    return int(given)


@contextlib.contextmanager
def slot(cancel: threading.Event) -> Iterator[str]:
    """Wait for a free slot, and give the path for its record."""
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in itertools.cycle(range(most := most_vms())):
        path = _folder() / f"{number}.json"
        with contextlib.suppress(Timeout):
            held = _lock(path).acquire()
            break
        if number == most - 1 and cancel.wait(0.02):
            raise CancelledError
    with held:
        path.unlink(missing_ok=True)
        yield str(path)


def live_vms() -> list[Record]:
    records = []
    for path in sorted(_folder().glob("*.json")):
        try:
            with _lock(path):
                continue
        except Timeout:
            with contextlib.suppress(OSError, ValueError, TypeError):  # just replaced, or of another version
                records.append(Record.read(path))
    return [record for record in records if NEXT[record.state]]


def _folder() -> Path:
    return cache_folder() / "vm" / "live"


def _lock(record: Path) -> FileLock:
    return FileLock(record.with_suffix(".lock"), timeout=0)
