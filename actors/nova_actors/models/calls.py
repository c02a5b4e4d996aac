"""A model call and its answer, the same for every provider."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

# Upper bounds on the tokens that a provider adds to the text that it is sent.
TEMPLATE_TOKENS = 64  # roles, separators and a default system prompt
MESSAGE_TOKENS = 16
TOOL_TOKENS = 800  # its instructions for using tools, or for following a schema

Schema = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Schema


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON, if the model got it right."""


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    answers: ToolCall | None = None
    """For the role `tool`, the call that this is the result of."""


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    system: str = ""
    max_tokens: int = 1024
    temperature: float | None = None
    schema: Schema | None = None
    tools: tuple[Tool, ...] = ()
    prefill: str = ""
    """The start of the reply, for local models. Others get neither this nor the stops that go with it."""
    stop: tuple[str, ...] = ()
    banned: tuple[str, ...] = ()
    """Tokens that a local model may not write."""
    model: str | None = None
    """A spec or a class. By default, the class of the agent that asks."""
    cache: Literal["exact", "similar"] | None = None
    about: str = ""
    """What an agent's memory is searched for. By default, the first message."""
    code: tuple[str, ...] = ()
    """The files and symbols at hand, whose memories are favoured."""

    @property
    def input_bound(self) -> int:
        """No tokenizer makes more than one token of a byte."""
        texts = [self.system, self.prefill, *(message.text for message in self.messages)]
        calls = [call for message in self.messages for call in (*message.calls, message.answers) if call]
        texts += [json.dumps(vars(part)) for part in (*calls, *self.tools)]
        texts += [json.dumps(self.schema)] * 2 if self.schema else []  # in the prompt, and as the format
        added = MESSAGE_TOKENS * (len(self.messages) - 1) + TOOL_TOKENS * bool(self.tools or self.schema)
        return len("".join(texts).encode()) + TEMPLATE_TOKENS + added


@dataclass(frozen=True)
class Reply:
    text: str
    """The whole reply, prefill included."""
    cut: str = ""
    """Why the model did not finish, if it did not. `ask` raises `ReplyCut` for such a reply."""
    calls: tuple[ToolCall, ...] = ()
    model: str = ""
    """The model that answered, which may be a fallback."""
    cached: Literal["exact", "similar"] | None = None


AT_LIMIT = "it reached its token limit"


@dataclass(frozen=True)
class Usage:
    input: int
    """All of it, the cached part included."""
    output: int
    cache_read: int = 0
    cache_write: int = 0


FREE = Usage(0, 0)


@dataclass(frozen=True)
class Answer:
    """What one try came to. `usage` is None when nobody knows what it cost."""

    usage: Usage | None
    reply: Reply | None = None
    error: Exception | None = None
    retry_after: float | None = None
    """Set if another try may succeed: the seconds that the provider asked for, or 0."""
    outage: bool = field(default=False, kw_only=True)
    """Whether the provider itself seems to be down. Being told to slow down is not that."""
