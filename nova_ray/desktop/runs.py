"""A server's runs, as the tray and the notifications tell of them."""

from dataclasses import dataclass

import httpx
from pydantic import BaseModel

from nova_ray.plain import one_line
from nova_ray.report import CHAT

WAITING = {
    "waiting": "waits for your answer",
    "out_of_budget": "waits for a larger budget",
    "paused": "is paused",
    "halted": "is halted",
}
ENDINGS = {"failed": "has failed", "done": "is done", "verified": "is verified", "passed": "has passed"}
UNREMARKABLE = ("running", "interrupted", "cancelled", "damaged")


def label(text: object, width: int = 80) -> str:
    """One line that native code can take: it has no control character and no lone surrogate."""
    return one_line(text, width).encode(errors="replace").decode()


class Run(BaseModel, frozen=True):
    run_id: str
    status: str
    workflow: str | None = None
    request: object = None
    seconds: float | None = None
    """Its time at work, which tells one gate from the next."""

    @property
    def title(self) -> str:
        return label(self.request or self.workflow or self.run_id)

    @property
    def news(self) -> str:
        return f"Run {self.run_id} {(WAITING | ENDINGS).get(self.status, f'ended {self.status}')}."

    @property
    def is_open(self) -> bool:
        return self.status == "running" or self.status in WAITING


@dataclass(frozen=True)
class Status:
    going: tuple[Run, ...] = ()
    waiting: tuple[Run, ...] = ()

    def __str__(self) -> str:
        counts = [f"{len(runs)} {word}" for word, runs in (("going", self.going), ("waiting", self.waiting)) if runs]
        return ", ".join(counts) or "No runs going"


class Watch:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._known: dict[str, Run] | None = None

    def look(self) -> tuple[Status, list[Run]]:
        """Also the runs that have stopped since the last look. The first look has none."""
        before, now = self._known, self._listed(everything=self._known is None)
        for run in (before or {}).values():
            if run.is_open and run.run_id not in now:  # newer runs have pushed it off the first page
                response = self._http.get(f"/api/runs/{run.run_id}")
                if response.status_code != 404:
                    now[run.run_id] = Run(**response.raise_for_status().json())
        self._known = {name: run for name, run in (before or {}).items() if not run.is_open} | now
        # Without their times, so that a status equals the last one until the tray has something new to show.
        runs = [run.model_copy(update={"seconds": None}) for run in now.values()]
        status = Status(
            tuple(run for run in runs if run.status == "running"), tuple(run for run in runs if run.status in WAITING)
        )
        return status, [run for run in now.values() if before is not None and _is_news(run, before.get(run.run_id))]

    def _listed(self, *, everything: bool) -> dict[str, Run]:
        found: dict[str, Run] = {}
        cursor = ""
        while True:
            page = self._http.get("/api/runs", params={"cursor": cursor}).raise_for_status().json()
            found |= {item["run_id"]: Run(**item) for item in page["items"]}
            if not (everything and (cursor := page["next"])):
                return found


def _is_news(run: Run, before: Run | None) -> bool:
    if run.status in UNREMARKABLE or (run.workflow == CHAT and not run.is_open):  # a chat's client has its answer
        return False
    return not before or (before.status, before.seconds) != (run.status, run.seconds)
