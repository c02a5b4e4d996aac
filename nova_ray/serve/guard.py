"""What every request must pass before it reaches the app: its host, its origin, the token and the rate."""

import fnmatch
import hmac
import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")
CARD = "/.well-known/agent-card.json"
OPEN = re.compile(rf"/healthz|{re.escape(CARD)}|/|/welcome|/prototype|/assets/[\w.-]+|/api/sessions")
TOKEN_PROTOCOL = "bearer."  # a browser can set no header on a WebSocket but this one
PER_SECOND, BURST = 500, 2000
MAX_BODY_BYTES = 4 * 1024**2


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()  # as ASCII, which any text can be written in


def problem(status: int, message: str) -> Json:
    """In the shape that OpenAI's clients read."""
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    kind = "invalid_request_error" if status < 500 else "server_error"
    return Json({"error": {"message": message, "type": kind}}, status, headers)


@dataclass
class Bucket:
    room: float = BURST
    filled: float = field(default_factory=time.monotonic)

    def take(self) -> bool:
        now = time.monotonic()
        self.room, self.filled = min(self.room + (now - self.filled) * PER_SECOND, BURST), now
        self.room -= (taken := self.room >= 1)
        return taken


class Guard:
    def __init__(self, app: ASGIApp, tokens: Sequence[str], hosts: Sequence[str]) -> None:
        self._app, self._tokens, self._hosts = app, tokens, [host.lower() for host in (*LOOPBACK, *hosts)]
        self._buckets = {True: Bucket(), False: Bucket()}  # so that strangers cannot use up the user's

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (refusal := self._refusal(HTTPConnection(scope))):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await problem(*refusal)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        host, origin, is_user = request.headers.get("host", ""), request.headers.get("origin"), self._has_token(request)
        if not self._buckets[is_user].take():
            return 429, f"More than {PER_SECOND} requests a second. Slow down."
        # A probe of health comes by whichever address its sender has.
        if request.scope["path"] != "/healthz" and not any(
            fnmatch.fnmatchcase(_name(host), own) for own in self._hosts
        ):
            return 403, "This server does not go by that host name. See --allow-host."
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            return 403, "Pages from other origins may not use this server."
        if not (is_user or OPEN.fullmatch(request.scope["path"])):
            return 401, "Send the server's token, as in: Authorization: Bearer TOKEN"
        if (size := request.headers.get("content-length", "")).isdecimal() and int(size[:20]) > MAX_BODY_BYTES:
            return 413, "The request is larger than 4 MiB. Send less."
        return None

    def _has_token(self, request: HTTPConnection) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        offered = [given.strip()] * (scheme.lower() == "bearer")
        offered += [p.removeprefix(TOKEN_PROTOCOL) for p in request.scope.get("subprotocols", ())]
        return any(hmac.compare_digest(each.encode(), token.encode()) for each in offered for token in self._tokens)


def _name(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or "") * ("@" not in host and "/" not in host)
    except ValueError:
        return ""
