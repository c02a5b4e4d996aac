"""One `ask`: its turns and the tool calls between them, each overseen and journaled."""

import asyncio
import functools
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from nova_actors.budget.caller import Caller
from nova_actors.errors import BadOutput, Rejected
from nova_actors.journal.values import digest
from nova_actors.models.calls import Reply, Request, ToolCall
from nova_actors.models.conversation import Described, Function, converse
from nova_actors.models.servers import Offer
from nova_actors.remote import perform
from nova_actors.workflow.activity import Activity
from nova_actors.workflow.link import Link


@dataclass(frozen=True, kw_only=True)
class Asking:
    link: Link
    step: str
    caller: Caller
    activity: Activity
    next_key: Callable[[str], str]
    effect: Callable[[str, Callable[..., Any], tuple[Any, ...]], Awaitable[Any]]
    gate: Callable[[str, str], Awaitable[Any]]
    on_text: Callable[[str], object] | None
    _turns: list[str] = field(default_factory=list)

    async def answer(self, request: Request, output: Any, tools: Sequence[Callable[..., Any]], max_turns: int) -> Any:
        functions: list[Function | Described] = [*await self._outside_tools(request), *map(Function, tools)]
        try:
            return await converse(self._send, self._use_tool, self._oversee, request, output, functions, max_turns)
        except BadOutput as error:
            error.calls = self._turns
            raise

    async def _send(self, request: Request) -> Reply:
        self._turns.append(key := self.next_key(f"model-{digest(request)}"))
        stream = self.on_text and uuid.uuid4().hex
        with self.activity.call():
            asking = self.link.call("ask", key, self.caller, request, stream)
            reply: Reply = await (self._listen(asking, stream, self.on_text) if self.on_text and stream else asking)
        return reply

    async def _listen(self, asking: Awaitable[Reply], stream: str, on_text: Callable[[str], object]) -> Reply:
        gateway, asked, told = await self.link.call("gateway"), asyncio.ensure_future(asking), ""
        try:
            while True:
                more = asyncio.ensure_future(gateway.call("more_text", stream))
                await asyncio.wait([asked, more], return_when=asyncio.FIRST_COMPLETED)
                if not more.cancel() and more.exception():
                    await asyncio.wait([asked])  # the gateway died, and the call is being retried
                if (text := asked.result().text if asked.done() else more.result()) != told:
                    await perform(on_text, told := text)
                    if asked.done() and told != asked.result().text:
                        continue
                if asked.done():
                    return asked.result()
        finally:
            asked.cancel()
            gateway.send("end_stream", stream)

    async def _use_tool(self, name: str, function: Callable[..., Any], *args: Any) -> Any:
        # By the reply that asked for it, since other conversations may be using the same tool meanwhile.
        return await self.effect(f"{name} for {digest(self._turns[-1])}", function, args)

    async def _oversee(self, call: ToolCall, is_risky: bool, use: Callable[[], Awaitable[str]]) -> str:
        if question := await self.link.call("clearance", self._turns[-1], self.caller.name, call.name, is_risky):
            try:
                await self.gate(question, call.arguments)
            except Rejected as refusal:
                return f"Error: the user did not allow this call. {refusal.comment}"
        began, text = time.monotonic(), await use()
        facts = call.name, self.caller.name, time.monotonic() - began, "error" * text.startswith("Error: ")
        await self.link.call("called", self._turns[-1], *facts)
        return text

    async def _outside_tools(self, request: Request) -> list[Described]:
        """None where the reply is begun for the model, which leaves no place for a call."""

        async def use(offer: Offer, arguments: dict[str, Any]) -> str:
            key = self.next_key(f"tool {offer.tool.name}-{digest(arguments)}")
            with self.activity.call():
                return str(await self.link.call("use_outside_tool", key, name, offer, arguments))

        if (name := self.caller.name).upper() not in self.link.with_outside_tools or request.prefill:
            return []
        offers = await self.link.call("outside_tools", f"{self.step}:tools-{name}", name)
        return [Described(offer.tool, functools.partial(use, offer)) for offer in offers]
