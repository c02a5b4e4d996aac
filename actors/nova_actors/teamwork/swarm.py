"""Many attempts at one task, spread by a lead over its workers, until the results are good enough."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import ray

from nova_actors.agents.definition import Agent
from nova_actors.errors import ActorLost, Halt, ModelError, OverLimit, UsageError
from nova_actors.journal.ledger import UNCAPPED
from nova_actors.remote import perform
from nova_actors.workflow.context import Context

T = TypeVar("T")

MAX_ACTORS_PER_AGENT = 16
MAX_ATTEMPTS = 10_000
LEAST_GRACE_SECONDS = 1


@dataclass(frozen=True)
class Attempt:
    number: int
    """From 1."""
    agent: Agent
    approach: str
    swarm: str = ""

    @property
    def name(self) -> str:
        """Its account in the budget, and its note."""
        return attempt_name(self.number, self.swarm)

    async def tell(self, context: Context, doing: str, **more: object) -> None:
        await context.note(self.name, {"number": self.number, "agent": self.agent.name, "doing": doing} | more)


def attempt_name(number: int | None, swarm: str) -> str:
    return f"attempt {number} of {swarm}"


async def name_winner(context: Context, number: int | None, because: str) -> None:
    """Of the swarm that last ran in this context."""
    await context.note(f"won {attempt_name(number, context.last('swarm'))}", because)


@dataclass(frozen=True)
class Swarm(Generic[T]):
    task: Callable[[Context, Attempt], Awaitable[T]]
    good: Callable[[T], bool]
    enough: Callable[[list[T]], bool]
    """Whether to cancel the rest at once."""
    lead: Agent
    workers: Sequence[Agent]
    attempts: int
    width: int
    """How many attempts run at the same time."""
    patient: bool = True
    """If not, a good result leaves the others a grace of half the time that it took."""

    async def run(self, context: Context) -> list[T]:
        """The results of the attempts that finished, in that order."""
        scope = context.scope("swarm", self.lead.account)
        # Which attempts finish is a matter of timing, so that is journaled and a second pass follows it.
        mark = scope.key.removeprefix(f"{context.key}:") + "-finished"
        known, numbers = await context.peek(mark)
        finished = await scope.run_on(self.lead.name, self.lead.level, self._lead, numbers if known else None)
        if not known:
            await context.keep(mark, numbers := list(finished))
        return [finished[number] for number in numbers if number in finished]

    async def _lead(self, context: Context, settled: list[int] | None) -> dict[int, T]:
        turns, started = asyncio.Semaphore(self.width), time.monotonic()
        finished: dict[int, T] = {}
        problems: list[BaseException] = []
        actors = {agent.name: actor_names(agent, self.width) for agent in self.workers}

        def stop() -> None:
            for other in set(running) - {asyncio.current_task()}:
                other.cancel()

        async def follow(number: int) -> None:
            attempt, actor = self._place(number, context.key, actors)
            async with turns:
                try:
                    scope = context.scope(
                        f"attempt-{number}", attempt.agent.attempt_account(attempt.name), sampling=True
                    )
                    scope = scope.acting_as(attempt.agent)
                    finished[number] = await scope.run_on(actor, attempt.agent.level, self.task, attempt)
                except UsageError:
                    raise
                except (ModelError, OverLimit, ActorLost, Halt) as problem:
                    # The others go on: a candidate that is already paid for may still win.
                    problems.append(problem)
                    await context.note(f"stopped {attempt.name}", str(getattr(problem, "reason", problem)))
                    return
                if settled is None and self.enough(list(finished.values())):
                    stop()
                elif settled is None and not self.patient and self.good(finished[number]):
                    asyncio.get_running_loop().call_later(
                        max((time.monotonic() - started) / 2, LEAST_GRACE_SECONDS), stop
                    )

        running = [asyncio.create_task(follow(number)) for number in settled or range(1, self.attempts + 1)]
        try:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_EXCEPTION)
            for task in done:
                if not task.cancelled():
                    task.result()
        finally:
            stop()
            await context.close()
        if not any(map(self.good, finished.values())):
            # Running out of budget, or an outage that stopped every attempt, can be mended and resumed.
            for problem in problems:
                if isinstance(problem, Halt) or all(result is None for result in finished.values()):
                    raise problem
        return finished

    def _place(self, number: int, swarm: str, actors: dict[str, list[str]]) -> tuple[Attempt, str]:
        turn, place = divmod(number - 1, len(self.workers))
        agent = self.workers[place]
        approach = agent.approaches[turn % len(agent.approaches)] if agent.approaches else ""
        return Attempt(number, agent, approach, swarm), actors[agent.name][turn % len(actors[agent.name])]


def actor_names(agent: Agent, width: int) -> list[str]:
    """An actor costs half a second and serves many attempts at once, so there are few of them."""
    count = min(width, int(ray.cluster_resources().get("CPU", 1)), MAX_ACTORS_PER_AGENT)
    return [f"{agent.name}-{index + 1}" for index in range(count)]


@dataclass(frozen=True)
class Scored:
    value: Any
    score: float
    attempt: int
    agent: str


async def swarm(
    context: Context,
    task: str | Callable[[Context, Attempt], Awaitable[Any]],
    score: Callable[[Any], float | Awaitable[float]],
    *,
    attempts: int = 8,
    enough: float = math.inf,
    agents: Sequence[Agent] = (),
    budget: int = 2_000_000,
) -> list[Scored]:
    """Try a prompt or function many times, and give the results, the best first. A score of `enough` stops the rest."""
    if not 1 <= attempts <= MAX_ATTEMPTS:
        raise UsageError(f"A swarm takes 1 to {MAX_ATTEMPTS:,} attempts, not {attempts}.")

    async def run(context: Context, attempt: Attempt) -> Scored:
        if isinstance(task, str):
            value = (await context.ask(f"{task}\n\n{attempt.approach}".strip())).text
        else:
            value = await task(context, attempt)
        points = await context.effect("score", rate, value)  # a scorer may be slow, or give another number next time
        await attempt.tell(context, f"scored {points:g}", finished=True)
        return Scored(value, points, attempt.number, attempt.agent.name)

    async def rate(value: Any) -> float:
        points = float(await perform(score, value))
        return -math.inf if math.isnan(points) else points

    def good(result: Scored) -> bool:
        return result.score >= enough

    workers = agents or [context.agent or Agent(name="worker", budget=UNCAPPED)]
    width = min(attempts, (await context.settings())[0].concurrency)
    scope = context.capped("scored", budget)
    lead = Agent(name="lead", budget=UNCAPPED)
    results = await Swarm(run, good, lambda results: good(results[-1]), lead, workers, attempts, width).run(scope)
    if results := sorted(results, key=lambda result: (-result.score, result.attempt)):
        await name_winner(scope, results[0].attempt, f"no score of {len(results)} is higher")
    return results
