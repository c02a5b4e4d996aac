"""The gateway's side: speaking to MCP servers and A2A agents."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from nova_actors.errors import Declined, ModelError
from nova_actors.models.calls import Tool
from nova_actors.models.servers import RemoteAgent, Server, ToolServer

if TYPE_CHECKING:
    from mcp import Client

MAX_TOOLS = 1000


@contextlib.asynccontextmanager
async def _within_limits(name: str, server: Server) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(server.timeout):
            yield
    except (Declined, ModelError):
        raise
    except Exception as error:  # the libraries' errors share no base class
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        cause = f"no answer in {server.timeout:g} s" if isinstance(error, TimeoutError) else str(error)[:300]
        raise ModelError(f"{name} failed: {cause or type(error).__name__}. Check its entry in your settings.") from None


class ToolClients:
    """One connection to each server, kept for as long as it works."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[asyncio.Task[None], asyncio.Future[Client]]] = {}

    async def tools(self, name: str, server: ToolServer) -> list[Tool]:
        found, cursor = list[Tool](), None
        async with self._client(name, server) as client:
            while len(found) < MAX_TOOLS:
                page = await client.list_tools(cursor=cursor)
                found += [Tool(tool.name, tool.description or "", tool.input_schema) for tool in page.tools]
                if not (cursor := page.next_cursor):
                    break
        return found

    async def call(self, name: str, server: ToolServer, tool: str, arguments: dict[str, Any]) -> str:
        async with self._client(name, server) as client:
            result = await client.call_tool(tool, arguments)
        texts = (getattr(getattr(part, "resource", part), "text", f"({part.type})") for part in result.content)
        return "Error: " * result.is_error + ("\n".join(texts) or json.dumps(result.structured_content))

    @contextlib.asynccontextmanager
    async def _client(self, name: str, server: ToolServer) -> AsyncIterator["Client"]:
        from mcp import MCPError
        from mcp.types import CONNECTION_CLOSED

        key = server.model_dump_json()
        if key not in self._open or self._open[key][0].done():
            ready = asyncio.get_running_loop().create_future()
            self._open[key] = asyncio.create_task(_hold(server, ready)), ready
        holding, ready = self._open[key]
        async with _within_limits(f"The MCP server {name}", server):
            try:
                yield await asyncio.shield(ready)
            except Exception as error:
                if not isinstance(error, MCPError) or error.code == CONNECTION_CLOSED:
                    self._open.pop(key, None)
                    holding.cancel()
                raise


async def _hold(server: ToolServer, ready: "asyncio.Future[Client]") -> None:
    """A client must be closed by the task that opened it."""
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client

    try:
        async with httpx2.AsyncClient(headers=server.headers, timeout=server.timeout) as http:
            if server.url:
                way: Any = streamable_http_client(server.url, http_client=http)
            else:  # not in the project, from where `npx` or `python -m` would run the repository's code
                program, *args = server.command
                way = StdioServerParameters(command=program, args=args, env=server.env, cwd=Path.home())
            async with Client(way) as client:
                ready.set_result(client)
                await asyncio.Event().wait()
    except Exception as error:
        if not ready.done():
            ready.set_exception(error)


async def ask_agent(name: str, server: RemoteAgent, text: str, message_id: str) -> str:
    import httpx
    from a2a import helpers, types
    from a2a.client import A2ACardResolver, ClientConfig, create_client

    message = helpers.new_text_message(text, role=types.Role.ROLE_USER)
    message.message_id = message_id  # the same after a crash, for the other side to drop the repeat by
    async with _within_limits(f"The A2A agent {name}", server):
        http: Any = httpx.AsyncClient(headers=server.headers, timeout=server.timeout)
        async with http:
            card = await A2ACardResolver(http, server.url).get_agent_card()
            if any(urlsplit(way.url)[:2] != urlsplit(server.url)[:2] for way in card.supported_interfaces):
                raise ValueError("its card names another host, which would get your prompts and headers")
            client = await create_client(card, ClientConfig(streaming=False, httpx_client=http))
            *_, answer = [each async for each in client.send_message(types.SendMessageRequest(message=message))]
    if answer.HasField("message"):
        return helpers.get_message_text(answer.message)
    said = helpers.get_message_text(answer.task.status.message)
    if (state := answer.task.status.state) != types.TaskState.TASK_STATE_COMPLETED:
        raise Declined(f"{name} ended as {types.TaskState.Name(state).removeprefix('TASK_STATE_').lower()}. {said}")
    return "\n".join(filter(None, map(helpers.get_artifact_text, answer.task.artifacts))) or said
