"""What a run came to, as the JSON document that the commands print."""

import copy
import datetime

from nova_actors.journal.progress import Progress
from nova_actors.journal.records import Json

WORKFLOW = "nova.build"
GREEN_SUITE = "No test fails, and a green suite verifies nothing. Add a test that fails without the change."


def report(run_id: str, progress: Progress) -> dict[str, Json]:
    ledger = progress.ledger
    if progress.status != "running" and ledger.open:
        ledger = copy.deepcopy(ledger)
        for call in list(ledger.open):  # left open by a crash, and so charged in full
            ledger.settle(call, None)
    document = {
        "run_id": run_id,
        "workflow": progress.settings.get("workflow"),
        "status": progress.status,
        "reason": progress.reason,
        "evidence": None,
        "branch": None,
        "tokens": {"input": ledger.input, "output": ledger.output},
        "unconfirmed_tokens": ledger.unconfirmed,
        "budget": progress.settings.get("budget"),
        "cost": None if ledger.unpriced else ledger.cost / 1e9,
        "max_cost": progress.settings.get("max_cost"),
        "model": progress.settings.get("model"),
        "model_calls": ledger.calls,
        "started": datetime.datetime.fromtimestamp(progress.started / 1e6, datetime.UTC).isoformat(timespec="seconds"),
        "gates": progress.open_gates(),
        "parent": progress.settings.get("parent"),
        "seconds": round(progress.active / 1e6, 2),
    }
    return document | (_build(progress) if document["workflow"] == WORKFLOW else {"state": progress.state})


def _build(progress: Progress) -> dict[str, Json]:
    state, notes = progress.state, progress.notes
    candidates = [note for name, note in notes.items() if name.startswith("candidate ")]
    closest = min(candidates, key=lambda candidate: (candidate["distance"], candidate["attempt"]), default=None)
    chosen = state["winner"] or closest
    attempts = [
        {
            "number": number,
            "agent": note["agent"],
            "outcome": _outcome(note, notes.get(f"attempt {number} stopped"), progress),
            "tokens": progress.ledger.tokens(f"attempt {number} of swarm#1:swarm"),
        }
        for number in range(1, state["attempts"] + 1)
        if (note := notes.get(f"attempt {number}"))
    ]
    document = {
        "request": state["request"],
        "repository": state["project"]["root"]["of"],
        "test_command": state["test"],
        "baseline": notes.get("baseline"),
        "sandbox": notes.get("sandbox"),
        "left_out": state["snapshot"]["left_out"],
        "attempts": attempts,
        "attempt": chosen and chosen["attempt"],
        "diff": chosen and chosen["diff"],
        "tests": chosen and chosen["verdict"],
    }
    if progress.status != "done":
        return document
    if state["branch"]:
        return document | {"status": "verified", "evidence": "fixed_tests", "branch": state["branch"]}
    return document | {
        "status": "unverified",
        "reason": "The attempts ran out." if state["targets"] else GREEN_SUITE,
    }


def _outcome(note: Json, stopped: str | None, progress: Progress) -> str:
    if note.get("finished"):
        return str(note["doing"])
    if progress.status == "running" and not progress.state["winner"]:
        return str(note["doing"])
    return f"stopped ({stopped})" if stopped and not progress.state["winner"] else "cancelled"
