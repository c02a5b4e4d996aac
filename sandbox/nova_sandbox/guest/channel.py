"""Tells the host facts about a test run, apart from the run's output."""

import json
import time
from collections.abc import Callable

sinks: list[Callable[[str], None]] = []


def report(event: str, **facts: object) -> None:
    sinks[0](json.dumps({"event": event, "at": time.monotonic(), **facts}))
