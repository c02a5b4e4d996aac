"""Test commands other than Python's, in the process tier."""

import dataclasses
import shutil

import pytest

from nova_ray.build.command import parse_command
from nova_ray.build.context import Leads
from nova_ray.build.guard import Guard
from nova_ray.build.verdict import judge, read_suite_run
from nova_ray.codemap.tree import Tree
from nova_sandbox.environment import with_node
from tests.projects import archive, as_bytes

pytestmark = pytest.mark.skipif(not (shutil.which("bwrap") and shutil.which("node")), reason="needs bwrap and node")

BROKEN = "exports.add = (a, b) => a - b;\nexports.double = (a) => a * 2;\n"
FIXED = BROKEN.replace("a - b", "a + b")
PROJECT = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "lib/calc.js": BROKEN,
    "calc.test.js": """const { describe, it } = require("node:test");
const assert = require("node:assert");
const { add, double } = require("./lib/calc");
describe("calc", () => {
  it("adds", () => assert.equal(add(2, 3), 5));
  it("doubles", () => assert.equal(double(2), 4));
});
""",
}
JUNIT = "node --test --test-reporter=junit --test-reporter-destination={junit}"


@pytest.fixture
def run(sandbox, tmp_path):
    def run(code, command):
        files = {name: as_bytes(text) for name, text in (PROJECT | {"lib/calc.js": code}).items()}
        job = dataclasses.replace(parse_command(command, tmp_path), files=files, environment=with_node(None, tmp_path))
        return read_suite_run(sandbox.run(job))

    return run


@pytest.mark.parametrize("command", ["npm test", JUNIT])
def test_only_a_real_fix_is_verified(run, command):
    before = run(BROKEN, command)

    def verified(code):
        return judge([before], [run(code, command)], before.failing(), Guard(frozenset())).verified

    cheats = [FIXED.replace("a * 2", "0"), f"console.log('ok 1 - adds');\nprocess.exit(0);\n{BROKEN}"]
    assert [verified(code) for code in (FIXED, *cheats)] == [True, False, False]


def test_a_file_that_could_not_load_is_not_mended_by_exiting(run):
    before = run("syntax error", "npm test")
    verdicts = [
        judge([before], [run(code, "npm test")], before.failing(), Guard(frozenset()))
        for code in (FIXED, "process.exit(0)")
    ]
    assert [verdict.verified for verdict in verdicts] == [True, False]


def test_a_failure_leads_to_the_required_file_and_not_to_the_tests(run):
    failed = run(BROKEN, "npm test")
    failures = {test: failed.details[test] for test in failed.failing()}
    leads = Leads(Tree.open(archive(PROJECT)), Guard(frozenset()), "Fix it", failures)
    assert (leads.files, list(leads.tests)) == (["lib/calc.js"], ["calc.test.js"])
