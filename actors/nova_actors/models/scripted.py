"""A model for tests, which answers as it is told to."""

import json
import secrets
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from pydantic_core import to_json


@dataclass(frozen=True)
class ToolUse:
    """A scripted reply that calls a tool."""

    name: str
    arguments: dict[str, Any]


class ScriptedModel:
    """Pass one as `model=`. It runs in your process, so it can record and assert.

    `replies` are given in turn, or made by a function of the last message. A reply is text, a
    `ToolUse`, or any value, which is sent as JSON. Four characters count as one token.
    """

    def __init__(self, replies: Iterable[object] | Callable[[str], object]) -> None:
        self.prompts: list[str] = []
        """The last message of each call."""
        remaining = iter([replies] if isinstance(replies, str) else () if callable(replies) else replies)
        self._reply = replies if callable(replies) else lambda _: next(remaining)
        self._token, self._lock = secrets.token_hex(8), threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __str__(self) -> str:
        return f"scripted:{self._server.server_port}-{self._token}"

    def _answer(self, path: str, body: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        if not path.startswith(f"/{self._token}/"):
            return 404, {"error": "no such model"}
        try:
            with self._lock:
                self.prompts.append(prompt := body["messages"][-1]["content"])
                reply = self._reply(prompt)
        except Exception as error:
            return 418, {"error": "the script has no replies left" if isinstance(error, StopIteration) else repr(error)}
        message: dict[str, Any] = {"content": reply if isinstance(reply, str) else to_json(reply).decode()}
        written = len(message["content"]) // 4 + 1
        if isinstance(reply, ToolUse):
            message = {"tool_calls": [{"function": {"name": reply.name, "arguments": json.dumps(reply.arguments)}}]}
        read = sum(len(each["content"]) for each in body["messages"]) // 4 + 1
        choice = {"message": message, "finish_reason": "length" if written > body["max_tokens"] else "stop"}
        usage = {"prompt_tokens": read, "completion_tokens": min(written, body["max_tokens"])}
        return 200, {"choices": [choice], "usage": usage}

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    model: ScriptedModel


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = self.server.model._answer(self.path, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: Any) -> None:
        pass
