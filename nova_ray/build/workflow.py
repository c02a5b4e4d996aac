"""`nova build` as a workflow: snapshot, baseline, swarm, ship."""

import asyncio
import functools
import sys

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
from nova_ray.build.tiers import choose_stages
from nova_ray.build.tree import Tree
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
    archive = build.snapshot.archive
    stages, reason = await choose_stages(context, build.job(BASELINE_SECONDS), archive)
    run, tree = stages[-1].baseline, await open_tree(context, archive)
    targets = choose_targets(stages[-1], tree, build.request, build.test, build.only, own=bool(build.environment))
    python = "" if stages[-1].tier == "wasi" else build.environment.python if build.environment else sys.executable
    await context.note("sandbox", {"tier": stages[-1].tier, "python": python or "CPython for WASI", "reason": reason})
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
        archive=build.snapshot.archive,
        job=job,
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
