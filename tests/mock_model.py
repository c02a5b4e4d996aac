"""A loopback server that speaks OpenAI's chat protocol, answers from scripts and keeps its own meter."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Failure:
    status: int
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Text:
    content: str
    finish: str = "stop"
    usage: bool = True


class Script:
    """One model. `answer` takes the request's text and returns a str, a Text or a Failure."""

    def __init__(self, name, answer):
        self.spec = f"openai:{name}"
        self.answer = answer
        self.requests, self.prompts = [], []
        self.tokens = {"input": 0, "output": 0}
        self.lock = threading.Lock()

    @property
    def total(self):
        return sum(self.tokens.values())

    def respond(self, body):
        prompt = "\n".join(message["content"] for message in body["messages"])
        with self.lock:
            self.requests.append(body)
            self.prompts.append(prompt)
        answer = self.answer(prompt)
        if isinstance(answer, Failure):
            return (
                answer.status,
                answer.headers,
                {"error": {"message": "scripted", "type": answer.code, "code": answer.code}},
            )
        answer = Text(answer) if isinstance(answer, str) else answer
        read, written = len(prompt.encode()) // 4 + 8, min(len(answer.content) // 4 + 1, body["max_tokens"])
        with self.lock:
            self.tokens["input"] += read
            self.tokens["output"] += written
        message = {"role": "assistant", "content": answer.content}
        reply = {"id": "c", "object": "chat.completion", "created": 1, "model": body["model"]}
        reply["choices"] = [{"index": 0, "message": message, "finish_reason": answer.finish}]
        if answer.usage:
            reply["usage"] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return 200, {}, reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if script := self.server.scripts.get(body["model"]):
            status, headers, reply = script.respond(body)
        else:
            status, headers, reply = 404, {}, {"error": {"message": "No such model.", "code": "model_not_found"}}
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.scripts, self._numbers = {}, itertools.count()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def model(self, answer):
        name = f"mock-{next(self._numbers)}"
        self.scripts[name] = Script(name, answer if callable(answer) else lambda _: answer)
        return self.scripts[name]

    def handle_error(self, *_):
        """Clients hang up on purpose in these tests."""
