"""A loopback server that speaks each provider's protocol, answers from scripts and keeps its own meter."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests import mock_wire

KEY = "canary-api-key"
PROTOCOLS = {
    "/v1/chat/completions": mock_wire.openai,
    "/v1/messages": mock_wire.anthropic,
    "/api/chat": mock_wire.ollama,
}


@dataclass
class Failure:
    status: int
    code: str | None = None
    headers: dict = field(default_factory=dict)
    message: str = "scripted"
    charged: bool = False


@dataclass
class Text:
    content: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""
    at_limit: bool = False
    usage: bool = True
    broken: bool = False
    """The connection ends before the reply does."""
    tokens: int | None = None
    obeys_limit: bool = True


def texts_in(part):
    if isinstance(part, list):
        return [text for each in part for text in texts_in(each)]
    if isinstance(part, dict):
        return texts_in(part.get("content") or part.get("text"))
    return [part] if part else []


class Script:
    """One model. `answer` takes the request's text and returns a str, a Text or a Failure."""

    def __init__(self, spec, answer):
        self.spec, self.answer = spec, answer
        self.requests, self.prompts = [], []
        self.tokens = {"input": 0, "output": 0}
        self.lock = threading.Lock()

    @property
    def total(self):
        return sum(self.tokens.values())

    def respond(self, body):
        prompt = "\n".join(texts_in([body.get("system"), *body["messages"]]))
        with self.lock:
            self.requests.append(body)
            self.prompts.append(prompt)
        answer = self.answer(prompt)
        answer = Text(answer) if isinstance(answer, str) else answer
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or body["options"]["num_predict"]
        # The worst that a tokenizer does with other scripts: a token for every byte.
        read = 8 + (len(prompt) // 4 if prompt.isascii() else len(prompt.encode()))
        if isinstance(answer, Failure):
            read, written = (read, limit) if answer.charged else (0, 0)
        elif (written := answer.tokens or len(answer.content) // 4 + 1) > limit and answer.obeys_limit:
            answer, written = Text(**vars(answer) | {"at_limit": True}), limit
        with self.lock:
            self.tokens["input"] += read
            self.tokens["output"] += written
        return answer, read, written


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(200, "application/json", json.dumps({"version": self.server.ollama_version}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        script = self.server.scripts.get(body["model"])
        answer, *counts = (
            script.respond(body) if script else [Failure(404, "model_not_found", message="No such model.")]
        )
        if isinstance(answer, Failure):
            self._send(
                answer.status, "application/json", json.dumps(mock_wire.error(self.path, answer)), answer.headers
            )
        else:
            kind, pieces = PROTOCOLS[self.path](body, answer, *counts)
            whole = "".join(pieces)
            # A stream that is cut between two events looks like any other to HTTP.
            self._send(200, kind, ("".join(pieces[:2]) if len(pieces) > 2 else whole[:40]) if answer.broken else whole)

    def _send(self, status, kind, text, headers=()):
        fields = {"Content-Type": kind, "Content-Length": len(content := text.encode()), **dict(headers)}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.wfile.write(f"HTTP/1.1 {status} -\r\n{head}\r\n".encode() + content)


class MockServer(ThreadingHTTPServer):
    request_queue_size = 2048
    ollama_version = "0.40.0"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_BASE_URL": url,
            "OLLAMA_HOST": url.removeprefix("http://"),
        }
        self.env |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY, "OLLAMA_API_KEY": ""}
        self.scripts, self._numbers = {}, itertools.count()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def model(self, answer, provider="openai", name=None):
        """`answer` is one answer, a list of them to give in turn, or a function of the prompt."""
        name = name or f"mock-{next(self._numbers)}"
        turns = iter(answer) if isinstance(answer, list) else itertools.repeat(answer)
        self.scripts[name] = Script(f"{provider}:{name}", answer if callable(answer) else lambda _: next(turns))
        return self.scripts[name]

    def handle_error(self, *_):
        """Clients hang up on purpose in these tests."""
