"""What each kind of node does. Each returns its result, and whether it went well."""

import functools
import json
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from nova_actors.agents.definition import Agent
from nova_actors.errors import Permanent, Rejected, ReplyCut
from nova_actors.teamwork.swarm import Attempt, Swarm, name_winner
from nova_actors.workflow.context import Context
from nova_ray.flowfile.expressions import evaluate, render
from nova_ray.flowfile.schema import AgentNode, GateNode, ModelNode, SandboxNode, SwarmNode
from nova_sandbox.jobs import Execution

Names = Mapping[str, Any]
REACHED_END = "\n(end of code)"  # a candidate that exits early, even with 0, has passed no check
# Values reach the code as data in a file, never as text within it.
RUNNER = f"""\
import json, sys
scope = json.load(open("input.json")) | dict(__name__="__main__")
exec(compile(open("node.py", encoding="utf-8").read(), "node.py", "exec"), scope)
sys.stderr.write({REACHED_END!r})
"""


async def ask(node: ModelNode | AgentNode, system: str, kind: Any, names: Names, context: Context) -> tuple[Any, bool]:
    """`kind` is the type of the field that receives the answer, unless that is text."""
    choice: Any = Literal
    output = choice[tuple(node.choices)] if node.choices else kind
    answer: Any = await context.ask(
        render(node.prompt, names),
        output=output,
        system=system,
        model=node.model,
        max_tokens=node.max_tokens,
        repeatable=node.repeatable,
    )
    return answer if output else answer.text.strip(), True


async def run_code(node: SandboxNode, names: Names, context: Context) -> tuple[str, bool]:
    done = await _execute(node.code, _variables(node, names), node.timeout, context, node.tier)
    if done.exit_code and not node.ok:
        cause = f"reached its {done.limit} limit" if done.limit else f"failed: {done.stderr.strip()[-500:]}"
        raise Permanent(f"the code {cause}")
    return (done.stderr if done.exit_code else done.stdout).strip(), not done.exit_code


async def swarm(node: SwarmNode, team: tuple[Agent, list[Agent]], names: Names, context: Context) -> tuple[str, bool]:
    attempt = functools.partial(_attempt, node, render(node.prompt, names), _variables(node, names))
    model, _ = await context.settings()
    results = await Swarm(
        attempt, _accepted, _any_accepted, *team, node.attempts, min(node.attempts, model.concurrency)
    ).run(context)
    if winner := next(filter(_accepted, results), None):
        await name_winner(context, winner.number, "it passed the check first")
    elif not node.ok:
        raise Permanent(f"none of {node.attempts} attempts passed the check")
    return (winner.candidate, True) if winner else ("", False)


class Checked(NamedTuple):
    number: int
    candidate: str
    passed: bool


def _accepted(result: Checked) -> bool:
    return result.passed


def _any_accepted(results: list[Checked]) -> bool:
    return results[-1].passed


async def _attempt(node: SwarmNode, prompt: str, variables: Names, context: Context, attempt: Attempt) -> Checked:
    model = node.model or await context.choose_model()
    try:
        text = (await context.ask(prompt, system="", model=model, max_tokens=node.max_tokens)).text
    except ReplyCut:
        await attempt.tell(context, "gave up (its reply was cut)", finished=True)
        return Checked(attempt.number, "", False)
    fenced = re.search(r"(?ms)^```\w*\n(.*?)^```", text)
    candidate = (fenced[1] if fenced else text).strip()
    done = await _execute(node.check, {**variables, "candidate": candidate}, None, context)
    await context.report_outcome(model, passed := not done.exit_code and done.stderr.endswith(REACHED_END))
    await attempt.tell(context, "verified" if passed else "gave up (it failed the check)", finished=True)
    return Checked(attempt.number, candidate, passed)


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


async def _execute(
    code: str, variables: Names, timeout: float | None, context: Context, tier: str = "auto"
) -> Execution:
    files = {"node.py": code.encode(), "input.json": json.dumps(variables).encode()}
    return await context.run_python(RUNNER, timeout=timeout or 60, files=files, tier=tier)
