"""The documents of the REST API, for its OpenAPI description."""

import itertools
from collections.abc import Iterable
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Header, Query
from pydantic import BaseModel, ConfigDict, Field, JsonValue
from starlette.requests import HTTPConnection

from nova_actors.agents.definition import Agent
from nova_memory.entries import Rule
from nova_ray.build.verdict import Verdict
from nova_ray.cascade.lessons import Record
from nova_ray.design.check import Findings
from nova_ray.serve.guard import Json
from nova_ray.service.hub import Hub
from nova_ray.service.orders import Spending

T = TypeVar("T")


async def _hub(connection: HTTPConnection) -> Hub:
    hub: Hub = connection.app.state.hub
    return hub


TheHub = Annotated[Hub, Depends(_hub)]
Key = Annotated[
    str | None, Header(alias="Idempotency-Key", max_length=500, description="A retry with it starts no second run.")
]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(alias="cursor", ge=0, le=10**9, description="The `next` of the page before.")]
Folder = Annotated[str, Query(description="By default, the first folder that the server was given.")]


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Problem(BaseModel):
    class Cause(BaseModel):
        message: str
        type: str

    error: Cause


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The cursor of the next page, if there is one.")


def page(found: Iterable[tuple[object, Any]], limit: int) -> Json:
    """Each item comes with the cursor of what follows it."""
    taken = list(itertools.islice(found, limit + 1))
    return Json(
        {"items": [item for _, item in taken[:limit]], "next": str(taken[-2][0]) if len(taken) > limit else None}
    )


def page_from(items: Iterable[Any], offset: int, limit: int) -> Json:
    return page(itertools.islice(enumerate(items, 1), offset, None), limit)


class Tokens(BaseModel):
    input: int
    output: int


class Gate(Open):
    id: str
    step: str
    question: str
    details: str
    answer: dict[str, JsonValue] | None = Field(description="The JSON Schema of the value that it asks for, if any.")


class Case(Open):
    id: str
    score: float
    baseline: float | None = None
    reason: str


class Listed(Open):
    run_id: str
    workflow: str | None
    status: str
    evidence: str | None
    branch: str | None
    tokens: Tokens | None
    started: str | None
    seconds: float | None
    request: str | None = None


class Run(Listed):
    """As `nova show --json` prints it."""

    reason: str
    steps: list[str] = Field(description="Those that are running, or would run next.")
    gates: list[Gate]
    budget: int
    cost: float | None
    max_cost: float | None
    model: str
    model_calls: int
    parent: str | None
    waiting: str
    alerts: list[str]
    state: dict[str, JsonValue] | None = Field(default=None, description="Of a workflow of your own.")
    diff: str | None = None
    tests: Verdict | None = None
    chosen_because: str | None = None
    answer: str | None = None
    score: float | None = None
    cases: list[Case] | None = None
    out: str | None = None
    remark: str | None = None
    check: Findings | None = None
    not_done: str | None = None


class Step(Open):
    number: int
    id: str


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    approved: bool
    comment: str = Field(default="", max_length=50_000)
    value: JsonValue = None


class Rewind(BaseModel):
    model_config = ConfigDict(extra="forbid")

    at: str = Field(description="A step's number, id or name. The run picks up just before it.")
    state: dict[str, JsonValue] = Field(default={}, description="Fields to change first.")
    typed: dict[str, str] = Field(default={}, description="More, as typed: JSON, unless the field holds text.")


class Fork(Rewind, Spending):
    run: bool = Field(default=True, description="Whether to start it.")


class Member(Agent):
    record: Record | None = Field(description="How its attempts have fared in this project.")


class WorkflowFile(Open):
    file: str
    name: str | None


class NewMemory(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    project: str = ""
    pool: str = Field(default="project", min_length=1, max_length=100, description="'user' is read by every project.")
    kind: str | None = None
    speaker: str = ""
    session: str = ""
    at: str | None = None
    subject: str = ""
    attribute: str = ""
    importance: float = 0.5
    pinned: bool = False


class NewRule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    rule: Rule = Rule()
    project: str = ""
    everywhere: bool = False


class Site(BaseModel):
    projects: list[str]
    dashboard: str = Field(description="The address of Ray's, if this server started Ray.")


class Cap(BaseModel):
    max_tokens: int | None
    max_cost: float | None
    tokens: int = 0
    cost: float = 0


class Spend(Open):
    calls: int
    input: int
    output: int
    cost: float
    unpriced_tokens: int
