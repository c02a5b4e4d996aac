"""Commands that run workflows and steer their runs."""

import contextlib
import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from nova_actors.errors import UsageError, why_unreadable
from nova_actors.journal.home import home_folder
from nova_ray.cli import start, submitted
from nova_ray.cli.output import Address, AsJson, Budget, MaxCost, Model, RunName, clear_errors, print_json, say
from nova_ray.sync import WORKFLOWS

if TYPE_CHECKING:
    from nova_actors.history.runs import Runs

File = Annotated[Path, typer.Argument(metavar="FILE", help="A YAML, JSON or Python workflow.")]
Which = Annotated[str | None, typer.Option("--workflow", metavar="NAME", help="Which one, if the file has several.")]
Edits = Annotated[
    list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="A state field. VALUE is text or JSON.")
]
Given = Annotated[str | None, typer.Option("--input", metavar="JSON", help="The state, or a file of it.")]
Gate = Annotated[str | None, typer.Option(metavar="ID", help="Which gate, if several are waiting.")]
Comment = Annotated[str, typer.Option(metavar="TEXT", help="A remark that the workflow can read.")]
NoRun = Annotated[bool, typer.Option("--no-run", help="Only record it. `nova resume` then carries on.")]
STEP = "A step's number, id or name. The run picks up just before it."


def run(
    file: File,
    edits: Edits = None,
    given: Given = None,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="Names the run. The same id resumes it.")] = None,
    which: Which = None,
    model: Model = None,
    budget: Budget = None,
    max_cost: MaxCost = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Run a workflow file, or a saved one by its name."""
    with clear_errors(as_json):
        from nova_ray.settings import find_project

        saved = (
            path
            for end in ("", ".yaml", ".yml", ".json")
            if (path := home_folder() / WORKFLOWS / f"{file}{end}").is_file()
        )
        file = file if file.expanduser().exists() else next(saved, file)
        order = workflow_order(find_project(), file.expanduser().absolute(), which, given, edits)
        start.start(order | {"model": model, "budget": budget, "max_cost": max_cost}, as_json, run_id, address=address)


def workflow_order(
    project: Path, file: Path, which: str | None, given: str | None, edits: list[str] | None
) -> dict[str, Any]:
    order = {"kind": "workflow", "project": str(project), "file": str(file), "workflow": which}
    return order | {"input": _read_input(given), "typed": _parse_edits(edits)}


def graph(file: File, which: Which = None) -> None:
    """Check a workflow file, and print it as a Mermaid flowchart."""
    with clear_errors(False):
        from nova_ray.flowfile.loader import load_workflow

        with contextlib.redirect_stdout(sys.stderr):
            flow = load_workflow(file, which)
        say(flow.mermaid())


def schema(api: Annotated[bool, typer.Option("--api", help="The server's OpenAPI file instead.")] = False) -> None:
    """Print the JSON Schema of workflow files."""
    from nova_ray.flowfile.schema import WorkflowFile

    if api:
        from nova_ray.serve.app import description

        return print_json(description())
    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **WorkflowFile.model_json_schema()})


def resume(
    run: RunName,
    budget: Budget = None,
    max_cost: MaxCost = None,
    model: Model = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Continue a run that stopped. No finished step or call is repeated."""
    with clear_errors(as_json):
        flags: dict[str, Any] = {"model": model, "budget": budget, "max_cost": max_cost}
        if run_id := submitted.find(run):
            submitted.carry_on(run_id, as_json, flags)
        start.resume(_find(run)[1], as_json, address, **flags)


def approve(
    run: RunName,
    value: Annotated[str | None, typer.Option("--input", metavar="VALUE", help="The answer: text or JSON.")] = None,
    comment: Comment = "",
    gate: Gate = None,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Say yes at a gate, and carry the run on."""
    _answer(run, {"approved": True, "value": value, "comment": comment, "gate": gate}, no_run, as_json)


def reject(
    run: RunName, comment: Comment = "", gate: Gate = None, no_run: NoRun = False, as_json: AsJson = False
) -> None:
    """Say no at a gate. Unless the workflow handles that, the run ends."""
    _answer(run, {"approved": False, "comment": comment, "gate": gate}, no_run, as_json)


def _answer(run: str, answer: dict[str, Any], no_run: bool, as_json: bool) -> None:
    with clear_errors(as_json):
        if run_id := submitted.find(run):
            if no_run:
                raise UsageError("A run on a cluster goes on with its answer. Leave out --no-run.")
            submitted.carry_on(run_id, as_json, answer=answer)
        runs, run_id = _find(run)
        runs.answer(run_id, **answer)
        _carry_on(run_id, "Approved." if answer["approved"] else "Rejected.", no_run, as_json)


def cancel(run: RunName, as_json: AsJson = False) -> None:
    """End a run, whichever process is running it."""
    with clear_errors(as_json):
        if run_id := submitted.find(run):
            submitted.carry_on(run_id, as_json, cancel=True)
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
        from nova_ray.service import driver

        run_id = _find(run)[1]
        with contextlib.redirect_stdout(sys.stderr):
            found = driver.replay(run_id)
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
        start.resume(run_id, as_json)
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
        raise UsageError(f"--input is not valid JSON: {why_unreadable(error)}.") from None
    if not isinstance(state, dict):
        raise UsageError('--input must be an object, as in {"topic": "tides"}.')
    return state


def _edits_at(runs: "Runs", run_id: str, step: str, edits: list[str] | None) -> dict[str, Any]:
    from nova_ray.flowfile.loader import typed_values

    state = runs.state(run_id, step) if edits else {}
    return typed_values(_parse_edits(edits), {name for name, value in state.items() if isinstance(value, str)})


def _parse_edits(edits: list[str] | None) -> dict[str, str]:
    if bare := [edit for edit in edits or [] if "=" not in edit]:
        raise UsageError(f"--set {bare[0]} lacks a value. Write --set {bare[0]}=VALUE.")
    return dict(edit.split("=", 1) for edit in edits or [])
