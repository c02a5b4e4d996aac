"""/api for what belongs to a project: its workflows, agents, memory and budgets."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from nova_actors.budget.book import Book, day_of
from nova_actors.errors import UsageError
from nova_actors.memory import scopes
from nova_memory.entries import Entry
from nova_ray import memories
from nova_ray.build.snapshot import GENERATED
from nova_ray.cascade.lessons import roll
from nova_ray.flowfile.document import is_workflow, read_document
from nova_ray.flowfile.loader import FLOW_FILES
from nova_ray.serve import shapes
from nova_ray.serve.guard import Json
from nova_ray.serve.shapes import Folder, Limit, Offset, Page, TheHub
from nova_ray.service.view import Refused
from nova_ray.settings import load_settings

router = APIRouter(prefix="/api")


@router.get("/site", response_model=shapes.Site, tags=["projects"])
def get_site(hub: TheHub, request: Request) -> Response:
    return Json({"projects": [*map(str, hub.view.projects())], "dashboard": request.app.state.dashboard})


@router.get("/workflows", response_model=Page[shapes.WorkflowFile], tags=["workflows"])
def list_workflows(hub: TheHub, project: Folder = "", limit: Limit = 100, offset: Offset = 0) -> Response:
    """The YAML and JSON ones. A Python file can be run too, but is not run to be listed."""
    return shapes.page_from(_workflow_files(hub.view.project(project)), offset, limit)


def _workflow_files(project: Path) -> Iterator[dict[str, Any]]:
    for parent, folders, names in os.walk(project):
        folders[:] = sorted(name for name in folders if name == ".nova" or not (name[0] == "." or name in GENERATED))
        for path in (Path(parent, name) for name in sorted(names) if name.lower().endswith(FLOW_FILES)):
            with contextlib.suppress(UsageError, OSError):
                is_likely = not path.is_symlink() and path.is_file() and b"nodes" in path.read_bytes()
                if is_likely and is_workflow(document := read_document(path)):
                    yield {"file": str(path.relative_to(project)), "name": str(document["name"])}


@router.get("/workflows/{file:path}", response_model=shapes.WorkflowFile, tags=["workflows"])
def get_workflow(file: str, hub: TheHub, project: Folder = "") -> Response:
    """Checked, with the schema of its state and a Mermaid chart."""
    flow = hub.view.workflow(path := hub.view.path(file, hub.view.project(project)))
    about = {"document": read_document(path), "state": flow.state.model_json_schema(), "mermaid": flow.mermaid()}
    return Json({"file": file, "name": flow.name} | about)


@router.get("/agents", response_model=Page[shapes.Member], tags=["agents"])
def list_agents(hub: TheHub, project: Folder = "", limit: Limit = 100, offset: Offset = 0) -> Response:
    return shapes.page_from(roll(hub.view.project(project)), offset, limit)


@router.get("/memories", response_model=Page[Entry], tags=["memory"])
def list_memories(
    hub: TheHub,
    project: Folder = "",
    query: Annotated[str, Query(description="With one, the best come first. Without, the latest.")] = "",
    as_of: str | None = None,
    deep: bool = False,
    limit: Limit = 20,
    offset: Offset = 0,
) -> Response:
    memory, most = memories.seen_from(hub.memory, hub.view.project(project)), offset + limit + 1
    found = (
        memory.recall(query, most, as_of=as_of, deep=deep) if query else memory.timeline(until=as_of, limit=most)[::-1]
    )
    return shapes.page_from(map(memories.document, found), offset, limit)


@router.post("/memories", status_code=201, response_model=Entry, tags=["memory"])
def add_memory(new: shapes.NewMemory, hub: TheHub) -> Response:
    memory = hub.memory.within(scopes.pool(new.pool, hub.view.project(new.project)))
    stored = memory.get(memory.add(**new.model_dump(exclude={"project", "pool"})))
    return Json(stored and memories.document(stored), 201)


@router.delete("/memories/{key}", response_model=shapes.Open, tags=["memory"])
def forget_memory(key: str, hub: TheHub, project: Folder = "") -> Response:
    if not (entry := memories.seen_from(hub.memory, hub.view.project(project)).get(key)):
        raise Refused(f"This project has no memory {key!r}.", 404)
    return Json({"forgotten": hub.memory.within(entry.scope).forget(key)})


@router.get("/taste", response_model=list[Entry], tags=["memory"])
def list_rules(hub: TheHub, project: Folder = "") -> Response:
    """The Taste Vault. A rule is removed as any memory is."""
    return Json([*map(memories.document, memories.seen_from(hub.memory, hub.view.project(project)).rules())])


@router.post("/taste", status_code=201, response_model=Entry, tags=["memory"])
def add_rule(new: shapes.NewRule, hub: TheHub) -> Response:
    project = hub.view.project(new.project)
    memory = hub.memory.within(scopes.pool("user" if new.everywhere else "project", project))
    stored = memory.get(memories.add_rule(memory, project, new.text, new.rule.model_dump()))
    return Json(stored and memories.document(stored), 201)


@router.get("/budgets", response_model=dict[str, shapes.Cap], tags=["budgets"])
def get_budgets(hub: TheHub, project: Folder = "") -> Response:
    """The caps, and what is spent or reserved against them. A run's is topped up by resuming it."""
    settings, book, day = load_settings(folder := hub.view.project(project)), Book(hub.view.store), day_of(time.time())
    caps = {"run": {"max_tokens": settings.budget, "max_cost": settings.max_cost}}
    for name, period in (("daily", day), ("monthly", day[:7])):
        total = book.total(str(folder), period)
        caps[name] = {f"max_{unit}": getattr(settings, f"{name}_{unit}") for unit in total}
        caps[name] |= {"tokens": total["tokens"], "cost": total["cost"] / 1e9}
    return Json(caps)


@router.get("/budgets/spend", response_model=Page[shapes.Spend], tags=["budgets"])
def list_spend(
    hub: TheHub,
    project: Folder = "",
    by: Literal["run", "agent", "model", "day"] = "day",
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    return shapes.page_from(Book(hub.view.store).spend_by(by, str(hub.view.project(project)), ""), offset, limit)
