from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nova_actors.line import line_to
from nova_actors.remote import Remote


@dataclass(frozen=True)
class Link:
    """The way to a run's owner: direct inside its process, and through Ray once pickled."""

    run_id: str
    name: str
    workspace: Path
    owner: Remote
    with_outside_tools: tuple[str, ...] = ()
    """The agents that have any."""
    effects: object = None

    async def call(self, method: str, *args: Any) -> Any:
        if self.effects:
            return await getattr(self.effects, method)(*args)
        return await line_to(self.owner).call("effect", self.name, method, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self.run_id, self.name, self.workspace, self.owner, self.with_outside_tools)
