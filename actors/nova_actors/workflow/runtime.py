"""A program's connection to Ray, and its handles on runs."""

import contextlib
import os
import secrets
from collections.abc import Generator, Iterator
from typing import Any, Generic, Self, TypeVar

import ray
from pydantic import BaseModel
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.records import Record
from nova_actors.journal.store import Store
from nova_actors.models.gateway import Gateway
from nova_actors.models.spec import PROVIDER_VARIABLES, ModelSpec
from nova_actors.remote import Remote
from nova_actors.workflow.graph import Routes, Workflow
from nova_actors.workflow.owner import NAME, Owner
from nova_cluster.local import LocalRay

S = TypeVar("S", bound=BaseModel)
T = TypeVar("T")


class Run(Generic[T]):
    def __init__(self, run_id: str, owner: Remote) -> None:
        self.id, self._owner = run_id, owner

    def result(self) -> T:
        """The final state. Raises `RunFailed` or `RunPaused` if the run stopped short of its end."""
        state: T = self._owner.call_blocking("result", self.id)
        return state

    def __await__(self) -> Generator[Any, None, T]:
        return self._owner.call("result", self.id).__await__()

    def follow(self) -> Iterator[list[Record]]:
        """The run's records from its first, in batches as they are committed, until it stops."""
        cursor = 0
        while records := self._owner.call_blocking("since", self.id, cursor):
            cursor += len(records)
            yield records


class Runtime:
    def __init__(self, store: Store, local: LocalRay | None) -> None:
        self.store, self.local = store, local
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        env = {name: os.environ[name] for name in PROVIDER_VARIABLES if name in os.environ}
        self._gateway = Remote.start(Gateway, "nova.gateway", env, scheduling_strategy=here)
        self._owner = Remote.start(Owner, NAME, store, self._gateway, scheduling_strategy=here, max_restarts=0)

    def start(
        self,
        flow: Workflow[S],
        state: S | None = None,
        *,
        run_id: str | None = None,
        model: str | None = None,
        budget: int | None = None,
    ) -> Run[S]:
        """Start a run, or resume the one with this id. `budget` is its total, in tokens."""
        Routes(flow)
        run_id = run_id or secrets.token_hex(4)
        settings: dict[str, object] = {}
        if model:
            spec = ModelSpec.parse(model)
            self._gateway.send("open", spec)  # loads while the first steps run
            settings["model"] = str(spec)
        if budget is not None:
            if not isinstance(budget, int) or budget < 1:
                raise UsageError(f"The budget is {budget!r}. Give a whole number of tokens, above 0.")
            settings["budget"] = budget
        self._owner.call_blocking("start", run_id, flow, state, settings)
        return Run(run_id, self._owner)

    def warm(self, agents: list[str]) -> None:
        """Start the sandbox host and these agents' actors ahead of their first use."""
        self._owner.send("warm", agents)

    def close(self) -> None:
        """Interrupt the runs that are still going, and stop the Ray that `connect` started."""
        try:
            with contextlib.suppress(NovaError):
                self._owner.call_blocking("interrupt")
        finally:
            ray.shutdown()
            if self.local:
                self.local.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
