"""The actor behind every agent, and the roster that starts actors on first use."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nova_actors.line import Line, line_to
from nova_actors.remote import Actor, Remote, on_this_node
from nova_actors.sandbox_host import SandboxHost

if TYPE_CHECKING:
    from nova_actors.models.dispatch import Traffic


class AgentActor(Actor):
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name  # what the dashboard and the logs show

    async def work(self, task: Callable[..., Awaitable[Any]], *args: Any) -> Any:
        return await task(*args)


class Roster:
    def __init__(self, traffic: "Traffic", memories: Path) -> None:
        self.traffic, self.memories = traffic, memories
        self._started: dict[str, Remote] = {}

    def agent(self, name: str) -> Remote:
        if name not in self._started:
            self._started[name] = Remote.start(AgentActor, name, name, scheduling_strategy="SPREAD")
        return self._started[name]

    def sandbox(self) -> Line:
        name = "nova.sandbox"
        if name not in self._started:
            self._started[name] = Remote.start(SandboxHost, name, resources={"sandbox": 1})
        return line_to(self._started[name])

    def memory(self) -> Line:
        from nova_actors.memory.host import MemoryHost

        name = "nova.memory"
        if name not in self._started:
            self._started[name] = Remote.start(MemoryHost, name, self.memories, scheduling_strategy=on_this_node())
        return line_to(self._started[name])
