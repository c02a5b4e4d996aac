"""A build's agents, arranged in their teams."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from nova_actors.agents.definition import Agent
from nova_actors.teamwork.team import Team
from nova_actors.workflow.context import Context
from nova_ray.agents import DEFAULT_LEAD, load_agents
from nova_ray.cascade.hooks import announce
from nova_ray.cascade.lessons import standing
from nova_ray.cascade.state import Build

T = TypeVar("T")


class Crew:
    """Read anew for each step, since a resume may have raised an agent's limits."""

    def __init__(self, build: Build) -> None:
        self._build = build
        by_record = functools.partial(standing, build.lessons.approaches)
        self.agents = {
            name: agent.model_copy(update={"approaches": tuple(sorted(agent.approaches, key=by_record))})
            for name, agent in load_agents(build.project.folder).items()
        }
        leads = sorted((a for a in self.agents.values() if a.team), key=lambda lead: lead.name != DEFAULT_LEAD)
        self._teams = [
            Team(
                lead,
                [
                    self.agents[name]
                    for name in sorted(lead.team, key=functools.partial(standing, build.lessons.agents))
                ],
            )
            for lead in leads
        ]
        first = self.agents[next(iter(self.agents[DEFAULT_LEAD].team), DEFAULT_LEAD)]
        self.usual = next(iter(first.capabilities), first.name)
        """What a task needs if it does not say."""

    def team_for(self, needs: str) -> Team | None:
        return next((team for team in self._teams if team.able(needs or self.usual)), None)

    def able(self, needs: str) -> Agent:
        """The first agent with a capability, whatever its team; or else the reviewer."""
        return next((agent for agent in self.agents.values() if agent.can(needs)), self.agents["MERCURY"])

    def describe(self) -> str:
        members = {agent.name: agent for team in self._teams for agent in (*team.workers, team.lead)}.values()
        return "\n".join(f"- {', '.join(agent.capabilities) or agent.name}: {agent.role}" for agent in members)

    async def hand(self, context: Context, source: str, target: str, about: str) -> None:
        await announce(context, self._build.hooks, "on_transition", source=source, target=target, about=about)

    async def ask(
        self, context: Context, source: str, agent: Agent, about: str, work: Callable[..., Awaitable[T]], *args: Any
    ) -> T:
        """Hand work to an agent, which does it on its own actor."""
        await self.hand(context, source, agent.name, about)
        return await context.delegate(agent, work, self._build, *args)
