"""What the user says at the gate: picks, or a change in words."""

import re
from typing import Literal

from pydantic import BaseModel

from nova_actors.errors import UsageError
from nova_ray.design.drafting import Designer, fields, one_of
from nova_ray.design.taste import Wishes, wishes_in
from nova_ray.design.tree import Design, Label

ASSENT = r"yes|y|yep|ok(ay)?|fine|good|great|nice|looks?|lgtm|go|ahead|approved?|build|it|these|thanks|please|and|but"
WHOLE, NOTHING = "the whole product", "nothing"


class Change(BaseModel):
    action: Literal["restyle", "add", "remove", "rewrite", "rename"]
    pages: list[str] = []
    name: Label | None = None
    wishes: Wishes = Wishes()


def picks_in(said: str, design: Design) -> tuple[dict[str, int], str]:
    """Picks such as `home=2, settings=grid`, and whatever else was asked for."""
    picks = {}
    for page in sorted(design.pages, key=lambda page: -len(page.title)):
        if pick := re.search(rf"(?i)(?<![\w-])(?:{page.id}|{re.escape(page.title)})\s*=\s*(\w+)", said):
            choices = {key: at for at, each in enumerate(page.variants) for key in (str(at + 1), each.name)}
            if pick[1].lower() not in choices:
                raise UsageError(f"{page.title} has no variant {pick[1]!r}.")
            picks[page.id], said = choices[pick[1].lower()], said.replace(pick[0], "")
    if stray := re.search(r"(?i)([\w-]+)\s*=\s*(\d|grid|split|column)\b", said):
        raise UsageError(f"There is no page {stray[1]!r}.")
    return picks, re.sub(rf"(?i)^(\W|\b({ASSENT})\b)*$|^[\s,;]+", "", said)


async def change_in(said: str, design: Design, designer: Designer) -> Change:
    """What is said plainly is taken at its word. Otherwise the model says which page is meant."""
    if re.search(
        r"(?i)\b(add|create|include) (an?|one more|another) ((?!(to|on|in|at) )[\w'-]+ ){0,4}?(page|screen)\b", said
    ):
        return Change(action="add")
    if renaming := re.search(
        r"(?i)\b(?:(?:call|name) it|rename (.+?) to) (.+?)(?:,| and (?:make|use)\b|[.!]?$)(.*)", said
    ):
        subject, name, rest = renaming.groups("")
        return Change(
            action="rename", name=name.strip("\"'"), pages=_named(subject, design)[:1], wishes=wishes_in(rest)
        )
    named, rest = _named(said, design), said
    for page in design.pages:
        rest = re.sub(rf"(?i){re.escape(page.title)}", "", rest) if page.id in named else rest
    if named and re.fullmatch(r"(?i)\W*(please )?(remove|delete|drop)(\W|\b(the|and|pages?|screens?)\b)*", rest):
        return Change(action="remove", pages=named)
    if not named and (wishes := wishes_in(said)) != Wishes():
        return Change(action="restyle", wishes=wishes)
    if not named:
        contents = "\n".join(f"{p.title}: {', '.join(block.title for block in p.blocks)}" for p in design.pages)
        wanted = fields("Meant", page=one_of([*(page.title for page in design.pages), WHOLE, NOTHING]))
        meant = await designer.ask("Say which page has to change.", f"{contents}\nThe user asks: {said}", wanted)
        named = [page.id for page in design.pages if meant.page in (page.title, WHOLE)]
    return Change(action="rewrite", pages=named)


def _named(said: str, design: Design) -> list[str]:
    return [page.id for page in design.pages if re.search(rf"(?i)(?<!\w){re.escape(page.title)}(?!\w)", said)]
