"""What the user says at the gate: picks, or a change in words."""

import re
from typing import Literal

from pydantic import BaseModel

from nova_actors.errors import UsageError
from nova_ray.design.drafting import Designer, fields, one_of
from nova_ray.design.taste import Wishes, wishes_in
from nova_ray.design.tree import Design, Label, Page

PICK = re.compile(r"([a-z][\w -]*?)\s*[=:]\s*(\w+)", re.IGNORECASE)
WHOLE = "the whole product"


class Change(BaseModel):
    action: Literal["restyle", "add", "remove", "rewrite", "rename"]
    pages: list[str] = []
    name: Label | None = None
    wishes: Wishes = Wishes()


def picks_in(said: str, design: Design) -> dict[str, int] | None:
    """From `home=2, settings=grid`. None if that is not what was said."""
    if not PICK.search(said) or PICK.sub("", said).strip(" ,;.\n") or "=" not in said:
        return None
    picks = {}
    for name, variant in PICK.findall(said):
        if not (page := next((p for p in design.pages if name.casefold() in (p.id, p.title.casefold())), None)):
            raise UsageError(f"There is no page {name!r}.")
        choices = {key: at for at, each in enumerate(page.variants) for key in (str(at + 1), each.name)}
        if variant.lower() not in choices:
            raise UsageError(f"{page.title} has no variant {variant!r}.")
        picks[page.id] = choices[variant.lower()]
    return picks


async def change_in(said: str, design: Design, designer: Designer) -> Change:
    """What is said plainly is taken at its word. Otherwise the model says which page is meant."""
    named = [page.id for page in design.pages if _names(said, page)]
    if name := re.search(r"(?i)\b(?:call it|name it|rename (?:it|the \w+) to) [\"']?(\w[^\"'.]*)", said):
        return Change(action="rename", name=name[1], pages=named[:1])
    if (
        re.search(r"(?i)\b(add|create|include) (an?|one more|another) ([\w'-]+ ){0,4}?(page|screen)\b", said)
        and not named
    ):
        return Change(action="add")
    if named and re.fullmatch(r"(?i)\W*(please )?(remove|delete|drop) (the )?[\w' -]+?( page| screen)?\W*", said):
        gone = re.sub(r"(?i)\b(please|remove|delete|drop|the|page|screen|and)\b|\W", "", said).casefold()
        if gone == "".join(re.sub(r"\W", "", p.title) for p in design.pages if p.id in named).casefold():
            return Change(action="remove", pages=named)
    if not named and (wishes := wishes_in(said)) != Wishes():
        return Change(action="restyle", wishes=wishes)
    if not named:
        contents = "\n".join(f"{p.title}: {', '.join(block.title for block in p.blocks)}" for p in design.pages)
        wanted = fields("Meant", page=one_of([*(page.title for page in design.pages), WHOLE]))
        meant = await designer.ask("Say which page has to change.", f"{contents}\nThe user asks: {said}", wanted)
        named = [page.id for page in design.pages if meant.page in (page.title, WHOLE)]
    return Change(action="rewrite", pages=named)


def _names(said: str, page: Page) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(page.title)}(?!\w)", said))
