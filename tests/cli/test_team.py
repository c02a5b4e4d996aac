import json
import os
import pty
import subprocess

import pytest

from tests.projects import ACCEPT, CALC, FIX, NOVA, git, repository, write


def test_agents_lists_all_levels_and_a_projects_own(nova, tmp_path):
    write(tmp_path, {".nova/agents/rusty.toml": '\ufeffCapabilities = ["rust"]\r\n'})
    agents = {agent["name"]: agent for agent in nova.json("agents", cwd=tmp_path)}
    assert [sum(agent["level"] == level for agent in agents.values()) for level in range(4)] == [1, 1, 4, 16]
    assert "RUSTY" in agents["JUPITER"]["team"]
    assert all(agent["prompt"] and agent["tools"] for name, agent in agents.items() if name != "RUSTY")


def test_a_debate_that_settles_nothing_exits_with_1(nova, server):
    model = server.model(
        lambda prompt: json.dumps({"reason": "So.", "answer": "yes" if "You are SUN" in prompt else "no"})
    )
    debate = "debate", "Well?", "--model", model.spec, "--agent", "io", "--agent"
    assert "Answer, by consensus: yes" in nova(*debate, "sun=2").stdout
    assert nova.json(*debate, "sun", "--rule", "unanimous", "--rounds", 0, code=1)["status"] == "undecided"


@pytest.mark.parametrize(
    ("words", "files", "message"),
    [
        (["debate", " "], {}, "question is empty"),
        (["debate", "Well?", "--agent", "SUN", "--agent", "VULCAN"], {}, "no agent 'VULCAN'"),
        (["debate", "Well?", "--agent", "SUN=x"], {}, "weight is a number"),
        (["agents"], {".nova/agents/a.toml": 'tools = ["shell"]'}, "The tools are"),
        (["build", "Fix", "--evidence", "trust"], {}, "no_regressions"),
        (["build", "Fix"], {"nova.toml": 'hooks = "h.py"', "h.py": "open('ran', 'w')"}, "cannot set them"),
        (["build", "Fix", "--hooks", "h.py"], {"h.py": "def after_lunch(event): pass"}, "after_lunch"),
        (["revise", "last", "Better"], {}, "no run"),
    ],
)
def test_bad_input_gets_one_message(nova, tmp_path, words, files, message):
    done = nova(*words, cwd=(repo := repository(tmp_path / "repo", CALC | files)))
    assert (done.returncode, message in done.stderr, (repo / "ran").exists()) == (2, True, False), done.stderr


def test_on_a_terminal_the_gates_are_answered_in_place(nova, server, tmp_path):
    repo = repository(tmp_path / "repo", CALC)
    model = server.model(
        lambda p: ACCEPT if "You are MERCURY" in p else FIX.replace("a + b", "b + a") if "Swap" in p else FIX
    )
    ours, theirs = pty.openpty()
    command = [NOVA, "build", "Fix add", "--repo", repo, "--model", model.spec, "--attempts", "1"]
    with subprocess.Popen(command, env=nova.env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        for question, answer in [
            (b"this plan?", b"y"),
            (b"Ship this", b"Swap them"),
            (b"Ship this", b"YES"),
            (b"nova apply", b""),
        ]:
            seen = b""
            while question not in seen:
                seen += os.read(ours, 4096)
            os.write(ours, answer + b"\n")
    os.close(ours)
    assert process.returncode == 0
    assert "b + a" in git(repo, "log", "--all", "-p")
