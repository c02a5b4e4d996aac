"""The actor that makes every model call. It alone holds API keys and provider SDKs."""

import asyncio
from typing import TYPE_CHECKING

from nova_actors.models.calls import Answer, Request
from nova_actors.models.local.server import LocalServer, start_server
from nova_actors.models.local.weights import EMBEDDED, ensure_weights
from nova_actors.models.spec import ModelSpec, openai_url
from nova_actors.remote import Actor

if TYPE_CHECKING:
    from nova_actors.models.provider import Provider


class Gateway(Actor):
    def __init__(self, env: dict[str, str]) -> None:
        self._env = env
        self._providers: dict[ModelSpec, Provider] = {}
        self._servers: dict[ModelSpec, LocalServer] = {}
        self._opening = asyncio.Lock()

    async def open(self, model: ModelSpec) -> None:
        """Get a model ready. Whatever fails here has cost nothing."""
        async with self._opening:
            if model in self._servers and self._servers[model].process.returncode is not None:
                del self._providers[model], self._servers[model]
            if model not in self._providers:
                self._providers[model] = await asyncio.shield(self._connect(model))

    async def send(self, model: ModelSpec, request: Request) -> Answer:
        await self.open(model)
        return await self._providers[model].send(request)

    async def _connect(self, model: ModelSpec) -> "Provider":
        if model.provider == "local":
            path = model.name or str(await asyncio.to_thread(ensure_weights, EMBEDDED))
            server = self._servers[model] = await start_server(path, model.window)
            name, url, key = "local", server.url, server.key
        else:
            name, url, key = model.name, openai_url(self._env), self._env.get("OPENAI_API_KEY", "").strip()
        from nova_actors.models.provider import Provider

        return Provider(str(model), name, url, key, local=model.provider == "local")
