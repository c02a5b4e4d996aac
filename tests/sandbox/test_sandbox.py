"""Choosing a tier, and what is particular to the WASI guest."""

import shutil
import sys

import pytest

import nova_ray as nova
from nova_sandbox import sandbox as sandbox_module
from nova_sandbox.environment import find_environment
from tests.projects import write

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")


def test_asyncio_and_the_standard_library_work_in_wasi(sandbox):
    source = "import asyncio, email.parser, zlib\nprint(asyncio.run(asyncio.sleep(0.01, 'é'.encode('cp1252'))))"
    done = sandbox.run_python(source)
    assert (done.tier, done.stdout) == ("wasi", "b'\\xe9'\n")


def test_a_projects_module_hides_a_preloaded_one(sandbox):
    done = sandbox.run_python("import statistics; print(statistics.MINE)", files={"statistics.py": b"MINE = 1"})
    assert done.stdout == "1\n"


@needs_bubblewrap
def test_auto_takes_the_first_tier_that_can_run_the_job(sandbox):
    assert sandbox.run_command(["echo", "hi"]).tier == "process"


def test_a_tier_that_cannot_start_says_how_to_fix_it_and_nothing_runs_instead(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(nova.SandboxError, match=r"apt install bubblewrap|needs Linux"):
        nova.Sandbox("process")
    with nova.Sandbox() as box, pytest.raises(nova.SandboxError, match="process tier cannot be used"):
        box.run_command(["/bin/true"])


def test_a_tier_that_does_not_isolate_is_refused(monkeypatch):
    monkeypatch.setitem(sandbox_module.COMMANDS, "gvisor", lambda job, scratch: [sys.executable, "-c", job.args[0]])
    with pytest.raises(nova.SandboxError, match=r"does not isolate \(read, write, network"):
        nova.Sandbox("gvisor")


def test_a_made_up_environment_shows_nothing_of_the_host(tmp_path, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    write(tmp_path, {"private/bin/notes": "", "private/lib/canary": ""})
    fake = {"bin/python": "", "lib/python3.11/site-packages/x": "", "pyvenv.cfg": f"home = {tmp_path}/private/bin"}
    write(tmp_path / "repo/.venv", fake)
    assert find_environment(tmp_path / "repo") is None


def test_misuse_is_a_clear_error(sandbox):
    with pytest.raises(nova.SandboxError, match="no sandbox tier"):
        nova.Sandbox(tier="none")
    with pytest.raises(nova.SandboxError, match="leaves the sandbox"):
        sandbox.run_python("", files={"../out": b""})
    with pytest.raises(nova.SandboxError, match="timeout"):
        sandbox.run_python("", timeout=0)
