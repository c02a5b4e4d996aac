"""Commands that run workflows and steer their runs."""

import contextlib
import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import AsJson, Budget, MaxCost, Model, RunName, clear_errors, print_json, say

if TYPE_CHECKING:
    from nova_actors.history.runs import Runs

File = Annotated[Path, typer.Argument(metavar="FILE", help="A YAML, JSON or Python workflow.")]
Which = Annotated[str | None, typer.Option("--workflow", metavar="NAME", help="Which one, if the file has several.")]
Edits = Annotated[
    list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="A state field. VALUE is text or JSON.")
]
Gate = Annotated[str | None, typer.Option(metavar="ID", help="Which gate, if several are waiting.")]
Comment = Annotated[str, typer.Option(metavar="TEXT", help="A remark that the workflow can read.")]
NoRun = Annotated[bool, typer.Option("--no-run", help="Only record it. `nova resume` then carries on.")]
STEP = "A step's number, id or name. The run picks up just before it."


def run(
    file: File,
    edits: Edits = None,
    given: Annotated[str | None, typer.Option("--input", metavar="JSON", help="The state, or a file of it.")] = None,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="Names the run. The same id resumes it.")] = None,
    which: Which = None,
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    as_json: AsJson = False,
) -> None:
    """Run a workflow file."""
    with clear_errors(as_json):
        from nova_actors.journal.store import new_run_id
        from nova_ray import service
        from nova_ray.cli.follow import follow
        from nova_ray.flowfile.loader import load_workflow
        from nova_ray.settings import find_project

        with contextlib.redirect_stdout(sys.stderr):
            flow = load_workflow(file, which)
        fields = flow.state.model_fields
        state = _read_input(given) | _parse_edits(edits, {name for name in fields if fields[name].annotation is str})
        if unknown := state.keys() - fields.keys():
            raise UsageError(f"The state has no field {min(unknown)!r}. It has {', '.join(fields) or 'none'}.")
        name, launch = run_id or new_run_id(), service.Launch(lambda: flow, state, find_project())
        follow(name, lambda view: service.drive(name, launch, service.Flags(model, budget, max_cost), view), as_json)


def graph(file: File, which: Which = None) -> None:
    """Check a workflow file, and print it as a Mermaid flowchart."""
    with clear_errors(False):
        from nova_ray.flowfile.loader import load_workflow

        with contextlib.redirect_stdout(sys.stderr):
            flow = load_workflow(file, which)
        say(flow.mermaid())


def schema() -> None:
    """Print the JSON Schema of workflow files."""
    from nova_ray.flowfile.schema import WorkflowFile

    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **WorkflowFile.model_json_schema()})


def resume(
    run: RunName, budget: Budget = None, max_cost: MaxCost = None, model: Model = None, as_json: AsJson = False
) -> None:
    """Continue a run that stopped. No finished step or call is repeated."""
    with clear_errors(as_json):
        from nova_ray.cli.follow import resume_and_follow
        from nova_ray.service import Flags

        resume_and_follow(_find(run)[1], as_json, Flags(model, budget, max_cost))


def approve(
    run: RunName,
    value: Annotated[str | None, typer.Option("--input", metavar="VALUE", help="The answer: text or JSON.")] = None,
    comment: Comment = "",
    gate: Gate = None,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Say yes at a gate, and carry the run on."""
    with clear_errors(as_json):
        runs, run_id = _find(run)
        runs.approve(run_id, value, comment=comment, gate=gate)
        _carry_on(run_id, "Approved.", no_run, as_json)


def reject(
    run: RunName, comment: Comment = "", gate: Gate = None, no_run: NoRun = False, as_json: AsJson = False
) -> None:
    """Say no at a gate. Unless the workflow handles that, the run ends."""
    with clear_errors(as_json):
        runs, run_id = _find(run)
        runs.reject(run_id, comment, gate=gate)
        _carry_on(run_id, "Rejected.", no_run, as_json)


def cancel(run: RunName, as_json: AsJson = False) -> None:
    """End a run, whichever process is running it."""
    with clear_errors(as_json):
        runs, run_id = _find(run)
        runs.cancel(run_id)
        _carry_on(run_id, f"Run {run_id} is cancelled.", True, as_json)


def fork(
    run: RunName,
    at: Annotated[str, typer.Option(metavar="STEP", help=STEP)],
    edits: Edits = None,
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="Names the new run.")] = None,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Start a new run from a step of another, which stays as it is."""
    with clear_errors(as_json):
        runs, parent = _find(run)
        new = runs.fork(
            parent,
            at,
            state=_edits_at(runs, parent, at, edits),
            model=model,
            budget=budget,
            max_cost=max_cost,
            new_id=run_id,
        )
        _carry_on(new, f"Forked {parent} into {new}.", no_run, as_json)


def rewind(
    run: RunName,
    to: Annotated[str, typer.Option(metavar="STEP", help=STEP)],
    edits: Edits = None,
    as_json: AsJson = False,
) -> None:
    """Take a run back to a step. Its later steps stay readable."""
    with clear_errors(as_json):
        runs, run_id = _find(run)
        runs.rewind(run_id, to, state=_edits_at(runs, run_id, to, edits))
        _carry_on(run_id, f"Rewound to just before {to}. To go on: nova resume {run_id}", True, as_json)


def replay(run: RunName, as_json: AsJson = False) -> None:
    """Run the steps again against the journal, and report the first difference."""
    with clear_errors(as_json):
        from nova_ray import service

        run_id = _find(run)[1]
        with contextlib.redirect_stdout(sys.stderr):
            found = service.replay(run_id)
        if as_json:
            print_json({"run_id": run_id, **dataclasses.asdict(found)})
        else:
            say(f"{found.steps} steps match the journal. {found.divergence or 'Nothing differs.'}")
        sys.exit(1 if found.divergence else 0)


def _find(name: str) -> tuple["Runs", str]:
    from nova_actors.history.runs import Runs

    runs = Runs()
    return runs, runs.store.find(name)


def _carry_on(run_id: str, done: str, stop_here: bool, as_json: bool) -> NoReturn:
    from nova_actors.journal.store import Store
    from nova_ray.report import report

    say(done, err=as_json or not stop_here)
    if not stop_here:
        from nova_ray.cli.follow import resume_and_follow

        resume_and_follow(run_id, as_json)
    if as_json:
        print_json(report(run_id, Store().inspect(run_id)))
    sys.exit(0)


def _read_input(given: str | None) -> dict[str, Any]:
    from nova_ray.flowfile.document import read_document

    try:
        state = (
            json.loads(given or "{}")
            if (given or "{").lstrip().startswith(("{", "["))
            else read_document(Path(given or ""))
        )
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--input is not valid JSON: {error}.") from None
    if not isinstance(state, dict):
        raise UsageError('--input must be an object, as in {"topic": "tides"}.')
    return state


def _edits_at(runs: "Runs", run_id: str, step: str, edits: list[str] | None) -> dict[str, Any]:
    state = runs.state(run_id, step) if edits else {}
    return _parse_edits(edits, {name for name, value in state.items() if isinstance(value, str)})


def _parse_edits(edits: list[str] | None, text_fields: set[str]) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for edit in edits or []:
        name, equals, parsed[name] = edit.partition("=")
        if not equals:
            raise UsageError(f"--set {edit} lacks a value. Write --set {edit}=VALUE.")
        if name not in text_fields:  # so that zip=01234 and title=true stay text
            with contextlib.suppress(ValueError, RecursionError):
                parsed[name] = json.loads(parsed[name])
    return parsed
