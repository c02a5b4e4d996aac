"""What an agent is. Definitions are data, so that a project can change them."""

from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt
from pydantic.json_schema import SkipJsonSchema

from nova_actors.journal.ledger import Account
from nova_actors.models.prices import to_nanos
from nova_actors.models.settings import Dollars, ModelClass, Rates


class Agent(Rates):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")
    role: str = ""
    prompt: str = ""
    level: int = Field(default=3, ge=0, le=3)
    """0 takes requests, 1 plans, 2 leads a team, and 3 works."""
    capabilities: tuple[str, ...] = ()
    tools: tuple[str | SkipJsonSchema[Callable[..., Any]], ...] = ()
    """Functions that it may call whenever it is asked, and the names of the memory's tools or a build's."""
    pools: tuple[str, ...] = ("project", "user")
    """The shared memories that it is granted, beside its own."""
    memory_tokens: NonNegativeInt = 2000
    """The most that memory adds to a prompt."""
    vm: str | None = None
    """A hac.toml in the project. Its sandbox jobs run in that machine."""
    model_class: ModelClass = "standard"
    approaches: tuple[str, ...] = ()
    """Ways to go about a task. The attempts of a swarm take them in turn."""
    team: tuple[str, ...] = ()
    """For a lead, the agents that work for it."""
    budget: PositiveInt = 2_000_000
    """Tokens for one run. A lead's budget covers its team."""
    max_cost: Dollars | None = None
    attempt_budget: PositiveInt = 300_000
    attempt_max_cost: Dollars | None = None

    def can(self, needs: str) -> bool:
        """Whether it has this capability or name."""
        return needs.casefold() in (word.casefold() for word in (self.name, *self.capabilities))

    @property
    def account(self) -> Account:
        return Account(f"agent {self.name}", self.budget, to_nanos(self.max_cost))

    def attempt_account(self, name: str) -> Account:
        return Account(name, self.attempt_budget, to_nanos(self.attempt_max_cost))
