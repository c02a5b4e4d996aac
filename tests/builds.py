"""Builds on the session's Ray, which is quicker than a command that starts its own."""

import contextlib

import nova_ray as nova
from nova_ray.build.git import Project
from nova_ray.cascade import service
from nova_ray.cascade.workflow import flow
from nova_ray.report import report
from nova_ray.settings import Settings
from tests.projects import ACCEPT, repository


class Builds:
    def __init__(self, runtime, server, folder):
        self.runtime, self.server, self.repo = runtime, server, folder / "repo"

    def start(
        self,
        files,
        request="Fix add",
        *,
        attempts=1,
        rounds=3,
        yes=True,
        evidence=None,
        planned=True,
        tier="auto",
        approvals=None,
        **replies,
    ):
        """Each agent's reply is text, a function of the prompt, or a list whose last stays."""

        def answer(prompt):
            reply = (replies if (name := prompt.split()[2].strip(".,")) in replies else {"MERCURY": ACCEPT})[name]
            if isinstance(reply, list):
                return reply.pop(0) if len(reply) > 1 else reply[0]
            return reply(prompt) if callable(reply) else reply

        if files:
            repository(self.repo, files)
        self.model, settings = self.server.model(answer), Settings(attempts=attempts, rounds=rounds, tier=tier)
        self.settings = nova.ModelSettings(backoff=0.002, approvals=approvals or {})
        options = {"yes": yes, "evidence": evidence, "planned": planned}
        return self.run(service.new_build(request, Project(self.repo), settings, {}, **options))

    def run(self, build=None):
        options = {"run_id": None if build else self.id, "model": self.model.spec, "project": self.repo}
        self.id = (run := self.runtime.start(flow, build, settings=self.settings, **options)).id
        with contextlib.suppress(nova.RunPaused, nova.RunCancelled):
            run.result()
        return report(self.id, self.runtime.store.load(self.id))

    def answer(self, approve, comment=""):
        (self.runtime.runs.approve if approve else self.runtime.runs.reject)(self.id, comment=comment)
        return self.run()

    def asked(self, agent):
        return [prompt for prompt in self.model.prompts if prompt.startswith(f"You are {agent}")]
