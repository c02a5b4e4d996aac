"""/api for keeping an eye on things: traces, the audit trail, heartbeats and the kill switch."""

import contextlib
import dataclasses
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, JsonValue

from nova_actors.errors import UsageError
from nova_actors.journal import journal, switch
from nova_actors.oversight.alerts import SYNC
from nova_actors.oversight.audit import Filter, Trail
from nova_actors.oversight.spans import waterfall
from nova_ray import owasp
from nova_ray.serve import shapes
from nova_ray.serve.guard import Json
from nova_ray.serve.shapes import Folder, Limit, Offset, Open, Page, TheHub
from nova_ray.service import control
from nova_ray.sync import status
from nova_sandbox.jobs import SandboxError, Usage
from nova_sandbox.policy import POLICY_FOLDER, Policy, read_rules

router = APIRouter(prefix="/api", tags=["oversight"])


class Switch(BaseModel):
    halted: bool
    reason: str = Field(default="", max_length=1000)


class Span(Open):
    id: str
    kind: str
    name: str
    agent: str
    error: str
    depth: int
    critical: bool
    tokens: int
    cost: float
    at: float
    seconds: float


class Event(Open):
    run: str
    number: int
    time: int
    kind: str
    severity: str
    actor: str
    what: str
    details: str


class Heartbeat(BaseModel):
    name: str
    level: int
    status: str
    work: list[str]


class Status(BaseModel):
    halted: dict[str, JsonValue] | None
    runs: list[Open]
    agents: list[Heartbeat]


class Sandboxes(BaseModel):
    tiers: dict[str, Usage]
    policies: dict[str, str] = Field(description="The Rego that every job is put to, by file.")
    approvals: dict[str, str]


@router.get("/runs/{run_id}/trace", response_model=Page[Span])
def list_spans(run_id: str, hub: TheHub, limit: Limit = 1000, offset: Offset = 0) -> Response:
    """Each span before its children."""
    hub.view.run(run_id)
    return shapes.page_from(waterfall(run_id, journal.read(hub.view.store.folder(run_id))), offset, limit)


@router.get("/sandboxes", response_model=Sandboxes)
def get_sandboxes(hub: TheHub, project: Folder = "") -> Response:
    try:
        rules = (*Policy().rules, *read_rules(hub.view.project(project) / POLICY_FOLDER))
    except SandboxError as error:
        raise UsageError(str(error)) from None
    tiers = {tier: vars(usage) for tier, usage in hub.runtime().sandbox_usage().items()}
    return Json({"tiers": tiers, "policies": dict(rules), "approvals": hub.settings(project).approvals})


@router.get("/audit", response_model=Page[Event])
def list_audit_events(
    hub: TheHub,
    run: str | None = None,
    kind: str | None = None,
    actor: str | None = None,
    severity: Literal["info", "warning", "critical"] | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """The latest first."""
    with contextlib.closing(Trail(hub.view.store)) as trail:
        ours = {SYNC, *(run_id for run_id, _ in hub.view.beginnings())}
        return shapes.page_from(
            (e for e in trail.events(Filter(run, kind, actor, severity)) if e["run"] in ours), offset, limit
        )


@router.get("/status", response_model=Status)
def get_status(hub: TheHub) -> Response:
    found, ours = control.status(hub.view.store), {run_id for run_id, _ in hub.view.beginnings()}
    agents = [agent | {"work": [w for w in agent["work"] if w.partition(" ")[0] in ours]} for agent in found["agents"]]
    return Json(found | {"runs": [run for run in found["runs"] if run["run_id"] in ours], "agents": agents})


@router.get("/sync")
def get_sync(hub: TheHub) -> status.SyncStatus:
    return status.status(hub.view.store.home)


@router.put("/halt", response_model=Open)
def set_kill_switch(wanted: Switch, hub: TheHub) -> Response:
    """It holds for every run of this machine's store, in the server's folders or not."""
    home = hub.view.store.home
    switch.pull(home, wanted.reason) if wanted.halted else switch.lift(home)
    return Json({"halted": switch.state(home)})


@router.get("/owasp", response_model=Page[Open])
def list_risks(hub: TheHub, project: Folder = "") -> Response:
    return shapes.page_from(map(dataclasses.asdict, owasp.assess(hub.view.project(project))), 0, 10)
