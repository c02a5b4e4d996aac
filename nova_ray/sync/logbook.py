"""All the logs that a device holds, its own and its copies of the others', and the little that is kept beside them."""

import contextlib
import json
import secrets
import shutil
import socket
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import ValidationError

from nova_actors.errors import JournalDamaged, UsageError
from nova_actors.journal.records import to_json
from nova_actors.oversight.alerts import Alerts
from nova_ray.sync import FOLDER
from nova_ray.sync.devices import Circle, Device, Revocation
from nova_ray.sync.identity import Identity, key_in, keys_folder
from nova_ray.sync.log import SEAL, START, Head, Log, Row, Unsound, verify

TOPICS = ("devices", "forgets", "workflows", "memory")  # in the order that they are fetched
MAX_COPIES = 16
TABLES = """
PRAGMA secure_delete=ON;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS forgotten (key TEXT PRIMARY KEY, twin TEXT) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_twin ON forgotten (twin) WHERE twin IS NOT NULL;
CREATE TABLE IF NOT EXISTS documents (key TEXT PRIMARY KEY, snapshot BLOB);
"""

Heads = dict[str, list[Head]]
"""By log. One has several only if its device went back to a backup, and wrote on from there."""


class Logbook:
    def __init__(self, home: Path) -> None:
        self.home, self.folder = home, home / FOLDER
        (self.folder / "logs").mkdir(mode=0o700, parents=True, exist_ok=True)
        self._threads, self._processes = threading.RLock(), FileLock(self.folder / "lock", thread_local=False)
        self._database = sqlite3.connect(self.folder / "state.db", timeout=60, check_same_thread=False)
        self._seen: str | None = None
        self.logs: list[Log] = []
        self.circle = Circle()
        self.alerts = Alerts(home)
        with self._threads, self._processes:
            self._database.executescript(TABLES)
            self.identity = self._identity(keys_folder())
        self.own = Device(name=socket.gethostname()[:100] or "device", certificate=self.identity.certificate)

    def _identity(self, keys: Path) -> Identity:
        """The key is looked for where it was made, so that other settings do not make another device of this one."""
        if known := self.fact("key"):
            for path in filter(Path.exists, (Path(known), keys / Path(known).name)):
                return Identity.load(path)
            # Its old logs are read again once a peer vouches for the old key.
            self.alerts.add("warning", "This device's key is missing, so it has a new one. Pair it again.")
        self.keep("key", str((identity := Identity.create(keys)).path))
        return identity

    @property
    def revision(self) -> str:
        """Changes whenever any process has changed the logs."""
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / "revision").read_text()
        return ""

    def changing(self) -> None:
        """Before the change, so that a crash cannot hide it."""
        self._seen = secrets.token_hex(8)
        (self.folder / "revision").write_text(self._seen)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """One thread of one process at a time."""
        with self._threads, self._processes:
            try:
                if self._seen != (revision := self.revision):
                    self._seen, self.logs = revision, [*map(Log, sorted((self.folder / "logs").iterdir()))]
                    self.regard()
                yield
            except BaseException as error:
                self._seen = None
                if isinstance(error, sqlite3.Error):
                    raise UsageError(f"Cannot use {self.folder / 'state.db'}: {error}.") from None
                raise

    def rows(self, query: str, *args: object) -> list[Any]:
        """A list among the arguments is for an `AMONG`."""
        with self._threads, self._database:
            return self._database.execute(query, [json.dumps(a) if type(a) is list else a for a in args]).fetchall()

    def fact(self, name: str, default: Any = None) -> Any:
        return next(
            (json.loads(value) for (value,) in self.rows("SELECT value FROM facts WHERE name=?", name)), default
        )

    def keep(self, name: str, value: object) -> None:
        if self.fact(name) != value:
            self.rows("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def heads(self) -> Heads:
        found: Heads = {}
        for log in self.readable():
            with self._mending(log):
                found.setdefault(log.name, []).append(log.head)
        return found

    def readable(self, *topics: str) -> list[Log]:
        return [log for log in self.logs if log.device in self.circle.devices and log.topic in (topics or TOPICS)]

    def holder(self, name: str, head: Head) -> Log | None:
        for log in [log for log in self.logs if log.name == name]:
            with self._mending(log):
                if log.holds(head):
                    return log
        return None

    def read(self, log: Log, after: Head, device: Device | None = None) -> tuple[list[Row], Head]:
        """The next rows, verified, and where they end. None are left of a damaged copy, which is fetched again."""
        with self._mending(log):
            if rows := log.read(after):
                key = key_in((device or self.circle.devices[log.device]).certificate)
                return rows, Head(after.length + len(rows), verify(key, log.name, after, rows)[-1].chain.hex())
        return [], after

    def unread(self, log: Log, cursor: Iterable[Any] | None) -> tuple[list[Row], Head]:
        """As `read`, without the signatures, and from the start if the cursor is of a copy that is no more."""
        after = START
        with self._mending(log):
            after = head if cursor and log.holds(head := Head(*cursor)) else START
        rows, end = self.read(log, after) if log in self.logs else ([], after)
        return [row for row in rows if row.kind != SEAL], end

    @contextlib.contextmanager
    def _mending(self, log: Log) -> Iterator[None]:
        try:
            yield
        except (JournalDamaged, Unsound) as error:
            self.alerts.add("critical", f"The log {log.name} is damaged on this disk, and is fetched again", str(error))
            if log.device == self.identity.id:
                self.keep("republish", True)
            self.changing()
            shutil.rmtree(log.folder)
            self.logs.remove(log)

    def write(self, topic: str, entries: list[tuple[str, str, object]]) -> tuple[list[Row], Log]:
        name = f"{self.identity.id}.{topic}"
        self.heads()  # which drops a copy whose end is damaged
        log = next((log for log in self.logs if log.name == name), None) or self.new_copy(name)
        self.changing()
        rows = log.write(self.identity.key, [(kind, key, to_json(data)) for kind, key, data in entries])
        if topic == "devices":
            said = self.fact("said", [])
            self.keep("said", said + [each for each in map(list, entries) if each not in said])
            self.regard()
        return rows, log

    def erase(self, log: Log, keys: Collection[str]) -> None:
        with self._mending(log):
            log.erase(keys)

    def new_copy(self, name: str) -> Log:
        if not (free := [n for n in range(MAX_COPIES) if not (self.folder / "logs" / f"{name}.{n:02}").exists()]):
            raise Unsound(f"it has more than {MAX_COPIES} histories")
        self.changing()
        (folder := self.folder / "logs" / f"{name}.{free[0]:02}").mkdir()
        self.logs.append(Log(folder))
        return self.logs[-1]

    def regard(self) -> None:
        """Work out anew whom to trust."""

        def statements(device: Device) -> Iterator[tuple[int, Device | Revocation]]:
            if device is self.own:  # whom it has paired with is known even if its log is lost
                yield from ((0, Device(**said)) for kind, _, said in self.fact("said", []) if kind == "add")
            for log in [log for log in self.logs if log.name == f"{device.id}.devices"]:
                after = START
                while (found := self.read(log, after, device))[0]:
                    for place, row in enumerate(found[0], after.length):
                        if kind := {"add": Device, "revoke": Revocation}.get(row.kind):
                            with self.decoding(log, row):
                                yield place, kind.model_validate_json(row.data)  # type: ignore[attr-defined]
                    after = found[1]

        self.circle = Circle.around(self.own, statements, known := self.fact("revoked", {}))
        for device in self.circle.revoked.keys() - known.keys():
            self.alerts.add("critical", f"The device {device[:8]} is revoked", "If that was not you, see the devices.")
        self.keep("revoked", self.circle.revoked)  # so that no damage to a log lifts one

    @contextlib.contextmanager
    def decoding(self, log: Log, row: Row) -> Iterator[None]:
        try:
            yield
        except (ValidationError, ValueError, RecursionError):
            self.alerts.add(
                "warning",
                f"Skipped an entry of {log.name} that cannot be decoded",
                f"Written at {time.ctime(min(row.time // 10**6, 2**35))}",
            )

    def close(self) -> None:
        self._database.close()
