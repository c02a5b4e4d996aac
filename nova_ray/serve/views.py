"""/api for looking into runs: the reel, swarms, debates, and what many runs add up to."""

import contextlib
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Path, Query, Response

from nova_actors.errors import NovaError
from nova_actors.journal.store import Store
from nova_actors.journal.values import Values
from nova_ray.design.formats import prototype
from nova_ray.design.workflow import Job
from nova_ray.report import DESIGN
from nova_ray.serve.guard import Json
from nova_ray.serve.shapes import TheHub
from nova_ray.service.view import View
from nova_ray.studio import activity, dailies, reel, swarms

T = TypeVar("T")
Number = Annotated[int, Path(ge=1, lt=10**12)]
Latest = Annotated[int, Query(ge=1, le=1000, description="How many of the latest runs to read.")]

router = APIRouter(prefix="/api", tags=["views"])


@router.get("/runs/{run_id}/reel", response_model=reel.Reel)
def get_reel(run_id: str, hub: TheHub) -> Response:
    """Its graph, where it stands, and the numbers of its steps."""
    return Json(reel.reel(hub.view.store, run_id, hub.view.run(run_id)))


@router.get("/runs/{run_id}/reel/{number}", response_model=reel.Frame)
def get_frame(run_id: str, number: Number, hub: TheHub) -> Response:
    """A step for reading: long values are cut."""
    return Json(reel.frame(hub.view, hub.view.own(run_id), number))


@router.get("/runs/{run_id}/reel/{number}/file", response_model=str)
def get_file(run_id: str, number: Number, path: str, hub: TheHub) -> Response:
    return Json(reel.file_at(hub.view.store, hub.view.own(run_id), number, path))


@router.get("/runs/{run_id}/comparison", response_model=reel.Comparison)
def compare_runs(run_id: str, other: str, hub: TheHub) -> Response:
    return Json(reel.compare(hub.runs, hub.view.own(run_id), hub.view.own(other)))


@router.get("/runs/{run_id}/attempts", response_model=list[swarms.Attempt])
def list_attempts(run_id: str, hub: TheHub) -> Response:
    return Json(swarms.attempts(hub.view.run(run_id)))


@router.get("/runs/{run_id}/attempts/work", response_model=dict[str, swarms.Work])
def get_work(run_id: str, attempt: Annotated[list[str], Query(max_length=100)], hub: TheHub) -> Response:
    return Json(swarms.work(hub.view.store, run_id, hub.view.run(run_id), attempt))


@router.get("/runs/{run_id}/debates", response_model=list[swarms.Debate])
def list_debates(run_id: str, hub: TheHub) -> Response:
    return Json(swarms.debates(hub.view.store, hub.view.run(run_id)))


@router.get("/runs/{run_id}/design")
def get_design(run_id: str, hub: TheHub) -> prototype.Staged | None:
    """Nothing, until a design has pages."""
    if (progress := hub.view.run(run_id)).settings["workflow"] != DESIGN or not progress.state["pages"]:
        return None
    return prototype.staged(Job.model_validate(Values(hub.view.store.blobs).decode(progress.state)).design)


@router.get("/runs/{run_id}/heat", response_model=list[activity.Heat])
def get_heat_of_run(run_id: str, hub: TheHub) -> Response:
    return Json(activity.heat([hub.view.cached(activity.activity, hub.view.own(run_id))]))


@router.get("/heat", response_model=list[activity.Heat])
def get_heat(hub: TheHub, runs: Latest = 20) -> Response:
    return Json(activity.heat(_latest(hub.view, activity.activity, runs)))


@router.get("/flows", response_model=list[activity.Flow])
def list_flows(hub: TheHub, runs: Latest = 20) -> Response:
    """Who gave work or sent messages to whom."""
    return Json(activity.flows(_latest(hub.view, activity.activity, runs)))


@router.get("/dailies", response_model=dailies.Dailies)
def get_dailies(hub: TheHub, runs: Latest = 200) -> Response:
    return Json(dailies.dailies(_latest(hub.view, dailies.take, runs)))


def _latest(view: View, read: Callable[[Store, str], T], count: int) -> list[T]:
    found = []
    for run_id, _ in view.beginnings()[:count]:
        with contextlib.suppress(NovaError, LookupError, TypeError):  # the list of runs shows it as damaged
            found.append(view.cached(read, run_id))
    return found
