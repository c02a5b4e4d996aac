"""Runs pytest or unittest, and tells the host each test's outcome as it happens."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import sys
import unittest
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from .channel import report

IN_WASI = sys.platform == "wasi"
DETAIL_CHARS = 4000
TMP = os.environ.get("TMPDIR", "/tmp")
PYTEST_FLAGS = (
    *(
        "--capture=sys" if IN_WASI else "--capture=fd",
        "--color=no",
        "--tb=short",
        f"--log-file={TMP}/pytest.log",
        f"--basetemp={TMP}/pytest",
    ),
    *("-p", "no:faulthandler", "-p", "no:cacheprovider"),
    *("-p", "no:xdist", "-p", "no:xdist.looponfail", "-p", "no:pytest_cov"),
    *("--maxfail=0", "--continue-on-collection-errors"),  # every test needs an outcome
)


@functools.cache
def root() -> str:
    """The workspace, as it was entered before any test could change folder."""
    return os.getcwd() + "/"


def import_roots(env: Mapping[str, str]) -> list[str]:
    extra = [os.path.abspath(path) for path in env.get("PYTHONPATH", "").split(":") if path]
    return [root()[:-1], *extra, *filter(os.path.isdir, [f"{root()}src"])]


def report_outcome(test: str, outcome: str, detail: str = "") -> None:
    if len(detail) > DETAIL_CHARS:
        detail = f"{detail[: DETAIL_CHARS // 2]}\n...\n{detail[-DETAIL_CHARS // 2 :]}"
    report("outcome", test=test, outcome=outcome, detail=detail.replace(root(), ""))


class PytestPlugin:
    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.marked: set[str] = set()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        files = {}
        for item in session.items:
            name, file = item.nodeid, os.path.relpath(getattr(item, "path", None) or item.fspath, root())
            if doctest := getattr(item, "dtest", None):
                # A doctest lives in a file that may be edited, so its text is part of its name.
                text = repr([(example.source, example.want, example.options) for example in doctest.examples])
                name, file = f"{name}[{hashlib.sha256(text.encode()).hexdigest()[:8]}]", ""
            if any(item.get_closest_marker(mark) for mark in ("skip", "skipif", "xfail")) or getattr(
                getattr(item, "obj", None), "__unittest_skip__", False
            ):
                self.marked.add(item.nodeid)
            self.names[item.nodeid], files[name] = name, file
        fixtures = [getattr(item, "_fixtureinfo", None) for item in session.items]
        parts = [found.func for info in fixtures if info for each in info.name2fixturedefs.values() for found in each]
        parts += [getattr(item, part, None) for item in session.items for part in ("function", "cls")]
        report("collected", tests=files, support=_files_of(parts))

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        """Options of plug-ins that change how tests are run or measured, but not what they show."""
        group = parser.getgroup("ignored")
        for option in ("--cov", "--cov-report", "--cov-config", "--cov-fail-under", "--numprocesses", "--dist"):
            group.addoption(option, nargs="?")
        for option in ("--cov-branch", "--cov-append", "--no-cov", "--no-cov-on-fail"):
            group.addoption(option, action="store_true")
        group._addoption("-n", dest="ignored_processes")

    if IN_WASI:

        @pytest.fixture
        def capfd(self, capsys: object) -> object:
            """WASI cannot redirect a descriptor, and trying to breaks every later test."""
            return capsys

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            report_outcome(report.nodeid, "broken" if report.failed else "skipped", report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            excused = report.skipped and report.nodeid in self.marked
            outcome = "excused" if excused else report.outcome
            report_outcome(self.names.get(report.nodeid, report.nodeid), outcome, report.longreprtext)


class Selection:
    """Runs only these tests or files, with all of their parameters, and imports no other test file."""

    def __init__(self, only: Sequence[str]) -> None:
        self._names = {name.partition("[")[0] for name in only}
        self._files = {name.partition("::")[0] for name in only}

    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        unwanted = os.path.relpath(collection_path, config.rootpath) not in self._files
        return (unwanted and collection_path.is_file()) or None

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if {item.nodeid.partition(mark)[0] for mark in ("[", "::")} & self._names]


class UnittestResult(unittest.TextTestResult):
    def addSuccess(self, test: unittest.TestCase) -> None:
        report_outcome(test.id(), "passed")

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        super().addError(test, err)
        report_outcome(_name(test), "failed" if _name(test) == test.id() else "broken", self.errors[-1][1])

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        super().addFailure(test, err)
        report_outcome(test.id(), "failed", self.failures[-1][1])

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        super().addSubTest(test, subtest, err)
        if err:
            failures = self.failures if issubclass(err[0], test.failureException) else self.errors
            report_outcome(test.id(), "failed", failures[-1][1])

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        method = getattr(test, getattr(test, "_testMethodName", ""), None)
        marked = any(getattr(holder, "__unittest_skip__", False) for holder in (test, method))
        report_outcome(_name(getattr(test, "test_case", test)), "excused" if marked else "skipped", reason)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        report_outcome(test.id(), "excused")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        super().addUnexpectedSuccess(test)
        report_outcome(test.id(), "failed", "The test passed, but is marked as an expected failure.")


class UnittestRunner(unittest.TextTestRunner):
    resultclass: Any = UnittestResult

    def __init__(self, only: Sequence[str]) -> None:
        super().__init__(warnings="default")
        self._only = tuple(f"{name}." for name in only)

    def run(self, test: Any) -> Any:
        if self._only:
            test = unittest.TestSuite(case for case in _cases(test) if f"{_name(case)}.".startswith(self._only))
        modules = {case.id(): sys.modules.get(type(case).__module__) for case in _cases(test)}
        files = {name: getattr(module, "__file__", None) or "" for name, module in modules.items()}
        report(
            "collected",
            tests={
                name: file.removeprefix(root()) if file.startswith(root()) else ""
                for name, file in files.items()
                if not name.startswith("unittest.loader.")
            },
            support=_files_of({type(case) for case in _cases(test)}),
        )
        return super().run(test)


def _files_of(parts: Iterable[Any]) -> list[str]:
    """The project's files that define these functions and classes, or classes that they inherit from."""
    modules = {getattr(each, "__module__", "") for part in parts for each in getattr(part, "__mro__", [part])}
    files = {getattr(sys.modules.get(module), "__file__", None) or "" for module in modules}
    return sorted(file.removeprefix(root()) for file in files if file.startswith(root()) and "-packages/" not in file)


def _name(test: unittest.TestCase) -> str:
    """unittest makes up a test for a module or class that fails as a whole. This gives the real name."""
    made_up = re.fullmatch(r"unittest\.loader\.\w+\.(.+)|(?:setUp|tearDown)\w+ \((.+)\)", test.id())
    return (made_up[1] or made_up[2]) if made_up else test.id()


def _cases(suite: Any) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestSuite):
        for member in suite:
            yield from _cases(member)
    else:
        yield suite


def run_tests(program: str, args: list[str], only: Sequence[str], plugins: Sequence[object] = ()) -> int:
    report("started")
    if program == "pytest":
        selection = [Selection(only)] if only else []
        return int(pytest.main([*args, *PYTEST_FLAGS], plugins=[PytestPlugin(), *selection, *plugins]))
    done = unittest.main(module=None, argv=["unittest", *args], testRunner=UnittestRunner(only), exit=False)
    return 0 if done.result.wasSuccessful() else 1
