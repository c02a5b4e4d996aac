"""What two paired devices say to each other. Each tells its heads and asks for what it lacks, so each only reads."""

from nova_ray.sync.link import Message
from nova_ray.sync.log import Head, Unsound
from nova_ray.sync.logbook import Heads
from nova_ray.sync.replica import Replica, Want


class Session:
    def __init__(self, replica: Replica, peer: str) -> None:
        self._replica, self.peer = replica, peer
        self._ours: Heads | None = None
        self._theirs: Heads | None = None
        self.asked: Want | None = None
        self._refused: set[tuple[str, Head]] = set()
        self._told = self._heard = self._our_end = self._their_end = 0
        """How many lists of heads went each way, and up to which one each side wants nothing."""
        self._has_more = True
        """What was written here before the link began may not be in the logs yet."""
        self.received = 0
        self.is_synced = False

    def hear(self, message: Message) -> list[Message]:
        """With an empty message, it only looks for news. Raises `Unsound` if the link should end."""
        with (book := self._replica.book).turn():
            if not book.circle.trusts(self.peer):
                raise Unsound("it is not paired, or was revoked")
            if message.heads is not None:
                self._theirs, self._heard = message.heads, self._heard + 1
            self._their_end = message.done or self._their_end
            if message.batch:
                self._take(message)
            self._has_more = self._has_more and self._replica.settle(apply=False)
            answer = Message(heads=heads if (heads := book.heads()) != self._ours else None)
            self._ours, self._told = heads, self._told + (answer.heads is not None)
            answer.batch = self._replica.batch(message.want) if message.want else None
            if not self.asked:
                wants = self._replica.wants(self._theirs or {})
                answer.want = self.asked = next((w for w in wants if (w.log, w.towards) not in self._refused), None)
            is_busy = self.asked or self._has_more
            if not is_busy and self._our_end != self._heard:
                answer.done = self._our_end = self._heard
            self.is_synced = self.has_begun and not is_busy and self._their_end == self._told
            return [answer] * (answer != Message())

    def _take(self, message: Message) -> None:
        asked, self.asked = self.asked, None
        assert message.batch
        try:
            if not asked:
                raise Unsound("it is a replay, or not what was asked for")
            self._replica.take(asked, message.batch)
            self.received += len(message.batch.rows)
        except Unsound as flaw:
            # The forgets or the pairing that account for it may have come about since it was asked for.
            earlier = [w for w in self._replica.wants(self._theirs or {}) if (w.log, w.towards) not in self._refused]
            if asked and earlier and earlier[0].log.endswith((".devices", ".forgets")) and earlier[0].log != asked.log:
                return
            self._refused |= {(asked.log, asked.towards)} if asked else set()
            name = self._replica.book.circle.devices[self.peer].name
            self._replica.book.alerts.add("critical", f"Refused entries of {message.batch.log} from {name}", str(flaw))

    @property
    def has_begun(self) -> bool:
        return self._theirs is not None

    @property
    def has_refused(self) -> bool:
        return any(head in (self._theirs or {}).get(log, []) for log, head in self._refused)
