"""The whole cascade through the command."""

import collections

from nova_ray.cascade.hooks import PHASES
from tests import feature
from tests.projects import git, repository


def test_a_feature_goes_through_every_phase_and_level_and_survives_kills(nova, server, tmp_path):
    repo, model = repository(tmp_path / "repo", feature.SHOP), server.model(feature.answer)
    nova.env["NOVA_ROUNDS"] = "1"
    result, questions, events = feature.build_with_kills(nova, repo, model, ["execute"])

    assert (result["status"], result["evidence"], result["tokens"]) == ("verified", "new_tests", model.tokens)
    assert result["new_tests"] == ["tests/test_feature.py"]
    assert result["plan"]["conflicts"] == ["tax"]
    assert git(repo, "show", f"{result['branch']}:shop/__init__.py") == 'FEATURES = ["discount", "tax"]\n'
    assert len(git(repo, "diff", "--name-only", "main", result["branch"]).split()) == 8
    assert {f"after_{phase}" for phase in PHASES} <= set(events)
    down, up = ["user>ATLAS", "ATLAS>SUN", "SUN>EARTH", "JUPITER>PLUTO"], ["MARS>JUPITER", "JUPITER>SUN", "ATLAS>user"]
    assert {*down, *up} <= set(events)
    assert collections.Counter(events)["JUPITER>PLUTO"] == 1
    assert all(part in questions[0]["details"] for part in ("test_receipt", "USD", "Task receipt", "Task r2.receipt"))

    def asked(*parts):
        return [prompt for prompt in model.prompts if all(part in prompt for part in parts)]

    assert len(asked("You are PLUTO")) == 1
    assert not asked("You are PLUTO", "Write tax")
    assert len(asked("You are EARTH", "Answers so far")) == 1
    assert asked("You are MARS", "This has been tried")
    assert not asked("You are ATLAS", "def total")
