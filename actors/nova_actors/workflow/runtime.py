"""A program's connection to Ray, and its handles on runs."""

import contextlib
import logging
import os
import pickle
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypedDict, TypeVar, Unpack, overload

import ray
from pydantic import BaseModel

from nova_actors.calling.gateways import start_gateways
from nova_actors.errors import ActorLost, NovaError, RunFailed, UsageError
from nova_actors.history.runs import Runs
from nova_actors.journal.home import new_run_id
from nova_actors.journal.journal import page
from nova_actors.journal.records import Record
from nova_actors.journal.store import Store
from nova_actors.models.settings import ModelSettings
from nova_actors.models.spec import ModelSpec, run_settings
from nova_actors.remote import Remote, on_node, pickled
from nova_actors.workflow.fingerprint import fingerprint
from nova_actors.workflow.graph import Workflow
from nova_actors.workflow.outline import outline
from nova_actors.workflow.owner import NAME, Owner
from nova_actors.workflow.replay import Replay
from nova_actors.workflow.routes import Routes
from nova_cluster.local import LocalRay
from nova_sandbox.jobs import Usage

if TYPE_CHECKING:
    from ray.dag import DAGNode

S = TypeVar("S", bound=BaseModel)
T = TypeVar("T")


class StartOptions(TypedDict, total=False):
    run_id: str | None
    model: object
    """A spec or a `ScriptedModel`. The run then uses no other, fallbacks aside."""
    budget: int | None
    """The run's total in tokens, what it has spent included."""
    max_cost: float | None
    """The same in US dollars."""
    project: str | Path | None
    settings: ModelSettings | None
    labels: Mapping[str, str] | None
    """Kept with the run, for your own use."""


class Run(Generic[T]):
    def __init__(
        self, run_id: str, changes: list[str], owner: Remote, outcome: Any, finish: Callable[[], T], folder: Path
    ) -> None:
        self.id, self._folder = run_id, folder
        self.changes = changes
        """How the workflow's code differs from when this run was last started."""
        self._owner, self._outcome, self._finish = owner, outcome, finish

    def result(self) -> T:
        """The final state. Raises `RunPaused`, `RunFailed` or `RunCancelled` if the run stopped short of it."""
        return self._finish()

    def __await__(self) -> Generator[Any, None, T]:
        return self._result().__await__()

    async def _result(self) -> T:
        with contextlib.suppress(ray.exceptions.RayError):
            await self._outcome
        return self.result()

    def follow(self, cursor: int = 0) -> Iterator[list[Record]]:
        """The run's records from number `cursor`, in batches as they are committed, until it stops."""
        while records := self._owner.get(self._owner.send("news", self.id, cursor)) or page(self._folder, cursor):
            cursor += len(records)
            yield records


