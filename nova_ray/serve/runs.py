"""/api/runs: starting, reading and steering runs, and their live stream."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response, WebSocket
from sse_starlette import EventSourceResponse

from nova_actors.errors import NovaError
from nova_actors.history.timeline import describe_step
from nova_ray.flowfile.loader import typed_values
from nova_ray.launch import EDITABLE, is_editable
from nova_ray.serve import shapes
from nova_ray.serve.guard import Json
from nova_ray.serve.shapes import Key, Limit, Offset, Page, TheHub
from nova_ray.serve.sockets import relay
from nova_ray.service.hub import Hub, keyed_id
from nova_ray.service.orders import Order, Spending
from nova_ray.service.view import Refused

router = APIRouter(prefix="/api/runs", tags=["runs"])

Cursor = Annotated[int, Query(ge=0, le=10**15, description="The id of the first event wanted.")]


@router.post("", status_code=201, response_model=shapes.Run)
async def start_run(order: Order, hub: TheHub, key: Key = None) -> Response:
    run_id = await hub.start(order, key)
    return Json(await hub.report(run_id), 201, {"Location": f"/api/runs/{run_id}"})


@router.get("", response_model=Page[shapes.Listed])
def list_runs(hub: TheHub, limit: Limit = 50, cursor: str = "", status: str = "") -> Response:
    """The last to start first."""
    return shapes.page((found for found in hub.view.runs(cursor) if status in ("", found[1]["status"])), limit)


@router.get("/{run_id}", response_model=shapes.Run)
async def get_run(run_id: str, hub: TheHub) -> Response:
    return Json(await hub.report(run_id))


@router.post("/{run_id}/resume", response_model=shapes.Run)
async def resume_run(run_id: str, hub: TheHub, spending: Spending | None = None) -> Response:
    """A budget is the run's new total."""
    await hub.resume(run_id, spending.flags if spending else None)
    return await get_run(run_id, hub)


@router.post("/{run_id}/cancel", response_model=shapes.Run)
async def cancel_run(run_id: str, hub: TheHub) -> Response:
    await hub.cancel(run_id)
    return await get_run(run_id, hub)


@router.get("/{run_id}/gates", response_model=Page[shapes.Gate])
def list_gates(run_id: str, hub: TheHub, limit: Limit = 100, offset: Offset = 0) -> Response:
    return shapes.page_from(hub.view.run(run_id).open_gates(), offset, limit)


@router.post("/{run_id}/gates/{gate}", response_model=shapes.Run)
async def answer_gate(run_id: str, gate: str, answer: shapes.Answer, hub: TheHub) -> Response:
    """The run then goes on."""
    if gate not in (each["id"] for each in (await hub.report(run_id))["gates"]):
        raise Refused(f"Run {run_id} is not waiting at a gate {gate!r}. It may have been answered already.", 409)
    await hub.answer(run_id, gate=gate, **answer.model_dump())
    return await get_run(run_id, hub)


@router.post("/{run_id}/forks", status_code=201, response_model=shapes.Run)
async def fork_run(run_id: str, fork: shapes.Fork, hub: TheHub, key: Key = None) -> Response:
    new_id = keyed_id(key and f"{run_id} {fork.model_dump()} {key}")

    def create() -> None:
        state = _edits(hub, run_id, fork)
        if not hub.view.store.load(new_id).count:
            hub.runs.fork(run_id, fork.at, state=state, new_id=new_id, **vars(fork.flags))

    await asyncio.to_thread(create)
    if fork.run:
        await hub.resume(new_id)
    return Json(await hub.report(new_id), 201, {"Location": f"/api/runs/{new_id}"})


@router.post("/{run_id}/rewind", response_model=shapes.Run)
async def rewind_run(run_id: str, rewind: shapes.Rewind, hub: TheHub) -> Response:
    """Run it again from a step. What it has spent stays spent."""
    state = await asyncio.to_thread(_edits, hub, run_id, rewind)
    await asyncio.to_thread(hub.runs.rewind, run_id, rewind.at, state=state)
    return await resume_run(run_id, hub)


def _edits(hub: Hub, run_id: str, wanted: shapes.Rewind) -> dict[str, object]:
    workflow, names = hub.view.run(run_id).settings["workflow"], [*wanted.state, *wanted.typed]
    if fixed := [name for name in names if not is_editable(workflow, name)]:
        raise Refused(f"This run's {min(fixed)!r} cannot be changed. These can: {', '.join(EDITABLE)}.", 403)
    was = hub.runs.state(run_id, wanted.at) if wanted.typed else {}
    return {**wanted.state, **typed_values(wanted.typed, {name for name in was if isinstance(was[name], str)})}


@router.get("/{run_id}/steps", response_model=Page[shapes.Step])
def list_steps(run_id: str, hub: TheHub, limit: Limit = 100, offset: Offset = 0) -> Response:
    hub.view.run(run_id)
    return shapes.page_from(map(vars, hub.runs.steps(run_id)), offset, limit)


@router.get("/{run_id}/steps/{step}", response_model=shapes.Open)
def get_step(run_id: str, step: str, hub: TheHub) -> Response:
    """The state that it received, its calls, and what it returned."""
    hub.view.run(run_id)
    return Json(describe_step(hub.view.store, run_id, step))


async def _events(hub: Hub, run_id: str, cursor: int) -> AsyncGenerator[list[tuple[int | None, str]]]:
    """The journal's records in batches, each with its id. The last event says how the run stopped."""
    async with contextlib.aclosing(hub.records(run_id, cursor)) as batches:
        async for batch in batches:
            yield [
                (n, f'{{"id":{n},"time":{r.time},"kind":"{r.kind}","key":{json.dumps(r.key)},"data":{r.data}}}')
                for n, r in enumerate(batch, cursor)
            ]
            cursor += len(batch)
    progress = await asyncio.to_thread(hub.view.run, run_id)
    yield [(None, json.dumps({"kind": "end", "cursor": cursor, "status": progress.status, "reason": progress.reason}))]


@router.get("/{run_id}/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
async def stream_events(
    run_id: str,
    hub: TheHub,
    cursor: Cursor = 0,
    last: Annotated[int | None, Header(alias="Last-Event-ID", ge=0, le=10**15)] = None,
) -> Response:
    """Server-sent events until the run stops. The same path takes a WebSocket."""
    progress = await asyncio.to_thread(hub.view.run, run_id)
    if last is not None and last + 1 >= progress.count and progress.status != "running":
        return Response(status_code=204)  # which is what stops a browser from reconnecting

    async def frames() -> AsyncGenerator[bytes]:
        async with contextlib.aclosing(_events(hub, run_id, cursor if last is None else last + 1)) as batches:
            async for batch in batches:
                yield "".join(f"id: {n}\n" * (n is not None) + f"data: {text}\n\n" for n, text in batch).encode()

    return EventSourceResponse(frames(), sep="\n")


@router.websocket("/{run_id}/events")
async def send_events(socket: WebSocket, run_id: str, hub: TheHub, cursor: Cursor = 0) -> None:
    async def texts() -> AsyncGenerator[list[str]]:
        async with contextlib.aclosing(_events(hub, run_id, cursor)) as batches:
            async for batch in batches:
                yield [text for _, text in batch]

    try:
        await asyncio.to_thread(hub.view.own, run_id)
    except NovaError:
        return await socket.close(1008)
    await relay(socket, texts())
