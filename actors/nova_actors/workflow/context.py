"""What a step can do that must not be done twice: call a model, run code, cause an effect, ask a person."""

import asyncio
import collections
import contextvars
import dataclasses
import functools
import inspect
import itertools
import typing
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from nova_actors.agents.definition import Agent
from nova_actors.agents.letter import Letter
from nova_actors.budget.caller import Caller
from nova_actors.errors import ActorLost, Rejected, UsageError
from nova_actors.journal.ledger import Account
from nova_actors.journal.types import AS_STORED, adapter, explain, returned_by
from nova_actors.journal.values import digest
from nova_actors.memory import tools as memory
from nova_actors.models.calls import Reply, Request
from nova_actors.models.conversation import AskOptions, check_options, request_for
from nova_actors.models.spec import ModelSpec
from nova_actors.workflow.activity import Activity, perform_once
from nova_actors.workflow.asking import Asking
from nova_actors.workflow.link import Link
from nova_memory.entries import Entry
from nova_sandbox.jobs import Execution, Job, Limits

T = TypeVar("T")

MAX_RESTARTS = 1

calling_thread = contextvars.ContextVar("thread", default=0)  # the one that a blocking step made its call from


async def together(*work: Awaitable[T]) -> list[T]:
    """As `asyncio.gather`, but a failure lets the others finish first, so that what they paid for is journaled."""
    results = await asyncio.gather(*work, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise errors[0]
    return typing.cast(list[T], results)


def whole(execution: Execution) -> Execution:
    return execution


@dataclass(frozen=True)
class Context:
    """Calls are told apart by what they ask for, so their order and timing do not matter to a resume."""

    _link: Link
    key: str
    """The path of this work in the run. It is the same on every resume."""
    _caller: Caller = field(default_factory=Caller)
    activity: Activity = field(default_factory=Activity)
    _uses: collections.Counter[str] = field(default_factory=collections.Counter)
    _under_way: set[str] = field(default_factory=set)

    @property
    def run_id(self) -> str:
        return self._link.run_id

    @property
    def agent(self) -> Agent | None:
        return self._caller.agent

    @property
    def workspace(self) -> Path:
        """The run's own folder, on the owner's machine. Its files are journaled with each step and effect."""
        self._link.workspace.mkdir(exist_ok=True)
        return self._link.workspace

    @overload
    async def ask(self, prompt: str | Request, *, output: type[T], **options: Unpack[AskOptions]) -> T: ...
    @overload
    async def ask(self, prompt: str | Request, *, output: None = None, **options: Unpack[AskOptions]) -> Reply: ...
    async def ask(self, prompt: str | Request, *, output: Any = None, **options: Unpack[AskOptions]) -> Any:
        """Call a model within the budget, for text or for a value of the type `output`. Every turn is journaled."""
        agent, options = self._caller.agent, check_options(options)
        own = agent.tools if agent else ()
        tools = options.get("tools", [*filter(callable, own), *memory.MemoryTools(self).named(own)])
        request = prompt if isinstance(prompt, Request) else request_for(prompt, agent.prompt if agent else "", options)
        asking = Asking(
            link=self._link,
            step=self.key.partition(":")[0],
            caller=self._caller,
            activity=self.activity,
            next_key=self._next,
            effect=functools.partial(self._effect, False, options={}, returns=None),
            gate=functools.partial(self._gate, answer=None, in_order=False),
            on_text=options.get("on_text"),
        )
        return await asking.answer(request, output, tools, options.get("max_turns", 12))

    async def remember(self, text: str, *, pool: str | None = None, **fields: Any) -> str:
        """Store a memory for this agent alone, or in a pool that it was granted. A plain step's go to the project's."""
        key = self._next(f"remember-{digest(text, pool, fields)}")
        unique = f"mem_{digest(await self._link.call('salt'), key)[:16]}"  # so that a repeat after a crash is dropped
        given = {"text": text, "id": unique, **fields}
        stored: Entry | None = await self._link.call("use_memory", key, self.agent, pool, memory.add, (given,))
        return stored.id if stored else unique

    async def recall(self, query: str, k: int = 10, **options: Any) -> list[Entry]:
        """As `Memory.recall`, over this agent's memories and its pools. The result is journaled."""
        return await self.use_memory(memory.find, query, k, options)

    async def use_memory(self, work: Callable[..., T], *args: Any, pool: str | None = None) -> T:
        """Call `work(memory, *args)` once, on the memory actor."""
        key = self._next(f"memory-{digest(work.__name__, pool, *args)}")
        result: T = await self._link.call("use_memory", key, self.agent, pool, work, args)
        return result

    async def choose_model(self, failed: str | None = None) -> str:
        """A model for work that will be verified, by what has succeeded before. After a failure, a stronger one."""
        model: str = await self._link.call("choose_model", self._next("routing-choice"), self._caller, failed)
        return model

    async def report_outcome(self, model: str, verified: bool) -> None:
        await self._link.call("report_outcome", self._next("routing-outcome"), self._caller, model, verified)

    async def run_python(
        self, source: str, *, timeout: float = 60, files: dict[str, bytes] | None = None, tier: str = "auto"
    ) -> Execution:
        """Run code in a fresh sandbox."""
        return await self.execute(
            Job("python", (source,), files=files or {}, limits=Limits(seconds=timeout), tier=tier)
        )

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
        key = f"{self.key.partition(':')[0]}:sandbox-{digest(job, workspace, repeat, read.__name__, self._caller.name)}"
        result: T = await self._link.call("execute", key, job, workspace, self.agent, read, returned_by(read))
        return result

    async def sandbox_obstacle(self, job: Job) -> str:
        """Why a job could not run on its tier, or nothing."""
        reason: str = await self._link.call("sandbox_obstacle", self._next(f"obstacle-{job.tier}"), job, self.agent)
        return reason

    async def effect(
        self, name: str, function: Callable[..., Any], /, *args: Any, returns: Any = None, **options: Any
    ) -> Any:
        """Call `function(*args, **options)` once, and journal its result.

        A crash during the call repeats it. A function with a parameter `idempotency_key` gets one that
        is the same each time, for the other side to drop the repeat by.
        """
        return await self._effect(self._in_order(), name, function, args, options, returns)

    async def _effect(
        self,
        in_order: bool,
        name: str,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        options: dict[str, Any],
        returns: Any,
    ) -> Any:
        identity = f"{name}-{digest(*args, *itertools.chain(*sorted(options.items())))}"
        if identity in self._under_way:
            raise UsageError(f"Two effects {name!r} run at once in {self.key}. Give them different names or arguments.")
        key, kind = self._next(identity), returns or returned_by(function)
        self._under_way.add(identity)
        try:
            with self.activity.call():
                found, value = await self._link.call("recall", key, kind, in_order)
                if not found:
                    unique = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{await self._link.call('salt')}/{key}"))
                    options = {"idempotency_key": unique} | options if _takes_key(function) else options
                    value = await perform_once(unique, function, *args, **options)
                    await self._link.call("record", key, value, kind)
                return value
        finally:
            self._under_way.remove(identity)

    def _in_order(self) -> bool:
        return self.activity.main in (asyncio.current_task(), calling_thread.get())

    async def gate(self, question: str, *, details: str = "", answer: Any = None) -> Any:
        """Wait for a person, with no process alive meanwhile. Raises `Rejected` if they say no.

        Returns their input, of the type `answer`, or without one their comment. The step then runs again
        from its top, so whatever it does before the gate belongs in an effect.
        """
        return await self._gate(question, details, answer, self._in_order())

    async def _gate(self, question: str, details: str, answer: Any, in_order: bool) -> Any:
        asked = {"question": question, "details": details, "answer": answer and adapter(answer).json_schema()}
        while True:
            key = self._next(f"gate-{digest(question, details)}")
            decision = await self._link.call("gate", key, asked, in_order)
            if not decision["approved"]:
                raise Rejected(question, decision["comment"])
            try:
                return (
                    adapter(answer).validate_python(decision["value"], **AS_STORED) if answer else decision["comment"]
                )
            except ValueError as error:  # by a rule that the answer's JSON Schema could not state
                asked["details"] = f"{details}\nThe last answer was not valid: {explain(error)}.".strip()

    async def send(self, message: object, *to: str) -> None:
        """Leave a message for each of the named agents. It is delivered once, and after all that were sent before."""
        await self._link.call("send", self._next(f"send-{digest(message, to)}"), self._caller.name, [*to], message)

    async def receive(self, kind: type[T], *, wait: float = 0) -> list[Letter[T]]:
        """This agent's unread messages of a type, in order. With none, it waits up to `wait` seconds for one."""
        if not self.agent:
            raise UsageError("Only an agent has messages. Give the step an agent=, or use context.delegate.")
        key = self._next(f"receive-{kind.__name__}")
        letters: list[Letter[T]] = await self._link.call("receive", key, self.agent.name, kind, wait)
        return letters

    async def count(self, name: str, amounts: dict[str, int]) -> collections.Counter[str]:
        """Add to counters that all of the run's agents share, and get their totals."""
        return collections.Counter(await self._link.call("count", self._next("count"), name, amounts))

    async def delegate(self, agent: Agent, work: Callable[..., Awaitable[T]], /, *args: Any) -> T:
        """Run `work(context, *args)` as an agent, on its actor. If that dies, the work resumes from the journal."""
        return await self.scope(agent.name).acting_as(agent).run_on(agent.name, agent.level, work, *args)

    async def run_on(self, actor: str, level: int, work: Callable[..., Awaitable[T]], /, *args: Any) -> T:
        """As `delegate`, with this very context, which must be a fresh scope."""
        remote, deaths = await self._link.call("actor", actor, level), 0
        while True:
            try:
                result: T = await remote.work(self.run_id, self.key, work, self, *args)
                return result
            except ActorLost:
                if (deaths := deaths + 1) > MAX_RESTARTS:
                    raise
                await remote.restarted()

    async def forbid(self, what: str) -> None:
        """Halt the run for an action that the settings forbid."""
        await self._link.call("forbid", self.key, self._caller.name, what)

    async def oversight(self) -> tuple[dict[str, str], list[str]]:
        """The approval classes as they are set now, and what suspect text the run's agents have read."""
        found: tuple[dict[str, str], list[str]] = await self._link.call("oversight")
        return found

    async def note(self, name: str, data: object) -> None:
        """Tell those who watch the run. A later note of the same name replaces this one."""
        await self._link.call("note", name, data)

    async def show(self, text: str) -> None:
        """Let those who wait for the run see an answer as it grows. This is not journaled."""
        await self._link.call("show", text)

    async def peek(self, name: str, kind: Any = Any) -> tuple[bool, Any]:
        """Whether `keep` has journaled a value under this name, and the value."""
        found: tuple[bool, Any] = await self._link.call("peek", f"{self.key}:{name}", kind)
        return found

    async def keep(self, name: str, value: object, kind: Any = Any) -> None:
        await self._link.call("record", f"{self.key}:{name}", value, kind)

    async def first(self, name: str, value: T) -> T:
        """The value that was first given under this name, on whichever resume."""
        known, kept = await self.peek(name)
        if not known:
            await self.keep(name, kept := value)
        return typing.cast(T, kept)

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

    async def spec_of(self, model: str) -> ModelSpec:
        """A local model's size is known only where its file is."""
        spec = ModelSpec.parse(model)
        return await self._link.call("spec_of", model) if spec.provider == "local" and spec.name else spec

    def acting_as(self, agent: Agent | None) -> "Context":
        """This context with an agent's prompt, model class and limits."""
        if not agent:
            return self
        return dataclasses.replace(self, _caller=dataclasses.replace(self._caller.under(agent.account), agent=agent))

    def scope(self, name: str, *accounts: Account, sampling: bool = False) -> "Context":
        """A context for a part of this work, whose calls are also charged to `accounts`."""
        caller = dataclasses.replace(self._caller.under(*accounts), sampling=sampling or self._caller.sampling)
        return Context(self._link, self._next(name), caller, self.activity)

    def capped(self, name: str, tokens: int) -> "Context":
        """A scope with a ceiling that is its alone."""
        scope = self.scope(name)
        return dataclasses.replace(scope, _caller=scope._caller.under(Account(f"{name} {scope.key}", tokens)))

    async def close(self) -> None:
        """Stop this work's calls. Once this returns, all of them are settled and no more can start."""
        await self._link.call("close", self.key)

    def _next(self, name: str) -> str:
        self._uses[name] += 1
        return self.last(name)

    def last(self, name: str) -> str:
        """The key of the latest scope of this name."""
        return f"{self.key}:{name}" + (f"#{self._uses[name]}" if self._uses[name] > 1 else "")


def _takes_key(function: Callable[..., Any]) -> bool:
    try:
        return "idempotency_key" in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return False
