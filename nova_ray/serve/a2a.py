"""The A2A server. A task is a run, and a gate makes it wait for input."""

import contextlib
from importlib.metadata import version
from typing import Any

from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.requests import Request
from starlette.routing import Route

from nova_actors.errors import NovaError, UsageError
from nova_ray.report import Report
from nova_ray.serve.guard import CARD, Json
from nova_ray.serve.requests import SKILLS, order_for
from nova_ray.service.hub import Hub, keyed_id
from nova_ray.service.narration import Narrator, ending, yes_or_no
from nova_ray.service.orders import BuildOrder

PATH = "/a2a"
State = types.TaskState
STATES = {
    **dict.fromkeys(("verified", "done"), State.TASK_STATE_COMPLETED),
    **dict.fromkeys(("waiting", "paused", "interrupted"), State.TASK_STATE_INPUT_REQUIRED),
    "running": State.TASK_STATE_WORKING,
    "cancelled": State.TASK_STATE_CANCELED,
}


def card(url: str) -> dict[str, Any]:
    return {
        "name": "nova-ray",
        "description": "A team of agents that makes code changes, and verifies them with the project's tests.",
        "version": version("nova-ray"),
        "supportedInterfaces": [
            {"url": url.rstrip("/") + PATH, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        ],
        "capabilities": {"streaming": True, "pushNotifications": False},
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {"list": []}}}],
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain", "text/x-diff"],
        "skills": [{"id": name, "name": name, "description": about, "tags": [name]} for name, about in SKILLS.items()],
    }


def _key(task_id: str | None) -> str:
    return f"a2a {task_id}"


def _artifacts(document: Report) -> list[types.Artifact]:
    if STATES.get(document["status"]) != State.TASK_STATE_COMPLETED:
        return []
    parts = [("result", ending(document), "text/plain"), ("diff", document.get("diff"), "text/x-diff")]
    return [helpers.new_text_artifact(name, text, kind, artifact_id=name) for name, text, kind in parts if text]


class Executor(AgentExecutor):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._asked: dict[str, str] = {}  # the gate that each run's client was last shown

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        async def tell(state: Any, text: str) -> None:
            await updater.update_status(
                state, updater.new_agent_message([helpers.new_text_part(text)]), metadata={"run_id": run_id}
            )

        assert context.message and context.task_id and context.context_id
        updater, run_id = TaskUpdater(event_queue, context.task_id, context.context_id), keyed_id(_key(context.task_id))
        if not context.current_task:
            await event_queue.enqueue_event(
                helpers.new_task(
                    context.task_id, context.context_id, State.TASK_STATE_SUBMITTED, history=[context.message]
                )
            )
        try:
            await (self._reply(run_id, context.get_user_input()) if context.current_task else self._start(context))
        except NovaError as error:
            return await tell(
                State.TASK_STATE_INPUT_REQUIRED if context.current_task else State.TASK_STATE_REJECTED, str(error)
            )
        narrator = Narrator()
        async for document in self._hub.reports(run_id):
            if lines := narrator.news(document):
                await tell(State.TASK_STATE_WORKING, "\n".join(lines))
        for artifact in _artifacts(document):
            await updater.add_artifact([*artifact.parts], artifact.artifact_id, artifact.name, last_chunk=True)
        self._asked[run_id] = next((gate["id"] for gate in document["gates"]), "")
        advice = "\n\nAnswer yes, no, or what to change." * (document["status"] == "waiting")
        await tell(STATES.get(document["status"], State.TASK_STATE_FAILED), ending(document) + advice)

    async def _start(self, context: RequestContext) -> None:
        assert context.message
        given = context.metadata | MessageToDict(context.message.metadata)
        order = order_for(context.get_user_input(), str(given.get("skill", "build")), str(given.get("project", "")))
        if isinstance(order, BuildOrder):
            order.yes = given.get("yes") is True
        await self._hub.start(order, _key(context.task_id), context=context.context_id or "")

    async def _reply(self, run_id: str, text: str) -> None:
        if not (gates := (await self._hub.report(run_id))["gates"]):
            return await self._hub.resume(run_id)
        if self._asked.get(run_id, gates[0]["id"]) != gates[0]["id"]:
            return None  # someone else has answered that one, and this one is yet to be shown
        if not text.strip():
            raise UsageError("Answer in text: yes, no, or what to change.")
        approved, comment = yes_or_no(text)
        return await self._hub.answer(run_id, gate=gates[0]["id"], approved=approved, comment=comment)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        with contextlib.suppress(NovaError):
            await self._hub.cancel(keyed_id(_key(context.task_id)))
        await TaskUpdater(event_queue, context.task_id or "", context.context_id or "").cancel()


class Tasks(InMemoryTaskStore):
    """A task from before a restart, or whose gate was answered in another way, is read from its run."""

    def __init__(self, hub: Hub) -> None:
        super().__init__()
        self._hub = hub

    async def get(self, task_id: str, context: ServerCallContext) -> types.Task | None:
        task = await super().get(task_id, context)
        if task and task.status.state != State.TASK_STATE_INPUT_REQUIRED:
            return task
        with contextlib.suppress(NovaError):
            document = await self._hub.report(keyed_id(_key(task_id)))
            state = STATES.get(document["status"], State.TASK_STATE_FAILED)
            if not task or state not in (State.TASK_STATE_INPUT_REQUIRED, State.TASK_STATE_WORKING):
                task = helpers.new_task(task_id, document["labels"]["context"], state, _artifacts(document))
                task.status.message.CopyFrom(helpers.new_text_message(ending(document)))
        return task


def routes(hub: Hub) -> list[Route]:
    async def show_card(request: Request) -> Json:
        return Json(card(str(request.base_url)))

    handler = DefaultRequestHandler(Executor(hub), Tasks(hub), ParseDict(card(""), types.AgentCard()))
    return [Route(CARD, show_card), *create_jsonrpc_routes(handler, PATH)]
