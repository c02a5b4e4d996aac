"""Drives one run from this process, and puts its gates to whoever is watching."""

import contextlib
import dataclasses
import os
import shutil
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from nova_actors.errors import ModelUnavailable, RunCancelled, RunPaused, UsageError
from nova_actors.history.runs import Runs
from nova_actors.journal.store import Store
from nova_actors.models.spec import BORROWED
from nova_ray.launch import Launch
from nova_ray.library import connect
from nova_ray.report import Report, report
from nova_ray.service.resuming import workflow_of

if TYPE_CHECKING:
    from nova_actors.workflow.replay import Replay
    from nova_actors.workflow.runtime import Run, Runtime


class Watcher(Protocol):
    def say(self, message: str) -> None: ...
    def update(self, document: Report) -> None: ...
    def decide(self, gate: dict[str, Any]) -> tuple[bool, str] | None:
        """Yes or no and a comment, if a person is there to ask."""


def drive(run_id: str, launch: Launch | None, watcher: Watcher) -> None:
    """Start or resume a run, and follow it until it stops. Its journal says how it ended."""
    if not launch:
        return
    if (model := launch.needed_model(run_id)) and not os.environ.get(BORROWED):
        with contextlib.suppress(*[ModelUnavailable] * bool(launch.settings.fallbacks)):
            model.prepare(os.environ)
    if launch.needs_sandbox and not launch.settings.address:
        prepare_sandbox(watcher.say)
    with connect(launch.settings.address, project=launch.project) as runtime:
        if runtime.local:
            watcher.say(f"Ray dashboard: {runtime.local.dashboard} (its token is in {runtime.local.token_file})")
        drive_on(runtime, run_id, launch, watcher)


def drive_on(runtime: "Runtime", run_id: str, launch: Launch, watcher: Watcher) -> None:
    def leg(is_first: bool) -> None:
        _watch((launch if is_first else dataclasses.replace(launch, state=None)).start(runtime, run_id), watcher)

    attend(run_id, leg, watcher)


def attend(run_id: str, leg: Callable[[bool], None], watcher: Watcher) -> None:
    """`leg` takes the run as far as it goes. It is called again for as long as the watcher answers gates."""
    runs = Runs()
    leg(True)
    while answer := decision(report(run_id, runs.store.inspect(run_id)), watcher):
        runs.answer(run_id, **answer)
        leg(False)


def decision(document: Report, watcher: Watcher) -> dict[str, Any] | None:
    gate = next((gate for gate in document["gates"] if gate["answer"] is None), None)
    if not (gate and document["status"] == "waiting" and (said := watcher.decide(gate))):
        return None
    return {"gate": gate["id"], "approved": said[0], "comment": said[1]}


def _watch(run: "Run[Any]", watcher: Watcher) -> None:
    progress = Store().load(run.id)
    watcher.update(report(run.id, progress))
    for records in run.follow(progress.count):
        for record in records:
            progress.read(record)
        started = time.monotonic()
        watcher.update(report(run.id, progress))
        if progress.status == "running":
            time.sleep(rest_after(started))
    with contextlib.suppress(RunPaused, RunCancelled):
        run.result()


def rest_after(started: float) -> float:
    """How long to wait before the next report. A run can commit thousands of times a second."""
    return min(0.05 + 20 * (time.monotonic() - started), 1)


def prepare_sandbox(say: Callable[[str], None]) -> None:
    """Where no native tier can work, the first job would be kept waiting with no word of why."""
    if shutil.which("bwrap") or shutil.which("sandbox-exec"):
        return
    from nova_sandbox.jobs import SandboxError
    from nova_sandbox.wasi.image import ensure_image, image_path

    if not image_path().exists():
        say("Building the sandbox, once. This takes about 20 seconds.")
        try:
            ensure_image()
        except SandboxError as error:
            raise UsageError(str(error)) from None


def replay(run_id: str) -> "Replay":
    flow = workflow_of(run_id, Store().load(run_id))
    with connect() as runtime:
        return runtime.replay(flow, run_id)
