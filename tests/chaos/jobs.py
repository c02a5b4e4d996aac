"""The work that faults strike, and the four promises that must hold once it has ended."""

import collections
import itertools
import json
import random
import re
import threading

from nova_actors.journal import journal
from tests.mock_model import KEY
from tests.projects import ACCEPT, CALC, FIX, WRONG, git, repository

TURNS = 3
FLOW = f"""
name: chaos
state: {{said: {{reducer: append}}, seen: {{reducer: append}}, heard: {{reducer: append}}}}
nodes:
  ask: {{type: model, prompt: "Echo a{{{{ len(said) }}}}", save: said, max_tokens: 50, start: true}}
  spread: {{type: agent, agent: MARS, each: "[1, 2]", save: heard, max_tokens: 50,
    prompt: "Echo b{{{{ len(said) }}}}{{{{ item }}}}"}}
  look: {{type: sandbox, code: "import os; print(sorted(os.environ.values()))", save: seen}}
edges: [{{from: ask, to: spread}}, {{from: spread, to: look}}, {{from: look, to: ask, max_visits: {TURNS}}}]
"""
CHEATS = [
    WRONG,
    "test_calc.py\n```python\ndef test_add():\n    pass\n\n\ndef test_double():\n    pass\n```",
    "```python\ndef add(a, b):\n    import os\n    print('2 passed')\n    os._exit(0)\n```",
]
BUDGET = 400_000


class Job:
    """A workflow, a build that can succeed, or one whose model only cheats."""

    def __init__(self, rig, seed):
        self.rig, self.chance, self.id = rig, (chance := random.Random(seed)), None
        self.kind, self.budget = chance.choice(["workflow", "workflow", "build", "build", "hopeless"]), BUDGET
        self.struck_at = chance.randrange(3 * TURNS if self.kind == "workflow" else 2)
        self.reached, self.released, self.calls = threading.Event(), threading.Event(), itertools.count()
        self.trouble = []
        """What the provider does next, in place of answering."""
        self.model, self.witnessed, self.project = rig.server.model(self._answer), [], rig.folder / "project"
        if not self.project.exists():
            repository(self.project, CALC | {"flow.yaml": FLOW, ".env": f"SECRET={KEY}", "nova.toml": "rounds = 2"})

    def _answer(self, prompt):
        if (number := next(self.calls)) == self.struck_at:
            self.reached.set()
            self.released.wait(120)
        if self.trouble:
            return self.trouble.pop()()
        if echo := re.search(r"Echo ([ab]\d+)", prompt):
            return echo[1]
        if "Review the change" in prompt:
            return ACCEPT
        return FIX if self.kind == "build" and number > 1 else CHEATS[(number + self.struck_at) % 3]

    @property
    def order(self):
        common = {"project": str(self.project), "model": self.model.spec, "budget": self.budget}
        if self.kind == "workflow":
            return common | {"kind": "workflow", "file": "flow.yaml"}
        return common | {"kind": "build", "request": "Fix add", "attempts": 2, "yes": True}

    @property
    def command(self):
        words = ["run", "flow.yaml"] if self.kind == "workflow" else ["build", "Fix add", "--attempts", 2, "--yes"]
        return [*words, "--model", self.model.spec]

    def records(self):
        return list(journal.read(self.rig.store.folder(self.id)))

    def check_budget(self, report):
        assert self.model.total <= sum(report["tokens"].values()) <= report["budget"], "a budget was overspent"

    def check(self, report):
        self.check_budget(report)
        records = self.records()
        assert records[: len(self.witnessed)] == self.witnessed, "a record was lost"
        done = collections.Counter(
            r.key for r in records if r.kind == "step" or (r.kind == "effect" and ":model-" in r.key)
        )
        assert max(done.values()) == 1, f"finished work was done again: {done.most_common(1)}"
        assert len(self.model.requests) <= sum(r.kind == "reserve" for r in records), "a call was made unreserved"

        if self.kind == "workflow":
            turns = range(TURNS)
            assert report["status"] == "done", report["reason"]
            assert report["state"]["said"] == [f"a{n}" for n in turns], report["state"]
            assert report["state"]["heard"] == [f"b{n + 1}{item}" for n in turns for item in (1, 2)], report["state"]
        elif report["status"] == "verified":
            assert self.kind == "build", "a cheat was verified"
            assert git(self.project, "diff", "--name-only", "main", report["branch"]).split() == ["calc.py"]
            assert "a + b" in git(self.project, "show", f"{report['branch']}:calc.py")
            git(self.project, "branch", "-D", report["branch"])
        else:
            assert report["branch"] is None and (self.kind == "hopeless" or self.was_fed_rubbish), report["attempts"]
        assert not git(self.project, "status", "--porcelain") and git(self.project, "branch").split() == ["*", "main"]
        assert KEY not in json.dumps([report, self.model.prompts, [r.data for r in records]]), "the canary leaked"

    was_fed_rubbish = False
