"""Keeps one scope of memories in step with the logs. Rules, which make the Taste Vault, travel as Loro documents."""

import contextlib
import json
import secrets
from typing import Any

from pydantic import BaseModel, Field

from nova_actors.journal.records import to_json
from nova_memory import forgetting
from nova_memory.database import AMONG
from nova_memory.entries import Entry
from nova_memory.memory import Memory
from nova_memory.outbox import Change, Outbox
from nova_memory.transfer import ADDED_BY_STORE
from nova_ray.sync import documents, forgets
from nova_ray.sync.log import MAX_ENTRY_BYTES, Head, Log, Row
from nova_ray.sync.logbook import Logbook

AT_ONCE = 2000


class Written(BaseModel):
    revision: int = Field(ge=1, lt=2**62)
    entry: dict[str, Any] = {}
    document: str = ""
    salt: str
    """So that the hash which is left after a forget gives nothing away."""


class Share:
    """Within the logbook's turn, and the memory's."""

    def __init__(self, book: Logbook, name: str, memory: Memory) -> None:
        self._book, self._prefix, self._memory = book, f"{name}/", memory
        self.outbox = Outbox(memory.library.shelf(memory.scope))
        self._shelf = self.outbox.shelf

    def publish_forgets(self) -> None:
        while (found := self.outbox.waiting(100_000, gone=True))[0]:
            forgets.declare(self._book, {self._prefix + c.id: c.twin and self._prefix + c.twin for c in found[0]})
            with self._shelf.writing():
                self.outbox.buried([change.id for change in found[0]])

    def apply_forgets(self) -> None:
        for log in self._book.readable("forgets"):
            while (found := self._unread(log))[1]:
                ids = [row.key.removeprefix(self._prefix) for row in found[0]]
                held = [
                    self._prefix + key for key in self._shelf.column(f"SELECT id FROM memories WHERE id {AMONG}", ids)
                ]
                survivors = {key: forgets.survivor(self._book, key) for key in forgets.among(self._book, held)}
                gone = forgets.among(self._book, [*survivors.values()])
                twins = {
                    key.removeprefix(self._prefix): its.removeprefix(self._prefix) for key, its in survivors.items()
                }
                if destroyed := [key for key, its in twins.items() if self._prefix + its in gone]:
                    self._memory.forget(*destroyed)
                with self._shelf.writing():
                    self.outbox.buried(self.outbox.give_way(twins))
                    self._advance(log, found[1])
        forgetting.scrub(self._shelf)

    def publish(self) -> bool:
        """Whether there was anything."""
        changes, places = self.outbox.waiting(AT_ONCE, gone=False)
        if not places:
            return False
        again = forgets.among(self._book, [self._prefix + change.id for change in changes])
        written = [
            (change, *found)
            for change in changes
            if self._prefix + change.id not in again and (found := self._written(change))
        ]
        own = f"{self._book.identity.id}.memory"
        before = self._book.heads().get(own, [])[:1]
        rows, log = self._book.write(
            "memory", [(kind, self._prefix + change.id, data) for change, kind, data in written]
        )
        with self._shelf.writing():
            self.outbox.sent(
                places, [(c.id, c.revision, row.time) for (c, _, _), row in zip(written, rows, strict=True)]
            )
            if self._cursor(log) == before:  # so that it is not read back
                self._advance(log, log.head)
            for key in again:  # the user has imported it anew, after it was forgotten
                self._shelf.rows(
                    "UPDATE memories SET id=?, pinned=pinned WHERE id=?",
                    f"mem_{secrets.token_hex(8)}",
                    key.removeprefix(self._prefix),
                )
        return True

    def _written(self, change: Change) -> tuple[str, dict[str, Any]] | None:
        assert change.entry
        data: dict[str, Any] = {"revision": change.revision, "salt": secrets.token_hex(12)}
        fields = change.entry.model_dump(
            mode="json", exclude={*ADDED_BY_STORE, "id"}, exclude_defaults=not change.entry.rule
        )
        if change.entry.rule:
            document = documents.load(self._book, key := self._prefix + change.id)
            flat = fields | {f"rule.{name}": value for name, value in fields.pop("rule").items()}
            documents.set_fields(document, {name: to_json(value) for name, value in flat.items() if name != "rule"})
            documents.save(self._book, key, document)
            data["document"] = documents.encoded(document)
        else:
            data["entry"] = fields | {"kind": change.entry.kind}
        if len(to_json(data).encode()) > MAX_ENTRY_BYTES:
            self._book.alerts.add("warning", f"The memory {change.id} is larger than 1 MB, and does not sync")
            return None
        return "rule" if change.entry.rule else "memory", data

    def apply(self) -> bool:
        """The next part of each log. Returns whether there was any."""
        found = [(log, *self._unread(log)) for log in self._book.readable("memory")]
        for log, rows, end in found:
            with self._shelf.writing(durable=False) if end else contextlib.nullcontext():
                # A change here that is not published yet must be first, or it would be written over.
                if end and not self.outbox.holds([row.key.removeprefix(self._prefix) for row in rows]):
                    gone = forgets.among(self._book, [row.key for row in rows])
                    self.outbox.take_in(
                        [each for row in rows if row.key not in gone and (each := self._arrival(log, row))]
                    )
                    self._advance(log, end)
        return any(end for _, _, end in found)

    def _arrival(self, log: Log, row: Row) -> tuple[Entry, tuple[int, int] | None] | None:
        with self._book.decoding(log, row):
            written, own = Written.model_validate_json(row.data), {"id": row.key.removeprefix(self._prefix)}
            if row.kind == "memory":
                return Entry.model_validate(written.entry | own), (written.revision, row.time)
            document = documents.merged(self._book, row.key, written.document)
            fields = {name: json.loads(value) for name, value in documents.fields_of(document).items()}
            rule = {name.removeprefix("rule."): fields.pop(name) for name in [*fields] if name.startswith("rule.")}
            rule |= {"pattern": ""} if rule.get("strength") == "prefer" else {}  # as two edits can leave it
            entry = Entry.model_validate(fields | own | {"rule": rule})
            documents.save(self._book, row.key, document)
            return entry, None
        return None

    def _unread(self, log: Log) -> tuple[list[Row], Head | None]:
        """This share's rows among the next ones, and where those end, if there are any."""
        rows, end = self._book.unread(log, next(iter(self._cursor(log)), None))
        return [row for row in rows if row.key.startswith(self._prefix)], end if rows else None

    def _cursor(self, log: Log) -> list[Any]:
        return self._shelf.rows("SELECT count, chain FROM cursors WHERE log=?", self._prefix + log.folder.name)

    def _advance(self, log: Log, head: Head) -> None:
        self._shelf.rows("REPLACE INTO cursors VALUES (?, ?, ?)", self._prefix + log.folder.name, *head)
