"""Archiving what is seldom used, and destroying what is to be forgotten."""

import collections
import json
import math
import secrets
import time

from filelock import FileLock

from nova_memory import cold, words
from nova_memory.database import AMONG
from nova_memory.entries import Entry
from nova_memory.errors import MemoryStoreError
from nova_memory.shelf import BATCH, Shelf

RECENT = 100  # a scope's latest memories stay
SESSION_TAIL = 4  # and so do the last turns of each session
CHECKPOINT_SECONDS = 30
SUMMARY_TURNS, SUMMARY_CHARS = 4, 300


def archive(shelf: Shelf, after_days: float) -> tuple[int, int]:
    """Move idle memories to Parquet, leaving a summary of each session. Returns the counts of both."""
    now, archived, summaries = time.time(), 0, 0
    candidates = shelf.rows(
        """SELECT n, used, uses, importance FROM memories m
        WHERE cold IS NULL AND NOT pinned AND used <= ?1
        AND n <= (SELECT n FROM memories ORDER BY n DESC LIMIT 1 OFFSET ?2)
        AND (until IS NOT NULL OR n NOT IN (SELECT n FROM links WHERE kind='always'))
        AND (session = 0 OR EXISTS (
            SELECT 1 FROM memories WHERE session = m.session AND session != 0 AND n > m.n LIMIT 1 OFFSET ?3))
        AND ((SELECT embedder FROM state) = '' OR n IN (SELECT n FROM vectors)) ORDER BY session, n""",
        *(now, RECENT, SESSION_TAIL - 1),
    )
    idle = [
        n
        for n, used, uses, importance in candidates
        if now - used >= after_days * 86_400 * 2 * importance * (1 + math.log2(1 + uses))
    ]
    for start in range(0, len(idle), BATCH):
        with shelf.writing():
            rows = shelf.rows(
                "SELECT n, text, code FROM memories LEFT JOIN vectors USING (n) "
                f"WHERE n {AMONG} AND cold IS NULL AND NOT pinned ORDER BY n",
                idle[start : start + BATCH],
            )
            if not (numbers := [row[0] for row in rows]):
                continue
            sessions = collections.defaultdict(list)
            for entry in shelf.entries(numbers).values():
                sessions[entry.session].append(entry)
            for session, turns in sessions.items():
                if session and len(turns) > 2 * SUMMARY_TURNS:
                    shelf.add(_summary(turns))
                    summaries += 1
            cold.write(shelf.folder / (file := f"cold-{secrets.token_hex(6)}.parquet"), rows)
            shelf.rows(f"UPDATE memories SET text=NULL, cold=? WHERE n {AMONG}", file, numbers)
            shelf.rows(f"DELETE FROM vectors WHERE n {AMONG}", numbers)
            shelf.rows(f"DELETE FROM waiting WHERE job='embed' AND n {AMONG}", numbers)
            shelf.changed("generation")
            archived += len(numbers)
    return archived, summaries


def _summary(turns: list[Entry]) -> Entry:
    """Quotes the turns that between them cover most of what the session kept coming back to."""
    terms = {turn.id: set(words.terms(turn.text[:SUMMARY_CHARS])) for turn in turns}
    uncovered, quoted = collections.Counter(term for each in terms.values() for term in each), set()
    for _ in range(SUMMARY_TURNS):
        best = max(terms, key=lambda name: sum(math.log1p(uncovered[term]) for term in terms[name]))
        quoted.add(best)
        for term in terms.pop(best):
            uncovered[term] = 0
    chosen = [turn for turn in turns if turn.id in quoted]
    lines = (f"{turn.speaker}{': ' * bool(turn.speaker)}{turn.text[:SUMMARY_CHARS]}" for turn in chosen)
    text = "\n".join([f"From {len(turns)} archived turns of {turns[0].session}:", *lines])
    return Entry(text=text, kind="episodic", at=turns[0].at, importance=1, sources=[turn.id for turn in chosen])


def with_derived(shelf: Shelf, ids: list[str] | None) -> dict[int, str]:
    """These memories, or all, and whatever was drawn from them: the ids by number."""
    if ids is None:
        return dict(shelf.rows("SELECT n, id FROM memories"))
    found = new = dict(shelf.rows(f"SELECT n, id FROM memories WHERE id {AMONG}", ids))
    while new:
        derived = [n for n in shelf.linked("source", new.values()) if n not in found]
        found = found | (new := dict(shelf.rows(f"SELECT n, id FROM memories WHERE n {AMONG}", derived)))
    return found


def delete(shelf: Shelf, numbers: list[int]) -> None:
    """Within a write. `scrub` must follow, and does so on the next open if this process dies first."""
    if len(numbers) == shelf.one("SELECT count(*) FROM memories"):
        shelf.execute("INSERT INTO words (words) VALUES ('delete-all')")
    else:
        gone = ((n, words.searchable(entry.text)) for n, entry in shelf.each(numbers))
        shelf.execute_many("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", gone)
    topics = shelf.column(f"SELECT DISTINCT topic FROM memories WHERE n {AMONG} AND topic IS NOT NULL", numbers)
    listed = json.dumps(numbers)
    for table in ("memories", "links", "vectors", "waiting"):
        shelf.rows(f"DELETE FROM {table} WHERE n {AMONG}", listed)
    for topic in topics:
        shelf.order_versions(topic)
    shelf.changed("generation")
    shelf.changed("scrubbing")


def scrub(shelf: Shelf) -> None:
    """Leave no byte of what was deleted: in the keyword index, the archive, free pages or the write-ahead log."""
    if shelf.one("SELECT scrubbing FROM state"):
        with FileLock(shelf.folder / "lock"):  # any process that has the scope open may set about it
            _scrub(shelf)


def _scrub(shelf: Shelf) -> None:
    if not (deletions := shelf.one("SELECT scrubbing FROM state")):
        return
    damaged = []
    with shelf.writing():
        shelf.execute("INSERT INTO words (words) VALUES ('optimize')")
        for path in shelf.folder.glob("cold-*"):
            if not (kept := shelf.column("SELECT n FROM memories WHERE cold=?", path.name)):
                path.unlink(missing_ok=True)
                continue
            try:
                if len(kept) < len(list(cold.read(path, [], None))):
                    cold.write(path, list(cold.read(path, ["text", "code"], kept)))
            except MemoryStoreError:
                damaged.append(path)
    shelf.execute("VACUUM")
    deadline = time.monotonic() + CHECKPOINT_SECONDS
    while shelf.one("PRAGMA wal_checkpoint(TRUNCATE)"):  # which waits for readers, but not for another checkpoint
        if time.monotonic() > deadline:
            raise MemoryStoreError(f"Another program is reading {shelf.folder}. Close it, and open the store again.")
        time.sleep(0.05)
    shelf.execute("UPDATE state SET scrubbing=0 WHERE scrubbing=?", [deletions])
    if damaged:
        raise MemoryStoreError(f"Forgotten, but {damaged[0]} is damaged and could not be checked for a copy.")
