"""Admits a run's calls within every budget and rate limit above them: reserve, then settle."""

import asyncio
import bisect
import collections
import contextlib
import functools
import math
import sqlite3
import sys
import time
from dataclasses import dataclass

from nova_actors.agents.definition import Agent
from nova_actors.budget.book import Book, Entry, day_of
from nova_actors.budget.caller import Caller
from nova_actors.errors import Halt, OverLimit, UsageError
from nova_actors.journal.ledger import RUN, UNITS, Account
from nova_actors.journal.recorder import Recorder
from nova_actors.models.calls import FREE, Request, Usage
from nova_actors.models.prices import Price, format_cost, to_nanos
from nova_actors.models.settings import ModelSettings, Rates
from nova_actors.models.spec import ModelSpec

POLL_SECONDS = 0.05  # for what other processes settle, and for time to pass
SMALLEST_REPLY = 256
LEVELS = {"critical": 0.9, "warning": 0.75}


@dataclass(frozen=True)
class Room:
    """One ceiling, in one unit."""

    owner: str
    unit: str
    limit: int
    spent: int
    held: int

    def show(self, amount: int) -> str:
        return format_cost(amount) if self.unit == "cost" else f"{amount:,}"

    def share(self, amount: int) -> str:
        return f"{self.show(amount)} of {self.show(self.limit)}{' tokens' * (self.unit == 'tokens')}"

    def stop(self, needed: int) -> BaseException:
        left = self.share(max(self.limit - self.spent, 0))
        reason = f"The budget of {self.owner} has {left} left, and a call may need {self.show(needed)}."
        return Halt("out_of_budget", reason) if self.owner.startswith("the ") else OverLimit(reason)


@dataclass(frozen=True)
class Hold:
    key: str
    caller: Caller
    price: Price | None
    max_tokens: int
    entry: Entry
    shortfall: BaseException | None
    """If `max_tokens` was lowered to fit a budget: what to raise should the reply need more."""


