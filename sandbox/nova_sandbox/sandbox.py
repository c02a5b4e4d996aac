"""The one interface through which untrusted code runs."""

import collections
import copy
import dataclasses
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from nova_sandbox.canary import prove_isolation
from nova_sandbox.environment import find_environment, with_node
from nova_sandbox.jobs import NATIVE_FIRST, TIERS, Denied, Execution, Job, Limits, SandboxError, Usage
from nova_sandbox.native import bubblewrap, gvisor, seatbelt
from nova_sandbox.native.view import environment_of, mount_points
from nova_sandbox.policy import POLICY_FOLDER, Policy, Rules, describe, read_rules
from nova_sandbox.pool import LauncherPool
from nova_sandbox.provision import provide, setup_job
from nova_sandbox.wasi.image import ensure_image
from nova_sandbox.workspace import Workspace, Workspaces

COMMANDS = {"process": (seatbelt if sys.platform == "darwin" else bubblewrap).command, "gvisor": gvisor.command}
NEEDS_NODE = re.compile(
    r"""\b(async|Promise|fetch)\b|\brequire\(|\b(process|Buffer|module)\.\w|\b(from|import)\s*\(?["'][^.]"""
)


class RunOptions(TypedDict, total=False):
    timeout: float | None
    files: Mapping[str, bytes | str] | None
    env: Mapping[str, str] | None
    network: bool


