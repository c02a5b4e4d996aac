"""What the commands do, apart from how they show it."""

import contextlib
import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from nova_actors.errors import RunPaused, UsageError
from nova_actors.journal.journal import is_owned
from nova_actors.journal.progress import Progress
from nova_actors.journal.store import Store
from nova_actors.models.calls import TEMPLATE_TOKENS
from nova_actors.models.spec import ModelSpec
from nova_actors.workflow.connect import connect
from nova_actors.workflow.values import Values, adapter
from nova_ray.agents import load_team
from nova_ray.build import branch
from nova_ray.build.command import find_command, parse_command
from nova_ray.build.git import Project
from nova_ray.build.report import WORKFLOW
from nova_ray.build.snapshot import list_files
from nova_ray.build.state import Build
from nova_ray.build.tree import Tree, printable
from nova_ray.settings import Settings
from nova_sandbox.jobs import SandboxError
from nova_sandbox.wasi.image import ensure_image, image_path

MAX_REQUEST_BYTES = 50_000
SMALLEST_CALL = 256 + TEMPLATE_TOKENS


class Watcher(Protocol):
    def say(self, message: str) -> None: ...
    def update(self, run_id: str, progress: Progress) -> None: ...


def plan_build(request: str, project: Project, settings: Settings, only: Sequence[str] = ()) -> Build:
    """Check all that can be checked before anything is downloaded or started."""
    if not (request := printable(request).strip()):
        raise UsageError('The request is empty. Say what should change: nova build "Fix the date parser"')
    if len(request.encode()) > MAX_REQUEST_BYTES:
        raise UsageError(f"The request is longer than {MAX_REQUEST_BYTES:,} bytes. Shorten it.")
    if settings.budget < SMALLEST_CALL:
        raise UsageError(f"A budget of {settings.budget} tokens is too small for one call. Try --budget 20000.")
    test = settings.test or find_command(project.folder, list_files(project.folder))
    parse_command(test, project.folder)
    branch.check_branches(project)
    lead, workers = load_team(project.folder, "JUPITER")
    limits = settings.model_dump(include={"attempts", "rounds", "timeout", "window"})
    return Build(request=request, project=project, test=test, lead=lead, workers=workers, only=list(only), **limits)


def new_run_id() -> str:
    return secrets.token_hex(4)


def run_build(run_id: str, build: Build, model: str, budget: int, watcher: Watcher) -> None:
    """Start or resume a build, and follow it until it stops. Its journal says how it ended."""
    spec = ModelSpec.parse(model)
    spec.prepare(os.environ)
    if not image_path().exists():
        watcher.say("Building the sandbox, once. This takes about 20 seconds.")
        try:
            ensure_image()
        except SandboxError as error:
            raise UsageError(str(error)) from None
    with connect() as runtime:
        from nova_actors.agents.swarm import actor_names
        from nova_ray.build.workflow import flow

        if runtime.local:
            watcher.say(f"Ray dashboard: {runtime.local.dashboard} (its token is in {runtime.local.token_file})")
        width = min(build.attempts, spec.concurrency)
        runtime.warm([build.lead.name, *actor_names(build.workers[0], width)])
        run = runtime.start(flow, build, run_id=run_id, model=str(spec), budget=budget)
        progress = Progress()
        for records in run.follow():
            for record in records:
                progress.read(record)
            watcher.update(run_id, progress)
        with contextlib.suppress(RunPaused):
            run.result()


def resume(run_id: str, budget: int | None, model: str | None, watcher: Watcher) -> None:
    store = Store()
    progress = store.load(run_id)
    if progress.status == "done":
        return
    if is_owned(store.folder(run_id)):
        raise UsageError(f"Run {run_id} is running in another process. Wait for it, or stop it.")
    settings = progress.settings
    run_build(
        run_id,
        _stored_build(store, run_id, progress),
        model or settings["model"],
        budget or settings["budget"],
        watcher,
    )


def apply(run_id: str) -> tuple[Path, list[str]]:
    store = Store()
    build = _stored_build(store, run_id, store.load(run_id))
    if not (build.winner and build.branch):
        raise UsageError(f"Run {run_id} has no verified change to apply. See `nova show {run_id}`.")
    changed = Tree(Tree.open(store.blobs.get(build.snapshot.archive)).archive, build.winner.changes)
    if not build.project.folder.is_dir():
        raise UsageError(f"{build.project.folder} is gone. The change is on its branch, {build.branch}.")
    try:
        return build.project.folder, branch.apply(build.project, changed)
    except branch.Conflict as conflict:
        raise branch.Conflict(
            f"{conflict} To merge by hand, commit your work and run: git merge {build.branch}"
        ) from None


def _stored_build(store: Store, run_id: str, progress: Progress) -> Build:
    if progress.settings["workflow"] != WORKFLOW:
        raise UsageError(f"Run {run_id} is not a build. Start its workflow again with run_id={run_id!r}.")
    build: Build = Values(store.blobs).load(progress.state, adapter(Build))
    return build
