"""Every model call of every run in a store. Project budgets, rate limits and `nova cost` read it.

A call is entered at its reservation before it is sent, so a crash can only leave it counted too high.
"""

import contextlib
import json
import time
from dataclasses import dataclass
from typing import Any

from nova_actors.errors import NovaError
from nova_actors.journal import journal
from nova_actors.journal.database import Database
from nova_actors.journal.records import Json
from nova_actors.journal.store import Store

MINUTE = 60
GROUPS = ("run", "agent", "model", "day", "project")


def day_of(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


@dataclass(frozen=True)
class Entry:
    id: int
    project: str
    day: str
    reserved: Json


class Book:
    def __init__(self, store: Store) -> None:
        self._store, self.database = store, Database(store.home)
        self._execute = self.database.execute
        if self.database.is_empty:
            with self.database.transaction():
                if self.database.create_tables():
                    self._fill_from_journals()

    def enter(self, project: str, run: str, reservation: Json, at: float) -> Entry:
        """Within a transaction."""
        model, day = reservation["model"], day_of(at)
        row = at, day, project, run, reservation["agent"], model.partition(":")[0], model
        amounts = reservation["input"], reservation["output"], reservation["cost"]
        entered = self._execute("INSERT INTO calls VALUES (NULL,?,?,?,?,?,?,?,?,?,?,1)", row + amounts)
        entry = Entry(entered.lastrowid or 0, project, day, reservation)
        self._add_to_totals(entry, amounts[0] + amounts[1], amounts[2] or 0)
        return entry

    def settle(self, entry: Entry, usage: Json) -> None:
        """Within a transaction. With no usage, the reservation stands."""
        was, now = entry.reserved, usage or entry.reserved
        self._execute(
            "UPDATE calls SET input=?, output=?, cost=?, open=0 WHERE id=?",
            (now["input"], now["output"], now["cost"], entry.id),
        )
        tokens = now["input"] + now["output"] - was["input"] - was["output"]
        self._add_to_totals(entry, tokens, (now["cost"] or 0) - (was["cost"] or 0))

    def abandon(self, run: str) -> None:
        """The calls that a dead owner left open will never settle."""
        self._execute("UPDATE calls SET open=0 WHERE open AND run=?", (run,))

    def total(self, project: str, period: str) -> dict[str, int]:
        """Spent and reserved in a day (2027-01-02) or a month (2027-01)."""
        row = self._execute(
            "SELECT tokens, cost FROM totals WHERE project=? AND period=?", (project, period)
        ).fetchone()
        return dict(zip(("tokens", "cost"), row or (0, 0), strict=True))

    def held(self, project: str, period: str) -> dict[str, int]:
        """The part of the total that live runs have only reserved."""
        query = (
            "SELECT run, sum(input + output), total(cost) FROM calls INDEXED BY open_calls "
            "WHERE open AND project=? AND day LIKE ? GROUP BY run"
        )
        rows = [
            row for row in self._execute(query, (project, f"{period}%")) if journal.is_owned(self._store.folder(row[0]))
        ]
        return {"tokens": sum(row[1] for row in rows), "cost": int(sum(row[2] for row in rows))}

    def last_minute(self, now: float, **where: str) -> tuple[int, int]:
        """The requests and tokens of the calls that match `where`."""
        condition = "".join(f" AND {column}=?" for column in where)
        query = f"SELECT count(*), total(input + output) FROM calls WHERE at > ?{condition}"
        requests, tokens = self._execute(query, (now - MINUTE, *where.values())).fetchone()
        return requests, int(tokens)

    def tokens_by_minute(self, project: str, before: float) -> list[int]:
        """For the minutes of the last week in which the project did any work, the latest last."""
        query = "SELECT sum(input + output) FROM calls WHERE at BETWEEN ?1 - 604800 AND ?1 AND project=?2 "
        query += "GROUP BY CAST(at / 60 AS INT)"
        return [row[0] for row in self._execute(query, (before, project))]

    def spend_by(self, group: str, project: str | None, since: str) -> list[dict[str, Any]]:
        assert group in GROUPS
        rows = self._execute(
            f"SELECT {group}, count(*), sum(input), sum(output), total(cost), total((input + output) * (cost IS NULL)) "
            f"FROM calls WHERE day >= ? AND project = coalesce(?, project) GROUP BY 1 ORDER BY max(at) DESC",
            (since, project),
        )
        return [
            {
                group: name,
                "calls": calls,
                "input": read,
                "output": written,
                "cost": cost / 1e9,
                "unpriced_tokens": int(unpriced),
            }
            for name, calls, read, written, cost, unpriced in rows
        ]

    def _add_to_totals(self, entry: Entry, tokens: int, cost: int) -> None:
        self._execute(
            "INSERT INTO totals VALUES (?1, ?2, ?4, ?5), (?1, ?3, ?4, ?5) "
            "ON CONFLICT DO UPDATE SET tokens = tokens + excluded.tokens, cost = cost + excluded.cost",
            (entry.project, entry.day, entry.day[:7], tokens, cost),
        )

    def _fill_from_journals(self) -> None:
        for run in self._store.run_ids():
            project, entries = "", {}
            with contextlib.suppress(NovaError):  # a damaged run counts as far as it can be read
                for record in journal.read(self._store.folder(run)):
                    if record.kind == "start":
                        project = json.loads(record.data).get("project", project)
                    elif record.kind == "reserve":
                        entries[record.key] = self.enter(project, run, json.loads(record.data), record.time / 1e6)
                    elif record.kind == "settle":
                        self.settle(entries.pop(record.key), json.loads(record.data))
