"""The actor that owns runs: their schedulers and their journals. It runs where the store is."""

import asyncio
import collections
import contextlib
import importlib
import secrets
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle

from nova_actors.calling.dispatch import Traffic
from nova_actors.errors import Halt, NovaError, OverLimit, Rejected, RunCancelled, RunFailed, RunPaused, UsageError
from nova_actors.history import erasure
from nova_actors.journal import switch
from nova_actors.journal.disk import DISK_FULL, is_full
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.records import Json, Record
from nova_actors.journal.store import CANCEL_REQUEST, Store
from nova_actors.journal.values import Values, mark
from nova_actors.line import Listening
from nova_actors.memory import scopes
from nova_actors.models.settings import ModelSettings
from nova_actors.outside.access import agents_with_tools
from nova_actors.remote import Remote
from nova_actors.sandboxes import Sandboxes
from nova_actors.workflow.effects import Effects
from nova_actors.workflow.fingerprint import describe_changes
from nova_actors.workflow.graph import Workflow
from nova_actors.workflow.link import Link
from nova_actors.workflow.placement import Placement
from nova_actors.workflow.replay import RecordedEffects, Replay, Tape, replay
from nova_actors.workflow.roster import Roster
from nova_actors.workflow.routes import Routes
from nova_actors.workflow.scheduler import Engine, Scheduler
from nova_actors.workflow.state import StateSchema
from nova_actors.workflow.watch import Watch, Watched
from nova_sandbox.jobs import Usage

NAME = "nova.owner"
CANCEL_POLL_SECONDS = 0.05
MAX_NEWS = 1000


@dataclass(frozen=True)
class OwnedRun:
    recorder: Recorder
    task: asyncio.Task[Any]


