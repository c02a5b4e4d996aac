"""An eval as one run, and so under one budget: every try of every case, and then their scores."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from nova_actors.agents.definition import Agent
from nova_actors.errors import ModelError, OverLimit, Permanent, ReplyCut, UsageError
from nova_actors.workflow.context import Context
from nova_actors.workflow.graph import Workflow
from nova_actors.workflow.state import append
from nova_ray.cascade.state import Build
from nova_ray.evals import scorers
from nova_ray.evals.scorers import Output, Score
from nova_ray.evals.suite import Case, Scorer, Suite, Target
from nova_ray.flowfile.expressions import render
from nova_ray.flowfile.loader import load_workflow
from nova_ray.launch import ours
from nova_ray.report import EVAL, WORKFLOW

TRY = "try"


class Exam(BaseModel):
    file: str
    suite: Suite
    agent: Agent | None = None
    builds: list[Build] = []
    """For each case, if the target is a build. They hold nothing of what the case expects."""
    baseline: dict[str, Any] = {}
    outputs: Annotated[list[Output], append] = []
    scores: Annotated[list[Score], append] = []

    def each_try(self, of_each_case: list[Any]) -> list[Any]:
        return [item for item in of_each_case for _ in range(self.suite.repeats)]

    def to_score(self) -> list[tuple[list[Scorer], Case, Output]]:
        return [(self.suite.scorers, *pair) for pair in zip(self.each_try(self.suite.cases), self.outputs, strict=True)]


async def answer(context: Context, target: Target, agent: Agent | None, case: Case) -> Output:
    options: dict[str, Any] = {
        "system": target.system,
        "temperature": target.temperature,
        "max_tokens": target.max_tokens,
    }
    try:
        return Output(text=(await context.acting_as(agent).ask(render(target.prompt, case), tools=[], **options)).text)
    except ReplyCut as cut:
        return Output(text=cut.text, error="The reply was cut off at max_tokens.")
    except UsageError:
        raise
    except (ModelError, OverLimit, Permanent) as error:
        return Output(error=str(error))


async def _ask(item: tuple[Target, Agent | None, Case], context: Context) -> dict[str, Any]:
    return {"outputs": [await answer(context, *item)]}


async def _score(item: tuple[list[Scorer], Case, Output], context: Context) -> dict[str, Any]:
    return {"scores": [await scorers.score(context, *item)]}


def _built(build: Build) -> dict[str, Any]:
    if not (build.branch and build.winner):
        return {"outputs": [Output(error=f"Nothing was verified. {build.stuck}")]}
    return {"outputs": [Output(text=build.winner.diff, archive=build.snapshot.archive, changes=build.winner.changes)]}


def _failed(error: Exception) -> dict[str, Any]:
    return {"outputs": [Output(error=str(error))]}


def flow_for(target: Target) -> Workflow[Exam]:
    def finished(state: BaseModel) -> dict[str, Any]:
        value = getattr(state, target.output) if target.output else state
        return {
            "outputs": [
                Output(text=value if isinstance(value, str) else json.dumps(to_jsonable_python(value, fallback=str)))
            ]
        }

    flow = Workflow(EVAL, Exam)
    nested: dict[str, Any] = {"name": TRY, "start": True, "input": lambda item: item, "failed": _failed, "parallel": 16}
    if target.build:
        flow.nest(ours(WORKFLOW), each=lambda exam: exam.each_try(exam.builds), output=_built, **nested)
    elif target.workflow:
        inner = load_workflow(Path(target.workflow))
        if target.output and target.output not in inner.state.model_fields:
            raise UsageError(f"{target.workflow} has no field {target.output!r} to score.")
        flow.nest(
            inner,
            each=lambda exam: exam.each_try([case["input"] for case in exam.suite.cases]),
            output=finished,
            **nested,
        )
    else:
        flow.step(
            _ask, name=TRY, start=True, each=lambda e: e.each_try([(target, e.agent, case) for case in e.suite.cases])
        )
    flow.step(_score, name="score", each=Exam.to_score)
    flow.edge(TRY, "score")
    return flow
