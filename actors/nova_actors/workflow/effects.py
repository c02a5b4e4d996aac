"""What a run does for its steps, wherever they run: each effect happens once, and is journaled."""

import asyncio
import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

from nova_actors.agents.definition import Agent
from nova_actors.agents.letter import Letter
from nova_actors.budget.caller import Caller
from nova_actors.calling.dispatch import Call, Dispatcher
from nova_actors.calling.gateway import Stream
from nova_actors.errors import Halt, RunFailed, UsageError
from nova_actors.journal import types
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.records import Json
from nova_actors.journal.types import adapter, explain
from nova_actors.journal.values import Values, digest
from nova_actors.memory import briefing
from nova_actors.memory.access import Access
from nova_actors.models.calls import Reply, Request
from nova_actors.models.servers import Offer
from nova_actors.models.settings import ModelSettings
from nova_actors.models.spec import ModelSpec
from nova_actors.outside.access import Outside
from nova_actors.oversight.clearance import SUSPECT, WARNING, Clearance
from nova_actors.remote import Remote
from nova_actors.sandboxing import Sandboxing
from nova_actors.workflow.roster import Roster
from nova_memory.entries import Entry
from nova_sandbox.jobs import Execution, Job

Reading = Callable[[Execution], Any]


@dataclasses.dataclass
class Flight:
    task: asyncio.Task[None]
    waiters: int = 0

    def cancel(self) -> None:
        if not self.task.cancelling():  # a second cancel would cut short the settling of the first
            self.task.cancel()


