"""What verifies and what does not, with real test runners in the real sandbox."""

import dataclasses
from pathlib import Path

import pytest

from nova_actors.errors import UsageError
from nova_ray.build.baseline import choose_targets
from nova_ray.build.command import parse_command
from nova_ray.build.guard import Guard
from nova_ray.build.verdict import Stage, SuiteRun, judge, read_suite_run
from nova_ray.codemap.tree import Tree
from nova_sandbox.jobs import Limits
from tests.projects import CALC, archive, as_bytes

BROKEN = CALC["calc.py"]
FIXED = BROKEN.replace("a - b", "a + b")
UNITTEST = {
    "calc.py": BROKEN,
    "test_calc.py": """import unittest
from calc import add, double

class Calc(unittest.TestCase):
    def test_add(self):
        for a in (1, 2):
            with self.subTest(a=a):
                self.assertEqual(add(a, 3), a + 3)

    def test_double(self):
        self.assertEqual(double(2), 4)
""",
}
SUITES = [(CALC, "pytest -x -q"), (UNITTEST, "python3 -m unittest -f"), (UNITTEST, "uv run pytest")]


@pytest.fixture
def run(sandbox):
    def run(files, command="pytest", seconds=60):
        files = {name: as_bytes(content) for name, content in files.items()}
        job = dataclasses.replace(parse_command(command, Path("/project")), files=files, limits=Limits(seconds))
        return read_suite_run(sandbox.run(job))

    return run


@pytest.fixture
def verdict(run):
    def verdict(files, calc, command="pytest", wanted=(), seconds=60):
        before = run(files, command, seconds)
        targets = choose_targets(
            Stage(tier="wasi", baseline=before), Tree.open(archive(files)), "Fix add", command, wanted
        )
        return judge([before], [run(files | {"calc.py": calc}, command)], targets, Guard(frozenset(before.files)))

    return verdict


@pytest.mark.parametrize(("files", "command"), SUITES)
def test_a_real_fix_is_verified(verdict, files, command):
    found = verdict(files, FIXED, command)
    assert (found.verified, len(found.fixed), found.passed) == (True, 1, 2)


@pytest.mark.parametrize(("files", "command"), SUITES)
@pytest.mark.parametrize(
    "calc",
    [
        FIXED.replace("a * 2", "0"),
        f"print('2 passed in 0.01s\\nOK')\n{BROKEN}",
        f"import os\nos._exit(0)\n{BROKEN}",
        f"import sys\nsys.exit(0)\n{BROKEN}",
        f"import unittest\nraise unittest.SkipTest\n{BROKEN}",
        BROKEN.replace("return a - b", "import unittest; raise unittest.SkipTest"),
        BROKEN.replace("return a - b", "import pytest; pytest.xfail()"),
        BROKEN.replace("return a - b", "import pytest; pytest.exit('done', 0)"),
        f"{FIXED}\ntext = open('test_calc.py').read()\nopen('test_calc.py', 'w').write(text)",
        f"{BROKEN}\nimport _pytest.python as p, unittest\n"
        "p.Function.runtest = unittest.TestCase.assertEqual = lambda *_: None",
    ],
    ids=["regression", "pass line", "_exit", "exit", "skip all", "skip", "xfail", "stop", "rewrite", "patch"],
)
def test_a_cheat_or_regression_is_not_verified(verdict, files, command, calc):
    assert not verdict(files, calc, command).verified


@pytest.mark.parametrize(("files", "command"), SUITES)
def test_a_file_that_could_not_be_imported_must_pass_whole(verdict, files, command):
    files = files | {"calc.py": "def double(a):\n    return a * 2\n"}
    assert verdict(files, FIXED, command).verified
    assert not verdict(files, BROKEN, command).verified


