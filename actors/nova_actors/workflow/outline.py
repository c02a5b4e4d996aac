"""A workflow's shape without its code: as data that a run keeps, and as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from nova_actors.workflow.routes import Routes

if TYPE_CHECKING:
    from nova_actors.workflow.graph import Edge, Workflow


class Box(TypedDict):
    name: str
    agent: str
    start: bool
    each: bool
    nested: bool


class Arrow(TypedDict):
    source: str
    target: str
    label: str
    conditional: bool


class Outline(TypedDict):
    steps: list[Box]
    edges: list[Arrow]


def outline(flow: "Workflow[Any]") -> Outline:
    steps = [
        Box(
            name=name,
            agent=s.performer.name if s.performer else "",
            start=s.start,
            each=bool(s.each),
            nested=bool(s.nest),
        )
        for name, s in flow.steps.items()
    ]
    return {"steps": steps, "edges": [*map(_arrow, flow.edges)]}


def _arrow(edge: "Edge") -> Arrow:
    words = [edge.label or ("otherwise" if edge.otherwise else "when" if edge.when else "")]
    words += [f"at most {edge.max_visits} visits"] if edge.max_visits else []
    label = ", ".join(filter(None, words))
    return Arrow(source=edge.source, target=edge.target, label=label, conditional=not edge.is_unconditional)


def to_mermaid(flow: "Workflow[Any]") -> str:
    Routes(flow)
    return "\n".join(["flowchart TD", *_lines(flow, "n", "  ")])


def _lines(flow: "Workflow[Any]", prefix: str, indent: str) -> Iterator[str]:
    ids = {name: f"{prefix}{place}" for place, name in enumerate(flow.steps)}  # a step may be named `end`
    drawn = outline(flow)
    for box in drawn["steps"]:
        name = box["name"]
        title = _quoted(name + f" ({box['agent']})" * bool(box["agent"]) + ", each" * box["each"])
        if nest := flow.steps[name].nest:
            yield f"{indent}subgraph {ids[name]} [{title}]"
            yield from _lines(nest.flow, f"{ids[name]}_", f"{indent}  ")
            yield f"{indent}end"
        else:
            yield f"{indent}{ids[name]}([{title}])" if box["start"] else f"{indent}{ids[name]}[{title}]"
    for arrow in drawn["edges"]:
        label = f"|{_quoted(arrow['label'])}|" if arrow["label"] else ""
        line = "-.->" if arrow["conditional"] else "-->"
        yield f"{indent}{ids[arrow['source']]} {line}{label} {ids[arrow['target']]}"


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w ,.()'=!-]", lambda found: f"#{ord(found[0])};", text) + '"'
