"""What a step can do that must not be done twice: call a model, run code, cause an effect, ask a person."""

import asyncio
import collections
import dataclasses
import functools
import inspect
import itertools
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from nova_actors.agents.definition import Agent
from nova_actors.budget.ledger import Account
from nova_actors.errors import Rejected, UsageError
from nova_actors.journal.values import digest
from nova_actors.models.calls import Reply, Request
from nova_actors.models.spec import ModelSpec
from nova_actors.remote import THREADS, Remote
from nova_actors.workflow.types import AS_STORED, adapter, returned_by
from nova_sandbox.jobs import Execution, Job, Limits

T = TypeVar("T")


@dataclass(frozen=True)
class Link:
    """The way to a run's owner: direct inside its process, and through Ray once pickled."""

    run_id: str
    name: str
    workspace: Path
    owner: Remote
    effects: object = None

    async def call(self, method: str, *args: Any) -> Any:
        if self.effects:
            return await getattr(self.effects, method)(*args)
        return await self.owner.call("effect", self.name, method, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self.run_id, self.name, self.workspace, self.owner)


def whole(execution: Execution) -> Execution:
    return execution


@dataclass(frozen=True)
class Context:
    """Calls are told apart by what they ask for, so their order and timing do not matter to a resume."""

    _link: Link
    key: str
    """The path of this work in the run. It is the same on every resume."""
    _accounts: tuple[Account, ...] = ()
    _system: str = ""
    _uses: collections.Counter[str] = field(default_factory=collections.Counter)
    _under_way: set[str] = field(default_factory=set)

    @property
    def run_id(self) -> str:
        return self._link.run_id

    @property
    def workspace(self) -> Path:
        """The run's own folder, on the owner's machine. Its files are journaled with each step and effect."""
        self._link.workspace.mkdir(exist_ok=True)
        return self._link.workspace

    async def ask(self, request: str | Request) -> Reply:
        """Call the run's model within its budget. A resumed run gets the journaled reply."""
        request = Request(request, self._system) if isinstance(request, str) else request
        reply: Reply = await self._link.call("ask", self._next(f"model-{digest(request)}"), self._accounts, request)
        return reply

    async def run_python(self, source: str, *, timeout: float = 60, files: dict[str, bytes] | None = None) -> Execution:
        """Run code in a fresh sandbox."""
        return await self.execute(Job("python", (source,), files=files or {}, limits=Limits(seconds=timeout)))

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
        key = f"{self.key.partition(':')[0]}:sandbox-{digest(job, workspace, repeat, read.__name__)}"
        result: T = await self._link.call("execute", key, job, workspace, read, returned_by(read))
        return result

    async def effect(
        self, name: str, function: Callable[..., Any], /, *args: Any, returns: Any = None, **options: Any
    ) -> Any:
        """Call `function(*args, **options)` once, and journal its result.

        A crash during the call repeats it. A function with a parameter `idempotency_key` gets one that
        is the same each time, for the other side to drop the repeat by.
        """
        identity = f"{name}-{digest(*args, *itertools.chain(*sorted(options.items())))}"
        if identity in self._under_way:
            raise UsageError(f"Two effects {name!r} run at once in {self.key}. Give them different names or arguments.")
        key, kind = self._next(identity), returns or returned_by(function)
        self._under_way.add(identity)
        try:
            found, value = await self._link.call("recall", key, kind)
            if not found:
                if _takes_key(function):
                    salt = await self._link.call("salt")
                    options.setdefault("idempotency_key", str(uuid.uuid5(uuid.NAMESPACE_OID, f"{salt}/{key}")))
                value = await _perform(functools.partial(function, *args, **options))
                await self._link.call("record", key, value, kind)
            return value
        finally:
            self._under_way.remove(identity)

    async def gate(self, question: str, *, details: str = "", answer: Any = None) -> Any:
        """Wait for a person, with no process alive meanwhile. Raises `Rejected` if they say no.

        Returns their input, of the type `answer`, or without one their comment. The step then runs again
        from its top, so whatever it does before the gate belongs in an effect.
        """
        asked = {"question": question, "details": details, "answer": answer and adapter(answer).json_schema()}
        decision = await self._link.call("gate", self._next(f"gate-{digest(question, details)}"), asked)
        if not decision["approved"]:
            raise Rejected(question, decision["comment"])
        return adapter(answer).validate_python(decision["value"], **AS_STORED) if answer else decision["comment"]

    async def note(self, name: str, data: object) -> None:
        """Tell those who watch the run. A later note of the same name replaces this one."""
        await self._link.call("note", name, data)

    async def peek(self, name: str, kind: Any = Any) -> tuple[bool, Any]:
        """Whether `keep` has journaled a value under this name, and the value."""
        found: tuple[bool, Any] = await self._link.call("peek", f"{self.key}:{name}", kind)
        return found

    async def keep(self, name: str, value: object, kind: Any = Any) -> None:
        await self._link.call("record", f"{self.key}:{name}", value, kind)

    async def kept(self) -> set[str]:
        """The names under which values are journaled, without loading them."""
        names: set[str] = await self._link.call("names_under", f"{self.key}:")
        return names

    async def store(self, content: bytes) -> str:
        stored: str = await self._link.call("store", content)
        return stored

    async def load(self, stored: str) -> bytes:
        content: bytes = await self._link.call("load", stored)
        return content

    async def settings(self) -> tuple[ModelSpec, int]:
        """The run's model and its budget in tokens."""
        settings: tuple[ModelSpec, int] = await self._link.call("settings")
        return settings

    async def actor(self, name: str) -> Remote:
        remote: Remote = await self._link.call("actor", name)
        return remote

    def acting_as(self, agent: Agent | None) -> "Context":
        """This context with an agent's prompt and budget."""
        if not agent:
            return self
        return dataclasses.replace(
            self, _accounts=tuple(dict.fromkeys([*self._accounts, agent.account])), _system=agent.prompt
        )

    def scope(self, name: str, *accounts: Account) -> "Context":
        """A context for a part of this work, whose calls are also charged to `accounts`."""
        return Context(self._link, self._next(name), tuple(dict.fromkeys([*self._accounts, *accounts])), self._system)

    async def close(self) -> None:
        """Stop this work's calls. Once this returns, all of them are settled and no more can start."""
        await self._link.call("close", self.key)

    def _next(self, name: str) -> str:
        self._uses[name] += 1
        return f"{self.key}:{name}" + (f"#{self._uses[name]}" if self._uses[name] > 1 else "")


class BlockingContext:
    """The context of a step that is a plain function: the same methods, with no `await`."""

    def __init__(self, context: Context, loop: asyncio.AbstractEventLoop) -> None:
        self._context, self._loop = context, loop

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._context, name)
        if not inspect.iscoroutinefunction(method):
            return method
        return lambda *args, **options: asyncio.run_coroutine_threadsafe(method(*args, **options), self._loop).result()


def _takes_key(function: Callable[..., Any]) -> bool:
    try:
        return "idempotency_key" in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return False


async def _perform(call: Callable[[], Any]) -> Any:
    value = (
        call() if inspect.iscoroutinefunction(call) else await asyncio.get_running_loop().run_in_executor(THREADS, call)
    )
    return await value if inspect.isawaitable(value) else value
