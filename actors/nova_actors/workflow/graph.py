"""A workflow as its author writes it: steps, and the edges between them."""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar, Unpack, overload

from pydantic import BaseModel

from nova_actors.agents.definition import Agent
from nova_actors.errors import UsageError
from nova_actors.workflow.outline import to_mermaid

S = TypeVar("S", bound=BaseModel)
T = TypeVar("T", bound=BaseModel)
F = TypeVar("F", bound=Callable[..., Any])
StepRef = str | Callable[..., Any]

MAX_RETRIES = 100


class StepOptions(TypedDict, total=False):
    start: bool
    each: Callable[[Any], Iterable[Any]] | None
    parallel: int
    retries: int
    backoff: float
    timeout: float | None
    agent: Agent | str | None
    resources: Mapping[str, float] | None


@dataclass(frozen=True)
class Nest:
    flow: "Workflow[Any]"
    input: Callable[[Any], Any]
    failed: Callable[[Exception], Any] | None = None
    """Gives the update if the workflow fails. Without it, so does the step."""


@dataclass(frozen=True)
class Step:
    name: str
    function: Callable[..., Any]
    """For a nested workflow, turns its final state into the update."""
    nest: Nest | None = None
    start: bool = False
    each: Callable[[Any], Iterable[Any]] | None = None
    """Gives the items of a fan-out. The step then runs once for each, and takes it in place of the state."""
    parallel: int = 1000
    retries: int = 0
    backoff: float = 0.5
    """The longest wait before the first retry, in seconds. It doubles with each."""
    timeout: float | None = None
    agent: Agent | str | None = None
    resources: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        problems = {
            "its name must be a plain word; give it name=": not re.fullmatch(r"(?!\d+$)[\w-]+", self.name),
            f"retries must be from 0 to {MAX_RETRIES}": not 0 <= self.retries <= MAX_RETRIES,
            "timeout and parallel must be above 0": self.parallel < 1 or not (self.timeout is None or self.timeout > 0),
            "it must take the state, and optionally a context": not 1 <= self._arguments <= 2,
        }
        if problem := next((problem for problem, found in problems.items() if found), None):
            raise UsageError(f"Step {self.name!r}: {problem}.")

    @functools.cached_property
    def _arguments(self) -> int:
        parameters = list(inspect.signature(self.function).parameters.values())
        needed = [p for p in parameters[1:] if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
        return len(parameters[:1] + needed)

    @property
    def takes_context(self) -> bool:
        return self._arguments == 2

    @functools.cached_property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    @functools.cached_property
    def performer(self) -> Agent | None:
        return Agent(name=self.agent) if isinstance(self.agent, str) else self.agent


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    when: Callable[[Any], object] | None = None
    otherwise: bool = False
    max_visits: int | None = None
    label: str = ""

    @property
    def is_unconditional(self) -> bool:
        return not (self.when or self.otherwise or self.max_visits)


class Workflow(Generic[S]):
    def __init__(self, name: str, state: type[S], *, max_steps: int = 1_000_000) -> None:
        if not (isinstance(state, type) and issubclass(state, BaseModel)):
            raise UsageError(f"The state of workflow {name!r} must be a pydantic model class.")
        self.name, self.state, self.max_steps = name, state, max_steps
        self.steps: dict[str, Step] = {}
        self.edges: list[Edge] = []
        module = sys._getframe(1).f_globals
        self.source = {
            "file": (file := module.get("__file__")) and os.path.abspath(file),
            "module": module.get("__name__"),
        }
        """Where the commands find this workflow again."""

    @overload
    def step(self, function: F, /, *, name: str | None = None, **options: Unpack[StepOptions]) -> F: ...
    @overload
    def step(self, /, *, name: str | None = None, **options: Unpack[StepOptions]) -> Callable[[F], F]: ...
    def step(self, function: Any = None, /, *, name: str | None = None, **options: Unpack[StepOptions]) -> Any:
        """Add a function as a step. It takes the state and returns the fields that change."""

        def add(function: F) -> F:
            self._add(Step(name or getattr(function, "__name__", ""), function, **options))
            return function

        return add(function) if function else add

    def nest(
        self,
        flow: "Workflow[T]",
        *,
        input: Callable[[Any], T | Mapping[str, object]],
        output: Callable[[T], Mapping[str, object]],
        name: str | None = None,
        start: bool = False,
        each: Callable[[S], Iterable[Any]] | None = None,
        parallel: int = 1000,
        failed: Callable[[Exception], Mapping[str, object]] | None = None,
    ) -> str:
        """Add a whole workflow as a step. `input` makes its state, and `output` the update from its result."""
        step = Step(name or flow.name, output, Nest(flow, input, failed), start=start, each=each, parallel=parallel)
        self._add(step)
        return step.name

    def edge(
        self,
        source: StepRef,
        target: StepRef,
        *,
        when: Callable[[S], object] | None = None,
        otherwise: bool = False,
        max_visits: int | None = None,
        label: str = "",
    ) -> None:
        """Run `target` after `source`. Several edges from one step run their targets in parallel.

        An `otherwise` edge is taken if no conditional edge from `source` is. An edge with `max_visits`
        is no longer taken once `target` has run that often.
        """
        if max_visits is not None and max_visits < 1:
            raise UsageError(f"max_visits is {max_visits}. Give 1 or more.")
        self.edges.append(Edge(self._name_of(source), self._name_of(target), when, otherwise, max_visits, label))

    def mermaid(self) -> str:
        return to_mermaid(self)

    def _add(self, step: Step) -> None:
        if step.name in self.steps:
            raise UsageError(f"Workflow {self.name!r} already has a step {step.name!r}. Give this one another name=.")
        self.steps[step.name] = step

    def _name_of(self, step: StepRef) -> str:
        if isinstance(step, str):
            return step
        names = [name for name, known in self.steps.items() if known.function is step]
        if len(names) != 1:
            raise UsageError(f"{step!r} is not exactly one step of {self.name!r}. Add it first, or use its name.")
        return names[0]
