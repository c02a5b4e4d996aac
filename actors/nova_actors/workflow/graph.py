"""A workflow: steps, the edges between them, and which steps come next."""

import functools
import graphlib
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from pydantic import BaseModel

from nova_actors.errors import UsageError

S = TypeVar("S", bound=BaseModel)
F = TypeVar("F", bound=Callable[..., Any])
StepRef = str | Callable[..., Any]


@dataclass(frozen=True)
class Step:
    name: str
    function: Callable[..., Any]
    start: bool

    @functools.cached_property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    @functools.cached_property
    def takes_context(self) -> bool:
        parameters = list(inspect.signature(self.function).parameters.values())
        return len(parameters) > 1 and parameters[1].default is inspect.Parameter.empty


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    when: Callable[[Any], object] | None


class Workflow(Generic[S]):
    def __init__(self, name: str, state: type[S]) -> None:
        if not (isinstance(state, type) and issubclass(state, BaseModel)):
            raise UsageError(f"The state of workflow {name!r} must be a pydantic model class.")
        self.name, self.state = name, state
        self.steps: dict[str, Step] = {}
        self.edges: list[Edge] = []

    @overload
    def step(self, function: F, /) -> F: ...
    @overload
    def step(self, /, *, start: bool = False, name: str | None = None) -> Callable[[F], F]: ...
    def step(self, function: Any = None, /, *, start: bool = False, name: str | None = None) -> Any:
        """Add a function as a step. It takes the state and returns the fields that change."""

        def add(function: F) -> F:
            step = Step(name or function.__name__, function, start)
            if not re.fullmatch(r"[\w-]+", step.name) or step.name in self.steps:
                raise UsageError(f"{step.name!r} is taken, or is not a plain word. Give the step another name=.")
            self.steps[step.name] = step
            return function

        return add(function) if function else add

    def edge(self, source: StepRef, target: StepRef, *, when: Callable[[S], object] | None = None) -> None:
        """Run `target` after `source`. Several edges from one step run their targets in parallel."""
        self.edges.append(Edge(self._name_of(source), self._name_of(target), when))

    def _name_of(self, step: StepRef) -> str:
        if isinstance(step, str):
            return step
        names = [name for name, known in self.steps.items() if known.function is step]
        if len(names) != 1:
            raise UsageError(f"{step!r} is not exactly one step of {self.name!r}. Add it first, or use its name.")
        return names[0]


class Routes:
    """A checked graph. A step that several branches lead to waits until none of them can still reach it."""

    def __init__(self, flow: Workflow[Any]) -> None:
        self.start = [name for name, step in flow.steps.items() if step.start]
        self._declared = {name: place for place, name in enumerate(flow.steps)}
        self._out: dict[str, list[Edge]] = {name: [] for name in flow.steps}
        for edge in flow.edges:
            for name in {edge.source, edge.target} - flow.steps.keys():
                raise UsageError(f"An edge of {flow.name!r} names {name!r}, which is not one of its steps.")
            self._out[edge.source].append(edge)
        self._check(flow)
        self._finish_order = {name: place for place, name in enumerate(self._walk(self.start))}
        self._reach = functools.cache(lambda name: frozenset(self._walk([name])))

    def after(self, finished: list[str], held: list[str], state: object) -> tuple[list[str], list[str]]:
        """The next wave, and the steps that wait beyond it."""
        taken = [edge for name in finished for edge in self._out[name] if not edge.when or edge.when(state)]
        return self.split({*held, *(edge.target for edge in taken)})

    def split(self, reached: Iterable[str]) -> tuple[list[str], list[str]]:
        names = sorted(reached, key=self._declared.__getitem__)
        if len(names) < 2:
            return names, []
        waiting = {later for name in names for later in self._ahead_of(name)}
        return [name for name in names if name not in waiting], [name for name in names if name in waiting]

    def _ahead_of(self, name: str) -> set[str]:
        """The steps that must wait for `name`. Within a loop, those before the edge that closes it."""
        forward = self._walk([name], lambda edge: self._finish_order[edge.target] < self._finish_order[edge.source])
        beyond = {other for other in self._reach(name) if name not in self._reach(other)}
        return (set(forward) | beyond) - {name}

    def _walk(self, roots: list[str], follow: Callable[[Edge], bool] = lambda edge: True) -> list[str]:
        """The steps that `roots` lead to, in the order that a depth-first walk leaves them."""
        seen: set[str] = set()
        left: list[str] = []
        stack = [(name, False) for name in reversed(roots)]
        while stack:
            name, leaving = stack.pop()
            if leaving:
                left.append(name)
            elif name not in seen:
                seen.add(name)
                stack += [
                    (name, True),
                    *((edge.target, False) for edge in reversed(self._out[name]) if follow(edge)),
                ]
        return left

    def _check(self, flow: Workflow[Any]) -> None:
        if not self.start:
            raise UsageError(f"Workflow {flow.name!r} has no first step. Mark one with start=True.")
        if unreached := flow.steps.keys() - self._walk(self.start):
            raise UsageError(f"No edge leads to {', '.join(sorted(unreached))} in {flow.name!r}. Add one.")
        always = {name: [edge.target for edge in edges if not edge.when] for name, edges in self._out.items()}
        try:
            graphlib.TopologicalSorter(always).prepare()
        except graphlib.CycleError as cycle:
            loop = " -> ".join(reversed(cycle.args[1]))
            raise UsageError(f"The loop {loop} never ends. Give one of its edges a when=.") from None
