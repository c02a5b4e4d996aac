"""Where and how a build's candidates are tested."""

import shutil
import venv

import pytest

import nova_ray as nova
from nova_actors.journal.journal import read
from tests.projects import CALC, FIX, WRONG, repository, write


def records(builds):
    return list(read(builds.runtime.store.folder(builds.id)))


def test_an_attempt_repairs_itself_from_its_failures_on_wasi_alone(builds):
    result = builds.start(
        CALC, planned=False, tier="wasi", MARS=lambda prompt: FIX if "assert 6 == 5" in prompt else WRONG
    )
    assert (result["status"], result["model_calls"], result["sandbox"]["python"]) == ("verified", 2, "CPython for WASI")
    assert builds.runtime.sandbox_usage()["wasi"].jobs > 2


def test_with_no_plan_a_green_suite_spends_nothing(builds):
    result = builds.start(CALC | {"calc.py": CALC["calc.py"].replace("a - b", "a + b")}, planned=False)
    assert (result["status"], builds.model.requests) == ("unverified", [])


def test_only_a_finalist_runs_the_whole_suite_and_it_still_has_to_pass(builds):
    result = builds.start(
        CALC, planned=False, MARS=[WRONG, f"{FIX}\n```python\ndef double(a):\n    return a\n```", WRONG]
    )
    assert "assert 2 == 4" in builds.model.prompts[2]
    assert "test_double" not in next(record.data for record in records(builds) if "execute#1:sandbox" in record.key)
    assert result["status"] == "unverified"


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")
def test_the_projects_own_environment_decides_and_an_editable_install_leads_to_the_candidate(builds):
    code = "import only_here\n\n\ndef add(a, b):\n    return a - b\n"
    check = "[sys.executable, '-I', '-c', 'from calc import add; assert add(2, 3) == 5']"
    tests = f"import subprocess, sys\n\n\ndef test_add():\n    subprocess.run({check}, check=True)\n"
    repo = repository(builds.repo, {"lib/calc.py": code, "test_calc.py": tests, ".gitignore": ".venv"})
    venv.create(repo / ".venv", symlinks=True)
    write(next(repo.glob(".venv/lib/*/site-packages")), {"only_here.py": "", "calc.pth": str(repo / "lib")})
    result = builds.start(None, planned=False, MARS=FIX)
    assert (result["status"], result["sandbox"]["tier"]) == ("verified", "process")
    assert result["sandbox"]["python"] == str(repo / ".venv/bin/python")


def test_a_denial_gives_its_reason_and_is_journaled(builds):
    rule = 'package nova.sandbox\nimport rego.v1\ndeny contains "MARS may not" if input.agent == "MARS"'
    with pytest.raises(nova.UsageError, match="MARS may not"):
        builds.start(CALC | {".nova/policy/agents.rego": rule}, planned=False, MARS=FIX)
    assert "denial" in {record.kind for record in records(builds)}
