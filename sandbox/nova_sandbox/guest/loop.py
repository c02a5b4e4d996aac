"""An asyncio loop for WASI, which has neither the socket pair that wakes the usual one nor threads."""

import asyncio
import time


class _Sleeper:
    def select(self, timeout: float | None) -> list[object]:
        time.sleep(3600 if timeout is None else timeout)
        return []


class Loop(asyncio.BaseEventLoop):
    _selector = _Sleeper()

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass


def install() -> None:
    vars(asyncio.events)["new_event_loop"] = vars(asyncio)["new_event_loop"] = Loop
