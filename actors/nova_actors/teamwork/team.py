"""A lead and its workers: who gets a piece of work, and who gets a message."""

import collections
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from typing import Any

from nova_actors.agents.definition import Agent
from nova_actors.errors import ActorLost, Declined, UsageError
from nova_actors.workflow.context import Context

Work = str | Callable[..., Awaitable[Any]]


class Team:
    def __init__(self, lead: Agent, workers: Sequence[Agent]) -> None:
        self.lead, self.workers = lead, tuple(workers)
        self._load: collections.Counter[str] = collections.Counter()
        if not workers or len({agent.name for agent in workers}) < len(workers):
            raise UsageError(f"The team of {lead.name} needs one or more workers, each with a name of its own.")

    def able(self, needs: str = "") -> list[Agent]:
        """The workers with this capability or name; failing those, the lead if it has it."""
        return [w for w in self.workers if not needs or w.can(needs)] or [self.lead] * self.lead.can(needs)

    @contextlib.asynccontextmanager
    async def engage(self, context: Context, needs: str = "", avoid: Collection[str] = ()) -> AsyncIterator[Agent]:
        """The least busy of the able workers, which counts as busy for the length of the block."""
        able = self._required(needs)
        chosen = min(able, key=lambda agent: (agent.name in avoid, self._load[agent.name]))
        scope = context.scope("assignment")  # load is a matter of timing, so a resume follows the journal
        self._load[chosen.name] += 1
        try:
            name = await scope.first("worker", chosen.name)
            self._load[chosen.name] -= 1
            chosen = next((agent for agent in able if agent.name == name), chosen)
            self._load[chosen.name] += 1
            yield chosen
        finally:
            self._load[chosen.name] -= 1

    async def assign(self, context: Context, work: Work, *args: Any, needs: str = "") -> Any:
        """Have a worker answer a prompt, or run `work(context, *args)`, on its own actor and the lead's budget.

        If it raises `Declined` or its process keeps dying, the work goes to the next one that is able.
        """
        scope, refusals = context.scope("work", self.lead.account), dict[str, str]()
        call = (_answer, work) if isinstance(work, str) else (work, *args)
        for _ in self._required(needs):
            async with self.engage(scope, needs, refusals) as worker:
                try:
                    return await scope.delegate(worker, *call)
                except (Declined, ActorLost) as refusal:
                    refusals[worker.name] = str(refusal)
        raise Declined("No worker took it. " + " ".join(f"{name}: {why}" for name, why in refusals.items()))

    async def send(self, context: Context, message: object, *, to: str = "") -> None:
        """To the members with this name or capability, or else to all but the sender."""
        members = {agent.name: agent for agent in (self.lead, *self.workers)}.values()
        names = [agent.name for agent in members if (agent.can(to) if to else agent != context.agent)]
        await context.send(message, *(names or [agent.name for agent in self._required(to)]))

    def _required(self, needs: str) -> list[Agent]:
        if not (able := self.able(needs)):
            known = sorted({word for agent in self.workers for word in (agent.name, *agent.capabilities)})
            raise UsageError(f"Nobody in the team of {self.lead.name} is or can do {needs!r}. Use: {', '.join(known)}.")
        return able


async def _answer(context: Context, prompt: str) -> str:
    text = (await context.ask(f"{prompt}\n\nIf this is not work for you, answer only DECLINE: and the reason.")).text
    if text.lstrip().startswith("DECLINE:"):
        raise Declined(text.partition(":")[2].strip())
    return text
