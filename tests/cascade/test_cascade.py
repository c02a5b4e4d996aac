"""Each way through the cascade, on the session's Ray."""

import json

import pytest

from nova_ray.cascade import service
from nova_ray.cascade.workflow import flow
from tests.feature import file
from tests.projects import ACCEPT, CALC, FIX, WRONG, git

GREEN = CALC | {"calc.py": CALC["calc.py"].replace("a - b", "a + b")}
REFUSE = json.dumps({"findings": ["It is not enough."], "accept": False})


def intent(kind, needs="", **more):
    return json.dumps({"kind": kind, "projects": [{"goal": "Do it.", "small": True, "needs": needs}], **more})


def test_a_small_job_is_not_planned_and_people_confirm_it_and_can_send_it_back(builds):
    commented = FIX.replace("a + b", "a + b  # the sum")
    waiting = builds.start(CALC, yes=False, MARS=lambda prompt: commented if "Explain it" in prompt else FIX)
    assert ("Fix add" in waiting["gates"][0]["details"], builds.model.prompts) == (True, [])
    assert "+    return a + b\n" in builds.answer(True)["gates"][0]["details"]
    assert git(builds.repo, "branch", "--list", "nova/*") == ""
    assert "# the sum" in builds.answer(False, "Explain it")["gates"][0]["details"]
    assert builds.answer(True)["evidence"] == "fixed_tests"
    assert not builds.asked("ATLAS")
    assert builds.runtime.replay(flow, builds.id).divergence is None


def test_a_comment_on_the_plan_goes_to_atlas_and_a_plain_no_cancels(builds):
    builds.start(CALC, yes=False, ATLAS=intent("fix"))
    assert "Do it." in builds.answer(False, "Keep it short")["gates"][0]["details"]
    assert "Keep it short" in builds.asked("ATLAS")[0]
    assert (builds.answer(False)["status"], builds.asked("MARS")) == ("cancelled", [])


def test_a_plan_that_names_an_unknown_agent_costs_no_worker_anything(builds):
    result = builds.start(GREEN, ATLAS=intent("refactor", "VULCAN"))
    assert ("VULCAN" in result["gates"][0]["details"], len(builds.model.prompts)) == (True, 3)
    assert builds.answer(False)["status"] == "unverified"


def test_new_tests_must_fail_first_and_are_then_frozen(builds):
    def tests(check):
        return file("test_more.py", f"import calc\n\n\ndef test_more():\n    assert {check}\n")

    triple = "```python\ndef triple(a):\n    return a * 3\n```"
    saturn = [triple, tests("calc.add(1, 1) == 2"), tests("calc.triple(2) == 6")]
    result = builds.start(GREEN, "Add triple", ATLAS=intent("feature"), SATURN=saturn, MARS=[tests("True"), triple])
    assert (result["evidence"], result["tests"]["fixed"]) == ("new_tests", ["test_more.py::test_more"])
    assert "only new test files" in builds.asked("SATURN")[1]
    assert "pass without the change" in builds.asked("SATURN")[2]
    assert "may not be changed" in builds.asked("MARS")[1]
    assert "triple(2) == 6" in git(builds.repo, "show", f"{result['branch']}:test_more.py")


@pytest.mark.parametrize(("review", "status"), [(ACCEPT, "verified"), (REFUSE, "waiting"), ("Fine!", "waiting")])
def test_a_docs_change_stands_on_its_review(builds, review, status):
    pages = [f"GUIDE.md\n```\nAdds numbers, take {number}.\n```" for number in range(3)]
    result = builds.start(GREEN, "Document add", ATLAS=intent("docs", "docs"), CALLISTO=pages, MERCURY=review)
    assert (result["status"], result["evidence"]) == (status, "no_regressions" if status == "verified" else None)