class Owner(Listening):
    finishes_calls = True  # a reply that is paid for is journaled, whatever became of the worker that asked

    def __init__(self, name: str, store: Store, gateways: list[Remote]) -> None:
        self._store, self._roster = store, Roster(Traffic(store, gateways), Sandboxes(), store.home / scopes.FOLDER)
        self._values = Values(store.blobs)
        self._self = Remote(name, ray.get_runtime_context().current_actor)
        self._watch = Watch(store, self._roster)
        self._watching: asyncio.Task[None] | None = None
        self._runs: dict[str, OwnedRun] = {}
        self._effects: dict[str, Effects] = {}  # of runs and of replays
        self._results: dict[str, asyncio.Task[Any]] = {}  # by ticket, until they are fetched

    async def unpack(self, method: str, arguments: bytes) -> Any:
        """Workflows arrive as bytes, so that one which cannot be loaded here is an error like any other."""
        try:
            args = cloudpickle.loads(arguments)
        except ImportError as error:
            raise UsageError(f"Ray cannot load the workflow: {error}. Make it importable before connecting.") from None
        return await getattr(self, method)(*args)

    async def warm(self, agents: dict[str, int], modules: list[str]) -> None:
        self._watching = self._watching or asyncio.create_task(self._watch.keep())
        self._roster.memory()
        sent = [host.remote.send("warm") for host in self._roster.sandboxes.hosts()]
        sent += [self._roster.agent(name, level).send("load", modules) for name, level in agents.items()]
        for name in modules:
            importlib.import_module(name)
        await asyncio.gather(*sent, return_exceptions=True)

    async def sandbox_usage(self) -> dict[str, Usage]:
        totals = collections.defaultdict[str, Usage](Usage)
        for host in self._roster.sandboxes.hosts():
            for tier, usage in (await host.line.call("usage")).items():
                totals[tier] = Usage(**{name: part + vars(usage)[name] for name, part in vars(totals[tier]).items()})
        return dict(totals)

    async def start(
        self, run_id: str, flow: Workflow[Any], initial: Any, settings: Json, models: ModelSettings
    ) -> tuple[str, list[str]]:
        """Returns a ticket for the result, and how the code has changed since the run was last started."""
        changes: list[str] = []
        if switch.state(self._store.home) is not None:
            raise UsageError(switch.explanation(self._store.home))
        self._watching = self._watching or asyncio.create_task(self._watch.keep())
        if run_id not in self._runs:
            with contextlib.ExitStack() as on_failure:
                recorder = on_failure.enter_context(Recorder(self._store, run_id))
                changes = describe_changes(recorder.progress.settings.get("code", {}), settings["code"])
                scheduler = self._begin(run_id, recorder, flow, initial, settings, models)
                on_failure.pop_all()
            self._watch.runs[run_id] = Watched(self._store, run_id, recorder, models)
            self._runs[run_id] = OwnedRun(recorder, asyncio.create_task(self._drive(run_id, scheduler, recorder)))
        self._results[ticket := secrets.token_hex(8)] = self._runs[run_id].task
        await asyncio.sleep(0)  # a task that is cancelled before it starts would not close its journal
        return ticket, changes

    def _begin(
        self, run_id: str, recorder: Recorder, flow: Workflow[Any], initial: Any, settings: Json, models: ModelSettings
    ) -> Scheduler:
        progress = recorder.progress
        _check_workflow(run_id, progress.settings, flow)
        if progress.status == "cancelled":
            raise RunCancelled(f"{progress.reason} Fork or rewind run {run_id} to go on from it.")
        crashed = progress.count and progress.status == "running"
        if crashed or (progress.files and not recorder.workspace.folder.exists()):
            recorder.workspace.restore(progress.files)
        effects = Effects(run_id, recorder, self._values, self._roster, models)
        settings["outside_tools"] = agents_with_tools(models, settings["project"])
        scheduler = self._scheduler(run_id, flow, recorder, effects, settings["outside_tools"])
        entry = scheduler.changes(lambda: initial)  # before anything is written: bad input leaves no trace
        if not progress.frames:
            defaults = {"model": models.default_model, "pinned": False, "input": _marks(entry["state"])}
            settings = defaults | settings | {"salt": secrets.token_hex(8)}
        else:
            _check_input(run_id, progress.settings["input"], initial, scheduler.schema)
        for cap in ("budget", "max_cost"):  # unless it was ever given for this run, a cap follows the settings
            if not (progress.settings | settings).get(f"{cap}_given"):
                settings[cap] = getattr(models, cap)
        if progress.status != "done":
            known = progress.settings
            news = {name: value for name, value in settings.items() if known.get(name, ...) != value}
            recorder.write("start", "", news)
            for call in list(progress.ledger.open):  # in flight when the last owner died: its cost is unknown
                recorder.write("settle", call, None)
            scheduler.enter(entry)
            recorder.flush()
        return scheduler

    def _scheduler(
        self, name: str, flow: Workflow[Any], recorder: Recorder, effects: Effects, tooled: list[str]
    ) -> Scheduler:
        self._effects[name] = effects
        link = Link(name.partition("@")[0], name, recorder.workspace.folder, self._self, (*tooled,), effects)
        placement = Placement(link.run_id, self._roster)
        return Scheduler(Engine(recorder, self._values, effects, placement, link), Routes(flow))

    async def _drive(self, run_id: str, scheduler: Scheduler, recorder: Recorder) -> Any:
        request = self._store.folder(run_id) / CANCEL_REQUEST
        watching = asyncio.create_task(_cancel_on(request, self._runs[run_id].task))
        try:
            with recorder:
                try:
                    if request.exists() and recorder.progress.status != "done":
                        raise asyncio.CancelledError
                    state = await scheduler.run()
                    if recorder.progress.status != "done":
                        recorder.write_stop("done", "")
                except BaseException as error:
                    status, failure = _ending(error, cancelled=request.exists())
                    recorder.write_stop(status, str(failure).encode(errors="replace").decode())
                    request.unlink(missing_ok=True)
                    raise failure from None
                return state
        except OSError as error:  # not even the stop could be written
            raise _ending(error, cancelled=False)[1] from None
        finally:
            watching.cancel()
            del self._runs[run_id]
            self._effects.pop(run_id).shown.news.set()
            with contextlib.suppress(OSError):  # the requests stay, for the next try
                erasure.carry_out(self._store.home)
            await self._watch.runs.pop(run_id).finish()

    async def result(self, ticket: str) -> Any:
        return await asyncio.shield(self._results.pop(ticket))

    async def news(self, run_id: str, cursor: int) -> list[Record]:
        """Committed records from number `cursor` on, once there are any.

        None if they are no longer in memory, or the run is not going here: a reader who lags reads the files.
        """
        while (run := self._runs.get(run_id)) and cursor >= run.recorder.journal.count:
            run.recorder.news.clear()
            await run.recorder.news.wait()
        return run.recorder.journal.recent(cursor)[:MAX_NEWS] if run else []

    async def shown(self, run_id: str, known: str) -> str | None:
        """What a run shows of its answer, once that is not what is `known`. None when it has stopped."""
        while (effects := self._effects.get(run_id)) and effects.shown.text == known:
            effects.shown.news.clear()
            await effects.shown.news.wait()
        return effects.shown.text if effects else None

    async def replay(self, run_id: str, flow: Workflow[Any]) -> Replay:
        with tempfile.TemporaryDirectory() as scratch:
            tape = Tape(self._store, run_id, Path(scratch, "workspace"))
            _check_workflow(run_id, tape.progress.settings, flow)
            name = f"{run_id}@{secrets.token_hex(4)}"
            try:
                effects, tooled = (
                    RecordedEffects(tape, self._values, self._roster),
                    tape.progress.settings["outside_tools"],
                )
                return await replay(self._scheduler(name, flow, tape, effects, tooled), tape)
            finally:
                del self._effects[name]

    async def interrupt(self, only: str | None = None) -> None:
        """Stop every run, or one, where it is, with its calls settled."""
        if running := [run.task for name, run in self._runs.items() if only in (None, name) and run.task.cancel()]:
            await asyncio.wait(running, timeout=5)

    async def effect(self, name: str, method: str, *args: Any) -> Any:
        if name not in self._effects:
            raise Halt("interrupted", f"Run {name} has stopped.")
        return await getattr(self._effects[name], method)(*args)


