import contextlib
import json
import random
import re
from xml.etree import ElementTree

import pytest

import nova_ray as nova
from nova_ray.evals import reports, service
from nova_ray.evals.suite import read_suite
from nova_ray.grading import verdict
from nova_ray.grading.noise import Estimate, change, regressed
from nova_ray.report import report
from nova_ray.service.orders import EvalOrder
from tests.mock_model import Failure
from tests.projects import CALC, FIX, repository, write

SUMS = "\n".join(json.dumps({"input": f"{n}+1", "expected": n + 1}) for n in range(10))


def adder(prompt):
    total = sum(map(int, re.findall(r"\d+", prompt.rpartition("\n")[2])))
    return f"It is {total}" if "Chat" in prompt or ("Slip" in prompt and total == 3) else str(total)


@pytest.fixture
def examine(runtime, server, tmp_path, monkeypatch):
    monkeypatch.setenv("NOVA_HOME", str(runtime.store.home))

    def run(suite, answer=adder, files=(), **options):
        write(
            tmp_path,
            {
                "suite.yaml": json.dumps(suite),
                "sums.jsonl": SUMS,
                "nova.toml": "attempts = 1\nrounds = 1",
                **dict(files),
            },
        )
        run.model = server.model(answer)
        order = EvalOrder(project=str(tmp_path), file="suite.yaml", model=run.model.spec, **options)
        started = order.launch().start(runtime, name := f"eval-{run.model.spec[7:]}")
        with contextlib.suppress(nova.RunPaused):
            started.result()
        return report(name, runtime.store.load(name))

    return run


def test_a_baseline_catches_one_case_and_gates_catch_the_score_and_the_spend(examine, tmp_path):
    suite = {"target": {"system": "Add"}, "cases": "sums.jsonl", "gates": {"score": 0.8}}
    first = examine(suite)
    assert first["status"] == "passed" and first["score"] == 1
    verdict.save_baseline(tmp_path / "suite.yaml", first)
    slipped = examine(suite | {"target": {"system": "Slip"}})
    assert slipped["failures"] == ["The score fell by 0.10 from the baseline.", "These cases have regressed: 3."]
    assert "| 3 | 0.00 | 1.00 | Expected 3 |" in reports.markdown(slipped)
    moved = examine({"target": {"system": "Slip"}, "cases": [json.loads(line) for line in SUMS.split("\n")[1:]]})
    assert "regressed: 2." in moved["reason"]
    worse = examine(suite | {"target": {"system": "Chat"}, "gates": {"score": 0.8, "tokens": 5}})
    assert "below 0.8" in worse["reason"] and "in tokens, above 5" in worse["reason"]


@pytest.mark.parametrize(
    ("scorer", "scores"),
    [
        ({"pattern": "^{{ expected }}$"}, [1, 0]),
        ({"schema": {"type": "integer", "maximum": 1}}, [1, 0]),
        ({"tests": "assert int(output) == expected"}, [1, 0]),
        ({"tests": "raise SystemExit(0)"}, [0, 0]),
        ({"judge": "It is {{ expected }}"}, [1, 0]),
        ({"function": "own.py:near"}, [1, 0.5]),
    ],
)
def test_each_scorer(examine, scorer, scores):
    def answer(prompt):
        return (
            json.dumps({"reason": "So", "passes": prompt.endswith("It is 1") or "It is 1\n" in prompt})
            if "passes if" in prompt
            else adder(prompt)
        )

    suite = {
        "cases": [{"input": "0+1", "expected": 1}, {"input": "1+1", "expected": 3}],
        "scorers": [scorer],
        "repeats": 1,
    }
    done = examine(
        suite, answer, {"own.py": "def near(text, case):\n    return 1 - abs(int(text) - case['expected']) / 2"}
    )
    assert [case["score"] for case in done["cases"]] == scores


def test_a_case_that_errored_never_passes_and_the_reports_stay_text(examine, tmp_path):
    suite = {
        "cases": [{"id": "<a>|\x01", "input": "Refuse"}, {"input": "1"}],
        "scorers": [{"pattern": ".*"}],
        "gates": {"score": 1},
    }
    done = examine(suite, lambda prompt: Failure(400) if "Refuse" in prompt else "Fine")
    assert (done["status"], [case["errors"] for case in done["cases"]]) == ("below_gate", [3, 0])
    assert ElementTree.fromstring(reports.junit(done)).attrib.items() >= {
        ("tests", "3"),
        ("errors", "1"),
        ("failures", "1"),
    }
    with pytest.raises(nova.UsageError, match="not saved"):
        verdict.save_baseline(tmp_path / "suite.yaml", done)
    assert r"\<a\>\|?" in reports.markdown(done)


