"""The actor that owns the memory stores. It runs where the store is."""

import asyncio
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nova_actors.errors import UsageError
from nova_actors.line import Listening
from nova_memory.errors import MemoryStoreError

if TYPE_CHECKING:
    from nova_actors.memory.store import Memory


class MemoryHost(Listening):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @functools.cached_property
    def _store(self) -> "Memory":
        from nova_actors.memory.store import Memory

        return Memory.open(self._folder, embedder="cached")  # a run contacts no hub that the user did not name

    async def use(self, scopes: list[str], work: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """Call `work(memory, *args)`, with a memory that writes to the first of the scopes and reads them all."""

        def call() -> Any:
            try:
                return work(memory, *args)
            finally:
                memory.library.flush()

        try:
            if not scopes:
                return await asyncio.to_thread(_on_blank, work, args)
            memory = self._store.within(scopes[0], scopes[1:])
            return await asyncio.to_thread(call)
        except MemoryStoreError as error:
            raise UsageError(str(error)) from None


def _on_blank(work: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    from nova_actors.memory.store import Memory

    with tempfile.TemporaryDirectory() as folder, Memory.open(folder, embedder=None) as memory:
        return work(memory, *args)
