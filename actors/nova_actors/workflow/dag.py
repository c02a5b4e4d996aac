"""Turns a graph built with Ray's own `.bind()` into a workflow."""

import collections
import io
import itertools
from typing import Any

from pydantic import ConfigDict, create_model
from ray import cloudpickle
from ray.actor import ActorHandle
from ray.dag import ClassMethodNode, ClassNode, DAGNode, FunctionNode, InputAttributeNode, InputNode, MultiOutputNode

from nova_actors.errors import UsageError
from nova_actors.journal.types import returned_by
from nova_actors.journal.values import digest
from nova_actors.workflow.context import Context
from nova_actors.workflow.dag_walk import Node, Walk
from nova_actors.workflow.graph import Workflow


def to_workflow(root: DAGNode, given: Any) -> tuple[Workflow[Any], dict[str, str]]:
    """The workflow and its initial state. It leaves a value for each output in the field `results`."""
    outputs = list(root.get_args()) if isinstance(root, MultiOutputNode) else [root]
    nodes, wanted = Flattening(given).run(outputs)
    if any(nodes[number].kind == "actor" for number in wanted):
        raise UsageError("A graph cannot end in an actor. Bind one of its methods.")
    results: Any = tuple[*(nodes[number].returns for number in wanted)] | None  # type: ignore[misc]
    config = ConfigDict(arbitrary_types_allowed=True)
    flow = Workflow("ray-dag", create_model("Dag", __config__=config, graph=(str, ...), results=(results, None)))
    flow.source = {}

    @flow.step(start=True, name="nodes")
    async def run_nodes(state: Any, context: Context) -> dict[str, Any]:
        return {"results": await Walk(nodes, context).run(wanted)}

    return flow, {"graph": digest([nodes[number].key for number in wanted])}


class Arguments(cloudpickle.CloudPickler):
    """A node's arguments, pickled with a place holder for each node among them."""

    def __init__(self, node: DAGNode) -> None:
        super().__init__(buffer := io.BytesIO())  # type: ignore[no-untyped-call]
        self.nodes: list[DAGNode] = []
        self.dump((node.get_args(), node.get_kwargs()))  # type: ignore[no-untyped-call]
        self.content = buffer.getvalue()

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, DAGNode):
            return None
        self.nodes.append(value)
        return len(self.nodes) - 1


class Flattening:
    """Lists nodes so that each comes after those it needs. No recursion: a graph can be thousands deep."""

    def __init__(self, given: Any) -> None:
        self._given = given
        self._nodes: list[Node] = []
        self._numbers: dict[int, int] = {}
        self._handles: dict[Any, int] = {}
        self._seen: collections.Counter[str] = collections.Counter()

    def run(self, outputs: list[DAGNode]) -> tuple[list[Node], list[int]]:
        parts: dict[int, tuple[DAGNode, Arguments, list[DAGNode]]] = {}
        calls: dict[Any, list[ClassMethodNode]] = collections.defaultdict(list)
        stack = list(outputs)
        while stack:
            if id(node := stack.pop()) not in parts:
                arguments = Arguments(node)
                links = [link for link in node.get_other_args_to_resolve().values() if isinstance(link, DAGNode)]
                parts[id(node)] = node, arguments, links
                stack += arguments.nodes + links
                if isinstance(node, ClassMethodNode) and isinstance(node._parent_class_node, ActorHandle):
                    calls[node._parent_class_node._actor_id] += [node] if node.is_class_method_call else []
        for group in calls.values():  # Ray chains the calls of a bound class, but not those of a live actor
            for earlier, later in itertools.pairwise(sorted(group, key=lambda call: call._get_bind_index())):
                parts[id(later)][2].append(earlier)
        stack = outputs[::-1]
        while stack:
            node, arguments, links = parts[id(stack[-1])]
            if waiting := [other for other in arguments.nodes + links if id(other) not in self._numbers]:
                stack += waiting[::-1]
            elif id(stack.pop()) not in self._numbers:
                self._numbers[id(node)] = self._add(self._describe(node), arguments, links, node)
        return self._nodes, [self._numbers[id(output)] for output in outputs]

    def _add(self, flat: Node, arguments: Arguments, links: list[DAGNode], node: DAGNode) -> int:
        if flat.kind != "value":
            flat.arguments, flat.options = arguments.content, node.get_options()
            flat.needs = [self._numbers[id(other)] for other in arguments.nodes]
            flat.after = [self._numbers[id(other)] for other in links]
        ancestors = [self._nodes[number].key for number in flat.needs + flat.after]
        plain = (
            (flat.body,) if flat.kind == "value" else (*node.get_args(), *itertools.chain(*node.get_kwargs().items()))
        )
        return self._append(flat, digest(ancestors, *plain))

    def _append(self, flat: Node, mark: str) -> int:
        self._seen[key := f"{flat.name}-{mark}"] += 1
        flat.key = f"{key}#{self._seen[key]}"
        self._nodes.append(flat)
        return len(self._nodes) - 1

    def _describe(self, node: DAGNode) -> Node:
        match node:
            case InputNode():
                return Node("value", "input", self._given, returns=type(self._given))
            case InputAttributeNode():
                value = self._part_of_input(node)
                return Node("value", "input", value, returns=type(value))
            case FunctionNode():
                return Node("task", node._body.__name__, node._body, returns=returned_by(node._body))
            case ClassNode():
                return Node("actor", node._body.__name__, node._body)
            case ClassMethodNode() if node.is_class_method_output:
                return Node("item", "item", node.output_idx)
            case ClassMethodNode():
                parent, name = node._parent_class_node, node.get_method_name()
                if isinstance(parent, ClassNode):
                    returns = returned_by(getattr(parent._body, name))
                    return Node("method", name, actor=self._numbers[id(parent)], returns=returns)
                return Node("method", name, actor=self._live_actor(parent))
        raise UsageError(f"A {type(node).__name__} cannot run here. MultiOutputNode belongs at the graph's end.")

    def _live_actor(self, handle: Any) -> int:
        if handle._actor_id not in self._handles:
            self._handles[handle._actor_id] = self._append(Node("actor", "actor", handle), "live")
        return self._handles[handle._actor_id]

    def _part_of_input(self, node: InputAttributeNode) -> Any:
        try:
            by_name = node._accessor_method == "__getattr__" and not isinstance(self._given, dict)
            return getattr(self._given, str(node.key)) if by_name else self._given[node.key]
        except (AttributeError, LookupError, TypeError):
            raise UsageError(f"The graph reads {node.key!r} from its input, which has no such part.") from None
