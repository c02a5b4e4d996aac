"""What a run does for its steps, wherever they run: each effect happens once, and is journaled."""

import asyncio
import dataclasses
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from nova_actors.agents.actor import Roster
from nova_actors.budget.ledger import Account
from nova_actors.budget.meter import Meter
from nova_actors.errors import ActorLost, Halt, RunFailed
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.records import Json
from nova_actors.journal.values import Values, digest
from nova_actors.models.calls import Reply, Request
from nova_actors.models.spec import ModelSpec
from nova_actors.remote import Remote
from nova_actors.workflow import types
from nova_actors.workflow.types import adapter, explain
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
    def __init__(self, recorder: Recorder, values: Values, roster: Roster) -> None:
        self._recorder, self._values, self._roster = recorder, values, roster
        self._meter = Meter(recorder, roster.gateway)
        self._flights: dict[str, dict[str, Flight]] = {}  # by open step, then by key
        self._closed: dict[str, list[str]] = {}  # the scopes that each open step has closed

    def open_step(self, step: str) -> None:
        self._flights[step], self._closed[step] = {}, []

    async def close_step(self, step: str) -> None:
        try:
            if self._flights[step]:
                await self.close(step)
        finally:
            del self._flights[step], self._closed[step]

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

    async def recall(self, key: str, kind: Any) -> tuple[bool, Any]:
        """As `peek`, for an effect that is performed next if it is not found."""
        self._recorder.check_room()
        return await self.peek(key, kind)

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

    async def gate(self, key: str, asked: Json) -> Json:
        found, decision = await self.recall(key, Any)
        if not found:
            self._recorder.write("gate", key, asked | {"id": digest(key)[:6]})
            raise Halt("waiting", f"Waiting at a gate: {asked['question']}")
        return decision

    async def ask(self, key: str, accounts: Sequence[Account], request: Request) -> Reply:
        await self._once(key, lambda: self._meter.ask(key, accounts, self._model(), request))
        return Reply(**self._effects_at(key)[key])

    async def execute(self, key: str, job: Job, workspace: str | None, read: Reading, kind: Any) -> Any:
        async def run() -> None:
            try:
                done = await self._run_in_sandbox(job, workspace)
            except ActorLost:
                await asyncio.sleep(1)  # Ray restarts the host
                done = await self._run_in_sandbox(job, workspace)
            await self.record(key, read(done), kind)

        await self._once(key, run)
        return (await self.peek(key, kind))[1]

    async def note(self, name: str, data: Json) -> None:
        if self._recorder.progress.notes.get(name) != (stored := self._values.encode(data)):
            self._recorder.write("note", name, stored)
            await self._recorder.commit()

    async def store(self, content: bytes) -> str:
        return await asyncio.to_thread(self._values.blobs.put, content)

    async def load(self, stored: str) -> bytes:
        return await asyncio.to_thread(self._values.blobs.get, stored)

    async def actor(self, name: str) -> Remote:
        return self._roster.agent(name)

    async def settings(self) -> tuple[ModelSpec, int]:
        return self._model(), self._recorder.progress.settings["budget"]

    def _model(self) -> ModelSpec:
        return ModelSpec.parse(self._recorder.progress.settings["model"])

    async def _run_in_sandbox(self, job: Job, workspace: str | None) -> Execution:
        host = self._roster.sandbox()
        if workspace and not await host.call("has", workspace):
            await host.call("keep", workspace, await self.load(workspace))
        done: Execution = await host.call("run", job, workspace)
        return done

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


def _no_longer_wanted(key: str) -> Halt:
    return Halt("interrupted", f"{key} was called after its work had been stopped.")
