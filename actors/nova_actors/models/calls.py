"""A model call and its answer, the same for every provider."""

from dataclasses import dataclass

TEMPLATE_TOKENS = 64  # what a chat template adds around the text: roles, separators, a default system prompt


@dataclass(frozen=True)
class Request:
    prompt: str
    system: str = ""
    prefill: str = ""
    """The start of the reply, for models that can continue one."""
    max_tokens: int = 1024
    temperature: float | None = None
    stop: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    """The replies that are wanted. A local model can give no other."""

    @property
    def input_bound(self) -> int:
        """No tokenizer makes more than one token of a byte."""
        return len((self.system + self.prompt + self.prefill).encode()) + TEMPLATE_TOKENS


@dataclass(frozen=True)
class Reply:
    text: str
    """The whole reply, prefill included."""
    complete: bool
    """False if the model was cut off."""


@dataclass(frozen=True)
class Usage:
    input: int
    output: int


FREE = Usage(0, 0)


@dataclass(frozen=True)
class Answer:
    """What one try came to. `usage` is None when nobody knows what it cost."""

    usage: Usage | None
    reply: Reply | None = None
    error: Exception | None = None
    retry_after: float | None = None
    """Set if another try may succeed: the seconds that the provider asked for, or 0."""