def test_tests_outrank_a_reviewer_whose_findings_cannot_be_met(builds):
    result = builds.start(CALC, MARS=[FIX, WRONG], MERCURY=REFUSE, rounds=1)
    assert (result["status"], result["findings"]) == ("verified", ["MERCURY: It is not enough."])
    assert "a + b" in git(builds.repo, "show", f"{result['branch']}:calc.py")


def test_a_rename_shows_its_test_edits_to_a_person_even_with_yes(builds):
    renamed = GREEN["test_calc.py"].replace("calc", "sums").replace("double", "twice")
    edits = "RENAME calc.py -> sums.py\n\n"
    edits += "sums.py\n<<<<<<< SEARCH\ndef double(a):\n=======\ndef twice(a):\n>>>>>>> REPLACE\n"
    edits += f"DELETE test_calc.py\n{file('test_sums.py', renamed)}"
    waiting = builds.start(GREEN, "Rename calc to sums", ATLAS=intent("refactor", edits_tests=True), MARS=edits)
    assert all(part in waiting["gates"][0]["details"] for part in ("+def test_twice", "test_calc.py::test_double"))
    result = builds.answer(True)
    assert git(builds.repo, "ls-tree", "--name-only", result["branch"]).split() == ["sums.py", "test_sums.py"]
    service.apply(builds.id)
    assert sorted(path.name for path in builds.repo.glob("*.py")) == ["sums.py", "test_sums.py"]


def test_dropping_a_test_is_no_rename(builds):
    edits = "test_calc.py\n<<<<<<< SEARCH\ndef test_double():\n=======\ndef gone():\n>>>>>>> REPLACE\n"
    result = builds.start(
        GREEN, ATLAS=intent("refactor", edits_tests=True), MARS=edits, SUN='{"tasks": [], "blocked": "How?"}', rounds=1
    )
    assert "SUN asks: How?" in result["gates"][0]["details"]


def test_tasks_that_pass_apart_and_fail_together_are_mended(builds):
    files = {"a.py": "A = 1\n", "b.py": "B = 1\n", "test_ab.py": "import a, b\ndef test_ab(): assert a.A or b.B\n"}
    tasks = json.dumps({"tasks": [{"id": name, "goal": f"Clear {name}."} for name in "ab"]})

    def worker(prompt):
        task = prompt.rpartition("# Request\n")[2]
        return file("a.py", "A = 0\n") if "Clear a" in task else file("b.py", f"B = {2 * ('merged work' in task)}\n")

    atlas = json.dumps({"kind": "refactor", "projects": [{"goal": "Clear."}]})
    result = builds.start(files, "Clear", ATLAS=atlas, SUN=tasks, JUPITER=tasks, MARS=worker)
    assert (result["plan"]["done"], "+B = 2" in result["diff"]) == (["a", "b", "refine-2"], True)


def test_a_worker_that_declines_hands_over_and_one_that_is_blocked_says_why(builds):
    files = CALC | {".nova/agents/rusty.toml": 'capabilities = ["backend"]\nprompt = "You are RUSTY."'}
    result = builds.start(files, MARS="DECLINE: not mine", RUSTY="BLOCKED: which sign?")
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["declined: not mine", "blocked: which sign?"]
    assert (result["status"], "which sign?" in result["tried"]) == ("unverified", True)


def test_a_revision_continues_from_the_result_and_replaces_it_in_the_working_files(builds):
    first = builds.start(CALC, MARS=[FIX, FIX.replace("a + b", "sum([a, b])")])
    service.apply(builds.id)
    second = builds.run(service.revision(builds.id, "Use sum", yes=True))
    assert all(part in builds.asked("MARS")[1] for part in ("return a + b", "Use sum"))
    assert (second["revises"], second["status"]) == (first["run_id"], "verified")
    assert "a + b" in git(builds.repo, "show", f"{first['branch']}:calc.py")
    service.apply(builds.id)
    assert "sum([a, b])" in (builds.repo / "calc.py").read_text()


