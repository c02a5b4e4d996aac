"""Walks a workflow's graph in waves, skipping whatever the journal already holds."""

import asyncio
import collections
import functools
import itertools
import random
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from nova_actors.errors import (
    ActorLost,
    BadOutput,
    Halt,
    NovaError,
    Permanent,
    RunFailed,
    UsageError,
    is_worth_retrying,
)
from nova_actors.journal.disk import is_full
from nova_actors.journal.progress import Frame
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.records import Json
from nova_actors.journal.values import Values, digest
from nova_actors.workflow.context import Context
from nova_actors.workflow.effects import Effects
from nova_actors.workflow.graph import Step
from nova_actors.workflow.link import Link
from nova_actors.workflow.placement import Placement, call_here, runs_elsewhere
from nova_actors.workflow.routes import Routes
from nova_actors.workflow.state import StateSchema

MAX_BACKOFF_SECONDS = 60
MAX_ITEMS = 1_000_000

Work = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Engine:
    """What all the steps of one run share."""

    recorder: Recorder
    values: Values
    effects: Effects
    placement: Placement
    link: Link


class Scheduler:
    """One pass through one workflow. A nested workflow gets a scheduler of its own, under a longer path."""

    def __init__(self, engine: Engine, routes: Routes, path: str = "") -> None:
        self._engine, self._recorder, self._routes, self._path = engine, engine.recorder, routes, path
        self._flow = routes.flow
        self.schema = StateSchema(self._flow.state, engine.values)

    def changes(self, initial: Callable[[], object]) -> Json:
        """What to journal on entering: the initial state, or how its fields differ under the code as it is now."""
        reducers = self.schema.reducers
        if not (frame := self._recorder.progress.frames.get(self._path)):
            return {"state": self.schema.dump(initial()), "reducers": reducers}
        if gone := [name for name in frame.ready + frame.held if name not in self._flow.steps]:
            raise UsageError(
                f"The run is at step {gone[0]!r}, which is gone. Put it back, or fork from an earlier step."
            )
        added = self.schema.missing_from(frame)
        return {"state": added, "reducers": reducers} if added or reducers != frame.reducers else None

    def enter(self, changes: Json) -> None:
        if changes:
            self._recorder.write("enter", self._path, changes)
        if not self._recorder.progress.frames[self._path].visits:
            self._advance(*self._routes.split(self._routes.start))

    async def run(self) -> Any:
        frame = self._recorder.progress.frames[self._path]
        state = self.schema.load(frame, lend=True)
        while frame.ready:
            if self._recorder.progress.steps > self._flow.max_steps < sum(frame.visits.values()):
                raise RunFailed(
                    f"{self._flow.name!r} is still going after {self._flow.max_steps:,} steps. Raise max_steps."
                )
            await self._recorder.commit()  # one sync for the last wave's result and this wave's intent
            if not frame.joined:
                await self._run_wave(frame, state)
                if reduced := self.schema.reduce(frame):
                    self._recorder.write("join", self._path, reduced)
                frame.join(reduced)
            state = self.schema.load(frame, lend=True)
            self._advance(*self._routes.after(frame, state))
        return self.schema.load(frame)

    def _advance(self, ready: list[str], held: list[str]) -> None:
        self._recorder.write("next", self._path, {"ready": ready, "held": held} if held else {"ready": ready})

    async def _run_wave(self, frame: Frame, state: object) -> None:
        self._engine.effects.expect(key for key in frame.effects if key.partition(":")[0] not in frame.results)
        steps = [(key, self._flow.steps[name]) for key, name in zip(frame.wave(self._path), frame.ready, strict=True)]
        if len(steps) == 1:
            await self._visit(*steps[0], frame, state)
        else:
            await self._together(
                [functools.partial(self._visit, key, step, frame, None) for key, step in steps], len(steps)
            )

    async def _together(self, jobs: list[Work], width: int) -> None:
        """One failure lets the others finish, so that a resume has less to redo."""
        queue, errors = enumerate(jobs), dict[int, BaseException]()

        async def work() -> None:
            for place, job in queue:
                try:
                    await job()
                except (Exception, Halt) as error:
                    errors[place] = error
                await self._recorder.commit()

        workers = [asyncio.create_task(work()) for _ in range(min(width, len(jobs)))]
        if broken := next(filter(None, await asyncio.gather(*workers, return_exceptions=True)), None):
            raise broken
        if errors:
            raise errors[min(errors, key=lambda place: (isinstance(errors[place], Halt), place))]

    async def _visit(self, key: str, step: Step, frame: Frame, state: object) -> None:
        if step.each:
            items = self._items(key, step.each, frame)
            jobs = [(f"{key}[{place}]", item) for place, item in enumerate(items)]
            todo = [
                functools.partial(self._run_step, k, step, frame, item) for k, item in jobs if k not in frame.results
            ]
            await self._together(list(todo), step.parallel)
        elif key not in frame.results:
            await self._run_step(key, step, frame, state)

    def _items(self, key: str, each: Callable[[Any], Iterable[Any]], frame: Frame) -> list[Any]:
        """A fan-out's items in the order that they had the first time, which a set would not keep."""
        try:
            items = list(itertools.islice(each(self.schema.load(frame)), MAX_ITEMS + 1))
        except Exception as error:
            raise _failure(key, error) from error
        if len(items) > MAX_ITEMS:
            raise RunFailed(f"Step {key} fans out over more than {MAX_ITEMS:,} items. Put them in batches.")
        marks = [digest(item)[:10] for item in items]
        if (recorded := frame.effects.get(f"{key}:items")) is None:
            self._recorder.write("effect", f"{key}:items", marks)
            return items
        if sorted(recorded) != sorted(marks):
            raise RunFailed(f"Step {key} now fans out over other items than before. Rewind to it to start it afresh.")
        by_mark = collections.defaultdict(list)
        for mark, item in zip(reversed(marks), reversed(items), strict=True):
            by_mark[mark].append(item)
        return [by_mark[mark].pop() for mark in recorded]

    async def _run_step(self, key: str, step: Step, frame: Frame, value: object) -> None:
        self._recorder.check_room()
        for tries in range(step.retries + 1):
            try:
                update = await self._try_step(key, step, frame, value if step.each or not tries else None)
                break
            except Exception as error:
                if is_full(error):
                    raise
                if tries == step.retries or not is_worth_retrying(error):
                    if isinstance(error, BadOutput):
                        self._recorder.write("retry", key, {"error": ascii(error)[:500], "dropped": [*error.calls]})
                    raise _failure(key, error) from error
                # Where the data was at fault, the same replies would fail the same way.
                afresh = isinstance(error, BadOutput | ValueError | LookupError | TypeError | AssertionError)
                calls = [call for call in frame.effects if call.startswith(f"{key}:")]
                dropped = [
                    call for call in calls if afresh and re.search(r":(model-\w+(#\d+)?|swarm(#\d+)?-finished)$", call)
                ]
                self._recorder.write("retry", key, {"error": ascii(error)[:500], "dropped": dropped})
                self._engine.effects.expect([] if dropped else calls)  # new replies may lead to other effects
                await asyncio.sleep(random.uniform(0, min(step.backoff * 2**tries, MAX_BACKOFF_SECONDS)))
        stored = self.schema.dump_update(f"Step {key}", update)
        self._recorder.save_files(key)
        self._recorder.write("step", key, stored)

    async def _try_step(self, key: str, step: Step, frame: Frame, value: object) -> object:
        """`value` is the item, or a state that no other step holds, or None."""
        engine, elsewhere = self._engine, runs_elsewhere(step)
        if not step.each:
            value = self.schema.plain(frame) if elsewhere else self.schema.load(frame) if value is None else value
        if nest := step.nest:
            inner = Scheduler(engine, self._routes.nested[step.name], f"{key}/")
            try:
                inner.enter(inner.changes(lambda: nest.input(value)))
                return step.function(await inner.run())
            except NovaError as error:
                if not nest.failed or isinstance(error, UsageError):  # which a resume can get past, once it is mended
                    raise
                return nest.failed(error)
        context = Context(engine.link, key).acting_as(step.performer) if step.takes_context else None
        engine.effects.open_step(key)
        try:
            if elsewhere:
                return await engine.placement.call(key, step, None if step.each else self._flow.state, value, context)
            return await call_here(step.function, value, context, step.timeout)
        finally:
            await engine.effects.close_step(key)


def _failure(key: str, error: Exception) -> NovaError:
    if isinstance(error, NovaError) and not isinstance(error, Permanent | ActorLost):
        return error
    return RunFailed(f"Step {key} failed: {type(error).__name__}: {error}")
