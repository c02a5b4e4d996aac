"""The actor behind every agent."""

import collections
import importlib
from collections.abc import Awaitable, Callable
from typing import Any

from nova_actors.remote import Actor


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
