"""/v1: OpenAI's chat protocol, in which each "model" is an agent, a debate or a swarm."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from sse_starlette import EventSourceResponse

from nova_actors.errors import NovaError
from nova_ray.agents import load_agents
from nova_ray.chat import TEAMS
from nova_ray.report import Report
from nova_ray.serve.guard import Json, problem
from nova_ray.serve.shapes import Key, Open, TheHub
from nova_ray.service.hub import Hub
from nova_ray.service.narration import ending
from nova_ray.service.orders import ChatOrder
from nova_ray.service.view import Refused
from nova_ray.talk import Turn

router = APIRouter(prefix="/v1", tags=["chat"])

PREFIX = "nova/"


class Part(BaseModel):
    type: str
    text: str = ""


class Said(BaseModel):
    role: str
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        if other := [part.type for part in self.content if part.type != "text"]:
            raise Refused(f"Only text is understood, and a message holds {other[0]!r}.", 400)
        return "\n".join(part.text for part in self.content)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Completion(BaseModel):
    """Other fields, `tools` among them, are accepted and have no effect."""

    model: str
    messages: list[Said] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(default=None, gt=0, le=1_000_000)
    max_completion_tokens: int | None = Field(default=None, gt=0, le=1_000_000)
    temperature: float | None = Field(default=None, ge=0, le=2)

    def order(self, to: str) -> ChatOrder:
        system = [said.text for said in self.messages if said.role in ("system", "developer")]
        talk = (said for said in self.messages if said.role not in ("system", "developer") and said.text)
        if not (turns := [Turn(role="assistant" if s.role == "assistant" else "user", text=s.text) for s in talk]):
            raise Refused("There is no message from the user.", 400)
        most = self.max_completion_tokens or self.max_tokens or 4096
        return ChatOrder(to=to, turns=turns, system="\n\n".join(system), max_tokens=most, temperature=self.temperature)


def _names(hub: Hub) -> list[str]:
    return [name.lower() for name in (*load_agents(hub.view.project()), *TEAMS)]


@router.get("/models", response_model=Open)
def list_models(hub: TheHub) -> Response:
    listed = [{"id": PREFIX + name, "object": "model", "created": 0, "owned_by": "nova-ray"} for name in _names(hub)]
    return Json({"object": "list", "data": listed})


@router.post("/chat/completions", response_model=Open, responses={200: {"content": {"text/event-stream": {}}}})
async def complete(asked: Completion, hub: TheHub, key: Key = None) -> Response:
    """Each is a run, under the project's budgets. It is cancelled if the client leaves."""
    if (to := asked.model.lower().removeprefix(PREFIX)) not in await asyncio.to_thread(_names, hub):
        raise Refused(f"There is no model {asked.model!r}. See /v1/models.", 404)
    run_id = await hub.start(asked.order(to), key)
    head = {"id": f"chatcmpl-{run_id}", "created": int(time.time()), "model": asked.model}
    if asked.stream:
        with_usage = bool(asked.stream_options and asked.stream_options.include_usage)
        return EventSourceResponse(_chunks(hub, run_id, head, with_usage), sep="\n")
    async with _wanted(hub, run_id):
        document = await hub.outcome(run_id)
    if document["status"] != "done":
        failure = problem(402 if document["status"] == "out_of_budget" else 502, ending(document))
        failure.headers["X-Should-Retry"] = "false"  # the call has had its retries
        return failure
    choice = {"index": 0, "message": {"role": "assistant", "content": document["answer"]}} | _finish(document)
    return Json(head | {"object": "chat.completion", "choices": [choice], "usage": _usage(document)})


async def _chunks(hub: Hub, run_id: str, head: dict[str, Any], with_usage: bool) -> AsyncGenerator[str]:
    def chunk(delta: dict[str, str], **more: Any) -> str:
        return json.dumps(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None} | more]})

    head = head | {"object": "chat.completion.chunk"}
    async with _wanted(hub, run_id):
        yield chunk({"role": "assistant", "content": ""})
        async for text in hub.answer_so_far(run_id):
            yield chunk({"content": text})
    if (document := await hub.report(run_id))["status"] != "done":
        yield json.dumps({"error": {"message": ending(document), "type": "server_error"}})
        return
    yield chunk({}, **_finish(document))
    if with_usage:
        yield json.dumps(head | {"choices": [], "usage": _usage(document)})
    yield "[DONE]"


@contextlib.asynccontextmanager
async def _wanted(hub: Hub, run_id: str) -> AsyncGenerator[None]:
    def cancel() -> None:
        with contextlib.suppress(NovaError):
            hub.runs.cancel(run_id)

    try:
        yield
    except (asyncio.CancelledError, GeneratorExit):
        asyncio.get_running_loop().run_in_executor(None, cancel)
        raise


def _finish(document: Report) -> dict[str, str]:
    return {"finish_reason": "length" if document["cut"] else "stop"}


def _usage(document: Report) -> dict[str, int]:
    read, written = document["tokens"]["input"], document["tokens"]["output"]
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
