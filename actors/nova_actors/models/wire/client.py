"""One try at one model over HTTP, and what its outcome means for the budget and for retries."""

import contextlib
import dataclasses
import email.utils
import json
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping

import aiohttp

from nova_actors.errors import ModelError, ModelUnavailable
from nova_actors.models.calls import FREE, Answer, Reply, Request, ToolCall
from nova_actors.models.reach import proxy_for
from nova_actors.models.wire.prompted import describe_schema, describe_tools, read_tool_reply
from nova_actors.models.wire.protocol import Draft, Json, Protocol

TIMEOUT = aiohttp.ClientTimeout(total=3600, sock_connect=15, sock_read=600)
MAX_RESPONSE_BYTES = 64 * 1024**2
OUT_OF_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_error|spend_limit|API usage limits")
UNSUPPORTED = re.compile(r"(?i)support|unknown|unrecognized|not (allowed|permitted|available)|requires|enable")
UNSENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
# Statuses that say the request was turned away unread. After any other failure it may have been paid for.
TURNED_AWAY = (429, 503, 529)

Listener = Callable[[str], None]


class Refused(Exception):
    def __init__(self, status: int, said: str, headers: Mapping[str, str]) -> None:
        self.status, self.said, self.headers = status, said, headers


class Client:
    def __init__(self, label: str, protocol: Protocol, session: aiohttp.ClientSession, *, local: bool = False) -> None:
        self._label, self._protocol, self._session, self._local = label, protocol, session, local
        self._proxy = proxy_for(protocol.url)

    async def send(self, request: Request, listener: Listener | None, prompted_tools: bool) -> Answer:
        if request.prefill and not self._local:
            request = dataclasses.replace(request, prefill="", stop=())
        request = describe_schema(request, self._local)
        without: set[str] = set()
        while True:
            without |= self._protocol.lacks
            prompted = bool(request.tools) and (prompted_tools or "tools" in without)
            body = self._body(
                describe_tools(request, self._local) if prompted else request, without, stream=bool(listener)
            )
            try:
                draft = await self._exchange(body, None if prompted else listener)
            except Refused as refusal:
                if not self._do_without(refusal, body, without):
                    return self._refused(refusal)
            except UNSENT as error:
                absent = ModelUnavailable(f"Cannot reach {self._label}: {self._clean(str(error))}. Check its server.")
                return Answer(FREE, error=absent, retry_after=0, outage=True)
            except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError, AttributeError) as error:
                failure = self._failed(f"its reply was cut off or malformed ({type(error).__name__}: {error})")
                return Answer(None, error=failure, retry_after=0, outage=True)
            else:
                return Answer(draft.usage, self._reply(request, draft, prompted))

    def _body(self, request: Request, without: set[str], *, stream: bool) -> Json:
        body = self._protocol.body(request, stream)
        for feature, (field, _) in self._protocol.optional.items():
            if feature in without:
                body.pop(field, None)
        return body

    def _do_without(self, refusal: Refused, body: Json, without: set[str]) -> bool:
        """A refusal is free, so one that names an optional feature is followed by a request without it."""
        for feature, (field, pattern) in self._protocol.optional.items():
            if refusal.status in (400, 422) and field in body and re.search(pattern, refusal.said, re.IGNORECASE):
                if UNSUPPORTED.search(refusal.said):
                    self._protocol.lacks.add(feature)
                    return True
                if feature == "schema":  # this one is beyond the server. The prompt states it all the same
                    without.add(feature)
                    return True
        return False

    async def _exchange(self, body: Json, listener: Listener | None) -> Draft:
        protocol, draft = self._protocol, Draft()
        posted = self._session.post(
            protocol.url + protocol.path,
            json=body,
            headers=protocol.headers(),
            proxy=self._proxy,
            timeout=TIMEOUT,
            allow_redirects=False,  # the prompt goes only where the user said
        )
        async with posted as response:
            if response.status != 200:
                raise Refused(
                    response.status, (await response.content.read(4096)).decode(errors="replace"), response.headers
                )
            async for event in _events(response, bool(body.get("stream"))):
                if problem := event.get("error"):
                    raise ValueError(problem)
                protocol.read(event, draft)
                if listener:
                    listener(self._clean(draft.text))
        if not draft.finished:
            raise ValueError("it ended before the model did")
        if (usage := draft.usage) and (min(vars(usage).values()) < 0 or usage.cache_read > usage.input):
            draft.usage = None
        return draft

    def _reply(self, request: Request, draft: Draft, prompted: bool) -> Reply:
        text = self._clean(draft.text if draft.text.startswith(request.prefill) else request.prefill + draft.text)
        calls = (
            ToolCall(c["id"], self._clean(c["name"]), self._clean(c["arguments"]) or "{}") for c in draft.calls.values()
        )
        reply = Reply(text, draft.cut, tuple(calls), self._label)
        reply = read_tool_reply(reply) if prompted else reply
        # A result names its call by id, which some protocols do not give.
        named = (
            dataclasses.replace(c, id=c.id or f"call{len(request.messages):03}{n:02}")
            for n, c in enumerate(reply.calls)
        )
        return dataclasses.replace(reply, calls=tuple(named))

    def _refused(self, refusal: Refused) -> Answer:
        status, said = refusal.status, self._clean(_message_in(refusal.said))[:400]
        if status in (401, 403):  # not in the provider's words, which often quote a part of the key
            return Answer(FREE, error=ModelUnavailable(f"{self._label} refused the API key ({status}). Check the key."))
        if status == 402 or (status < 500 and OUT_OF_CREDIT.search(refusal.said)):
            return Answer(FREE, error=ModelUnavailable(f"{self._label} is not available: {said} Add credit there."))
        if status == 404 or status < 400:
            advice = "Check its name and the server's URL."
            return Answer(FREE, error=ModelUnavailable(f"{self._label} is not available ({status}): {said} {advice}"))
        failure = self._failed(f"{said} ({status})")
        if status < 500 and status not in (408, 409, 429):
            return Answer(FREE, error=failure)
        usage = FREE if status in TURNED_AWAY else None
        return Answer(usage, error=failure, retry_after=_retry_after(refusal.headers), outage=status != 429)

    def _failed(self, cause: str) -> ModelError:
        return ModelError(f"The call to {self._label} failed: {self._clean(cause)[:500]}")

    def _clean(self, text: str) -> str:
        """Storable, and without the key. Servers that need no key are given words like `none` or `ollama`."""
        text = text.encode(errors="replace").decode()
        return text.replace(self._protocol.key, "[key]") if len(self._protocol.key) >= 12 else text


async def _events(response: aiohttp.ClientResponse, streamed: bool) -> AsyncIterator[Json]:
    """Server-sent events, lines of JSON, or one whole document."""
    by_line = response.content_type != "application/json" and (streamed or response.content_type != "text/plain")
    pending, size = bytearray(), 0
    async for chunk in response.content.iter_any():
        pending += chunk
        if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
            raise ValueError("it is over 64 MiB")
        if by_line and b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                if (data := line.removeprefix(b"data:").strip()).startswith(b"{"):
                    yield json.loads(data)
    if not by_line or (pending := pending.removeprefix(b"data:").strip()).startswith(b"{"):
        yield json.loads(pending)


def _message_in(said: str) -> str:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        error = json.loads(said)["error"]
        return error if isinstance(error, str) else str(error["message"])
    return " ".join(said.split())


def _retry_after(headers: Mapping[str, str]) -> float:
    with contextlib.suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with contextlib.suppress(KeyError, ValueError):
        return max(0, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0
