import subprocess
import sys

import pytest

from nova_actors.errors import UsageError
from nova_ray.agents import load_team
from nova_ray.settings import load_settings, remember_model, user_file
from tests.projects import write


@pytest.fixture(autouse=True)
def own_user_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


def test_flags_beat_variables_beat_the_project_beats_the_user(tmp_path, monkeypatch):
    write(user_file().parent, {"nova.toml": "budget = 1\nattempts = 1\nrounds = 1\n"})
    remember_model("openai:mine")
    write(tmp_path, {"nova.toml": "\ufeffBudget = 2\r\nattempts = 2\r\n\r\nrounds = 2\r\n"})
    monkeypatch.setenv("NOVA_ATTEMPTS", "3")
    monkeypatch.setenv("NOVA_BUDGET", "3")
    settings = load_settings(tmp_path, budget=4, test=None)
    assert (settings.model, settings.rounds, settings.attempts, settings.budget) == ("openai:mine", 2, 3, 4)


@pytest.mark.parametrize(("text", "message"), [("budgte = 5", "budgte"), ("budget = -1", "budget"), ("x y", "line 1")])
def test_a_bad_settings_file_is_named_with_its_fault(tmp_path, text, message):
    write(tmp_path, {"nova.toml": text})
    with pytest.raises(UsageError, match=f"nova.toml.*{message}"):
        load_settings(tmp_path)


def test_a_projects_table_adds_to_the_users(tmp_path):
    write(user_file().parent, {"nova.toml": "[limits.openai]\nrequests_per_minute = 1"})
    write(tmp_path, {"nova.toml": "[limits.ollama]\nrequests_per_minute = 2"})
    assert sorted(load_settings(tmp_path).limits) == ["ollama", "openai"]


def test_a_project_overrides_and_adds_agents(tmp_path):
    files = {"jupiter.toml": 'team = ["mars", "Rusty"]', "mars.toml": "budget = 7", "rusty.toml": 'prompt = "Hi"'}
    write(tmp_path / ".nova/agents", files)
    mars, rusty = load_team(tmp_path, "JUPITER")[1]
    assert (mars.budget, "You are MARS" in mars.prompt, rusty.prompt) == (7, True, "Hi")


def test_a_team_with_an_unknown_agent_is_refused(tmp_path):
    write(tmp_path / ".nova/agents", {"JUPITER.toml": 'team = ["NOBODY"]'})
    with pytest.raises(UsageError, match="NOBODY"):
        load_team(tmp_path, "JUPITER")


def test_the_command_starts_without_its_slow_imports():
    code = "import sys, nova_ray.cli; print({'ray', 'pyarrow', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
