"""`nova build` as a workflow. The edges at the end are the whole cascade."""

import asyncio
import dataclasses
import functools
from collections.abc import Awaitable, Callable, Sequence

from nova_actors.errors import BadOutput, Permanent, Rejected
from nova_actors.memory.briefing import line
from nova_actors.workflow.context import Context, together
from nova_actors.workflow.graph import Workflow
from nova_memory import words
from nova_ray.build import branch
from nova_ray.build.baseline import choose_targets
from nova_ray.build.selection import Candidate
from nova_ray.build.snapshot import Snapshot, take_snapshot
from nova_ray.build.text import bullets, shorten
from nova_ray.build.tiers import choose_screen, choose_tier
from nova_ray.build.verdict import Stage
from nova_ray.cascade import approvals, execution, experience, planning
from nova_ray.cascade.crew import Crew
from nova_ray.cascade.execution import Setback
from nova_ray.cascade.hooks import announce
from nova_ray.cascade.new_tests import new_failures, write_tests
from nova_ray.cascade.plan import Task, matching
from nova_ray.cascade.planning import Blocked
from nova_ray.cascade.reading import current_tree, is_small
from nova_ray.cascade.review import BREACH
from nova_ray.cascade.review import review as read_change
from nova_ray.cascade.state import Build, Update
from nova_ray.codemap.index import defined_in
from nova_ray.codemap.tree import Tree
from nova_ray.report import WORKFLOW

MOST = {"invalid": 2, "replan": 1, "repair": 2, "review": 2}
"""How often each loop may be taken before the user is asked."""
IN_ANSWER = "\n(In answer to: "
RAN_OUT = "The attempts ran out."
GREEN_SUITE = "No test fails, and a green suite verifies nothing. Leave out --no-plan, or give --evidence."

Phase = Callable[[Build, Context], Awaitable[Update]]

flow = Workflow(WORKFLOW, Build)


def phase(function: Phase) -> Phase:
    """A step between the user's hooks. A planner that cannot go on leaves the build stuck."""

    @functools.wraps(function)
    async def step(build: Build, context: Context) -> Update:
        await announce(context, build.hooks, f"before_{function.__name__}", state=build)
        try:
            update = await function(build, context)
        except (Blocked, BadOutput) as problem:
            update = {"stuck": str(problem)}
        await announce(context, build.hooks, f"after_{function.__name__}", state=build.model_copy(update=update))
        return update

    return flow.step(step)


def may_loop(build: Build, loop: str) -> bool:
    return build.loops.get(loop, 0) < MOST[loop]


async def setbacks(context: Context, build: Build) -> list[str]:
    """All that the leads have told SUN."""
    letters = await context.acting_as(Crew(build).agents["SUN"]).receive(Setback)
    return [*build.setbacks, *(f"From {letter.sender}: {letter.body}" for letter in letters)]


async def objection_to(context: Context, question: str, details: str, confirms: Sequence[str] = ()) -> str:
    """Nothing if the person approves, or else their comment. A no without one cancels the run."""
    try:
        remark = await context.gate(question, details=details)
    except Rejected as rejection:
        if not rejection.comment.strip():
            raise
        await experience.learn_taste(context, [rejection.comment], experience.SAID)
        return rejection.comment
    telling = [remark] * (len(words.terms(remark)) >= experience.LEAST_TERMS)
    await experience.learn_taste(context, [*telling, *confirms], experience.CONFIRMED)
    return ""


@flow.step(start=True)
async def snapshot(build: Build, context: Context) -> Update:
    async def take() -> Snapshot:
        taken, archive = await asyncio.to_thread(take_snapshot, build.project)
        taken.archive = await context.store(archive)
        return taken

    rules = context.use_memory(experience.prepare, str(build.project.folder))
    if build.revises or build.submitted:
        await experience.learn_taste(context, build.guidance[-1:], experience.SAID)
        return {"rules": await rules}
    return dict(zip(("snapshot", "rules"), await together(context.effect("snapshot", take), rules), strict=True))


