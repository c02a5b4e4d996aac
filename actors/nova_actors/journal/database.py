"""What a store's runs share across processes: spend by project, cached replies, and how models have fared."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from nova_actors.errors import JournalDamaged, UsageError

FILE = "shared.db"
FORMAT = 1
TABLES = """
CREATE TABLE calls (
    id INTEGER PRIMARY KEY, at REAL, day TEXT, project TEXT, run TEXT, agent TEXT, provider TEXT, model TEXT,
    input INTEGER, output INTEGER, cost INTEGER, open INTEGER
);
CREATE INDEX calls_by_time ON calls (at);
CREATE INDEX open_calls ON calls (run) WHERE open;
CREATE TABLE totals (
    project TEXT, period TEXT, tokens INTEGER, cost INTEGER, PRIMARY KEY (project, period)
) WITHOUT ROWID;
CREATE TABLE replies (key TEXT PRIMARY KEY, context TEXT, run TEXT, at REAL, prompt TEXT, vector BLOB, reply TEXT);
CREATE INDEX replies_by_context ON replies (context, at) WHERE vector IS NOT NULL;
CREATE TABLE outcomes (
    project TEXT, agent TEXT, model TEXT, tries INTEGER, wins INTEGER, PRIMARY KEY (project, agent, model)
)
"""


class Database:
    def __init__(self, home: Path) -> None:
        path = home / FILE
        self._connection = sqlite3.connect(path, timeout=60, isolation_level=None)
        self.execute = self._connection.execute
        try:
            self.execute("PRAGMA journal_mode=WAL")
            self.execute("PRAGMA secure_delete=ON")
            self.sync(False)
            version = self.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            raise JournalDamaged(f"{path} is damaged. Delete it, and spend is counted again from the runs.") from None
        if version > FORMAT:
            raise UsageError(f"{path} was written by a newer nova-ray. Upgrade to read it.")
        self.is_empty = not version

    def create_tables(self) -> bool:
        """Within a transaction. False if another process got there first."""
        if self.execute("PRAGMA user_version").fetchone()[0]:
            return False
        for statement in TABLES.split(";"):
            self.execute(statement)
        self.execute(f"PRAGMA user_version={FORMAT}")
        return True

    def sync(self, always: bool) -> None:
        """Without it a commit survives any crash but a power cut."""
        self.execute(f"PRAGMA synchronous={'FULL' if always else 'NORMAL'}")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield
