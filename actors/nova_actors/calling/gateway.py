"""The actor that makes every call to a model or an outside server. It alone holds API keys."""

import asyncio
import collections
import contextlib
import functools
import re
import ssl
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nova_actors.errors import ModelUnavailable
from nova_actors.line import Listening
from nova_actors.models.calls import Answer, Request
from nova_actors.models.local.server import LocalServer, start_server
from nova_actors.models.spec import ENDPOINTS, ModelSpec
from nova_actors.outside.clients import ToolClients, ask_agent

if TYPE_CHECKING:
    import aiohttp

    from nova_actors.models.wire.client import Client


@dataclass
class Stream:
    text: str = ""
    news: asyncio.Event = field(default_factory=asyncio.Event)

    def update(self, text: str) -> None:
        self.text = text
        self.news.set()


class Gateway(Listening):
    def __init__(self, env: dict[str, str]) -> None:
        self._env = env
        self._clients: dict[ModelSpec, Client] = {}
        self._servers: dict[ModelSpec, LocalServer] = {}
        self._opening: dict[object, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self._streams: dict[str, Stream] = collections.defaultdict(Stream)
        tools = ToolClients()
        self.outside_tools, self.use_outside_tool, self.ask_outside_agent = tools.tools, tools.call, ask_agent

    async def open(self, model: ModelSpec) -> None:
        """Get a model ready. Whatever fails here has cost nothing."""
        if model in self._servers and self._servers[model].process.returncode is not None:
            del self._clients[model], self._servers[model]
        if model not in self._clients:
            await asyncio.shield(self._connect(model))

    async def place_of(self, model: str) -> str:
        """Two servers may have different models under one name."""
        return spec.address(self._env)[0] if (spec := ModelSpec.parse(model)).provider in ENDPOINTS else ""

    async def prepare(self, model: ModelSpec) -> None:
        """Check, at no cost, that the model is within reach from here."""
        await asyncio.to_thread(model.prepare, self._env)

    async def send(self, model: ModelSpec, request: Request, stream: str | None, prompted_tools: bool) -> Answer:
        await self.open(model)
        listener = self._streams[stream].update if stream else None
        return await self._clients[model].send(request, listener, prompted_tools or model.provider == "local")

    async def more_text(self, stream: str) -> str:
        """The reply so far, once it has grown. A retry starts it afresh."""
        await (found := self._streams[stream]).news.wait()
        found.news.clear()
        return found.text

    async def end_stream(self, stream: str) -> None:
        self._streams.pop(stream, Stream()).news.set()

    async def embed(self, text: str) -> bytes | None:
        """None for a text that the model could only read a part of."""
        from nova_actors.memory.store import mini_lm

        async with self._opening["embedder"]:
            model = await asyncio.to_thread(mini_lm)
            return (await asyncio.to_thread(model.embed, text)).tobytes() if model.reads_whole(text) else None

    @functools.cached_property
    def _session(self) -> "aiohttp.ClientSession":
        import aiohttp
        import truststore

        # Shorter than servers keep an idle connection: a request on one just closed would count as spent.
        connector = aiohttp.TCPConnector(
            limit=0, keepalive_timeout=4, ssl=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    async def _connect(self, model: ModelSpec) -> None:
        from nova_actors.models.wire import anthropic, ollama, openai, protocol
        from nova_actors.models.wire.client import Client

        async with self._opening[model]:
            if model in self._clients:
                return
            spoken: protocol.Protocol
            if model.provider == "local":
                path = await asyncio.to_thread(model.file)
                server = self._servers[model] = await start_server(str(path), model.window)
                spoken = openai.LlamaCpp("local", server.url, server.key)
            elif model.provider == "scripted":
                port, _, token = model.name.partition("-")
                spoken = openai.OpenAI("scripted", f"http://127.0.0.1:{int(port)}/{token}", "")
            else:
                kinds = {"openai": openai.OpenAI, "anthropic": anthropic.Anthropic, "ollama": ollama.Ollama}
                spoken = kinds[model.provider](model.name, *model.address(self._env))
            if model.provider == "ollama":
                await self._check_version(spoken.url, ollama.OLDEST_VERSION)
            self._clients[model] = Client(str(model), spoken, self._session, local=model.provider == "local")

    async def _check_version(self, url: str, oldest: tuple[int, ...]) -> None:
        import aiohttp

        version = (0, 0, 0)  # as a build from source reports
        with contextlib.suppress(aiohttp.ClientError, TimeoutError, ValueError, KeyError):
            timeout = aiohttp.ClientTimeout(5)
            async with self._session.get(f"{url}/api/version", timeout=timeout, allow_redirects=False) as response:
                major, minor, patch = map(int, re.findall(r"\d+", (await response.json())["version"])[:3])
                version = major, minor, patch
        if (0, 0, 0) < version < oldest:
            needed = ".".join(map(str, oldest))
            raise ModelUnavailable(
                f"This Ollama drops the parts of a prompt that do not fit. Upgrade it to {needed} or later."
            )
