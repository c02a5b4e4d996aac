"""Starts, resumes and replays runs of any workflow, for the commands."""

import contextlib
import dataclasses
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from nova_actors.errors import ModelUnavailable, RunCancelled, RunPaused, UsageError
from nova_actors.journal.journal import is_owned
from nova_actors.journal.progress import FINAL, Progress
from nova_actors.journal.store import Store
from nova_actors.models.spec import ModelSpec, run_settings
from nova_actors.workflow.graph import Workflow
from nova_ray.flowfile.loader import load_workflow
from nova_ray.library import connect
from nova_ray.report import CONSOLIDATION, DEBATE, WORKFLOW
from nova_ray.settings import load_settings

if TYPE_CHECKING:
    from nova_actors.workflow.replay import Replay
    from nova_actors.workflow.runtime import Run


class Watcher(Protocol):
    def say(self, message: str) -> None: ...
    def update(self, run_id: str, progress: Progress) -> None: ...
    def decide(self, gate: dict[str, Any]) -> tuple[bool, str] | None:
        """Yes or no and a comment, if a person is there to ask."""


@dataclass(frozen=True)
class Flags:
    """What the command line says about a run. It overrides the settings, and what the run began with."""

    model: str | None = None
    budget: int | None = None
    max_cost: float | None = None


@dataclass(frozen=True)
class Launch:
    flow: Callable[[], Workflow[Any]]
    """Called while Ray starts."""
    state: Any
    project: Path
    actors: Callable[[ModelSpec], list[str]] | None = None
    """The agents to start early, along with the model."""
    needs_sandbox: bool = False


def drive(run_id: str, launch: Launch, flags: Flags, watcher: Watcher) -> None:
    """Start or resume a run, and follow it until it stops. Its journal says how it ended."""
    settings, stored = load_settings(launch.project), Store().load(run_id).settings
    run_settings(**vars(flags))
    model = ModelSpec.parse(flags.model or stored.get("model") or settings.default_model)
    if launch.actors or flags.model:  # another workflow may never call a model
        settings.check_allowed(model)
        with contextlib.suppress(*[ModelUnavailable] * bool(settings.fallbacks)):
            model.prepare(os.environ)
    if launch.needs_sandbox and not (shutil.which("bwrap") or shutil.which("sandbox-exec")):
        _prepare_sandbox(watcher)
    with connect(project=launch.project) as runtime:
        if runtime.local:
            watcher.say(f"Ray dashboard: {runtime.local.dashboard} (its token is in {runtime.local.token_file})")
        if launch.actors:
            runtime.warm(launch.actors(model), str(model))
        flow, state = launch.flow(), launch.state
        while True:
            progress = _watch(runtime.start(flow, state, run_id=run_id, **vars(flags)), runtime.store, watcher)
            gate = next((gate for gate in progress.open_gates() if gate["answer"] is None), None)
            if not (gate and progress.status == "waiting" and (decision := watcher.decide(gate))):
                return
            (approved, comment), state = decision, None
            (runtime.runs.approve if approved else runtime.runs.reject)(run_id, comment=comment, gate=gate["id"])


def _watch(run: "Run[Any]", store: Store, watcher: Watcher) -> Progress:
    progress = store.load(run.id)
    watcher.update(run.id, progress)
    for records in run.follow(progress.count):
        for record in records:
            progress.read(record)
        started = time.monotonic()
        watcher.update(run.id, progress)
        if progress.status == "running":  # a run can commit thousands of times a second
            time.sleep(min(0.05 + 20 * (time.monotonic() - started), 1))
    with contextlib.suppress(RunPaused, RunCancelled):
        run.result()
    return progress


def _prepare_sandbox(watcher: Watcher) -> None:
    from nova_sandbox.jobs import SandboxError
    from nova_sandbox.wasi.image import ensure_image, image_path

    if not image_path().exists():
        watcher.say("Building the sandbox, once. This takes about 20 seconds.")
        try:
            ensure_image()
        except SandboxError as error:
            raise UsageError(str(error)) from None


def resume(run_id: str, flags: Flags, watcher: Watcher) -> None:
    store = Store()
    progress = store.load(run_id)
    if progress.status in FINAL:
        return
    if is_owned(store.folder(run_id)):
        raise UsageError(f"Run {run_id} is running in another process. Wait for it, or stop it.")
    if progress.settings["workflow"] == WORKFLOW:
        from nova_ray.cascade.service import launch_of, stored_build

        launch = dataclasses.replace(launch_of(stored_build(run_id)), state=None)
    else:
        flow = workflow_of(run_id, progress)
        launch = Launch(lambda: flow, None, Path(progress.settings["project"]))
    drive(run_id, launch, flags, watcher)


def replay(run_id: str) -> "Replay":
    flow = workflow_of(run_id, Store().load(run_id))
    with connect() as runtime:
        return runtime.replay(flow, run_id)


def workflow_of(run_id: str, progress: Progress) -> Workflow[Any]:
    """The run's workflow as its code is now, with the folder that it was started in as the current one."""
    name, source = progress.settings["workflow"], progress.settings["source"]
    if name == WORKFLOW:
        from nova_ray.cascade.workflow import flow

        return flow
    if name == DEBATE:
        from nova_ray import debates

        return debates.flow
    if name == CONSOLIDATION:
        from nova_ray import consolidation

        return consolidation.flow
    try:
        if not source.get("file"):
            raise UsageError("Its workflow was not defined in a file.")
        with contextlib.suppress(OSError):
            os.chdir(source["folder"])
        return load_workflow(Path(source["file"]), name, source.get("module"))
    except UsageError as error:
        raise UsageError(
            f"{error} Run {run_id} can also go on from Python: runtime.start(flow, run_id={run_id!r})."
        ) from None
