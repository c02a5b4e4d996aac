"""The actor behind every agent, and the roster that starts actors on first use."""

import importlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nova_actors.line import Line, line_to
from nova_actors.remote import Actor, Remote, on_node
from nova_cluster.tags import OFF_SANDBOX_NODES

if TYPE_CHECKING:
    from nova_actors.models.dispatch import Traffic
    from nova_actors.sandboxes import Sandboxes


class AgentActor(Actor):
    def __init__(self, title: str) -> None:
        self._title = title

    def __repr__(self) -> str:
        return self._title  # what the dashboard and the logs show

    async def work(self, task: Callable[..., Awaitable[Any]], *args: Any) -> Any:
        return await task(*args)

    async def load(self, modules: list[str]) -> None:
        for name in modules:
            importlib.import_module(name)


class Roster:
    def __init__(self, traffic: "Traffic", sandboxes: "Sandboxes", memories: Path) -> None:
        self.traffic, self.sandboxes, self.memories = traffic, sandboxes, memories
        self._started: dict[str, Remote] = {}

    def agent(self, name: str, level: int) -> Remote:
        if name not in self._started:
            options = {"scheduling_strategy": "SPREAD", "label_selector": OFF_SANDBOX_NODES}
            self._started[name] = Remote.start(AgentActor, name, f"{name} (level {level})", **options)
        return self._started[name]

    def memory(self) -> Line:
        from nova_actors.memory.host import MemoryHost

        name = "nova.memory"
        if name not in self._started:
            self._started[name] = Remote.start(MemoryHost, name, self.memories, scheduling_strategy=on_node())
        return line_to(self._started[name])
