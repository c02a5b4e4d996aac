"""The actor behind every agent, and the roster that starts actors on first use."""

import collections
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
        self._in_hand = collections.Counter[str]()

    def __repr__(self) -> str:
        return self._title  # what the dashboard and the logs show

    async def work(self, label: str, task: Callable[..., Awaitable[Any]], *args: Any) -> Any:
        """The label is a run's id, and then the place in it."""
        self._in_hand[label] += 1
        try:
            return await task(*args)
        finally:
            self._in_hand[label] -= 1
            if not self._in_hand[label]:
                del self._in_hand[label]

    async def in_hand(self) -> list[str]:
        return list(self._in_hand)

    async def load(self, modules: list[str]) -> None:
        for name in modules:
            importlib.import_module(name)


class Roster:
    def __init__(self, traffic: "Traffic", sandboxes: "Sandboxes", memories: Path) -> None:
        self.traffic, self.sandboxes, self.memories = traffic, sandboxes, memories
        self.agents: dict[str, tuple[Remote, int]] = {}
        self._memory: Remote | None = None

    def agent(self, name: str, level: int) -> Remote:
        if name not in self.agents:
            options = {"scheduling_strategy": "SPREAD", "label_selector": OFF_SANDBOX_NODES}
            self.agents[name] = Remote.start(AgentActor, name, f"{name} (level {level})", **options), level
        return self.agents[name][0]

    def memory(self) -> Line:
        from nova_actors.memory.host import MemoryHost

        self._memory = self._memory or Remote.start(
            MemoryHost, "nova.memory", self.memories, scheduling_strategy=on_node()
        )
        return line_to(self._memory)
