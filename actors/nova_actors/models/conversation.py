"""Asks a model until it has used its tools and answered in the form that was wanted."""

import collections
import dataclasses
import functools
import inspect
import typing
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, create_model, with_config
from pydantic_core import to_json
from typing_extensions import TypedDict

from nova_actors.errors import BadOutput, NovaError, ReplyCut, UsageError
from nova_actors.journal.types import adapter, explain
from nova_actors.models.calls import Message, Reply, Request, Tool, ToolCall
from nova_actors.models.output import Output, schema_of
from nova_actors.remote import perform

OUTPUT_TRIES = 3
MAX_REPEATS = 3
MAX_RESULT_CHARS = 100_000

F = TypeVar("F", bound=Callable[..., Any])
Send = Callable[[Request], Awaitable[Reply]]
Effect = Callable[..., Awaitable[Any]]
Oversee = Callable[[ToolCall, bool, Callable[[], Awaitable[str]]], Awaitable[str]]
"""Makes a call if it is allowed. It is told whether the tool reaches beyond the run."""


@with_config(ConfigDict(extra="forbid"))
class AskOptions(TypedDict, total=False):
    system: str
    history: Sequence[Message]
    tools: Sequence[Callable[..., Any]]
    model: object
    max_tokens: PositiveInt
    max_turns: PositiveInt
    temperature: float | None
    repeatable: bool
    similar: bool
    about: str
    on_text: Callable[[str], object] | None


def check_options(options: AskOptions) -> AskOptions:
    """None stands for an option's default."""
    try:
        checked: AskOptions = adapter(AskOptions).validate_python({k: v for k, v in options.items() if v is not None})
    except ValidationError as error:
        raise UsageError(f"Bad option to ask: {explain(error)}.") from None
    return checked


def request_for(prompt: str, system: str, options: AskOptions) -> Request:
    if not isinstance(prompt, str):
        raise UsageError(f"ask needs its prompt as text, not a {type(prompt).__name__}.")
    return Request(
        (*options.get("history", ()), Message("user", prompt.encode(errors="replace").decode())),
        options.get("system", system),
        options.get("max_tokens", 4096),
        options.get("temperature"),
        model=str(model) if (model := options.get("model")) else None,
        cache="similar" if options.get("similar") else "exact" if options.get("repeatable") else None,
        about=options.get("about", prompt if options.get("history") else ""),
    )


def repeatable(function: F) -> F:
    """Marks a tool that is called again on a resume, instead of being answered from the journal.

    That suits one which only changes the memory of its step. It must give the same result each time.
    """
    vars(function)["repeatable"] = True
    return function


@functools.lru_cache(maxsize=256)
def _describe(function: Callable[..., Any], skip: int) -> tuple[Tool, type[BaseModel], bool]:
    hints, parameters = typing.get_type_hints(function, include_extras=True), inspect.signature(function).parameters
    # Under aliases, since a parameter may have a name that a pydantic field may not.
    fields: dict[str, Any] = {
        f"p_{key}": (hints.get(key, Any), Field(... if each.default is each.empty else each.default, alias=key))
        for key, each in list(parameters.items())[skip:]
        if key != "idempotency_key" and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }
    arguments = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
    tool = Tool(function.__name__, inspect.getdoc(function) or "", schema_of(arguments))
    return tool, arguments, "idempotency_key" in parameters


