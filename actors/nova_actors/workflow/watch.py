"""The owner's watch over its runs and agents: the kill switch, heartbeats, warning signs and the export."""

import asyncio
import contextlib
import logging
import sys
import time

from nova_actors.errors import Halt
from nova_actors.journal import journal, switch
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.records import Record
from nova_actors.journal.store import Store
from nova_actors.journal.values import Values
from nova_actors.models.settings import ModelSettings
from nova_actors.oversight import heartbeats, otlp
from nova_actors.oversight.events import Auditor, Event
from nova_actors.oversight.signs import Signs
from nova_actors.oversight.spans import Span, Tracer
from nova_actors.workflow.roster import Roster

SWITCH_SECONDS = 0.1
EXPORTED = "exported"  # a file in a run's folder: how many of its records have been sent


class Exporter:
    """From the journal, so that what a crash or an outage kept back is sent with the run's next stretch."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._run_id, self._folder, self._values = run_id, store.folder(run_id), Values(store.blobs)
        self._tracer, self._auditor, self._read = Tracer(run_id), Auditor(), 0
        self._spans, self._events, self._sent = list[Span](), list[Event](), 0
        with contextlib.suppress(OSError, ValueError):
            self._sent = int((self._folder / EXPORTED).read_text())

    def send(self, *, last: bool) -> None:
        export = otlp.Export()
        for record in journal.read(self._folder, self._read):
            spans, events = self._tracer.read(record), self._auditor.read(record)
            if (read := self._read) >= self._sent:
                self._spans += spans
                self._events += events
            self._read = read + 1
        if export.send(self._run_id, self._tracer.trace, self._spans, self._events, self._values):
            self._spans, self._events = [], []
            with contextlib.suppress(OSError):
                (self._folder / EXPORTED).write_text(str(self._read))
            if last:
                export.flush()
        elif last:
            print(
                f"The trace of run {self._run_id} was not delivered. Check OTEL_EXPORTER_OTLP_ENDPOINT.",
                file=sys.stderr,
            )


class Watched:
    def __init__(self, store: Store, run_id: str, recorder: Recorder, settings: ModelSettings) -> None:
        self.recorder, self.settings, self._folder = recorder, settings, store.folder(run_id)
        self._began, self._seen = time.time(), recorder.journal.count
        self.signs: Signs | None = None
        self._exporter = Exporter(store, run_id) if otlp.wanted() else None
        self._exporting: asyncio.Future[None] | None = None

    def look(self, now: float, roster: Roster) -> None:
        self.signs = self.signs or Signs(
            self._began, roster.traffic.book.tokens_by_minute(self.recorder.progress.settings["project"], self._began)
        )
        for record in self._news():
            self.signs.read(record)
        for name, what in self.signs.check(now):
            if self.alert(name, what) and self.settings.on_alert == "pause":
                self.recorder.stop = Halt("paused", f"{what}. If that is as it should be, resume the run.")
        if self._exporter and (not self._exporting or self._exporting.done()):
            self._exporting = asyncio.ensure_future(asyncio.to_thread(self._exporter.send, last=False))

    def alert(self, name: str, what: str, agent: str = "", severity: str = "warning") -> bool:
        """Once in a run."""
        if is_new := f"alert {name}" not in self.recorder.progress.notes:
            self.recorder.write(
                "note", f"alert {name}", {"severity": severity, "agent": agent, "what": what, "details": ""}
            )
            self.recorder.flush()
        return is_new

    async def finish(self) -> None:
        if self._exporter:
            if self._exporting:
                await asyncio.wait([self._exporting])
            await asyncio.to_thread(self._exporter.send, last=True)

    def _news(self) -> list[Record]:
        """Of a very quick run only the latest, which are in memory."""
        written = self.recorder.journal
        found, self._seen = written.recent(max(self._seen, written.first_in_memory)), written.count
        return found


class Watch:
    def __init__(self, store: Store, roster: Roster) -> None:
        self._store, self._roster = store, roster
        self.runs: dict[str, Watched] = {}
        self._hearts: dict[str, heartbeats.Heart] = {}

    async def keep(self) -> None:
        looked, drill = time.time(), ""
        while True:
            await asyncio.sleep(SWITCH_SECONDS)
            try:
                self._roster.sandboxes.halt(self._store.home if (self._store.home / switch.HALTED).exists() else None)
                if (path := self._store.home / switch.DRILL).exists() and drill != (drill := path.read_text()):
                    for run in self.runs.values():
                        run.alert(f"drill {drill}", "A drill of the kill switch reached this run", severity="info")
                if (now := time.time()) - looked >= heartbeats.BEAT_SECONDS:
                    self._look(looked := now)
            except OSError:  # a full disk pauses the runs by itself
                pass
            except Exception:  # whatever happens, the kill switch must still be heard
                logging.getLogger("nova_ray").exception("The watch over runs skipped a beat.")

    def _look(self, now: float) -> None:
        for run in self.runs.values():
            run.look(now, self._roster)
        agents = []
        for name, (remote, level) in self._roster.agents.items():
            heart = self._hearts.setdefault(name, heartbeats.Heart(remote))
            runs = [self.runs[run_id] for run_id in {work.partition(" ")[0] for work in heart.work} & self.runs.keys()]
            if heart.beat(now):
                for run in runs:
                    run.alert(
                        f"restart {name}",
                        f"{name} did not answer for {heartbeats.STUCK_SECONDS} s, and was restarted",
                        name,
                    )
            idle_for = min((now - run.signs.progressed for run in runs if run.signs), default=0)
            agents.append(
                {"name": name, "level": level, "status": heart.status(now, idle_for), "work": heart.work[:10]}
            )
        if agents:
            heartbeats.publish(self._store.home, agents)
