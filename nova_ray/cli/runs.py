"""Commands that read the journal. They start no Ray."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nova_actors.errors import NovaError
from nova_ray.cli.output import AsJson, RunName, clear_errors, one_line, print_json, say

if TYPE_CHECKING:
    from nova_actors.journal.store import Store

LISTED = ("run_id", "workflow", "status", "evidence", "branch", "tokens", "started", "seconds", "request")


def runs(
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, the latest first."""
    from nova_ray.build.report import report

    with clear_errors(as_json):
        store = _open_store()
        known = store.run_ids()
        rows: list[dict[str, Any]] = []
        for run_id in known[:limit]:
            try:
                document = report(run_id, store.inspect(run_id))
            except NovaError as error:
                document = {"run_id": run_id, "status": "damaged", "request": str(error)}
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


def show(run: RunName, as_json: AsJson = False) -> None:
    """Show a run: its change, tests, tokens and time."""
    from nova_ray.build.report import report
    from nova_ray.cli.summary import print_report

    with clear_errors(as_json):
        store = _open_store()
        run_id = store.find(run)
        (print_json if as_json else print_report)(report(run_id, store.inspect(run_id)))


def _open_store() -> "Store":
    # pyarrow loads numpy if it can, which takes a third of these commands' time and is never used by them.
    sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    from nova_actors.journal.store import Store

    return Store()
