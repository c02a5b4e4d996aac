"""Shares a swarm's model calls between new attempts and repairs, by which have been bringing it closer."""

import collections
from dataclasses import dataclass

from nova_actors.workflow.context import Context

# The gains that repairs are credited with in advance. A small model, shown its wrong code, mostly repeats it.
REPAIR_CREDIT, SMALL_MODEL_REPAIR_CREDIT = 1.5, 0.1


@dataclass
class Pace:
    """One attempt's view of the counters that its swarm shares."""

    context: Context
    swarm: str
    calls: int | None
    """The swarm's limit. None if its number of attempts was given: each then has all of its rounds."""
    small: bool
    _kind: str = "new"

    async def may_start(self) -> bool:
        return self.calls is None or await self._claim("new")

    async def may_repair(self, distance: int | None) -> bool:
        """Call after a round that was not verified, with how far it got."""
        if self.calls is None:
            return not (await self.context.count(self.swarm, {}))["verified"]
        totals = await self._record(distance)

        def promise(kind: str, prior: float) -> float:
            return (totals[f"{kind} gains"] + prior) / (totals[kind] + 2)

        worthwhile = promise("repair", SMALL_MODEL_REPAIR_CREDIT if self.small else REPAIR_CREDIT) >= promise("new", 0)
        return worthwhile and await self._claim("repair")

    async def finish(self, distance: int | None) -> None:
        """Call after the last round."""
        if distance == 0 or self.calls is not None:
            await self._record(distance)

    async def _claim(self, kind: str) -> bool:
        self._kind, totals = kind, await self.context.count(self.swarm, {kind: 1})
        is_over = totals["verified"] and not self.small  # a small model goes on until its candidates agree
        return not is_over and totals["new"] + totals["repair"] <= (self.calls or 0)

    async def _record(self, distance: int | None) -> collections.Counter[str]:
        """A round gains if it gets closer than any before it."""
        reached = {} if distance is None else {f"at {distance}": 1, "verified": int(distance == 0)}
        totals = await self.context.count(self.swarm, reached)
        closest = min((int(name[3:]) for name in totals if name.startswith("at ")), default=-1)
        if distance == closest and totals[f"at {distance}"] == 1:
            return await self.context.count(self.swarm, {f"{self._kind} gains": 1})
        return totals
