"""The context as a plain function sees it."""

import asyncio
import inspect
import threading
from typing import Any

from nova_actors.workflow.context import Context, calling_thread


class BlockingContext:
    """The context of a step that is a plain function: the same methods, with no `await`."""

    def __init__(self, context: Context, loop: asyncio.AbstractEventLoop) -> None:
        self._context, self._loop = context, loop

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._context, name)
        if not callable(method):
            return method

        def call(*args: Any, **options: Any) -> Any:
            calling_thread.set(threading.get_ident())
            if inspect.iscoroutine(result := method(*args, **options)):
                return asyncio.run_coroutine_threadsafe(result, self._loop).result()
            return BlockingContext(result, self._loop) if isinstance(result, Context) else result

        return call
