"""What goes into the prompt in words: the form of the answer, and tools for models that have none."""

import dataclasses
import json

from nova_actors.models.calls import Message, Reply, Request, Schema, ToolCall
from nova_actors.models.output import find_json
from nova_actors.models.wire.protocol import arguments_of
from nova_actors.models.wire.schemas import sketch

INSTRUCTIONS = """\
You can use these tools:
{tools}
Reply with one JSON object. To use a tool: {{"tool": NAME, "arguments": {{...}}}}
Once you have what you need: {{"answer": YOUR ANSWER}}"""


def describe_schema(request: Request, small: bool) -> Request:
    """A server may ignore the format that it is sent, so the prompt always states it."""
    if not request.schema:
        return request
    form = "in this form" if small else "that fits this schema"
    wanted = f"Give your answer as only a JSON object {form}:\n{_show(request.schema, small)}"
    return dataclasses.replace(request, system=f"{request.system}\n\n{wanted}".strip())


def _show(schema: Schema, small: bool) -> str:
    whole = json.dumps(schema, ensure_ascii=False)
    return min(sketch(schema), whole, key=len) if small else whole  # the call's reservation allows for the whole


def describe_tools(request: Request, small: bool) -> Request:
    lines = [f"- {tool.name}: {tool.description} Arguments: {_show(tool.parameters, small)}" for tool in request.tools]
    shapes = [_object(tool={"const": tool.name}, arguments=tool.parameters) for tool in request.tools]
    shapes.append(_object(answer=request.schema or {"type": "string"}))
    # References point at the root, so that is where every part's definitions must be.
    parts = [*(tool.parameters for tool in request.tools), request.schema or {}]
    schema = {"anyOf": shapes, "$defs": {name: part for each in parts for name, part in each.get("$defs", {}).items()}}
    system = f"{request.system}\n\n{INSTRUCTIONS.format(tools=chr(10).join(lines))}".strip()
    return dataclasses.replace(
        request, system=system, messages=tuple(map(_as_text, request.messages)), tools=(), schema=schema
    )


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _as_text(message: Message) -> Message:
    if message.answers:
        return Message("user", f"Result of {message.answers.name}: {message.text}")
    calls = [
        json.dumps({"tool": call.name, "arguments": arguments_of(call)}, ensure_ascii=False) for call in message.calls
    ]
    return Message(message.role, "\n".join(calls) or message.text)


def read_tool_reply(reply: Reply) -> Reply:
    """A reply in any other form is taken as the answer."""
    match find_json(reply.text):
        case {"tool": str(name), **rest}:
            return dataclasses.replace(
                reply, text="", calls=(ToolCall("", name, json.dumps(rest.get("arguments", {}))),)
            )
        case {"answer": answer, **rest} if not rest:
            return dataclasses.replace(reply, text=answer if isinstance(answer, str) else json.dumps(answer))
    return reply
