"""The public way to stored runs."""

import contextlib
import json
import secrets
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nova_actors.errors import UsageError
from nova_actors.history import archive, upkeep
from nova_actors.history.timeline import Moment, Step, keep_siblings, list_steps, locate
from nova_actors.journal import journal
from nova_actors.journal.checkpoints import Checkpoints
from nova_actors.journal.home import new_run_id
from nova_actors.journal.progress import FINAL, path_of
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.records import Json
from nova_actors.journal.store import CANCEL_REQUEST, Store
from nova_actors.journal.values import Unstorable, Values
from nova_actors.models.spec import run_settings

CANCEL_SECONDS = 30


class Runs:
    """After `approve`, `fork` or `rewind`, `runtime.start(flow, run_id=...)` carries the run on."""

    def __init__(self, home: str | Path | None = None) -> None:
        self.store = Store(home)
        self._values = Values(self.store.blobs)

    def ids(self) -> list[str]:
        return self.store.run_ids()

    def finished(self, *, days_ago: float = 0) -> list[str]:
        """The runs that were done or cancelled at least this long ago."""
        latest = (time.time() - days_ago * 86_400) * 1e6
        runs = ((run_id, self.store.load(run_id)) for run_id in self.ids())
        return [run_id for run_id, progress in runs if progress.status in FINAL and progress.updated <= latest]

    def status(self, run_id: str) -> str:
        return self.store.inspect(self.store.known(run_id)).status

    def steps(self, run_id: str) -> list[Step]:
        return list_steps(self.store, self.store.known(run_id))

    def state(self, run_id: str, at: str | int | None = None) -> dict[str, Any]:
        """The state as plain data: now, or as the step `at` received it."""
        if at is None:
            stored = self.store.load(self.store.known(run_id)).state
        else:
            moment = locate(self.store, self.store.known(run_id), at)
            stored = moment.progress.frame_of(moment.step).state
        return {name: self._values.decode(value) for name, value in stored.items()}

    def gates(self, run_id: str) -> list[dict[str, Any]]:
        return self.store.load(self.store.known(run_id)).open_gates()

    def approve(self, run_id: str, value: object = None, *, comment: str = "", gate: str | None = None) -> None:
        self.answer(run_id, approved=True, gate=gate, comment=comment, value=value)

    def reject(self, run_id: str, comment: str = "", *, gate: str | None = None) -> None:
        self.answer(run_id, approved=False, gate=gate, comment=comment)

    def cancel(self, run_id: str) -> None:
        """End a run for good, whichever process is running it. It can still be forked or rewound."""
        folder = self.store.folder(self.store.known(run_id))
        (folder / CANCEL_REQUEST).touch()
        deadline = time.monotonic() + CANCEL_SECONDS
        while journal.is_owned(folder):
            if time.monotonic() > deadline:
                raise UsageError(f"Run {run_id} is busy in a step that blocks. It will be cancelled when that returns.")
            time.sleep(0.02)
        with Recorder(self.store, run_id) as recorder:
            (folder / CANCEL_REQUEST).unlink(missing_ok=True)
            if recorder.progress.status == "done":
                raise UsageError(f"Run {run_id} has already finished.")
            if recorder.progress.status != "cancelled":
                recorder.write_stop("cancelled", "The run was cancelled.")

    def fork(
        self,
        run_id: str,
        at: str | int,
        *,
        state: Mapping[str, object] | None = None,
        model: object = None,
        budget: int | None = None,
        max_cost: float | None = None,
        new_id: str | None = None,
    ) -> str:
        """A new run that picks up just before the step `at`, with a budget of its own. Returns its id."""
        moment = self._moment(run_id, at, state)
        new_id = new_id or new_run_id()
        settings = moment.progress.settings | run_settings(model, budget, max_cost) | {"parent": run_id}
        entries = _restoring(moment, settings, f"Forked from {run_id} at {moment.step}.")
        self.store.create_run(new_id, entries, moment.progress.files)
        return new_id

    def rewind(self, run_id: str, to: str | int, *, state: Mapping[str, object] | None = None) -> None:
        """Take a run back to just before a step. What it spent stays spent, and its old steps stay readable."""
        with Recorder(self.store, self.store.known(run_id)) as recorder:
            moment = self._moment(run_id, to, state)
            recorder.save_files("")
            Checkpoints(self.store.folder(run_id)).clear()
            *entries, stop = _restoring(moment, {}, f"Rewound to {moment.step}.")
            for entry in entries:
                recorder.write(*entry)
            recorder.flush()  # a crash from here on looks like any other, and a resume restores the files
            recorder.workspace.restore(moment.progress.files)
            recorder.write(*stop)

    def compare(self, one: str, other: str) -> dict[str, Any]:
        """The first step at which two runs differ, and the fields in which their states do."""
        states = [self.store.load(self.store.known(run_id)).state for run_id in (one, other)]
        fields = {name: [state.get(name) for state in states] for name in states[0] | states[1]}
        ours, theirs = ({s.id: s.updates for s in self._lineage(run_id)} for run_id in (one, other))
        differing = next((key for key in ours | theirs if ours.get(key) != theirs.get(key)), None)
        return {
            "first_difference": differing
            and {"step": differing, "updates": [ours.get(differing), theirs.get(differing)]},
            "state": {name: pair for name, pair in fields.items() if pair[0] != pair[1]},
        }

    def export(self, run_id: str, path: str | Path) -> None:
        """Write the journal as one Parquet file."""
        upkeep.export(self.store, self.store.known(run_id), Path(path))

    def archive(self, run_id: str, location: str) -> str:
        """Copy a finished run to a folder, or a URI such as s3://bucket/runs. Returns the address of the file."""
        return archive.archive(self.store, self.store.known(run_id), location)

    def restore(self, location: str) -> str:
        return archive.restore(self.store, location)

    def prune(self, run_ids: list[str]) -> int:
        """Delete these runs, and the stored values that no other run uses. Returns the bytes freed."""
        return upkeep.prune(self.store, [self.store.known(run_id) for run_id in run_ids])

    def _lineage(self, run_id: str) -> list[Step]:
        """The steps that led to a run's present, those of its parents included where they are still stored."""
        steps = self.steps(run_id)
        parent = self.store.load(run_id).settings.get("parent", "")
        stored = parent and steps and self.store.folder(parent).exists()
        inherited = [step for step in self._lineage(parent) if step.number < steps[0].number] if stored else []
        return inherited + [step for step in steps if not step.rewound]

    def _moment(self, run_id: str, at: str | int, edits: Mapping[str, object] | None) -> Moment:
        moment = locate(self.store, self.store.known(run_id), at)
        frame = moment.progress.frames[path_of(moment.step)]
        if not edits:
            keep_siblings(moment)  # with an edit they must run again: they saw the old state
        for name, value in (edits or {}).items():
            if name not in frame.state:
                raise UsageError(f"The state at {moment.step} has no field {name!r}. It has {', '.join(frame.state)}.")
            if not isinstance(value, {"append": list, "merge": dict}.get(frame.reducers.get(name, ""), object)):
                raise UsageError(f"{name!r} needs its whole new value, not a {type(value).__name__}.")
            if isinstance(value, str) and isinstance(
                was := self._values.decode(frame.state[name]), int | float | list | dict
            ):
                raise UsageError(f"{name!r} holds a {type(was).__name__}, and {value!r} is text. Give it as JSON.")
            frame.state[name] = self._encode(value)
        return moment

    def answer(
        self,
        run_id: str,
        *,
        approved: bool,
        gate: str | None = None,
        comment: str = "",
        value: object = None,
        by: str = "user",
    ) -> None:
        with Recorder(self.store, self.store.known(run_id)) as recorder:
            gates = recorder.progress.open_gates()
            if not gates:
                raise UsageError(f"Run {run_id} is not waiting at a gate. See `nova show {run_id}`.")
            chosen = [each for each in gates if gate in (None, each["id"], each["step"])]
            if len(chosen) != 1:
                choices = "; ".join(f"{each['id']} ({each['question']})" for each in gates)
                raise UsageError(f"Say which gate, with --gate: {choices}")
            value = _checked(self._encode(value), chosen[0]) if approved else None
            recorder.write(
                "effect",
                chosen[0]["key"],
                {"approved": approved, "comment": self._encode(comment), "value": value, "by": by},
            )

    def _encode(self, value: object) -> Json:
        try:
            return self._values.encode(value)
        except Unstorable as error:
            raise UsageError(f"Bad value: {error}.") from None


def _checked(value: Json, gate: dict[str, Any]) -> Json:
    """An answer is checked before it is journaled, since afterwards it cannot be taken back."""
    import jsonschema

    if gate["answer"] is None:
        if value is not None:
            raise UsageError("This gate asks for approval, and takes no input. To add a remark, use --comment.")
        return None
    validator = jsonschema.Draft202012Validator(gate["answer"], format_checker=jsonschema.FormatChecker())
    if not validator.is_valid(value) and isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)  # typed on a command line
    if problem := jsonschema.exceptions.best_match(validator.iter_errors(value)):
        raise UsageError(f"The answer to {gate['question']!r} does not fit: {problem.message}. Give it with --input.")
    return value


def _restoring(moment: Moment, settings: dict[str, Json], reason: str) -> list[tuple[str, str, Json]]:
    """The records that put a run at `moment`. They hold the whole position, so they need no other run."""
    return [
        ("start", "", settings | {"salt": secrets.token_hex(8)}),  # effects that run again get new keys
        ("restore", moment.step, moment.progress.position() | {"number": moment.number}),
        ("stop", "", {"status": "paused", "reason": reason}),
    ]
