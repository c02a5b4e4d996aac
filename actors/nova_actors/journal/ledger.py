"""What a run has spent and has reserved, by account."""

from dataclasses import dataclass, field
from typing import Any

RUN = "the run"
UNCAPPED = 2**62
UNITS = ("tokens", "cost")


@dataclass(frozen=True)
class Account:
    """Ceilings on the shared pool. A call is charged to every account above it."""

    name: str
    tokens: int | None
    cost: int | None = None
    """In billionths of a US dollar."""


@dataclass
class Ledger:
    input: int = 0
    output: int = 0
    cost: int = 0
    unconfirmed: int = 0
    """The tokens that no provider reported: calls charged at their whole reservation."""
    unpriced: int = 0
    """The tokens of models with no known price, which `cost` leaves out."""
    calls: int = 0
    spent: dict[str, dict[str, int]] = field(default_factory=dict)
    """By account, then by unit."""
    held: dict[str, dict[str, int]] = field(default_factory=dict)
    open: dict[str, dict[str, Any]] = field(default_factory=dict)

    def reserve(self, call: str, reservation: dict[str, Any]) -> None:
        self.open[call] = reservation
        _add(self.held, reservation["accounts"], reservation, 1)

    def settle(self, call: str, usage: dict[str, Any] | None) -> None:
        reservation = self.open.pop(call)
        charged = usage or reservation
        tokens = charged["input"] + charged["output"]
        self.calls += 1
        self.input += charged["input"]
        self.output += charged["output"]
        self.cost += charged["cost"] or 0
        self.unconfirmed += 0 if usage else tokens
        self.unpriced += tokens if charged["cost"] is None else 0
        _add(self.held, reservation["accounts"], reservation, -1)
        _add(self.spent, reservation["accounts"], charged, 1)

    def tokens(self, account: str = RUN) -> int:
        return self.spent.get(account, {}).get("tokens", 0)


def _add(totals: dict[str, dict[str, int]], accounts: list[str], amount: dict[str, Any], sign: int) -> None:
    for account in accounts:
        total = totals.setdefault(account, dict.fromkeys(UNITS, 0))
        total["tokens"] += sign * (amount["input"] + amount["output"])
        total["cost"] += sign * (amount["cost"] or 0)
        if sign < 0 and not total["tokens"]:
            del totals[account]
