"""What has been forgotten on any device. Its text leaves every log, and is never taken in again."""

from pydantic import BaseModel

from nova_actors.history import erasure
from nova_memory.database import AMONG
from nova_ray.sync.logbook import Logbook


class Forget(BaseModel):
    twin: str | None = None
    """The key of the memory that says the same, if this one only gave way to it."""


def among(book: Logbook, keys: list[str]) -> set[str]:
    return {key for (key,) in book.rows(f"SELECT key FROM forgotten WHERE key {AMONG}", keys)}


def survivor(book: Logbook, key: str) -> str:
    """The twin that it gave way to in the end, or else itself."""
    seen = {key}
    while (
        twin := next((t for (t,) in book.rows("SELECT twin FROM forgotten WHERE key=?", key)), None)
    ) and twin not in seen:
        seen.add(key := twin)
    return key


def declare(book: Logbook, twins: dict[str, str | None]) -> None:
    """Each device repeats a forget in its own log, so that it can answer for the gap even if the first is revoked."""
    # To forget a memory is to forget the twin that it gave way to.
    merged = book.rows(
        f"SELECT key FROM forgotten WHERE twin NOT NULL AND key {AMONG}", [k for k in twins if not twins[k]]
    )
    twins = twins | {survivor(book, key): None for (key,) in merged}
    known = among(book, [*twins])
    if not (new := {key: twin for key, twin in twins.items() if key not in known}):
        return
    book.write("forgets", [("forget", key, {"twin": twin}) for key, twin in new.items()])
    for log in [log for log in book.logs if log.topic == "memory"]:
        book.erase(log, new)
    # Runs may quote the same text under the id of a twin that gave way.
    destroyed, found = [key for key, twin in new.items() if not twin], []
    while destroyed := [
        key for (key,) in book.rows(f"SELECT key FROM forgotten WHERE twin {AMONG}", destroyed) if key not in found
    ]:
        found += destroyed
    if found:
        erasure.request(book.home, [key.rpartition("/")[2] for key in found])
    book.rows(f"DELETE FROM documents WHERE key {AMONG}", [*new])
    book.rows(
        "INSERT INTO forgotten SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)",
        [*new.items()],
    )


def catch_up(book: Logbook) -> None:
    for log in book.readable("forgets"):
        while (found := book.unread(log, book.fact(cursor := f"read {log.folder.name}")))[0]:
            twins = {}
            for row in found[0]:
                with book.decoding(log, row):
                    twins[row.key] = Forget.model_validate_json(row.data).twin
            declare(book, twins)
            book.keep(cursor, [*found[1]])
