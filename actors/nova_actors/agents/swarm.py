"""Many attempts at one task, spread by a lead over its workers, until one is good enough."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from nova_actors.agents.definition import Agent
from nova_actors.errors import ActorLost, Halt, ModelError, OverLimit, UsageError
from nova_actors.workflow.context import Context

T = TypeVar("T")

MAX_ACTORS_PER_AGENT = 8


@dataclass(frozen=True)
class Attempt:
    number: int
    """From 1."""
    agent: Agent
    approach: str


@dataclass(frozen=True)
class Swarm(Generic[T]):
    task: Callable[[Context, Attempt], Awaitable[T]]
    accept: Callable[[T], bool]
    lead: Agent
    workers: Sequence[Agent]
    attempts: int
    width: int
    """How many attempts run at the same time."""

    async def run(self, context: Context) -> list[T]:
        """The results of the attempts that finished, in that order. An accepted one is the last."""
        lead = await context.actor(self.lead.name)
        scope = context.scope("swarm", self.lead.account)
        # Which attempts finish is a matter of timing, so that is journaled and a second pass follows it.
        mark = scope.key.removeprefix(f"{context.key}:") + "-finished"
        known, numbers = await context.peek(mark)
        finished: dict[int, T] = await lead.call(
            "work", self._lead, scope, numbers if known else range(1, self.attempts + 1)
        )
        if not known:
            await context.keep(mark, numbers := list(finished))
        return [finished[number] for number in numbers if number in finished]

    async def _lead(self, context: Context, numbers: Sequence[int]) -> dict[int, T]:
        turns = asyncio.Semaphore(self.width)
        finished: dict[int, T] = {}
        problems: list[BaseException] = []

        async def follow(number: int) -> None:
            async with turns:
                try:
                    finished[number] = await self._dispatch(context, number)
                except UsageError:
                    raise
                except (ModelError, OverLimit, ActorLost, Halt) as problem:
                    # The others go on: a candidate that is already paid for may still win.
                    problems.append(problem)
                    await context.note(f"attempt {number} stopped", str(getattr(problem, "reason", problem)))
                    return
                if self.accept(finished[number]):
                    for other in set(running) - {asyncio.current_task()}:
                        other.cancel()

        running = [asyncio.create_task(follow(number)) for number in numbers]
        try:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_EXCEPTION)
            for task in done:
                if not task.cancelled():
                    task.result()
        finally:
            for task in running:
                task.cancel()
            await context.close()
        if not any(map(self.accept, finished.values())):
            # Running out of budget, or an outage that stopped every attempt, can be mended and resumed.
            for problem in problems:
                if isinstance(problem, Halt) or not finished:
                    raise problem
        return finished

    async def _dispatch(self, context: Context, number: int) -> T:
        turn, place = divmod(number - 1, len(self.workers))
        agent = self.workers[place]
        approach = agent.approaches[turn % len(agent.approaches)] if agent.approaches else ""
        actors = actor_names(agent, self.width)
        worker = await context.actor(actors[turn % len(actors)])
        own = agent.attempt_account(f"attempt {number} of {context.key}")
        scope = context.scope(f"attempt-{number}", own, sampling=True).acting_as(agent)
        result: T = await worker.call("work", self.task, scope, Attempt(number, agent, approach))
        return result


def actor_names(agent: Agent, width: int) -> list[str]:
    """An actor costs half a second and serves many attempts at once, so there are few of them."""
    count = min(width, os.cpu_count() or 1, MAX_ACTORS_PER_AGENT)
    return [f"{agent.name}-{index + 1}" for index in range(count)]
