"""Lets a scope be copied elsewhere: what has changed in it, and a way to put in what has changed there."""

from typing import NamedTuple

from nova_memory import forgetting
from nova_memory.database import AMONG
from nova_memory.entries import Entry
from nova_memory.shelf import Shelf

# Triggers, so that no writer can miss it, in whichever process.
TABLES = [
    "CREATE TABLE outbox (place INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, deleted INTEGER, twin TEXT)",
    "CREATE INDEX deletions ON outbox (place) WHERE deleted",
    "CREATE INDEX outbox_by_id ON outbox (id)",
    "CREATE TABLE versions (id TEXT PRIMARY KEY, revision INTEGER, time INTEGER) WITHOUT ROWID",
    "CREATE TABLE cursors (log TEXT PRIMARY KEY, count INTEGER, chain TEXT)",
    *(
        f"CREATE TRIGGER on_{name} AFTER {event} BEGIN "
        f"INSERT INTO outbox (id, deleted) VALUES ({row}.id, {int(row == 'old')}); END"
        for name, event, row in [
            ("insert", "INSERT ON memories", "new"),
            ("update", "UPDATE OF details, importance, pinned ON memories", "new"),
            ("delete", "DELETE ON memories", "old"),
        ]
    ),
]


class Change(NamedTuple):
    id: str
    entry: Entry | None
    """None if it is gone."""
    twin: str | None
    """The memory that it gave way to, if that is why."""
    revision: int


class Outbox:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        if not self._exists():
            with shelf.writing():
                if not self._exists():
                    for statement in TABLES:
                        shelf.execute(statement)
                    self.refill()

    def _exists(self) -> bool:
        return bool(self.shelf.one("SELECT 1 FROM sqlite_schema WHERE name='outbox'"))

    def refill(self) -> None:
        self.shelf.execute("INSERT INTO outbox (id) SELECT id FROM memories ORDER BY n")

    def waiting(self, most: int, *, gone: bool) -> tuple[list[Change], list[int]]:
        """The oldest deletions, or the oldest other changes. Also their places, for `sent`."""
        with self.shelf.reading():
            rows = self.shelf.rows(
                "SELECT place, id, twin, n, coalesce(revision, 0) FROM outbox LEFT JOIN memories USING (id) "
                f"LEFT JOIN versions USING (id) WHERE {'deleted AND n IS NULL' if gone else 'n'} "
                "ORDER BY place LIMIT ?",
                most,
            )
            entries = self.shelf.entries([row[3] for row in rows if row[3]])
        changes = {key: Change(key, entries.get(n), twin, revision + 1) for _, key, twin, n, revision in rows}
        return [*changes.values()], [row[0] for row in rows]

    def sent(self, places: list[int], versions: list[tuple[str, int, int]]) -> None:
        """Within a write."""
        self.shelf.rows(f"DELETE FROM outbox WHERE place {AMONG}", places)
        self.shelf.execute_many("REPLACE INTO versions VALUES (?, ?, ?)", versions)

    def buried(self, ids: list[str]) -> None:
        """Within a write. As `sent`, for deletions: what came before them is moot."""
        self.shelf.rows(f"DELETE FROM outbox WHERE id {AMONG} AND id NOT IN (SELECT id FROM memories)", ids)

    def holds(self, ids: list[str]) -> bool:
        return bool(self.shelf.one(f"SELECT 1 FROM outbox WHERE id {AMONG} LIMIT 1", ids))

    def take_in(self, arrivals: list[tuple[Entry, tuple[int, int] | None]]) -> None:
        """Within a write. The higher version of a memory prevails, and one with none always does."""
        shelf, last, losers = self.shelf, self.shelf.one("SELECT coalesce(max(place), 0) FROM outbox"), {}
        twins = []
        for entry, version in arrivals:
            if version and [version] <= shelf.rows("SELECT revision, time FROM versions WHERE id=?", entry.id):
                continue
            if version:
                shelf.execute("REPLACE INTO versions VALUES (?, ?, ?)", (entry.id, *version))
            twins += [(entry.id, other) for other in shelf.twins(put(shelf, entry))]
        shelf.rows("DELETE FROM outbox WHERE place > ?", last)
        # What two devices have both learned is kept once, under the same id on each.
        for winner, loser in sorted(map(sorted, twins), reverse=True):
            losers[loser] = winner
            for mark in ("importance", "pinned"):
                its = f"(SELECT {mark} FROM memories WHERE id=?2)"
                shelf.rows(f"UPDATE memories SET {mark}={its} WHERE id=?1 AND {mark} < {its}", winner, loser)
        self.give_way(losers)
        shelf.execute_many("UPDATE outbox SET twin=? WHERE id=?", [pair[::-1] for pair in losers.items()])
        # The winner's writer may be revoked before every device has it.
        shelf.execute_many("INSERT INTO outbox (id) VALUES (?)", [(key,) for key in {*losers.values()} - losers.keys()])
        for entry, _ in arrivals:
            shelf.reinstate_after(entry)

    def give_way(self, twins: dict[str, str]) -> list[str]:
        """Within a write. What was drawn from each counts as drawn from its twin. Returns those that were here."""
        found = dict(self.shelf.rows(f"SELECT n, id FROM memories WHERE id {AMONG}", [*twins]))
        if found:
            relink = "UPDATE OR REPLACE links SET name=? WHERE kind='source' AND name=?"
            self.shelf.execute_many(relink, [(twins[key], key) for key in sorted(found.values(), reverse=True)])
            forgetting.delete(self.shelf, [*found])
        return [*found.values()]


def put(shelf: Shelf, entry: Entry) -> int:
    """Within a write. Store it under its own id, in place of any other version. Returns its number."""
    n: int | None = shelf.one("SELECT n FROM memories WHERE id=?", entry.id)
    marks = {"importance", "pinned", "scope", "until", "stale", "archived"}
    if n and shelf.entries([n])[n].model_dump(exclude=marks) == entry.model_dump(exclude=marks):
        shelf.rows("UPDATE memories SET importance=?, pinned=? WHERE n=?", entry.importance, entry.pinned, n)
        shelf.thaw([n] * entry.pinned)
        shelf.changed("revision")
        return n
    if n:
        forgetting.delete(shelf, [n])
    return shelf.insert(entry, extract=False)
