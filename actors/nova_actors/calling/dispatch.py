"""Gets a run's call answered: from the cache, or through the meter, with retries and then fallbacks."""

import asyncio
import collections
import dataclasses
import functools
import random
from collections.abc import Callable

from nova_actors import metrics
from nova_actors.budget.book import Book
from nova_actors.budget.caller import Caller
from nova_actors.budget.meter import Hold, Meter
from nova_actors.calling.breaker import Breaker
from nova_actors.calling.cache import Cache
from nova_actors.calling.gateways import Gateways
from nova_actors.calling.router import Router
from nova_actors.errors import ActorLost, ModelError
from nova_actors.journal.recorder import Recorder
from nova_actors.journal.store import Store
from nova_actors.models.calls import AT_LIMIT, Answer, Reply, Request
from nova_actors.models.prices import Price, list_price
from nova_actors.models.settings import CLASSES, ModelSettings
from nova_actors.models.spec import ModelSpec
from nova_actors.remote import Remote

MAX_WAIT_SECONDS = 60
COOLDOWN = 20  # an open breaker waits this many times the backoff
GRACE_SECONDS = 2  # a call that is no longer wanted gets this long to report what it cost


class Traffic:
    """What all the runs of one owner share."""

    def __init__(self, store: Store, gateways: list[Remote]) -> None:
        self.gateway, self.gateways, self._store = gateways[0], Gateways(gateways), store
        self.breakers: dict[tuple[str, str], Breaker] = collections.defaultdict(Breaker)
        self.turns: dict[str, asyncio.Semaphore] = {}
        self.list_price = functools.cache(list_price)

    @functools.cached_property
    def book(self) -> Book:
        return Book(self._store)

    @functools.cached_property
    def cache(self) -> Cache:
        return Cache(self.book.database, self.gateway)


@dataclasses.dataclass(frozen=True)
class Call:
    key: str
    caller: Caller
    request: Request
    stream: str | None
    keep: Callable[[Reply], None]
    """Journals a reply. It is called with the settlement, so that a reply that is paid for is never lost."""


class Dispatcher:
    def __init__(self, recorder: Recorder, run_id: str, traffic: Traffic, settings: ModelSettings) -> None:
        self._recorder, self._run_id, self._traffic, self._settings = recorder, run_id, traffic, settings
        self._meter = Meter(recorder, run_id, traffic.book, settings)
        run = recorder.progress.settings
        self._project = run["project"]
        self.router = Router(traffic.book.database, self._project, settings, run["model"], run["pinned"])
        self._overrunning: set[ModelSpec] = set()

    async def ask(self, call: Call) -> None:
        wanted = call.request.model or (call.caller.agent.model_class if call.caller.agent else "standard")
        model = self.router.first_of(wanted) if wanted in CLASSES else str(ModelSpec.parse(wanted))
        self._settings.check_allowed(ModelSpec.parse(model))
        fetch = functools.partial(self._with_fallbacks, call, model)
        if not call.request.cache or call.caller.sampling:
            await fetch()
        elif (reply := await self._traffic.cache.get(self._project, self._run_id, model, call.request, fetch)).cached:
            call.keep(reply)
            await self._recorder.commit()

    async def _with_fallbacks(self, call: Call, first: str) -> Reply:
        models = [ModelSpec.parse(model) for model in dict.fromkeys([first, *self._settings.fallbacks])]
        errors: list[ModelError] = []
        for model in models:
            try:
                return await self._with_retries(call, model, patient=model is models[-1])
            except ModelError as error:
                errors.append(error)
        raise type(errors[0])(" Then: ".join(map(str, errors)))

    async def _with_retries(self, call: Call, model: ModelSpec, *, patient: bool) -> Reply:
        """A `patient` call has no other model to turn to, so it waits out an open breaker."""
        settings, traffic = self._settings, self._traffic
        settings.check_allowed(model)
        breaker, cooldown = traffic.breakers[self._project, model.provider], COOLDOWN * settings.backoff
        turns = traffic.turns.setdefault(model.provider, asyncio.Semaphore(model.concurrency))
        for tries in range(1, settings.tries + 1):
            async with turns:
                if not await breaker.admits(cooldown, patient=patient):
                    down = ModelError(f"Calls to {model.provider} are held back after failures. {breaker.last_error}")
                    answer = Answer(None, error=down, retry_after=0 if patient else None)
                else:
                    answer = await self._try(call, model)
                    breaker.record(answer.error if answer.outage else None, cooldown)
            if answer.reply:
                return answer.reply
            if answer.retry_after is None or tries == settings.tries:
                break
            jitter = random.uniform(0, settings.backoff * 2**tries)
            await asyncio.sleep(min(answer.retry_after + jitter, MAX_WAIT_SECONDS))
        assert answer.error
        raise answer.error

    async def _try(self, call: Call, model: ModelSpec) -> Answer:
        if model in self._overrunning:
            raise ModelError(f"The server of {model} ignored the limit on its reply, so no budget can hold it.")
        try:  # before reserving, since what fails here has cost nothing
            line = await self._traffic.gateways.ready_for(model, streams=bool(call.stream))
        except ActorLost as error:
            return _gateway_lost(error)
        hold = await self._meter.reserve(call.key, call.caller, model, self._price(model), call.request)
        request = dataclasses.replace(call.request, max_tokens=hold.max_tokens)
        prompted = str(model) in self._settings.prompted_tools
        sending = asyncio.create_task(self._traffic.gateways.send(line, model, request, call.stream, prompted))
        try:
            await asyncio.wait([sending])
        except asyncio.CancelledError:
            await asyncio.wait([sending], timeout=GRACE_SECONDS)
            raise
        finally:
            answer = self._settle(call, model, hold, _answer_of(sending))
        await self._recorder.commit()
        if _starved(hold, answer):
            assert hold.shortfall
            raise hold.shortfall
        return answer

    def _settle(self, call: Call, model: ModelSpec, hold: Hold, answer: Answer) -> Answer:
        self._meter.settle(hold, answer.usage)
        for direction in ("input", "output") if answer.usage else ():
            tags = {"agent": call.caller.name, "model": str(model), "direction": direction}
            metrics.count("tokens", getattr(answer.usage, direction), **tags)
        if answer.reply and not _starved(hold, answer):
            call.keep(answer.reply)
        if answer.usage and answer.usage.output > hold.max_tokens + 8:
            self._overrunning.add(model)
        return answer

    def _price(self, model: ModelSpec) -> Price | None:
        if own := self._settings.prices.get(str(model)):
            surcharge = 0.25 * (model.provider == "anthropic")
            return Price(own.input * 1000, own.output * 1000, surcharge=surcharge * own.input * 1000)
        return self._traffic.list_price(model)


def _starved(hold: Hold, answer: Answer) -> bool:
    """Whether the reply was cut off by the end of a budget. After a top-up it is asked for again."""
    return bool(hold.shortfall and answer.reply and answer.reply.cut == AT_LIMIT)


def _gateway_lost(error: ActorLost) -> Answer:
    return Answer(None, error=ModelError(str(error)), retry_after=1)  # Ray starts it again


def _answer_of(sending: asyncio.Task[Answer]) -> Answer:
    if sending.cancel():
        return Answer(None)
    try:
        return sending.result()
    except ActorLost as error:
        return _gateway_lost(error)
    except Exception as error:
        return Answer(None, error=error)
