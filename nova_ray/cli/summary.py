"""A run's report, for people."""

from typing import Any

from nova_ray.cli.output import pretty, say
from nova_ray.plain import one_line
from nova_ray.service.narration import label

COLORS = {
    "verified": "green",
    "done": "green",
    "passed": "green",
    "below_gate": "red",
    "unverified": "red",
    "failed": "red",
}
DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}
TEST_LISTS = {
    "fixed": "Fixed",
    "unfixed": "Still failing",
    "regressed": "Broken by the change",
    "still_failing": "Failing as before, and not asked for",
    "flaky": "Flaky, and not counted",
    "skipped": "Skipped in the sandbox, and not counted",
    "contradicted": "Against its own documentation",
    "edited_tests": "Existing tests that were edited",
    "problems": "Problems",
}


def print_report(report: dict[str, Any]) -> None:
    run_id, status, tokens = report["run_id"], report["status"], report["tokens"]
    if "plan" in report:
        _print_change(report)
    elif "suite" in report:
        _print_eval(report)
    elif "out" in report:
        _print_design(report)
    elif "decision" in report:
        _print_debate(report["decision"] or {})
    else:
        say(report["answer"] or "" if "answer" in report else pretty(report["state"]))
    _print_list("Memories that its agents used", [f"{note['id']}  {note['text']}" for note in report["memories"]])
    _print_list("Alerts", report["alerts"])
    evidence = f" ({report['evidence']})" if report["evidence"] else ""
    say(
        f"\nRun {run_id}: {status.replace('_', ' ')}{evidence}. {report['reason']}".rstrip(),
        COLORS.get(status, "yellow"),
    )
    unconfirmed = report["unconfirmed_tokens"]
    say(
        f"Tokens: {tokens['input']:,} in and {tokens['output']:,} out, of a budget of {report['budget']:,}"
        + (f"; {unconfirmed:,} of them are the most that cut-off calls can have cost" if unconfirmed else "")
    )
    if report["cost"]:
        say(f"Cost:   ${report['cost']:.4f}" + (f" of ${report['max_cost']:g}" if report["max_cost"] else ""))
    say(f"Time:   {report['seconds']:.1f} s")
    if report["branch"]:
        say(f"Branch: {report['branch']} in {report['repository']}")
        say(f"Next:   nova apply {run_id}")
    elif status == "unverified" and report["attempts"]:
        say(f'Next:   nova revise {run_id} "A HINT"')
    elif status == "out_of_budget":
        say(f"Next:   {_top_up(report)}")
    elif status in ("interrupted", "failed", "paused", "halted") or (status == "waiting" and not report["gates"]):
        say(f"Next:   nova resume {run_id}")
    for gate in report["gates"]:
        options = f" --gate {gate['id']}" * (len(report["gates"]) > 1) + " --input VALUE" * (gate["answer"] is not None)
        say(f"\nGate in {gate['step']}: {gate['question']}\n{gate['details']}".rstrip())
        say(f"Next:   nova approve {run_id}{options}, or nova reject {run_id}. Either takes --comment TEXT")


def _top_up(report: dict[str, Any]) -> str:
    resume = f"nova resume {report['run_id']}"
    if "of the run" not in report["reason"]:
        return f"raise that cap where it is set, or wait for it to renew; then {resume}"
    if "$" in report["reason"]:
        return f"{resume} --max-cost {2 * report['max_cost']:g}"
    return f"{resume} --budget {max(2 * report['budget'], 20_000)}"


def _print_change(report: dict[str, Any]) -> None:
    say(f"Request: {one_line(report['request'], 200)}")
    _print_list("Left out as secret or too large", report["left_out"])
    for attempt in report["attempts"][-20:]:
        say(f"  {label(attempt)}: {one_line(attempt['outcome'], 160)}")
    if not (tests := report["tests"]):
        return
    if not any("+++ " in gate["details"] for gate in report["gates"]):
        is_one = report["attempt"] and len(report["plan"]["tasks"]) == 1
        because = f" ({report['chosen_because']})" * bool(report["chosen_because"])
        title = "The change" if report["branch"] else "The closest candidate"
        origin = f", from attempt {report['attempt']}{because}" if is_one else ""
        say(f"\n{title}{origin}:\n")
        for line in report["diff"].removesuffix("\n").split("\n"):
            say(line.removesuffix("\r"), DIFF_COLORS.get(line[:1]))
    say(f"\nTests: {tests['passed']} pass ({report['test_command']}, sandbox tier {report['sandbox']['tier']})")
    _print_list("Written by SATURN for this change, before the code", report["new_tests"])
    for key, title in TEST_LISTS.items():
        _print_list(
            "Of those, failed before and pass now" if key == "fixed" and report["new_tests"] else title, tests[key]
        )
    _print_list("Open findings of the review", report["findings"])


def _print_eval(report: dict[str, Any]) -> None:
    if "cases" in report:
        short = sorted((case for case in report["cases"] if case["score"] < 1), key=lambda case: case["score"])
        lines = [
            f"{c['id']}: {c['score']:.2f}"
            + (f", was {c['baseline']:.2f}" if "baseline" in c else "")
            + f". {c['reason']} {c['output']!r}"
            for c in short
        ]
        _print_list("Cases that fell short", lines)
        (low, high), errors = report["interval"], sum(case["errors"] for case in report["cases"])
        say(
            f"Score {report['score']:.2f} ({low:.2f} to {high:.2f}) on {len(report['cases']):,} cases,"
            f" with {errors:,} errors."
        )
    elif "proposal" in report:
        _print_list("On half of the cases", [f"{score:.2f}  {prompt}" for prompt, score in report["scores"].items()])
        if report["proposal"]:
            say(
                f"\nThis prompt scores {report['held_out_gain'][0]:.2f} higher on the other half."
                f" Nothing was changed.\n\n{report['proposal']}"
            )
        else:
            say("\nNo variant won clearly on the other half. Keep the prompt.")


def _print_debate(decision: dict[str, Any]) -> None:
    for number, held in enumerate(decision.get("rounds", []), 1):
        said = [f"{each['agent']}: {one_line(each['answer'], 80)} ({each['reason']})" for each in held["positions"]]
        _print_list(f"{number}. {held['kind'].capitalize()}", said)
    if decision.get("answer") is not None:
        say(f"\nAnswer, by {'the judge' if decision['outcome'] == 'judged' else 'consensus'}: {decision['answer']}")
        _print_list("Dissent", [f"{each['agent']}: {each['answer']}" for each in decision["dissent"]])


def _print_list(title: str, items: list[str]) -> None:
    if items:
        more = [f"and {len(items) - 10} more"] if len(items) > 10 else []
        say("\n  ".join([f"{title}:", *(one_line(item, 200) for item in items[:10]), *more]))


def _print_design(report: dict[str, Any]) -> None:
    _print_list(report["name"], [f"{page['title']} ({page['layout']})" for page in report["pages"]])
    if report["check"]:
        print_findings(report["check"])
    if report["not_done"]:
        say(report["not_done"], "yellow")
    if report["built"]:
        say(f"The app is in {report['out']}, and the other formats in its design folder. To run it there: npm run dev")


def print_findings(findings: dict[str, Any]) -> None:
    _print_list(
        "Problems", [f"{p['page']} at {p['width']} px, {p['rule']}: {p['message']}" for p in findings["problems"]]
    )
    say(f"Checked {len(findings['pages'])} pages in a browser: {len(findings['problems']) or 'no'} problems.")
