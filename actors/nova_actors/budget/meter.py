"""Makes a run's model calls within its budget: reserve in the journal, send, settle."""

import asyncio
import dataclasses
import random
from collections.abc import Sequence

from nova_actors.budget.ledger import RUN, Account
from nova_actors.errors import ActorLost, Halt, OverLimit
from nova_actors.journal.recorder import Recorder
from nova_actors.models.calls import FREE, Answer, Reply, Request, Usage
from nova_actors.models.spec import ModelSpec
from nova_actors.remote import Remote

TRIES = 4
MAX_WAIT_SECONDS = 60
GRACE_SECONDS = 2  # a call that is no longer wanted gets this long to report what it cost


class Meter:
    def __init__(self, recorder: Recorder, gateway: Remote) -> None:
        self._recorder, self._gateway = recorder, gateway
        self._ledger = recorder.progress.ledger
        self._settled = asyncio.Event()
        self._turns: dict[ModelSpec, asyncio.Semaphore] = {}
        self._opened: set[ModelSpec] = set()
        for call in list(self._ledger.open):  # in flight when the last owner died
            self._settle(call, None)

    async def ask(self, key: str, accounts: Sequence[Account], model: ModelSpec, request: Request) -> None:
        """Journal the model's reply as the effect `key`."""
        accounts = [Account(RUN, self._recorder.progress.settings["budget"]), *accounts]
        if model not in self._opened:
            await self._gateway.call("open", model)
            self._opened.add(model)
        for tries in range(1, TRIES + 1):
            async with self._turns.setdefault(model, asyncio.Semaphore(model.concurrency)):
                await self._reserve(key, accounts, model, request)
                answer = await self._send(key, model, request)
            await self._recorder.commit()
            if not answer.error:
                return
            if answer.retry_after is None or tries == TRIES:
                raise answer.error
            await asyncio.sleep(min(answer.retry_after + random.uniform(0, 2**tries / 4), MAX_WAIT_SECONDS))

    async def _reserve(self, key: str, accounts: Sequence[Account], model: ModelSpec, request: Request) -> None:
        needed = request.input_bound + request.max_tokens
        while any(self._ledger.free(account) < needed for account in accounts):
            for account in accounts:
                if (left := self._ledger.left(account)) < needed:
                    shortfall = (
                        f"has {max(left, 0):,} of {account.limit:,} tokens left, and a call may need {needed:,}."
                    )
                    if account.name == RUN:
                        raise Halt("out_of_budget", f"The run {shortfall}")
                    raise OverLimit(f"The budget of {account.name} {shortfall}")
            self._settled.clear()
            await self._settled.wait()  # it will fit if the calls in flight cost less than they reserved
        bounds = {"input": request.input_bound, "output": request.max_tokens}
        self._recorder.write("reserve", key, {"accounts": [a.name for a in accounts], "model": str(model), **bounds})
        try:
            await self._recorder.commit()
        except BaseException:
            self._settle(key, FREE)
            raise

    async def _send(self, key: str, model: ModelSpec, request: Request) -> Answer:
        sending = asyncio.create_task(self._gateway.call("send", model, request))
        try:
            await asyncio.wait([sending])
        except asyncio.CancelledError:
            await asyncio.wait([sending], timeout=GRACE_SECONDS)
            raise
        finally:
            answer = _answer_of(sending)
            self._settle(key, answer.usage)
            if answer.reply:
                self._record(key, request, answer.reply)
        return answer

    def _settle(self, key: str, usage: Usage | None) -> None:
        self._recorder.write("settle", key, usage and dataclasses.asdict(usage))
        self._settled.set()

    def _record(self, key: str, request: Request, reply: Reply) -> None:
        text = reply.text.encode(errors="replace").decode()
        self._recorder.write("request", key, dataclasses.asdict(request))
        self._recorder.write("effect", key, {"text": text, "complete": reply.complete})


def _answer_of(sending: asyncio.Task[Answer]) -> Answer:
    if sending.cancel():
        return Answer(None)
    try:
        return sending.result()
    except Exception as error:
        return Answer(None, error=error, retry_after=0 if isinstance(error, ActorLost) else None)
