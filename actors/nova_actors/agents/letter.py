"""A message from one agent to another."""

from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Letter(Generic[T]):
    sender: str
    """An agent's name, or nothing if a plain step sent it."""
    body: T
