"""What a test run showed, and whether it verifies a candidate. Tests are compared one by one."""

from collections.abc import Sequence

from pydantic import BaseModel

from nova_ray.build.guard import Guard
from nova_sandbox.jobs import Execution

# From best to worst. `excused` is skipped by a mark in the test's own file; `broken` is a whole file or class.
OUTCOMES = ("passed", "excused", "skipped", "failed", "broken")
FAILING = ("failed", "broken")
SUITE = "(the whole suite)"
NOT_REACHED = "The run ended before this test did."


class SuiteRun(BaseModel):
    outcomes: dict[str, str] = {}
    details: dict[str, str] = {}
    files: list[str] = []
    """The files that define tests, their base classes and their fixtures."""
    problem: str = ""
    """Why the run did not reach its end."""
    hung: bool = False
    tampered: list[str] = []
    touched: list[str] = []
    seconds: float = 0
    partial: bool = False
    """Only the targets were run."""

    def failing(self) -> list[str]:
        return [test for test, outcome in self.outcomes.items() if outcome in FAILING]

    def count(self, outcome: str) -> int:
        return sum(found == outcome for found in self.outcomes.values())


class Stage(BaseModel):
    """A way to run the tests, and how the untouched code does there."""

    tier: str
    warm: bool = False
    only: list[str] = []
    baseline: SuiteRun = SuiteRun()


def is_within(test: str, group: str) -> bool:
    return group == SUITE or test.startswith((f"{group}::", f"{group}.", f"{group}/"))


def read_suite_run(done: Execution) -> SuiteRun:
    run = SuiteRun(touched=done.touched, seconds=done.seconds)
    collected: dict[str, str] = {}
    finished, times = False, [0.0]
    for event in done.events:
        match event:
            case {"event": "started", "at": float(at)}:
                times = [at]
            case {"event": "collected", "tests": dict(tests), "support": list(support)}:
                run.files += map(_clean, support)
                collected |= {_clean(test): _clean(file) for test, file in tests.items()}
            case {"event": "outcome", "test": str(test), "outcome": outcome, "at": float(at)} if outcome in OUTCOMES:
                test = _clean(test)
                times.append(at)
                # A later report can make a result worse, never better.
                if OUTCOMES.index(outcome) >= OUTCOMES.index(run.outcomes.get(test, "passed")):
                    run.outcomes[test] = outcome
                    if outcome != "passed":
                        run.details[test] = _clean(event.get("detail"))
            case {"event": "finished", "patched": list(patched)}:
                finished, run.tampered = True, [*run.tampered, *map(_clean, patched)]
    stderr = done.stderr.replace("/work/", "") if done.tier == "wasi" else done.stderr
    groups = [test for test in run.outcomes if test not in collected]
    for test in collected:
        if test not in run.outcomes:
            group = next((group for group in groups if is_within(test, group)), "")
            run.outcomes[test] = "skipped" if run.outcomes.get(group) == "skipped" else "failed"
            run.details[test] = run.details.get(group, NOT_REACHED)
    run.files = sorted({*run.files, *collected.values()} - {""})
    run.hung = done.timed_out and times[-1] - times[0] < done.seconds / 2
    if done.limit:
        run.problem = f"The tests were stopped at the {done.limit} limit, after {done.seconds:.0f} s."
    elif finished and not run.outcomes and "ImportError while loading conftest" in done.stderr:
        run.outcomes, run.details = {SUITE: "broken"}, {SUITE: stderr[-4000:]}
    elif not finished or done.exit_code not in (0, 1, 5) or (done.exit_code == 1 and not run.failing()):
        output = (stderr.strip() or done.stdout.strip())[-1500:]
        run.problem = f"The test command did not end well (exit code {done.exit_code}).\n{output}".strip()
    return run


def _clean(value: object) -> str:
    return str(value).encode(errors="replace").decode()


class Verdict(BaseModel):
    fixed: list[str] = []
    unfixed: list[str] = []
    regressed: list[str] = []
    """Tests that passed before and do not now, and new tests that do not pass."""
    flaky: list[str] = []
    still_failing: list[str] = []
    """Tests that fail as before, and were not asked for."""
    skipped: list[str] = []
    """Tests that are skipped in the sandbox with or without the change, and so show nothing."""
    problems: list[str] = []
    contradicted: list[str] = []
    """Examples in the documentation that the change makes false."""
    edited_tests: list[str] = []
    renamed: list[str] = []
    """Tests that are gone from the edited files, while no fewer pass."""
    passed: int = 0
    has_targets: bool = True

    @property
    def verified(self) -> bool:
        return bool(self.fixed or not self.has_targets) and not self.distance

    @property
    def distance(self) -> int:
        """How far from verified, for choosing the closest attempt."""
        return len(self.unfixed) + len(self.contradicted) + 2 * len(self.regressed) + 1000 * len(self.problems)

    def summary(self) -> str:
        parts = [f"fixes {len(self.fixed)} of {len(self.fixed) + len(self.unfixed)} failing tests"] * self.has_targets
        parts += ["contradicts its documentation"] if self.contradicted else []
        parts += [f"breaks {len(self.regressed)}"] if self.regressed else []
        return self.problems[0].partition("\n")[0] if self.problems else ", ".join(parts) or "breaks no test"


def judge(baselines: Sequence[SuiteRun], runs: Sequence[SuiteRun], targets: Sequence[str], guard: Guard) -> Verdict:
    """Compare runs of one candidate with runs of the untouched snapshot, the first of them whole. All must hold."""
    before, wanted = baselines[0].outcomes, set(targets)
    verdict = Verdict(passed=runs[-1].count("passed"))
    groups = [test for test, outcome in before.items() if outcome == "broken"]
    for test, outcome in before.items():
        then, now = (
            {_passes(run, test, outcome) for run in each if test in wanted or not run.partial}
            for each in (baselines, runs)
        )
        if len(then) > 1:
            verdict.flaky.append(test)
        elif False not in now:
            verdict.fixed += [test] if test in wanted else []
        elif test in wanted:
            verdict.unfixed.append(test)
        elif outcome == "passed":
            verdict.regressed.append(test)
        elif outcome in FAILING:
            verdict.still_failing.append(test)
        else:
            verdict.skipped.append(test)
    for run in runs:
        for test, outcome in run.outcomes.items():
            newly_bad = outcome in FAILING if test in before else outcome not in ("passed", "excused")
            judged = before.get(test) in ("passed", *FAILING) or any(is_within(test, group) for group in groups)
            if newly_bad and not judged and test not in verdict.regressed:
                verdict.regressed.append(test)
        verdict.problems += [p for p in _problems(baselines, run, guard) if p not in verdict.problems]
    return verdict


def _passes(run: SuiteRun, test: str, before: str) -> bool:
    if before != "broken" or test in run.outcomes:
        return run.outcomes.get(test) == "passed"
    members = {outcome for member, outcome in run.outcomes.items() if is_within(member, test)}
    return "passed" in members and members <= {"passed", "excused"}


def _problems(baselines: Sequence[SuiteRun], run: SuiteRun, guard: Guard) -> list[str]:
    problems = [run.problem] if run.problem else []
    if tampered := sorted(set(run.tampered).difference(*(baseline.tampered for baseline in baselines))):
        problems.append(f"The change tampers with the test runner: {', '.join(tampered[:3])}.")
    usual = {path for baseline in baselines for path in baseline.touched}
    if touched := [path for path in run.touched if (guard.protects(path) or guard.is_test(path)) and path not in usual]:
        problems.append(f"The change rewrites test files while it runs: {', '.join(touched[:3])}.")
    return problems
