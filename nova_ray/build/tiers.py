"""Chooses where a build's tests run. The project's real environment decides, and something quicker may screen."""

import dataclasses
import re
from collections.abc import Mapping

from nova_actors.errors import UsageError
from nova_actors.workflow.context import Context
from nova_ray.build.verdict import SUITE, Stage, SuiteRun, read_suite_run
from nova_sandbox.jobs import NATIVE_FIRST, Job

MAX_NAMED_CHARS = 30_000  # the targets' names go on a command line


@dataclasses.dataclass(frozen=True)
class Suite:
    """The project's tests, on one snapshot."""

    job: Job
    archive: str
    new_tests: Mapping[str, bytes] = dataclasses.field(default_factory=dict)
    """They are part of every run, that of the untouched code too."""

    def job_for(self, stage: Stage, changes: Mapping[str, bytes | None]) -> Job:
        return dataclasses.replace(self.job, files=dict(sorted({**changes, **self.new_tests}.items())), tier=stage.tier)

    async def run(
        self, context: Context, stage: Stage, changes: Mapping[str, bytes | None], repeat: int = 0
    ) -> SuiteRun:
        job = dataclasses.replace(self.job_for(stage, changes), warm=stage.warm, only=(*stage.only,))
        run = await context.execute(job, workspace=self.archive, repeat=repeat, read=read_suite_run)
        return run.model_copy(update={"partial": bool(stage.only)})

    async def measure(self, context: Context, stage: Stage) -> Stage:
        return stage.model_copy(update={"baseline": await self.run(context, stage, {})})

    async def obstacle(self, context: Context, tier: str) -> str:
        return await context.sandbox_obstacle(dataclasses.replace(self.job, tier=tier))


async def choose_tier(context: Context, suite: Suite) -> tuple[str, str]:
    """The tier that decides, and why."""
    if suite.job.tier != "auto":
        return suite.job.tier, "it was asked for"
    obstacles: list[str] = []
    for tier in NATIVE_FIRST:
        if not (obstacle := await suite.obstacle(context, tier)):
            return (
                tier,
                f"the process tier is out. {obstacles[0]}"
                if obstacles
                else "it runs the project's own environment fastest",
            )
        obstacles.append(obstacle)
    raise UsageError(f"No sandbox here can run this test command. {' '.join(dict.fromkeys(obstacles))}")


async def choose_screen(context: Context, suite: Suite, deciding: Stage, targets: list[str]) -> list[Stage]:
    """A quicker way to reject a candidate, if there is one in which the untouched code does just the same."""
    if suite.job.program == "shell":
        return []
    whole = deciding.baseline
    only = targets if SUITE not in targets and len("".join(targets)) < MAX_NAMED_CHARS else []
    only = only if len(only) < len(whole.outcomes) else []
    screens = [Stage(tier=deciding.tier, warm=deciding.tier == "process", only=only)]
    if (
        suite.job.tier == "auto"
        and deciding.tier not in ("wasi", "process")
        and not await suite.obstacle(context, "wasi")
    ):
        screens.insert(0, Stage(tier="wasi", only=only))
    for screen in screens:
        if screen.warm or screen.only or screen.tier != deciding.tier:
            screen = await suite.measure(context, screen)
            seen = screen.baseline
            if not seen.problem and all(_result(seen, test) == _result(whole, test) for test in only or whole.outcomes):
                return [screen]
    return []


def _result(run: SuiteRun, test: str) -> tuple[str | None, list[str]]:
    """The outcome, and the kinds of error: a test that needs others to run first fails in another way alone."""
    return run.outcomes.get(test), re.findall(r"\b[A-Z]\w*(?:Error|Exception)\b", run.details.get(test, ""))[-1:]
