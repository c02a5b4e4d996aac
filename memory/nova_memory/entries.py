"""What a memory is."""

import datetime
import re
import secrets
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from nova_memory.errors import MemoryStoreError

MAX_CHARS = 60_000
ID = re.compile(r"mem_[0-9a-f]{16}")

Kind = Literal["working", "episodic", "semantic", "procedural"]
KINDS: tuple[Kind, ...] = ("working", "episodic", "semantic", "procedural")
Moment = datetime.datetime | datetime.date | str | float


def storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", " ")


def _text(value: Any) -> Any:
    return storable(str(value)).strip() if isinstance(value, str | int) else "" if value is None else value


def _aware(moment: datetime.datetime) -> datetime.datetime:
    """A time with no zone is local."""
    try:
        return moment.astimezone()
    except (OverflowError, OSError) as error:
        raise ValueError(error) from None


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    return text


def _glob(text: str) -> str:
    from pathspec import GitIgnoreSpec

    GitIgnoreSpec.from_lines([text := text.removeprefix(".") if text.startswith("./") else text])  # or a ValueError
    return text


Name = Annotated[str, BeforeValidator(_text), Field(max_length=1000)]
Time = Annotated[datetime.datetime, AfterValidator(_aware)]


class Rule(BaseModel):
    """Makes a memory part of the Taste Vault."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    strength: Literal["prefer", "require", "forbid"] = "prefer"
    agents: tuple[Name, ...] = ()
    files: tuple[Annotated[Name, AfterValidator(_glob)], ...] = ()
    """Patterns as in a .gitignore."""
    pattern: Annotated[str, AfterValidator(_pattern)] = ""
    """A regular expression by which the rule is checked, with no model."""
    learned: bool = False

    @model_validator(mode="after")
    def _checkable(self) -> Self:
        if self.pattern and self.strength == "prefer":
            raise ValueError("a preference is not checked, so it takes no pattern. Use require or forbid")
        return self

    def binds(self, agent: str) -> bool:
        return not self.agents or agent.casefold() in map(str.casefold, self.agents)

    def covered(self, paths: list[str]) -> list[str]:
        from pathspec import GitIgnoreSpec

        return list(filter(GitIgnoreSpec.from_lines(self.files).match_file, paths)) if self.files else paths


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Annotated[str, Field(max_length=MAX_CHARS), BeforeValidator(_text)]
    id: str = Field(default_factory=lambda: f"mem_{secrets.token_hex(8)}", pattern=f"^{ID.pattern}$")
    kind: Kind = "semantic"
    speaker: Name = ""
    session: Name = ""
    at: Time = Field(default_factory=lambda: datetime.datetime.now().astimezone())
    importance: float = Field(default=0.5, ge=0, le=1)
    pinned: bool = False
    subject: Name = ""
    attribute: Name = ""
    """A later memory with the same subject and attribute supersedes this one."""
    entities: list[Name] = []
    sources: list[Name] = []
    """The memories or the run that it was drawn from."""
    code: dict[Name, list[str]] = {}
    """For each `path` or `path::symbol` that it is about, the fingerprints of the versions that it holds for."""
    rule: Rule | None = None

    # What the store adds:
    scope: str = ""
    until: Time | None = None
    stale: bool = False
    archived: bool = False
    score: float = 0

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in given.items() if value is not None}
        is_event = (given.get("session") or given.get("at")) and not given.get("subject")
        if isinstance(code := given.get("code"), list | tuple):
            given["code"] = {place: [] for place in code}
        return {"kind": "procedural" if given.get("rule") else "episodic" if is_event else "semantic"} | given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.text and self.kind != "working":
            raise ValueError("its text is empty")
        if self.attribute and not self.subject:
            raise ValueError("an attribute needs a subject")
        return self


def checked(given: dict[str, Any], where: str = "Bad memory") -> Entry:
    try:
        return Entry.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        parts = [where, ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]
        raise MemoryStoreError(": ".join(filter(None, parts)) + ".") from None
