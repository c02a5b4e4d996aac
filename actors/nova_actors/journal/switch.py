"""The kill switch: a file, so that every process sees it and it outlasts them all."""

import json
import time
from pathlib import Path
from typing import Any

from nova_actors.journal.disk import write_whole

HALTED, DRILL = "halted-1.json", "drill"


def pull(home: Path, reason: str) -> None:
    (home / HALTED).touch()  # which needs no room on the disk
    write_whole(home / HALTED, json.dumps({"reason": reason, "time": time.time()}).encode())


def lift(home: Path) -> None:
    (home / HALTED).unlink(missing_ok=True)


def state(home: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((home / HALTED).read_bytes() or "{}"))
    except FileNotFoundError:
        return None


def explanation(home: Path) -> str:
    reason = (state(home) or {}).get("reason")
    return f"All runs are halted{f' ({reason})' * bool(reason)}. To go on: nova halt --lift"
