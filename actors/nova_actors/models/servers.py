"""The outside servers that the user has named, and who may use them."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from nova_actors.models.calls import Tool


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")]
Names = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]
Secrets = Annotated[dict[str, Annotated[str, AfterValidator(os.path.expandvars)]], Field(repr=False)]
Url = Annotated[str, Field(pattern=r"^https?://")]


class Server(BaseModel):
    model_config = ConfigDict(extra="forbid")

    headers: Secrets = {}
    projects: Names = ()
    """The folders in which it may be used. By default, all."""
    timeout: float = Field(default=600, gt=0, le=86_400)

    def serves(self, project: str) -> bool:
        folders = (Path(folder).expanduser().resolve() for folder in self.projects)
        return not self.projects or any(map(Path(project).is_relative_to, folders))


class RemoteAgent(Server):
    url: Url


class ToolServer(Server):
    agents: Names
    url: Url | None = None
    command: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    env: Secrets = {}
    tools: Names = ("*",)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either a url or a command")
        return self


@dataclass(frozen=True)
class Offer:
    server: str
    name: str
    """As the server knows it."""
    tool: Tool
