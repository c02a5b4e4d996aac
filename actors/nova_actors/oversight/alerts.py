"""What belongs in the audit trail and is part of no run: the events of syncing, in a journal of their own."""

import contextlib
import time
from pathlib import Path

from nova_actors.errors import NovaError
from nova_actors.journal import journal
from nova_actors.journal.records import ORIGIN
from nova_actors.oversight import otlp
from nova_actors.oversight.events import Auditor

ALERTS, SYNC = "alerts", "(sync)"  # the folder, and what stands for a run's id
QUIET_SECONDS = 3600


class Alerts:
    def __init__(self, home: Path) -> None:
        self._folder, self._said = home / ALERTS, dict[tuple[str, str], float]()

    def add(self, severity: str, what: str, details: str = "") -> None:
        """The same is said once an hour, so that a peer which keeps trying cannot fill the disk."""
        if time.time() - self._said.get((what, details), 0) < QUIET_SECONDS:
            return
        self._said[what, details] = time.time()
        with contextlib.suppress(NovaError, OSError), contextlib.ExitStack() as stack:
            stack.callback((lease := journal.Lease(self._folder)).release)
            ends = [(first + len(part), part.chain_before(len(part))) for first, part in journal.segments(self._folder)]
            writer = journal.Journal(lease, *(ends or [(0, ORIGIN)])[-1])
            stack.pop_all()
            try:
                alert = {"severity": severity, "agent": "sync", "what": what, "details": details}
                record = writer.append("note", "alert of sync", alert)
                writer.commit()
            finally:
                writer.close(compact=True)
            otlp.send_apart([], Auditor().read(record))
