"""Calls between actors that behave like local ones: errors keep their type, and cancelling reaches across."""

import asyncio
import contextlib
import functools
import inspect
import io
import os
import re
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import ray
from ray import cloudpickle
from ray.actor import ActorHandle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from nova_actors.errors import ActorLost, Halt, NovaError, UsageError

Outcome = tuple[Any, BaseException | None]

RESTART_SECONDS = 120  # Ray takes about a minute to give up on a node that is cut off

# For users' blocking functions. They mostly wait, so there are many more than cores.
THREADS = ThreadPoolExecutor(max_workers=2048, thread_name_prefix="step")


class Actor:
    """The base of every actor class. Its coroutines are called through `Remote`."""

    _watched = False

    async def call(self, method: str, *args: Any) -> Outcome:
        if not self._watched:
            self._watched = True
            threading.Thread(target=_die_with, args=[threading.current_thread()], daemon=True).start()
        try:
            return await getattr(self, method)(*args), None
        except (Exception, Halt) as error:
            return None, portable(error)

    async def ping(self) -> None:
        """Answers once the actor is up."""


def _die_with(loop_thread: threading.Thread) -> None:
    """`sys.exit` in a stray task ends the event loop. Ray would leave the actor alive, answering nothing."""
    loop_thread.join()
    os._exit(1)


class _Pickler(cloudpickle.CloudPickler):
    def reducer_override(self, value: Any) -> Any:
        # A pydantic model that is defined in a function remembers all of that function's variables.
        if type(value).__name__ == "_PydanticWeakRef":
            return type(value), (None,)
        return super().reducer_override(value)  # type: ignore[no-untyped-call]


def pickled(value: object) -> bytes:
    """For sending code to another process. Nothing pickled is ever stored."""
    _Pickler(buffer := io.BytesIO()).dump(value)  # type: ignore[no-untyped-call]
    return buffer.getvalue()


def portable(error: BaseException) -> BaseException:
    """The error in a form that survives pickling, with its traceback as a note."""
    if isinstance(error, NovaError | Halt):
        return error
    trace = "".join(traceback.format_exception(error))
    try:
        copy: BaseException = cloudpickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.__notes__ = [trace]
    return copy


@dataclass(frozen=True)
class Remote:
    name: str
    handle: "ActorHandle[Any]"
    namespace: str | None = None

    @classmethod
    def start(cls, kind: type[Actor], name: str, *args: Any, **options: Any) -> "Remote":
        options = {"num_cpus": 0, "max_restarts": -1, "max_concurrency": 100_000} | options
        actor: Any = ray.remote(kind)
        return cls(name, actor.options(name=name, **options).remote(*args))

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name, self.namespace)  # a handle takes longer to pickle than a call takes

    async def call(self, method: str, *args: Any) -> Any:
        with self._alive():
            return unwrap(await wait_for(self.send(method, *args)))

    async def work(self, run_id: str, key: str, task: Callable[..., Any], *args: Any) -> Any:
        """Give an agent work. Ray's dashboard lists it under the name of its step."""
        # With no run id or visit in it: Ray's metrics keep a series for each name, for as long as the node lives.
        named_call: Any = self.handle.call.options(name=re.sub(r"#\d+|\[\d+\]", "", key.partition(":")[0]))
        with self._alive():
            return unwrap(await wait_for(named_call.remote("work", f"{run_id} {key}", task, *args)))

    async def restarted(self) -> None:
        """Wait for Ray to start the actor again. Meanwhile calls fail at once."""
        deadline = time.monotonic() + RESTART_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(ActorLost):
                return await self.call("ping")  # type: ignore[no-any-return]
            await asyncio.sleep(0.1)

    def send(self, method: str, *args: Any) -> Any:
        """Start a call without waiting for it."""
        return self.handle.call.remote(method, *args)

    def get(self, sent: Any, timeout: float | None = None) -> Any:
        """Block until a call that was sent has finished."""
        if not ray.is_initialized():
            raise UsageError("The runtime is closed. Use its runs inside the `with nova.connect()` block.")
        with self._alive():
            return unwrap(ray.get(sent, timeout=timeout))

    @contextlib.contextmanager
    def _alive(self) -> Iterator[None]:
        try:
            yield
        except (ray.exceptions.RayActorError, ray.exceptions.ActorUnschedulableError):
            raise ActorLost(f"The process of {self.name} died.") from None


def this_node() -> str:
    node: str = ray.get_runtime_context().get_node_id()
    return node


def on_node(node: str | None = None) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node or this_node(), soft=False)


@functools.cache
def named(name: str, namespace: str | None) -> Remote:
    try:
        return Remote(name, ray.get_actor(name, namespace), namespace)
    except ValueError:
        raise ActorLost(f"The process of {name} died.") from None


async def perform(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call a user's function, be it blocking or async."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **options)
    call = functools.partial(function, *args, **options)
    value = await asyncio.get_running_loop().run_in_executor(THREADS, _blocking, call)
    return await value if inspect.isawaitable(value) else value


def _blocking(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except StopIteration as error:  # a future cannot carry this one, and would never finish
        raise RuntimeError("it raised StopIteration") from error
    except SystemExit as leaving:
        raise RuntimeError(f"it called sys.exit({leaving.code!r})") from None


async def wait_for(reference: Any, *, force: bool = False) -> Any:
    """Cancelling the wait cancels the work. With `force`, by ending its process."""
    try:
        return await reference
    except asyncio.CancelledError:
        ray.cancel(reference, force=force, recursive=False)
        raise


def unwrap(outcome: Outcome) -> Any:
    value, error = outcome
    if error:
        raise error
    return value