@flow.step
async def baseline(build: Build, context: Context) -> Update:
    if build.setup and not build.setup_approved:
        await context.gate("Run the project's set-up command, in a sandbox with the network?", details=build.setup)
    suite, tree = build.suite(), await current_tree(context, build)
    tier, reason = await choose_tier(context, suite)
    stage, _ = await asyncio.gather(
        suite.measure(context, Stage(tier=tier)), asyncio.to_thread(defined_in, tree.archive)
    )
    failing = choose_targets(
        stage, tree, build.request, build.test, build.only, own=bool(build.environment or build.setup)
    )
    return {
        "baseline": stage,
        "failing": failing,
        "sandbox": {"tier": tier, "python": build.python_in(tier), "reason": reason},
    }


@phase
async def plan(build: Build, context: Context) -> Update:
    made = await planning.collapsed_plan(context, build) or await planning.make_plan(context, build)
    if made.evidence == "fixed_tests" and not build.failing:
        return {"plan": made.model_copy(update={"collapsed": True}), "stuck": GREEN_SUITE}
    if build.changes:  # the work so far stays, and so does what it has to prove
        made.edits_tests |= build.plan.edits_tests
        made.evidence = made.evidence if build.plan.evidence == "no_regressions" else build.plan.evidence
    return {"plan": made, "stages": [], "done": [], "failed": [], "objections": []}


@phase
async def validate(build: Build, context: Context) -> Update:
    """No worker spends anything on a plan that cannot be carried out, or that the user does not want."""
    crew = Crew(build)
    if problems := build.plan.problems(lambda needs: bool(crew.team_for(needs)), build.failing):
        stuck = "" if may_loop(build, "invalid") else f"The plans were not valid.\n{bullets(problems)}"
        return {"objections": problems, "loops": build.looped("invalid"), "stuck": stuck}
    if (
        build.planned
        and not build.yes
        and (said := await objection_to(context, "Go ahead with this plan?", build.plan.describe()))
    ):
        return {"objections": [f"By the user. It was:\n{build.plan.describe()}"], "guidance": [said], "loops": {}}
    return {}


@phase
async def specify(build: Build, context: Context) -> Update:
    """Settles which tests have to pass, and has them written if there are none."""
    new_tests, stage, targets = dict[str, bytes](), build.baseline, list[str]()
    if build.plan.evidence == "fixed_tests":
        targets = matching(build.failing, build.plan.tests or [""])
    elif build.plan.evidence == "new_tests":
        crew = Crew(build)
        new_tests, stage = await crew.ask(context, "SUN", crew.able("tests"), "tests", write_tests)
        targets = new_failures(build.baseline.baseline, stage.baseline)
    suite = dataclasses.replace(build.suite(), new_tests=new_tests)
    screen = await choose_screen(context, suite, stage, targets) if targets else []
    changes = {path: content for path, content in build.changes.items() if path not in build.new_tests} | new_tests
    settled = {"new_tests": new_tests, "stages": [*screen, stage], "targets": targets, "heard": len(build.guidance)}
    return settled | {"changes": changes, "winner": None}


@phase
async def execute(build: Build, context: Context) -> Update:
    crew, ready = Crew(build), [task for task in build.pending if set(task.after) <= set(build.done)]
    results = await together(*(execution.run_task(context.scope(f"task-{t.id}"), build, crew, t) for t in ready))
    by_task = dict(zip((task.id for task in ready), results, strict=True))
    return {
        "results": {name: result for name, result in by_task.items() if result},
        "failed": [name for name, result in by_task.items() if not result],
    }


