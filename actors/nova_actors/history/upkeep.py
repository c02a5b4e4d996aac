"""Exporting and deleting runs."""

import contextlib
import itertools
import re
import shutil
import time
from collections.abc import Collection
from pathlib import Path

from nova_actors.budget.book import Book
from nova_actors.journal import journal, seals
from nova_actors.journal.segment import SCHEMA, to_batch
from nova_actors.journal.store import Store
from nova_actors.oversight.audit import unindex

DIGEST = re.compile(r"\b[0-9a-f]{64}\b")
NESTED = re.compile(r'"json","of":"([0-9a-f]{64})"')
ROWS_PER_GROUP = 65_536


def export(store: Store, run_id: str, path: Path) -> None:
    import pyarrow.parquet

    records = journal.read(store.folder(run_id))
    draft = path.with_name(f".{path.name}.draft")
    try:
        with pyarrow.parquet.ParquetWriter(draft, SCHEMA, compression="zstd") as writer:
            while group := list(itertools.islice(records, ROWS_PER_GROUP)):
                writer.write_batch(to_batch(group))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def prune(store: Store, run_ids: list[str]) -> int:
    """A fork holds its own copy of where it began, so deleting its parent takes nothing that it needs."""
    freed, book = 0, Book(store)  # their spend stays in the book, so that project budgets still hold
    for run_id in dict.fromkeys(run_ids):
        lease = journal.Lease(folder := store.folder(run_id))
        try:
            freed += sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())
            book.abandon(run_id)
            book.database.execute("DELETE FROM replies WHERE run=?", (run_id,))
            gone, is_signed = seals.Seal(run_id, 0, ""), False
            with contextlib.suppress(OSError):
                seals.add(store.home, gone)
                is_signed = True
            unindex(store.home, run_id)
            # In one move, so that a crash leaves no half of a run.
            shutil.rmtree(folder.rename(folder.with_name(f".pruned-{run_id}-{time.time_ns()}")))
            if not is_signed:  # the disk was full, and the run has made room
                seals.add(store.home, gone)
        finally:
            lease.release()
    return freed + drop_unused_blobs(store)


def blobs_of(store: Store, run_id: str) -> set[str]:
    """Every hash that the run holds. Not all of them name a stored value."""
    used: set[str] = set()
    for record in journal.read(store.folder(run_id)):
        used.update(DIGEST.findall(record.data))
        for digest in NESTED.findall(record.data):
            used.update(DIGEST.findall(store.blobs.get(digest).decode()))
    return used


def drop_unused_blobs(store: Store, however_new: Collection[str] = ()) -> int:
    used: set[str] = set()
    cutoff = time.time_ns()
    for run_id in store.run_ids():
        if journal.is_owned(store.folder(run_id)):  # it may have stored a value whose record is still to come
            cutoff = min(cutoff, (store.load(run_id).started - 1_000_000) * 1000)
        used |= blobs_of(store, run_id)
    freed = 0
    for path in store.blobs.folder.glob("*"):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            if path.name not in used and (path.name in however_new or status.st_mtime_ns < cutoff - 20_000_000):
                path.unlink()
                freed += status.st_size
    return freed
