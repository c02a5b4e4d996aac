"""A run's way to memory: which scopes a caller reaches, and a note in the journal of all that it was shown."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from nova_actors.agents.definition import Agent
from nova_actors.errors import UsageError
from nova_actors.journal.recorder import Recorder
from nova_actors.line import Line
from nova_actors.memory import scopes
from nova_actors.memory.briefing import Cue
from nova_actors.models.calls import Request
from nova_actors.models.settings import CLASSES
from nova_actors.models.spec import ModelSpec
from nova_memory.entries import Entry
from nova_memory.library import exists
from nova_memory.memory import BYTES_PER_TOKEN

SMALL_MODEL_BYTES = 500
CUE_CHARS = 2000
NO_MEMORY = {"memory": "off"}
"""The label of a run that must neither learn nor be helped by what others have learned."""


class Access:
    def __init__(self, recorder: Recorder, folder: Path, host: Callable[[], Line]) -> None:
        self._recorder, self._folder, self._host = recorder, folder, host

    def reach(self, agent: Agent | None, pool: str | None = None) -> list[str]:
        """The scope to write to, and then those to read."""
        if NO_MEMORY.items() <= self._recorder.progress.settings.get("labels", {}).items():
            return []
        project = self._recorder.progress.settings["project"]
        granted = [name.lower() for name in agent.pools] if agent else [scopes.PROJECT, scopes.USER]
        if pool and pool.lower() == scopes.USER:
            raise UsageError("Only the user writes to their own pool, which all projects read. Use pool='project'.")
        if pool and agent and pool.lower() not in granted:
            raise UsageError(f"{agent.name} has not been granted the pool {pool!r}. Add it to the agent's pools.")
        chosen = [scopes.pool(pool, project)] if pool else []
        own = [scopes.private(agent.name, project)] if agent else []
        return chosen + own + [scopes.pool(name, project) for name in granted]

    def cue(self, agent: Agent | None, request: Request) -> Cue | None:
        """What to recall for this call, unless there is no memory to look in."""
        if not (agent and agent.memory_tokens):
            return None
        if not any(exists(self._folder, scope) for scope in self.reach(agent)):
            return None
        named = request.model if request.model not in CLASSES else None
        model = ModelSpec.parse(named or self._recorder.progress.settings["model"])
        room = min(agent.memory_tokens * BYTES_PER_TOKEN, SMALL_MODEL_BYTES if model.small else model.window // 4)
        # Not a later turn: the whole of a conversation gets the same memories, so that providers can cache it.
        about = request.about or next((message.text for message in request.messages if message.role == "user"), "")
        return Cue(agent.name, about[:CUE_CHARS], request.code, room)

    async def use(self, reach: list[str], agent: str, work: Callable[..., Any], *args: Any) -> Any:
        result = await self._host().call("use", reach, work, args)
        for entry in result if isinstance(result, list) else [result]:
            if isinstance(entry, Entry):
                self._note(entry, agent)
        return result

    def _note(self, entry: Entry, agent: str) -> None:
        """This is how a forget finds the run, and what it looks for there."""
        known = self._recorder.progress.notes.get(name := f"memory {entry.id}", {})
        agents = list(dict.fromkeys(filter(None, [*known.get("agents", []), agent])))
        if (note := {"id": entry.id, "text": entry.text, "agents": agents}) != known:
            self._recorder.write("note", name, note)
