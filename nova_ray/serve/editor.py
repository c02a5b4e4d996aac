"""/api/drafts: workflow files for an editor."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response, WebSocket

from nova_actors.errors import NovaError
from nova_ray.flowfile.compiler import Flaw
from nova_ray.serve.guard import Json
from nova_ray.serve.shapes import Folder, TheHub
from nova_ray.serve.sockets import relay
from nova_ray.service.feed import watch_of
from nova_ray.studio import drafts

router = APIRouter(prefix="/api/drafts", tags=["workflows"])


@router.get("", response_model=drafts.Draft)
def get_draft(file: str, hub: TheHub, project: Folder = "") -> Response:
    """Valid or not. On a WebSocket, the same path sends the file's revision, and then each new one."""
    return Json(drafts.read(drafts.place(hub.view, project, file)))


@router.put("", response_model=drafts.Draft)
def save_draft(file: str, draft: drafts.Draft, hub: TheHub, project: Folder = "") -> Response:
    """Comments and layout are kept. A new file takes an empty revision."""
    return Json(drafts.save(drafts.place(hub.view, project, file), draft))


@router.post("/flaws", response_model=list[Flaw])
def check_draft(
    file: str, document: Annotated[dict[str, Any], Body(embed=True)], hub: TheHub, project: Folder = ""
) -> Response:
    return Json(drafts.flaws(hub.view, drafts.place(hub.view, project, file), document))


@router.websocket("")
async def send_revisions(socket: WebSocket, file: str, hub: TheHub, project: Folder = "") -> None:
    async def revisions() -> AsyncGenerator[list[str]]:
        watch, told = watch_of(path.parent), None  # not the file itself, which editors replace
        while True:
            if (found := await asyncio.to_thread(drafts.revision, path)) != told:
                yield [f'"{(told := found)}"']
            await watch.change()

    try:
        path = await asyncio.to_thread(drafts.place, hub.view, project, file)
    except NovaError:
        return await socket.close(1008)
    await relay(socket, revisions())
