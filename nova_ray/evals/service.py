"""Gets an eval ready to start, and turns a past run into a case."""

import json
from pathlib import Path
from typing import Any

from nova_actors.errors import UsageError
from nova_actors.history.runs import Runs
from nova_actors.journal.disk import write_whole
from nova_actors.journal.store import Store
from nova_actors.memory.access import NO_MEMORY
from nova_ray.agents import agent_named, load_agents
from nova_ray.build.git import Project
from nova_ray.build.snapshot import Snapshot, take_snapshot
from nova_ray.cascade.service import stored_build
from nova_ray.cascade.state import Build
from nova_ray.codemap.tree import Tree
from nova_ray.evals import tuning
from nova_ray.evals.scorers import function_named
from nova_ray.evals.suite import GOLDEN, Case, Suite, read_cases, read_suite
from nova_ray.evals.workflow import Exam, flow_for
from nova_ray.grading.verdict import BASELINE, read_baseline
from nova_ray.launch import Flags, Launch
from nova_ray.report import report
from nova_ray.settings import Settings
from nova_sandbox.environment import find_environment


def launch(
    file: Path, project: Path, settings: Settings, flags: Flags, repeats: int | None, variants: list[str] | None
) -> Launch:
    """With `variants`, even none, it tunes the prompt."""
    suite = read_suite(file)
    target, suite.repeats = suite.target, repeats or suite.repeats
    target.workflow = target.workflow and str(file.parent / target.workflow)
    for scorer in (scorer for scorer in suite.scorers if scorer.function):
        function_named(place := str(file.parent / (scorer.function or "")))
        scorer.function = place
    given: dict[str, Any] = {
        "file": str(file),
        "suite": suite,
        "agent": target.agent and agent_named(load_agents(project), target.agent),
    }
    flags = Flags(flags.model or suite.model, flags.budget, flags.max_cost)
    options: dict[str, Any] = {
        "labels": dict(NO_MEMORY),
        "actors": None if target.workflow else lambda _: {},
        "needs_sandbox": target.build,
    }
    if variants is not None:
        if target.workflow or target.build or len(suite.cases) < tuning.LEAST_CASES:
            raise UsageError(
                f"Tuning takes an agent or a prompt as its target, and {tuning.LEAST_CASES} cases or more."
            )
        return Launch(
            lambda: tuning.flow, tuning.Tuning(**given, variants=variants), project, settings, flags, **options
        )
    if target.workflow and (odd := [case["id"] for case in suite.cases if not isinstance(case["input"], dict)]):
        raise UsageError(f"The input of case {odd[0]} must be the workflow's state, as in {{topic: tides}}.")
    builds = [_build(file, suite, case, project, settings) for case in suite.cases] if target.build else []
    flow = flow_for(target)
    return Launch(
        lambda: flow, Exam(**given, builds=builds, baseline=read_baseline(file)), project, settings, flags, **options
    )


def _build(file: Path, suite: Suite, case: Case, project: Path, settings: Settings) -> Build:
    """Agents get the files alone: no git objects, and nothing of the suite."""
    if (source := (file.parent / str(case["project"])).resolve()).suffix == ".zip":
        snapshot, archive = Snapshot(head=None), source.read_bytes()
    else:
        snapshot, archive = take_snapshot(Project.find(source))
    if file.resolve().is_relative_to(source) or any(
        path.endswith((GOLDEN, BASELINE)) for path in Tree.open(archive).paths()
    ):
        raise UsageError(f"The project of case {case['id']} holds a suite, and so its answers. Keep the two apart.")
    (store := Store()).create()
    snapshot.archive = store.blobs.put(archive)
    options = settings.model_dump(include={"attempts", "rounds", "timeout", "window", "tier"})
    options |= {
        "environment": None if settings.address else find_environment(source if source.is_dir() else project),
        "snapshot": snapshot,
    }
    job: dict[str, Any] = {
        "request": str(case["input"]),
        "test": str(case.get("test", "pytest")),
        "planned": suite.target.plan,
    }
    return Build(**job | options, project=Project(project), yes=True, submitted=True, is_trial=True)


def add_golden(file: Path, run_id: str) -> Case:
    """What the run was asked becomes the input, and what it answered is expected."""
    runs, target = Runs(), read_suite(file, may_be_empty=True).target
    if (done := report(run_id, runs.store.inspect(run_id)))["status"] not in ("done", "verified"):
        raise UsageError(f"Run {run_id} has no result to keep: it is {done['status']}.")
    if ("plan" in done, "state" in done) != (target.build, bool(target.workflow)):
        raise UsageError(
            f"Run {run_id} is of {done['workflow']}, which is not the kind of target that {file.name} has."
        )
    golden, case = file.with_suffix(GOLDEN), dict[str, Any](id=run_id)
    if golden.exists() and any(each.get("id") == run_id for each in read_cases(golden)):
        raise UsageError(f"Run {run_id} is in {golden} already.")
    if target.build:
        build, archive = stored_build(run_id), file.with_name(f"{file.stem}.{run_id}.zip")
        write_whole(archive, runs.store.blobs.get(build.snapshot.archive))
        case |= {"input": build.brief, "project": archive.name, "test": build.test}
    elif target.workflow:
        final = runs.state(run_id)
        case |= {
            "input": runs.state(run_id, runs.steps(run_id)[0].number),
            "expected": final.get(target.output) if target.output else final,
        }
    else:
        case |= {
            "input": done["request"],
            "expected": done["answer"] if "answer" in done else done["decision"]["answer"],
        }
    earlier = golden.read_bytes().rstrip() + b"\n" if golden.exists() else b""
    write_whole(golden, earlier + json.dumps(case, ensure_ascii=False, default=str).encode() + b"\n")
    return case
