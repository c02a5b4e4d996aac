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

from nova_ray.plain import one_line, plain
from nova_ray.report import Report
from nova_ray.service.narration import Narrator, label, yes_or_no

MAX_ROWS = 16


class LiveView:
    def __init__(self, may_ask: bool) -> None:
        self._may_ask = may_ask
        self._console = Console(stderr=True, soft_wrap=True)
        self._live = Live(
            console=self._console, transient=True, refresh_per_second=4, redirect_stdout=sys.stdout.isatty()
        )
        self._spinner = Spinner("dots")
        self._narrator = Narrator()

    def say(self, message: str) -> None:
        self._console.print(Text(plain(message)))

    def update(self, document: Report) -> None:
        for line in self._narrator.news(document, in_detail=not self._console.is_terminal):
            self.say(line)
        if self._console.is_terminal:
            self._live.start()
            self._live.update(self._table(document))

    def decide(self, gate: dict[str, Any]) -> tuple[bool, str] | None:
        if not self._may_ask:
            return None
        self._live.stop()
        self.say(f"\n{gate['details']}")
        try:
            said = typer.prompt(f"{plain(gate['question'])} [y, n, or what to change]", err=True).strip()
        except typer.Abort:
            return None  # the run keeps waiting
        return yes_or_no(said)

    def _table(self, document: Report) -> Group:
        self._spinner.update(text=Text(", ".join(document["steps"])))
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
