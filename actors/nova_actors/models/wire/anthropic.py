"""Anthropic's messages protocol."""

import itertools
import json
from typing import ClassVar

from nova_actors.models.calls import AT_LIMIT, Message, Request, Usage
from nova_actors.models.wire.protocol import Draft, Json, Protocol, arguments_of, present
from nova_actors.models.wire.schemas import strict

VERSION = "2026-10-21"  # refuses `temperature`, so none is sent
FINISHED = ("end_turn", "stop_sequence", "tool_use")
CACHED = {"type": "ephemeral"}


class Anthropic(Protocol):
    path = "/v1/messages"
    optional: ClassVar = {"schema": ("output_config", "output_config|output format|schema")}

    def headers(self) -> dict[str, str]:
        return super().headers() | {"anthropic-version": VERSION} | ({"x-api-key": self.key} if self.key else {})

    def body(self, request: Request, stream: bool) -> Json:
        turns = itertools.groupby(
            request.messages, lambda message: "assistant" if message.role == "assistant" else "user"
        )
        schema = request.schema and strict(request.schema)
        return present(
            model=self.name,
            max_tokens=request.max_tokens,
            system=[{"type": "text", "text": request.system, "cache_control": CACHED}] if request.system else None,
            messages=[{"role": role, "content": [b for m in turn for b in _blocks(m)]} for role, turn in turns],
            cache_control=CACHED if len(request.messages) > 1 else None,  # a conversation is likely to go on
            stop_sequences=list(request.stop),
            tools=[{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools],
            output_config={"format": {"type": "json_schema", "schema": schema}} if schema else None,
            stream=stream or None,
        )

    def read(self, event: Json, draft: Draft) -> None:
        match event.get("type"):
            case "message":
                for place, block in enumerate(event["content"]):
                    _start_block(place, block, draft)
                _end(event["stop_reason"], event.get("usage"), draft)
                draft.finished = True
            case "message_start":
                draft.opening = event["message"].get("usage") or {}
            case "content_block_start":
                _start_block(event["index"], event["content_block"], draft)
            case "content_block_delta":
                draft.text += event["delta"].get("text", "")
                if "partial_json" in event["delta"]:
                    draft.add_to_call(event["index"], arguments=event["delta"]["partial_json"])
            case "message_delta":
                closing = present(**event.get("usage") or {})
                _end(event["delta"].get("stop_reason"), closing and draft.opening | closing, draft)
            case "message_stop":
                draft.finished = True


def _start_block(place: int, block: Json, draft: Draft) -> None:
    if block["type"] == "text":
        draft.text += block["text"]
    elif block["type"] == "tool_use":
        draft.add_to_call(
            place, id=block["id"], name=block["name"], arguments=(block["input"] and json.dumps(block["input"])) or None
        )


def _end(reason: str | None, usage: Json | None, draft: Draft) -> None:
    draft.cut = "" if reason in FINISHED else AT_LIMIT if reason == "max_tokens" else f"it stopped with {reason}"
    if usage and "input_tokens" in usage:
        read, written = (int(usage.get(f"cache_{kind}_input_tokens") or 0) for kind in ("read", "creation"))
        # `input_tokens` leaves out what was read from the cache or written to it.
        draft.usage = Usage(int(usage["input_tokens"]) + read + written, int(usage["output_tokens"]), read, written)


def _blocks(message: Message) -> list[Json]:
    if message.answers:
        return [{"type": "tool_result", "tool_use_id": message.answers.id, "content": message.text}]
    calls = [{"type": "tool_use", "id": c.id, "name": c.name, "input": arguments_of(c)} for c in message.calls]
    # An empty text block is refused.
    return (
        calls
        if calls and not message.text.strip()
        else [{"type": "text", "text": (message.text.strip() and message.text) or "(empty)"}, *calls]
    )
