"""A running run's pen: writes records, keeps its progress in step, and lets others follow along."""

import asyncio
import collections
import itertools

from nova_actors.journal import journal
from nova_actors.journal.records import Json, Record
from nova_actors.journal.store import Store

RECENT_RECORDS = 10_000


class Recorder:
    def __init__(self, store: Store, run_id: str) -> None:
        self._folder = store.folder(run_id)
        lease = journal.Lease(self._folder)
        try:
            self.progress = store.load(run_id)
        except BaseException:
            lease.release()
            raise
        self._journal = journal.Journal(lease, self.progress.count, self.progress.chain)
        self._committed = self.progress.count
        self._recent: collections.deque[Record] = collections.deque(maxlen=RECENT_RECORDS)
        self._news = asyncio.Event()
        self._closed = False

    def write(self, kind: str, key: str, data: Json) -> None:
        self.progress.apply(self._journal.append(kind, key, data), data)

    def flush(self) -> None:
        if records := self._journal.commit():
            self._recent += records
            self._committed += len(records)
            self._news.set()

    async def commit(self) -> None:
        """Return once all that was written is on disk. Tasks that are ready together share one sync."""
        await asyncio.sleep(0)
        self.flush()

    def close(self) -> None:
        self._closed = True
        self._news.set()
        self._journal.close()

    async def since(self, cursor: int) -> list[Record]:
        """The committed records from number `cursor` on, once there are any. None after the run stops."""
        while cursor >= self._committed and not self._closed:
            self._news.clear()
            await self._news.wait()
        first = self._committed - len(self._recent)
        if cursor < first:
            return list(itertools.islice(journal.read(self._folder), cursor, first))
        return list(itertools.islice(self._recent, cursor - first, None))
