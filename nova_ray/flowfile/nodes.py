"""What each kind of node does. Each returns its result, and whether it went well."""

import functools
import json
import re
from collections.abc import Mapping
from typing import Any

from nova_actors.agents.definition import Agent
from nova_actors.agents.swarm import Attempt, Swarm
from nova_actors.errors import Permanent, Rejected
from nova_actors.models.calls import Request
from nova_actors.workflow.context import Context
from nova_ray.flowfile.expressions import evaluate, render
from nova_ray.flowfile.schema import AgentNode, GateNode, ModelNode, SandboxNode, SwarmNode
from nova_sandbox.jobs import Execution

Names = Mapping[str, Any]
CHOICE_TRIES = 3
REACHED_END = "\n(end of code)"  # a candidate that exits early, even with 0, has passed no check
# Values reach the code as data in a file, never as text within it.
RUNNER = f"""\
import json, sys
scope = json.load(open("input.json")) | dict(__name__="__main__")
exec(compile(open("node.py", encoding="utf-8").read(), "node.py", "exec"), scope)
sys.stderr.write({REACHED_END!r})
"""


async def ask(node: ModelNode | AgentNode, system: str, names: Names, context: Context) -> tuple[str, bool]:
    prompt = render(node.prompt, names)
    if not node.choices:
        reply = await context.ask(Request(prompt, system, max_tokens=node.max_tokens))
        if not reply.complete:
            raise Permanent(f"the reply was cut off at {node.max_tokens} tokens. Raise max_tokens")
        return reply.text.strip(), True
    request = Request(
        f"{prompt}\n\nAnswer with exactly one of: {', '.join(node.choices)}",
        system,
        max_tokens=node.max_tokens,
        choices=tuple(node.choices),
    )
    for _ in range(CHOICE_TRIES):
        # The whole reply is the choice. One that is only mentioned counts for nothing.
        said = (await context.ask(request)).text
        if chosen := [choice for choice in node.choices if _bare(choice) == _bare(said)]:
            return chosen[0], True
    raise Permanent(f"the model answered {said[:80]!r}, which is none of {', '.join(node.choices)}")


def _bare(text: str) -> str:
    return text.strip(" \n\t.\"'`*").casefold()


async def run_code(node: SandboxNode, names: Names, context: Context) -> tuple[str, bool]:
    done = await _execute(node.code, _variables(node, names), node.timeout, context)
    if done.exit_code and not node.ok:
        cause = f"reached its {done.limit} limit" if done.limit else f"failed: {done.stderr.strip()[-500:]}"
        raise Permanent(f"the code {cause}")
    return (done.stderr if done.exit_code else done.stdout).strip(), not done.exit_code


async def swarm(node: SwarmNode, team: tuple[Agent, list[Agent]], names: Names, context: Context) -> tuple[str, bool]:
    attempt = functools.partial(_attempt, node, render(node.prompt, names), _variables(node, names))
    model, _ = await context.settings()
    results = await Swarm(attempt, _accepted, *team, node.attempts, min(node.attempts, model.concurrency)).run(context)
    if not (winner := next(filter(_accepted, results), None)) and not node.ok:
        raise Permanent(f"none of {node.attempts} attempts passed the check")
    return winner or ("", False)


def _accepted(result: tuple[str, bool]) -> bool:
    return result[1]


async def _attempt(
    node: SwarmNode, prompt: str, variables: Names, context: Context, attempt: Attempt
) -> tuple[str, bool]:
    reply = await context.ask(Request(prompt, max_tokens=node.max_tokens))
    fenced = re.search(r"(?ms)^```\w*\n(.*?)^```", reply.text)
    candidate = (fenced[1] if fenced else reply.text).strip()
    if not reply.complete:
        return candidate, False
    done = await _execute(node.check, {**variables, "candidate": candidate}, None, context)
    return candidate, not done.exit_code and done.stderr.endswith(REACHED_END)


async def gate(node: GateNode, answer: Any, names: Names, context: Context) -> tuple[Any, bool]:
    try:
        return await context.gate(
            render(node.question, names), details=render(node.details, names), answer=answer
        ), True
    except Rejected as rejection:
        if not node.ok:
            raise
        return rejection.comment, False


def _variables(node: SandboxNode | SwarmNode, names: Names) -> Names:
    return {name: evaluate(expression, names) for name, expression in node.input.items()}


async def _execute(code: str, variables: Names, timeout: float | None, context: Context) -> Execution:
    files = {"node.py": code.encode(), "input.json": json.dumps(variables).encode()}
    return await context.run_python(RUNNER, timeout=timeout or 60, files=files)
