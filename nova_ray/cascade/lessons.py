"""What a project's past builds show: which plans, agents and approaches were verified, and at what cost."""

import contextlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from nova_actors.errors import JournalDamaged, UsageError
from nova_actors.journal.store import Store
from nova_ray.agents import load_agents
from nova_ray.report import WORKFLOW, report

RUNS_SEARCHED, BUILDS_READ = 200, 30


class Record(BaseModel):
    tries: int = 0
    verified: int = 0
    tokens: int = 0

    def __str__(self) -> str:
        return f"{self.verified} of {self.tries} verified, {self.tokens // self.tries:,} tokens each"


class Lessons(BaseModel):
    plans: dict[str, Record] = {}
    agents: dict[str, Record] = {}
    approaches: dict[str, Record] = {}

    def describe(self) -> str:
        lines = [f"- Plans of {shape}: {record}" for shape, record in self.plans.items()]
        return "\n".join(lines + [f"- Attempts by {name}: {record}" for name, record in self.agents.items()])


def standing(records: dict[str, Record], name: str) -> tuple[float, float]:
    """A key that sorts the likelier first, then the cheaper. What is untried counts as even odds."""
    record = records.get(name, Record())
    return -(record.verified + 1) / (record.tries + 2), record.tokens / max(record.tries, 1)


def learn(store: Store, project: Path) -> Lessons:
    lessons, read = Lessons(), 0

    def add(records: dict[str, Record], name: str, verified: bool, tokens: int) -> None:
        record = records.setdefault(name, Record())
        record.tries, record.verified, record.tokens = (
            record.tries + 1,
            record.verified + verified,
            record.tokens + tokens,
        )

    for run_id in store.run_ids()[:RUNS_SEARCHED]:
        with contextlib.suppress(JournalDamaged, UsageError):  # a bad run must not stop a new one
            progress = store.load(run_id)
            settings = progress.settings
            if (settings.get("workflow"), settings.get("project"), progress.status) != (WORKFLOW, str(project), "done"):
                continue
            run = report(run_id, progress, store)
            if run["attempts"]:
                shape = f"{(count := len(run['plan']['tasks']))} task{'s' * (count > 1)} for {run['plan']['evidence']}"
                add(lessons.plans, shape, run["status"] == "verified", sum(run["tokens"].values()))
            for attempt in run["attempts"]:
                if attempt["approach"] is not None:  # it ran to its end
                    add(lessons.agents, attempt["agent"], attempt["outcome"] == "verified", attempt["tokens"])
                if attempt["approach"]:
                    add(lessons.approaches, attempt["approach"], attempt["outcome"] == "verified", attempt["tokens"])
            if (read := read + 1) == BUILDS_READ:
                break
    return lessons


def roll(project: Path) -> list[dict[str, Any]]:
    """The project's agents as plain data, each with the record of its attempts."""
    records = learn(Store(), project).model_dump()["agents"]
    return [agent.model_dump() | {"record": records.get(name)} for name, agent in load_agents(project).items()]
