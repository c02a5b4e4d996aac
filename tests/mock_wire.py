"""Replies in each provider's wire format. A test checks them with the providers' own clients."""

import json


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def error(path, failure):
    if path == "/api/chat":
        return {"error": failure.message}
    if path == "/v1/messages":
        return {"type": "error", "error": {"type": failure.code or "api_error", "message": failure.message}}
    return {"error": {"message": failure.message, "type": failure.code, "param": None, "code": failure.code}}


def openai(body, text, read, written):
    head = {"id": "c", "created": 1, "model": body["model"]}
    usage = (
        {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written} if text.usage else None
    )
    finish = "length" if text.at_limit else "tool_calls" if text.calls else "stop"
    calls = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(text.calls)
    ]
    if not body.get("stream"):
        message = {"role": "assistant", "content": text.content or None, "tool_calls": calls or None}
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        return "application/json", [
            json.dumps(head | {"object": "chat.completion", "choices": choices, "usage": usage})
        ]
    deltas = [{"role": "assistant"}, *({"content": part} for part in halves(text.content))]
    for n, call in enumerate(calls):
        deltas.append({"tool_calls": [call | {"index": n, "function": call["function"] | {"arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": n, "function": {"arguments": p}}]} for p in halves(call["function"]["arguments"])
        ]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    chunks += [{"choices": [], "usage": usage}] if usage and body.get("stream_options", {}).get("include_usage") else []
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk, ensure_ascii=False) for chunk in chunks]
    return "text/event-stream", [f"data: {event}\n\n" for event in [*events, "[DONE]"]]


def anthropic(body, text, read, written):
    usage = {
        "input_tokens": read - 5,
        "cache_read_input_tokens": 3,
        "cache_creation_input_tokens": 2,
        "output_tokens": 1,
    }
    blocks = [{"type": "text", "text": text.content}] if text.content else []
    blocks += [{"type": "tool_use", "id": f"toolu_{n}", "name": c[0], "input": c[1]} for n, c in enumerate(text.calls)]
    ending = {"stop_reason": "max_tokens" if text.at_limit else "tool_use" if text.calls else "end_turn"}
    message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage}
    final = {"output_tokens": written}
    if not body.get("stream"):
        return "application/json", [
            json.dumps(message | ending | {"content": blocks, "usage": (text.usage and usage | final) or None})
        ]
    events = [{"type": "message_start", "message": message}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": part} for part in halves(block["text"])]
        else:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in halves(json.dumps(block["input"]))]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": ending, "usage": final if text.usage else None},
        {"type": "message_stop"},
    ]
    return "text/event-stream", [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def ollama(body, text, read, written):
    def line(content, **more):
        message = {"role": "assistant", "content": content} | (
            {"tool_calls": more.pop("calls")} if "calls" in more else {}
        )
        return json.dumps({"model": body["model"], "message": message, "done": False} | more) + "\n"

    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in text.calls]
    end = {"done": True, "done_reason": "length" if text.at_limit else "stop"}
    end |= {"prompt_eval_count": read, "eval_count": written} if text.usage else {}
    if not body.get("stream", True):
        return "application/json", [line(text.content, calls=calls, **end)]
    return "application/x-ndjson", [*map(line, halves(text.content)), line("", calls=calls), line("", **end)]