class Function:
    """A Python function as a tool. Its docstring and type hints describe it to the model."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, name = function, getattr(function, "__name__", "")
        if not (name.isidentifier() and name.isascii()):
            raise UsageError(f"A tool needs a plain name, and {function!r} has none. Define it with def.")
        self.repeatable = getattr(function, "repeatable", False)
        self.is_risky = name in ("remember", "edit_core")  # which carry what an agent was told into later runs
        unbound = (function.__func__, 1) if inspect.ismethod(function) else (function, 0)
        self.tool, self._arguments, self._takes_key = _describe(*unbound)

    async def run(self, arguments: str, idempotency_key: str) -> str:
        """The result as text. So is a failure, which the model may be able to work around."""
        try:
            given = {key.removeprefix("p_"): value for key, value in self._arguments.model_validate_json(arguments)}
        except ValidationError as error:
            return f"Error: bad arguments: {explain(error)}"
        given |= {"idempotency_key": idempotency_key} if self._takes_key else {}
        try:
            result = await perform(self._function, **given)
            text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        except NovaError:
            raise
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}"
        return _bounded(text)


@dataclasses.dataclass(frozen=True)
class Described:
    """A tool that comes with its own schema, and journals its own calls."""

    tool: Tool
    call: Callable[[dict[str, Any]], Awaitable[str]]
    repeatable = is_risky = True

    async def run(self, arguments: str, idempotency_key: str) -> str:
        try:
            given = adapter(dict[str, Any]).validate_json(arguments or "{}")
        except ValidationError as error:
            return f"Error: bad arguments: {explain(error)}"
        return _bounded(await self.call(given))


def _bounded(text: str) -> str:
    if len(text) > MAX_RESULT_CHARS:
        return f"Error: the result has {len(text):,} characters, over the {MAX_RESULT_CHARS:,} allowed. Ask for less."
    return text.encode(errors="replace").decode()


async def converse(
    send: Send,
    effect: Effect,
    oversee: Oversee,
    request: Request,
    kind: Any,
    tools: Sequence[Function | Described],
    max_turns: int,
) -> Any:
    """The value of the type `kind`, or without one the last `Reply`."""
    functions = {function.tool.name: function for function in tools}
    if output := kind and Output(kind):
        request = dataclasses.replace(request, schema=output.schema)
    if functions:
        request = dataclasses.replace(request, tools=tuple(function.tool for function in functions.values()))
    rounds: collections.Counter[str] = collections.Counter()
    failures = 0
    for _ in range(max_turns):
        reply = await send(request)
        if reply.cut and not output:
            raise ReplyCut(reply.model, reply.cut, reply.text)
        if reply.calls and not reply.cut:
            results = await _use_tools(reply.calls, functions, effect, oversee)
            rounds[seen := repr([(m.answers and (m.answers.name, m.answers.arguments), m.text) for m in results])] += 1
            if rounds[seen] >= MAX_REPEATS:
                raise BadOutput(
                    f"{reply.model} was stopped: it called {reply.calls[0].name} {MAX_REPEATS} times alike."
                )
            turn = (Message("assistant", reply.text, reply.calls), *results)
        elif not output:
            return reply
        else:
            try:
                if reply.cut:
                    raise ValueError(f"it was cut off, as {reply.cut}. Keep it shorter")
                return output.read(reply.text)
            except ValueError as problem:
                if (failures := failures + 1) == OUTPUT_TRIES:
                    name = getattr(kind, "__name__", kind)
                    raise BadOutput(f"{reply.model} gave no valid {name} in {OUTPUT_TRIES} tries: {problem}.") from None
                said = "(cut off)" if reply.cut else reply.text
                turn = (
                    Message("assistant", said),
                    Message("user", f"That answer is not valid: {problem}. Answer again."),
                )
        request = dataclasses.replace(request, messages=(*request.messages, *turn))
    raise BadOutput(f"The model had not answered after {max_turns} turns. Raise max_turns, or narrow the task.")


async def _use_tools(
    calls: Sequence[ToolCall], functions: dict[str, Function | Described], effect: Effect, oversee: Oversee
) -> list[Message]:
    results = []
    for call in calls:  # in order: one may depend on what another does
        if (function := functions.get(call.name)) and function.repeatable:
            text = await oversee(call, function.is_risky, functools.partial(function.run, call.arguments, ""))
        elif function:
            text = await oversee(
                call, True, functools.partial(effect, f"tool {call.name}", function.run, call.arguments)
            )
        else:
            text = f"Error: there is no tool {call.name!r}. The tools are: {', '.join(functions) or 'none'}."
        results.append(Message("tool", text, answers=call))
    return results
