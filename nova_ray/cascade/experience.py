"""What a build takes from memory before it starts, and what it leaves there. None of it calls a model."""

import threading
from collections.abc import Sequence
from pathlib import Path

from nova_actors.memory import scopes
from nova_actors.workflow.context import Context
from nova_memory.entries import Entry, Rule
from nova_memory.memory import Memory
from nova_ray.build.attempt import Outcome
from nova_ray.build.text import safe, shorten
from nova_ray.cascade.reading import current_tree
from nova_ray.cascade.state import Build
from nova_ray.codemap import places

MAX_LESSONS = 3
LEAST_TERMS = 3  # a shorter remark with a yes is "looks good"
SAID, CONFIRMED = 0.4, 0.8  # the importance of a remark at a gate, and of one whose outcome was then approved


def prepare(memory: Memory, folder: str) -> list[Entry]:
    """Marks what has gone stale, and returns the rules to enforce."""
    ours = [scope for scope in memory.library.scopes() if scopes.project_of(scope) == folder]
    memory.within(memory.scope, ours).check_code(places.in_folder(Path(folder)))
    threading.Thread(target=memory.warm, daemon=True).start()  # while the tests run for the first time
    return [entry for entry in memory.rules() if entry.rule and entry.rule.strength != "prefer"]


async def learn_taste(context: Context, remarks: Sequence[str], importance: float) -> None:
    for remark in filter(str.strip, remarks):
        text = safe(shorten(remark, 2000))
        await context.remember(text, rule=Rule(learned=True), importance=importance, sources=[context.run_id])


async def learn_pitfalls(context: Context, outcomes: list[Outcome]) -> None:
    pitfalls = {(*code, *tests): (code, tests) for outcome in outcomes for code, tests in outcome.pitfalls}
    for code, tests in [pitfalls[key] for key in sorted(pitfalls)][:MAX_LESSONS]:
        await _lesson(context, f"A change to {', '.join(code)} broke {_some(tests)}. Mind what that checks.", code)


async def learn_findings(context: Context, build: Build, findings: list[str]) -> None:
    code = await _changed(context, build)
    for finding in findings[:MAX_LESSONS]:
        await _lesson(context, f"A review objected to a change. {shorten(finding, 500)}", code)


async def learn_outcome(context: Context, build: Build) -> None:
    code, request = await _changed(context, build), shorten(build.request, 1000)
    if build.branch and build.winner:
        ending = f"The verified change to {', '.join(code)} is on the branch {build.branch}."
        if build.plan.evidence == "fixed_tests":
            diff = (await current_tree(context, build)).diff(hidden=True).split("\n")
            edits = "\n".join(line for line in diff if line[:1] in "+-" and line[:3] not in ("+++", "---")).strip()
            how = f":\n{edits}" if len(edits) < 400 else "."
            await _lesson(context, f"{_some(build.targets)} failed until {', '.join(code)} was changed{how}", code)
    else:
        ending = f"Nothing was verified. {shorten(build.tried, 1500)}"
    await context.remember(safe(f"Asked: {request}\n{ending}"), session=context.run_id, sources=[context.run_id])


async def _changed(context: Context, build: Build) -> dict[str, list[str]]:
    return places.changed(await current_tree(context, build), [p for p in build.changes if p not in build.new_tests])


async def _lesson(context: Context, text: str, code: dict[str, list[str]]) -> None:
    await context.remember(safe(text), kind="procedural", code=code, sources=[context.run_id])


def _some(tests: list[str]) -> str:
    return ", ".join(test[:200] for test in tests[:3]) + f" and {len(tests) - 3} more" * (len(tests) > 3)
