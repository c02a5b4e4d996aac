"""What an agent is. Definitions are data, so that a project can change them."""

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from nova_actors.budget.ledger import Account


class Agent(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")
    role: str = ""
    prompt: str = ""
    approaches: tuple[str, ...] = ()
    """Ways to go about a task. The attempts of a swarm take them in turn."""
    team: tuple[str, ...] = ()
    """For a lead, the agents that work for it."""
    budget: PositiveInt = 2_000_000
    """Tokens for one run. A lead's budget covers its team."""
    attempt_budget: PositiveInt = 300_000

    @property
    def account(self) -> Account:
        return Account(f"agent {self.name}", self.budget)