class Runtime:
    def __init__(
        self, store: Store, local: LocalRay | None, project: Path, settings_of: Callable[[Path], ModelSettings]
    ) -> None:
        self.project, self._settings_of = project, settings_of
        self.store, self.local, self.runs = store, local, Runs(store.home)
        self.gateways = start_gateways(settings_of(project).gateways)
        self._closed = False
        self.owner = self._new_owner(NAME)

    def _new_owner(self, name: str) -> Remote:
        options = {"scheduling_strategy": on_node(), "max_restarts": 0}
        return Remote.start(Owner, name, name, self.store, self.gateways, **options)

    def __getstate__(self) -> dict[str, Any]:
        """An actor on this node can start runs too. The Ray stays with the program that started it."""
        return vars(self) | {"local": None}

    @overload
    def start(
        self, flow: Workflow[S], state: S | Mapping[str, object] | None = None, **options: Unpack[StartOptions]
    ) -> Run[S]: ...
    @overload
    def start(self, flow: "DAGNode", state: Any = None, **options: Unpack[StartOptions]) -> Run[Any]: ...
    def start(self, flow: Any, state: Any = None, **options: Unpack[StartOptions]) -> Run[Any]:
        """Start a run, or resume the one with this `run_id`."""
        if unknown := options.keys() - StartOptions.__optional_keys__:
            raise UsageError(f"start has no option {min(unknown)!r}. It has {', '.join(StartOptions.__annotations__)}.")
        run_id = options.get("run_id") or new_run_id()
        stored = self.store.load(run_id)
        began_in = stored.settings.get("project")  # a run's spend stays with its project
        project = Path(began_in or options.get("project") or self.project).expanduser().resolve()
        models = options.get("settings") or self._settings_of(project)
        if os.environ.get("NOVA_BLOCK_REAL_MODELS", "").lower() in ("1", "true", "yes", "on"):
            models = models.model_copy(update={"block_real_models": True})
        flow, state, shape = _as_workflow(flow, state)
        self._check_resources(Routes(flow))
        settings = run_settings(options.get("model"), options.get("budget"), options.get("max_cost"))
        settings |= {
            "workflow": flow.name,
            "code": fingerprint(flow),
            "outline": outline(flow),
            "project": str(project),
        }
        settings |= {"labels": dict(labels)} if (labels := options.get("labels")) else {}
        settings |= {"source": flow.source and flow.source | {"folder": os.getcwd()}}
        owner, started = self._ship("start", run_id, flow, state, settings, models, records=stored.count)
        ticket, changes = started or ("", [])  # its result then tells of the death
        if changes:
            logging.getLogger("nova_ray").warning("The code of run %s has changed: %s.", run_id, ", ".join(changes))
        outcome = owner.send("result", ticket)

        def finish() -> Any:
            try:
                return shape(self._get(owner, outcome, run_id))
            finally:
                self._catch_up()

        return Run(run_id, changes, owner, outcome, finish, self.store.folder(run_id))

    def replay(self, flow: Workflow[Any], run_id: str) -> Replay:
        """Run the steps again against the journal. No model is called and no effect is repeated."""
        found: Replay = self._ship("replay", self.store.known(run_id), flow)[1]
        self._catch_up()
        return found

    def warm(self, agents: dict[str, int], model: str, modules: Sequence[str] = ()) -> list[Any]:
        """Start the model, the sandbox hosts and these actors, each given with its level. Returns what to wait for."""
        return [self.gateways[0].send("open", ModelSpec.parse(model)), self.owner.send("warm", agents, [*modules])]

    def sandbox_usage(self) -> dict[str, Usage]:
        """What the sandbox hosts have run so far, by tier."""
        usage: dict[str, Usage] = self.owner.get(self.owner.send("sandbox_usage"))
        return usage

    def close(self) -> None:
        """Interrupt the runs that are still going, and stop the Ray that `connect` started."""
        if self._closed:
            return
        self._closed = True
        try:
            with contextlib.suppress(NovaError, ray.exceptions.GetTimeoutError):  # a step may be blocking the owner
                self.owner.get(self.owner.send("interrupt"), timeout=8)
        finally:
            ray.shutdown()
            if self.local:
                self.local.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ship(self, method: str, *args: Any, records: int | None = None) -> tuple[Remote, Any]:
        """Returns the owner that took it, and its answer: None if it died after adding to the run's `records`."""
        if self._closed:
            raise UsageError("The runtime is closed. Start runs inside the `with nova.connect()` block.")
        try:
            content = pickled(args)
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(
                f"The workflow cannot be sent to Ray: {error}. Open locks, files and clients inside its steps."
            ) from None
        owner = self.owner
        try:
            return owner, self._get(owner, owner.send("unpack", method, content), args[0])
        except RunFailed:
            if self.owner is owner:
                raise
        if records is not None and self.store.load(args[0]).count > records:  # a step may have been what killed it
            return owner, None
        owner = self.owner  # the old one had died before it was asked, perhaps long ago
        return owner, self._get(owner, owner.send("unpack", method, content), args[0])

    def _get(self, owner: Remote, sent: Any, run_id: str) -> Any:
        try:
            return owner.get(sent)
        except ActorLost:  # a step can take its process down. The runs that it owned are in their journals
            if owner is self.owner and not self._closed:
                self.owner = self._new_owner(f"{NAME}-{new_run_id()}")
            raise RunFailed(f"The process that ran {run_id} died. Start the run again to resume it.") from None

    def _catch_up(self) -> None:
        if self.local:
            self.local.echo.drain()

    def _check_resources(self, routes: Routes) -> None:
        """A cluster may grow to offer a resource. A local Ray would wait for ever."""
        for step in routes.flow.steps.values():
            for name, amount in (step.resources or {}).items():
                if self.local and amount > (offered := ray.cluster_resources().get(name, 0)):
                    raise UsageError(
                        f"Step {step.name!r} needs {amount:g} of {name!r}, and this machine has {offered:g}."
                    )
        for nested in routes.nested.values():
            self._check_resources(nested)


def _as_workflow(flow: Any, state: Any) -> tuple[Workflow[Any], Any, Callable[[Any], Any]]:
    """The workflow, its initial state, and how its final state becomes the result."""
    if isinstance(flow, Workflow):
        return flow, dict(state) if isinstance(state, Mapping) else state, lambda final: final
    from ray.dag import DAGNode, MultiOutputNode

    from nova_actors.workflow.dag import to_workflow

    if not isinstance(flow, DAGNode):
        raise UsageError(f"Cannot start a {type(flow).__name__}. Give a Workflow, or a graph built with .bind().")
    several = isinstance(flow, MultiOutputNode)
    return *to_workflow(flow, state), lambda final: list(final.results) if several else final.results[0]
