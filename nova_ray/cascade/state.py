"""A build's state: what was asked, then what each phase found."""

import dataclasses
import sys
from typing import Annotated

from pydantic import BaseModel

from nova_actors.workflow.state import append
from nova_memory.entries import Entry
from nova_ray.build import taste
from nova_ray.build.command import configuration_files, parse_command
from nova_ray.build.git import Project
from nova_ray.build.guard import Guard
from nova_ray.build.selection import Candidate
from nova_ray.build.snapshot import Snapshot
from nova_ray.build.tiers import Suite
from nova_ray.build.verdict import Stage
from nova_ray.build.verifier import Verifier
from nova_ray.cascade.lessons import Lessons
from nova_ray.cascade.plan import Evidence, Plan, Task
from nova_sandbox.jobs import Environment, Limits

BASELINE_SECONDS = 60
MIN_CANDIDATE_SECONDS = 15

Update = dict[str, object]


class Build(BaseModel):
    request: str
    project: Project
    test: str
    attempts: int | None = None
    rounds: int = 3
    only: list[str] = []
    timeout: float | None = None
    window: int | None = None
    tier: str = "auto"
    environment: Environment | None = None
    setup: str = ""
    setup_approved: bool = False
    planned: bool = True
    yes: bool = False
    evidence: Evidence | None = None
    """If the user chose it."""
    hooks: str | None = None
    lessons: Lessons = Lessons()
    revises: str | None = None
    is_trial: bool = False
    """Part of an eval: nothing ships, and nobody can be asked."""
    submitted: bool = False
    """Whether the repository is on another machine, which took the snapshot and will make the branch."""

    snapshot: Snapshot = Snapshot(head=None)
    rules: list[Entry] = []
    """What the Taste Vault requires and forbids."""
    baseline: Stage = Stage(tier="")
    sandbox: dict[str, str] = {}
    failing: list[str] = []
    plan: Plan = Plan(evidence="fixed_tests", tasks=[])
    new_tests: dict[str, bytes] = {}
    stages: list[Stage] = []
    targets: list[str] = []
    results: dict[str, Candidate] = {}
    """By task, until they are merged."""
    failed: list[str] = []
    done: list[str] = []
    authors: list[str] = []
    changes: dict[str, bytes | None] = {}
    """All that is merged so far."""
    winner: Candidate | None = None
    """The last whole change that was verified."""
    branch: str | None = None

    guidance: Annotated[list[str], append] = []
    """What the user has said since the request."""
    heard: int = 0
    """How much of that the new tests take into account."""
    objections: list[str] = []
    """What the next plan or refinement has to mend."""
    reviewed: bool = False
    """Whether a model's review of the winner lets it ship."""
    setbacks: list[str] = []
    findings: list[str] = []
    """What the last review held against the winner."""
    breaks_rules: bool = False
    """Whether any of that is about a rule of the user's."""
    stuck: str = ""
    """Why the team cannot go on by itself."""
    tried: str = ""
    """The same with all that was tried, once the build has ended there."""
    loops: dict[str, int] = {}
    """How often each phase has looped back since the user last spoke."""

    @property
    def pending(self) -> list[Task]:
        return [task for task in self.plan.tasks if task.id not in self.done]

    @property
    def brief(self) -> str:
        """The request, with all that the user has added."""
        return "\n\n".join([self.request, *(f"The user adds: {said}" for said in self.guidance)])

    @property
    def rules_to_review(self) -> list[Entry]:
        return taste.for_review(self.rules, self.authors, list(self.changes))

    def suite(self) -> Suite:
        """A candidate may loop for ever. One that takes ten times as long as the baseline is taken to."""
        before = self.baseline.baseline
        seconds = MIN_CANDIDATE_SECONDS + (0 if before.hung else 10 * round(before.seconds))
        job = dataclasses.replace(
            parse_command(self.test, self.project.folder),
            limits=Limits(seconds=self.timeout or (seconds if self.baseline.tier else BASELINE_SECONDS)),
            tier=self.tier,
            environment=self.environment,
            folder=str(self.project.folder),
            setup=self.setup,
        )
        return Suite(job, self.snapshot.archive, self.new_tests)

    def guard(self) -> Guard:
        frozen = frozenset({*configuration_files(self.suite().job), *self.new_tests})
        tests = frozenset((self.stages[-1] if self.stages else self.baseline).baseline.files)
        return Guard(tests, (*self.snapshot.locked,), (*self.snapshot.ignored,), frozen, self.plan.edits_tests)

    def verifier(self, targets: list[str]) -> Verifier:
        return Verifier(self.suite(), self.stages, targets, self.guard())

    def looped(self, phase: str) -> dict[str, int]:
        return self.loops | {phase: self.loops.get(phase, 0) + 1}

    def python_in(self, tier: str) -> str:
        if tier == "wasi" or self.setup:
            return "the environment that the set-up command built" if self.setup else "CPython for WASI"
        return self.environment.python if self.environment else sys.executable
