"""Agent definitions: the files here, with a project's own in `.nova/agents` laid over them."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nova_actors.agents.definition import Agent
from nova_actors.errors import UsageError
from nova_actors.journal.types import explain
from nova_actors.memory import tools
from nova_actors.models.spec import ModelSpec
from nova_ray.settings import find_project, read_toml

TOOLS = ("search", "read", "outline", "references", "affected", "diff", "edit", "rename", "test", "run", *tools.NAMES)
DEFAULT_LEAD = "JUPITER"


def load_agents(project: str | Path | None = None) -> dict[str, Agent]:
    """By name, from level 0 down. A worker that no team lists joins JUPITER's."""
    fields: dict[str, dict[str, Any]] = {}
    agents = {}
    for folder in (Path(__file__).parent, Path(project or find_project(), ".nova", "agents")):
        for path in sorted(folder.glob("*.[tT][oO][mM][lL]")):
            name = path.stem.upper()
            fields[name] = fields.get(name, {"tools": TOOLS}) | read_toml(path) | {"name": name}
            try:
                agent = Agent(**fields[name])
            except ValidationError as error:
                raise UsageError(f"{path} is not a valid agent: {explain(error)}.") from None
            if unknown := [tool for tool in agent.tools if tool not in TOOLS]:
                raise UsageError(f"{path} names a tool {unknown[0]!r}. The tools are {', '.join(TOOLS)}.")
            agents[name] = agent.model_copy(update={"team": tuple(dict.fromkeys(map(str.upper, agent.team)))})
    for agent in agents.values():
        if unknown := [name for name in agent.team if name not in agents]:
            raise UsageError(f"The team of {agent.name} has {unknown[0]}. List some of: {', '.join(agents)}.")
    listed = {name for agent in agents.values() for name in agent.team}
    new = [name for name in agents if name not in listed and not Path(__file__).with_name(f"{name}.toml").exists()]
    team = (*agents[DEFAULT_LEAD].team, *(name for name in new if agents[name].level == 3))
    agents[DEFAULT_LEAD] = agents[DEFAULT_LEAD].model_copy(update={"team": team})
    return dict(sorted(agents.items(), key=lambda named: named[1].level))


def agent_named(agents: dict[str, Agent], name: str) -> Agent:
    if name.upper() not in agents:
        raise UsageError(
            f"There is no agent {name!r}. Use one of {', '.join(agents)}, or add .nova/agents/{name}.toml."
        )
    return agents[name.upper()]


def usual_actors(project: Path, model: ModelSpec, attempts: int | None = None) -> dict[str, int]:
    """Those that most builds need, with their levels."""
    from nova_actors.teamwork.swarm import actor_names

    lead, (worker, *_) = load_team(project, DEFAULT_LEAD)
    names = actor_names(worker, min(attempts or model.concurrency, model.concurrency))
    return {lead.name: lead.level} | dict.fromkeys(names, worker.level)


def load_team(project: Path, lead: str) -> tuple[Agent, list[Agent]]:
    agents = load_agents(project)
    if not agents[lead].team:
        raise UsageError(f"{lead} has no team. In its file, list one or more of: {', '.join(agents)}.")
    return agents[lead], [agents[name] for name in agents[lead].team]
