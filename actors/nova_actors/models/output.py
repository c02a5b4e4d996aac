"""Asking for a type, and reading it from a reply."""

import contextlib
import json
import re
from typing import Any

from pydantic import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema

from nova_actors.errors import UsageError
from nova_actors.journal.types import adapter, explain
from nova_actors.models.calls import Schema

MAX_STARTS = 20


def schema_of(kind: Any) -> Schema:
    """Without pydantic's titles, which cost tokens and say nothing, and with an object's fields at the top."""
    try:
        schema = adapter(kind).json_schema(schema_generator=_Untitled)
    except PydanticUserError as error:
        raise UsageError(f"{kind} has no JSON form that a model could fill: {error.message}") from None
    while "$ref" in schema:
        top = schema["$defs"][name := schema.pop("$ref").rpartition("/")[2]]
        if f'"#/$defs/{name}"' not in json.dumps(schema):
            del schema["$defs"][name]
        schema = top | schema
    return {key: value for key, value in schema.items() if key != "title" and value != {}}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Output:
    """Providers want an object at the top, so any other type is asked for under the key `value`."""

    def __init__(self, kind: Any) -> None:
        self._adapter, schema = adapter(kind), schema_of(kind)
        self._wrapped = schema.get("type") != "object"
        definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
        wrapper = {
            "type": "object",
            "properties": {"value": schema},
            "required": ["value"],
            "additionalProperties": False,
        }
        self.schema = (wrapper if self._wrapped else schema) | definitions

    def read(self, text: str) -> Any:
        """Raises ValueError with a reason that the model can act on."""
        text = re.sub(r"(?s)\A```\w*\n(.*)\n```\Z", r"\1", _after_thinking(text).strip())
        data = find_json(text)
        if self._wrapped and isinstance(data, dict) and data.keys() == {"value"}:
            data = data["value"]
        elif self._wrapped and (data is None or not text.startswith(("[", "{"))):
            # A bare value counts only if it is the whole reply. One that is mentioned is not an answer.
            word = text.rstrip(".").strip("\"'`*")
            for bare in (text, json.dumps(word), json.dumps(word.lower())):
                with contextlib.suppress(ValueError):
                    return self._adapter.validate_json(bare)
            raise ValueError("it is not the JSON object that was asked for")
        elif data is None:
            raise ValueError("it holds no JSON")
        try:
            return self._adapter.validate_json(json.dumps(data))
        except ValueError as error:
            raise ValueError(explain(error)) from None


def _after_thinking(text: str) -> str:
    return re.sub(r"(?s)\A\s*<think>.*?</think>", "", text)


def find_json(text: str) -> Any:
    """The one object or array in a reply, whatever words or fences surround it. None unless there is just one."""
    text, found, at = _after_thinking(text), [], 0
    for _ in range(MAX_STARTS):
        if not (start := re.compile(r'\{\s*["}]|^\s*\[', re.MULTILINE).search(text, at)):
            break
        try:
            value, at = json.JSONDecoder().raw_decode(text, start.end() - len(start[0].lstrip()))
        except (ValueError, RecursionError):
            return None  # what stands inside a broken object is not the answer
        found.append(value)
    return found[0] if found and all(value == found[0] for value in found) else None
