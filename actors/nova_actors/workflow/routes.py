"""Checks a workflow's graph, and works out which steps come next."""

import functools
import graphlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from nova_actors.errors import RunFailed, UsageError
from nova_actors.journal.progress import Frame
from nova_actors.workflow.state import reducers_of

if TYPE_CHECKING:
    from nova_actors.workflow.graph import Edge, Workflow

MAX_NESTING = 32


class Routes:
    """A step that several branches lead to waits until none of them can still reach it."""

    def __init__(self, flow: "Workflow[Any]", depth: int = 0) -> None:
        self.flow = flow
        self.start = [name for name, step in flow.steps.items() if step.start]
        self._declared = {name: place for place, name in enumerate(flow.steps)}
        self._out: dict[str, list[Edge]] = {name: [] for name in flow.steps}
        for edge in flow.edges:
            if unknown := [name for name in (edge.source, edge.target) if name not in flow.steps]:
                raise UsageError(f"An edge of {flow.name!r} names {unknown[0]!r}, which is not one of its steps.")
            self._out[edge.source].append(edge)
        self._finish_order = {name: place for place, name in enumerate(self._walk(self.start))}
        self._check(depth)
        self.nested = {name: Routes(step.nest.flow, depth + 1) for name, step in flow.steps.items() if step.nest}
        self._reach = functools.cache(lambda name: frozenset(self._walk([name])))
        self._ahead = functools.cache(self._ahead_of)

    def after(self, frame: Frame, state: object) -> tuple[list[str], list[str]]:
        """The next wave, and the steps that wait beyond it."""
        reached = set(frame.held)
        for name in frame.ready:
            taken = [edge for edge in self._out[name] if not edge.otherwise and _is_open(edge, frame, state)]
            if all(edge.is_unconditional for edge in taken):
                taken += [edge for edge in self._out[name] if edge.otherwise and _is_open(edge, frame, state)]
            reached.update(edge.target for edge in taken)
        return self.split(reached)

    def split(self, reached: Iterable[str]) -> tuple[list[str], list[str]]:
        names = sorted(reached, key=self._declared.__getitem__)
        if len(names) < 2:
            return names, []
        waiting = {later for name in names for later in self._ahead(name)}
        return [name for name in names if name not in waiting], [name for name in names if name in waiting]

    def _ahead_of(self, name: str) -> set[str]:
        """The steps that must wait for `name`. Within a loop, those before the edge that closes it."""
        forward = set(
            self._walk([name], lambda edge: self._finish_order[edge.target] < self._finish_order[edge.source])
        )
        beyond = {other for other in self._reach(name) - forward if name not in self._reach(other)}
        return (forward | beyond) - {name}

    def _walk(self, roots: list[str], follow: Callable[["Edge"], bool] = lambda edge: True) -> list[str]:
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
                stack += [(name, True), *((edge.target, False) for edge in reversed(self._out[name]) if follow(edge))]
        return left

    def _check(self, depth: int) -> None:
        name = self.flow.name
        reducers_of(self.flow.state)
        if depth > MAX_NESTING:
            raise UsageError(f"Workflow {name!r} is nested over {MAX_NESTING} deep, or in itself. Use a loop instead.")
        if not self.start:
            raise UsageError(f"Workflow {name!r} has no first step. Mark one with start=True.")
        if unreached := self._declared.keys() - self._finish_order.keys():
            raise UsageError(f"No edge leads to {', '.join(sorted(unreached))} in {name!r}. Add one.")
        always = {step: [edge.target for edge in edges if edge.is_unconditional] for step, edges in self._out.items()}
        try:
            graphlib.TopologicalSorter(always).prepare()
        except graphlib.CycleError as cycle:
            loop = " -> ".join(reversed(cycle.args[1]))
            raise UsageError(f"The loop {loop} never ends. Give one of its edges a when or max_visits.") from None


def _is_open(edge: "Edge", frame: Frame, state: object) -> bool:
    if edge.max_visits and frame.visits.get(edge.target, 0) >= edge.max_visits:
        return False
    try:
        return not edge.when or bool(edge.when(state))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise RunFailed(f"The condition from {edge.source} to {edge.target} failed: {cause}") from error
