"""Runs scored, day by day, and how each eval suite has moved."""

import datetime
import itertools
import statistics
from collections.abc import Iterable

from typing_extensions import TypedDict

from nova_actors.journal.store import Store
from nova_ray.report import report

SCORES = {"verified": 1, "done": 1, "unverified": 0, "undecided": 0, "failed": 0}


class Take(TypedDict):
    run_id: str
    workflow: str
    request: str
    status: str
    started: str
    score: float | None
    """An eval's own, or else 1 for a run that reached its goal and 0 for one that ended without."""
    interval: list[float] | None
    tokens: int
    seconds: float
    suite: str | None
    failures: list[str]
    """The gates that an eval failed, and its regressions."""


class Day(TypedDict):
    day: str
    score: float | None
    runs: list[Take]


class Trend(TypedDict):
    suite: str
    runs: list[Take]
    """The oldest first."""


class Dailies(TypedDict):
    days: list[Day]
    trends: list[Trend]


def take(store: Store, run_id: str) -> Take:
    run = report(run_id, store.inspect(run_id), store)
    return Take(
        run_id=run_id,
        workflow=run["workflow"],
        request=run.get("request", "")[:300],
        status=run["status"],
        started=run["started"],
        score=run.get("score", SCORES.get(run["status"])),
        interval=run.get("interval"),
        tokens=sum(run["tokens"].values()),
        seconds=run["seconds"],
        suite=run["suite"] if "score" in run else None,
        failures=run.get("failures", []),
    )


def dailies(takes: list[Take]) -> Dailies:
    """`takes` come latest first."""
    days = [(day, [*runs]) for day, runs in itertools.groupby(takes, _local_day)]
    suites = dict.fromkeys(each["suite"] for each in takes if each["suite"])
    return Dailies(
        days=[Day(day=day, score=_mean(run["score"] for run in runs), runs=runs) for day, runs in days],
        trends=[Trend(suite=suite, runs=[each for each in takes[::-1] if each["suite"] == suite]) for suite in suites],
    )


def _local_day(each: Take) -> str:
    return datetime.datetime.fromisoformat(each["started"]).astimezone().date().isoformat()


def _mean(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return statistics.fmean(known) if known else None