def test_a_change_that_makes_a_documented_example_false_is_repaired(builds):
    files = CALC | {"calc.py": CALC["calc.py"].replace("b):\n", 'b):\n    """add(1, 1) => 2"""\n')}
    result = builds.start(files, planned=False, MARS=[FIX.replace("a + b", "5"), FIX])
    assert "add(1, 1) is documented as 2, and gives 5" in builds.asked("MARS")[1]
    assert "+    return a + b" in result["diff"]


def test_with_no_number_of_attempts_calls_go_to_what_is_working_up_to_a_limit(builds):
    result = builds.start(CALC, attempts=None, planned=False, MARS=WRONG)
    assert (result["status"], result["model_calls"]) == ("unverified", 12)


def test_later_builds_start_with_the_approach_that_worked_and_planners_are_told(builds):
    builds.start(CALC, attempts=2, rounds=1, planned=False, MARS=lambda prompt: FIX if "Trace one" in prompt else WRONG)
    builds.start(None, "Fix add. " * 50, ATLAS=intent("fix"), MARS=FIX)
    assert "Trace one" in builds.asked("MARS")[0]
    assert "Plans of 1 task for fixed_tests: 1 of 1 verified" in builds.asked("ATLAS")[0]


def test_a_short_request_is_not_verified_by_a_failing_test_that_it_is_not_about(builds):
    result = builds.start(CALC, "Add a verbose flag", ATLAS=intent("feature"), SATURN="BLOCKED: what should it print?")
    assert (result["plan"]["evidence"], "what should it print?" in result["gates"][0]["details"]) == ("new_tests", True)


def test_a_task_that_an_earlier_one_has_done_needs_no_edit(builds):
    tasks = json.dumps({"tasks": [{"id": "a", "goal": "Begin."}, {"id": "b", "goal": "End.", "after": ["a"]}]})
    atlas = json.dumps({"kind": "fix", "projects": [{"goal": "Mend."}]})
    result = builds.start(CALC, "Mend", ATLAS=atlas, SUN=tasks, JUPITER=tasks, MARS=["DONE", FIX, "DONE"])
    assert (result["status"], len(builds.asked("MARS"))) == ("verified", 3)


def test_a_large_diff_is_reported_whole_and_no_part_of_a_key_reaches_a_prompt(builds):
    key = "-----BEGIN PRIVATE KEY-----\n" + "canary+canary/canary\n" * 9 + "-----END PRIVATE KEY-----"
    files = {"calc.py": f'KEY = """{key}"""\n{CALC["calc.py"]}', "old.txt": "a line to drop\n" * 6000}
    result = builds.start(CALC | files, MARS=f"DELETE old.txt\n\ncalc.py\n{FIX}")
    assert result["diff"].count("-a line to drop") == 6000
    assert builds.asked("MERCURY")
    assert "canary" not in "".join(builds.model.prompts)


def test_feedback_reaches_the_new_tests_and_a_new_plan_does_not_drop_them(builds):
    def named(text):
        return lambda prompt: text.replace("NAME", "thrice" if "Call it thrice" in prompt else "triple")

    tests = named(file("test_more.py", "import calc\n\n\ndef test_more():\n    assert calc.NAME(2) == 6\n"))
    code = named("```python\ndef NAME(a):\n    return a * 3\n```")

    def worker(prompt):
        return "BLOCKED: really?" if "thrice" in prompt and "Really" not in prompt else code(prompt)

    atlas, sun = [intent("feature"), intent("refactor")], '{"tasks": [], "blocked": "Sure?"}'
    builds.start(GREEN, "Add triple", ATLAS=atlas, SATURN=tests, MARS=worker, SUN=sun)
    assert builds.run(service.revision(builds.id, "Call it thrice", yes=True))["status"] == "waiting"
    result = builds.answer(True, "Really")
    assert result["evidence"] == "new_tests"
    assert "calc.thrice(2)" in git(builds.repo, "show", f"{result['branch']}:test_more.py")
