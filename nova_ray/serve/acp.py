"""`nova acp`: the agent that an editor such as Zed or a JetBrains IDE talks to, on standard input and output."""

import asyncio
import contextlib
import os
import secrets
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import acp
from acp import schema

from nova_actors.errors import NovaError
from nova_ray.cascade import service
from nova_ray.codemap.tree import Tree, printable
from nova_ray.report import Report
from nova_ray.serve.requests import SKILLS, order_for
from nova_ray.service.hub import Hub
from nova_ray.service.narration import Narrator, ending
from nova_ray.service.orders import BuildOrder, Order, RevisionOrder

MAX_MESSAGE_BYTES = 50 * 1024**2
AT_GATE = {"yes": "Approve", "change": "Ask for changes", "no": "Reject, and end the build"}
AT_END = {"yes": "Apply to the working files", "no": "Leave it on its branch"}


@dataclass
class Session:
    id: str
    folder: Path
    run_id: str = ""
    open_build: str = ""
    """One that the next message is about: it waits at a gate, or its result has not been applied."""
    turn: "asyncio.Task[None] | None" = None


class Editor:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._sessions: dict[str, Session] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        about = schema.Implementation(name="nova-ray", version=version("nova-ray"))
        return schema.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION, agent_info=about)

    async def new_session(self, cwd: str, **_: Any) -> schema.NewSessionResponse:
        if not ((folder := Path(cwd)).is_absolute() and folder.is_dir()):
            raise acp.RequestError.invalid_params({"cwd": f"{cwd} is not the absolute path of a folder."})
        self._hub.view.folders.append(folder.resolve())
        session = Session(secrets.token_hex(8), folder.resolve())
        self._sessions[session.id] = session
        commands = [schema.AvailableCommand(name=skill, description=about) for skill, about in SKILLS.items()]
        update = schema.AvailableCommandsUpdate(session_update="available_commands_update", available_commands=commands)
        # After the answer, from which the editor learns of the session.
        asyncio.get_running_loop().call_later(0.05, lambda: asyncio.ensure_future(self._send(session, update)))
        return schema.NewSessionResponse(session_id=session.id)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if not (session := self._sessions.get(session_id)):
            raise acp.RequestError.session_not_found(session_id)
        session.run_id = ""
        session.turn = turn = asyncio.create_task(
            self._turn(session, "".join(_words(b, session.folder) for b in prompt))
        )
        await asyncio.wait([turn])
        if turn.cancelled():
            with contextlib.suppress(NovaError):
                await self._hub.cancel(session.run_id)
            session.open_build *= session.open_build != session.run_id
            return schema.PromptResponse(stop_reason="cancelled")
        if isinstance(error := turn.exception(), NovaError | OSError):
            await self._say(session, str(error))
        else:
            turn.result()
        return schema.PromptResponse(stop_reason="end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if (session := self._sessions.get(session_id)) and session.turn:
            session.turn.cancel()

    async def _turn(self, session: Session, text: str) -> None:
        beginning = asyncio.ensure_future(self._begin(session, text))
        try:
            await asyncio.shield(beginning)
        finally:
            await asyncio.wait([beginning])  # a run that is cancelled as it starts must still be found
        narrator = Narrator()
        while (document := await self._follow(session, narrator))["status"] == "waiting":
            gate = document["gates"][0]
            shows_diff = "+++ " in gate["details"]
            content = await self._diffs(session) if shows_diff else [_content(gate["details"])]
            choice = await self._permission(session, gate["question"], content, AT_GATE)
            if choice == "change":
                return await self._say(session, "What should be different?")
            await self._hub.answer(session.run_id, gate=gate["id"], approved=choice == "yes")
        await self._say(session, ending(document))
        if session.open_build == session.run_id and document["status"] not in ("verified", "unverified"):
            session.open_build = ""
        if document["status"] == "verified":
            await self._offer(session)
        return None

    async def _offer(self, session: Session) -> None:
        if await self._permission(session, "Apply the verified change?", await self._diffs(session), AT_END) == "yes":
            _, written = await asyncio.to_thread(service.apply, session.run_id)
            session.open_build = ""
            await self._say(session, f"Changed {', '.join(written) or 'nothing'}. Nothing is committed.")

    async def _begin(self, session: Session, text: str) -> None:
        order: Order = order_for(text, "build", str(session.folder))
        is_build, earlier = isinstance(order, BuildOrder), session.open_build
        if is_build and earlier and not text.lstrip().startswith("/"):
            if gates := (await self._hub.report(earlier))["gates"]:
                session.run_id = earlier
                return await self._hub.answer(earlier, gate=gates[0]["id"], approved=False, comment=text)
            order = RevisionOrder(run=earlier, feedback=text)
        session.run_id = await self._hub.start(order)
        session.open_build = session.run_id if is_build else session.open_build
        return None

    async def _follow(self, session: Session, narrator: Narrator) -> Report:
        shown: list[schema.PlanEntry] = []
        async with contextlib.aclosing(self._hub.reports(session.run_id)) as reports:
            async for document in reports:
                if (entries := _plan(document)) != shown:
                    await self._send(session, schema.AgentPlanUpdate(session_update="plan", entries=(shown := entries)))
                if lines := narrator.news(document):
                    thought = _text("".join(f"{line}\n\n" for line in lines))
                    await self._send(
                        session, schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=thought)
                    )
        return document

    async def _diffs(self, session: Session) -> list[Any]:
        def diff(path: str) -> schema.FileEditToolCallContent:
            before, after = (
                printable(side.text(path)) if path in side else None for side in (Tree(tree.archive), tree)
            )
            place = str(build.project.folder / path)
            return schema.FileEditToolCallContent(type="diff", path=place, old_text=before, new_text=after or "")

        build = await asyncio.to_thread(service.stored_build, session.run_id)
        tree = await asyncio.to_thread(service.tree_of, build)
        return [*map(diff, tree.changes), *map(_content, build.findings)]

    async def _permission(self, session: Session, title: str, content: list[Any], choices: dict[str, str]) -> str:
        call: dict[str, Any] = {"tool_call_id": secrets.token_hex(8), "title": title, "content": content}
        call |= {"kind": "edit" if content and content[0].type == "diff" else "think", "status": "pending"}
        await self._send(session, schema.ToolCallStart(session_update="tool_call", **call))
        options = [
            schema.PermissionOption(option_id=key, name=name, kind="allow_once" if key == "yes" else "reject_once")
            for key, name in choices.items()
        ]
        answer = await self._client.request_permission(
            session_id=session.id, tool_call=schema.ToolCallUpdate(**call), options=options
        )
        if not isinstance(answer.outcome, schema.AllowedOutcome):
            raise asyncio.CancelledError
        status: Any = "completed" if answer.outcome.option_id == "yes" else "failed"
        await self._send(
            session,
            schema.ToolCallProgress(
                session_update="tool_call_update", tool_call_id=call["tool_call_id"], status=status
            ),
        )
        return answer.outcome.option_id

    async def _say(self, session: Session, text: str) -> None:
        await self._send(
            session, schema.AgentMessageChunk(session_update="agent_message_chunk", content=_text(f"{text}\n\n"))
        )

    async def _send(self, session: Session, update: Any) -> None:
        await self._client.session_update(session_id=session.id, update=update)


def _words(block: Any, folder: Path) -> str:
    """A file that the user has attached is named. Agents read it from the snapshot."""
    if block.type != "resource_link":
        return getattr(block, "text", "")
    path = Path(unquote(urlsplit(block.uri).path))
    return f" {path.relative_to(folder) if path.is_relative_to(folder) else block.name} "


def _plan(document: Report) -> list[schema.PlanEntry]:
    plan, begun = document.get("plan", {"tasks": []}), {attempt["task"] for attempt in document.get("attempts", [])}
    return [
        schema.PlanEntry(
            content=task["goal"],
            priority="medium",
            status="completed" if task["id"] in plan["done"] else "in_progress" if task["id"] in begun else "pending",
        )
        for task in plan["tasks"]
    ]


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def _content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(type="content", content=_text(text))


async def serve(hub: Hub) -> None:
    reader, writer = await acp.stdio_streams(MAX_MESSAGE_BYTES)
    os.dup2(2, 1)  # whatever else is printed must not reach the editor as protocol
    editor: Any = Editor(hub)
    await acp.run_agent(editor, writer, reader)