class Sandbox:
    """Runs each job in a fresh instance with no network, no host files and no host environment.

    With a `project`, its policies apply, and native tiers use its Python environment. `vm` names a hac.toml,
    relative to the project: jobs then run in the machine that it describes.
    """

    def __init__(
        self,
        tier: str = "auto",
        *,
        limits: Limits | None = None,
        project: str | Path | None = None,
        vm: str | Path | None = None,
    ) -> None:
        _check_name(tier)
        self._machine = None
        if vm:
            from nova_sandbox.vm.config import load_machine

            if tier not in ("auto", "vm"):
                raise SandboxError(f"A hac.toml is for the vm tier, not for {tier}. Leave out one of the two.")
            self._machine, tier = load_machine(vm, project), "vm"
        self._tier, self._limits = tier, limits or Limits()
        self._rules = read_rules(Path(project, POLICY_FOLDER)) if project else ()
        self._environment = find_environment(Path(project)) if project else None
        self._policy, self._workspaces = Policy(), Workspaces()
        self._pools = {"javascript": LauncherPool("nova_sandbox.wasi.javascript")}
        self._usage: dict[str, Usage] = collections.defaultdict(Usage)
        self._counting = threading.Lock()
        self._problems: dict[str, str] = {}
        self._starting = {name: threading.Lock() for name in TIERS}
        if tier != "auto" and (problem := self.problem_with(tier)):
            self.close()
            raise SandboxError(f"The {tier} tier cannot be used. {problem}")

    def run_python(self, source: str, **options: Unpack[RunOptions]) -> Execution:
        return self.run(self._job("python", [source], options), rules=self._rules)

    def run_javascript(self, source: str, **options: Unpack[RunOptions]) -> Execution:
        """An ES module: on QuickJS in the wasi tier, and on Node.js in the others."""
        return self.run(self._job("javascript", [source], options), rules=self._rules)

    def run_command(self, argv: Sequence[str], **options: Unpack[RunOptions]) -> Execution:
        """Any program that is installed under /usr or is among `files`. No shell is involved unless it is one."""
        if isinstance(argv, str) or not argv:
            raise SandboxError('Give the command as a list of words, as in ["sh", "-c", "ls"].')
        return self.run(self._job("command", argv, options), rules=self._rules)

    def run(
        self,
        job: Job,
        archive: Path | None = None,
        cancel: threading.Event | None = None,
        *,
        rules: Rules = (),
        agent: str = "",
    ) -> Execution:
        """Run `job` among the files of a zip archive. Safe to call from several threads."""
        job = job.on_machine()
        tier = self._tier if job.tier == "auto" else job.tier
        _check_name(tier)
        refusals: dict[str, SandboxError] = {}
        for candidate in self._order_for(job) if tier == "auto" else [tier]:
            try:
                self.check(dataclasses.replace(job, tier=candidate), rules, agent)
            except SandboxError as refusal:
                refusals[candidate] = refusal
            else:
                return self._counted(
                    self._ready(dataclasses.replace(job, tier=candidate), archive, cancel), archive, cancel, agent
                )
        kind = Denied if any(isinstance(refusal, Denied) for refusal in refusals.values()) else SandboxError
        raise kind(" ".join(dict.fromkeys(map(str, refusals.values()))))

    def check(self, job: Job, rules: Rules = (), agent: str = "") -> None:
        """Raise unless the job's tier can run it, works here, and is allowed to."""
        job = job.on_machine()
        if job.tier == "wasi" and (job.program in ("shell", "command", "setup") or job.network or job.setup):
            raise SandboxError("The wasi tier runs only Python and JavaScript, with no network or set-up command.")
        if job.setup:
            self.check(setup_job(job), rules, agent)
        mounts = () if job.tier == "wasi" else environment_of(job).mounts
        if denials := self._policy.denials(describe(job, job.tier, mounts, agent), rules):
            raise Denied(f"Policy denies this: {'; '.join(denials)}.")
        if problem := self.problem_with(job.tier):
            raise SandboxError(f"The {job.tier} tier cannot be used. {problem}")

    def problem_with(self, tier: str) -> str:
        """Why a tier cannot be used here, or nothing. The first call starts it and tests its isolation."""
        with self._starting[tier]:
            if tier not in self._problems:
                try:
                    self._start(tier)
                    prove_isolation(tier, self._run)
                    self._problems[tier] = ""
                except SandboxError as error:
                    self._problems[tier] = str(error)
            return self._problems[tier]

    def withhold(self, tier: str, reason: str) -> None:
        self._problems[tier] = reason

    def _start(self, tier: str) -> None:
        if tier == "vm":
            from nova_sandbox.vm.tier import Machines  # its libraries would slow the start of every other tier

            self._pools[tier] = LauncherPool("nova_sandbox.vm.monitor")
            self._machines = Machines(self._pools[tier])
        else:
            runner = ["nova_sandbox.wasi.runner", str(ensure_image())] if tier == "wasi" else []
            self._pools[tier] = LauncherPool(*runner)

    def usage(self) -> dict[str, Usage]:
        """What each tier has run so far."""
        with self._counting:
            return copy.deepcopy(dict(self._usage))

    def _order_for(self, job: Job) -> Sequence[str]:
        """wasi lacks a project's packages, the modules of Node.js, and its report of unhandled rejections."""
        native_first = NEEDS_NODE.search(job.args[0]) if job.program == "javascript" else job.environment
        return NATIVE_FIRST if native_first else TIERS

    def _job(self, program: Any, args: Sequence[str], options: RunOptions) -> Job:
        timeout = options.get("timeout")
        limits = self._limits if timeout is None else dataclasses.replace(self._limits, seconds=timeout)
        env = {name: str(value) for name, value in (options.get("env") or {}).items()}
        given = options.get("files") or {}
        files = {name: content.encode() if isinstance(content, str) else content for name, content in given.items()}
        network = options.get("network", False)
        return Job(
            program, tuple(args), env, files, limits, self._tier, network, self._environment, machine=self._machine
        )

    def _ready(self, job: Job, archive: Path | None, cancel: threading.Event | None) -> Job:
        """The job as its tier runs it."""
        if job.setup:
            built = provide(job, archive, lambda setup, keep: self._run(setup, archive, cancel, keep))
            job = dataclasses.replace(job, environment=built)
        if job.program == "javascript" and job.tier != "wasi":
            files = {**job.files, "main.mjs": job.args[0].encode(errors="replace")}
            environment = with_node(job.environment, None)
            job = dataclasses.replace(
                job, program="command", args=("node", "main.mjs"), files=files, environment=environment
            )
        can_be_warm = job.tier == "process" and sys.platform == "linux" and job.program in ("pytest", "unittest")
        return dataclasses.replace(job, warm=job.warm and can_be_warm)

    def _counted(self, job: Job, archive: Path | None, cancel: threading.Event | None, agent: str) -> Execution:
        with self._counting:
            (usage := self._usage[job.tier]).running += 1
        try:
            done = self._run(job, archive, cancel, agent=agent)
        finally:
            with self._counting:
                usage.running -= 1
        with self._counting:
            usage.jobs, usage.seconds = usage.jobs + 1, usage.seconds + done.seconds
            usage.limits.update(filter(None, [done.limit]))
        return done

    def _run(
        self,
        job: Job,
        archive: Path | None = None,
        cancel: threading.Event | None = None,
        keep: Callable[[Path], None] | None = None,
        agent: str = "",
    ) -> Execution:
        """With `keep`, that takes what it wants from the working folder, and no files are returned."""
        with self._workspaces.lend(archive, job.files, {} if job.tier == "wasi" else mount_points(job)) as workspace:
            if job.tier == "vm":
                done = self._machines.run(job, workspace, cancel or threading.Event(), agent)
            else:
                pool = self._pools.get(job.program, self._pools[job.tier])
                done = pool.run(_order(job, workspace), cancel or threading.Event())
            if job.tier == "gvisor":
                gvisor.check_started(done, workspace.folder)
            if keep:
                keep(workspace.folder / "work")
                return done
            touched, files = workspace.changes(job.limits.disk_bytes)
            return dataclasses.replace(
                done, tier=job.tier, touched=touched, files={} if done.limit == "disk" else files
            )

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
        self._workspaces.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _order(job: Job, workspace: Workspace) -> dict[str, Any]:
    order = {
        "tier": job.tier,
        "scratch": str(workspace.folder),
        "limits": vars(job.limits),
        "disk_before": workspace.size,
        "warm": job.warm,
    }
    if job.tier == "wasi":
        order["guest"] = {"program": job.program, "args": job.args, "env": job.env, "only": job.only}
    else:
        order["argv"] = COMMANDS[job.tier](job, workspace.folder)
    return order


def _check_name(tier: str) -> None:
    if tier not in ("auto", *TIERS):
        raise SandboxError(f"There is no sandbox tier {tier!r}. Use auto, {', '.join(TIERS)}.")