def test_a_workflow_is_a_target_whose_failure_is_one_cases_error_and_its_run_a_golden_case(
    examine, runtime, server, tmp_path
):
    flow = """{version: 1, name: sum, state: {n: {type: integer}, text: {type: string}},
      nodes: {a: {type: model, prompt: "{{ 6 // n }}+1", save: text}}}"""
    cases = [{"input": {"n": n}, "expected": "4"} for n in (2, 0)]
    suite = {"target": {"workflow": "flow.yaml", "output": "text"}, "cases": cases, "repeats": 1}
    assert [(c["score"], c["errors"]) for c in examine(suite, files={"flow.yaml": flow})["cases"]] == [(1, 0), (0, 1)]
    (run := runtime.start(nova.load_workflow(tmp_path / "flow.yaml"), {"n": 1}, model=server.model("7").spec)).result()
    service.add_golden(tmp_path / "suite.yaml", run.id)
    assert examine(suite)["cases"][2].items() >= {("id", run.id), ("score", 1)}


def test_a_build_sees_no_answer_and_learns_none_for_the_next_try(examine, tmp_path):
    repo = repository(tmp_path / "repo", CALC)
    fix = f"calc.py\n{FIX}\n\nrequirements.txt\n```\nleft-pad\n```"
    hidden = "from calc import add  # zqxhidden\nassert add(-1, 5) == {}"
    cases = [{"input": "Fix add", "project": "repo", "tests": hidden.format(total)} for total in (4, 5)]
    for _ in range(2):
        done = examine({"target": {"build": True}, "cases": cases, "scorers": ["tests"], "repeats": 1}, fix)
        assert [case["score"] for case in done["cases"]] == [1, 0]
        assert not any(word in prompt for prompt in examine.model.prompts for word in ("zqxhidden", "From memory"))
    write(repo, {"inside.yaml": json.dumps({"target": {"build": True}, "cases": [{"input": "Fix", "project": "."}]})})
    with pytest.raises(nova.UsageError, match="holds a suite"):
        EvalOrder(project=str(repo), file="inside.yaml").launch()


def test_tuning_proposes_only_what_wins_on_cases_that_it_has_not_seen(examine):
    suite, seen = {"target": {"system": "Chat"}, "cases": "sums.jsonl", "repeats": 1}, set()
    assert examine(suite, lambda p: "Add" if "Your job" in p else adder(p), variants=[])["proposal"] == "Add"

    def learns_by_heart(prompt):
        system, _, asked = prompt.partition("\n")
        seen.update([asked] * (len(seen) < 5))
        return adder(asked if system == "Rote" and asked in seen else f"Chat\n{asked}")

    done = examine(suite, learns_by_heart, variants=["Rote"])
    assert (done["scores"], done["proposal"]) == ({"Chat": 0, "Rote": 1}, None)


@pytest.mark.parametrize("rates", [[0.7] * 20, [1] * 45 + [0.5] * 5, [1] * 9 + [0.5], [0.9] * 8])
@pytest.mark.parametrize("repeats", [1, 3])
def test_noise_seldom_fails_a_gate(rates, repeats):
    chance = random.Random(1)

    def fails():
        before, now = (
            {str(n): [float(chance.random() < rate) for _ in range(repeats)] for n, rate in enumerate(rates)}
            for _ in "ab"
        )
        score = Estimate.of([*now.values()])
        return (
            (repeats > 1 and score.interval()[1] < sum(rates) / len(rates) - 0.05)
            or change(before, now).interval()[1] < 0
            or bool(regressed(before, now))
        )

    assert sum(fails() for _ in range(200)) <= 10


def test_a_table_as_people_save_it_is_a_suite(tmp_path):
    write(
        tmp_path,
        {
            "a.csv": "\ufeffMy cases;\r\n\r\n Input ;EXPECTED\r\n1+1;2\r\n;\r\n",
            "b.jsonl": '{"input": "1+1", "expected": "2"}\n\n',
        },
    )
    assert read_suite(tmp_path / "a.csv") == read_suite(tmp_path / "b.jsonl")


def test_reading_stops_past_the_most_cases(tmp_path):
    write(tmp_path, {"many.jsonl": '{"input": 1}\n' * 100_001 + "never read"})
    with pytest.raises(nova.UsageError, match="more than 100,000 cases"):
        read_suite(tmp_path / "many.jsonl")


def test_the_exit_code_tells_a_pass_a_pause_a_failed_gate_and_a_bad_suite_apart(nova, server, tmp_path):
    write(
        tmp_path,
        {
            "sums.jsonl": SUMS,
            "s.yaml": "cases: sums.jsonl\nrepeats: 5\ngates: {score: 1}",
            "bad.yaml": "cases: [{input: x}]",
        },
    )
    model = server.model(adder)
    command = "eval", tmp_path / "s.yaml", "--model", model.spec, "--run-id", "e"
    assert nova.json(*command, "--budget", 350, code=3)["status"] == "out_of_budget"
    assert (
        nova.json(*command, "--budget", 9000, "--junit", tmp_path / "r.xml")["score"] == 1 and len(model.requests) == 50
    )
    assert ElementTree.parse(tmp_path / "r.xml").getroot().get("tests") == "11"
    failed = nova("eval", tmp_path / "s.yaml", "--model", server.model("No").spec)
    assert failed.returncode == 1 and "below 1" in failed.stdout
    assert "no 'expected'" in nova.json("eval", tmp_path / "bad.yaml", code=2)["reason"]