@phase
async def merge(build: Build, context: Context) -> Update:
    tree, done, tasks = await execution.merge(context, build)
    update: Update = {"changes": dict(tree.changes), "done": build.done + done, "results": {}}
    update["authors"] = sorted({*build.authors, *(build.results[name].agent for name in done)})
    if len(build.pending) == 1 and done:  # the last task was verified as the whole change
        update |= {"winner": build.results[done[0]], "reviewed": False}
    elif build.failed and build.findings and build.plan.evidence != "no_regressions" and not build.breaks_rules:
        # Tests outrank reviewers: the change that they objected to ships, with their findings shown.
        tasks, update["failed"] = tasks[:-1], []
    return update | {"plan": build.plan.model_copy(update={"tasks": tasks})}


@phase
async def replan(build: Build, context: Context) -> Update:
    if build.plan.collapsed or not (build.objections or may_loop(build, "replan")):
        return {"stuck": RAN_OUT}
    known = {
        "setbacks": await setbacks(context, build),
        "loops": build.loops if build.objections else build.looped("replan"),
    }
    try:
        return known | {
            "plan": await planning.replan(context, build.model_copy(update=known)),
            "failed": [],
            "objections": [],
        }
    except (Blocked, BadOutput) as problem:
        return known | {"stuck": str(problem)}


@phase
async def verify(build: Build, context: Context) -> Update:
    """Tasks that pass apart can fail together."""
    if build.winner and build.winner.changes == build.changes:
        return {}
    tree = await current_tree(context, build)
    verdict, _ = await build.verifier(build.targets).verify(context, tree)
    if verdict.verified and tree.changes:
        return {"winner": Candidate(changes=build.changes, diff=tree.diff(), verdict=verdict), "reviewed": False}
    objection = (
        f"The merged work {verdict.summary()}: {', '.join([*verdict.unfixed, *verdict.regressed][:10])}. Mend that."
    )
    stuck = "" if may_loop(build, "repair") else objection
    return {"objections": [objection], "loops": build.looped("repair"), "stuck": stuck}


@phase
async def review(build: Build, context: Context) -> Update:
    is_evidence = build.plan.evidence == "no_regressions"
    if build.reviewed or not (is_evidence or build.planned) or await is_small(context):  # a small model is no judge
        return {}
    findings = await read_change(context, build)
    await experience.learn_findings(context, build, [finding for finding in findings or [] if BREACH not in finding])
    breaks_rules = any(BREACH in finding for finding in findings or [])
    if findings and may_loop(build, "review"):
        return {
            "reviewed": not (is_evidence or breaks_rules),
            "breaks_rules": breaks_rules,
            "findings": findings,
            "objections": findings,
            "loops": build.looped("review"),
        }
    if breaks_rules or (is_evidence and findings != []):
        return {"stuck": f"The review did not accept the change.\n{bullets(findings or ['It gave no verdict.'])}"}
    return {"reviewed": findings is not None, "findings": findings or [], "breaks_rules": False}


@phase
async def refine(build: Build, context: Context) -> Update:
    goal = (
        "\n".join(build.objections)
        if await is_small(context)
        else f"The change so far needs this:\n{bullets(build.objections)}"
    )
    tasks = [task for task in build.plan.tasks if task.id in build.done]
    needs = {task.needs for task in tasks}
    tasks.append(Task(id=f"refine-{len(tasks)}", goal=goal, needs=needs.pop() if len(needs) == 1 else ""))
    return {"plan": build.plan.model_copy(update={"tasks": tasks}), "objections": [], "failed": []}


@phase
async def consult(build: Build, context: Context) -> Update:
    """ATLAS puts it to the user. A small job whose attempts ran out simply ends, and `nova revise` can take it up."""
    crew = Crew(build)
    await crew.hand(context, "SUN", "ATLAS", build.stuck)
    tried = "\n\n".join([build.stuck, *await setbacks(context, build)])
    if build.stuck == GREEN_SUITE or (build.plan.collapsed and build.stuck == RAN_OUT) or not build.planned:
        return {"tried": tried}
    await crew.hand(context, "ATLAS", "user", build.stuck)
    try:
        said = await context.gate("The team is stuck. Try again? Say in a comment what would help.", details=tried)
    except Rejected as rejection:
        if not (said := rejection.comment.strip()):
            return {"tried": tried}
    return {
        "stuck": "",
        "guidance": [f"{said}{IN_ANSWER}{shorten(build.stuck, 600)})"] * bool(said),
        "objections": [tried],
        "loops": {},
        "findings": [],
        "setbacks": [],
    }


