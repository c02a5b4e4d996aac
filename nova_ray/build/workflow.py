"""`nova build` as a workflow: snapshot, baseline, swarm, ship."""

import asyncio
import functools

from nova_actors.agents.swarm import Swarm
from nova_actors.workflow.context import Context
from nova_actors.workflow.graph import Workflow
from nova_ray.agents import load_team
from nova_ray.build import branch
from nova_ray.build.attempt import Task, is_verified, open_tree
from nova_ray.build.baseline import choose_targets
from nova_ray.build.command import configuration_files
from nova_ray.build.guard import Guard
from nova_ray.build.snapshot import Snapshot, take_snapshot
from nova_ray.build.state import LEAD, Build
from nova_ray.build.tiers import Suite, choose_screen, choose_tier
from nova_ray.build.tree import Tree
from nova_ray.build.verdict import Stage
from nova_ray.report import WORKFLOW

BASELINE_SECONDS = 60
MIN_CANDIDATE_SECONDS = 15

Update = dict[str, object]

flow = Workflow(WORKFLOW, Build)


@flow.step(start=True)
async def snapshot(build: Build, context: Context) -> Update:
    async def take() -> Snapshot:
        taken, archive = await asyncio.to_thread(take_snapshot, build.project)
        taken.archive = await context.store(archive)
        return taken

    return {"snapshot": await context.effect("snapshot", take)}


@flow.step
async def baseline(build: Build, context: Context) -> Update:
    suite = Suite(build.job(BASELINE_SECONDS), build.snapshot.archive)
    if build.setup and not build.setup_approved:
        await context.gate("Run the project's set-up command, in a sandbox with the network?", details=build.setup)
    tier, reason = await choose_tier(context, suite)
    deciding = await suite.measure(context, Stage(tier=tier))
    run, tree = deciding.baseline, await open_tree(context, suite.archive)
    own = bool(build.environment or build.setup)
    targets = choose_targets(deciding, tree, build.request, build.test, build.only, own=own)
    stages = [*(await choose_screen(context, suite, deciding, targets) if targets else []), deciding]
    await context.note("sandbox", {"tier": tier, "python": build.python_in(tier), "reason": reason})
    await context.note("baseline", {"passed": run.count("passed"), "failing": len(run.failing())})
    return {"stages": stages, "targets": targets}


@flow.step
async def swarm(build: Build, context: Context) -> Update:
    model, budget = await context.settings()

    before = build.stages[-1].baseline
    # A candidate may loop for ever. One that takes ten times as long as the baseline is taken to.
    job = build.job(MIN_CANDIDATE_SECONDS + (0 if before.hung else 10 * round(before.seconds)))
    tests = frozenset({*before.files, *configuration_files(job)})
    task = Task(
        request=build.request,
        suite=Suite(job, build.snapshot.archive),
        stages=build.stages,
        targets=build.targets,
        guard=Guard(tests, tuple(build.snapshot.locked), tuple(build.snapshot.ignored)),
        budget=await context.effect("budget", lambda: budget),  # a top-up must not reword prompts that are paid for
        window=build.window,
        rounds=build.rounds,
    )
    lead, workers = load_team(build.project.folder, LEAD)  # as they are now: a resume may have raised their limits
    width = min(build.attempts, model.concurrency)
    candidates = await Swarm(task.attempt, is_verified, lead, workers, build.attempts, width).run(context)
    return {"winner": next(filter(is_verified, candidates), None)}


@flow.step
async def ship(build: Build, context: Context) -> Update:
    assert build.winner
    changed = Tree((await open_tree(context, build.snapshot.archive)).archive, build.winner.changes)
    commit = functools.partial(branch.ship, build.project, build.snapshot, changed, build.request, context.run_id)
    return {"branch": await context.effect("branch", commit)}


flow.edge(snapshot, baseline)
flow.edge(baseline, swarm, when=lambda build: build.targets)
flow.edge(swarm, ship, when=lambda build: build.winner)
