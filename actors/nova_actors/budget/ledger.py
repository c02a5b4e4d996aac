"""What a run has spent and has reserved, by account."""

from dataclasses import dataclass, field
from typing import Any

RUN = "run"


@dataclass(frozen=True)
class Account:
    """A ceiling on the shared pool. A call is charged to every account above it."""

    name: str
    limit: int


@dataclass
class Ledger:
    input: int = 0
    output: int = 0
    unconfirmed: int = 0
    """The part of the total that no provider reported: calls charged at their whole reservation."""
    calls: int = 0
    spent: dict[str, int] = field(default_factory=dict)
    held: dict[str, int] = field(default_factory=dict)
    open: dict[str, dict[str, Any]] = field(default_factory=dict)

    def reserve(self, call: str, reservation: dict[str, Any]) -> None:
        self.open[call] = reservation
        for account in reservation["accounts"]:
            self.held[account] = self.held.get(account, 0) + reservation["input"] + reservation["output"]

    def settle(self, call: str, usage: dict[str, int] | None) -> None:
        reservation = self.open.pop(call)
        reserved = reservation["input"] + reservation["output"]
        charged = usage or reservation
        self.calls += 1
        self.input += charged["input"]
        self.output += charged["output"]
        self.unconfirmed += 0 if usage else reserved
        for account in reservation["accounts"]:
            self.held[account] -= reserved
            self.spent[account] = self.spent.get(account, 0) + charged["input"] + charged["output"]

    def left(self, account: Account) -> int:
        return account.limit - self.spent.get(account.name, 0)

    def free(self, account: Account) -> int:
        return self.left(account) - self.held.get(account.name, 0)
