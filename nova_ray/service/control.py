"""The kill switch and the state of all that is running, for any interface."""

import time
from typing import Any

from nova_actors.journal import switch
from nova_actors.journal.disk import write_whole
from nova_actors.journal.home import new_run_id
from nova_actors.journal.journal import is_owned
from nova_actors.journal.store import Store
from nova_actors.oversight import heartbeats
from nova_ray.report import report

DRILL_SECONDS = 3


def going(store: Store) -> list[str]:
    return [run_id for run_id in store.run_ids() if is_owned(store.folder(run_id))]


def status(store: Store) -> dict[str, Any]:
    shown = ("run_id", "workflow", "steps", "tokens", "waiting", "alerts")
    reports = (report(run_id, store.inspect(run_id), store) for run_id in going(store))
    runs = [{name: document[name] for name in shown} for document in reports]
    return {"halted": switch.state(store.home), "runs": runs, "agents": heartbeats.read(store.home)}


def drill(store: Store) -> dict[str, float | None]:
    """Stops nothing. For each run that a halt would stop, the seconds until its owner had heard, if it did."""
    store.create()
    heard, name, started = dict[str, float | None].fromkeys(going(store)), new_run_id(), time.monotonic()
    write_whole(store.home / switch.DRILL, name.encode())
    try:
        while None in heard.values() and time.monotonic() - started < DRILL_SECONDS:
            for run_id in [run_id for run_id, seconds in heard.items() if seconds is None]:
                if f"alert drill {name}" in store.load(run_id).notes:
                    heard[run_id] = round(time.monotonic() - started, 2)
                elif not is_owned(store.folder(run_id)):
                    del heard[run_id]
            time.sleep(0.02)
    finally:
        (store.home / switch.DRILL).unlink(missing_ok=True)
    return heard
