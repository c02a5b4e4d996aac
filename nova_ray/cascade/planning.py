"""From a request to a plan. ATLAS sees the request and the repository's shape; SUN sees one project and its code."""

import re
from typing import Any

from nova_actors.errors import BadOutput, NovaError
from nova_actors.teamwork.debate import debate
from nova_actors.workflow.context import Context, together
from nova_ray.build.text import bullets, sections
from nova_ray.cascade.crew import Crew
from nova_ray.cascade.plan import Evidence, Intent, Part, Plan, Task, Tasks
from nova_ray.cascade.reading import consider, is_small, survey
from nova_ray.cascade.state import Build

SMALL_REQUEST_CHARS, SMALL_TARGETS = 300, 20
COMMON_WORDS = {"a", "an", "and", "as", "by", "for", "from", "in", "is", "it", "not", "of", "on", "the", "to", "with"}
DEBATE_TOKENS = 60_000
RULES = """\
Split the project into tasks. Tasks that do not wait for each other run at the same time, in separate copies of the \
repository, so they should change different files. Each must leave the passing tests passing: keep a rename and its \
uses in one task. Documentation comes after the code that it describes. \
Plan no task that only runs or writes tests; that is taken care of."""


class Blocked(NovaError):
    """A planner's question for the user."""


async def collapsed_plan(context: Context, build: Build) -> Plan | None:
    """One task, if the job is plainly small or the model cannot plan."""
    if build.planned and not await is_small(context) and not _is_small_fix(build):
        return None
    return _one_task(build)


def _one_task(build: Build) -> Plan:
    evidence = build.evidence or ("fixed_tests" if build.failing or not build.planned else "new_tests")
    return Plan(evidence=evidence, tasks=[Task(id="task", goal=build.brief)], collapsed=True)


def _is_small_fix(build: Build) -> bool:
    """A short request about a few failing tests. One that shares no word with them may be about something else."""
    files = {test.partition("::")[0] if "::" in test else test.rpartition(".")[0] for test in build.failing}
    if (
        build.guidance
        or len(build.request) > SMALL_REQUEST_CHARS
        or len(build.failing) > SMALL_TARGETS
        or len(files) != 1
    ):
        return False
    called = re.findall(r"(\w+)\(", " ".join(build.baseline.baseline.details.get(test, "") for test in build.failing))
    named = re.findall(r"[a-z]+", " ".join([*build.failing, *called]).lower())
    words = set(re.findall(r"[a-z]+", build.request.lower())[1:]) - COMMON_WORDS  # the first is a verb, such as "add"
    return bool(build.only or words & {*named, "tests", "failing"})


async def make_plan(context: Context, build: Build) -> Plan:
    crew = Crew(build)
    try:
        intent = await crew.ask(context, "user", crew.agents["ATLAS"], build.request, _read_intent, crew.describe())
    except BadOutput:  # a model that cannot plan may still be able to write the code
        return _one_task(build)
    if intent.blocked:
        raise Blocked(f"ATLAS asks: {intent.blocked}")
    plan = Plan(evidence=_evidence(build, intent), tasks=[], edits_tests=intent.edits_tests, reviews=[*intent.reviews])
    plan.tests = intent.tests if plan.evidence == "fixed_tests" else []
    for number, part in enumerate(intent.projects, 1):
        tasks = (
            [Task(id="task", goal=part.goal, needs=part.needs)]
            if part.small
            else await _split(context, build, crew, part, plan)
        )
        earlier = [task.id for task in plan.tasks] if part.builds_on_earlier else []
        plan.tasks += _renamed(tasks, f"{number}." * (len(intent.projects) > 1), earlier)
    return plan


def _evidence(build: Build, intent: Intent) -> Evidence:
    if build.evidence:
        return build.evidence
    if build.failing and (intent.tests or build.only or intent.kind == "fix"):
        return "fixed_tests"
    return "no_regressions" if intent.kind in ("refactor", "docs") else "new_tests"


