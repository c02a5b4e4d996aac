"""A direct line to an actor on the same node. A call through Ray takes several times as long."""

import asyncio
import contextlib
import itertools
import os
import pickle
import shutil
import tempfile
from typing import Any

from nova_actors.errors import ActorLost
from nova_actors.remote import Actor, Outcome, Remote, unwrap
from nova_cluster.local import SCRATCH


class Listening(Actor):
    async def listen(self) -> str:
        """The path of a socket that takes one connection. Only this user can enter its folder."""
        folder = tempfile.mkdtemp(dir=os.environ.get(SCRATCH, "/tmp"))
        path = os.path.join(folder, "line")

        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            server.close()
            shutil.rmtree(folder)
            calls: dict[int, asyncio.Task[None]] = {}

            async def answer(number: int, call: tuple[Any, ...]) -> None:
                _write(writer, number, await self.call(*call))

            while message := await _read(reader):
                number, call = message
                if call:
                    calls[number] = asyncio.create_task(answer(number, call))
                    calls[number].add_done_callback(lambda _, number=number: calls.pop(number))  # type: ignore[misc]
                elif number in calls:
                    calls[number].cancel()
            for task in calls.values():  # the caller has died
                task.cancel()
            writer.close()

        server = await asyncio.start_unix_server(serve, path)
        return path


class Line:
    """Connects on first use, and again after the actor has been restarted."""

    def __init__(self, actor: Remote) -> None:
        self._actor = actor
        self._writer: asyncio.StreamWriter | None = None
        self._connecting = asyncio.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Outcome]] = {}

    async def connect(self) -> asyncio.StreamWriter:
        async with self._connecting:
            if not self._writer:
                try:
                    reader, self._writer = await asyncio.open_unix_connection(await self._actor.call("listen"))
                except OSError:
                    raise self._lost() from None
                self._receiving = asyncio.create_task(self._receive(reader, self._writer))
            return self._writer

    async def call(self, method: str, *args: Any) -> Any:
        writer, number = self._writer or await self.connect(), next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            _write(writer, number, (method, *args))
            return unwrap(await self._waiting[number])
        except asyncio.CancelledError:
            _write(writer, number, None)
            raise
        finally:
            del self._waiting[number]

    async def _receive(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while message := await _read(reader):
                if (waiting := self._waiting.get(message[0])) and not waiting.done():
                    waiting.set_result(message[1])
        finally:
            self._writer = None
            writer.close()
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_result((None, self._lost()))

    def _lost(self) -> ActorLost:
        return ActorLost(f"The process of {self._actor.name} died.")


def _write(writer: asyncio.StreamWriter, number: int, content: object) -> None:
    if not writer.is_closing():
        message = pickle.dumps((number, content))
        writer.write(len(message).to_bytes(8) + message)


async def _read(reader: asyncio.StreamReader) -> Any:
    with contextlib.suppress(EOFError, ConnectionError):
        return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(8))))
    return None
