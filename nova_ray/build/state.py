"""A build's state: what was asked, then what each step found."""

import dataclasses
import sys

from pydantic import BaseModel

from nova_ray.build.command import parse_command
from nova_ray.build.git import Project
from nova_ray.build.snapshot import Snapshot
from nova_ray.build.verdict import Stage, Verdict
from nova_sandbox.jobs import Environment, Job, Limits

LEAD = "JUPITER"


class Candidate(BaseModel):
    attempt: int
    agent: str
    changes: dict[str, bytes]
    diff: str
    verdict: Verdict


class Build(BaseModel):
    request: str
    project: Project
    test: str
    attempts: int
    rounds: int
    only: list[str] = []
    timeout: float | None = None
    window: int | None = None
    tier: str = "auto"
    environment: Environment | None = None
    setup: str = ""
    setup_approved: bool = False

    snapshot: Snapshot = Snapshot(head=None)
    stages: list[Stage] = []
    targets: list[str] = []
    winner: Candidate | None = None
    branch: str | None = None

    def job(self, default_seconds: float) -> Job:
        job = parse_command(self.test, self.project.folder)
        limits, folder = Limits(seconds=self.timeout or default_seconds), str(self.project.folder)
        return dataclasses.replace(
            job, limits=limits, tier=self.tier, environment=self.environment, folder=folder, setup=self.setup
        )

    def python_in(self, tier: str) -> str:
        if tier == "wasi" or self.setup:
            return "the environment that the set-up command built" if self.setup else "CPython for WASI"
        return self.environment.python if self.environment else sys.executable
