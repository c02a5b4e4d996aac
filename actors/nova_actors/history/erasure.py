"""Takes forgotten memories out of the runs that quoted them.

A request is a file that names a run and holds ids. It is carried out at once, or by the run's owner when the run stops.
"""

import contextlib
import hashlib
import json
import os
import re
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from nova_actors.errors import JournalDamaged, UsageError
from nova_actors.journal.disk import write_whole
from nova_actors.journal.records import TAG, Json, Record, to_json
from nova_memory.entries import ID

if TYPE_CHECKING:
    from nova_actors.journal.store import Store

REQUESTS = "erasing"
GONE = "[forgotten]"
BLANK: dict[str, Json] = {"text": GONE, "entities": [], "code": {}, "rule": None}
BLANK |= dict.fromkeys(("speaker", "session", "subject", "attribute"), "")
BOOKKEEPING = ("start", "next", "reserve", "settle", "files", "retry", "read", "call", "erasure")


def request(home: Path, ids: list[str]) -> None:
    """A run that is going may be about to journal one of them, so it is always asked."""
    if not (home / "runs").is_dir():
        return
    from nova_actors.journal.journal import is_owned

    wanted = set(ids)
    for folder in home.glob("runs/[!.]*/"):
        texts = (path.read_bytes() for path in folder.glob("*.arrows"))
        quoted = (ID.findall(text.decode("latin-1")) for text in texts if b"mem_" in text)
        if found := wanted if is_owned(folder) else {name for each in quoted for name in wanted.intersection(each)}:
            (home / REQUESTS).mkdir(mode=0o700, exist_ok=True)
            write_whole(home / REQUESTS / f"{folder.name}.{secrets.token_hex(4)}.ids-1", " ".join(found).encode())


def waiting(home: Path) -> dict[str, list[Path]]:
    """The requests, by run."""
    requests: dict[str, list[Path]] = {}
    for path in (home / REQUESTS).glob("*.ids-1"):
        requests.setdefault(path.name.rsplit(".", 2)[0], []).append(path)
    return requests


def carry_out(home: Path) -> None:
    if not (requests := waiting(home)):
        return
    from nova_actors.journal.journal import is_owned
    from nova_actors.journal.store import Store

    store = Store(home)
    for run_id, paths in requests.items():
        # A run that has just been taken up, or cannot be read, keeps its request.
        with contextlib.suppress(UsageError, JournalDamaged, FileNotFoundError):
            if not is_owned(store.folder(run_id)):
                if store.folder(run_id).exists():
                    _erase(store, run_id, {name for path in paths for name in path.read_text().split()})
                for path in paths:
                    path.unlink()


def _erase(store: "Store", run_id: str, ids: set[str]) -> None:
    from nova_actors.history import upkeep
    from nova_actors.journal import journal
    from nova_actors.journal.checkpoints import Checkpoints
    from nova_actors.journal.database import Database
    from nova_actors.journal.recorder import Recorder
    from nova_actors.oversight.audit import unindex

    before = (folder := store.folder(run_id)).stat()
    with Recorder(store, run_id) as recorder:
        notes = [json.loads(r.data) for r in journal.read(folder) if r.kind == "note" and r.key.startswith("memory ")]
        notes += [note for name, note in recorder.progress.notes.items() if name.startswith("memory ")]  # as in a fork
        texts = {note["text"] for note in notes if note["id"] in ids} - {GONE}
        eraser = Eraser(store, ids, texts, recorder.progress.settings["input"])
        rewritten: dict[str, str] = {}
        Checkpoints(folder).clear()
        # The notes say what to look for, so the earliest segment goes last.
        for first, segment in reversed(list(journal.segments(folder))):
            rows = {}
            for row, record in enumerate(segment.records(0)):
                if record.kind not in BOOKKEEPING:
                    data = json.loads(record.data)
                    if (cleaned := eraser.clean(record, data)) != data:
                        rows[row] = to_json(cleaned)
            segment.erase(rows)
            rewritten |= {str(first + row): hashlib.sha256(data.encode()).hexdigest() for row, data in rows.items()}
        if rewritten:
            recorder.write("erasure", "", rewritten)
    os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))  # it has not become the last run
    if rewritten:
        unindex(store.home, run_id)
        database = Database(store.home)
        if not database.is_empty and database.execute("DELETE FROM replies WHERE run=?", (run_id,)).rowcount:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    if eraser.replaced_blobs:
        upkeep.drop_unused_blobs(store, eraser.replaced_blobs)


class Eraser:
    def __init__(self, store: "Store", ids: set[str], texts: set[str], given: dict[str, str]) -> None:
        """`given` are the marks of the state that the run began with, which no memory was copied into."""
        from nova_actors.journal.values import Values

        self._values, self._ids, self._given = Values(store.blobs), ids, given
        self.replaced_blobs: set[str] = set()
        indented = {"\n  ".join(text.splitlines()) for text in texts}  # as in a tool's result
        escaped = {json.dumps(text, ensure_ascii=ascii_only)[1:-1] for text in texts for ascii_only in (True, False)}
        quoted = sorted(filter(None, texts | indented | escaped), key=len, reverse=True)
        # One plain word may well be the name of a test or a file too, which the run needs in order to go on.
        plain = {text for text in quoted if re.fullmatch(r"[A-Za-z_./-]{1,19}|\w{1,3}", text)}
        distinct = [re.escape(text) for text in quoted if text not in plain]
        self._in_state = re.compile("|".join(distinct) or "(?!)")
        self._in_talk = re.compile("|".join([*distinct, *(rf"(?<!\w){re.escape(t)}(?!\w)" for t in plain)]) or "(?!)")

    def clean(self, record: Record, data: Json) -> Json:
        from nova_actors.journal.values import mark

        is_talk = re.match("model-|tool ", record.key.rpartition(":")[2])
        pattern = self._in_talk if is_talk else self._in_state
        cleaned = self._walk(data, lambda text: pattern.sub(GONE, text))
        if (record.kind, record.key) == ("enter", "") or record.kind == "restore":
            old, new = ((side["frames"][""] if "frames" in side else side)["state"] for side in (data, cleaned))
            new |= {name: self._walk(old[name], str) for name in old if self._given.get(name) == mark(old[name])}
        return cleaned

    def _walk(self, data: Json, replace: Callable[[str], str]) -> Json:
        if isinstance(data, str):
            return replace(data)
        if isinstance(data, list):
            return [self._walk(item, replace) for item in data]
        if not isinstance(data, dict):
            return data
        if data.get(TAG) in ("str", "json"):  # a large value, which is stored apart
            whole = self._values.decode(data) if data[TAG] == "str" else json.loads(self._values.blobs.get(data["of"]))
            if (cleaned := self._walk(whole, replace)) == whole:
                return data
            self.replaced_blobs.add(data["of"] if data[TAG] == "json" else data["of"]["of"])
            return self._values.encode(cleaned) if data[TAG] == "str" else self._values.set_aside(cleaned)
        if isinstance(data.get("id"), str) and data["id"] in self._ids and "text" in data:
            return data | {name: value for name, value in BLANK.items() if name in data}
        return {name: self._walk(value, replace) for name, value in data.items()}
