"""Syncing in the background, for as long as a server runs. Until a device is invited or paired, it opens no port."""

import asyncio
import base64
import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from nova_actors.memory import scopes
from nova_actors.memory.store import Memory
from nova_ray.sync import FOLDER, pairing
from nova_ray.sync.discovery import Discovery
from nova_ray.sync.exchange import TROUBLE, Exchange
from nova_ray.sync.link import CONNECT_SECONDS, MAX_STRANGERS_BYTES, Link, Message, tls
from nova_ray.sync.log import Unsound
from nova_ray.sync.replica import Replica

PORT = 8421
LOOK_SECONDS, IDLE_SECONDS, MOST_REST_SECONDS = 0.03, 0.5, 15
MAX_STRANGERS = 32


def is_serving(home: Path) -> bool:
    try:
        with FileLock(home / FOLDER / "serving", blocking=False):
            return False
    except Timeout:
        return True


@contextlib.contextmanager
def in_background(home: Path) -> Iterator[None]:
    loop = asyncio.new_event_loop()
    task = loop.create_task(serve(home))
    thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])], daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join(5)


async def serve(home: Path) -> None:
    """Of several servers on one store, one syncs."""
    while True:
        try:
            if (home / FOLDER).exists():
                with FileLock(home / FOLDER / "serving", blocking=False), Replica(home) as replica:
                    await Service(replica).run()
        except Timeout:
            pass
        except Exception as error:
            logging.getLogger("nova_ray").error("Syncing has stopped, and is tried again: %s", error)
            await asyncio.sleep(MOST_REST_SECONDS)
        await asyncio.sleep(IDLE_SECONDS)


class Service(Exchange):
    def __init__(self, replica: Replica) -> None:
        super().__init__(replica)
        self._tls, self._known = tls(self.book.identity, listening=True), set[str]()
        self._server: asyncio.Server | None = None
        self._tasks: dict[object, asyncio.Task[None]] = {}
        self._discovery = Discovery(self.book.identity.id, self._found)
        self._strangers, self._news = 0, asyncio.Event()

    async def run(self) -> None:
        self.book.keep("listening", None)
        seen, more, self._tasks["embed"] = None, False, asyncio.create_task(self._embed())
        try:
            while True:
                if seen != (seen := await asyncio.to_thread(self.replica.stamp)) or more:
                    await self._follow_settings()
                    # Indexing waits for a transfer, which it would only slow down.
                    is_fetching = any(session.asked for session in self.sessions)
                    more = await asyncio.to_thread(self.replica.settle, apply=not is_fetching) or is_fetching
                    self.stir()
                    self._news.set()
                if not more or is_fetching:
                    await asyncio.sleep(LOOK_SECONDS if self.sessions else IDLE_SECONDS)
        finally:
            if self._server:
                self._server.close()
            await self._discovery.set(None)
            for task in (tasks := [*self._tasks.values()]):
                task.cancel()
            await asyncio.wait(tasks)

    async def _follow_settings(self) -> None:
        for peer in (peers := await asyncio.to_thread(self.peers)):
            self._trust(self.book.circle.devices[peer].certificate)
            if peer not in self._tasks:
                self._tasks[peer] = asyncio.create_task(self._keep_calling(peer))
        if not self._server and (peers or pairing.is_expecting(self.replica)):
            for port in (self.book.fact("port", PORT), 0):
                with contextlib.suppress(*[OSError] * bool(port)):
                    self._server = self._server or await asyncio.start_server(
                        self._answer, "0.0.0.0", port, ssl=self._tls, ssl_handshake_timeout=CONNECT_SECONDS
                    )
            assert self._server
            self.port = self._server.sockets[0].getsockname()[1]
            self.book.keep("port", self.port)
            self.book.keep("listening", self.port)
        await self._discovery.set(self.port if self.book.fact("discovery") else None)

    def _trust(self, certificate: str) -> None:
        """For the handshake. A session then checks the very key, and that it has not been revoked."""
        if certificate not in self._known:
            self._known.add(certificate)
            self._tls.load_verify_locations(cadata=base64.b64decode(certificate))

    def _found(self, device: str, host: str, port: int) -> None:
        if self.book.circle.trusts(device):
            self.learn(device, (host, port))

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            link, task = Link(reader, writer), asyncio.current_task()
        except OSError:
            return
        assert task
        self._tasks[link] = task
        try:
            if link.certificate:
                await self.converse(link)
            elif self._strangers < MAX_STRANGERS:
                await self._admit(link)
        finally:
            link.close()
            del self._tasks[link]

    async def _admit(self, link: Link) -> None:
        self._strangers += 1
        try:
            with contextlib.suppress(Unsound, EOFError, *TROUBLE):
                if join := (await asyncio.wait_for(link.receive(MAX_STRANGERS_BYTES), CONNECT_SECONDS)).join:
                    answer: Message = await asyncio.to_thread(pairing.admit, self.replica, join)
                    if answer.welcome:
                        self._trust(join.device.certificate)
                    link.send(answer)
        finally:
            self._strangers -= 1

    async def _keep_calling(self, peer: str) -> None:
        rest = IDLE_SECONDS
        while self.book.circle.trusts(peer):
            if all(session.peer != peer for session in self.sessions):
                rest = min(2 * rest, MOST_REST_SECONDS)
                with contextlib.suppress(OSError):
                    rest = IDLE_SECONDS if (await self.call(peer, once=False)).has_begun else rest
            await asyncio.sleep(rest)

    async def _embed(self) -> None:
        """So that what has arrived is recalled by meaning too."""

        def some() -> bool:
            with (library := memory.library).turn():
                shelves = [library.shelf(scope) for scope, on in self.replica.shares.values() if on]
                waiting = [shelf for shelf in shelves if shelf.one("SELECT 1 FROM waiting WHERE job='embed' LIMIT 1")]
                for shelf in waiting:
                    library.catch_up(shelf, 100)
                return bool(waiting and library.embedder())

        with Memory.open(self.book.home / scopes.FOLDER, embedder="cached") as memory:
            while await self._news.wait():
                self._news.clear()
                await asyncio.sleep(2)
                with contextlib.suppress(*TROUBLE):
                    while not self._news.is_set() and await asyncio.to_thread(some):
                        pass
