"""The actors that an owner's runs share. Each is started on first use."""

import collections
import string
from pathlib import Path

from nova_actors.agents.actor import AgentActor
from nova_actors.calling.dispatch import Traffic
from nova_actors.line import Line, line_to
from nova_actors.memory.host import MemoryHost
from nova_actors.remote import Remote, on_node
from nova_actors.sandboxes import Sandboxes
from nova_cluster.tags import members, preferring


class Roster:
    def __init__(self, traffic: Traffic, sandboxes: Sandboxes, memories: Path) -> None:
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
        self._memory = self._memory or Remote.start(
            MemoryHost, "nova.memory", self.memories, scheduling_strategy=on_node()
        )
        return line_to(self._memory)
