"""What can be checked of the macOS tier elsewhere, with a stand-in for sandbox-exec that confines nothing."""

import os
import sys

import pytest

import nova_ray as nova
from nova_ray.build.verdict import read_suite_run
from nova_sandbox import sandbox
from nova_sandbox.jobs import Job
from nova_sandbox.native import seatbelt
from tests.projects import CALC

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="the contract tests run the real one")


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    (tmp_path / "sandbox-exec").write_text('#!/bin/sh\nwhile [ "$1" != -p ]; do shift 2; done\nshift 2\nexec "$@"')
    (tmp_path / "sandbox-exec").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setitem(sandbox.COMMANDS, "process", seatbelt.command)


def test_a_profile_that_is_not_enforced_fails_the_canary():
    with pytest.raises(nova.SandboxError, match=r"does not isolate \(read, write, network"):
        nova.Sandbox("process")


def test_tests_run_and_report_without_any_mount(monkeypatch):
    monkeypatch.setattr(sandbox, "prove_isolation", lambda *_: None)
    with nova.Sandbox("process") as box:
        done = box.run(Job("pytest", files={name: text.encode() for name, text in CALC.items()}))
    assert read_suite_run(done).outcomes == {"test_calc.py::test_add": "failed", "test_calc.py::test_double": "passed"}
