"""Turns a workflow file into a `Workflow`, checking every name in it first."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter, ValidationError, create_model
from typing_extensions import TypedDict

from nova_actors.agents.definition import Agent
from nova_actors.errors import Permanent, UsageError
from nova_actors.journal.types import explain
from nova_actors.models.settings import CLASSES
from nova_actors.models.spec import ModelSpec
from nova_actors.workflow.context import Context
from nova_actors.workflow.graph import Workflow
from nova_actors.workflow.routes import MAX_NESTING, Routes
from nova_actors.workflow.state import append, merge
from nova_ray.agents import agent_named, load_agents, load_team
from nova_ray.flowfile import nodes, schema
from nova_ray.flowfile.document import read_document
from nova_ray.flowfile.expressions import check, check_template, evaluate

TYPES: dict[str, tuple[Any, JsonValue]] = {
    "string": (str, ""),
    "integer": (int, 0),
    "number": (float, 0.0),
    "boolean": (bool, False),
    "list": (list[JsonValue], []),
    "object": (dict[str, JsonValue], {}),
    "any": (JsonValue, None),
}
MAX_FILES = 200

Names = dict[str, Any]
Action = Callable[[Names, Context], Awaitable[tuple[Any, bool]]]
Leaf = schema.ModelNode | schema.AgentNode | schema.SandboxNode | schema.SwarmNode | schema.GateNode


class Flaw(TypedDict):
    message: str
    node: str | None
    edge: int | None


class Flawed(UsageError):
    def __init__(self, message: str, flaws: list[Flaw]) -> None:
        super().__init__(message, flaws)
        self.flaws = flaws

    def __str__(self) -> str:
        return str(self.args[0])


def compile_file(
    path: Path, admit: Callable[[Path], object] = str, including: tuple[Path, ...] = (), seen: list[Path] | None = None
) -> Workflow[Any]:
    """`admit` may refuse a file before it is read."""
    admit(path)
    return compile_document(read_document(path), path, admit, including, seen)


def compile_document(
    content: object,
    path: Path,
    admit: Callable[[Path], object],
    including: tuple[Path, ...] = (),
    seen: list[Path] | None = None,
) -> Workflow[Any]:
    seen = [] if seen is None else seen
    seen.append(path)
    if path in including or len(including) > MAX_NESTING or len(seen) > MAX_FILES:
        raise UsageError(f"{path} includes itself, or the workflow includes more than {MAX_FILES} files.")
    try:
        document = schema.WorkflowFile.model_validate(content)
    except ValidationError as error:
        flaws = [_placed(problem["msg"], *problem["loc"]) for problem in error.errors()]
        raise Flawed(f"{path} is not a valid workflow: {explain(error)}. See `nova schema`.", flaws) from None
    return Compiler(document, path, lambda file: compile_file(file, admit, (*including, path), seen)).run()


def _placed(message: str, *place: Any) -> Flaw:
    match place:
        case ["nodes", node, *within]:
            return Flaw(message=": ".join(map(str, [*within[1:], message])), node=str(node), edge=None)
        case ["edges", edge, *within]:
            return Flaw(message=": ".join(map(str, [*within, message])), node=None, edge=edge)
    return Flaw(message=": ".join(map(str, [*place, message])), node=None, edge=None)


class Compiler:
    def __init__(self, document: schema.WorkflowFile, path: Path, include: Callable[[Path], Workflow[Any]]) -> None:
        self._document, self._path, self._include = document, path, include
        self._fields = document.state
        self._flaws: list[tuple[str, Flaw]] = []

    def run(self) -> Workflow[Any]:
        document, state = self._document, create_model("State")
        unreached = document.nodes.keys() - {edge.target for edge in document.edges}
        starts = [name for name, node in document.nodes.items() if node.start] or unreached
        with self._checking("at the top"):
            state = self._state_model()
            if len(starts) != 1 and starts is unreached:  # never by order, which JSON tools do not keep
                raise UsageError("it is not clear which node runs first. Mark one or more with `start: true`.")
        flow = Workflow(document.name, state, max_steps=document.max_steps)
        flow.source = {"file": str(self._path)}
        for name, node in document.nodes.items():
            with self._checking(f"node {name}", "nodes", name):
                self._add(flow, name, node, start=name in starts)
        for place, edge in enumerate(document.edges):
            with self._checking(f"the edge from {edge.source} to {edge.target}", "edges", place):
                when = _condition(check(edge.when, self._fields)) if edge.when else None
                limits = edge.model_dump(include={"otherwise", "max_visits"})
                flow.edge(edge.source, edge.target, when=when, label=edge.when or "", **limits)
        if not self._flaws:
            with self._checking("edges"):
                Routes(flow)
        if self._flaws:
            where, first = self._flaws[0]
            raise Flawed(f"{self._path}, {where}: {first['message']}", [flaw for _, flaw in self._flaws])
        return flow

    @contextlib.contextmanager
    def _checking(self, where: str, *place: object) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self._flaws.append((where, _placed(str(error), *place)))

    def _state_model(self) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for name, field in self._fields.items():
            if hasattr(BaseModel, name) or name == "item":
                raise UsageError(f"{name!r} is reserved. Give the field another name.")
            kind, empty = TYPES[_type_of(field)]
            try:
                default = TypeAdapter(kind).validate_python(empty if field.default is None else field.default)
            except ValidationError as error:
                raise UsageError(f"the default of {name}: {explain(error)}.") from None
            reducer = {"append": append, "merge": merge}.get(field.reducer or "")
            fields[name] = (Annotated[kind, reducer] if reducer else kind, ... if field.required else default)
        return create_model("State", __config__=ConfigDict(extra="forbid", protected_namespaces=()), **fields)

    def _add(self, flow: Workflow[Any], name: str, node: schema.AnyNode, *, start: bool) -> None:
        names = [*self._fields, *(["item"] if node.each else [])]
        used = [check(expression, names) for expression in getattr(node, "input", {}).values()]
        for template in (getattr(node, part, "") for part in ("prompt", "question", "details")):
            check_template(template, names)
            used.append(template)
        # An item carries only the fields that it needs, so that a fan-out does not copy the state each time.
        needed = [field for field in self._fields if any(field in re.findall(r"\w+", text) for text in used)]
        each = _items(check(node.each, self._fields), tuple(needed)) if node.each else None
        if isinstance(node, schema.WorkflowNode):
            inner = self._include(Path(os.path.realpath(self._path.parent / node.file)))
            self._check_fields(node.output)
            for expression in node.output.values():
                check(expression, inner.state.model_fields)
            if unknown := node.input.keys() - inner.state.model_fields.keys():
                raise UsageError(f"{node.file} has no field {min(unknown)!r}.")
            given, taken = _mapping(json.dumps(node.input), {}), _mapping(json.dumps(node.output), self._fields)
            flow.nest(inner, name=name, start=start, each=each, parallel=node.parallel, input=given, output=taken)
            return
        self._check_fields(filter(None, (getattr(node, part, None) for part in ("save", "ok", "comment"))))
        if (model := getattr(node, "model", None)) and model not in CLASSES:
            ModelSpec.parse(model)
        agent = self._agent(node.agent) if isinstance(node, schema.AgentNode) else None
        flow.step(
            _step(
                node.model_dump_json(exclude={"position", "description"}), node, self._fields, self._action(node, agent)
            ),
            name=name,
            start=start,
            each=each,
            parallel=node.parallel,
            retries=getattr(node, "retries", 0),
            timeout=None if isinstance(node, schema.SandboxNode | schema.GateNode) else node.timeout,
            agent=agent,
        )

    def _action(self, node: Leaf, agent: Agent | None) -> Action:
        match node:
            case schema.SandboxNode():
                return functools.partial(nodes.run_code, node)
            case schema.SwarmNode():
                return functools.partial(nodes.swarm, node, load_team(self._project, self._agent(node.lead).name))
            case schema.GateNode():
                field = self._fields[node.save] if node.save else None
                answer = field and (JsonValue if field.reducer == "append" else TYPES[_type_of(field)][0])
                return functools.partial(nodes.gate, node, answer)
        field = self._fields[node.save] if node.save else None
        kind = TYPES[_type_of(field)][0] if field and not _holds_text(field) else None
        return functools.partial(nodes.ask, node, agent.prompt if agent else getattr(node, "system", ""), kind)

    @property
    def _project(self) -> Path:
        return next((folder for folder in self._path.parents if (folder / ".nova/agents").is_dir()), self._path.parent)

    def _agent(self, name: str) -> Agent:
        return agent_named(load_agents(self._project), name)

    def _check_fields(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._fields:
                raise UsageError(f"there is no field {name!r}. Declare it under `state`.")


def _type_of(field: schema.StateField) -> str:
    return {"append": "list", "merge": "object"}.get(field.reducer or "", "any") if field.type == "any" else field.type


# The functions below close over the file's own text, which is how a resume notices that it has changed.


def _condition(expression: str) -> Callable[[BaseModel], object]:
    return lambda state: evaluate(expression, dict(state))


def _items(expression: str, needed: tuple[str, ...]) -> Callable[[BaseModel], list[Names]]:
    def items(state: BaseModel) -> list[Names]:
        if not isinstance(found := evaluate(expression, dict(state)), list | tuple):
            raise Permanent(f"each needs a list, and {expression!r} is a {type(found).__name__}")
        return [{"item": item, **{name: getattr(state, name) for name in needed}} for item in found]

    return items


def _mapping(expressions: str, fields: Mapping[str, schema.StateField]) -> Callable[[Any], Names]:
    def mapped(state: Any) -> Names:
        values = {name: evaluate(expression, dict(state)) for name, expression in json.loads(expressions).items()}
        return {name: _as_update(value, fields.get(name)) for name, value in values.items()}

    return mapped


def _step(text: str, node: Leaf, fields: Mapping[str, schema.StateField], action: Action) -> Callable[..., Any]:
    async def step(state: Any, context: Context) -> Names:
        value, ok = await action(dict(state), context)
        places = json.loads(text)
        update: dict[str | None, Any] = {places.get("ok"): ok}
        if isinstance(node, schema.GateNode):
            update[node.save if ok and node.save else node.comment] = value
        elif node.save and (ok or fields[node.save].type in ("string", "any")):
            update[node.save] = (
                value if _holds_text(fields[node.save]) or not isinstance(value, str) else _parsed(value, node.save)
            )
        return {name: _as_update(value, fields[name]) for name, value in update.items() if name}

    return step


def _holds_text(field: schema.StateField) -> bool:
    return field.reducer == "append" or _type_of(field) in ("string", "any")


def _parsed(text: str, name: str) -> JsonValue:
    try:
        parsed: JsonValue = json.loads(text)
    except ValueError:
        raise Permanent(f"the field {name!r} needs JSON, and the result is {text[:80]!r}") from None
    return parsed


def _as_update(value: Any, field: schema.StateField | None) -> Any:
    return [value] if field and field.reducer == "append" else value
