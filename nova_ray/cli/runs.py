"""Commands that read the journal. They start no Ray."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nova_actors.errors import NovaError, UsageError
from nova_ray.cli.output import AsJson, RunName, clear_errors, one_line, pretty, print_json, say
from nova_ray.report import report

if TYPE_CHECKING:
    from nova_actors.journal.store import Store

LISTED = ("run_id", "workflow", "status", "evidence", "branch", "tokens", "started", "seconds", "request")


def runs(
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, the latest first."""

    with clear_errors(as_json):
        store = open_store()
        known = store.run_ids()
        rows: list[dict[str, Any]] = []
        for run_id in known[:limit]:
            try:
                document = report(run_id, store.inspect(run_id))
            except NovaError as error:
                document = {"run_id": run_id, "status": "damaged", "request": str(error)}
            if document.get("revises"):
                document["request"] = f"Revises {document['revises']}: {document['guidance'][-1]}"
            rows.append({key: document.get(key) for key in LISTED})
        if as_json:
            return print_json(rows)
        if not rows:
            return say("No runs yet. Try `nova demo`.")
        width = max(len(row["run_id"]) for row in rows)
        say(f"{'RUN':{width}}  {'STATUS':13}  {'STARTED (UTC)':16}  {'TOKENS':>9}  REQUEST")
        for row in rows:
            started, tokens = (
                (row["started"] or "")[:16].replace("T", " "),
                sum((row["tokens"] or {}).values()),
            )
            what = one_line(row["request"] or row["workflow"], 60)
            say(f"{row['run_id']:{width}}  {row['status']:13}  {started:16}  {tokens:9,}  {what}")
        if len(known) > limit:
            say(f"{len(known) - limit} older runs are not shown. Raise --limit.")
    return None


def show(
    run: RunName,
    at: Annotated[str | None, typer.Option(metavar="STEP", help="One step: its state, calls and result.")] = None,
    steps: Annotated[bool, typer.Option("--steps", help="List the run's steps.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run, its steps, or one of them."""
    from nova_ray.cli.summary import print_report

    with clear_errors(as_json):
        store = open_store()
        run_id = store.find(run)
        if at is not None:
            _show_step(store, run_id, at, as_json)
        elif steps:
            _show_steps(store, run_id, as_json)
        else:
            (print_json if as_json else print_report)(report(run_id, store.inspect(run_id)))


def open_store() -> "Store":
    # pyarrow loads numpy if it can, which takes a third of these commands' time and is never used by them.
    sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    from nova_actors.journal.store import Store

    return Store()


def _show_steps(store: "Store", run_id: str, as_json: bool) -> None:
    from nova_actors.history.timeline import list_steps

    steps = list_steps(store, run_id)
    if as_json:
        print_json([vars(step) for step in steps])
        return
    for step in steps:
        fields = ", ".join(dict.fromkeys(name for update in step.updates.values() for name in update))
        facts = [f"set {fields}" if fields else "" if step.updates else "no result"]
        facts += [f"{len(step.updates)} items" * (len(step.updates) > 1), f"{step.tokens:,} tokens" * bool(step.tokens)]
        say(f"{step.number:6}  {step.id:30} {'; '.join(filter(None, [*facts, 'rewound' * step.rewound]))}")


def _show_step(store: "Store", run_id: str, at: str, as_json: bool) -> None:
    from nova_actors.history.timeline import describe_step

    document = {"run_id": run_id, **describe_step(store, run_id, at)}
    if as_json:
        print_json(document)
        return
    say(f"Step {document['number']} of {run_id}: {document['step']}")
    for title, key in [("The state it received", "state"), ("Its calls", "calls"), ("What it returned", "updates")]:
        if document[key]:
            say(f"\n{title}:\n{pretty(document[key])}")


def compare(one: RunName, other: RunName, as_json: AsJson = False) -> None:
    """Show where two runs part, and how their states differ."""
    from nova_actors.history.runs import Runs

    with clear_errors(as_json):
        runs = Runs()
        ids = [runs.store.find(name) for name in (one, other)]
        reports = [report(run_id, runs.store.inspect(run_id)) for run_id in ids]
        found = runs.compare(*ids)
        found["runs"] = [{key: each.get(key) for key in LISTED} for each in reports]
        if as_json:
            print_json(found)
            return
        for sign, each in zip("-+", reports, strict=True):
            tokens = sum(each["tokens"].values())
            say(f"{sign} {each['run_id']}: {each['status']}, {tokens:,} tokens, {each['seconds']} s")
        first = found["first_difference"]
        say(f"They first differ at {first['step']}." if first else "Their steps gave the same results.")
        for name, (before, after) in found["state"].items():
            say(f"{name}:\n  - {one_line(pretty(before), 200)}\n  + {one_line(pretty(after), 200)}")


def export(run: RunName, out: Annotated[Path, typer.Argument(metavar="FILE.parquet")]) -> None:
    """Write a run's journal as a Parquet file."""
    from nova_actors.history.runs import Runs

    with clear_errors(False):
        runs = Runs()
        runs.export(runs.store.find(run), out)
        say(f"Wrote {out}.")


def prune(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Runs to delete.")] = None,
    older_than: Annotated[
        float | None, typer.Option(metavar="DAYS", min=0, help="Delete the finished runs that ended this long ago.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Delete runs, and the stored values that only they use. Forks stay whole."""
    from nova_actors.history.runs import Runs

    with clear_errors(as_json):
        if not names and older_than is None:
            raise UsageError("Name the runs to delete, or give --older-than DAYS.")
        runs = Runs()
        chosen = [runs.store.find(name) for name in names or []]
        chosen += [] if older_than is None else runs.finished(days_ago=older_than)
        freed = runs.prune(chosen)
        if as_json:
            print_json({"deleted": chosen, "bytes": freed})
        else:
            say(f"Runs deleted: {len(chosen)}. Freed: {freed / 1e6:.1f} MB.")
