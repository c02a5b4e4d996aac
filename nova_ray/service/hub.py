"""Many runs on one runtime, for a process that stays up: a server, an editor's agent, or `nova up`."""

import asyncio
import collections
import contextlib
import functools
import hashlib
import json
import os
import sys
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any

from nova_actors.errors import ActorLost, ModelUnavailable, NovaError, RunCancelled, RunPaused, UsageError
from nova_actors.history.runs import Runs
from nova_actors.journal.home import new_run_id
from nova_actors.journal.progress import FINAL
from nova_actors.journal.records import Record
from nova_actors.journal.values import digest
from nova_actors.models.spec import BORROWED
from nova_ray import memories
from nova_ray.launch import Flags, Launch, is_program
from nova_ray.report import CHAT, Report, report
from nova_ray.service import feed
from nova_ray.service.orders import DesignOrder, Errand, EvalOrder, Order, RevisionOrder, WorkflowOrder
from nova_ray.service.view import Refused, View
from nova_ray.settings import Settings, load_settings

if TYPE_CHECKING:
    from nova_actors.workflow.runtime import Runtime

MAX_RUNNING = 256
MAX_PROGRAMS = 16  # each has several processes of its own


def keyed_id(key: str | None) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:20] if key else new_run_id()


class Hub:
    def __init__(self, view: View, connect: Callable[[], "Runtime"], name: str, address: str | None = None) -> None:
        """`connect` is called when the first run needs it. `name` marks the runs that were started here."""
        self.view, self.runs = view, Runs(view.store.home)
        self._connect, self._name, self._typed = connect, name, {"address": address}
        self._runtime: Runtime | None = None
        self._connecting = threading.Lock()
        self._starting: dict[str, asyncio.Future[None]] = {}
        self._going: dict[str, asyncio.Task[NovaError | None]] = {}
        self._held = collections.Counter[str]()
        self._programs: set[asyncio.Task[Any]] = set()

    @functools.cached_property
    def memory(self) -> memories.Memory:
        return memories.open_store()

    def settings(self, project: str) -> Settings:
        return load_settings(self.view.project(project))

    def runtime(self) -> "Runtime":
        with self._connecting:
            self._runtime = self._runtime or self._connect()
            return self._runtime

    async def start(self, order: Order, key: str | None = None, **labels: str) -> str:
        """With the key of an earlier order, that run's id, and nothing is started."""
        run_id = keyed_id(key)
        labels |= {"via": self._name, "order": digest(order.model_dump(mode="json"))}

        async def begin() -> None:
            if not (earlier := await asyncio.to_thread(self.view.store.load, run_id)).count:
                confined = await asyncio.to_thread(self._confined, order)
                errand = Errand(run_id=run_id, order=confined, typed=self._typed, labels=labels)
                await self._carry_out(errand, getattr(order, "is_program", False))
            elif earlier.settings.get("labels", {}).get("order") != labels["order"]:
                raise Refused("That idempotency key was used for another request. Send a new one.", 409)

        await self._in_turn(run_id, begin)
        return run_id

    async def resume(self, run_id: str, flags: Flags | None = None) -> None:
        """A run that is going, or has ended, is left as it is."""

        async def begin() -> None:
            progress = await asyncio.to_thread(self.view.run, run_id)
            if progress.status == "running" and flags not in (None, Flags()):
                raise Refused(f"Run {run_id} is going. Its model and budget can change once it has stopped.", 409)
            if progress.status not in (*FINAL, "running"):
                errand = Errand(run_id=run_id, flags=flags or Flags(), typed=self._typed)
                await self._carry_out(errand, is_program(progress))

        await self._in_turn(run_id, begin)

    async def answer(self, run_id: str, **answer: Any) -> None:
        """Answer a gate, as `Runs.answer` does, and carry the run on."""

        async def both() -> None:
            await asyncio.to_thread(self.view.run, run_id)
            await asyncio.to_thread(self.runs.answer, run_id, **answer, by=f"user by {self._name}")
            await self.resume(run_id)

        await asyncio.shield(both())

    async def cancel(self, run_id: str) -> None:
        await asyncio.to_thread(self.view.run, run_id)
        await asyncio.to_thread(self.runs.cancel, run_id)

    async def interrupt(self, run_id: str) -> None:
        """Stop a run so that it can be resumed."""
        if run_id in self._going:
            await self._ask_owner("interrupt", run_id)

    async def resume_interrupted(self) -> None:
        """Those that an earlier process of this name left. Nobody waits for a chat any more."""
        for _, row in await asyncio.to_thread(list, self.view.runs()):
            if row["status"] == "interrupted" and row["labels"].get("via") == self._name and row["workflow"] != CHAT:
                with contextlib.suppress(NovaError):  # it stays as it is, and a resume by hand gives the reason
                    await self.resume(row["run_id"])

    async def report(self, run_id: str) -> Report:
        return await asyncio.to_thread(lambda: report(run_id, self.view.run(run_id), self.view.store))

    def records(self, run_id: str, cursor: int) -> AsyncGenerator[list[Record]]:
        return feed.records(self.view.store, run_id, cursor, self._news)

    def reports(self, run_id: str) -> AsyncGenerator[Report]:
        return feed.reports(self.view.store, run_id, self._news)

    async def outcome(self, run_id: str) -> Report:
        """Its report, once it has stopped."""
        if going := self._going.get(run_id):
            await asyncio.wait([going])
        return await self.report(run_id)

    async def answer_so_far(self, run_id: str) -> AsyncGenerator[str]:
        """The pieces of a chat's answer as they come, and then whatever the final one adds."""
        told = ""
        while (text := await self._ask_owner("shown", run_id, told)) is not None:
            yield _added(told, text)
            told = text
        if (final := (await self.outcome(run_id)).get("answer")) and final != told:
            yield _added(told, final)

    async def begin(self, run_id: str, launch: Launch) -> "asyncio.Task[NovaError | None]":
        """The task gives the error that the run failed with, if it did."""
        with self._slot("runs", len(self._going), MAX_RUNNING):
            runtime = self._runtime or await asyncio.to_thread(self.runtime)
            if model := await asyncio.to_thread(launch.needed_model, run_id):
                with contextlib.suppress(*[ModelUnavailable] * bool(launch.settings.fallbacks)):
                    await runtime.gateways[0].call("prepare", model)
            run = await asyncio.to_thread(launch.start, runtime, run_id)

        async def end() -> NovaError | None:
            try:
                await run
            except NovaError as error:
                return None if isinstance(error, RunPaused | RunCancelled) else error
            finally:
                if self._going[run_id] is asyncio.current_task():
                    del self._going[run_id]
            return None

        self._going[run_id] = asyncio.create_task(end())
        return self._going[run_id]

    def close(self) -> None:
        with self._connecting:
            if self._runtime:
                self._runtime.close()

    @contextlib.contextmanager
    def _slot(self, kind: str, going: int, most: int) -> Iterator[None]:
        """Held while one starts, which is before it counts as going."""
        if going + self._held[kind] >= most:
            raise Refused(f"{most} {kind} are going, which is the most. Try again when one has ended.", 429)
        self._held[kind] += 1
        try:
            yield
        finally:
            self._held[kind] -= 1

    def _confined(self, order: Order) -> Order:
        if isinstance(order, RevisionOrder):
            self.view.run(order.run)
            return order
        project = self.view.project(order.project)
        if isinstance(order, DesignOrder):
            order = order.model_copy(update={"out": str(self.view.place(order.out, project))})
        if isinstance(order, WorkflowOrder | EvalOrder):
            file = self.view.path(order.file, project)
            if not order.is_program:
                self.view.workflow(file)
        return order.model_copy(update={"project": str(project)})

    async def _in_turn(self, run_id: str, begin: Callable[[], Awaitable[None]]) -> None:
        """One start of a run at a time, and none is cut short because its caller has gone."""
        while earlier := self._starting.get(run_id):
            await asyncio.wait([earlier])
        self._starting[run_id] = starting = asyncio.ensure_future(begin())
        starting.add_done_callback(lambda _: self._starting.pop(run_id))
        await asyncio.shield(starting)

    async def _carry_out(self, errand: Errand, as_program: bool) -> None:
        if as_program:
            with self._slot("Python workflows", len(self._programs), MAX_PROGRAMS):
                await self._spawn(errand)
        elif launch := await asyncio.to_thread(errand.launch):
            await self.begin(errand.run_id, launch)

    async def _spawn(self, errand: Errand) -> None:
        """A user's Python joins this Ray from a process of its own, and so imports its files as they are now."""
        import ray

        await asyncio.to_thread(self.runtime)
        here = ray.get_runtime_context()
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "nova_ray.service.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=getattr(errand.order, "project", None),
            env=os.environ | {BORROWED: here.namespace},
        )
        assert child.stdin and child.stdout
        self._programs.add(waiting := asyncio.create_task(child.wait()))
        waiting.add_done_callback(self._programs.discard)
        child.stdin.write(errand.model_copy(update={"typed": {"address": here.gcs_address}}).model_dump_json().encode())
        child.stdin.close()
        if problem := json.loads(await child.stdout.readline() or '"The process of the workflow died at its start."'):
            raise UsageError(problem)

    async def _news(self, run_id: str, cursor: int) -> list[Record]:
        return await self._ask_owner("news", run_id, cursor) or []

    async def _ask_owner(self, method: str, *args: Any) -> Any:
        from nova_actors.line import line_to

        with contextlib.suppress(ActorLost):
            return await line_to(self._runtime.owner).call(method, *args) if self._runtime else None
        return None


def _added(told: str, text: str) -> str:
    """What has been sent cannot be taken back, so a reply that starts afresh follows it."""
    return text.removeprefix(told) if text.startswith(told) else f"\n\n{text}"
