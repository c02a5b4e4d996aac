"""Runs the nodes of a Ray graph, each as soon as its inputs are journaled, and none that already is."""

import asyncio
import collections
import contextlib
import copy
import io
import pickle
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.actor import ActorHandle

from nova_actors.errors import RunFailed
from nova_actors.journal.blobs import MemoryBlobs
from nova_actors.journal.types import adapter, dump
from nova_actors.journal.values import Unstorable, Values
from nova_actors.remote import wait_for
from nova_actors.workflow.context import Context


@dataclass
class Node:
    kind: str
    """`value`, `task`, `actor`, `method`, or `item` for one of a method's several results."""
    name: str
    body: Any = None
    returns: Any = Any
    actor: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    arguments: bytes = b""
    needs: list[int] = field(default_factory=list)
    """The nodes among its arguments."""
    after: list[int] = field(default_factory=list)
    """The nodes that only have to come first, such as the previous call on its actor."""
    key: str = ""
    """From its name, arguments and ancestors, never from timing."""


class Walk:
    def __init__(self, nodes: list[Node], context: Context) -> None:
        self._nodes, self._context = nodes, context
        self._journaled: set[str] = set()
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._outputs: dict[int, Any] = {}  # object references, actor handles and input values
        self._users: collections.Counter[int] = collections.Counter()
        self._functions: dict[Any, Any] = {}
        self._started: list[Any] = []
        self._calls: dict[int, list[int]] = collections.defaultdict(list)
        for number, node in enumerate(nodes):
            if node.actor is not None:
                self._calls[node.actor].append(number)

    async def run(self, wanted: list[int]) -> tuple[Any, ...]:
        self._journaled = await self._context.kept()
        needed = self._needed(wanted)
        self._users.update([*wanted, *(other for n in needed if self._runs(n) for other in self._nodes[n].needs)])
        self._tasks = {number: asyncio.create_task(self._produce(number)) for number in sorted(needed)}
        try:
            # One failure lets the branches that do not need it finish.
            if errors := [e for e in await asyncio.gather(*self._tasks.values(), return_exceptions=True) if e]:
                raise errors[0]
            return tuple([await _value_of(self._outputs[number]) for number in wanted])
        finally:
            for actor in self._started:
                ray.kill(actor)

    def _runs(self, number: int) -> bool:
        return self._nodes[number].key not in self._journaled

    def _needed(self, wanted: list[int]) -> set[int]:
        for calls in self._calls.values():
            done = [self._nodes[call].key for call in calls if not self._runs(call)]
            if done and self._runs(calls[-1]) and f"{done[-1]}/state" not in self._journaled:
                self._journaled -= set(done)  # the actor's state could not be stored: only its calls rebuild it
        needed, stack = set(), list(wanted)
        while stack:
            if (number := stack.pop()) not in needed:
                needed.add(number)
                node = self._nodes[number]
                if self._runs(number):
                    stack += [*node.needs, *node.after, *([] if node.actor is None else [node.actor])]
        return needed

    async def _produce(self, number: int) -> None:
        node = self._nodes[number]
        if node.kind == "value":
            self._outputs[number] = node.body
        elif not self._runs(number):
            if self._users[number]:
                self._outputs[number] = ray.put((await self._context.peek(node.key, node.returns))[1])
        else:
            for other in (*node.needs, *node.after, *([] if node.actor is None else [node.actor])):
                await self._tasks[other]
            try:
                self._outputs[number] = await self._execute(number, node)
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", None) or error
                raise RunFailed(f"Node {node.name} failed: {type(cause).__name__}: {cause}") from error
            for other in node.needs:
                self._users[other] -= 1
                if not self._users[other] and self._nodes[other].kind != "actor":
                    del self._outputs[other]  # frees its place in the object store

    async def _execute(self, number: int, node: Node) -> Any:
        reader = pickle.Unpickler(io.BytesIO(node.arguments or pickle.dumps(((), {}))))
        reader.persistent_load = lambda place: self._outputs[node.needs[place]]  # type: ignore[method-assign]
        args, named = reader.load()
        if node.kind == "item":
            return ray.put((await args[0])[node.body])
        if node.kind == "actor":
            return await self._actor(number, node, args, named)
        if node.actor is None:
            if node.body not in self._functions:
                self._functions[node.body] = ray.remote(node.body)
            target = self._functions[node.body]
        else:
            target = getattr(self._outputs[node.actor], node.name)
        reference = target.options(**node.options | {"num_returns": 1}).remote(*args, **named)
        value = await wait_for(reference, force=node.actor is None)
        if node.actor is not None and number != self._calls[node.actor][-1]:
            actor = self._outputs[node.actor]
            if (state := await actor.__ray_call__.remote(_storable_state)) is not None:
                await self._context.keep(f"{node.key}/state", [actor._actor_id.hex(), state])
        await self._context.keep(node.key, value, node.returns)
        return reference

    async def _actor(self, number: int, node: Node, args: Any, named: Any) -> Any:
        """The actor, with the attributes that it had after its last journaled call."""
        actor: Any = node.body
        if not isinstance(actor, ActorHandle):
            actor = ray.remote(node.body).options(**node.options).remote(*args, **named)
            self._started.append(actor)
        if done := [self._nodes[call].key for call in self._calls[number] if not self._runs(call)]:
            was, state = (await self._context.peek(f"{done[-1]}/state"))[1]
            if was != actor._actor_id.hex():
                await actor.__ray_call__.remote(_restore_state, state)
        return actor


async def _value_of(output: Any) -> Any:
    return await output if isinstance(output, ray.ObjectRef) else output


def _storable_state(actor: object) -> dict[str, Any] | None:
    with contextlib.suppress(Unstorable, RecursionError):
        if not hasattr(actor, "__slots__"):
            dump(Values(MemoryBlobs()), vars(actor), adapter(Any))
            return vars(actor)
    return None


def _restore_state(actor: object, state: dict[str, Any]) -> None:
    actor.__dict__ = copy.deepcopy(state)  # a copy, since arrays arrive read-only
