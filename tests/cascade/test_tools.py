import pytest

from nova_ray.cascade.workflow import flow
from tests.mock_model import Text
from tests.projects import CALC, FIX, git

FILES = CALC | {"lib/uses.py": "from calc import add  # add\nadd(1, 2)\n", "big.txt": "filler\n" * 9000}
FILES |= {".env": "canary", "lib/key.py": f"KEY = 'sk-{'a1' * 15}'\n"}


def results(model):
    return [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]


def test_a_worker_searches_reads_edits_and_tests_within_its_workspace(builds, tmp_path):
    (tmp_path / "canary").write_text("canary")
    calls = [
        ("references", {"name": "add"}),
        ("affected", {"path": "calc.py"}),
        ("outline", {"path": "calc.py"}),
        ("search", {"text": "KEY"}),
        ("edit", {"edits": FIX}),
        ("test", {}),
        *(("read", {"path": path}) for path in ("calc.py", ".env", "../canary", str(tmp_path / "canary"))),
        ("edit", {"edits": "../escape.py\n```python\nX = 1\n```"}),
    ]
    result = builds.start(FILES, planned=False, MARS=[Text(calls=calls), "Done."])
    used, affected, outline, found, _, tested, read, *refused, escape = results(builds.model)
    assert [line.split(": ")[0] for line in used.split("\n")][:3] == ["calc.py:1", "lib/uses.py:1", "lib/uses.py:2"]
    assert (affected, outline) == ("lib/uses.py\ntest_calc.py", "1: def add(a, b):\n5: def double(a):")
    assert ("lib/key.py:1" in found, "a1a1" in found) == (True, False)
    assert (tested.startswith("2 pass, 0 fail"), "a + b" in read) == (True, True)
    assert all("has no file" in each for each in refused)
    assert "not a path inside" in escape
    assert "a + b" in git(builds.repo, "show", f"{result['branch']}:calc.py")
    assert builds.runtime.replay(flow, builds.id).divergence is None


def test_a_word_is_renamed_wherever_it_may_be(builds):
    calls = [("edit", {"edits": FIX}), ("rename", {"old": "KEY", "new": "SECRET"}), ("test", {"only": "test_add"})]
    result = builds.start(FILES, planned=False, MARS=[Text(calls=calls), "Done."])
    assert ("a1a1" in results(builds.model)[1], results(builds.model)[2][:6]) == (False, "1 pass")
    assert git(builds.repo, "show", f"{result['branch']}:lib/key.py") == FILES["lib/key.py"].replace("KEY", "SECRET")


def test_a_command_runs_on_the_edits_and_changes_no_file(builds):
    calls = [("edit", {"edits": FIX}), ("run", {"command": "grep return calc.py; echo > calc.py"})]
    result = builds.start(FILES, planned=False, MARS=[Text(calls=calls), "Done."])
    if result["sandbox"]["tier"] == "wasi":
        pytest.skip("needs a native tier")
    assert ("a + b" in results(builds.model)[1], result["status"]) == (True, "verified")
