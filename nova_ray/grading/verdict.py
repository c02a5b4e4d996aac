"""What an eval came to, against its gates and its baseline. It is read from the journal."""

import collections
import json
import re
import statistics
from pathlib import Path
from typing import Any

from nova_actors.errors import UsageError
from nova_actors.journal import journal
from nova_actors.journal.disk import write_whole
from nova_actors.journal.store import Store
from nova_actors.journal.values import digest
from nova_actors.oversight.spans import Span, spans_of
from nova_ray.grading.noise import Estimate, change, regressed

BASELINE, FORMAT = ".baseline.json", 1
MEASURES = ("tokens", "cost", "seconds")

Json = dict[str, Any]


def read_baseline(suite: Path) -> Json:
    if not (path := suite.with_suffix(BASELINE)).exists():
        return {}
    try:
        if (stored := json.loads(path.read_bytes()))["version"] != FORMAT:
            raise ValueError("a newer nova-ray wrote it")
        return {
            name: {"mark": case["mark"], "scores": [float(case["scores"][0]), *map(float, case["scores"][1:])]}
            for name, case in stored["cases"].items()
        }
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"Cannot read {path}: {error!r}. Delete it, and save a new baseline.") from None


def save_baseline(suite: Path, document: Json) -> None:
    if errored := [case["id"] for case in document["cases"] if case["errors"]]:
        raise UsageError(f"The baseline was not saved, since case {errored[0]} ended in an error. Run it again.")
    cases = {case["id"]: {"mark": case["mark"], "scores": case["scores"]} for case in document["cases"]}
    write_whole(
        suite.with_suffix(BASELINE),
        json.dumps({"version": FORMAT, "model": document["model"], "cases": cases}, indent=1).encode(),
    )


def judge(store: Store, run_id: str, state: Json) -> Json:
    """`state` is the run's, as plain data."""
    suite, repeats, spent = state["suite"], state["suite"]["repeats"], _spent(store, run_id)
    cases = []
    for place, case in enumerate(suite["cases"]):
        tries = range(place * repeats, (place + 1) * repeats)
        worst = min(
            tries, key=lambda number: (state["scores"][number]["value"], not state["scores"][number]["is_error"])
        )
        found = {
            "id": case["id"],
            "mark": digest(json.dumps(case | {"id": ""}, sort_keys=True)),
            "scores": [state["scores"][number]["value"] for number in tries],
        }
        found |= {
            "errors": sum(state["scores"][number]["is_error"] for number in tries),
            "score": statistics.fmean(found["scores"]),
        }
        found |= {"reason": state["scores"][worst]["reason"], "output": state["outputs"][worst]["text"][:2000]}
        cases.append(found | {name: [spent[number][name] for number in tries] for name in MEASURES})
    score = Estimate.of([case["scores"] for case in cases])
    failures = [*_failed_gates(suite["gates"], score, cases), *_regressions(state["baseline"], cases)]
    failures += ["Every try ended in an error."] * all(case["errors"] == repeats for case in cases)
    low, high = score.interval()
    document = {
        "request": Path(state["file"]).name,
        "score": score.mean,
        "interval": [max(low, 0), min(high, 1)],
        "cases": cases,
    }
    return document | {
        "status": "below_gate" if failures else "passed",
        "reason": " ".join(failures),
        "failures": failures,
    }


def _failed_gates(gates: Json, score: Estimate, cases: list[Json]) -> list[str]:
    failures = []
    if gates["score"] is not None and score.interval()[1] < gates["score"]:
        failures.append(f"The score is {score.mean:.2f}, below {gates['score']:g}.")
    elif (sound := 1 - statistics.fmean(c["errors"] / len(c["scores"]) for c in cases)) < (gates["score"] or 0) - 1e-9:
        failures.append(f"{1 - sound:.0%} of the tries ended in an error, which is not noise.")
    for name in (name for name in MEASURES if gates[name]):
        if any(None in case[name] for case in cases):
            failures.append("The cost is not known. Give the model's price under [prices].")
        elif (found := Estimate.of([case[name] for case in cases])).interval()[0] > gates[name]:
            failures.append(f"A try takes {found.mean:.4g} in {name}, above {gates[name]:g}.")
    return failures


def _regressions(baseline: Json, cases: list[Json]) -> list[str]:
    """A case is known by its content, so one that was moved is compared and one that was edited is not."""
    known = {case["mark"]: case["scores"] for case in baseline.values()}
    if not (same := [case for case in cases if case["mark"] in known]):
        return ["No case is in the baseline. Save a new one."] * bool(baseline)
    before, now = {c["id"]: known[c["mark"]] for c in same}, {c["id"]: c["scores"] for c in same}
    for case in same:
        case["baseline"] = statistics.fmean(before[case["id"]])
    moved, fallen = change(before, now), regressed(before, now)
    failures = [f"The score fell by {-moved.mean:.2f} from the baseline."] * (moved.interval()[1] < 0)
    return failures + [f"These cases have regressed: {', '.join(fallen[:20])}."] * bool(fallen)


def _spent(store: Store, run_id: str) -> dict[int, Json]:
    """By try. Its time is that in which it had a call under way, so waiting for a turn does not count."""
    calls = collections.defaultdict[int, list[Span]](list)
    for span in spans_of(run_id, journal.read(store.folder(run_id)))[1]:
        if span.kind in ("model", "tool") and (number := re.match(r"try#\d+\[(\d+)\]", span.key)):
            calls[int(number[1])].append(span)
    spent = collections.defaultdict[int, Json](lambda: dict.fromkeys(MEASURES, 0))
    for place, spans in calls.items():
        facts, busy, until = [span.facts for span in spans if span.kind == "model"], 0, 0
        for span in sorted(spans, key=lambda span: span.start):
            busy, until = busy + max(span.end - max(span.start, until), 0), max(until, span.end)
        costs = [each["cost"] for each in facts]
        tokens = sum(each["input"] + each["output"] for each in facts)
        spent[place] = {"tokens": tokens, "cost": None if None in costs else sum(costs) / 1e9, "seconds": busy / 1e6}
    return spent
