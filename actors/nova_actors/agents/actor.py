"""The actor behind every agent, and the roster that starts actors on first use."""

import collections
import importlib
import string
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nova_actors.line import Line, line_to
from nova_actors.remote import Actor, Remote, on_node
from nova_cluster.tags import members, preferring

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
        self._placed = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
        self._memory: Remote | None = None

    def agent(self, name: str, level: int) -> Remote:
        if name not in self.agents:
            options = preferring(self._node_for(name))
            self.agents[name] = Remote.start(AgentActor, name, f"{name} (level {level})", **options), level
        return self.agents[name][0]

    def _node_for(self, name: str) -> str:
        """Each agent's actors take the nodes in turn. Ray's own SPREAD can put them all on one."""
        placed = self._placed[name.rstrip(string.digits)]
        nodes = [member.id for member in members() if member.alive and member.runs_agents]
        node = min(nodes, key=lambda node: (placed[node], sum(each[node] for each in self._placed.values())))
        placed[node] += 1
        return node

    def memory(self) -> Line:
        from nova_actors.memory.host import MemoryHost

        self._memory = self._memory or Remote.start(
            MemoryHost, "nova.memory", self.memories, scheduling_strategy=on_node()
        )
        return line_to(self._memory)
