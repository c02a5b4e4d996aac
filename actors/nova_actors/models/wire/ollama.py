"""Ollama's own chat protocol. Its OpenAI-style one cannot set the context size, and drops what does not fit."""

import json
from typing import ClassVar

from nova_actors.models.calls import AT_LIMIT, Message, Request, Usage
from nova_actors.models.spec import ENDPOINTS
from nova_actors.models.wire.protocol import Draft, Json, Protocol, arguments_of, present

MAX_WINDOW = 2**18
OLDEST_VERSION = (0, 12, 6)  # the first that can be told not to truncate


class Ollama(Protocol):
    path = "/api/chat"
    optional: ClassVar = {"tools": ("tools", "does not support tools"), "schema": ("format", "format")}
    _window = ENDPOINTS["ollama"].window

    def body(self, request: Request, stream: bool) -> Json:
        # It only grows: each change of size loads the model again.
        while self._window < min(request.input_bound // 2 + request.max_tokens, MAX_WINDOW):
            self._window *= 2
        system = [{"role": "system", "content": request.system}] if request.system else []
        options = present(temperature=request.temperature, stop=list(request.stop))
        return present(
            model=self.name,
            messages=[*system, *map(_message, request.messages)],
            options=options | {"num_ctx": self._window, "num_predict": request.max_tokens},
            tools=[{"type": "function", "function": vars(tool)} for tool in request.tools],
            format=None if request.tools else request.schema,  # a format would leave no way to call a tool
            stream=stream,
            truncate=False,
            shift=False,
        )

    def read(self, event: Json, draft: Draft) -> None:
        message = event.get("message") or {}
        draft.text += message.get("content") or ""
        for call in message.get("tool_calls") or []:
            function = call["function"]
            draft.add_to_call(len(draft.calls), name=function["name"], arguments=json.dumps(function["arguments"]))
        if event.get("done"):
            draft.finished, draft.cut = True, AT_LIMIT if event.get("done_reason") == "length" else ""
            if "eval_count" in event and "prompt_eval_count" in event:
                draft.usage = Usage(int(event["prompt_eval_count"]), int(event["eval_count"]))


def _message(message: Message) -> Json:
    calls = [{"function": {"name": call.name, "arguments": arguments_of(call)}} for call in message.calls]
    return present(
        role=message.role, content=message.text, tool_calls=calls, tool_name=message.answers and message.answers.name
    )
