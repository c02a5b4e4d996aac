"""The audit trail of all runs: an index of their events, and a check that none of their records was touched."""

import contextlib
import hashlib
import itertools
import json
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal import journal, seals
from nova_actors.journal.progress import FINAL
from nova_actors.journal.store import Store
from nova_actors.oversight.alerts import ALERTS, SYNC
from nova_actors.oversight.events import SEVERITIES, Auditor, Event
from nova_actors.oversight.spans import trace_id

FILE = "audit-1.db"  # only a cache: another format gets another name
COLUMNS = ("run", "trace", *Event._fields)
T = TypeVar("T")
TABLES = f"""
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON;
CREATE TABLE IF NOT EXISTS runs (run TEXT PRIMARY KEY, stamp TEXT);
CREATE TABLE IF NOT EXISTS events ({", ".join(COLUMNS)});
CREATE INDEX IF NOT EXISTS by_run ON events (run, number);
CREATE INDEX IF NOT EXISTS by_time ON events (time);
CREATE INDEX IF NOT EXISTS by_class ON events (kind, actor, severity, time, tokens, cost);
"""


@dataclass(frozen=True)
class Filter:
    run: str | None = None
    kind: str | None = None
    actor: str | None = None
    severity: str | None = None
    """The least that counts."""
    since: float | None = None
    until: float | None = None
    text: str | None = None

    def clause(self) -> tuple[str, list[object]]:
        serious = self.severity and json.dumps(SEVERITIES[SEVERITIES.index(self.severity) :])
        parts = {
            "run = ?": self.run,
            "kind = ?": self.kind,
            "actor = ? COLLATE NOCASE": self.actor,
            "severity IN (SELECT value FROM json_each(?))": serious,
            "time >= ? * 1e6": self.since,
            "time <= ? * 1e6": self.until,
            "instr(lower(what || ' ' || details), lower(?))": self.text,
        }
        given = {condition: value for condition, value in parts.items() if value is not None}
        return " AND ".join(["1", *given]), [*given.values()]


class Trail:
    def __init__(self, store: Store) -> None:
        store.create()
        self._store, self._connection = store, _connect(store.home)
        self.unreadable = self._mending(self._catch_up)
        """The runs whose events stop short, at damage."""

    def _mending(self, read: Callable[[], T]) -> T:
        """An index that proves damaged is made again."""
        try:
            return read()
        except (sqlite3.DatabaseError, UnicodeError) as error:
            if not _is_damage(error):
                raise UsageError(f"Cannot use {self._store.home / FILE}: {error}.") from None
        self._connection.close()
        _discard(self._store.home)
        self._connection = _connect(self._store.home)
        self.unreadable = self._catch_up()
        return read()

    def events(self, which: Filter, limit: int = -1) -> Iterator[dict[str, Any]]:
        """The latest first."""
        clause, args = which.clause()
        query = f"SELECT * FROM events WHERE {clause} ORDER BY time DESC, rowid DESC LIMIT ?"

        def begin() -> Iterator[tuple[Any, ...]]:
            rows = self._connection.execute(query, [*args, limit])
            return itertools.chain(rows.fetchmany(1000), rows)

        return (_named(COLUMNS, row) for row in self._mending(begin))

    def summary(self, which: Filter) -> list[dict[str, Any]]:
        clause, args = which.clause()
        sums = "count(*), sum(tokens), sum(cost)"
        query = f"SELECT kind, actor, severity, {sums} FROM events WHERE {clause} GROUP BY 1, 2, 3"
        names = "kind", "actor", "severity", "events", "tokens", "cost"
        return [_named(names, row) for row in self._mending(lambda: self._connection.execute(query, args).fetchall())]

    def close(self) -> None:
        self._connection.close()

    def _catch_up(self) -> list[str]:
        stamps = {run_id: journal.stamp(self._folder(run_id)) for run_id in (*self._store.run_ids(), SYNC)}
        known, unreadable = dict(self._connection.execute("SELECT * FROM runs")), []
        for run_id in (name for name in known | stamps if known.get(name) != stamps.get(name)):
            with self._connection:
                _drop(self._connection, run_id)
                try:
                    self._connection.executemany(
                        f"INSERT INTO events VALUES ({', '.join('?' * len(COLUMNS))})", self._rows(run_id)
                    )
                except NovaError:
                    unreadable.append(run_id)
                if run_id in stamps:
                    self._connection.execute(
                        "INSERT INTO runs VALUES (?, ?)", (run_id, stamps[run_id] * (run_id not in unreadable))
                    )
        return unreadable

    def _folder(self, run_id: str) -> Path:
        return self._store.home / ALERTS if run_id == SYNC else self._store.folder(run_id)

    def _rows(self, run_id: str) -> Iterator[tuple[object, ...]]:
        auditor, trace = Auditor(), ""
        for record in journal.read(self._folder(run_id)):
            trace = trace or trace_id(run_id, record.time)
            yield from ((run_id, trace, *event) for event in auditor.read(record))


