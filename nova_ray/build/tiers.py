"""Chooses where a build's tests run. The project's real environment decides; WASI only screens, where it agrees."""

import asyncio
import dataclasses

from nova_actors.errors import UsageError
from nova_actors.workflow.context import Context
from nova_ray.build.verdict import Stage, read_suite_run
from nova_sandbox.jobs import TIERS, Job


async def choose_stages(context: Context, job: Job, archive: str) -> tuple[list[Stage], str]:
    """The stages that a candidate must pass, the deciding one last, and the reason for them."""

    async def stage(tier: str) -> Stage:
        run = await context.execute(dataclasses.replace(job, tier=tier), workspace=archive, read=read_suite_run)
        return Stage(tier=tier, baseline=run)

    async def obstacle(tier: str) -> str:
        return await context.sandbox_obstacle(dataclasses.replace(job, tier=tier))

    if job.tier != "auto":
        return [await stage(job.tier)], "it was asked for"
    no_wasi, no_process = await asyncio.gather(obstacle("wasi"), obstacle("process"))
    native = "process" if not no_process else next(iter([tier for tier in TIERS[2:] if not await obstacle(tier)]), None)
    if not native:
        if no_wasi:
            reasons = " ".join(dict.fromkeys([no_wasi, no_process]))
            raise UsageError(f"No sandbox here can run this test command. {reasons}")
        return [await stage("wasi")], f"the project's own Python is out of reach. {no_process}"
    if no_wasi:
        return [await stage(native)], no_wasi[0].lower() + no_wasi[1:]
    quick, real = await asyncio.gather(stage("wasi"), stage(native))
    if quick.baseline.outcomes != real.baseline.outcomes or quick.baseline.problem:
        return [real], "the tests give other results in wasi"
    if quick.baseline.seconds > real.baseline.seconds:
        return [real], "it runs these tests fastest"
    return [quick, real], "wasi screens candidates, being faster and giving the same results"
