"""Who makes a call."""

import dataclasses
from dataclasses import dataclass

from nova_actors.agents.definition import Agent
from nova_actors.journal.ledger import Account


@dataclass(frozen=True)
class Caller:
    """Who is asking, and so which ceilings apply beneath the run's."""

    agent: Agent | None = None
    accounts: tuple[Account, ...] = ()
    sampling: bool = False
    """Whether this is one of a swarm's attempts, which are meant to differ."""

    @property
    def name(self) -> str:
        return self.agent.name if self.agent else ""

    def under(self, *accounts: Account) -> "Caller":
        """An account that is entered twice keeps its outer ceilings, and is charged once."""
        named = {account.name: account for account in (*accounts, *self.accounts)}
        return dataclasses.replace(self, accounts=tuple(named.values()))
