"""One scope's SQLite file, the source of truth."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from nova_memory.errors import MemoryStoreError

FILE, NAME = "memory.db", "scope"
FORMAT = 1
WORDS = (
    "CREATE VIRTUAL TABLE words USING fts5("
    "text, content='', columnsize=0, detail=none, tokenize='porter unicode61 remove_diacritics 2')"
)
TABLES = f"""
CREATE TABLE memories (
    n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, gist INTEGER, mark INTEGER, kind INTEGER,
    at REAL, confirmed REAL, until REAL, topic INTEGER,
    who INTEGER, session INTEGER, previous INTEGER, length INTEGER, traits INTEGER,
    importance REAL, pinned INTEGER, uses INTEGER DEFAULT 0, used REAL, cold TEXT, details TEXT, text TEXT
);
CREATE INDEX by_mark ON memories (gist, mark);
CREATE INDEX by_time ON memories (at);
CREATE INDEX by_topic ON memories (topic, at) WHERE topic IS NOT NULL;
CREATE INDEX by_session ON memories (session) WHERE session != 0;
CREATE INDEX by_file ON memories (cold) WHERE cold IS NOT NULL;
CREATE TABLE links (
    kind TEXT, name TEXT, n INTEGER, stale INTEGER DEFAULT 0, PRIMARY KEY (kind, name, n)
) WITHOUT ROWID;
CREATE INDEX links_by_memory ON links (n);
CREATE TABLE vectors (place INTEGER PRIMARY KEY AUTOINCREMENT, n INTEGER UNIQUE, code BLOB);
CREATE TABLE waiting (job TEXT, n INTEGER, PRIMARY KEY (job, n)) WITHOUT ROWID;
CREATE TABLE state (embedder TEXT, generation INTEGER, revision INTEGER, scrubbing INTEGER);
{WORDS}
"""
AMONG = "IN (SELECT value FROM json_each(?))"


class Database:
    """To those with an index in memory, a new `revision` says that rows changed, a new `generation` to start over."""

    def __init__(self, folder: Path, scope: str) -> None:
        self.folder, self.scope = folder, scope
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._connection = sqlite3.connect(folder / FILE, timeout=120, isolation_level=None, check_same_thread=False)
        self.execute, self.execute_many = self._connection.execute, self._connection.executemany
        self.execute("PRAGMA secure_delete=ON")
        if (version := self.one("PRAGMA user_version")) > FORMAT:
            raise MemoryStoreError(f"{folder} was written by a newer nova-ray. Upgrade to read it.")
        if not version:
            with FileLock(folder / "lock"):  # SQLite does not wait for its turn to change the journal mode
                self.execute("PRAGMA journal_mode=WAL")
                with self.writing():
                    if not self.one("PRAGMA user_version"):
                        for statement in TABLES.split(";"):
                            self.execute(statement)
                        self.execute("INSERT INTO state VALUES ('', 0, 0, 0)")
                        (folder / NAME).write_text(scope, "utf-8")
                        self.execute(f"PRAGMA user_version={FORMAT}")

    def one(self, query: str, *args: object) -> Any:
        return next(iter(self.column(query, *args)), None)

    def column(self, query: str, *args: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *args)]

    def rows(self, query: str, *args: object) -> list[Any]:
        """A list among the arguments is for an `AMONG`."""
        return self.execute(query, [json.dumps(arg) if type(arg) is list else arg for arg in args]).fetchall()

    def changed(self, what: str) -> None:
        self.execute(f"UPDATE state SET {what} = {what} + 1")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        self.execute("BEGIN")
        with self._connection:
            yield

    @contextlib.contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[None]:
        """What is not `durable` survives any crash but a power cut."""
        self.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
        self.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def close(self) -> None:
        self._connection.close()
