"""The actor that owns runs: their schedulers and their journals. It runs where the store is."""

import asyncio
import traceback
from dataclasses import dataclass
from typing import Any

import ray
from pydantic import BaseModel

from nova_actors.agents.actor import Roster
from nova_actors.errors import Halt, NovaError, RunFailed, RunPaused, UsageError
from nova_actors.journal.records import Json, Record
from nova_actors.journal.store import Store
from nova_actors.remote import Actor, Remote
from nova_actors.workflow.context import Link
from nova_actors.workflow.effects import Effects
from nova_actors.workflow.graph import Workflow
from nova_actors.workflow.recorder import Recorder
from nova_actors.workflow.scheduler import Scheduler
from nova_actors.workflow.values import Values

NAME = "nova.owner"
DEFAULTS = {"model": "local", "budget": 400_000}


@dataclass(frozen=True)
class OwnedRun:
    recorder: Recorder
    effects: Effects
    task: asyncio.Task[Any]


class Owner(Actor):
    def __init__(self, store: Store, gateway: Remote) -> None:
        self._store, self._roster = store, Roster(gateway)
        self._values = Values(store.blobs)
        self._self = Remote(NAME, ray.get_runtime_context().current_actor)
        self._runs: dict[str, OwnedRun] = {}

    async def warm(self, agents: list[str]) -> None:
        self._roster.sandbox()
        for name in agents:
            self._roster.agent(name)

    async def start(self, run_id: str, flow: Workflow[Any], initial: BaseModel | None, settings: Json) -> None:
        if run_id in self._runs and not self._runs[run_id].task.done():
            return
        recorder = Recorder(self._store, run_id)
        try:
            progress = recorder.progress
            if (recorded := progress.settings.get("workflow", flow.name)) != flow.name:
                raise UsageError(f"Run {run_id} belongs to the workflow {recorded!r}. Choose another run id.")
            if progress.status != "done":
                recorder.write("start", "", DEFAULTS | progress.settings | settings | {"workflow": flow.name})
            effects = Effects(recorder, self._values, self._roster)
            scheduler = Scheduler(flow, recorder, self._values, effects, Link(run_id, self._self, effects))
            if not progress.frames:
                scheduler.enter(initial)
            recorder.flush()
        except BaseException:
            recorder.close()
            raise
        self._runs[run_id] = OwnedRun(recorder, effects, asyncio.create_task(_drive(scheduler, recorder)))
        await asyncio.sleep(0)  # a task that is cancelled before it starts would not close its journal

    async def result(self, run_id: str) -> Any:
        return await asyncio.shield(self._runs[run_id].task)

    async def since(self, run_id: str, cursor: int) -> list[Record]:
        return await self._runs[run_id].recorder.since(cursor)

    async def interrupt(self) -> None:
        """Stop every run where it is, with its calls settled."""
        if running := [run.task for run in self._runs.values() if run.task.cancel()]:
            await asyncio.wait(running, timeout=5)

    async def effect(self, run_id: str, method: str, *args: Any) -> Any:
        if (run := self._runs[run_id]).task.done():
            raise Halt("interrupted", f"Run {run_id} has stopped.")
        return await getattr(run.effects, method)(*args)


async def _drive(scheduler: Scheduler[Any], recorder: Recorder) -> Any:
    status, reason = "done", ""
    try:
        return await scheduler.run()
    except asyncio.CancelledError:
        status, reason = "interrupted", "The run was interrupted."
        raise RunPaused(reason) from None
    except Halt as halt:
        status, reason = halt.status, halt.reason
        raise RunPaused(reason) from None
    except Exception as error:
        failure = error if isinstance(error, NovaError) else RunFailed(f"{type(error).__name__}: {error}")
        status, reason = "failed", str(failure)
        if cause := error.__cause__ if failure is error else error:
            failure.add_note("".join(traceback.format_exception(cause)))
        raise failure from None
    finally:
        try:
            if recorder.progress.status != "done":
                recorder.write("stop", "", {"status": status, "reason": reason.encode(errors="replace").decode()})
            recorder.flush()
        finally:
            recorder.close()
