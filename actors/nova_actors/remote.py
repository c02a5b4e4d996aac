"""Calls between actors that behave like local ones: errors keep their type, and cancelling reaches across."""

import asyncio
import contextlib
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ray
from ray import cloudpickle
from ray.actor import ActorHandle

from nova_actors.errors import Halt, NovaError

Outcome = tuple[Any, BaseException | None]


class ActorLost(NovaError):
    """The process of an actor died during a call."""


class Actor:
    """The base of every actor class. Its coroutines are called through `Remote`."""

    async def call(self, method: str, *args: Any) -> Outcome:
        try:
            return await getattr(self, method)(*args), None
        except (Exception, Halt) as error:
            return None, portable(error)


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
        reference = self.send(method, *args)
        try:
            with self._alive():
                return unwrap(await reference)
        except asyncio.CancelledError:
            ray.cancel(reference, recursive=False)
            raise

    def call_blocking(self, method: str, *args: Any) -> Any:
        with self._alive():
            return unwrap(ray.get(self.send(method, *args)))

    def send(self, method: str, *args: Any) -> Any:
        """Start a call without waiting for it."""
        return self.handle.call.options(name=f"{self.name}.{method}").remote(method, *args)

    @contextlib.contextmanager
    def _alive(self) -> Iterator[None]:
        try:
            yield
        except ray.exceptions.RayActorError:
            raise ActorLost(f"The process of {self.name} died.") from None


def unwrap(outcome: Outcome) -> Any:
    value, error = outcome
    if error:
        raise error
    return value