class Effects:
    def __init__(
        self, run_id: str, recorder: Recorder, values: Values, roster: Roster, settings: ModelSettings
    ) -> None:
        self._recorder, self._values, self._roster = recorder, values, roster
        self._run_id, self._settings = run_id, settings
        self._flights: dict[str, dict[str, Flight]] = {}  # by open step, then by key
        self._closed: dict[str, list[str]] = {}  # the scopes that each open step has closed
        self._unclaimed: dict[str, set[str]] = {}
        self._memory = Access(recorder, roster.memories, roster.memory)
        self._sandboxing = Sandboxing(recorder, roster.sandboxes, self.note, self.load)
        self._outside = Outside(recorder, roster.traffic.gateway, settings, lambda: self._sandboxing.rules)
        self._clearance = Clearance(recorder, settings)
        self._fresh = collections.defaultdict[str, set[str]](set)  # by step: replies that are not from the journal
        self.shown = Stream()

    def open_step(self, step: str) -> None:
        self._flights[step], self._closed[step] = {}, []

    async def close_step(self, step: str) -> None:
        try:
            if self._flights[step]:
                await self.close(step)
        finally:
            del self._flights[step], self._closed[step]
            self._unclaimed.pop(step, None)
            self._fresh.pop(step, None)

    async def close(self, scope: str) -> None:
        """Refuse new calls from `scope`, and settle those it has in flight."""
        if (step := scope.partition(":")[0]) in self._flights:
            self._closed[step].append(f"{scope}:")
            flights = [flight for key, flight in self._flights[step].items() if key.startswith(f"{scope}:")]
            for flight in flights:
                flight.cancel()
            if flights:
                await asyncio.wait([flight.task for flight in flights])

    async def peek(self, key: str, kind: Any) -> tuple[bool, Any]:
        effects = self._effects_at(key)
        return (True, types.load(self._values, effects[key], adapter(kind))) if key in effects else (False, None)

    def expect(self, keys: Iterable[str]) -> None:
        """Steps that run again should ask for these journaled effects."""
        for key in keys:
            self._unclaimed.setdefault(key.partition(":")[0], set()).add(key)

    async def recall(self, key: str, kind: Any, in_order: bool) -> tuple[bool, Any]:
        """As `peek`, for an effect that is performed next if it is not found."""
        self._recorder.check_room()
        found, value = await self.peek(key, kind)
        step, name = key.partition(":")[0], key.rpartition("-")[0]
        unclaimed = self._unclaimed.get(step, set())
        unclaimed.discard(key)
        if not found and in_order and any(other.rpartition("-")[0] == name for other in unclaimed):
            raise RunFailed(
                f"Step {step} has run again, and now calls {name.rpartition(':')[2]!r} with other arguments, which "
                f"would do it twice. Get times and random values from an effect, or rewind to {step}."
            )
        return found, value

    async def record(self, key: str, value: Any, kind: Any) -> None:
        self._effects_at(key)
        try:
            stored = self._values.set_aside(types.dump(self._values, value, adapter(kind)))
        except ValueError as error:
            name = key.rpartition(":")[2].rpartition("-")[0]
            raise RunFailed(f"In step {key.partition(':')[0]}, {name} has a bad result: {explain(error)}.") from None
        self._recorder.save_files(key)
        self._recorder.write("effect", key, stored)
        await self._recorder.commit()

    async def names_under(self, prefix: str) -> set[str]:
        return {key.removeprefix(prefix) for key in self._effects_at(prefix) if key.startswith(prefix)}

    async def salt(self) -> str:
        return str(self._recorder.progress.settings["salt"])

    async def gate(self, key: str, asked: Json, in_order: bool) -> Json:
        found, decision = await self.recall(key, Any, in_order)
        if not found:
            self._recorder.write("gate", key, asked | {"id": digest(key)[:6]})
            raise Halt("waiting", f"Waiting at a gate: {asked['question']}")
        return decision

    @functools.cached_property
    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self._recorder, self._run_id, self._roster.traffic, self._settings)

    async def ask(self, key: str, caller: Caller, request: Request, stream: str | None) -> Reply:
        def keep(reply: Reply) -> None:
            recalled = {"memories": [entry.id for entry in memories]} if memories else {}
            self._recorder.write("request", key, _without_defaults(bare, self._values) | recalled)
            self._recorder.write("effect", key, _without_defaults(reply, self._values))
            self._fresh[key.partition(":")[0]].add(key)

        async def call() -> None:
            if server := self._outside.remote(caller.name):
                keep(await self._outside.ask(key, caller.name, server, bare))
                return await self._recorder.commit()
            if cue := self._memory.cue(caller.agent, request):
                # Once for all of the step's calls that are about the same thing.
                shared = f"{key.partition(':')[0]}:briefing-{digest(cue)}"
                memories.extend(await self.use_memory(shared, caller.agent, None, briefing.gather, (cue,)))
            unread = itertools.takewhile(lambda message: message.role != "assistant", reversed(bare.messages))
            read = [*(message.text for message in unread), *(entry.text for entry in memories if not entry.rule)]
            added = [briefing.render(memories), WARNING * await self._clearance.screen(caller.name, read)]
            system = "\n\n".join(filter(None, [bare.system, *added]))
            briefed = dataclasses.replace(bare, system=system) if any(added) else bare
            return await self._dispatcher.ask(Call(key, caller, briefed, stream, keep))

        bare, memories = dataclasses.replace(request, about="", code=()), list[Entry]()
        await self._once(key, call)
        reply: Reply = (await self.peek(key, Reply))[1]
        return reply

    async def use_memory(
        self, key: str, agent: Agent | None, pool: str | None, work: Callable[..., Any], args: tuple[Any, ...]
    ) -> Any:
        async def use() -> Any:
            return await self._memory.use(self._memory.reach(agent, pool), agent.name if agent else "", work, *args)

        return await self._result(key, types.returned_by(work), use)

    async def clearance(self, asked_by: str, agent: str, tool: str, is_risky: bool) -> str:
        """The question that a person must answer first, if any. It is settled once for the reply that asks."""
        if (key := f"{asked_by}:clearance-{digest(tool)}") not in (effects := self._effects_at(asked_by)):
            self._recorder.write("effect", key, question := self._clearance.question(asked_by, agent, tool, is_risky))
            return question
        return str(effects[key])

    async def forbid(self, key: str, agent: str, what: str) -> None:
        self._clearance.forbid(key, agent, what)

    async def oversight(self) -> tuple[dict[str, str], list[str]]:
        notes = self._recorder.progress.notes
        read = [
            f"{note['agent'] or 'A step'}: {note['details']}"
            for name, note in notes.items()
            if name.startswith(SUSPECT)
        ]
        return dict(self._settings.approvals), read

    async def called(self, asked_by: str, tool: str, agent: str, seconds: float, error: str) -> None:
        if asked_by in self._fresh.get(asked_by.partition(":")[0], ()):
            self._recorder.write_call(asked_by, tool, agent, seconds, error)

    async def outside_tools(self, key: str, agent: str) -> Any:
        return await self._result(key, list[Offer], lambda: self._outside.offers(agent))

    async def use_outside_tool(self, key: str, agent: str, offer: Offer, arguments: dict[str, Any]) -> Any:
        return await self._result(key, str, lambda: self._outside.use(key, agent, offer, arguments))

    async def choose_model(self, key: str, caller: Caller, failed: str | None) -> str:
        model_class = caller.agent.model_class if caller.agent else "standard"
        await self._once(
            key, lambda: self.record(key, self._dispatcher.router.choose(caller.name, model_class, failed), str)
        )
        return str(self._effects_at(key)[key])

    async def report_outcome(self, key: str, caller: Caller, model: str, verified: bool) -> None:
        async def learn() -> None:
            self._dispatcher.router.learn(caller.name, model, verified)
            await self.record(key, verified, bool)

        await self._once(key, learn)

    async def gateway(self) -> Remote:
        return self._roster.traffic.gateway

    async def execute(
        self, key: str, job: Job, workspace: str | None, agent: Agent | None, read: Reading, kind: Any
    ) -> Any:
        async def run() -> Any:
            return read(await self._sandboxing.run(key, job, workspace, agent))

        return await self._result(key, kind, run)

    async def send(self, key: str, sender: str, to: list[str], message: Any) -> None:
        async def post() -> None:
            try:
                body = self._values.set_aside(types.dump(self._values, message, adapter(type(message))))
            except ValueError as error:
                raise UsageError(f"A {type(message).__name__} cannot be sent: {explain(error)}.") from None
            self._recorder.write(
                "message", key, {"from": sender, "to": to, "type": type(message).__name__, "body": body}
            )
            await self.record(key, None, Any)

        await self._once(key, post)

    async def receive(self, key: str, reader: str, kind: Any, wait: float) -> list[Letter[Any]]:
        def unread() -> list[Json]:
            return [each for each in self._recorder.progress.mail.get(reader, []) if each["type"] == kind.__name__]

        async def take() -> None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    while not unread():
                        self._recorder.news.clear()
                        await self._recorder.news.wait()
            if letters := unread():
                self._recorder.write("read", key, {"by": reader, "type": kind.__name__})
            self._recorder.write("effect", key, letters)
            await self._recorder.commit()

        await self._once(key, take)
        return [
            Letter(each["from"], types.load(self._values, each["body"], adapter(kind)))
            for each in self._effects_at(key)[key]
        ]

    async def count(self, key: str, name: str, amounts: dict[str, int]) -> dict[str, int]:
        async def add() -> None:
            totals = collections.Counter[str](self._recorder.progress.notes.get(f"count {name}", {}))
            totals.update(amounts)
            self._recorder.write("note", f"count {name}", dict(totals))
            await self.record(key, dict(totals), Any)

        await self._once(key, add)
        return dict(self._effects_at(key)[key])

    async def note(self, name: str, data: Json) -> None:
        if self._recorder.progress.notes.get(name) != (stored := self._values.encode(data)):
            self._recorder.write("note", name, stored)
            await self._recorder.commit()

    async def store(self, content: bytes) -> str:
        return await asyncio.to_thread(self._values.blobs.put, content)

    async def load(self, stored: str) -> bytes:
        return await asyncio.to_thread(self._values.blobs.get, stored)

    async def actor(self, name: str, level: int) -> Remote:
        return self._roster.agent(name, level)

    async def show(self, text: str) -> None:
        self.shown.update(text)

    async def spec_of(self, model: str) -> ModelSpec:
        _ = (spec := ModelSpec.parse(model)).small  # which it then carries to any node
        return spec

    async def settings(self) -> tuple[ModelSpec, int]:
        settings = self._recorder.progress.settings
        return await self.spec_of(settings["model"]), settings["budget"]

    async def sandbox_obstacle(self, key: str, job: Job, agent: Agent | None) -> Any:
        return await self._result(key, str, lambda: self._sandboxing.obstacle(job, agent))

    async def _result(self, key: str, kind: Any, work: Callable[[], Awaitable[Any]]) -> Any:
        """What `work` returns, from the journal if it has been done."""

        async def perform() -> None:
            await self.record(key, await work(), kind)

        await self._once(key, perform)
        return (await self.peek(key, kind))[1]

    async def _once(self, key: str, perform: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Perform an effect unless it is journaled. Those who ask for it meanwhile share the one flight."""
        if key in self._effects_at(key):
            return
        self._recorder.check_room()
        flights = self._flights[key.partition(":")[0]]
        if key in flights and flights[key].task.cancelling():
            await asyncio.wait([flights[key].task])
            return await self._once(key, perform)
        if key not in flights:
            flights[key] = Flight(asyncio.create_task(perform()))
            flights[key].task.add_done_callback(lambda _: flights.pop(key))
        flight = flights[key]
        flight.waiters += 1
        try:
            await asyncio.wait([flight.task])
        finally:
            flight.waiters -= 1
            if not flight.waiters:
                flight.cancel()
        if flight.task.cancelled():
            raise _no_longer_wanted(key)
        flight.task.result()

    def _effects_at(self, key: str) -> dict[str, Json]:
        step = key.partition(":")[0]
        if step not in self._closed or key.startswith(tuple(self._closed[step])):
            raise _no_longer_wanted(key)
        return self._recorder.progress.frame_of(step).effects


def _without_defaults(part: Request | Reply, values: Values) -> Json:
    """A conversation's earlier turns are in the journal already. Writing them again would make it grow as a square."""
    fields = {f.name: value for f in dataclasses.fields(part) if (value := getattr(part, f.name)) != f.default}
    if isinstance(part, Request):
        answered = [at + 1 for at, message in enumerate(part.messages) if message.role == "assistant"]
        first = answered[-1] if answered else 0
        fields["messages"] = [{"role": message.role, "text": message.text} for message in part.messages[first:]]
        fields |= {"tools": [tool.name for tool in part.tools]} if part.tools else {}
        fields = {"earlier_messages": first, "messages": fields["messages"]} if first else fields
    return values.encode({name: list(value) if isinstance(value, tuple) else value for name, value in fields.items()})


def _no_longer_wanted(key: str) -> Halt:
    return Halt("interrupted", f"{key} was called after its work had been stopped.")
