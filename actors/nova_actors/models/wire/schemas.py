"""JSON Schemas in the narrow form that providers can enforce."""

from typing import Any

from nova_actors.models.calls import Schema

KEPT = ("type", "enum", "const", "description", "$ref")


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
