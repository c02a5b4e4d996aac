"""Carries sessions over links: for one round, or for as long as a server runs."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from nova_actors.errors import NovaError
from nova_memory.errors import MemoryStoreError
from nova_ray.sync import telemetry
from nova_ray.sync.link import Address, Link, Message
from nova_ray.sync.log import Unsound
from nova_ray.sync.replica import Replica
from nova_ray.sync.session import Session

BEAT_SECONDS = 10
MAX_ADDRESSES = 8
TROUBLE = (OSError, NovaError, MemoryStoreError)


class Exchange:
    def __init__(self, replica: Replica) -> None:
        self.replica, self.book = replica, replica.book
        self.port: int | None = None
        self.sessions: dict[Session, asyncio.Queue[Message | Exception]] = {}

    def peers(self) -> list[str]:
        with self.book.turn():
            return [
                key for key in self.book.circle.devices if self.book.circle.trusts(key) and key != self.book.identity.id
            ]

    def within_reach(self) -> list[str]:
        """The others sync through these, or call this device."""
        return [peer for peer in self.peers() if self.addresses(peer)]

    def addresses(self, peer: str) -> list[Address]:
        return [(host, port) for host, port in self.book.fact(f"addresses {peer}", [])]

    def learn(self, peer: str, address: Address) -> None:
        if address not in (known := self.addresses(peer)):
            self.book.keep(f"addresses {peer}", [address, *known][:MAX_ADDRESSES])

    def stir(self) -> None:
        """Have each session look for news."""
        for inbox in self.sessions.values():
            if inbox.empty():
                inbox.put_nowait(Message())

    async def call(self, peer: str, *, once: bool) -> Session:
        """Raises OSError if the peer cannot be reached."""
        return await self.converse(await Link.to(peer, self.addresses(peer), self.book.identity), once=once)

    async def converse(self, link: Link, *, once: bool = False) -> Session:
        """Until the link ends or, with `once`, until the two are in step."""
        session, inbox = Session(self.replica, link.device), asyncio.Queue[Message | Exception](1)

        async def listen() -> None:
            try:
                while True:
                    await inbox.put(await link.receive())
            except (Unsound, OSError, EOFError) as ending:
                await inbox.put(ending)

        self.sessions[session] = inbox
        listening, meter = asyncio.create_task(listen()), telemetry.Meter(self.book, link.device)
        heard: Message | Exception = Message()
        try:
            with self._ending(link):
                beat, noted, greeting = time.monotonic(), "", [Message(port=self.port)]
                while isinstance(heard, Message):
                    if heard.port:
                        self.learn(link.device, (link.host, heard.port))
                    answers = await asyncio.to_thread(session.hear, heard)  # which refuses a stranger
                    is_due = time.monotonic() - beat > BEAT_SECONDS / 2
                    for answer in greeting + answers + [Message()] * is_due:
                        link.send(answer)
                    state = "syncing" if not session.is_synced else "refusing" if session.has_refused else "synced"
                    if is_due or state != noted:
                        self.book.keep(f"state {link.device}", (noted := state, time.time()))
                    beat, greeting = time.monotonic() if is_due else beat, []
                    meter.note(session, link.sent)
                    if once and session.is_synced:
                        return session
                    heard = Message()
                    with contextlib.suppress(TimeoutError):
                        heard = await asyncio.wait_for(inbox.get(), BEAT_SECONDS)
                raise heard
            session.is_synced = False
            return session
        finally:
            listening.cancel()
            link.close()
            del self.sessions[session]
            if not once and session.has_begun and all(other.peer != session.peer for other in self.sessions):
                self.book.keep(f"state {link.device}", ("offline", time.time()))

    @contextlib.contextmanager
    def _ending(self, link: Link) -> Iterator[None]:
        try:
            yield
        except Unsound as flaw:
            self.book.alerts.add("critical", f"Ended a link with {link.device[:8]} at {link.host}", str(flaw))
        except (EOFError, *TROUBLE):
            pass


async def sync_now(replica: Replica) -> dict[str, str]:
    """With each peer that can be reached, until nothing changes. Returns what kept any from being in step."""
    exchange, problems, settled = Exchange(replica), dict[str, str](), None

    async def call(peer: str) -> None:
        try:
            session = await exchange.call(peer, once=True)
        except OSError as error:
            problems[peer] = str(error)
        else:
            if not session.is_synced or session.has_refused:
                problems[peer] = (
                    "entries were refused; see `nova audit`" if session.has_refused else "it ended the link"
                )

    while True:
        while replica.settle():
            pass
        if settled == (settled := replica.heads()):
            return problems
        await asyncio.gather(*(call(peer) for peer in exchange.within_reach() if peer not in problems))
