"""The memories of one scope: storing them, and reading them back."""

import json
import math
import time
from collections.abc import Iterable, Iterator

from nova_memory import cold, words
from nova_memory.database import AMONG, WORDS, Database
from nova_memory.entries import ID, KINDS, Entry

DETAILS = {"speaker", "session", "subject", "attribute", "entities", "sources", "code", "rule"}
BATCH = 10_000


def gist_of(text: str) -> int:
    return words.number(words.gist(text))


def _mark(entry: Entry) -> int:
    """Two memories with one gist and one mark say the same."""
    event = (entry.session, entry.at.timestamp()) if entry.kind == "episodic" else ()
    rule = entry.rule and entry.rule.model_dump_json()
    return words.number(entry.speaker, event, entry.kind == "working", rule)


def _topic(entry: Entry) -> int | None:
    names = (" ".join(words.WORD.findall(name.casefold())) or name for name in (entry.subject, entry.attribute))
    return words.number(entry.kind == "working", *names) if entry.attribute else None


class Shelf(Database):
    def add(self, entry: Entry) -> str:
        """Within a write. Returns the id of the memory, which may have been there already."""
        gist, mark, topic, at = gist_of(entry.text), _mark(entry), _topic(entry), entry.at.timestamp()
        if self.one("SELECT 1 FROM memories WHERE id=?", entry.id):
            return entry.id
        if topic is None:
            twin = self.one(
                "SELECT n FROM memories WHERE gist=?1 AND mark=?2 AND until IS NULL "
                "AND (?3 = '' OR coalesce(json_extract(details, '$.subject'), ?3) = ?3 COLLATE NOCASE)",
                *(gist, mark, entry.subject),
            )
        else:  # a fact can come true again, so only the version of that time counts
            latest = "SELECT n, gist, mark FROM memories WHERE topic=? AND at <= ? ORDER BY at DESC, n DESC LIMIT 1"
            twin = next((n for n, *known in self.rows(latest, topic, at) if known == [gist, mark]), None)
        if twin:
            return self._merge(twin, entry)
        self.insert(entry, extract=True)
        self.reinstate_after(entry)
        return entry.id

    def insert(self, entry: Entry, *, extract: bool) -> int:
        """Within a write. Returns its number."""
        gist, mark, topic, at = gist_of(entry.text), _mark(entry), _topic(entry), entry.at.timestamp()
        session = words.number(entry.session) if entry.session else 0
        previous = session and self.one("SELECT max(n) FROM memories WHERE session=? AND session != 0", session)
        row = {"id": entry.id, "gist": gist, "mark": mark, "kind": KINDS.index(entry.kind), "at": at, "topic": topic}
        row |= {"who": words.person(entry.speaker), "session": session, "previous": previous or 0}
        row |= {"length": len(entry.text), "traits": words.traits(entry.text), "importance": entry.importance}
        row |= {"pinned": entry.pinned, "used": time.time(), "details": _details(entry), "text": entry.text}
        insert = f"INSERT INTO memories ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        n = self.execute(insert, [*row.values()]).lastrowid or 0
        self.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (n, words.searchable(entry.text)))
        is_raw = extract and entry.kind == "episodic" and not _is_drawn(entry)
        self.execute_many("INSERT INTO waiting VALUES (?, ?)", [("embed", n), *[("extract", n)] * is_raw])
        self._link(n, entry)
        if topic is not None:
            self.order_versions(topic, at)
        return n

    def twins(self, n: int) -> list[str]:
        """The other memories that say just what this one does. Versions of a fact are not twins."""
        return self.column(
            "SELECT o.id FROM memories m JOIN memories o USING (gist, mark) WHERE m.n=? AND o.n != m.n "
            "AND coalesce(m.topic, o.topic) IS NULL AND "
            "json_extract(m.details, '$.subject') IS json_extract(o.details, '$.subject')",
            n,
        )

    def reinstate_after(self, entry: Entry) -> None:
        """A fact that this one superseded, and that was said again later, holds again from then."""
        if (topic := _topic(entry)) is None:
            return
        for n, again in self.rows(
            "SELECT n, confirmed FROM memories WHERE topic=?1 AND at <= ?2 AND confirmed > ?2",
            topic,
            entry.at.timestamp(),
        ):
            self.rows("UPDATE memories SET confirmed=NULL WHERE n=?", n)
            old = self.entries([n])[n]
            self.add(Entry.model_validate(old.model_dump(exclude={"id"}) | {"at": again, "sources": [old.id]}))

    def _merge(self, n: int, new: Entry) -> str:
        self.thaw([n])
        old = self.entries([n])[n]
        # What was also stated in its own right must not go when a turn that says it is forgotten.
        stands_alone = not (_is_drawn(old) and _is_drawn(new))
        old.sources = [s for s in dict.fromkeys(old.sources + new.sources) if not (stands_alone and ID.fullmatch(s))]
        self.rows("DELETE FROM links WHERE n=? AND kind='source'", n)
        old.entities = list(dict.fromkeys(old.entities + new.entities))
        old.code |= new.code
        self.execute(
            "UPDATE memories SET details=?, importance=max(importance, ?), pinned=max(pinned, ?), uses=uses+1, used=?, "
            "confirmed=max(coalesce(confirmed, at), ?) WHERE n=?",
            (_details(old), new.importance, new.pinned, time.time(), new.at.timestamp(), n),
        )
        self._link(n, new.model_copy(update={"sources": old.sources}))
        self.changed("revision")
        return old.id

    def _link(self, n: int, entry: Entry) -> None:
        links = [("entity", name.casefold()) for name in (*entry.entities, entry.subject) if name]
        links += [("source", source) for source in entry.sources] + [("code", place) for place in entry.code]
        links += [("always", "rule" if entry.rule else "core")] * bool(entry.rule or entry.kind == "working")
        if links:
            self.execute_many("REPLACE INTO links (kind, name, n) VALUES (?, ?, ?)", [(*link, n) for link in links])

    def revise(self, n: int, entry: Entry) -> None:
        self.execute("UPDATE memories SET details=? WHERE n=?", (_details(entry), n))
        self.changed("revision")

    def order_versions(self, topic: int, since: float = -math.inf) -> None:
        """Each version of a fact holds until the next, in whatever order they were added."""
        self.execute(
            """UPDATE memories AS m SET until = (
                SELECT min(at) FROM memories WHERE topic = m.topic AND at >= m.at AND (at > m.at OR n > m.n)
            ) WHERE topic=? AND (until IS NULL OR until >= ?)""",
            (topic, since),
        )
        self.changed("revision")

    def entries(self, numbers: list[int]) -> dict[int, Entry]:
        rows = self.rows(
            "SELECT n, cold, details, kind, text, id, at, until, importance, pinned, "
            f"EXISTS (SELECT 1 FROM links WHERE links.n = m.n AND stale) FROM memories m WHERE n {AMONG}",
            numbers,
        )
        archived = cold.texts(self.folder, {n: file for n, file, *_ in rows if file})
        names, found = ("id", "at", "until", "importance", "pinned", "stale"), {}
        for n, file, details, kind, text, *rest in rows:
            fields = {"text": archived.get(n, text), "kind": KINDS[kind], "archived": bool(file), "scope": self.scope}
            found[n] = Entry.model_validate(fields | dict(zip(names, rest, strict=True)) | json.loads(details))
        return {n: found[n] for n in numbers if n in found}

    def each(self, numbers: list[int]) -> Iterator[tuple[int, Entry]]:
        for start in range(0, len(numbers), BATCH):
            yield from self.entries(numbers[start : start + BATCH]).items()

    def linked(self, kind: str, names: Iterable[str]) -> list[int]:
        return self.column(f"SELECT DISTINCT n FROM links WHERE kind=? AND name {AMONG} ORDER BY n", kind, [*names])

    def about(self, places: Iterable[str]) -> list[int]:
        """The memories that are linked to these files or symbols, or to a symbol in these files."""
        query = "SELECT n FROM links WHERE kind='code' AND (name=?1 OR name > ?1 || '::' AND name < ?1 || ':;')"
        return sorted({n for place in places for n in self.column(query, place)})

    def thaw(self, numbers: list[int]) -> None:
        """Within a write. Brings these back from the archive, if they are there."""
        if files := dict(self.rows(f"SELECT n, cold FROM memories WHERE n {AMONG} AND cold IS NOT NULL", numbers)):
            texts = cold.texts(self.folder, files)
            self.execute_many("UPDATE memories SET text=?, cold=NULL WHERE n=?", [(texts[n], n) for n in files])
            self.execute_many("INSERT OR IGNORE INTO waiting VALUES ('embed', ?)", [(n,) for n in files])
            self.changed("generation")

    def rebuild_words(self) -> None:
        """Within a write. FTS5 cannot open, and so cannot drop, a table whose own records are damaged."""
        self.execute("PRAGMA writable_schema=ON")
        self.execute("DELETE FROM sqlite_schema WHERE name='words'")
        self.execute(f"PRAGMA schema_version={self.one('PRAGMA schema_version') + 1}")
        self.execute("PRAGMA writable_schema=RESET")
        for table in self.column("SELECT name FROM sqlite_schema WHERE type='table' AND name LIKE 'words_%'"):
            self.execute(f"DROP TABLE {table}")
        self.execute(WORDS)
        rows = ((n, words.searchable(entry.text)) for n, entry in self.each(self.column("SELECT n FROM memories")))
        self.execute_many("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)


def _is_drawn(entry: Entry) -> bool:
    return any(map(ID.fullmatch, entry.sources))


def _details(entry: Entry) -> str:
    return entry.model_dump_json(include=DETAILS, exclude_defaults=True)
