"""A span for each stretch in which two devices were out of step. It holds counts, and no text."""

import secrets
import time

from nova_actors.oversight import otlp
from nova_actors.oversight.spans import Span
from nova_ray.sync.logbook import Logbook
from nova_ray.sync.session import Session


class Meter:
    def __init__(self, book: Logbook, peer: str) -> None:
        self._book, self._peer, self._began, self._counts = book, peer, 0, (0, 0)

    def note(self, session: Session, sent: int) -> None:
        now = time.time_ns() // 1000
        if not session.is_synced:
            self._began = self._began or now
        elif self._began:
            facts = {
                "peer": self._peer,
                "entries_received": session.received - self._counts[0],
                "bytes_sent": sent - self._counts[1],
            }
            otlp.send_apart([Span("sync", self._peer[:8], self._began, now, id=secrets.token_hex(8), facts=facts)], [])
            self._began, self._counts = 0, (session.received, sent)
