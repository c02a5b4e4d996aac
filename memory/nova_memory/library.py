"""A folder of scopes, and the embedder that they share."""

import collections
import contextlib
import functools
import hashlib
import logging
import math
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from nova_memory import forgetting
from nova_memory.database import FILE, NAME
from nova_memory.embedder import Embedder, MiniLM
from nova_memory.errors import MemoryStoreError
from nova_memory.shelf import BATCH, Shelf

if TYPE_CHECKING:
    from nova_memory.index import Index
    from nova_memory.vectors import Floats

RETRY_SECONDS = 300
HOT_QUERIES = 256
EMBED_TOGETHER = 32


def folder_of(root: Path, scope: str) -> Path:
    label = "-".join(re.findall(r"[a-z0-9]+", scope.lower()))[-40:]
    return root / f"{label}-{hashlib.sha256(scope.encode(errors='replace')).hexdigest()[:16]}".lstrip("-")


def exists(root: Path, scope: str) -> bool:
    return (folder_of(root, scope) / FILE).exists()


class Library:
    def __init__(self, folder: Path, load_embedder: Callable[[], Embedder | None]) -> None:
        """`load_embedder` is called on first need. It raises `MemoryStoreError` while the model cannot be had."""
        self.folder, self._load_embedder = folder, load_embedder
        self.most_open = 64
        self.notice = ""
        """Why recall goes by keywords alone, if it does."""
        self._embedder: Embedder | None = None
        self._retry_at = -math.inf
        self._shelves: dict[str, Shelf] = {}
        self._indexes: dict[str, Index] = {}
        self._added = collections.Counter[str]()
        self._lock = threading.RLock()
        self.embed_query = functools.lru_cache(HOT_QUERIES)(self._embed)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """One thread at a time, with errors that say what to do."""
        with self._lock:
            try:
                yield
            except (sqlite3.OperationalError, OSError) as error:
                raise MemoryStoreError(f"Cannot use the memories in {self.folder}: {error}.") from None
            except sqlite3.DatabaseError as error:
                raise MemoryStoreError(f"A {FILE} in {self.folder} is damaged: {error}. Restore a backup.") from None

    def scopes(self) -> list[str]:
        return sorted(path.read_text("utf-8") for path in self.folder.glob(f"*/{NAME}"))

    def has(self, scope: str) -> bool:
        return scope in self._shelves or exists(self.folder, scope)

    def shelf(self, scope: str) -> Shelf:
        if not (shelf := self._shelves.pop(scope, None)):
            if len(self._shelves) >= self.most_open:
                self._close(next(iter(self._shelves)))
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            shelf = Shelf(folder_of(self.folder, scope), scope)
            try:
                forgetting.scrub(shelf)
            except MemoryStoreError as error:  # which must not keep anyone from the rest
                logging.getLogger("nova_ray").warning(str(error))
        self._shelves[scope] = shelf
        return shelf

    def index(self, shelf: Shelf) -> "Index":
        from nova_memory.index import Index

        if shelf.scope not in self._indexes:
            self._indexes[shelf.scope] = Index(shelf)
        return self._indexes[shelf.scope]

    def embedder(self) -> Embedder | None:
        if not self._embedder and time.monotonic() >= self._retry_at:
            try:
                self._embedder, self.notice = self._load_embedder(), ""
                self.embed_query.cache_clear()
            except MemoryStoreError as error:
                self._retry_at, first = time.monotonic() + RETRY_SECONDS, not self.notice
                self.notice = f"Recall goes by keywords alone for now. {error}"
                if first:
                    logging.getLogger("nova_ray").warning(self.notice)
        return self._embedder

    def _embed(self, text: str) -> "Floats | None":
        from nova_memory.vectors import unit

        return unit(self._embedder.embed(text)) if self._embedder else None

    def catch_up(self, shelf: Shelf, most: float) -> None:
        """Embed the memories that have no vector yet, the latest first."""
        if not (embedder := self.embedder()):
            return
        from nova_memory.vectors import encode

        if shelf.one("SELECT embedder FROM state") != embedder.name:
            _change_embedder(shelf, embedder.name)
        query = "SELECT n, text FROM waiting JOIN memories USING (n) WHERE job='embed' ORDER BY waiting.n DESC LIMIT ?"
        while most > 0 and (texts := shelf.rows(query, min(most, BATCH // 10))):
            vectors = _embed_all(embedder, [text for _, text in texts])
            codes, most = [(n, encode(v)) for (n, _), v in zip(texts, vectors, strict=True)], most - len(texts)
            with shelf.writing(durable=False):
                if shelf.one("SELECT embedder FROM state") != embedder.name:
                    return
                for n, code in codes:  # unless another process has embedded or forgotten it meanwhile
                    if shelf.execute("DELETE FROM waiting WHERE job='embed' AND n=?", [n]).rowcount:
                        shelf.execute("INSERT INTO vectors (n, code) VALUES (?, ?)", (n, code))

    def embed_soon(self, shelf: Shelf, added: int) -> None:
        """Once there are enough to keep the cores busy. A recall, or closing, does not leave the rest waiting."""
        self._added[shelf.scope] += added
        if self.embedder() and self._added[shelf.scope] >= EMBED_TOGETHER:
            self.catch_up(shelf, self._added.pop(shelf.scope))

    def save_uses(self, shelf: Shelf) -> None:
        if (index := self._indexes.get(shelf.scope)) and index.uses:
            with shelf.writing(durable=False):
                rows = [(count, time.time(), n) for n, count in index.uses.items()]
                shelf.execute_many("UPDATE memories SET uses = uses + ?, used=? WHERE n=?", rows)
            index.uses.clear()

    def flush(self) -> None:
        with self.turn():
            for shelf in self._shelves.values():
                self.save_uses(shelf)

    def close(self) -> None:
        with self.turn():
            for scope in list(self._shelves):
                self._close(scope)

    def _close(self, scope: str) -> None:
        with contextlib.closing(self._shelves.pop(scope)) as shelf:
            self.save_uses(shelf)
            if added := self._added.pop(scope, 0):
                self.catch_up(shelf, added)
            self._indexes.pop(scope, None)


def _embed_all(embedder: Embedder, texts: list[str]) -> "list[Floats]":
    """One text keeps only one core busy. A user's embedder may not be safe for threads."""
    if len(texts) == 1 or not isinstance(embedder, MiniLM):
        return list(map(embedder.embed, texts))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(embedder.embed, texts))


def _change_embedder(shelf: Shelf, name: str) -> None:
    with shelf.writing():
        if shelf.one("SELECT embedder FROM state") != name:
            shelf.thaw(shelf.column("SELECT n FROM memories WHERE cold IS NOT NULL"))
            shelf.execute("DELETE FROM vectors")
            shelf.execute("INSERT OR IGNORE INTO waiting SELECT 'embed', n FROM memories")
            shelf.execute("UPDATE state SET embedder=?, generation = generation + 1", [name])
