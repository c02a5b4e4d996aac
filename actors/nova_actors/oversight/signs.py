"""Signs that a run is going wrong, read from its records and the clock."""

import collections
import json
import statistics
from collections.abc import Iterator, Sequence

from nova_actors.journal.records import Record

MINUTE = 60
STUCK_SECONDS = 300
LOOP = 5
# Below these, a minute is too small to be unusual.
FLOORS = {"tokens": 20_000, "retries": 10, "changed files": 50}
LEAST_MINUTES, KEPT_MINUTES = 5, 120
SPIKE, SURGE, SURGE_MINUTES = 3, 2, 5


class Signs:
    def __init__(self, now: float, usual_tokens: Sequence[int] = ()) -> None:
        """`usual_tokens` are the project's, in each of its latest minutes of work."""
        self.progressed, self._minute_began = now, now
        self._minute = collections.Counter[str]()
        self._history = {name: collections.deque[int](maxlen=KEPT_MINUTES) for name in FLOORS}
        self._history["tokens"].extend(usual_tokens)
        self._surges, self._errors = collections.Counter[str](), collections.Counter[tuple[str, str]]()

    def read(self, record: Record) -> None:
        if record.kind in ("step", "effect", "settle"):
            self.progressed = record.time / 1e6
        if record.kind == "settle":
            usage = json.loads(record.data) or {"input": 0, "output": 0}
            self._minute.update({"tokens": usage["input"] + usage["output"], "retries": not usage["output"]})
        elif record.kind == "files":
            self._minute["changed files"] += len(json.loads(record.data))
        elif record.kind == "note" and record.key.startswith("candidate "):
            self._minute["changed files"] += record.data.count(r"\n+++ ")
        elif record.kind == "retry":
            self._minute["retries"] += 1
            self._errors[record.key, json.loads(record.data)["error"]] += 1
        elif record.kind == "call" and not (call := json.loads(record.data))["name"].startswith("sandbox"):
            where = record.key.rpartition(":")[0], call["name"]
            self._errors[where] = (self._errors[where] + 1) * bool(call["error"])

    def check(self, now: float) -> Iterator[tuple[str, str]]:
        """Each sign by its name, in words."""
        if now - self.progressed >= STUCK_SECONDS:
            yield "stuck", f"Nothing has finished for {STUCK_SECONDS} s"
        for (where, _), count in self._errors.items():
            if count >= LOOP:
                yield "loop", f"The same failure came {LOOP} times over in {where}"
        self._errors = +self._errors
        if now - self._minute_began >= MINUTE:
            yield from self._end_minute()
            self._minute, self._minute_began = collections.Counter(), now

    def _end_minute(self) -> Iterator[tuple[str, str]]:
        for name, history in self._history.items():
            amount = self._minute[name]
            usual = max(statistics.median(history), FLOORS[name] / SURGE) if len(history) >= LEAST_MINUTES else None
            self._surges[name] = self._surges[name] + 1 if usual and amount >= SURGE * usual else 0
            if usual and amount >= SPIKE * usual:
                yield name, f"{amount:,} {name} in a minute, which is over {SPIKE} times the usual"
            elif self._surges[name] >= SURGE_MINUTES:
                yield name, f"Over {SURGE} times the usual {name}, for {SURGE_MINUTES} minutes"
            if self._minute["tokens"] and not self._surges[name]:
                history.append(amount)