@phase
async def ship(build: Build, context: Context) -> Update:
    assert build.winner
    changed, edited = await current_tree(context, build), build.winner.verdict.edited_tests
    asked = {} if build.is_trial else await approvals.questions(context, build, changed)
    if edited:
        gone = bullets([f"No longer there: {test}" for test in build.winner.verdict.renamed])
        asked["Accept these edits to existing tests?"] = (
            Tree(changed.archive, {p: build.changes[p] for p in edited}).diff() + gone
        )
    unreviewed = build.plan.evidence == "no_regressions" and not build.reviewed
    if unreviewed or (build.planned and not build.yes):
        question = "This model cannot review. Does the change do what was asked?" if unreviewed else "Ship this change?"
        asked[question] = build.winner.diff + bullets(build.findings)
    if build.planned and not build.reviewed and (rules := build.rules_to_review):
        asked["No model has checked your rules. Does the change keep them?"] = build.winner.diff + "\n".join(
            map(line, rules)
        )
    if asked and build.is_trial:
        raise Permanent(f"It needs a person: {next(iter(asked))}")
    remarks = [said for said in build.guidance if IN_ANSWER not in said]
    for question, details in asked.items():
        if said := await objection_to(context, question, details, remarks * (question == list(asked)[-1])):
            return {"objections": [said], "guidance": [said], "findings": [], "loops": {}}
    if build.submitted:
        return {"branch": branch.name_for(build.request, context.run_id)}
    commit = functools.partial(branch.ship, build.project, build.snapshot, changed, build.request, context.run_id)
    return {"branch": await context.effect("branch", commit)}


@flow.step
async def learn(build: Build, context: Context) -> Update:
    if build.stages:
        await experience.learn_outcome(context, build)
    return {}


def route(source: Phase, *choices: tuple[Phase, Callable[[Build], object]], otherwise: Phase | None = None) -> None:
    """The first choice that holds is taken. From anywhere, a build that is stuck goes to the user."""
    choices = ((consult, lambda build: build.stuck), *choices)
    for place, (target, _) in enumerate(choices):
        flow.edge(source, target, when=functools.partial(_is_first, [holds for _, holds in choices], place))
    if otherwise:
        flow.edge(source, otherwise, otherwise=True)


def _is_first(conditions: list[Callable[[Build], object]], place: int, build: Build) -> bool:
    return next((at for at, holds in enumerate(conditions) if holds(build)), None) == place


flow.edge(snapshot, refine, when=lambda build: build.revises)
flow.edge(snapshot, baseline, otherwise=True)
flow.edge(baseline, plan)
route(plan, otherwise=validate)
route(
    validate,
    (replan, lambda build: build.objections and build.stages),
    (plan, lambda build: build.objections),
    (execute, lambda build: build.stages),
    otherwise=specify,
)
route(specify, otherwise=execute)
route(execute, otherwise=merge)
route(merge, (replan, lambda build: build.failed), (execute, lambda build: build.pending), otherwise=verify)
route(replan, otherwise=validate)
route(verify, (refine, lambda build: build.objections), otherwise=review)
route(review, (refine, lambda build: build.objections), otherwise=ship)
route(refine, (specify, lambda build: build.new_tests and build.heard < len(build.guidance)), otherwise=execute)
route(ship, (refine, lambda build: build.objections), otherwise=learn)
flow.edge(consult, plan, when=lambda build: not build.stuck)
flow.edge(consult, learn, otherwise=True)
