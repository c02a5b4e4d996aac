"""The calls that a step has under way, so that none that is paid for is dropped when the step ends early."""

import asyncio
import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from nova_actors.errors import Halt
from nova_actors.remote import perform

# Blocking effects cannot be stopped. One that outlives its step is joined by the next try, not started again.
_performing: dict[str, asyncio.Future[Any]] = {}


class Activity:
    def __init__(self) -> None:
        self.main: object = None
        """The task or thread of the step itself. What it asks for comes in the same order every time."""
        self._calls: set[asyncio.Future[None]] = set()
        self._ending = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Activity, ()

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        if self._ending:
            raise Halt("interrupted", "A call was made after its step had ended.")
        self._calls.add(finished := asyncio.get_running_loop().create_future())
        try:
            yield
        finally:
            self._calls.remove(finished)
            finished.set_result(None)

    async def finish(self) -> None:
        """Let the calls under way reach the journal, as when a gate in one branch of a `gather` ends the step."""
        self._ending = True
        if self._calls:
            await asyncio.wait(self._calls)


async def perform_once(key: str, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(*args, **options)
    if key not in _performing:
        _performing[key] = asyncio.ensure_future(perform(function, *args, **options))
    await asyncio.wait([_performing[key]])
    return _performing.pop(key).result()