async def _read_intent(context: Context, build: Build, capabilities: str) -> Intent:
    parts = await survey(context, build, build.brief, outlines=False) | _history(build)
    return await consider(context, build, parts | {"Capabilities": capabilities, "Request": build.brief}, Intent)


async def _split(context: Context, build: Build, crew: Crew, part: Part, so_far: Plan) -> list[Task]:
    """SUN and the architect each draw a plan. They debate only if the two would change different files."""
    sun, architect = crew.agents["SUN"], crew.able("architecture")
    parts = {
        "Tasks of earlier projects": bullets([task.goal for task in so_far.tasks if part.builds_on_earlier]),
        "Capabilities": crew.describe(),
        "Project": part.goal,
        "Your job": RULES,
    }

    async def second_opinion() -> Tasks | None:
        try:
            return await crew.ask(context.scope("architect"), sun.name, architect, part.goal, _draw, parts)
        except BadOutput:
            return None

    drafts: list[Any] = await together(crew.ask(context, "ATLAS", sun, part.goal, _draw, parts), second_opinion())
    own, other = drafts
    if own.blocked:
        raise Blocked(f"SUN asks: {own.blocked}")
    if not other or other.blocked or _files(own) == _files(other):
        return list(own.tasks)
    shown = {
        f"Plan {name}": so_far.model_copy(update={"tasks": d.tasks}).describe()
        for name, d in zip("AB", drafts, strict=True)
    }
    question = sections({"Project": part.goal, **shown, "Question": "Which plan delivers the project more surely?"})
    agents, judge = [sun, architect, crew.able("specs")], crew.able("review")
    decision = await debate(context, question, agents, options=list(shown), judge=judge, budget=DEBATE_TOKENS)
    so_far.debates.append(decision.model_dump() | {"question": question})
    return list((other if decision.answer == "Plan B" else own).tasks)


async def _draw(context: Context, build: Build, parts: dict[str, str]) -> Tasks:
    seen = await survey(context, build, parts["Project"], outlines=True)
    return await consider(context, build, seen | _history(build) | parts, Tasks)


async def replan(context: Context, build: Build) -> Plan:
    """SUN replaces the tasks that are not done."""
    crew = Crew(build)
    draft = await context.delegate(crew.agents["SUN"], _redraw, build, crew.describe())
    if draft.blocked:
        raise Blocked(f"SUN asks: {draft.blocked}")
    done = [task for task in build.plan.tasks if task.id in build.done]
    for task in draft.tasks:
        task.after = [name for name in task.after if name not in build.done or name in {t.id for t in draft.tasks}]
    return build.plan.model_copy(update={"tasks": done + _renamed(draft.tasks, f"r{sum(build.loops.values())}.", [])})


async def _redraw(context: Context, build: Build, capabilities: str) -> Tasks:
    parts = {
        "Capabilities": capabilities,
        "Project": build.brief,
        "The plan so far": f"{build.plan.describe()}\nDone and merged: {', '.join(build.done) or 'none'}.",
        "What failed": "\n\n".join(build.setbacks),
        "Your job": f"Plan all that is not done yet, in a way that avoids what failed. {RULES}",
    }
    return await _draw(context, build, parts)


def _history(build: Build) -> dict[str, str]:
    return {
        "Earlier builds in this project": build.lessons.describe(),
        "Already changed for this request": bullets([path for path in build.changes if path not in build.new_tests]),
        "The last plan was refused": bullets(build.objections),
    }


def _files(draft: Tasks) -> set[str]:
    return {path for task in draft.tasks for path in task.files}


def _renamed(tasks: list[Task], prefix: str, after: list[str]) -> list[Task]:
    def name(old: str) -> str:
        return prefix + old[len(prefix) - 40 :]

    return [task.model_copy(update={"id": name(task.id), "after": [*map(name, task.after), *after]}) for task in tasks]
