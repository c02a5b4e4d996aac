"""Commands that read the journal. They start no Ray."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import AsJson, RunName, clear_errors, pretty, print_json, say
from nova_ray.plain import one_line
from nova_ray.service import receipts

OlderThan = Annotated[
    float | None, typer.Option(metavar="DAYS", min=0, help="All finished runs that ended this long ago.")
]

if TYPE_CHECKING:
    from nova_actors.history.runs import Runs
    from nova_actors.journal.store import Store


def runs(
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, the latest first."""

    with clear_errors(as_json):
        store = open_store()
        from nova_ray.report import LISTED, listed

        known = store.run_ids()
        rows = [listed(store, run_id) for run_id in known[:limit]]
        for run_id in receipts.ids()[:limit]:
            heard = receipts.last_report(run_id) or {"run_id": run_id, "status": "submitted", "workflow": ""}
            rows.append({key: heard.get(key) for key in LISTED})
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
    with clear_errors(as_json):
        store = open_store()
        from nova_ray.cli.summary import print_report
        from nova_ray.report import report

        if elsewhere := receipts.find(run):
            if at or steps or not (heard := receipts.last_report(elsewhere)):
                raise UsageError(f"The journal of {elsewhere} is on its cluster. To follow it: nova watch {elsewhere}")
            (print_json if as_json else print_report)(heard)
            return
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
    from nova_ray.report import LISTED, report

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


def archive(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Finished runs.")] = None,
    to: Annotated[str, typer.Option(metavar="PLACE", help="A folder, or a URI such as s3://bucket/runs.")] = "",
    older_than: OlderThan = None,
    then_prune: Annotated[bool, typer.Option("--prune", help="Then delete them here.")] = False,
    as_json: AsJson = False,
) -> None:
    """Copy finished runs elsewhere, each as one file."""
    from nova_actors.history.runs import Runs

    with clear_errors(as_json):
        if not to:
            raise UsageError("Say where, as in --to s3://bucket/runs or --to FOLDER.")
        runs = Runs()
        files = {run_id: runs.archive(run_id, to) for run_id in _chosen(runs, names, older_than)}
        if then_prune:
            runs.prune(list(files))
        print_json(files) if as_json else say("\n".join(files.values()) or "No run is that old.")


def restore(
    place: Annotated[str, typer.Argument(metavar="FILE", help="A path or URI.")], as_json: AsJson = False
) -> None:
    """Bring back an archived run."""
    from nova_actors.history.runs import Runs

    with clear_errors(as_json):
        run_id = Runs().restore(place)
        print_json({"run_id": run_id}) if as_json else say(f"Restored {run_id}.")


def _chosen(runs: "Runs", names: list[str] | None, older_than: float | None) -> list[str]:
    if not names and older_than is None:
        raise UsageError("Name the runs, or give --older-than DAYS.")
    chosen = [runs.store.find(name) for name in names or []]
    return chosen + ([] if older_than is None else runs.finished(days_ago=older_than))


def prune(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Runs to delete.")] = None,
    older_than: OlderThan = None,
    as_json: AsJson = False,
) -> None:
    """Delete runs, and the stored values that only they use. Forks stay whole."""
    from nova_actors.history.runs import Runs

    with clear_errors(as_json):
        runs, sent = Runs(), {name: run_id for name in names or [] if (run_id := receipts.find(name))}
        here = [name for name in names or [] if name not in sent]
        freed = runs.prune(chosen := _chosen(runs, here, older_than) if here or not sent or older_than else [])
        for run_id in set(sent.values()):  # the cluster keeps its own record
            shutil.rmtree(receipts.folder(run_id))
            chosen.append(run_id)
        if as_json:
            print_json({"deleted": chosen, "bytes": freed})
        else:
            say(f"Runs deleted: {len(chosen)}. Freed: {freed / 1e6:.1f} MB.")
