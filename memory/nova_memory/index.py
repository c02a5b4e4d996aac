"""What a process keeps in memory to search one scope. All of it is rebuilt from SQLite, so none of it is stored."""

import collections
import itertools

import numpy as np
from numpy.typing import NDArray

from nova_memory import cold
from nova_memory.entries import Entry
from nova_memory.shelf import BATCH, Shelf
from nova_memory.vectors import Numbers, Vectors, grown

ROW = np.dtype(
    [
        *[("n", "i8"), ("at", "f8"), ("who", "i8"), ("session", "i8"), ("previous", "i4"), ("length", "i4")],
        *[("traits", "u1"), ("kind", "u1"), ("warm", "?")],
    ]
)
HOT_ENTRIES = 2000
MAX_POSTINGS = 50_000


class Index:
    """Columns by a memory's number. Row 0, like that of a forgotten memory, is all zeros."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.uses = collections.Counter[int]()
        """Recalls that are not written down yet."""
        self._start_over(-1)

    def _start_over(self, generation: int) -> None:
        self._generation, self._revision, self._last_vector, self._has_cold = generation, -1, 0, False
        self._columns = {name: np.zeros(1, ROW[name]) for name in ROW.names or ()} | {"next": np.zeros(1, "i4")}
        self._hot: dict[int, Entry] = {}
        self.vectors, self.people = Vectors(), set[int]()
        self.size, self.count, self.characters = 1, 0, 0
        self.superseded, self.until = np.zeros(0, np.int64), np.zeros(0)

    def __getitem__(self, column: str) -> Numbers:
        return self._columns[column][: self.size]

    def refresh(self, *, deep: bool) -> None:
        """Within a read. Takes in what any process has written since the last time."""
        [(generation, revision)] = self.shelf.rows("SELECT generation, revision FROM state")
        if generation != self._generation:
            self._start_over(generation)
        generation, self._generation = self._generation, -1  # until it is whole, in case of an interruption
        query = "SELECT n, at, who, session, previous, length, traits, kind, cold IS NULL FROM memories WHERE n >= ?"
        cursor = self.shelf.execute(query, [self.size])
        while rows := cursor.fetchmany(BATCH):
            self._append(np.array(rows, ROW))
        cursor = self.shelf.execute("SELECT place, n, code FROM vectors WHERE place > ?", [self._last_vector])
        while rows := cursor.fetchmany(BATCH):
            self.vectors.add([row[1] for row in rows], [row[2] for row in rows])
            self._last_vector = rows[-1][0]
        if revision != self._revision:
            ended = self.shelf.rows("SELECT n, until FROM memories WHERE topic IS NOT NULL AND until IS NOT NULL")
            self.superseded, self.until = np.array([n for n, _ in ended], np.int64), np.array([t for _, t in ended])
            self._revision, self._hot = revision, {}
        if deep and not self._has_cold:
            self._load_cold()
        self._generation = generation

    def _append(self, rows: NDArray[np.void]) -> None:
        self.size, self.count = int(rows["n"][-1]) + 1, self.count + len(rows)
        self._columns = {name: grown(column, self.size) for name, column in self._columns.items()}
        for name in ROW.names or ():
            self._columns[name][rows["n"]] = rows[name]
        self._columns["next"][rows["previous"]] = rows["n"]
        self._columns["next"][0] = 0
        self.characters += int(rows["length"].sum())
        self.people.update(np.unique(rows["who"]).tolist())

    def _load_cold(self) -> None:
        places = self.shelf.rows("SELECT cold, n FROM memories WHERE cold IS NOT NULL ORDER BY cold")
        for file, group in itertools.groupby(places, lambda place: place[0]):
            found = cold.read(self.shelf.folder / file, ["code"], [n for _, n in group])
            if codes := {n: code for n, code in found if code}:
                self.vectors.add(list(codes), list(codes.values()))
        self._has_cold = True

    def postings(self, term: str) -> Numbers:
        """The memories that hold a word, in order. Of a very common word, the latest."""
        query = "SELECT group_concat(rowid) FROM (SELECT rowid FROM words(?) ORDER BY rowid DESC LIMIT ?)"
        return np.fromstring(self.shelf.one(query, f'"{term}"', MAX_POSTINGS) or "", np.int64, sep=",")[::-1]

    def entries(self, numbers: list[int]) -> list[Entry]:
        found = {n: self._hot.pop(n) for n in numbers if n in self._hot}
        found |= self.shelf.entries([n for n in numbers if n not in found])
        self._hot |= found
        for n in list(itertools.islice(self._hot, max(len(self._hot) - HOT_ENTRIES, 0))):
            del self._hot[n]
        return [found[n] for n in numbers]
