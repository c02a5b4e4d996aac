"""What a step can do that must not be done twice: call a model, run code, cause an effect."""

import asyncio
import collections
import hashlib
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nova_actors.budget.ledger import Account
from nova_actors.models.calls import Reply, Request
from nova_actors.models.spec import ModelSpec
from nova_actors.remote import Remote
from nova_sandbox.jobs import Execution, Job

T = TypeVar("T")


@dataclass(frozen=True)
class Link:
    """The way to a run's owner: direct inside its process, and through Ray once pickled."""

    run_id: str
    owner: Remote
    effects: object = None

    async def call(self, method: str, *args: Any) -> Any:
        if self.effects:
            return await getattr(self.effects, method)(*args)
        return await self.owner.call("effect", self.run_id, method, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self.run_id, self.owner)


def whole(execution: Execution) -> Execution:
    return execution


@dataclass(frozen=True)
class Context:
    _link: Link
    key: str
    """The path of this work in the run. It is the same on every resume."""
    _accounts: tuple[Account, ...] = ()
    _uses: collections.Counter[str] = field(default_factory=collections.Counter)

    @property
    def run_id(self) -> str:
        return self._link.run_id

    async def ask(self, request: str | Request) -> Reply:
        """Call the run's model within its budget. A resumed run gets the journaled reply."""
        request = Request(request) if isinstance(request, str) else request
        key = self._next(f"model-{_digest(request)}")
        reply: Reply = await self._link.call("ask", key, self._accounts, request)
        return reply

    async def execute(
        self,
        job: Job,
        *,
        workspace: str | None = None,
        repeat: int = 0,
        read: Callable[[Execution], T] = whole,  # type: ignore[assignment]
    ) -> T:
        """Run a job in a sandbox, and journal what `read` makes of it.

        Within a step the same job runs once, however many ask for it, unless `repeat` differs.
        """
        key = f"{self.key.partition(':')[0]}:sandbox-{_digest((job, workspace, repeat, read.__name__))}"
        result: T = await self._link.call("execute", key, job, workspace, read, _returns(read))
        return result

    async def effect(self, name: str, function: Callable[[], Any]) -> Any:
        """Call `function` once, and journal its result."""
        key, kind = self._next(name), _returns(function)
        found, value = await self._link.call("recall", key, kind)
        if not found:
            value = await (function() if inspect.iscoroutinefunction(function) else asyncio.to_thread(function))
            await self._link.call("record", key, value, kind)
        return value

    async def note(self, name: str, data: object) -> None:
        """Tell those who watch the run. A later note of the same name replaces this one."""
        await self._link.call("note", name, data)

    async def store(self, content: bytes) -> str:
        digest: str = await self._link.call("store", content)
        return digest

    async def load(self, digest: str) -> bytes:
        content: bytes = await self._link.call("load", digest)
        return content

    async def settings(self) -> tuple[ModelSpec, int]:
        """The run's model and its budget in tokens."""
        settings: tuple[ModelSpec, int] = await self._link.call("settings")
        return settings

    async def actor(self, name: str) -> Remote:
        remote: Remote = await self._link.call("actor", name)
        return remote

    def scope(self, name: str, *accounts: Account) -> "Context":
        """A context for a part of this work, whose calls are also charged to `accounts`."""
        new = [account for account in accounts if account not in self._accounts]
        return Context(self._link, self._next(name), (*self._accounts, *new))

    async def close(self) -> None:
        """Stop this work's calls. Once this returns, all of them are settled and no more can start."""
        await self._link.call("close", self.key)

    def _next(self, name: str) -> str:
        self._uses[name] += 1
        return f"{self.key}:{name}" + (f"#{self._uses[name]}" if self._uses[name] > 1 else "")


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _returns(function: Callable[..., Any]) -> Any:
    return typing.get_type_hints(function).get("return", Any) if inspect.isroutine(function) else Any