class Meter:
    def __init__(self, recorder: Recorder, run_id: str, book: Book, settings: ModelSettings) -> None:
        self._recorder, self._run_id, self._book, self._settings = recorder, run_id, book, settings
        self._ledger = recorder.progress.ledger
        self._project = recorder.progress.settings["project"]
        self._settled = asyncio.Event()
        self._queues: dict[object, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self._longest_reply = 0
        self._hidden_input: dict[str, int] = collections.defaultdict(int)  # by model: what its server adds
        periods = (settings.daily_tokens, settings.daily_cost), (settings.monthly_tokens, settings.monthly_cost)
        names = "the project for today", "the project for this month"
        self._periods = [
            Account(name, tokens, to_nanos(cost)) for name, (tokens, cost) in zip(names, periods, strict=True)
        ]
        self._project_is_capped = any(account.tokens or account.cost for account in self._periods)
        book.abandon(run_id)

    async def reserve(self, key: str, caller: Caller, model: ModelSpec, price: Price | None, request: Request) -> Hold:
        """Wait until the call fits, and journal its reservation."""
        read = request.input_bound + self._hidden_input[str(model)]
        async with self._queues[caller.name, model.provider]:  # in turn, so that only one waiter wakes
            while not (hold := self._try_reserve(key, caller, model, price, read, request.max_tokens)):
                self._settled.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await self._settled.wait()
        try:
            await self._recorder.commit()
        except BaseException:
            self.settle(hold, FREE)
            raise
        return hold

    def settle(self, hold: Hold, usage: Usage | None) -> None:
        charged = usage and {"input": usage.input, "output": usage.output, "cost": hold.price and hold.price.of(usage)}
        self._recorder.write("settle", hold.key, charged)
        self._settled.set()
        if usage:
            self._longest_reply = max(self._longest_reply, usage.output)
            self._hidden_input[hold.entry.reserved["model"]] += 2 * max(usage.input - hold.entry.reserved["input"], 0)
        with contextlib.suppress(sqlite3.OperationalError), self._transaction():  # else it stays as reserved
            self._book.settle(hold.entry, charged)
            self._warn(hold.caller)

    def _transaction(self) -> contextlib.AbstractContextManager[None]:
        self._book.database.sync(self._project_is_capped)
        return self._book.database.transaction()

    def _try_reserve(
        self, key: str, caller: Caller, model: ModelSpec, price: Price | None, read: int, most: int
    ) -> Hold | None:
        def need(room: Room, written: int) -> int:
            if room.unit == "tokens":
                return read + written
            if not price:
                raise UsageError(
                    f"{model} has no known price, and {room.owner} has a cap in money. Set it under [prices]."
                )
            return price.bound(read, written)

        self._recorder.check_room()
        with self._transaction():
            now, shortfall = time.time(), None
            rooms = self._rooms(caller, now)
            if tight := [room for room in rooms if room.spent + room.held + need(room, most) > room.limit]:
                # A call may be given less than it asked for, but no less than replies have needed so far.
                least = min(most, self._longest_reply or SMALLEST_REPLY)
                for room in tight:
                    if room.spent + need(room, least) > room.limit:
                        raise room.stop(need(room, least))
                if any(room.held for room in tight):
                    return None  # it may fit whole once the calls in flight have settled
                shortfall = tight[0].stop(need(tight[0], most))
                most = min(
                    bisect.bisect(range(most + 1), room.limit - room.spent, key=functools.partial(need, room)) - 1
                    for room in tight
                )
            if not self._within_rates(caller, model, now, read + most):
                return None
            accounts = [RUN, *(account.name for account in caller.accounts)]
            reservation = {
                "accounts": accounts,
                "agent": caller.name,
                "model": str(model),
                "input": read,
                "output": most,
            }
            reservation["cost"] = price and price.bound(read, most)
            entry = self._book.enter(self._project, self._run_id, reservation, now)
        self._recorder.write("reserve", key, reservation)
        return Hold(key, caller, price, most, entry, shortfall)

    def _rooms(self, caller: Caller, now: float) -> list[Room]:
        settings, ledger = self._recorder.progress.settings, self._ledger
        own = [Account(RUN, settings["budget"], to_nanos(settings.get("max_cost"))), *caller.accounts]
        used = [(account, ledger.spent.get(account.name, {}), ledger.held.get(account.name, {})) for account in own]
        for account, period in zip(self._periods, (day := day_of(now), day[:7]), strict=True):
            if account.tokens or account.cost:
                total, held = self._book.total(self._project, period), self._book.held(self._project, period)
                used.append((account, {unit: total[unit] - held[unit] for unit in UNITS}, held))
        return [
            Room(account.name, unit, limit, spent.get(unit, 0), held.get(unit, 0))
            for account, spent, held in used
            for unit in UNITS
            if (limit := getattr(account, unit)) is not None
        ]

    def _within_rates(self, caller: Caller, model: ModelSpec, now: float, tokens: int) -> bool:
        limits: list[tuple[Rates | Agent | None, dict[str, str]]] = [
            (self._settings.rates_of(model), {"provider": model.provider}),
            (caller.agent, {"agent": caller.name, "project": self._project}),
        ]
        for rates, where in limits:
            if rates and (rates.requests_per_minute or rates.tokens_per_minute):
                requests, used = self._book.last_minute(now, **where)
                # The bound is generous, so a call whose bound is above a whole minute's tokens goes alone.
                crowded = used and used + tokens > (rates.tokens_per_minute or math.inf)
                if crowded or requests >= (rates.requests_per_minute or math.inf):
                    return False
        return True

    def _warn(self, caller: Caller) -> None:
        for room in self._rooms(caller, time.time()):
            level = next((level for level, share in LEVELS.items() if room.spent >= share * room.limit), None)
            name = f"budget of {room.owner} in {room.unit}"
            note = {"level": level, "limit": room.limit}
            if level and not room.owner.startswith("attempt") and self._recorder.progress.notes.get(name) != note:
                self._recorder.write("note", name, note)
                used = room.share(room.spent)
                print(f"Budget {level} in run {self._run_id}: {room.owner} has used {used}.", file=sys.stderr)
