"""A direct line to an actor on the same node. A call through Ray takes several times as long."""

import asyncio
import contextlib
import itertools
import os
import pickle
import shutil
import struct
import tempfile
from typing import Any

from nova_actors.errors import ActorLost
from nova_actors.remote import Actor, Outcome, Remote, pickled, portable, this_node, unwrap
from nova_cluster.local import SCRATCH

HEADER = struct.Struct("QQ")  # a call's number and its length. An empty call cancels the one of that number

_awaiting: dict[str, asyncio.Server] = {}  # uvloop keeps no Unix server alive, and closes one that is collected


class Listening(Actor):
    finishes_calls = False
    """Whether a call goes on when its caller has died."""

    async def relay(self, call: bytes) -> bytes:
        try:
            return pickled(await self.call(*pickle.loads(call)))
        except Exception as error:
            return pickled((None, portable(error)))

    async def listen(self, node: str) -> str | None:
        """The path of a socket that takes one connection. Only this user can enter its folder."""
        if node != this_node():
            return None
        folder = tempfile.mkdtemp(dir=os.environ.get(SCRATCH, "/tmp"))
        path = os.path.join(folder, "line")

        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            _awaiting.pop(path).close()
            shutil.rmtree(folder)
            calls: dict[int, asyncio.Task[None]] = {}

            async def answer(number: int, call: bytes) -> None:
                _write(writer, number, await self.relay(call))

            while message := await _read(reader):
                number, call = message
                if call:
                    calls[number] = asyncio.create_task(answer(number, call))
                    calls[number].add_done_callback(lambda _, number=number: calls.pop(number))  # type: ignore[misc]
                elif number in calls:
                    calls[number].cancel()
            writer.close()
            for task in [] if self.finishes_calls else calls.values():
                task.cancel()
            await asyncio.gather(*calls.values(), return_exceptions=True)

        _awaiting[path] = await asyncio.start_unix_server(serve, path)
        return path


class Line:
    """Connects on first use, and again after the actor has been restarted. To another node, calls go through Ray."""

    def __init__(self, actor: Remote) -> None:
        self._actor = actor
        self._writer: asyncio.StreamWriter | None = None
        self._is_far = False
        self._connecting = asyncio.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[bytes | None]] = {}

    async def connect(self) -> asyncio.StreamWriter | None:
        async with self._connecting:
            if not (self._writer or self._is_far):
                path = await self._actor.call("listen", this_node())
                self._is_far = not path
                if path:
                    try:
                        reader, self._writer = await asyncio.open_unix_connection(path)
                    except OSError:
                        raise self._lost() from None
                    self._receiving = asyncio.create_task(self._receive(reader, self._writer))
            return self._writer

    async def call(self, method: str, *args: Any) -> Any:
        if not (writer := self._writer or await self.connect()):
            # As bytes: Ray would unpickle on the thread that looking up an actor needs, and never finish.
            return unwrap(pickle.loads(await self._actor.call("relay", pickled((method, *args)))))
        self._waiting[number := next(self._numbers)] = asyncio.get_running_loop().create_future()
        try:
            _write(writer, number, pickled((method, *args)))
            answer = await self._waiting[number]
        except asyncio.CancelledError:
            _write(writer, number, b"")
            raise
        finally:
            del self._waiting[number]
        outcome: Outcome = pickle.loads(answer) if answer else (None, self._lost())
        return unwrap(outcome)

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
                    waiting.set_result(None)

    def _lost(self) -> ActorLost:
        return ActorLost(f"The process of {self._actor.name} died.")


_lines: dict[tuple[asyncio.AbstractEventLoop, str], Line] = {}


def line_to(actor: Remote) -> Line:
    """The running event loop's line to this actor."""
    if (key := (asyncio.get_running_loop(), actor.name)) not in _lines:
        for ended in [other for other in _lines if other[0].is_closed()]:
            del _lines[ended]
        _lines[key] = Line(actor)
    return _lines[key]


def _write(writer: asyncio.StreamWriter, number: int, content: bytes) -> None:
    if not writer.is_closing():
        writer.write(HEADER.pack(number, len(content)) + content)


async def _read(reader: asyncio.StreamReader) -> tuple[int, bytes] | None:
    with contextlib.suppress(EOFError, ConnectionError):
        number, length = HEADER.unpack(await reader.readexactly(HEADER.size))
        return number, await reader.readexactly(length)
    return None
