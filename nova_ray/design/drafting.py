"""What the model is asked: a sitemap, the sections of each page, and the content of each section.

Each question is small and comes with a worked example from another field, which is what a small model needs.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, create_model

from nova_actors.errors import BadOutput, ReplyCut
from nova_actors.models.calls import Message
from nova_actors.workflow.context import Context
from nova_ray.design import examples
from nova_ray.design.taste import HUES, NEGATION, SUITED, wishes_in
from nova_ray.design.tokens import Style
from nova_ray.design.tree import BLOCK, Block, Label, Sentence

T = TypeVar("T")

ROLE = "You are a product designer."
REMOVAL = re.compile(r"(?i)\b(remove|delete|drop|replace)\b(?!.*\b(with|by|add)\b)")
ABOUT_DATA = re.compile(r"(?i)dashboard|track|monitor|console|analytic|admin|budget|manage|metric|report|\b(log|crm)")
BRIEF_CHARS = 400  # of the prompt, for a small model


def one_of(options: Sequence[str]) -> Any:
    literal: Any = Literal
    return literal[tuple(options)]


def fields(name: str, /, **kinds: Any) -> Any:
    return create_model(name, **kinds)


def some(kind: Any, least: int, most: int) -> Any:
    return Annotated[list[kind], Field(min_length=least, max_length=most)]


def text(most: int) -> Any:
    """A grammar cuts a text off at its limit, so the limits are well above what is wanted."""
    return Annotated[str, Field(min_length=1, max_length=most)]


class Brief(BaseModel):
    title: Label
    purpose: Sentence


NAME, DETAIL, TAG = text(80), text(240), text(40)
FIGURE = Annotated[str, Field(pattern=r"^[$€£]?[0-9]([0-9,.:]{0,7}[0-9])?(%|[a-z°]{1,2}| [A-Za-z°/]{1,10})?$")]
CELL = Annotated[str, Field(pattern=r"^[^()\[\]<>{}]{1,80}$")]  # and so no placeholder
CONTENT: dict[str, tuple[str, dict[str, Any]]] = {
    "stats": ("key figures", {"items": some(fields("Stat", label=NAME, value=FIGURE), 4, 4)}),
    "chart": (
        "realistic data for a bar chart",
        {"unit": TAG, "items": some(fields("Bar", label=NAME, value=Annotated[float, Field(ge=0, le=1e9)]), 5, 7)},
    ),
    "goals": (
        "progress bars",
        {"items": some(fields("Goal", label=NAME, percent=Annotated[int, Field(ge=1, le=100)]), 4, 4)},
    ),
    "cards": (
        "cards of invented things, each with its own name,",
        {"items": some(fields("Card", title=NAME, detail=DETAIL, tag=TAG), 3, 3)},
    ),
    "list": (
        "a list of invented entries, each with its own name,",
        {"items": some(fields("Row", title=NAME, detail=DETAIL, tag=TAG), 3, 4)},
    ),
    "steps": ("steps in order", {"items": some(fields("Step", title=NAME, detail=DETAIL), 3, 4)}),
    "toggles": ("on/off settings", {"items": some(fields("Switch", title=NAME, detail=DETAIL), 3, 3)}),
    "questions": ("questions with answers", {"items": some(fields("Answer", title=text(120), detail=DETAIL), 3, 3)}),
    "table": ("a table of sample data", {"columns": some(NAME, 3, 3), "items": some(some(CELL, 3, 3), 4, 5)}),
    "form": (
        "the fields of a form",
        {
            "action": NAME,
            "items": some(fields("Input", label=NAME, input=one_of(["text", "email", "number", "date", "long"])), 3, 4),
        },
    ),
}
PLAIN_TITLES = {"stats": "At a glance", "chart": "{} by the numbers", "goals": "Progress", "cards": "Highlights"}
PLAIN_TITLES |= {"list": "Latest", "steps": "How it works", "toggles": "Preferences", "questions": "Good to know"}
PLAIN_TITLES |= {"table": "In detail", "form": "Your details"}
CALLED = {"stats": "figures", "goals": "progress bars", "steps": "timeline", "toggles": "settings"}
# A page takes one kind from each group: something to look at, something to read, and something to do.
GROUPS = {
    True: (("chart", "table", "cards"), ("goals", "steps", "stats"), ("list", "form", "toggles")),
    False: (("cards", "table"), ("steps", "list"), ("form", "questions", "toggles")),
}


@dataclass(frozen=True)
class Designer:
    context: Context
    request: str
    is_small: bool

    async def ask(self, task: str, prompt: str, output: type[T], example: tuple[str, object] | None = None) -> T:
        shown = [Message("user", example[0]), Message("assistant", json.dumps(example[1]))] if example else []
        return await self.context.ask(
            f"Product: {self.request[: BRIEF_CHARS if self.is_small else None]}\n{prompt}".strip(),
            output=output,
            system=f"{ROLE} {task}",
            history=shown,
            tools=[],
            max_tokens=500 if self.is_small else 4096,
            temperature=0.3 if self.is_small else None,
        )

    async def sitemap(self) -> Any:
        # Left free, a small model paints everything blue.
        style = wishes_in(self.request).wanted.get("style")
        colours = [*HUES] if not self.is_small else SUITED[style] if style else sorted({*HUES} - {"blue"})
        wanted = fields(
            "Sitemap",
            name=Label,
            tagline=Sentence,
            style=Style,
            colour=one_of(colours),
            tracks_data=bool,
            pages=some(Brief, *((4, 4) if self.is_small else (3, 6))),
        )
        task = "Invent a short brand name, a tagline, a style, a brand colour and the main pages, the home page first."
        drawn = await self.ask(task, "", wanted, examples.SITEMAP)
        drawn.tracks_data = (
            bool(ABOUT_DATA.search(self.request)) if self.is_small else drawn.tracks_data
        )  # it says yes to all
        return drawn

    async def sections(self, page: str, groups: Sequence[Sequence[str]]) -> list[str]:
        """A kind from each group."""
        kinds = {CALLED.get(kind, kind): kind for kind in CONTENT}
        choices = (one_of([CALLED.get(kind, kind) for kind in group]) for group in groups)
        wanted = fields("Sections", **dict(zip(("first", "second", "third"), choices, strict=True)))
        return [kinds[name] for _, name in await self.ask("Choose the sections that suit the page.", page, wanted)]

    async def block(self, page: str, kind: str) -> Block | None:
        """None if the model cannot fill it."""
        what, shape = CONTENT[kind]
        task, wanted = (
            f"Write a title and {what} for the page. Be specific and brief.",
            fields("Content", title=NAME, **shape),
        )
        try:
            filled = (await self.ask(task, page, wanted, examples.BLOCKS[kind])).model_dump()
            items = [*{_identity(item): item for item in filled["items"]}.values()]
            is_dull = len({item["value"] for item in items} if kind == "chart" else items) < 2
            return None if is_dull else BLOCK.validate_python(filled | {"kind": kind, "items": items})
        except (BadOutput, ReplyCut, ValueError):
            return None


def retitled(page: str, blocks: list[Block]) -> list[Block]:
    """A title that only repeats the page's, or another block's, is replaced."""
    taken, found = {page.casefold()}, []
    for block in blocks:
        title = PLAIN_TITLES[block.kind].format(page) if block.title.casefold() in taken else block.title
        taken.add(title.casefold())
        found.append(BLOCK.validate_python(block.model_dump() | {"title": title}))
    return found


def _identity(item: Any) -> str:
    return str(item.get("title") or item["label"] if isinstance(item, dict) else item).casefold()


def groups_for(tracks_data: bool, used: Counter[str], wish: str) -> list[list[str]]:
    """A kind that the user names is taken. Otherwise those that are used least, so that the pages differ."""

    def uses(kind: str) -> int:
        return (used[kind] - 1) // 2 if kind == GROUPS[tracks_data][0][0] else used[kind]

    wanted, unwanted = list[str](), list[str]()
    for kind in CONTENT:
        if word := re.search(rf"(?i)[^,;.]*?\b({kind.removesuffix('s')}|{CALLED.get(kind, kind)})s?\b", wish):
            (unwanted if NEGATION.search(word[0]) or REMOVAL.search(word[0]) else wanted).append(kind)
    groups = []
    for group in GROUPS[tracks_data]:
        allowed = [kind for kind in group if kind not in (*wanted, *unwanted)]
        fresh = [kind for kind in allowed if uses(kind) == min(map(uses, allowed))]
        groups.append([kind for kind in group if kind in wanted][:1] or fresh or ["list"])
    return ([[kind] for kind in wanted if [kind] not in groups] + groups)[:3]
