"""The public way to one scope of memories, and to the pools that it was granted."""

import collections
import contextlib
import copy
import dataclasses
import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from nova_memory import dates, forgetting, outbox, transfer
from nova_memory.database import AMONG
from nova_memory.entries import KINDS, Entry, Kind, Moment, checked, storable
from nova_memory.errors import MemoryStoreError
from nova_memory.library import Library
from nova_memory.shelf import Shelf, gist_of

if TYPE_CHECKING:
    from nova_memory.ranking import Query

T = TypeVar("T")

MAX_HITS = 10_000
CORE_TOKENS, BYTES_PER_TOKEN = 500, 3
CATCH_UP = 1000  # the most that one call embeds of a backlog
RECALLED: tuple[Kind, ...] = ("episodic", "semantic", "procedural")


class Memory:
    """Writes to its scope, and reads that and its pools. Threads can share one, and processes a folder."""

    def __init__(self, library: Library, scope: str, pools: Sequence[str] = ()) -> None:
        self.library = library
        self._enter(scope, pools)

    def _enter(self, scope: str, pools: Sequence[str]) -> None:
        if isinstance(pools, str) or not all(isinstance(name, str) and name for name in (scope, *pools)):
            raise MemoryStoreError("A scope needs a name, and pools a list of names.")
        self.scope, self.pools = storable(scope), tuple(map(storable, pools))

    def within(self, scope: str, pools: Sequence[str] = ()) -> Self:
        """Another scope of the same store. It closes with this one."""
        (other := copy.copy(self))._enter(scope, pools)
        return other

    @property
    def notice(self) -> str:
        """Why recall goes by keywords alone, if it does."""
        return self.library.notice

    def add(self, text: str, **fields: Any) -> str:
        """Store a memory with any of the fields of `Entry`, and return its id. One that is known is stored once."""
        return self.add_many([{"text": text, **fields}])[0]

    def add_many(self, memories: Iterable[Entry | Mapping[str, Any]], *, embed: bool = True) -> list[str]:
        """All or none. Without `embed`, the vectors are made when they are first needed."""
        entries = [each if isinstance(each, Entry) else _entry(each) for each in memories]

        def store() -> list[str]:
            with shelf.writing():
                return [self._add(shelf, entry) for entry in entries]

        with self.library.turn():
            ids = _mending(shelf := self.library.shelf(self.scope), store)
            if embed:
                self.library.embed_soon(shelf, len(ids))
            return ids

    def _add(self, shelf: Shelf, entry: Entry) -> str:
        if entry.kind == "working" and not entry.attribute:
            raise MemoryStoreError("Working memory is kept in named blocks. Use edit_core(name, text).")
        stored = shelf.add(entry)
        if entry.kind == "working":
            size = sum(len(f"{block.attribute}{block.text}".encode()) for block in self.core())
            if (tokens := size // BYTES_PER_TOKEN) > CORE_TOKENS:
                raise MemoryStoreError(
                    f"The core would take about {tokens} tokens, and holds {CORE_TOKENS}. Shorten or clear a block."
                )
        return stored

    def recall(
        self,
        query: str,
        k: int = 10,
        *,
        kinds: Sequence[Kind] = RECALLED,
        since: Moment | None = None,
        until: Moment | None = None,
        as_of: Moment | None = None,
        code: Sequence[str] = (),
        deep: bool = False,
        min_match: float = 0,
        rules: bool = True,
    ) -> list[Entry]:
        """The best `k` memories, the best first. Those about the files or symbols in `code` are favoured."""
        from nova_memory.ranking import Query

        if not (isinstance(query, str) and isinstance(k, int) and 1 <= k <= MAX_HITS):
            raise MemoryStoreError(f"recall takes a query as text, and a k from 1 to {MAX_HITS:,}.")
        asked = Query(storable(query), k, _kinds(kinds), *_range(since, until), None, (*code,), deep, min_match, rules)
        if as_of is not None:
            asked = dataclasses.replace(asked, as_of=dates.seconds(as_of, end=True))
        with self.library.turn():
            hits = [hit for shelf in self._shelves() for hit in self._search(shelf, asked)]
            hits = sorted(hits, key=lambda hit: -hit[0].score)[:k]
            for _, shelf, n in hits:
                (uses := self.library.index(shelf).uses)[n] += 1
                if len(uses) > 2 * MAX_HITS:
                    self.library.save_uses(shelf)
            return [entry for entry, _, _ in hits]

    def _search(self, shelf: Shelf, query: "Query") -> list[tuple[Entry, Shelf, int]]:
        from nova_memory.ranking import rank

        def search() -> list[tuple[Entry, Shelf, int]]:
            with shelf.reading():
                (index := self.library.index(shelf)).refresh(deep=query.deep)
                scores = dict(rank(index, query, self.library.embed_query))
                found = zip(scores, index.entries(list(scores)), strict=True)
                return [(entry.model_copy(update={"score": scores[n]}, deep=True), shelf, n) for n, entry in found]

        self.library.catch_up(shelf, CATCH_UP)
        return _mending(shelf, search)

    def warm(self) -> None:
        """Load the embedder and the indexes ahead of the first recall."""
        with contextlib.suppress(MemoryStoreError), self.library.turn():
            for shelf in self._shelves():
                self.library.catch_up(shelf, CATCH_UP)
                with shelf.reading():
                    self.library.index(shelf).refresh(deep=False)

    def get(self, key: str) -> Entry | None:
        with self.library.turn():
            for shelf in self._shelves():
                for entry in shelf.entries(shelf.column("SELECT n FROM memories WHERE id=?", storable(key))).values():
                    return entry
        return None

    def timeline(
        self,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        kinds: Sequence[Kind] = KINDS,
        entity: str | None = None,
        code: str | None = None,
        limit: int = 100,
    ) -> list[Entry]:
        """The latest memories in order of time, with the superseded and the archived."""
        query = f"SELECT n FROM memories WHERE at BETWEEN ? AND ? AND kind {AMONG}"
        args: list[object] = [*_range(since, until), [KINDS.index(kind) for kind in _kinds(kinds)]]
        found: list[Entry] = []
        with self.library.turn():
            for shelf in self._shelves():
                among = [shelf.linked("entity", [storable(entity).casefold()])] if entity else []
                among += [shelf.about([storable(code)])] if code else []
                narrowed = f"{query}{f' AND n {AMONG}' * len(among)} ORDER BY at DESC, n DESC LIMIT ?"
                found += shelf.entries(shelf.column(narrowed, *args, *among, limit)[::-1]).values()
        return sorted(found, key=lambda entry: entry.at)[-limit:]

    def related(self, entity: str) -> collections.Counter[str]:
        """The entities that are named together with this one, and how often."""
        names = (name for e in self.timeline(entity=entity, limit=MAX_HITS) for name in {e.subject, *e.entities})
        return collections.Counter(name for name in names if name and name.casefold() != entity.casefold())

    def core(self) -> list[Entry]:
        """The blocks of working memory. Each one's `attribute` is its name."""
        return [block for block in self._always("core", [self.scope]) if block.text]

    def edit_core(self, name: str, text: str) -> str:
        """Replace a block of working memory, or with no text clear it."""
        return self.add(text, kind="working", subject="core", attribute=name)

    def rules(self) -> list[Entry]:
        """The Taste Vault: the memories that have a `rule`."""
        return self._always("rule", [self.scope, *self.pools])

    def _always(self, name: str, scopes: list[str]) -> list[Entry]:
        query = "SELECT n FROM links JOIN memories USING (n) WHERE links.kind='always' AND name=? AND until IS NULL"
        with self.library.turn():
            return [e for shelf in self._shelves(scopes) for e in shelf.entries(shelf.column(query, name)).values()]

    def known(self, text: str, *, turns: bool = True, besides: str = "") -> bool:
        """Whether a memory says just this, now or formerly."""
        query = "SELECT 1 FROM memories WHERE gist=? AND id != ? AND (? OR kind != ?) LIMIT 1"
        with self.library.turn():
            args = gist_of(storable(text)), besides, turns, KINDS.index("episodic")
            return any(shelf.one(query, *args) for shelf in self._shelves())

    def pin(self, key: str, pinned: bool = True) -> None:
        """A pinned memory is never archived."""
        with self.library.turn(), (shelf := self.library.shelf(self.scope)).writing():
            if not (n := shelf.one("SELECT n FROM memories WHERE id=?", storable(key))):
                raise MemoryStoreError(f"There is no memory {key!r} in {self.scope}.")
            shelf.thaw([n] * pinned)
            shelf.execute("UPDATE memories SET pinned=? WHERE n=?", (pinned, n))
            shelf.changed("revision")

    def replace(self, entry: Entry) -> None:
        """Store a changed version of a memory, under its id."""
        with self.library.turn():
            with (shelf := self.library.shelf(self.scope)).writing():
                outbox.put(shelf, entry)
            forgetting.scrub(shelf)

    def check_code(self, fingerprint: Callable[[str], str]) -> None:
        """Mark the memories whose code has changed as stale. A link with no fingerprint takes the present one."""
        with self.library.turn():
            for shelf in self._shelves():
                links = shelf.rows("SELECT name, n, stale FROM links WHERE kind='code'")
                now = {place: fingerprint(place) for place in dict.fromkeys(link[0] for link in links)}
                with shelf.writing(durable=False):
                    entries = dict(shelf.each(sorted({link[1] for link in links})))
                    for place, n, was_stale in (link for link in links if link[1] in entries):
                        if not (versions := entries[n].code[place]):
                            versions.append(now[place])
                            shelf.revise(n, entries[n])
                        if (stale := now[place] not in versions) != was_stale:
                            shelf.rows("UPDATE links SET stale=? WHERE kind='code' AND name=? AND n=?", stale, place, n)
                            shelf.changed("revision")

    def unread(self, limit: int) -> list[Entry]:
        """The oldest turns that nothing has been extracted from yet."""
        with self.library.turn():
            query = "SELECT n FROM waiting WHERE job='extract' ORDER BY n LIMIT ?"
            return [e for s in self._shelves([self.scope]) for e in s.entries(s.column(query, limit)).values()]

    def learn(self, turns: list[str], findings: list[Entry]) -> list[Entry]:
        """Store what was extracted from these turns, unless they were read or forgotten meanwhile."""
        with self.library.turn():
            with (shelf := self.library.shelf(self.scope)).writing():
                waiting = f"SELECT n, id FROM memories JOIN waiting USING (n) WHERE job='extract' AND id {AMONG}"
                unread = dict(shelf.rows(waiting, turns))
                ids = [shelf.add(found) for found in findings if set(found.sources) <= set(unread.values())]
                shelf.rows(f"DELETE FROM waiting WHERE job='extract' AND n {AMONG}", list(unread))
            return list(filter(None, map(self.get, ids)))

    def tidy(self, after_days: float = 180) -> dict[str, int]:
        """Embed what is waiting, then archive and summarise what has long been idle. Nothing is destroyed."""
        counts = 0, 0
        with self.library.turn():
            for shelf in self._shelves([self.scope]):
                self.library.save_uses(shelf)
                self.library.catch_up(shelf, math.inf)
                counts = forgetting.archive(shelf, after_days)
        return dict(zip(("archived", "summaries"), counts, strict=True))

    def forget(self, *keys: str) -> int:
        """Destroy these memories of this scope, and those drawn from them. Returns how many that was."""
        return self._forget([storable(key) for key in keys])

    def forget_scope(self) -> int:
        return self._forget(None)

    def _forget(self, keys: list[str] | None) -> int:
        def delete() -> int:
            with shelf.writing():
                if doomed := forgetting.with_derived(shelf, keys):
                    self._before_forgetting(list(doomed.values()))
                    forgetting.delete(shelf, list(doomed))
            return len(doomed)

        with self.library.turn():
            if not self.library.has(self.scope):
                return 0
            count = _mending(shelf := self.library.shelf(self.scope), delete)
            _mending(shelf, lambda: forgetting.scrub(shelf))
            self.library.embed_query.cache_clear()
            return count

    def _before_forgetting(self, ids: list[str]) -> None:
        """For a store whose memories are quoted elsewhere."""

    def export(self, path: str | Path) -> int:
        """Write this scope to a JSON Lines file. Returns the count."""

        def entries() -> Iterator[Entry]:
            for shelf in self._shelves([self.scope]):
                with shelf.reading():
                    yield from (entry for _, entry in shelf.each(shelf.column("SELECT n FROM memories")))

        with self.library.turn():
            return transfer.write(Path(path), entries())

    def import_file(self, path: str | Path) -> int:
        """Add all of an export, or of a JSON, CSV or text file, or else nothing. Returns how many it held."""
        return len(self.add_many(transfer.read(Path(path))))

    def stats(self) -> dict[str, int]:
        counts = dict.fromkeys(
            ["memories", *KINDS, "archived", "superseded", "stale", "to_embed", "to_extract", "bytes"], 0
        )
        with self.library.turn():
            for shelf in self._shelves([self.scope]):
                counts |= {KINDS[kind]: n for kind, n in shelf.rows("SELECT kind, count(*) FROM memories GROUP BY 1")}
                counts |= {f"to_{job}": n for job, n in shelf.rows("SELECT job, count(*) FROM waiting GROUP BY 1")}
                [totals] = shelf.rows("SELECT count(*), count(cold), count(until) FROM memories")
                counts |= dict(zip(("memories", "archived", "superseded"), totals, strict=True))
                counts["stale"] = shelf.one("SELECT count(DISTINCT n) FROM links WHERE stale")
                counts["bytes"] = sum(path.stat().st_size for path in shelf.folder.iterdir())
        return counts

    def close(self) -> None:
        self.library.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _shelves(self, scopes: list[str] | None = None) -> list[Shelf]:
        """Those that exist. Reading creates none."""
        names = dict.fromkeys(scopes or [self.scope, *self.pools])
        self.library.most_open = max(self.library.most_open, len(names) + 1)
        return [self.library.shelf(name) for name in names if self.library.has(name)]


def _mending(shelf: Shelf, work: Callable[[], T]) -> T:
    """Do work that uses the keyword index, and rebuild that if it proves damaged."""
    try:
        return work()
    except sqlite3.DatabaseError as error:
        if not (error.sqlite_errorname.startswith("SQLITE_CORRUPT") or "fts5" in str(error) or "vtable" in str(error)):
            raise
    with shelf.writing():
        shelf.rebuild_words()
    return work()


def _entry(fields: Mapping[str, Any]) -> Entry:
    at = fields.get("at")
    return checked({**fields, "at": dates.seconds(at)} if isinstance(at, str) else dict(fields))


def _kinds(kinds: Sequence[Kind]) -> tuple[Kind, ...]:
    if not set(kinds) <= set(KINDS):
        raise MemoryStoreError(f"The kinds of memory are {', '.join(KINDS)}. Give a list of some.")
    return tuple(kinds)


def _range(since: Moment | None, until: Moment | None) -> tuple[float, float]:
    first = -math.inf if since is None else dates.seconds(since)
    return first, math.inf if until is None else dates.seconds(until, end=True)
