"""Runs tasks, each as a swarm in a workspace of its own, and merges what they bring back."""

from pydantic import BaseModel

from nova_actors.agents.definition import Agent
from nova_actors.errors import ActorLost, UsageError
from nova_actors.teamwork.swarm import Swarm, name_winner
from nova_actors.workflow.context import Context
from nova_ray.build import branch
from nova_ray.build.attempt import Assignment, Outcome
from nova_ray.build.selection import Candidate, choose, is_settled
from nova_ray.build.text import bullets, shorten
from nova_ray.build.verifier import failures_of
from nova_ray.cascade.crew import Crew
from nova_ray.cascade.experience import learn_pitfalls
from nova_ray.cascade.plan import Task, matching
from nova_ray.cascade.reading import allowance, current_tree
from nova_ray.cascade.state import Build
from nova_ray.codemap.tree import Tree

WIDTH = 4
CALLS, SMALL_MODEL_CALLS = 12, 16
LEAD_TRIES = 2


class Setback(BaseModel):
    """What goes up a level when work fails."""

    task: str
    tried: list[str]

    def __str__(self) -> str:
        return f"{self.task} did not succeed.\n{bullets(self.tried)}"


async def run_task(context: Context, build: Build, crew: Crew, task: Task) -> Candidate | None:
    """The lead gives the task to a worker, and after a failure tries once more. Then it tells SUN."""
    needs = task.needs or crew.usual
    if not (team := crew.team_for(needs)):
        raise UsageError(f"No team has an agent for {needs!r}. Check the files in .nova/agents.")
    await crew.hand(context, "SUN", team.lead.name, task.id)
    tried, avoid = list[str](), list[str]()
    tries = 1 if build.plan.collapsed else LEAD_TRIES
    while tries and len(avoid) < len(team.able(needs)) + LEAD_TRIES:
        async with team.engage(context, needs, avoid) as worker:
            await crew.hand(context, team.lead.name, worker.name, task.id)
            outcomes = await _swarm(context, build, task, team.lead, worker, tried)
        await learn_pitfalls(context, outcomes)
        if verified := [outcome.candidate for outcome in outcomes if outcome.candidate and outcome.verified]:
            judge = crew.able("review") if build.planned and not (await allowance(context, build)).small else None
            winner = await choose(context, verified, _request(build, task, []), judge)
            await name_winner(context, winner.attempt, winner.chosen_because)
            return winner
        await crew.hand(context, worker.name, team.lead.name, task.id)
        tried.append(_account(worker, outcomes))
        avoid.append(worker.name)
        refusals = {outcome.refusal for outcome in outcomes}
        if "DECLINE" in refusals and any(other.name not in avoid for other in team.able(needs)):
            continue
        tries = 0 if refusals - {""} else tries - 1  # asking again would not change a refusal
    await crew.hand(context, team.lead.name, "SUN", task.id)
    await context.acting_as(team.lead).send(Setback(task=f"Task {task.id}", tried=tried), "SUN")
    return None


async def _swarm(
    context: Context, build: Build, task: Task, lead: Agent, worker: Agent, tried: list[str]
) -> list[Outcome]:
    (model, _), most = await context.settings(), await allowance(context, build)
    # The last task has to bring the whole change to its goal.
    targets = build.targets if len(build.pending) == 1 else matching(build.targets, task.tests)
    calls = None if build.attempts else SMALL_MODEL_CALLS if most.small else CALLS
    verifier, run = build.verifier(targets), build.stages[-1].baseline
    if build.changes.keys() - build.new_tests.keys():  # earlier tasks have changed what fails, and how
        run = await verifier.suite.run(context, build.stages[-1], build.changes)
    failing = [test for test in run.failing() if test not in build.failing or test in build.targets]
    failures = failures_of(run, failing) or dict.fromkeys(targets * most.small, "")  # which lead it to its function
    request = _request(build, task, tried)
    work = Assignment(
        task.id, request, build.changes, failures, verifier, most.budget, build.window, build.rounds, calls, build.rules
    )
    attempts = build.attempts or calls or 1
    width = min(build.attempts or WIDTH, model.concurrency)
    try:
        outcomes = await Swarm(work.attempt, _is_good, _is_enough, lead, [worker], attempts, width, most.small).run(
            context
        )
    except ActorLost as error:
        return [Outcome(None, str(error))]
    return list(filter(None, outcomes))


def _is_good(outcome: Outcome | None) -> bool:
    return bool(outcome and outcome.verified)


def _is_enough(outcomes: list[Outcome | None]) -> bool:
    if verified := [outcome.candidate for outcome in outcomes if outcome and outcome.candidate and outcome.verified]:
        return is_settled(verified)
    return sum(bool(outcome and outcome.refusal) for outcome in outcomes) >= 2


def _request(build: Build, task: Task, tried: list[str]) -> str:
    """A worker sees its task, and the request for its exact words. It does not see the other tasks."""
    parts = [task.goal]
    if task.goal != build.brief:
        parts += [f"Expected to change: {', '.join(task.files)}"] * bool(task.files)
        if len(build.pending) > 1:
            wanted = ", ".join(matching(build.targets, task.tests)[:20])
            parts.append(
                f"Others do the rest, so tests may still fail afterwards{f', but not {wanted}' * bool(wanted)}."
            )
        parts.append(f"That is your part of this request:\n{build.brief}")
    return "\n\n".join(parts + [f"This has been tried:\n{bullets(tried)}"] * bool(tried))


def _account(worker: Agent, outcomes: list[Outcome]) -> str:
    """What was tried, for whoever takes over."""
    said = "; ".join(list(dict.fromkeys(outcome.summary for outcome in outcomes))[:4])
    text = f"{worker.name}, in {len(outcomes)} attempt{'s' * (len(outcomes) != 1)}: {said}."
    if closest := min(filter(None, (o.candidate for o in outcomes)), key=lambda c: c.verdict.distance, default=None):
        verdict = closest.verdict
        short = [*verdict.unfixed, *verdict.regressed, *verdict.contradicted, *verdict.problems]
        text += f" The closest fell short on {', '.join(short[:5])}:\n{shorten(closest.own_diff, 1500)}"
    return text


async def merge(context: Context, build: Build) -> tuple[Tree, list[str], list[Task]]:
    """The merged tree, the tasks that are in it, and all tasks. One that conflicts is to be done again on top."""
    start = merged = await current_tree(context, build)
    done, tasks = [], []
    for task in build.plan.tasks:
        if result := build.results.get(task.id):
            theirs = Tree(start.archive, result.changes)
            if (tree := _merged(start, merged, theirs)) is not None:
                merged = tree
                done.append(task.id)
            else:
                await context.note(f"conflict {context.key} {task.id}", task.id)
                again = "Another task changed the same lines meanwhile. Make this change again, keeping that one's too:"
                task = task.model_copy(update={"goal": f"{task.goal}\n\n{again}\n{shorten(result.own_diff, 6000)}"})
        tasks.append(task)
    return merged, done, tasks


def _merged(start: Tree, ours: Tree, theirs: Tree) -> Tree | None:
    for path in theirs.changed_since(start):
        clean, content = branch.merge(*(tree.get(path) for tree in (start, ours, theirs)))
        if not clean:
            return None
        ours = ours.with_content(path, content)
    return ours
