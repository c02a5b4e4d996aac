"""A run that is ready to start or resume, wherever it is then run."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nova_actors.errors import UsageError
from nova_actors.journal import switch
from nova_actors.journal.home import home_folder
from nova_actors.journal.progress import Progress
from nova_actors.journal.store import Store
from nova_actors.models.spec import ModelSpec, run_settings
from nova_actors.workflow.graph import Workflow
from nova_ray.report import CHAT, CONSOLIDATION, DEBATE, DESIGN, EVAL, TUNING, WORKFLOW
from nova_ray.settings import Settings

if TYPE_CHECKING:
    from nova_actors.workflow.runtime import Run, Runtime

OURS = {
    WORKFLOW: "nova_ray.cascade.workflow",
    DEBATE: "nova_ray.debates",
    DESIGN: "nova_ray.design.workflow",
    CHAT: "nova_ray.chat",
    CONSOLIDATION: "nova_ray.consolidation",
}
# The other fields of our own workflows name folders, programs and snapshots.
EDITABLE = ("request", "attempts", "rounds", "question", "options", "system")


@dataclass(frozen=True)
class Flags:
    """What the caller says about a run. It overrides the settings, and what the run began with."""

    model: str | None = None
    budget: int | None = None
    max_cost: float | None = None


@dataclass(frozen=True)
class Launch:
    flow: Callable[[], Workflow[Any]]
    """Called while Ray starts."""
    state: Any
    project: Path
    settings: Settings
    flags: Flags = field(default_factory=Flags)
    actors: Callable[[ModelSpec], dict[str, int]] | None = None
    """The agents to start early, along with the model, and their levels."""
    needs_sandbox: bool = False
    labels: dict[str, str] = field(default_factory=dict)

    def needed_model(self, run_id: str) -> ModelSpec | None:
        """The one to check before anything is started. Some workflows never call a model."""
        run_settings(**vars(self.flags))
        if switch.state(home_folder()) is not None:
            raise UsageError(switch.explanation(home_folder()))
        if not (self.actors or self.flags.model):
            return None
        stored = self.state is None and Store().load(run_id).settings.get("model")
        self.settings.check_allowed(model := ModelSpec.parse(self.flags.model or stored or self.settings.default_model))
        return model

    def start(self, runtime: "Runtime", run_id: str) -> "Run[Any]":
        if self.actors and (model := self.needed_model(run_id)):
            runtime.warm(self.actors(model), str(model))
        labels = self.labels | ({"address": self.settings.address} if self.settings.address else {})
        given: dict[str, Any] = {"project": self.project, "settings": self.settings.for_models(), "labels": labels}
        return runtime.start(self.flow(), self.state, run_id=run_id, **given | vars(self.flags))


def ours(name: str) -> Workflow[Any]:
    flow: Workflow[Any] = importlib.import_module(OURS[name]).flow
    return flow


def is_editable(workflow: str, field: str) -> bool:
    """Whether a client may change this field of the state, in a fork or a rewind."""
    return field in EDITABLE or workflow not in (*OURS, EVAL, TUNING)


def is_program(progress: Progress) -> bool:
    """Whether it runs a user's Python, which needs that user's import path and a process of its own."""
    file = (progress.settings["source"] or {}).get("file") or ".py"
    return progress.settings["workflow"] not in OURS and file.lower().endswith(".py")
