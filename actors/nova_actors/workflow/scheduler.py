"""Walks a workflow's graph in waves, skipping whatever the journal already holds."""

import asyncio
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from nova_actors.errors import NovaError, RunFailed
from nova_actors.journal.progress import Frame
from nova_actors.workflow.context import Context, Link
from nova_actors.workflow.effects import Effects
from nova_actors.workflow.graph import Routes, Step, Workflow
from nova_actors.workflow.recorder import Recorder
from nova_actors.workflow.state import StateSchema
from nova_actors.workflow.values import Values

S = TypeVar("S", bound=BaseModel)


class Scheduler(Generic[S]):
    def __init__(self, flow: Workflow[S], recorder: Recorder, values: Values, effects: Effects, link: Link) -> None:
        self._flow, self._recorder, self._effects, self._link = flow, recorder, effects, link
        self._routes = Routes(flow)
        self._schema = StateSchema(flow.state, values)

    def enter(self, initial: S) -> None:
        self._recorder.write("enter", "", {"state": self._schema.dump(initial), "appended": self._schema.appended})
        self._advance(*self._routes.split(self._routes.start))

    async def run(self) -> S:
        frame = self._recorder.progress.frames[""]
        while frame.ready:
            await self._recorder.commit()  # one sync for the last wave's result and this wave's intent
            await self._run_wave(frame)
            self._schema.join(frame)
            self._advance(*self._routes.after(frame.ready, frame.held, self._schema.load(frame)))
        return self._schema.load(frame)

    def _advance(self, ready: list[str], held: list[str]) -> None:
        self._recorder.write("next", "", {"ready": ready, "held": held} if held else {"ready": ready})

    async def _run_wave(self, frame: Frame) -> None:
        steps = {f"{name}#{frame.visits[name]}": self._flow.steps[name] for name in frame.ready}
        todo = [(key, step) for key, step in steps.items() if key not in frame.results]
        if len(todo) == 1:
            return await self._run_step(*todo[0], frame)

        async def run_and_commit(key: str, step: Step) -> None:
            await self._run_step(key, step, frame)
            await self._recorder.commit()

        # A failure lets the others finish, so that a resume has less to redo.
        for outcome in await asyncio.gather(*(run_and_commit(*item) for item in todo), return_exceptions=True):
            if outcome:
                raise outcome

    async def _run_step(self, key: str, step: Step, frame: Frame) -> None:
        args: list[Any] = [
            self._schema.load(frame),
            *([Context(self._link, key)] if step.takes_context else []),
        ]
        self._effects.open_step(key)
        try:
            update = await (step.function(*args) if step.is_async else asyncio.to_thread(step.function, *args))
        except NovaError:
            raise
        except Exception as error:
            raise RunFailed(f"Step {key} failed: {type(error).__name__}: {error}") from error
        finally:
            await self._effects.close_step(key)
        self._recorder.write("step", key, self._schema.dump_update(f"Step {key}", update))
