"""One-way streams over a WebSocket."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from fastapi import WebSocket, WebSocketDisconnect


async def relay(socket: WebSocket, batches: AsyncGenerator[list[str]]) -> None:
    """Until the texts end, or the client leaves."""

    async def send() -> None:
        async with contextlib.aclosing(batches):
            async for batch in batches:
                for text in batch:
                    await socket.send_text(text)
        await socket.close()

    async def listen() -> None:
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass

    await socket.accept("nova" if "nova" in socket.scope.get("subprotocols", ()) else None)
    tasks = asyncio.create_task(send()), asyncio.create_task(listen())
    try:
        with contextlib.suppress(WebSocketDisconnect):
            await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()
