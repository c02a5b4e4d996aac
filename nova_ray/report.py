"""What a run came to, as the JSON document that the commands print."""

import copy
import datetime
import re

from nova_actors.errors import NovaError
from nova_actors.journal.progress import Progress
from nova_actors.journal.records import Json
from nova_actors.journal.store import Store
from nova_actors.journal.values import Values

WORKFLOW = "nova.build.1"  # the number is the version of its state
DEBATE = "nova.debate.1"
CHAT = "nova.chat.1"
EVAL, TUNING = "nova.eval.1", "nova.tune.1"
CONSOLIDATION = "nova.consolidate.1"
DESIGN = "nova.design.1"
LISTED = ("run_id", "workflow", "status", "evidence", "branch", "tokens", "started", "seconds", "request", "labels")

Report = dict[str, Json]


def listed(store: Store, run_id: str) -> Report:
    """Its row in a list of runs."""
    try:
        document = report(run_id, store.inspect(run_id), store)
    except (NovaError, LookupError, TypeError) as error:  # the latter from a state that was edited
        document = {"run_id": run_id, "status": "damaged", "request": str(error)}
    if document.get("revises"):
        document["request"] = f"Revises {document['revises']}: {document['guidance'][-1]}"
    return {key: document.get(key) for key in LISTED}


def report(run_id: str, progress: Progress, store: Store | None = None) -> Report:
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
        "steps": progress.frames[""].ready if progress.frames else [],
        "waiting": progress.notes.get("waiting", "") if progress.status == "running" else "",
        "alerts": [
            _alert(note)
            for name, note in progress.notes.items()
            if name.startswith("alert ") and note["severity"] != "info"
        ],
        "labels": progress.settings.get("labels", {}),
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
        "memories": [note for name, note in progress.notes.items() if name.startswith("memory ") and note["agents"]],
        "seconds": round(progress.active / 1e6, 2),
    }
    if document["workflow"] in (EVAL, TUNING):
        return document | _examined(run_id, progress, store or Store())
    particular = {WORKFLOW: _build, DEBATE: _debate, CHAT: _chat, DESIGN: _design}.get(str(document["workflow"]))
    if not particular:
        return document | {"state": progress.state}
    return document | dict(Values((store or Store()).blobs).decode(particular(progress)))  # long texts are kept apart


def _examined(run_id: str, progress: Progress, store: Store) -> dict[str, Json]:
    from nova_ray.grading.verdict import judge

    if progress.status != "done":
        return {"request": progress.state["file"], "suite": progress.state["file"]}
    state = Values(store.blobs).decode(progress.state)
    if progress.settings["workflow"] == EVAL:
        return {"suite": state["file"]} | judge(store, run_id, state)
    wins = bool(state["gain"]) and state["gain"][1] > 0
    found = {
        "request": state["file"],
        "suite": state["file"],
        "scores": state["scores"],
        "held_out_gain": state["gain"],
    }
    return found | {"proposal": state["best"] if wins else None}


def _alert(note: dict[str, str]) -> str:
    return ": ".join(filter(None, [note["agent"], note["what"], note["details"]]))


def _chat(progress: Progress) -> dict[str, Json]:
    return {
        "request": progress.state["turns"][-1]["text"],
        **{name: progress.state[name] for name in ("to", "answer", "cut")},
    }


def _design(progress: Progress) -> dict[str, Json]:
    state = progress.state
    pages = [{"id": p["id"], "title": p["title"], "layout": p["variants"][p["picked"]]["name"]} for p in state["pages"]]
    document: Report = {name: state[name] for name in ("request", "out", "name", "remark")} | {"pages": pages}
    document |= state["outcome"] or {"built": False, "check": None, "not_done": ""}
    if problems := (document["check"] or {}).get("problems"):
        return document | {"status": "below_gate", "reason": f"The check found {len(problems)} problems."}
    return document


def _debate(progress: Progress) -> dict[str, Json]:
    document = {"request": progress.state["question"], "decision": (decision := progress.state["decision"])}
    if decision and decision["answer"] is None:
        return document | {"status": "undecided", "reason": decision["reason"]}
    return document


def _build(progress: Progress) -> dict[str, Json]:
    state, notes, plan = progress.state, progress.notes, progress.state["plan"]
    attempts = attempts_of(progress)
    # The latest swarm has the latest work under it, and a winner that is being refined is out of date.
    latest = {a["id"] for a in attempts if a["id"].partition(" of ")[2] == attempts[-1]["id"].partition(" of ")[2]}
    candidates = [note for name in latest if (note := notes.get(f"candidate {name}"))]
    closest = min(candidates, key=lambda candidate: (candidate["distance"], candidate["attempt"]), default=None)
    is_current = state["winner"] and all(task["id"] in state["done"] for task in plan["tasks"])
    chosen = state["winner"] if is_current else closest
    outcomes = list(state["baseline"]["baseline"]["outcomes"].values())
    counts = {"passed": outcomes.count("passed"), "failing": outcomes.count("failed") + outcomes.count("broken")}
    document = {
        "request": state["request"],
        "revises": state["revises"],
        "guidance": state["guidance"],
        "repository": state["project"]["root"]["of"],
        "test_command": state["test"],
        "baseline": counts if state["sandbox"] else None,
        "sandbox": state["sandbox"] or None,
        "left_out": state["snapshot"]["left_out"],
        "plan": plan
        | {"done": state["done"], "conflicts": [n for name, n in notes.items() if name.startswith("conflict ")]},
        "attempts": attempts,
        "attempt": chosen and chosen["attempt"],
        "chosen_because": chosen and chosen.get("chosen_because"),
        "diff": chosen and chosen["diff"],
        "tests": chosen and chosen["verdict"],
        "new_tests": list(state["new_tests"]),
        "findings": state["findings"],
    }
    if progress.status != "done":
        return document
    if state["branch"]:
        return document | {"status": "verified", "evidence": plan["evidence"], "branch": state["branch"]}
    return document | {"status": "unverified", "reason": state["stuck"], "tried": state["tried"]}


def attempts_of(progress: Progress) -> list[dict[str, Json]]:
    """Swarm by swarm, in the order that they began."""
    going = progress.frames[""].wave("") if progress.status == "running" else []
    swarms: dict[str, list[dict[str, Json]]] = {}
    for name, note in progress.notes.items():
        if re.match(r"attempt \d+ of ", name):
            swarm, stopped = name.partition(" of ")[2], progress.notes.get(f"stopped {name}")
            is_true = note.get("finished") or re.split(r"[:/[]", swarm)[0] in going
            outcome = note["doing"] if is_true else f"stopped ({stopped})" if stopped else "cancelled"
            facts = {part: note.get(part) for part in ("task", "number", "agent", "approach")}
            swarms.setdefault(swarm, []).append(
                {"id": name, **facts, "outcome": outcome, "tokens": progress.ledger.tokens(name)}
            )
    return [attempt for swarm in swarms.values() for attempt in sorted(swarm, key=lambda attempt: attempt["number"])]
