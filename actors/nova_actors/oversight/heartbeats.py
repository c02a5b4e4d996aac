"""How each agent's actor is doing. Every owner keeps a small file of that, for `nova status`."""

import asyncio
import contextlib
import json
import os
import time
from pathlib import Path
from typing import Any

from nova_actors.errors import ActorLost

FOLDER = "heartbeats-1"
BEAT_SECONDS, SILENT_SECONDS, SLOW_SECONDS, STUCK_SECONDS = 2, 15, 60, 300


class Heart:
    def __init__(self, remote: Any) -> None:
        self.remote = remote
        self.work: list[str] = []
        """The runs and steps that it has in hand."""
        self._asking: asyncio.Task[None] | None = None
        self._asked, self._has_answered, self._is_dead = time.time(), False, False

    def beat(self, now: float) -> bool:
        """Whether it has been silent for so long that it is restarted. Its work then resumes from the journal."""
        import ray

        if not self._asking or self._asking.done():
            self._asking, self._asked = asyncio.create_task(self._ask()), now
        elif self._has_answered and now - self._asked > STUCK_SECONDS:
            ray.kill(self.remote.handle, no_restart=False)
            self._has_answered = False
            return True
        return False

    async def _ask(self) -> None:
        try:
            self.work, self._has_answered, self._is_dead = await self.remote.call("in_hand"), True, False
        except ActorLost:
            self.work, self._is_dead = [], True

    def status(self, now: float, idle_for: float) -> str:
        """`idle_for` is how long its runs have gone without progress."""
        if self._is_dead or not self._has_answered:
            return "stopped" if self._is_dead else "starting"
        if now - self._asked > SILENT_SECONDS:
            return "unresponsive"
        if not self.work:
            return "idle"
        return "stuck" if idle_for >= STUCK_SECONDS else "slow" if idle_for >= SLOW_SECONDS else "active"


def publish(home: Path, agents: list[dict[str, Any]]) -> None:
    with contextlib.suppress(OSError):
        (home / FOLDER).mkdir(exist_ok=True)
        (draft := home / FOLDER / f"{os.getpid()}.draft").write_text(
            json.dumps({"time": time.time(), "agents": agents})
        )
        draft.replace(draft.with_suffix(".json"))


def read(home: Path) -> list[dict[str, Any]]:
    import psutil

    agents = []
    for path in (home / FOLDER).glob("*.json"):
        with contextlib.suppress(OSError, ValueError):
            published = json.loads(path.read_bytes())
            age = time.time() - published["time"]
            if not psutil.pid_exists(int(path.stem)) or age > 86_400:
                path.unlink()
            else:
                agents += [
                    each | {"status": "unresponsive"} if age > SILENT_SECONDS else each for each in published["agents"]
                ]
    return agents