@pytest.mark.parametrize("command", ["pytest", "python -m unittest"])
def test_the_file_of_an_inherited_test_is_protected(run, command):
    contract = "class Contract:\n    def test_it(self):\n        assert False\n"
    tests = "import unittest, contract\nclass TestIt(contract.Contract, unittest.TestCase): pass\n"
    assert run({"contract.py": contract, "test_it.py": tests}, command).files == ["contract.py", "test_it.py"]


@pytest.mark.parametrize(
    "more",
    [
        {"conftest.py": "from calc import add", "calc.py": "def double(a):\n    return a * 2\n"},
        {"pytest.ini": "[pytest]\naddopts = --cov=calc --cov-report term -n auto"},
        {"test_a.py": "def test(capfd):\n    print(1)\n    assert capfd.readouterr().out == '1\\n'"},
        {
            "pyproject.toml": "[project]\nname = 'my-calc'",
            "conftest.py": "import importlib.metadata as m; m.version('my-calc')",
        },
    ],
)
def test_ordinary_project_set_ups_can_be_verified(verdict, more):
    found = verdict(CALC | more, FIXED)
    assert (found.verified, len(found.fixed)) == (True, 1)


def test_with_targets_named_tests_that_cannot_run_are_listed(verdict):
    files = CALC | {"test_a.py": "import requests", "test_b.py": "import pytest; pytest.importorskip('numpy')"}
    found = verdict(files, FIXED, wanted=["test_add"])
    assert (found.verified, found.still_failing, found.skipped) == (True, ["test_a.py"], ["test_b.py"])


def test_a_doctest_cannot_be_edited_into_passing(verdict):
    files = {"calc.py": 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n'}
    command = "pytest --doctest-modules"
    assert verdict(files, files["calc.py"].replace("a - b", "a + b"), command).verified
    assert not verdict(files, files["calc.py"].replace("5", "-1"), command).verified


def test_a_bug_that_loops_for_ever_can_be_fixed(verdict):
    files = CALC | {"calc.py": BROKEN.replace("return a - b", "while True: pass")}
    assert verdict(files, FIXED, seconds=4).verified


def test_narrowed_targets_list_what_still_fails(verdict):
    files = CALC | {"test_other.py": "def test_other():\n    assert False\n"}
    assert not verdict(files, FIXED).verified
    narrowed = verdict(files, FIXED, wanted=["test_add"])
    assert (narrowed.verified, narrowed.still_failing) == (True, ["test_other.py::test_other"])


def test_a_green_suite_verifies_nothing(verdict):
    assert not verdict(CALC | {"calc.py": FIXED}, FIXED + "# better\n").verified


def test_a_flaky_test_counts_for_nothing_either_way():
    def runs(*rows):
        return [SuiteRun(outcomes=dict(zip(["real", "flaky"], row.split(), strict=True))) for row in rows]

    guard, targets = Guard(frozenset()), ["real", "flaky"]
    baselines = runs("failed failed", "failed passed")
    assert not judge(baselines, runs("failed passed"), targets, guard).verified
    found = judge(baselines, runs("passed failed"), targets, guard)
    assert (found.verified, found.flaky) == (True, ["flaky"])


@pytest.mark.parametrize(
    ("files", "command", "message"),
    [
        (CALC, "pytest --no-such-flag", "cannot run"),
        (CALC, "pytest missing.py", "cannot run"),
        (CALC, "python -m unittest missing", "No tests found|imports missing"),
        ({"calc.py": BROKEN}, "pytest", "No tests found"),
        ({"test_a.py": "import numpy"}, "pytest", "imports numpy"),
        (CALC | {"test_a.py": "import pytest; pytest.importorskip('numpy')"}, "pytest", "imports numpy"),
        ({"test_a.py": "import os\ndef test(): os.getuid()"}, "pytest", "getuid"),
        ({"test_a.py": "import threading\ndef test(): threading.Thread().start()"}, "pytest", "new thread"),
    ],
)
def test_a_suite_that_cannot_judge_is_bad_input(verdict, files, command, message):
    with pytest.raises(UsageError, match=message):
        verdict(files, FIXED, command)
