"""A run's way to the sandbox hosts: its policy, its agents' machines, and a record of each job and denial."""

import dataclasses
import functools
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from nova_actors.agents.definition import Agent
from nova_actors.errors import PolicyDenied, UsageError
from nova_actors.journal.recorder import Recorder
from nova_actors.sandboxes import Host, NoSuchTier, Sandboxes
from nova_sandbox.jobs import Execution, Job, SandboxError
from nova_sandbox.policy import POLICY_FOLDER, Rules, read_rules

T = TypeVar("T")


class Sandboxing:
    def __init__(
        self,
        recorder: Recorder,
        sandboxes: Sandboxes,
        note: Callable[[str, object], Awaitable[None]],
        load: Callable[[str], Awaitable[bytes]],
    ) -> None:
        self._recorder, self._sandboxes, self._note, self._load = recorder, sandboxes, note, load

    @functools.cached_property
    def rules(self) -> Rules:
        try:
            return read_rules(Path(self._recorder.progress.settings["project"], POLICY_FOLDER))
        except SandboxError as error:
            raise UsageError(str(error)) from None

    async def run(self, key: str, job: Job, workspace: str | None, agent: Agent | None) -> Execution:
        async def run(host: Host, job: Job, name: str) -> Execution:
            if workspace and not await host.line.call("has", workspace):
                async with host.shipping:
                    if not await host.line.call("has", workspace):
                        await host.line.call("keep", workspace, await self._load(workspace))
            try:
                done: Execution = await host.line.call("run", job, workspace, self.rules, name)
            except PolicyDenied as denial:
                self._recorder.write("denial", key, {"agent": name, "tier": job.tier, "reason": str(denial)})
                raise
            self._recorder.write_call(key, f"sandbox {job.program} ({done.tier})", name, done.seconds, done.limit or "")
            return done

        return await self._on_host(job, agent, run)

    async def obstacle(self, job: Job, agent: Agent | None) -> str:
        try:
            return str(
                await self._on_host(
                    job, agent, lambda host, job, name: host.line.call("obstacle", job, self.rules, name)
                )
            )
        except NoSuchTier as error:
            return str(error)

    async def _on_host(self, job: Job, agent: Agent | None, work: Callable[[Host, Job, str], Awaitable[T]]) -> T:
        """`work` gets the job on the agent's own machine if it has one, and the name that the policy knows it by."""
        try:
            if agent and agent.vm:
                from nova_sandbox.vm.config import load_machine  # most owners never need its libraries

                project = self._recorder.progress.settings["project"]
                job = dataclasses.replace(job, machine=load_machine(agent.vm, project))
        except SandboxError as error:
            raise UsageError(str(error)) from None
        tier, name = "vm" if job.machine else job.tier, agent.name if agent else ""
        tell, had_one = functools.partial(self._note, "waiting"), "sandboxed" in self._recorder.progress.notes
        result = await self._sandboxes.use(tier, lambda host: work(host, job, name), tell, had_one=had_one)
        await self._note("sandboxed", True)
        return result
