"""The studio's own files, and the way in for a browser."""

import base64
import hashlib
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.staticfiles import StaticFiles
from typing_extensions import TypedDict

from nova_ray.bundle import BUNDLE, NOT_BUNDLED
from nova_ray.design.formats import prototype, web
from nova_ray.service.view import Refused

POLICY = {
    "default-src": "'none'",
    **dict.fromkeys(("script-src", "style-src", "img-src", "font-src", "connect-src", "frame-src"), "'self'"),
    **dict.fromkeys(("base-uri", "form-action", "frame-ancestors", "trusted-types"), "'none'"),
    "require-trusted-types-for": "'script'",
}
HEADERS = {
    "Content-Security-Policy": "; ".join(map(" ".join, POLICY.items())),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
}

router = APIRouter()
_files = StaticFiles(directory=BUNDLE, check_dir=False)


class Session(TypedDict):
    key: str


@router.post("/api/sessions", tags=["studio"])
async def enter(request: Request, code: Annotated[str, Body(embed=True, max_length=200)]) -> Session:
    """Trades the code of a one-time link for a key, which serves as the token until the server stops."""
    if not (key := request.app.state.tickets.redeem(code)):
        raise Refused("This link was used already, or is too old. Run `nova studio` for a new one.", 401)
    return Session(key=key)


@router.get("/", include_in_schema=False)
@router.get("/welcome", include_in_schema=False)
@router.get("/assets/{name}", include_in_schema=False)
async def get_page(request: Request) -> Response:
    if not (BUNDLE / "index.html").exists():
        return PlainTextResponse(NOT_BUNDLED, 404)
    path = Path(request.scope["path"].lstrip("/") or "index")
    is_page = path.parts[0] != "assets"
    response = await _files.get_response(f"{path}{'.html' * is_page}", request.scope)
    response.headers.update(HEADERS | {"Cache-Control": "no-cache" if is_page else "max-age=31536000, immutable"})
    return response


@router.get("/prototype", include_in_schema=False)
def get_prototype() -> Response:
    """An empty stage, in an origin of its own. The studio hands it a design."""
    mark = base64.b64encode(hashlib.sha256((script := prototype.script()).encode()).digest()).decode()
    policy = (
        f"sandbox allow-scripts allow-forms; default-src 'none'; script-src 'sha256-{mark}'; frame-ancestors 'self'"
    )
    policy += "; style-src 'unsafe-inline'; font-src data:; img-src data:; form-action 'none'"
    return HTMLResponse(
        web.document("Prototype", f"<script>{script}</script>"), headers={"Content-Security-Policy": policy}
    )
