"""A workflow as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from typing import Any

from nova_actors.workflow.graph import Workflow
from nova_actors.workflow.routes import Routes


def to_mermaid(flow: Workflow[Any]) -> str:
    Routes(flow)
    return "\n".join(["flowchart TD", *_lines(flow, "n", "  ")])


def _lines(flow: Workflow[Any], prefix: str, indent: str) -> Iterator[str]:
    ids = {name: f"{prefix}{place}" for place, name in enumerate(flow.steps)}  # a step may be named `end`
    for name, step in flow.steps.items():
        title = _quoted(
            name + (f" ({step.performer.name})" if step.performer else "") + (", each" if step.each else "")
        )
        if step.nest:
            yield f"{indent}subgraph {ids[name]} [{title}]"
            yield from _lines(step.nest.flow, f"{ids[name]}_", f"{indent}  ")
            yield f"{indent}end"
        else:
            yield f"{indent}{ids[name]}([{title}])" if step.start else f"{indent}{ids[name]}[{title}]"
    for edge in flow.edges:
        words = [edge.label or ("otherwise" if edge.otherwise else "when" if edge.when else "")]
        words += [f"at most {edge.max_visits} visits"] if edge.max_visits else []
        label = f"|{_quoted(', '.join(filter(None, words)))}|" if any(words) else ""
        yield f"{indent}{ids[edge.source]} {'-->' if edge.is_unconditional else '-.->'}{label} {ids[edge.target]}"


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w ,.()'=!-]", lambda found: f"#{ord(found[0])};", text) + '"'
