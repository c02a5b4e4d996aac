"""Calls between actors that behave like local ones: errors keep their type, and cancelling reaches across."""

import asyncio
import contextlib
import io
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import ray
from ray import cloudpickle
from ray.actor import ActorHandle

from nova_actors.errors import ActorLost, Halt, NovaError

Outcome = tuple[Any, BaseException | None]

# For users' blocking functions. They mostly wait, so there are many more than cores.
THREADS = ThreadPoolExecutor(max_workers=2048, thread_name_prefix="step")


class Actor:
    """The base of every actor class. Its coroutines are called through `Remote`."""

    async def call(self, method: str, *args: Any) -> Outcome:
        try:
            return await getattr(self, method)(*args), None
        except (Exception, Halt) as error:
            return None, portable(error)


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

    @classmethod
    def start(cls, kind: type[Actor], name: str, *args: Any, **options: Any) -> "Remote":
        options = {"num_cpus": 0, "max_restarts": -1, "max_concurrency": 100_000} | options
        actor: Any = ray.remote(kind)
        return cls(name, actor.options(name=name, **options).remote(*args))

    async def call(self, method: str, *args: Any) -> Any:
        with self._alive():
            return unwrap(await wait_for(self.send(method, *args)))

    def send(self, method: str, *args: Any) -> Any:
        """Start a call without waiting for it."""
        return self.handle.call.remote(method, *args)

    def get(self, sent: Any) -> Any:
        """Block until a call that was sent has finished."""
        with self._alive():
            return unwrap(ray.get(sent))

    @contextlib.contextmanager
    def _alive(self) -> Iterator[None]:
        try:
            yield
        except ray.exceptions.RayActorError:
            raise ActorLost(f"The process of {self.name} died.") from None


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
