"""OpenAI's chat completions, as OpenAI, compatible servers and llama.cpp speak them."""

import json
import re
from typing import ClassVar

from nova_actors.models.calls import AT_LIMIT, Message, Request, Usage
from nova_actors.models.spec import ENDPOINTS
from nova_actors.models.wire.protocol import Draft, Json, Protocol, present
from nova_actors.models.wire.schemas import strict

FINISHED = ("stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence")


class OpenAI(Protocol):
    path = "/chat/completions"
    optional: ClassVar = {
        "max_tokens": ("max_tokens", "max_completion_tokens"),
        "temperature": ("temperature", "temperature"),
        "stop": ("stop", r"\bstop\b"),
        "usage": ("stream_options", "stream_options"),
        "schema": ("response_format", "response_format|json_schema"),
        "tools": ("tools", r"(?s)(?=.*\b(tool|function))(?=.*(support|enable|requires|unknown|unrecognized))"),
    }

    def body(self, request: Request, stream: bool) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        # Reasoning models refuse `max_tokens`, while some other servers silently ignore its newer name.
        newer = (
            "max_tokens" in self.lacks
            or self.url == ENDPOINTS["openai"].default_url
            or re.match(r"o\d|gpt-[5-9]", self.name)
        )
        return present(
            model=self.name,
            messages=[*system, *map(_message, request.messages)],
            temperature=request.temperature,
            stop=list(request.stop),
            tools=[{"type": "function", "function": vars(tool)} for tool in request.tools],
            response_format=request.schema and _format(request.schema),
            stream=stream or None,
            stream_options={"include_usage": True} if stream else None,
        ) | {"max_completion_tokens" if newer else "max_tokens": request.max_tokens}

    def read(self, event: Json, draft: Draft) -> None:
        for choice in event.get("choices") or []:
            part = choice.get("delta") or choice.get("message") or {}
            draft.text += part.get("content") or ""
            for place, call in enumerate(part.get("tool_calls") or []):
                function = call.get("function") or {}
                arguments = function.get("arguments")
                arguments = json.dumps(arguments) if isinstance(arguments, dict) else arguments
                draft.add_to_call(
                    call.get("index", place), id=call.get("id"), name=function.get("name"), arguments=arguments
                )
            draft.finished |= bool(choice.get("finish_reason") or "delta" not in choice)
            if (reason := choice.get("finish_reason")) and reason.lower() not in FINISHED:
                draft.cut = AT_LIMIT if reason == "length" else f"it stopped with {reason}"
            if part.get("refusal"):
                draft.cut = "the model refused"
        if (usage := event.get("usage")) and usage.get("prompt_tokens") and usage.get("completion_tokens") is not None:
            read = int(usage["prompt_tokens"])
            # Some servers count reasoning in the total only.
            written = max(int(usage["completion_tokens"]), int(usage.get("total_tokens") or 0) - read)
            draft.usage = Usage(
                read, written, int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
            )


class LlamaCpp(OpenAI):
    optional: ClassVar = {}

    def body(self, request: Request, stream: bool) -> Json:
        body = super().body(request, stream)
        if request.prefill:
            body["messages"].append({"role": "assistant", "content": request.prefill})
        if request.banned:
            body["logit_bias"] = [[token, False] for token in request.banned]
        if request.schema:
            del body["response_format"]
            # With free white space, a small model can spend all its tokens on blanks.
            layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
            body["grammar"] = f"%llguidance {{}}\nstart: %json {json.dumps(request.schema | {'x-guidance': layout})}"
        return body


def _message(message: Message) -> Json:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in message.calls
    ]
    return present(
        role=message.role, content=message.text, tool_calls=calls, tool_call_id=message.answers and message.answers.id
    )


def _format(schema: Json) -> Json:
    exact = strict(schema)
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": exact or schema, "strict": bool(exact)}}
