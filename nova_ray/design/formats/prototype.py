"""The clickable prototype: one HTML file that draws any variant with the web project's own components."""

from typing import Any

from pydantic_core import to_json
from typing_extensions import TypedDict

from nova_ray.bundle import BUNDLE
from nova_ray.design.formats import web
from nova_ray.design.tokens import tokens_of
from nova_ray.design.tree import Design, Layout

SCRIPT = BUNDLE / "prototype.js"


class StagedPage(TypedDict):
    content: dict[str, dict[str, Any]]
    next: str
    variants: list[Layout]
    picked: int


class Staged(TypedDict):
    """What the script is given."""

    site: web.Sitemap
    css: str
    pages: dict[str, StagedPage]


def staged(design: Design) -> Staged:
    pages: dict[str, StagedPage] = {
        page.id: {
            "content": web.content(page),
            "next": web.path_of(design, design.after(page)),
            "variants": page.variants,
            "picked": page.picked,
        }
        for page in design.pages
    }
    return {"site": web.site(design), "css": web.css(design, tokens_of(design.look)), "pages": pages}


def script() -> str:
    return SCRIPT.read_text("utf-8").replace("</script", "<\\/script").replace("<!--", "\\x3c!--")


def files(design: Design) -> dict[str, str]:
    """The script is bundled along with the studio, so an install without that has no prototype."""
    if not SCRIPT.exists():
        return {}
    data = to_json(staged(design)).decode().replace("<", "\\u003c")
    scripts = f'<script id="design" type="application/json">{data}</script><script>{script()}</script>'
    return {"prototype.html": web.document(design.name, scripts)}
