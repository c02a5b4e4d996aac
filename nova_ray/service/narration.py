"""A run in plain words, for a terminal or for any client that shows text."""

from typing import Any

from nova_ray.report import Report

SMALL_MODEL = "The embedded model needs no account, but suits small jobs only. For real work, choose another."


def label(attempt: dict[str, Any]) -> str:
    task = "" if attempt["task"] == "task" else f"{attempt['task']}, "
    return f"{task}attempt {attempt['number']}, {attempt['agent']}"


class Narrator:
    def __init__(self) -> None:
        self._said: dict[str, str] = {}

    def news(self, document: Report, *, in_detail: bool = True) -> list[str]:
        """The lines that have changed since the last report."""
        lines = {
            "run": f"Run {document['run_id']}, on {document['model']}, with a budget of {document['budget']:,} tokens"
        }
        lines["model"] = SMALL_MODEL * ("plan" in document and document["model"] == "local")
        if sandbox := document.get("sandbox"):
            lines["sandbox"] = f"Sandbox: {sandbox['tier']}, on {sandbox['python']}; {sandbox['reason']}"
        if baseline := document.get("baseline"):
            lines["baseline"] = f"Baseline: {baseline['passed']} passing, {baseline['failing']} failing"
        lines["waiting"] = document["waiting"]
        lines |= {alert: f"Alert: {alert}" for alert in document["alerts"]}
        attempts = {
            a["id"]: f"{label(a)}: {' '.join(a['outcome'].split())[:200]}" for a in document.get("attempts", [])
        }
        if not self._said:  # a resume does not tell again what happened before it
            self._said |= attempts
        if in_detail:
            lines["phase"] = f"Phase: {', '.join(document['steps'])}" * bool("plan" in document and document["steps"])
            lines |= attempts
        new = [line for topic, line in lines.items() if line and self._said.get(topic) != line]
        self._said |= lines
        return new


def ending(document: Report) -> str:
    """How it stopped, and what the reader can do next."""
    run_id, status = document["run_id"], document["status"]
    if status == "verified":
        passed, branch = document["tests"]["passed"], document["branch"]
        return f"Verified ({document['evidence']}): {passed} tests pass. The change is on the branch {branch}."
    if status == "done" and "answer" in document:
        return str(document["answer"])
    if status == "done" and "decision" in document:
        dissent = (f"\n{each['agent']} dissents: {each['answer']}" for each in document["decision"]["dissent"])
        return f"{document['decision']['answer']}{''.join(dissent)}"
    if status == "waiting" and document["gates"]:
        return "\n\n".join(f"{gate['question']}\n{gate['details']}".strip() for gate in document["gates"])
    advice = {"out_of_budget": f"nova resume {run_id} --budget TOKENS", "unverified": f'nova revise {run_id} "A HINT"'}
    advice |= dict.fromkeys(("failed", "paused", "interrupted", "halted"), f"nova resume {run_id}")
    then = f" Next: {advice[status]}" if status in advice else ""
    return f"Run {run_id}: {status.replace('_', ' ')}. {document['reason']}{then}".strip()


def yes_or_no(said: str) -> tuple[bool, str]:
    """Whether this approves, and its comment. Anything but a plain yes or no says what to change."""
    word = said.strip(" \n.!").lower()
    return (word[0] == "y", "") if word in ("y", "yes", "n", "no") else (False, said.strip())
