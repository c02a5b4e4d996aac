"""How a candidate that passes its tests behaves beyond them: on its documented examples, and on new inputs."""

import ast
import contextlib
import dataclasses
import json
import math
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from nova_actors.workflow.context import Context
from nova_ray.build.examples import UNREADABLE, calls_in, documented, more_like
from nova_ray.build.guard import Guard
from nova_ray.build.namesakes import parse
from nova_ray.build.tiers import Suite
from nova_ray.build.verdict import Stage
from nova_ray.codemap.map import module_name
from nova_ray.codemap.tree import Tree, printable
from nova_sandbox.jobs import Execution

SCRIPT = Path(__file__).with_name("probe.py").read_text()
MAX_FUNCTIONS, MAX_SAMPLES, NEW_INPUTS = 10, 20, 30
UNKNOWN = "?"
# Then an example shows one result of many, or what is printed.
UNREPEATABLE = re.compile(
    r"\+SKIP|\b(random|secrets|uuid\d?|time|datetime|date|os|environ)\.|\b(print|open|choice|shuffle)\("
)


class Behaviour(BaseModel):
    results: dict[str, str] = {}
    """By call. An exception is `!` and its name."""
    missed: int = 0
    """Documented examples that do not hold."""
    contradicted: list[str] = []
    """Those of them whose wrong result is this change's own."""

    def agreement(self, other: "Behaviour") -> float:
        """The share of common calls on which the two do alike."""
        common = self.results.keys() & other.results.keys()
        return sum(self.results[call] == other.results[call] for call in common) / len(common) if common else 1


def results_of(done: Execution) -> dict[str, str]:
    results = {}
    for line in done.stdout.split("\n"):
        with contextlib.suppress(*UNREADABLE):
            call, result = json.loads(line[6:]) if line.startswith("probe ") else ("", UNKNOWN)
            results[printable(str(call))] = printable(str(result))
    return {call: result for call, result in results.items() if result != UNKNOWN}


async def observe(context: Context, suite: Suite, stage: Stage, guard: Guard, start: Tree, tree: Tree) -> Behaviour:
    """Covers the top-level Python functions of changed files that tests or docstrings call with plain values."""
    tests = "\n".join(tree.text(path) for path in stage.baseline.files[:50] if path in tree)
    calls, expected = [], dict[str, Any]()
    for path, node, is_changed in _functions(guard, start, tree)[:MAX_FUNCTIONS]:
        examples = list(documented(ast.get_docstring(node) or "", node.name))[:MAX_SAMPLES]
        if is_changed and not UNREPEATABLE.search(ast.unparse(node)):
            expected |= {f"{node.name}{args!r}": result for args, result in examples if "Ellipsis" not in repr(result)}
        samples = [args for args, _, _ in calls_in(tests, node.name)][:MAX_SAMPLES] + [args for args, _ in examples]
        inputs = [*(args for args, _ in examples), *more_like(samples, NEW_INPUTS)]
        calls += [[module_name(path), node.name, args] for args in dict.fromkeys(map(repr, inputs))]

    async def results(of: Tree, wanted: list[list[str]]) -> dict[str, str]:
        job = suite.job_for(stage, of.changes)
        source, env = f"{SCRIPT}\nmain({wanted!r})", job.env | {"PYTHONHASHSEED": "0"}
        job = dataclasses.replace(job, program="python", args=(source,), env=env)
        return await context.execute(job, workspace=suite.archive, read=results_of) if wanted else {}

    now = await results(tree, calls)
    missed = [call for call, result in expected.items() if call in now and not _fits(now[call], result)]
    before = await results(start, [call for call in calls if f"{call[1]}{call[2]}" in missed])
    contradicted = [
        f"{call.removesuffix(',)') + ')' * call.endswith(',)')} is documented as {expected[call]!r}, and "
        + (f"raises {now[call][1:]}" if now[call].startswith("!") else f"gives {now[call][:200]}")
        for call in missed
        if now[call] != before.get(call)
    ]
    return Behaviour(results=now, missed=len(missed), contradicted=contradicted)


def _functions(guard: Guard, start: Tree, tree: Tree) -> list[tuple[str, ast.FunctionDef, bool]]:
    """The changed ones first."""

    def defined(of: Tree, path: str) -> list[ast.FunctionDef]:
        with contextlib.suppress(*UNREADABLE):
            return (
                [node for node in parse(of.text(path)).body if isinstance(node, ast.FunctionDef)] if path in of else []
            )
        return []

    found = []
    for path in tree.changed_since(start):
        if path.endswith(".py") and not guard.is_test(path):
            unchanged = {ast.dump(node) for node in defined(start, path)}
            found += [(path, node, ast.dump(node) not in unchanged) for node in defined(tree, path)]
    return sorted(found, key=lambda function: not function[2])


def _fits(result: str, documented: Any) -> bool:
    """Documentation is loose about rounding, quotes and the kind of brackets."""

    def alike(got: Any, said: Any) -> bool:
        if isinstance(got, list | tuple) and isinstance(said, list | tuple):
            return len(got) == len(said) and all(map(alike, got, said))
        if isinstance(got, float) and isinstance(said, int | float):
            return math.isclose(got, said, rel_tol=1e-3) or round(got, len(repr(said).partition(".")[2]) or 9) == said
        return bool(got == said or str(got) == str(said) or got in ([said], (said,)))

    try:
        return alike(ast.literal_eval(result), documented)
    except UNREADABLE:
        return not result.startswith("!")  # an object that cannot be compared from here