def _check_workflow(run_id: str, settings: Json, flow: Workflow[Any]) -> None:
    if (recorded := settings.get("workflow", flow.name)) != flow.name:
        raise UsageError(f"Run {run_id} belongs to the workflow {recorded!r}. Choose another run id.")


def _check_input(run_id: str, began_with: dict[str, str], initial: Any, schema: StateSchema[Any]) -> None:
    """Only the fields that the caller set count: a default may be a fresh id or time."""
    names = initial if isinstance(initial, dict) else getattr(initial, "model_fields_set", ())
    given = {name: dict(initial)[name] for name in names if name in began_with}
    for name, now in _marks(schema.dump_update("The initial state", given)).items():
        if now != began_with[name]:
            raise UsageError(f"Run {run_id} began with another {name!r}. Give a new run_id, or no state to resume.")


def _marks(state: dict[str, Json]) -> dict[str, str]:
    return {name: mark(value) for name, value in state.items()}


async def _cancel_on(request: Path, task: asyncio.Task[Any]) -> None:
    while not request.exists():
        await asyncio.sleep(CANCEL_POLL_SECONDS)
    task.cancel()


def _ending(error: BaseException, *, cancelled: bool) -> tuple[str, NovaError]:
    """The status that an error leaves a run in, and what to tell its caller."""
    match error:
        case asyncio.CancelledError() if cancelled:
            return "cancelled", RunCancelled("The run was cancelled.")
        case asyncio.CancelledError():
            return "interrupted", RunPaused("The run was interrupted.", "interrupted")
        case Rejected():
            return "cancelled", RunCancelled(str(error))
        case OverLimit():
            return "out_of_budget", RunPaused(str(error), "out_of_budget")
        case Halt():
            return error.status, RunPaused(error.reason, error.status)
    if is_full(error):
        return "paused", RunPaused(DISK_FULL, "paused")
    failure = error if isinstance(error, NovaError) else RunFailed(f"{type(error).__name__}: {error}")
    if cause := error.__cause__ if failure is error else error:
        failure.add_note("".join(traceback.format_exception(cause)))
    return "failed", failure
