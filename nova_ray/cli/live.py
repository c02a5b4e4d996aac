"""Shows a run as it goes, on stderr: a live table on a terminal, plain lines elsewhere."""

import sys
from typing import Any, Self

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from nova_actors.journal.progress import Progress
from nova_ray.cli.output import one_line, plain
from nova_ray.cli.summary import label
from nova_ray.report import report

MAX_ROWS = 16


def _line(attempt: dict[str, Any]) -> str:
    return f"{label(attempt)}: {one_line(attempt['outcome'], 200)}"


class LiveView:
    def __init__(self, may_ask: bool) -> None:
        self._may_ask = may_ask
        self._console = Console(stderr=True, soft_wrap=True)
        self._live = Live(
            console=self._console, transient=True, refresh_per_second=4, redirect_stdout=sys.stdout.isatty()
        )
        self._spinner = Spinner("dots")
        self._said: dict[str, str] = {}

    def say(self, message: str) -> None:
        self._console.print(Text(plain(message)))

    def update(self, run_id: str, progress: Progress) -> None:
        if not progress.frames:
            return
        document, is_first = report(run_id, progress), not self._said
        self._say_once("run", f"Run {run_id}, on {document['model']}, with a budget of {document['budget']:,} tokens")
        if sandbox := document.get("sandbox"):
            self._say_once("sandbox", f"Sandbox: {sandbox['tier']}, on {sandbox['python']}; {sandbox['reason']}")
        if baseline := document.get("baseline"):
            self._say_once("baseline", f"Baseline: {baseline['passed']} passing, {baseline['failing']} failing")
        if is_first:  # a resume does not tell again what happened before it
            self._said |= {each["id"]: _line(each) for each in document.get("attempts", [])}
        if self._console.is_terminal:
            self._live.start()
            self._live.update(self._table(document, progress))
        else:
            if "plan" in document and (phase := ", ".join(progress.frames[""].ready)):
                self._say_once("phase", f"Phase: {phase}")
            for attempt in document.get("attempts", []):
                self._say_once(attempt["id"], _line(attempt))

    def decide(self, gate: dict[str, Any]) -> tuple[bool, str] | None:
        if not self._may_ask:
            return None
        self._live.stop()
        self.say(f"\n{gate['details']}")
        try:
            said = typer.prompt(f"{plain(gate['question'])} [y, n, or what to change]", err=True).strip()
        except typer.Abort:
            return None  # the run keeps waiting
        return (said.lower()[0] == "y", "") if said.lower() in ("y", "yes", "n", "no") else (False, said)

    def _say_once(self, topic: str, message: str) -> None:
        if self._said.get(topic) != message:
            self._said[topic] = message
            self.say(message)

    def _table(self, document: dict[str, Any], progress: Progress) -> Group:
        self._spinner.update(text=Text(", ".join(progress.frames[""].ready)))
        attempts = Table("Attempt", "Tokens", "", box=None)
        for attempt in document.get("attempts", [])[-MAX_ROWS:]:
            outcome = Text(one_line(attempt["outcome"], max(self._console.width - 48, 20)))
            attempts.add_row(Text(label(attempt)), f"{attempt['tokens']:,}", outcome)
        spent, limit = sum(document["tokens"].values()), document["budget"]
        budget = Table.grid(padding=(0, 1))
        budget.add_row(" Budget", ProgressBar(limit, spent, width=30), f"{spent:,} of {limit:,} tokens")
        return Group(self._spinner, *([attempts] if attempts.rows else []), budget)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
