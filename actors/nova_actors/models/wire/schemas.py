"""JSON Schemas in the narrow form that providers can enforce."""

import json
from typing import Any

from nova_actors.models.calls import Schema

KEPT = ("type", "enum", "const", "description", "$ref")
FORMATS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDTHH:MM:SSZ"}
MAX_SKETCH_DEPTH = 5


def strict(schema: Schema) -> Schema | None:
    """None if it has no such form. Constraints are left out: the prompt states them, and pydantic checks them."""
    try:
        narrowed: Schema = _narrow(schema)
    except ValueError:
        return None
    return narrowed


def _narrow(schema: Any) -> Any:
    options = isinstance(schema, dict) and (schema.get("anyOf") or schema.get("oneOf"))
    if not options and not (isinstance(schema, dict) and schema.keys() & {"type", "$ref", "enum", "const"}):
        raise ValueError
    narrowed = {"$ref": schema["$ref"]} if "$ref" in schema else {key: schema[key] for key in KEPT if key in schema}
    if options:
        narrowed["anyOf"] = [_narrow(option) for option in options]
    if "$defs" in schema:
        narrowed["$defs"] = {name: _narrow(part) for name, part in schema["$defs"].items()}
    if schema.get("type") == "array":
        narrowed["items"] = _narrow(None if "prefixItems" in schema else schema.get("items"))
    if schema.get("type") == "object":
        if schema.get("additionalProperties") or "properties" not in schema:
            raise ValueError
        properties = {name: _narrow(part) for name, part in schema["properties"].items()}
        narrowed |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return narrowed


def sketch(schema: Any, definitions: Schema | None = None, depth: int = 0) -> str:
    """The shape of a value. Shown a JSON Schema, a small model copies the schema's own words into its answer."""
    if not isinstance(schema, dict) or depth > MAX_SKETCH_DEPTH:
        return "..."
    definitions = schema.get("$defs", {}) | (definitions or {})
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)

    def inner(part: Any) -> str:
        return sketch(part, definitions, depth + 1)

    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(inner, options))
    if "enum" in schema or "const" in schema:
        return " or ".join(json.dumps(value, ensure_ascii=False) for value in schema.get("enum", [schema.get("const")]))
    if "properties" in schema:
        notes = {
            name: f" ({part['description']})" for name, part in schema["properties"].items() if "description" in part
        }
        fields = (f'"{name}": {inner(part)}{notes.get(name, "")}' for name, part in schema["properties"].items())
        return f"{{{', '.join(fields)}}}"
    if schema.get("type") == "object":
        return f'{{"...": {inner(schema.get("additionalProperties"))}, ...}}'
    if schema.get("type") == "array":
        return f"[{inner(schema.get('items'))}, ...]"
    return f"<{FORMATS.get(schema.get('format', '')) or schema.get('type', 'anything')}>"
