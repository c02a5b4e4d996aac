"""Commands that show what runs did and are doing, and the one that stops them all."""

import contextlib
import csv
import dataclasses
import datetime
import enum
import json
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from nova_actors.errors import UsageError
from nova_ray.cli.output import AsJson, RunName, clear_errors, print_json, say
from nova_ray.cli.runs import open_store
from nova_ray.plain import one_line

audit = typer.Typer(rich_markup_mode=None)

When = Annotated[str | None, typer.Option(metavar="DATE")]
Kind = enum.StrEnum("Kind", "run decision approval denial tool spend alert")
Severity = enum.StrEnum("Severity", "info warning critical")
MAX_ROWS, NAME_WIDTH = 80, 44


def trace(
    run: RunName,
    everything: Annotated[
        bool, typer.Option("--all", help="Every span of a large run, not just the main ones.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Draw a run as a waterfall. A * marks the critical path."""
    with clear_errors(as_json):
        store = open_store()
        from nova_actors.journal import journal
        from nova_actors.oversight.spans import waterfall

        rows = waterfall(run_id := store.find(run), journal.read(store.folder(run_id)))
    if as_json:
        return print_json(rows)
    main = sorted(rows, key=lambda row: (not row["critical"], -row["seconds"], row["depth"]))[
        : None if everything else MAX_ROWS
    ]
    shown, total = {row["id"] for row in main}, max(row["at"] + row["seconds"] for row in rows) or 1
    width = max(shutil.get_terminal_size((120, 0)).columns - NAME_WIDTH - 36, 10)
    say(f"Trace {rows[0]['trace']}\n  {'':{NAME_WIDTH}} {'SECONDS':>8} {'TOKENS':>10} {'US$':>9}")
    for row in (row for row in rows if row["id"] in shown):
        name = "  " * row["depth"] + one_line(
            row["name"] + f" ({row['error']})" * bool(row["error"]), NAME_WIDTH - 2 * min(row["depth"], 10)
        )
        bar = " " * min(int(row["at"] / total * width), width - 1) + ("#" if row["critical"] else "=") * max(
            round(row["seconds"] / total * width), 1
        )
        tokens, cost = f"{row['tokens']:,}" * bool(row["tokens"]), f"{row['cost']:.4f}" * bool(row["cost"])
        line = (
            f"{'*' if row['critical'] else ' '} {name:{NAME_WIDTH}} {row['seconds']:8.2f} {tokens:>10} {cost:>9} {bar}"
        )
        say(line, "red" if row["error"] else None)
    return say(f"{len(rows) - len(shown):,} more spans are not shown. See --all.") if len(shown) < len(rows) else None


@audit.callback(invoke_without_command=True)
def events(
    context: typer.Context,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN")] = None,
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False)] = None,
    actor: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    severity: Annotated[Severity | None, typer.Option(case_sensitive=False, help="This or worse.")] = None,
    since: When = None,
    until: When = None,
    text: Annotated[str | None, typer.Option("--text", help="Only events that hold this.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of the latest to show.")] = 50,
    summary: Annotated[bool, typer.Option("--summary", help="Count them by kind, actor and severity.")] = False,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write all of them, as .jsonl or .csv.")] = None,
    as_json: AsJson = False,
) -> None:
    """Who decided, approved, was denied, called and spent what, in all runs."""
    if context.invoked_subcommand:
        return
    with clear_errors(as_json):
        store = open_store()
        from nova_actors.oversight.audit import Filter, Trail
        from nova_memory.dates import seconds

        span = since and seconds(since), until and seconds(until, end=True)
        which = Filter(
            run and store.find(run),
            kind and kind.value,
            actor,
            severity and severity.value,
            span[0] or None,
            span[1] or None,
            text,
        )
        with contextlib.closing(Trail(store)) as trail:
            for run_id in trail.unreadable:
                say(f"Run {run_id} is damaged, and its events stop short. See `nova audit verify`.", "red", err=True)
            if export:
                count = _export(export, map(_dated, trail.events(which)))
                print_json({"exported": count}) if as_json else say(f"Wrote {count:,} events to {export}.")
            else:
                rows = trail.summary(which) if summary else [*map(_dated, trail.events(which, limit))][::-1]
                print_json(rows) if as_json else say(
                    "\n".join(map(_count_line if summary else _event_line, rows)) or "Nothing found."
                )


def _dated(event: dict[str, Any]) -> dict[str, Any]:
    return event | {
        "time": datetime.datetime.fromtimestamp(event["time"] / 1e6, datetime.UTC).isoformat(timespec="microseconds")
    }


def _event_line(e: dict[str, Any]) -> str:
    what = ": ".join(filter(None, [e["what"], f"{e['tokens']:,} tokens" * bool(e["tokens"]), e["details"]]))
    actor = one_line(e["actor"], 20)
    return f"{e['time'][:19]}Z  {e['run']}  {e['severity']:8}  {e['kind']:8}  {actor:10}  {one_line(what, 160)}"


def _count_line(row: dict[str, Any]) -> str:
    spent = f"  {row['tokens']:,} tokens, ${row['cost']:.4f}" * bool(row["tokens"])
    return f"{row['kind']:8}  {one_line(row['actor'], 20):20}  {row['severity']:8}  {row['events']:9,}{spent}"


def _export(path: Path, found: Iterable[dict[str, Any]]) -> int:
    from nova_actors.oversight.audit import COLUMNS

    def inert(cell: object) -> object:
        """A spreadsheet would run it as a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell

    if (suffix := path.suffix.lower()) not in (".jsonl", ".csv"):
        raise UsageError(f"{path} should end in .jsonl or .csv.")
    count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        (table := csv.writer(file)).writerows([COLUMNS] * (suffix == ".csv"))
        for event in found:
            table.writerow(map(inert, event.values())) if suffix == ".csv" else print(json.dumps(event), file=file)
            count += 1
    return count


@audit.command()
def verify(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: all.")] = None,
    head: Annotated[str | None, typer.Option(metavar="MARK", help="A head that an earlier check printed.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no record was changed, removed or reordered. Exits with 1 if one was."""
    with clear_errors(as_json):
        store = open_store()
        from nova_actors.oversight.audit import verify as check

        found = check(store, run and store.find(run), head)
    fine = (
        f"All {found.records:,} records of {found.runs:,} runs are as they were written."
        + f" Head: {found.head}" * bool(found.head)
    )
    print_json(dataclasses.asdict(found)) if as_json else say(
        "\n".join(found.problems) or fine, "red" if found.problems else None
    )
    sys.exit(1 if found.problems else 0)


def status(as_json: AsJson = False) -> None:
    """Show the runs that are going, their alerts, and how each agent is doing."""
    with clear_errors(as_json):
        store = open_store()
        from nova_actors.journal import switch
        from nova_ray.service import control

        found = control.status(store)
    if as_json:
        return print_json(found)
    lines = [switch.explanation(store.home)] * (found["halted"] is not None)
    for run in found["runs"]:
        steps, tokens = ", ".join(run["steps"]), sum(run["tokens"].values())
        lines.append(f"Run {run['run_id']}: in {steps}, {tokens:,} tokens. {run['waiting']}".strip())
        lines += [f"  Alert: {one_line(alert, 200)}" for alert in run["alerts"]]
    lines += [
        f"L{a['level']} {a['name']:14} {a['status']:13} {one_line(', '.join(a['work']), 90)}".strip()
        for a in found["agents"]
    ]
    return say("\n".join(lines) or "Nothing is running.")


def halt(
    reason: Annotated[str, typer.Argument(metavar="[REASON]")] = "",
    lift: Annotated[bool, typer.Option("--lift", help="Let runs be started and resumed again.")] = False,
    drill: Annotated[bool, typer.Option("--drill", help="Stop nothing, but check that every run would hear.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stop all runs, losing nothing, and let none start until this is lifted."""
    with clear_errors(as_json):
        from nova_actors.journal import switch
        from nova_actors.journal.home import home_folder

        if lift and drill:
            raise UsageError("Give --lift or --drill, not both.")
        if drill:
            _drill(as_json)
        (home := home_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
        switch.lift(home) if lift else switch.pull(home, reason)
        text = (
            "Lifted. `nova runs` lists the halted runs, and `nova resume` carries one on."
            if lift
            else switch.explanation(home)
        )
        print_json({"halted": switch.state(home)}) if as_json else say(text)


def _drill(as_json: bool) -> None:
    from nova_ray.service import control

    heard = control.drill(open_store())
    lines = [
        f"Run {run} {'did not hear: a step is blocking its owner' if s is None else f'heard in {s} s'}."
        for run, s in heard.items()
    ]
    print_json(heard) if as_json else say("\n".join(lines) or "No run is going.")
    sys.exit(1 if None in heard.values() else 0)
