"""The gateways of a runtime. Budgets are kept by the owner, so it does not matter how many there are."""

import collections
import itertools
import os
from collections.abc import Sequence
from typing import Any

from nova_actors.calling.gateway import Gateway
from nova_actors.errors import ActorLost
from nova_actors.line import Line
from nova_actors.models.spec import BORROWED, ENDPOINTS, PROVIDER_VARIABLES, ModelSpec
from nova_actors.remote import Remote, named, on_node, this_node
from nova_cluster import tags

NAME = "nova.gateway"


def start_gateways(count: int) -> list[Remote]:
    """The first is on this node. Each holds the keys, so none goes to another node that runs sandboxes."""
    if namespace := os.environ.get(BORROWED):
        return [named(NAME, namespace)]
    env, here = {name: os.environ[name] for name in PROVIDER_VARIABLES if name in os.environ}, this_node()
    others = [node.id for node in tags.members() if node.alive and not node.runs_sandboxes and node.id != here]
    return [
        Remote.start(Gateway, NAME + f"-{number}" * (number > 1), env, scheduling_strategy=on_node(node))
        for number, node in zip(range(1, count + 1), itertools.cycle([here, *others]))
    ]


class Gateways:
    def __init__(self, remotes: Sequence[Remote]) -> None:
        self.first = Line(remotes[0])
        self._lines = [self.first, *map(Line, remotes[1:])]
        self._busy = collections.Counter[Line]()
        self._opened: set[tuple[Line, ModelSpec]] = set()

    async def ready_for(self, model: ModelSpec, *, streams: bool) -> Line:
        """The least busy that can reach the model. What fails here has cost nothing."""
        line = self.first
        if model.provider in ENDPOINTS and not streams:
            self._lines.append(self._lines.pop(0))  # among equals, in turn
            line = min(self._lines, key=self._busy.__getitem__)
        self._busy[line] += 1
        try:
            await line.connect()
            if (line, model) not in self._opened:
                await line.call("open" if line is self.first else "prepare", model)
                self._opened.add((line, model))
            return line
        except Exception:
            if line is self.first:
                raise
            self._drop(line)  # as when the model's server is on the first one's loopback
            return await self.ready_for(model, streams=streams)
        finally:
            self._busy[line] -= 1

    async def send(self, line: Line, *args: Any) -> Any:
        self._busy[line] += 1
        try:
            return await line.call("send", *args)
        except ActorLost:
            self._drop(line)
            raise
        finally:
            self._busy[line] -= 1

    def _drop(self, line: Line) -> None:
        """The first is on the owner's node, where Ray starts it again."""
        self._lines = [other for other in self._lines if other is self.first or other is not line]
