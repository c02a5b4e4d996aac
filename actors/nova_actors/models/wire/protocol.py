"""What each provider's protocol has to supply."""

import contextlib
import json
from dataclasses import dataclass, field
from typing import Any, ClassVar

from nova_actors.models.calls import Request, ToolCall, Usage

Json = dict[str, Any]


@dataclass
class Draft:
    """A reply as its pieces arrive."""

    text: str = ""
    calls: dict[object, dict[str, str]] = field(default_factory=dict)
    usage: Usage | None = None
    opening: Json = field(default_factory=dict)
    """Counts from the start of a stream, which are no usage until its end confirms them."""
    finished: bool = False
    cut: str = ""

    def add_to_call(self, place: object, **pieces: str | None) -> None:
        call = self.calls.setdefault(place, {"id": "", "name": "", "arguments": ""})
        for part, piece in pieces.items():
            call[part] = (call[part] if part == "arguments" else "") + piece if piece else call[part]


@dataclass
class Protocol:
    name: str
    url: str
    key: str = field(repr=False)
    lacks: set[str] = field(default_factory=set)
    """The optional features that this model has turned out not to have."""

    path: ClassVar[str]
    optional: ClassVar[dict[str, tuple[str, str]]] = {}
    """By feature: its field in a request, and a pattern for the error that refuses it."""

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def body(self, request: Request, stream: bool) -> Json:
        raise NotImplementedError

    def read(self, event: Json, draft: Draft) -> None:
        """Take in one event of a stream, or a whole response."""
        raise NotImplementedError


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None and value != []}


def arguments_of(call: ToolCall) -> Json:
    """For protocols that want an object. A call with broken arguments has been told so in its result."""
    with contextlib.suppress(ValueError):
        if isinstance(arguments := json.loads(call.arguments), dict):
            return arguments
    return {}
