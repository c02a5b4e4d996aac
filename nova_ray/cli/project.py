"""Commands about a project as a whole: its settings, its spend, and whether its machine is ready."""

import dataclasses
import datetime
import enum
import sys
from pathlib import Path
from typing import Annotated

import typer

from nova_ray.cli.output import AsJson, clear_errors, print_json, say
from nova_ray.plain import one_line

MAX_ROWS = 15


class Group(enum.StrEnum):
    run = enum.auto()
    agent = enum.auto()
    model = enum.auto()
    day = enum.auto()
    project = enum.auto()


def init(as_json: AsJson = False) -> None:
    """Write a commented nova.toml, and say which providers were found."""
    with clear_errors(as_json):
        from nova_ray.first_use import find_providers, write_settings
        from nova_ray.settings import find_project

        path, providers = write_settings(find_project()), find_providers()
        if as_json:
            print_json({"file": str(path), "providers": providers})
            return
        say(f"Wrote {path}. Providers found:")
        for name, how in providers.items():
            say(f"  {name:10} {how}")
        say("Set `model` there to use one. A key alone never selects a paid model.")


def cost(
    by: Annotated[list[Group] | None, typer.Option(help="Default: run, agent, model and day.")] = None,
    since: Annotated[datetime.datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD")] = None,
    project: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: every project.")] = None,
    as_json: AsJson = False,
) -> None:
    """Break spend down by run, agent, model and day."""
    with clear_errors(as_json):
        from nova_actors.budget.book import Book
        from nova_ray.cli.runs import open_store

        store = open_store()
        store.create()
        book, first = Book(store), since.date().isoformat() if since else ""
        only = str(project.resolve()) if project else None
        tables = {group.value: book.spend_by(group.value, only, first) for group in by or list(Group)[:4]}
        rows = next(iter(tables.values()))
        total = {key: sum(row[key] for row in rows) for key in ("calls", "input", "output", "cost", "unpriced_tokens")}
        if as_json:
            print_json({"total": total, **tables})
            return
        for group, rows in tables.items() if total["calls"] else ():
            say(f"{group.upper():40} {'CALLS':>8} {'TOKENS IN':>13} {'TOKENS OUT':>12} {'US$':>11}")
            for row in rows if by else rows[:MAX_ROWS]:
                dollars = "unknown" if row["unpriced_tokens"] and not row["cost"] else f"{row['cost']:.4f}"
                name = one_line(row[group] or "(none)", 40)
                say(f"{name:40} {row['calls']:8,} {row['input']:13,} {row['output']:12,} {dollars:>11}")
            say(f"... and {len(rows) - MAX_ROWS} more; see --by {group}\n" if len(rows) > MAX_ROWS and not by else "")
        tokens = total["input"] + total["output"]
        unpriced = f", leaving out {total['unpriced_tokens']:,} tokens with no known price" * bool(
            total["unpriced_tokens"]
        )
        say(f"In all: {total['calls']:,} calls, {tokens:,} tokens, ${total['cost']:.4f}{unpriced}.")


def _assess(as_json: bool) -> None:
    with clear_errors(as_json):
        from nova_ray import owasp
        from nova_ray.settings import find_project

        risks = owasp.assess(find_project())
    if as_json:
        print_json([dataclasses.asdict(risk) for risk in risks])
    for risk in [] if as_json else risks:
        say(f"{'WEAK' if risk.findings else 'ok':4}  {risk.id} {risk.name}", "red" if risk.findings else None)
        say("".join(f"      {line}\n" for line in (*risk.findings, risk.covered, f"Not covered: {risk.not_covered}")))
    sys.exit(1 if any(risk.findings for risk in risks) else 0)


def doctor(
    owasp: Annotated[
        bool, typer.Option("--owasp", help="Instead, check the settings against the OWASP Top 10 for LLMs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check that git, the model, the sandbox and Ray work here."""
    if owasp:
        _assess(as_json)
    from nova_ray.doctor import run_checks

    checks = []
    for check in run_checks():
        checks.append(check)
        if not as_json:
            detail = check.detail.replace("\n", "\n" + " " * 15)
            say(
                f"{'ok' if check.ok else 'FAIL':4}  {check.name:8} {detail}",
                None if check.ok else "red",
            )
    if as_json:
        print_json([dataclasses.asdict(check) for check in checks])
    sys.exit(0 if all(check.ok for check in checks) else 2)
