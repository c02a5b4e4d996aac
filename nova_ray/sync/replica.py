"""One device's part in syncing: what it offers, what it takes in, and whom it trusts. It knows nothing of networks."""

import collections
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field

from nova_actors.errors import UsageError
from nova_actors.memory import scopes
from nova_actors.memory.store import Memory
from nova_ray.sync import forgets, workflows
from nova_ray.sync.devices import Device, Revocation
from nova_ray.sync.identity import key_in
from nova_ray.sync.log import START, Head, Row, Unsound, verify
from nova_ray.sync.logbook import MAX_COPIES, TOPICS, Heads, Logbook
from nova_ray.sync.shares import Share

LogName = Annotated[str, Field(pattern=r"^[0-9a-f]{32}\.[a-z]{1,20}$")]
SHARE_NAME = re.compile(r"[\w.-]{1,60}")


class Want(BaseModel):
    log: LogName
    towards: Head
    held: list[Head] = Field(max_length=MAX_COPIES)


class Batch(BaseModel):
    log: LogName
    after: Head
    rows: list[Row]


class Replica:
    def __init__(self, home: Path) -> None:
        self.book = Logbook(home)
        self._memory = Memory.open(home / scopes.FOLDER, embedder=None)

    @property
    def shares(self) -> dict[str, tuple[str, bool]]:
        """By name: the scope, and whether it is on. One that is off still takes part in forgetting."""
        found: dict[str, tuple[str, bool]] = self.book.fact("shares", {scopes.USER: (scopes.USER, True)})
        return found

    def share(self, name: str, scope: str, on: bool) -> None:
        if not SHARE_NAME.fullmatch(name):
            raise UsageError(
                f"{name!r} cannot name what is shared. Give a --name of letters, digits, '.', '_' and '-'."
            )
        with self.book.turn():
            for other, (its, _) in self.shares.items():
                if (other == name) != (its == scope):
                    raise UsageError(f"{its} syncs under the name {other!r} already. See `nova sync status`.")
            self.book.keep("shares", self.shares | {name: (scope, on)})
            self.book.changing()

    def stamp(self) -> object:
        """Changes when there may be something to settle."""
        shares = self.shares  # first, since the logbook's lock is never taken within the memory's
        with (library := self._memory.library).turn():
            versions = [library.shelf(scope).one("PRAGMA data_version") for scope, _ in shares.values()]
        return self.book.revision, versions, workflows.stamp(self.book.home)

    def settle(self, *, publish: bool = True, apply: bool = True) -> bool:
        """Carry out all forgets, and do a part of the rest. Returns whether there may be more."""
        with self.book.turn(), self._memory.library.turn():
            if len(self.book.circle.devices) < 2 and not self.book.logs:
                return False
            shares = [
                (Share(self.book, name, self._memory.within(scope)), on) for name, (scope, on) in self.shares.items()
            ]
            if self.book.fact("republish"):
                self._republish([share for share, _ in shares])
            forgets.catch_up(self.book)
            for share, _ in shares:
                share.publish_forgets()
                share.apply_forgets()
                share.publish_forgets()  # of what was drawn from those
            if publish:
                workflows.settle(self.book)
            worked = [(publish and share.publish()) or (apply and share.apply()) for share, on in shares if on]
            return any(worked)

    def _republish(self, shares: list[Share]) -> None:
        """After damage to this device's own logs, which may have held what no other has yet."""
        for share in shares:
            share.outbox.refill()
        gone = self.book.rows("SELECT key, twin FROM forgotten")
        self.book.write("forgets", [("forget", key, {"twin": twin}) for key, twin in gone])
        self.book.write("devices", self.book.fact("said", []))
        workflows.republish(self.book)
        self.book.keep("republish", False)

    def heads(self) -> Heads:
        with self.book.turn():
            return self.book.heads()

    def wants(self, theirs: Heads) -> list[Want]:
        with self.book.turn():
            book, ours, found = self.book, self.book.heads(), []
            for log in sorted(
                (log for log in theirs if log.partition(".")[2] in TOPICS),
                key=lambda log: TOPICS.index(log.partition(".")[2]),
            ):
                held = ours.get(log, [])
                if max((head.length for head in held), default=0) < book.circle.limit(log):
                    found += [
                        Want(log=log, towards=head, held=held)
                        for head in theirs[log]
                        if head.length and not book.holder(log, head)
                    ]
            return found

    def batch(self, want: Want) -> Batch:
        """From the furthest place that the asker has reached."""
        with self.book.turn():
            log, after = self.book.holder(want.log, want.towards), START
            if log in self.book.readable():
                assert log
                after = max(
                    (head for head in want.held if self.book.holder(want.log, head) and log.holds(head)), default=START
                )
                return Batch.model_construct(log=want.log, after=after, rows=self.book.read(log, after)[0])
            return Batch(log=want.log, after=after, rows=[])

    def take(self, want: Want, batch: Batch) -> None:
        """Raises `Unsound`, and then nothing has changed."""
        with self.book.turn():
            book, rows = self.book, batch.rows
            if book.heads().get(want.log, []) != want.held:
                return  # another link was quicker
            log = next((log for log in book.logs if log.name == want.log and log.head == batch.after), None)
            if batch.log != want.log or not (log or batch.after == START):
                raise Unsound("it is a replay, or not what was asked for")
            device, _, topic = want.log.partition(".")
            if not rows or batch.after.length >= (limit := book.circle.limit(want.log)):
                raise Unsound("it holds nothing that may be taken")
            rows = rows[: int(min(limit - batch.after.length, len(rows)))]
            records = verify(key_in(book.circle.devices[device].certificate), want.log, batch.after, rows)
            gone = forgets.among(book, [row.key for row in rows]) if topic == "memory" else set()
            if any(row.tombstone and row.key not in gone for row in rows):
                raise Unsound("an entry is erased that nobody has forgotten")
            rows = [row.erased() if row.key in gone else row for row in rows]
            self._notice_backup(device, has_forked=not log and bool(want.held))
            book.changing()
            kept = [record._replace(data=row.data) for record, row in zip(records, rows, strict=True)]
            (log or book.new_copy(want.log)).extend(rows, kept)
            if topic == "devices":
                book.regard()
            if topic == "forgets":
                forgets.catch_up(book)

    def _notice_backup(self, device: str, *, has_forked: bool) -> None:
        if device == self.book.identity.id:
            self.book.alerts.add(
                "warning", "This device went back to a backup. What it wrote since is fetched from a peer"
            )
        elif has_forked:
            name = self.book.circle.devices[device].name
            self.book.alerts.add("warning", f"{name} went back to a backup. Both of its histories are kept")

    def pair(self, device: Device) -> None:
        with self.book.turn():
            if device.id in self.book.circle.revoked or device.id == self.book.identity.id:
                raise UsageError(
                    f"{device.name} is this device, or was revoked. To pair it again, delete its key file."
                )
            self.book.write("devices", [("add", device.id, device.model_dump())])
            self.book.alerts.add("info", f"Paired with {device.name} ({device.id[:8]})")

    def revoke(self, which: str) -> Device:
        with self.book.turn():
            others = [
                d
                for d in self.book.circle.devices.values()
                if d.id != self.book.identity.id and self.book.circle.trusts(d.id)
            ]
            if len(found := [d for d in others if which and (d.name == which or d.id.startswith(which))]) != 1:
                raise UsageError(
                    f"{'Several devices match' if found else 'No paired device is'} {which!r}. See `nova sync devices`."
                )
            kept = collections.Counter[str]()
            for log in (log for log in self.book.readable() if log.device == found[0].id):
                kept[log.topic] = max(kept[log.topic], log.head.length)
            self.book.write(
                "devices", [("revoke", found[0].id, Revocation(device=found[0].id, kept=kept).model_dump())]
            )
            return found[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._memory.close()
        self.book.close()