def _named(names: tuple[str, ...], row: tuple[Any, ...]) -> dict[str, Any]:
    """The cost comes last, and is given in dollars."""
    return dict(zip(names, row, strict=True)) | {"cost": row[-1] / 1e9}


def _connect(home: Path) -> sqlite3.Connection:
    try:
        (connection := sqlite3.connect(home / FILE, timeout=120, check_same_thread=False)).executescript(TABLES)
    except (sqlite3.DatabaseError, UnicodeError) as error:
        if not _is_damage(error):
            raise UsageError(f"Cannot use {home / FILE}: {error}.") from None
        _discard(home)
        (connection := sqlite3.connect(home / FILE, timeout=120, check_same_thread=False)).executescript(TABLES)
    return connection


def _is_damage(error: Exception) -> bool:
    return not getattr(error, "sqlite_errorname", "").startswith(
        ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
    )


def _discard(home: Path) -> None:
    for path in home.glob(f"{FILE}*"):
        path.unlink(missing_ok=True)


def _drop(connection: sqlite3.Connection, run_id: str) -> None:
    for table in ("events", "runs"):
        connection.execute(f"DELETE FROM {table} WHERE run=?", [run_id])


def unindex(home: Path, run_id: str) -> None:
    """Leave no copy of a run's text that was erased or pruned."""
    if (home / FILE).exists():
        with contextlib.closing(_connect(home)) as connection:
            with connection:
                _drop(connection, run_id)
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@dataclass(frozen=True)
class Verification:
    runs: int
    records: int
    head: str
    """Of the list of seals. Kept elsewhere, it shows whether that list is later cut short."""
    problems: list[str]


def verify(store: Store, only: str | None = None, head: str | None = None) -> Verification:
    sealed, heads, problems = seals.read(store.home)
    if head and head not in heads:
        problems.append(f"The list of seals no longer has the entry {head}.")
    ids, records = [only] if only else sorted({*store.run_ids(), *sealed}), 0
    for run_id in ids:
        try:
            records += _check(store, run_id, sealed.get(run_id, []))
        except NovaError as error:
            problems.append(f"Run {run_id}: {error}")
    return Verification(len(ids), records, heads[-1] if heads else "", problems)


def _check(store: Store, run_id: str, sealed: list[seals.Seal]) -> int:
    count, wanted = 0, {seal.records: seal.chain for seal in sealed}
    has_ended = is_signed = False
    rewritten, accounted = dict[str, str](), dict[str, str]()
    for first, segment in journal.segments(store.folder(run_id)):
        for row, record in enumerate(segment.records(0)):
            if wanted.get(count := count + 1, record.chain.hex()) != record.chain.hex():
                raise NovaError(f"its first {count:,} records are not those that were signed.")
            # A crash or a full disk can leave the stop that ends a run unsigned, and nothing else.
            is_signed = count in wanted or (record.kind == "stop" and count - 1 in wanted and not has_ended)
            if str(row) in segment.tombstones:
                rewritten[str(first + row)] = hashlib.sha256(record.data.encode()).hexdigest()
            elif record.kind == "erasure":
                accounted |= json.loads(record.data)
            if record.kind in ("start", "stop"):
                has_ended = record.kind == "stop" and json.loads(record.data)["status"] in FINAL
    if count < max(wanted, default=0):
        raise NovaError(f"{max(wanted):,} records were signed, and {count:,} are left.")
    if changed := [number for number, digest in rewritten.items() if accounted.get(number) != digest]:
        raise NovaError(f"record {changed[0]} was changed, and no forget accounts for it.")
    if has_ended and not is_signed and not journal.is_owned(store.folder(run_id)):
        raise NovaError("it has finished, and its last records are not signed.")
    return count
