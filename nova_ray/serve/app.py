"""The one web app."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from mcp.server.transport_security import TransportSecuritySettings
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from nova_actors.errors import NovaError, UsageError
from nova_actors.journal.store import Store
from nova_memory.errors import MemoryStoreError
from nova_ray.library import connect
from nova_ray.serve import a2a, completions, editor, mcp, oversight, pages, projects, runs, views
from nova_ray.serve.guard import MAX_BODY_BYTES, OPEN, Guard, Json, problem
from nova_ray.serve.links import Sign, Tickets
from nova_ray.serve.shapes import Problem
from nova_ray.service.hub import Hub
from nova_ray.service.view import Refused, View

MAX_DEPTH = 64


def create(hub: Hub, token: str, hosts: Sequence[str], sign: Sign, dashboard: str) -> FastAPI:
    tools = mcp.server(hub)
    checked_by_guard = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    tool_routes = tools.streamable_http_app(stateless_http=True, transport_security=checked_by_guard).routes

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with tools.session_manager.run():
            resuming = asyncio.create_task(hub.resume_interrupted())
            yield
            resuming.cancel()

    app = FastAPI(
        title="nova-ray",
        version=version("nova-ray"),
        lifespan=lifespan,
        docs_url=None,  # those pages load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        responses={
            status: {"model": Problem, "description": "The cause, and what to do."} for status in ("4XX", 422, "5XX")
        },
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.hub, app.state.tickets, app.state.dashboard = hub, Tickets(sign), dashboard

    @app.get("/healthz", tags=["health"])
    async def check_health() -> Response:
        return Json({"status": "ok"})

    for part in (runs, views, projects, editor, oversight, completions, pages):
        app.include_router(part.router, dependencies=[Depends(_plain_body)])
    app.router.routes += [*tool_routes, *a2a.routes(hub)]
    for kind in (NovaError, MemoryStoreError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(Guard, tokens=[token, sign.key], hosts=hosts)
    _describe_token(app.openapi())
    return app


async def _plain_body(request: Request = None) -> None:  # type: ignore[assignment]
    """JSON can spell what no text holds, and nest deeper than anything that reads it."""
    if not (request and await request.body()):
        return
    with contextlib.suppress(ValueError, RecursionError):  # which a route that reads its body reports
        level = [await request.json()]
        for _ in range(MAX_DEPTH):
            for text in (each for each in level if isinstance(each, str)):
                if "\0" in text or text.encode(errors="replace").decode() != text:
                    raise Refused("A text holds a NUL or half of a surrogate pair. Send plain Unicode.", 400)
            level = [
                part
                for each in level
                if isinstance(each, list | dict)
                for part in (*each, *getattr(each, "values", tuple)())
            ]
        if level:
            raise Refused(f"The request is nested more than {MAX_DEPTH} deep.", 400)


async def _explain(_: Request, error: Exception) -> Response:
    match error:
        case Refused():
            return problem(error.status, str(error))
        case HTTPException():
            (response := problem(error.status_code, error.detail)).headers.update(error.headers or {})
            return response
        case RequestValidationError():
            return problem(422, "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:3]))
    return problem(400 if isinstance(error, UsageError | MemoryStoreError | OSError) else 500, str(error))


def _describe_token(described: dict[str, Any]) -> None:
    described["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    described["security"] = [{"bearer": []}]
    for path in filter(OPEN.fullmatch, described["paths"]):
        for operation in described["paths"][path].values():
            operation["security"] = []


def description() -> dict[str, Any]:
    """The OpenAPI file, with no server running."""
    hub = Hub(View(Store(), []), connect, "")
    return create(hub, "", [], Sign("", []), "").openapi()
