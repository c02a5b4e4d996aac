"""Runs a step's function where it belongs: in the owner, on an agent, or in a Ray task."""

import asyncio
import collections
import functools
import inspect
import math
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

import ray
from pydantic import BaseModel
from ray import cloudpickle

from nova_actors.errors import ActorLost, Halt
from nova_actors.journal.types import AS_STORED
from nova_actors.remote import Outcome, Remote, perform, portable, unwrap, wait_for
from nova_actors.workflow.blocking import BlockingContext
from nova_actors.workflow.context import Context
from nova_actors.workflow.graph import Step
from nova_actors.workflow.roster import Roster
from nova_cluster.tags import OFF_SANDBOX_NODES

KILLABLE = {"CPU": 0.25}  # bounds the processes that a fan-out of steps with a timeout can start
KNOWN_ALIVE_SECONDS = 0.05  # spares a chain of quick steps the check


def runs_in_task(step: Step) -> bool:
    """A blocking function can be stopped at its timeout only by ending its process."""
    return bool(step.resources or (step.timeout and not step.is_async))


def runs_elsewhere(step: Step) -> bool:
    return bool(step.agent) or runs_in_task(step)


async def call_here(function: Callable[..., Any], value: object, context: Context | None, timeout: float | None) -> Any:
    if not timeout:
        return await _call(function, value, context)
    try:
        async with asyncio.timeout(timeout) as limit:
            return await _call(function, value, context)
    except TimeoutError as error:
        raise _timed_out(timeout) if limit.expired() else error from None


async def _call(function: Callable[..., Any], value: object, context: Context | None) -> Any:
    try:
        if not context:
            return await perform(function, value)
        try:
            if inspect.iscoroutinefunction(function):
                context.activity.main = asyncio.current_task()
                return await function(value, context)
            return await perform(_call_blocking, function, value, context, asyncio.get_running_loop())
        except (Exception, Halt):
            await context.activity.finish()
            raise
    except SystemExit as leaving:
        raise RuntimeError(f"it called sys.exit({leaving.code!r})") from None


def _call_blocking(
    function: Callable[..., Any], value: object, context: Context, loop: asyncio.AbstractEventLoop
) -> Any:
    context.activity.main = threading.get_ident()
    return function(value, BlockingContext(context, loop))


class Placement:
    def __init__(self, run_id: str, roster: Roster) -> None:
        self._run_id, self._roster = run_id, roster
        self._shipped: dict[int, bytes] = {}
        self._answered: dict[str, float] = {}
        self._checking = collections.defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def call(
        self, key: str, step: Step, model: type[BaseModel] | None, value: object, context: Context | None
    ) -> Any:
        """With `model`, `value` is the state as plain data: pickling a class takes longer than the call."""
        if id(step) not in self._shipped:
            self._shipped[id(step)] = cloudpickle.dumps((step.function, model))
        args = self._shipped[id(step)], value, context, step.timeout
        if step.performer and not runs_in_task(step):
            return await self._call_agent(self._roster.agent(step.performer.name, step.performer.level), key, args)
        resources = dict(step.resources or KILLABLE)
        options = {"num_cpus": resources.pop("CPU", 0), "num_gpus": resources.pop("GPU", 0)}
        options |= {"memory": resources.pop("memory")} if "memory" in resources else {}
        started = time.monotonic()
        try:
            return unwrap(
                await wait_for(_TASK.options(name=step.name, resources=resources, **options).remote(*args), force=True)
            )
        except ray.exceptions.WorkerCrashedError:
            if step.timeout and time.monotonic() - started >= step.timeout:
                raise _timed_out(step.timeout) from None
            raise ActorLost(f"The process that ran step {step.name} died.") from None

    async def _call_agent(self, actor: Remote, key: str, args: tuple[Any, ...]) -> Any:
        """An actor that died before the step began has not failed it, so the step waits for its restart."""
        async with self._checking[actor.name]:
            if time.monotonic() - self._answered.get(actor.name, -math.inf) > KNOWN_ALIVE_SECONDS:
                await actor.restarted()
                self._answered[actor.name] = time.monotonic()
        try:
            result = await actor.work(self._run_id, key, _call_shipped, *args)
        except ActorLost:
            self._answered.pop(actor.name, None)
            raise
        self._answered[actor.name] = time.monotonic()
        return result


_unpack = functools.lru_cache(maxsize=256)(cloudpickle.loads)


async def _call_shipped(code: bytes, value: object, context: Context | None, timeout: float | None) -> Any:
    function, model = _unpack(code)
    return await call_here(function, model.model_validate(value, **AS_STORED) if model else value, context, timeout)


def _task(code: bytes, value: object, context: Context | None, timeout: float | None) -> Outcome:
    _unpack(code)  # imports do not count against the timeout
    signal.setitimer(signal.ITIMER_REAL, timeout or 0)  # the kernel ends this process; Ray ends its children
    try:
        return asyncio.run(_call_shipped(code, value, context, None)), None
    except (Exception, Halt) as error:
        return None, portable(error)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


# Ray's own retries would run a step that is not allowed any.
_TASK: Any = ray.remote(max_retries=0, label_selector=OFF_SANDBOX_NODES)(_task)


def _timed_out(seconds: float) -> TimeoutError:
    return TimeoutError(f"it ran past its timeout of {seconds:g} s")
