"""The live stream of a run. Each reader pulls from its own cursor, so a slow one holds up nobody."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable
from pathlib import Path
from typing import Any

from nova_actors.journal import journal
from nova_actors.journal.records import Record
from nova_actors.journal.store import Store
from nova_ray.report import Report, report
from nova_ray.service.driver import rest_after

News = Callable[[str, int], Awaitable[list[Record]]]
"""Waits for the records from a cursor on, where this process has a line to the run's owner. Otherwise, none."""

LIVENESS_MS = 250  # an owner that is killed writes nothing that would wake us


_watches: weakref.WeakValueDictionary[Path, "Watch"] = weakref.WeakValueDictionary()


class Watch:
    """The kernel says when a folder's files change. That takes a thread, so readers share it."""

    def __init__(self, folder: Path) -> None:
        from watchfiles import awatch

        self._changes = awatch(
            folder,
            watch_filter=None,
            debounce=20,
            step=5,
            rust_timeout=LIVENESS_MS,
            yield_on_timeout=True,
            recursive=False,
        )
        self._next: asyncio.Future[Any] | None = None

    async def change(self) -> None:
        if not self._next or self._next.done():
            self._next = asyncio.ensure_future(anext(self._changes))
        await asyncio.shield(self._next)


def watch_of(folder: Path) -> Watch:
    watch = _watches[folder] = _watches.get(folder) or Watch(folder)
    return watch


async def records(store: Store, run_id: str, cursor: int, news: News | None = None) -> AsyncGenerator[list[Record]]:
    """In batches, until the run stops."""
    folder = store.folder(run_id)
    while True:
        if not (batch := await news(run_id, cursor) if news else []):
            is_going = journal.is_owned(folder)
            if not (batch := await asyncio.to_thread(journal.page, folder, cursor)):
                if not is_going:
                    return
                watch = watch_of(folder)  # held, so that it goes on between two waits
                await watch.change()
                continue
        cursor += len(batch)
        yield batch


async def reports(store: Store, run_id: str, news: News | None = None) -> AsyncGenerator[Report]:
    """The run's report whenever it has moved on. The last is of how it stopped."""
    progress = await asyncio.to_thread(store.load, run_id)
    yield await asyncio.to_thread(report, run_id, progress, store)
    async with contextlib.aclosing(records(store, run_id, progress.count, news)) as batches:
        async for batch in batches:
            for record in batch:
                progress.read(record)
            if progress.status == "running":
                started = time.monotonic()
                document = report(run_id, progress, store)
                rest = rest_after(started)
                yield document
                await asyncio.sleep(rest)
    yield await asyncio.to_thread(lambda: report(run_id, store.inspect(run_id), store))
