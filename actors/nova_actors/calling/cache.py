"""Replies to calls that were marked repeatable, kept for each project."""

import asyncio
import contextlib
import dataclasses
import sqlite3
import time
from collections.abc import Awaitable, Callable

from pydantic import TypeAdapter

from nova_actors.calling.similar import MIN_COSINE, may_share
from nova_actors.journal.database import Database
from nova_actors.journal.values import digest
from nova_actors.models.calls import Reply, Request
from nova_actors.models.output import find_json
from nova_actors.remote import Remote

LIFETIME_SECONDS = 30 * 86_400
MAX_COMPARED = 5000
REPLY = TypeAdapter(Reply)


class Cache:
    def __init__(self, database: Database, gateway: Remote) -> None:
        self._execute, self._gateway = database.execute, gateway
        self._places: dict[str, str] = {}
        self._asking = asyncio.Lock()
        self._fetching: dict[str, asyncio.Event] = {}
        self._execute("DELETE FROM replies WHERE at < ?", (_oldest(),))

    async def get(
        self, project: str, run: str, model: str, request: Request, fetch: Callable[[], Awaitable[Reply]]
    ) -> Reply:
        """The cached reply, or else the one that `fetch` gets. Identical calls wait for the first."""
        last = request.messages[-1]
        rest = dataclasses.replace(request, messages=request.messages[:-1], cache=None, model=None)
        async with self._asking:  # callers go on in the order in which they came
            if model not in self._places:
                self._places[model] = await self._gateway.call("place_of", model)
        context = digest(project, model, self._places[model], rest, dataclasses.replace(last, text=""))
        key = digest(context, last.text)
        while key in self._fetching:
            await self._fetching[key].wait()
        if row := self._execute("SELECT reply FROM replies WHERE key=? AND at > ?", (key, _oldest())).fetchone():
            return dataclasses.replace(REPLY.validate_json(row[0]), cached="exact")
        self._fetching[key] = asyncio.Event()
        try:
            vector = (
                await self._gateway.call("embed", last.text)
                if request.cache == "similar" and last.role == "user"
                else None
            )
            if vector and (found := self._similar(context, last.text, vector)):
                return found
            reply = await fetch()
            if _is_good(request, reply) and reply.model == model:  # a fallback's reply is not this model's
                row = key, context, run, time.time(), vector and last.text, vector, REPLY.dump_json(reply)
                with contextlib.suppress(sqlite3.OperationalError):
                    self._execute("INSERT OR REPLACE INTO replies VALUES (?,?,?,?,?,?,?)", row)
            return reply
        finally:
            self._fetching.pop(key).set()

    def _similar(self, context: str, prompt: str, vector: bytes) -> Reply | None:
        import numpy as np

        query = (
            "SELECT prompt, vector, key FROM replies WHERE context=? AND vector IS NOT NULL AND at > ? "
            "ORDER BY at DESC LIMIT ?"
        )
        rows = self._execute(query, (context, _oldest(), MAX_COMPARED)).fetchall()
        wanted = np.frombuffer(vector, np.float32)
        cosines = np.frombuffer(b"".join(row[1] for row in rows), np.float32).reshape(-1, len(wanted)) @ wanted
        for at in np.argsort(-cosines)[:20]:
            if cosines[at] >= MIN_COSINE and may_share(prompt, rows[at][0]):
                [stored] = self._execute("SELECT reply FROM replies WHERE key=?", (rows[at][2],)).fetchone()
                return dataclasses.replace(REPLY.validate_json(stored), cached="similar")
        return None


def _is_good(request: Request, reply: Reply) -> bool:
    if reply.cut or reply.calls or not request.schema:
        return not reply.cut
    import jsonschema

    return jsonschema.Draft202012Validator(request.schema).is_valid(find_json(reply.text))


def _oldest() -> float:
    return time.time() - LIFETIME_SECONDS
