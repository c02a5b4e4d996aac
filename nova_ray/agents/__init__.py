"""Agent definitions: the files here, with a project's own in `.nova/agents` laid over them."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nova_actors.agents.definition import Agent
from nova_actors.errors import UsageError
from nova_actors.workflow.types import explain
from nova_ray.settings import read_toml


def load_agents(project: Path) -> dict[str, Agent]:
    fields: dict[str, dict[str, Any]] = {}
    agents = {}
    for folder in (Path(__file__).parent, project / ".nova" / "agents"):
        for path in sorted(folder.glob("*.[tT][oO][mM][lL]")):
            name = path.stem.upper()
            fields[name] = fields.get(name, {}) | read_toml(path) | {"name": name}
            try:
                agents[name] = Agent(**fields[name])
            except ValidationError as error:
                raise UsageError(f"{path} is not a valid agent: {explain(error)}.") from None
    return agents


def load_team(project: Path, lead: str) -> tuple[Agent, list[Agent]]:
    agents = load_agents(project)
    team = [name.upper() for name in agents[lead].team]
    if not team or not agents.keys() >= set(team):
        raise UsageError(f"The team of {lead} is {team}. List one or more of: {', '.join(agents)}.")
    return agents[lead], [agents[name] for name in team]
