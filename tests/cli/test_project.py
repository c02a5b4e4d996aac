import re
import tomllib

from nova_ray.first_use import TEMPLATE
from nova_ray.settings import Settings
from tests.mock_model import KEY
from tests.projects import CALC, FIX, WRONG, repository, write


def test_init_names_the_providers_without_their_keys_and_overwrites_nothing(nova, tmp_path):
    done = nova("init", cwd=tmp_path)
    assert all(word in done.stdout for word in ("local", "OPENAI_API_KEY", "anthropic", "ollama"))
    assert KEY not in done.stdout
    assert tomllib.loads((tmp_path / "nova.toml").read_text()) == {}
    assert nova("init", cwd=tmp_path).returncode == 2


def test_every_example_in_the_settings_file_is_valid():
    assert Settings(**tomllib.loads(re.sub(r"(?m)^# (?=\[|\w+ =)", "", TEMPLATE.read_text()))).daily_cost == 10


def test_a_build_escalates_across_providers_under_a_money_cap_and_cost_adds_it_up(nova, server, tmp_path):
    cheap, strong = server.model(WRONG, "ollama"), server.model(FIX, "anthropic")
    repo = repository(tmp_path / "repo", CALC)
    prices = f'[prices."{strong.spec}"]\ninput = 0\noutput = "$1000"'
    write(repo, {"nova.toml": f'fast = "{cheap.spec}"\nstandard = ["{strong.spec}"]\nattempts = 1\n{prices}'})
    paused = nova.json("build", "Fix add", "--no-plan", "--max-cost", 0.001, cwd=repo, code=3)
    assert (paused["status"], "a * b" in paused["diff"], strong.requests) == ("out_of_budget", True, [])
    result = nova.json("resume", "last", "--max-cost", 1)
    assert (result["status"], result["cost"]) == ("verified", strong.tokens["output"] / 1000)
    assert (len(cheap.requests), len(strong.requests)) == (1, 1)
    spend = nova.json("cost")
    assert {row["model"]: row["input"] + row["output"] for row in spend["model"]} == {
        m.spec: m.total for m in (cheap, strong)
    }
    assert [spend[group][0][group] for group in ("run", "agent")] == [result["run_id"], "MARS"]
    assert f"${result['cost']:.4f}" in nova("cost").stdout


def test_processes_share_a_projects_daily_budget(nova, server, tmp_path):
    model = server.model("Paris")
    flow = (
        "name: ask\nstate: {n: {default: [0]}}\nnodes: {ask: {type: model, each: n * 300, prompt: Hi, max_tokens: 20}}"
    )
    write(tmp_path, {"nova.toml": f'model = "{model.spec}"\ndaily_tokens = 2500', "ask.yaml": flow})
    processes = [nova.start("run", "ask.yaml", cwd=tmp_path) for _ in range(2)]
    assert all("project for today" in process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [3, 3]
    assert 2300 < model.total <= 2500
