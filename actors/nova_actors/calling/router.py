"""Chooses among the user's models: the cheapest class that has been getting verified results, then upwards."""

import math

from nova_actors.journal.database import Database
from nova_actors.models.settings import CLASSES, ModelSettings

EXPLORATION = 0.5
CLASS_PENALTY = 0.15  # how much more often a model must succeed to be worth the next class up


class Router:
    def __init__(self, database: Database, project: str, settings: ModelSettings, default: str, pinned: bool) -> None:
        self._database, self._project = database, project
        # A model that was named for the run is the only one that it uses.
        self._classes = {name: (default,) if pinned else getattr(settings, name) or (default,) for name in CLASSES}

    def first_of(self, model_class: str) -> str:
        return next(models[0] for name, models in self._classes.items() if name == model_class)

    def choose(self, agent: str, model_class: str, failed: str | None) -> str:
        """For work whose result will be verified. After a model has `failed`, one of the next class up."""
        ranks: dict[str, int] = {}
        for rank, models in enumerate(self._classes.values()):
            ranks |= {model: rank for model in models if model not in ranks}
        if failed:
            above = min((rank for rank in ranks.values() if rank > ranks.get(failed, len(CLASSES))), default=None)
            choices = [model for model, rank in ranks.items() if rank == above] or [failed]
        else:
            choices = [model for model, rank in ranks.items() if rank <= CLASSES.index(model_class)]
        query = "SELECT model, tries, wins FROM outcomes WHERE project=? AND agent=?"
        known = {model: (tries, wins) for model, tries, wins in self._database.execute(query, (self._project, agent))}
        total = sum(known[model][0] for model in choices if model in known)

        def upper_confidence_bound(model: str) -> float:
            if model not in known:
                return math.inf
            tries, wins = known[model]
            return float(
                wins / tries + EXPLORATION * math.sqrt(math.log(total) / tries) - CLASS_PENALTY * ranks.get(model, 0)
            )

        return max(choices, key=upper_confidence_bound)

    def learn(self, agent: str, model: str, verified: bool) -> None:
        self._database.execute(
            "INSERT INTO outcomes VALUES (?,?,?,1,?) "
            "ON CONFLICT DO UPDATE SET tries = tries + 1, wins = wins + excluded.wins",
            (self._project, agent, model, verified),
        )
