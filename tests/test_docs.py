"""Every Python example runs. Those in the docs print what their `# ->` comments say."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.projects import ACCEPT, CALC, FIX, git, repository
from tests.serving import Served

ROOT = Path(__file__).parent.parent
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text()), 1)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example(nova, tmp_path, code):
    (tmp_path / "example.py").write_text(code)
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, env=nova.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip().splitlines() == re.findall(r"# -> (.*)", code)
    assert nova.processes() == []


def test_the_headline_example_offers_the_wording_that_fits_best(nova, server):
    wordings = iter(["The point.", "Open", "x" * 90, best := "The library opens on Sundays from March", "Sundays"])
    model = server.model(lambda _: next(wordings))
    file = ROOT / "examples/workflows/headline.py"
    run = nova.json("run", file, "--set", "text=A story", "--model", model.spec, code=3)
    assert run["gates"][0]["details"] == best and "The point." in model.prompts[-1]


def test_the_client_example_takes_a_build_through_its_gates(nova, server, tmp_path):
    nova.env["NOVA_MODEL"] = server.model(lambda prompt: ACCEPT if "Review the change" in prompt else FIX).spec
    with Served(nova, repo := repository(tmp_path / "repo", CALC)) as served:
        command = [sys.executable, ROOT / "examples/client.py", served.url, "Fix add"]
        done = subprocess.run(command, input="y\ny\n", env=nova.env, capture_output=True, text=True)
    *_, status, branch = done.stdout.split() or [done.stderr]
    assert status == "verified" and "a + b" in git(repo, "show", f"{branch}:calc.py")
    assert "[y/N]" in done.stdout and done.stdout.count("Finished baseline") == 1
