"""Makes a launch of a run that has stopped."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

from nova_actors.errors import UsageError
from nova_actors.journal.journal import is_owned
from nova_actors.journal.progress import FINAL, Progress
from nova_actors.journal.store import Store
from nova_actors.journal.values import Values
from nova_actors.workflow.graph import Workflow
from nova_ray.flowfile.loader import load_workflow
from nova_ray.launch import OURS, Flags, Launch, is_program, ours
from nova_ray.report import EVAL, TUNING, WORKFLOW
from nova_ray.settings import load_settings


def resumption(run_id: str, flags: Flags, address: str | None = None) -> Launch | None:
    """None for a run that has ended."""
    store = Store()
    if (progress := store.load(store.known(run_id))).status in FINAL:
        return None
    if is_owned(store.folder(run_id)):
        raise UsageError(f"Run {run_id} is running in another process. Wait for it, or stop it.")
    project, labels = Path(progress.settings["project"]), progress.settings.get("labels", {})
    settings = load_settings(project, address=address or labels.get("address"))
    if progress.settings["workflow"] == WORKFLOW:
        from nova_ray.cascade.service import launch_of, stored_build

        return dataclasses.replace(launch_of(stored_build(run_id), settings, flags), state=None, labels=labels)
    flow = workflow_of(run_id, progress)
    return Launch(lambda: flow, None, project, settings, flags, labels=labels)


def workflow_of(run_id: str, progress: Progress) -> Workflow[Any]:
    """The run's workflow as its code is now. A program gets the folder that it was started in as the current one."""
    name, source = progress.settings["workflow"], progress.settings["source"]
    if name in OURS:
        return ours(name)
    if name in (EVAL, TUNING):
        from nova_ray.evals import suite, tuning, workflow

        target = Values(Store().blobs).decode(progress.state["suite"])["target"]
        return tuning.flow if name == TUNING else workflow.flow_for(suite.Target(**target))
    try:
        if not source.get("file"):
            raise UsageError("Its workflow was not defined in a file.")
        if is_program(progress):
            with contextlib.suppress(OSError):
                os.chdir(source["folder"])
        return load_workflow(Path(source["file"]), name, source.get("module"))
    except UsageError as error:
        raise UsageError(
            f"{error} Run {run_id} can also go on from Python: runtime.start(flow, run_id={run_id!r})."
        ) from None
