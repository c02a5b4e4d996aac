"""The tree of a design. Whatever is valid here renders in every format."""

import textwrap
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator

from nova_ray.design.tokens import Look

COLUMNS = 12
MAX_PAGES, MAX_BLOCKS, MAX_ITEMS = 8, 5, 12


def _line(most: int) -> Any:
    def tidy(text: Any) -> Any:
        if not isinstance(text, str | int | float):
            return text
        seen = (" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in str(text)[: 10 * most])
        line = " ".join("".join(seen).split())
        if len(line) <= most:
            return line
        sentences = line[: line.rfind(". ", most // 4, most) + 1]
        return sentences or textwrap.wrap(line, most - 1)[0].rstrip(",;:") + "…"

    return BeforeValidator(tidy)


def _readable(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("it needs a letter or a digit")
    return text


Label = Annotated[str, _line(48), AfterValidator(_readable)]
Sentence = Annotated[str, _line(180), AfterValidator(_readable)]
Optional = Annotated[str, _line(28)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Stat(Part):
    label: Label
    value: Label


class Point(Part):
    label: Label
    value: float = Field(ge=0, le=1e15)


class Goal(Part):
    label: Label
    percent: int = Field(ge=0, le=100)


class Item(Part):
    title: Label
    detail: Sentence
    tag: Optional = ""
    """A price, a time or a status."""


class Entry(Part):
    label: Label
    input: Literal["text", "email", "tel", "number", "date", "time", "long"]


class Hero(Part):
    kind: Literal["hero"] = "hero"
    title: Sentence
    text: Sentence
    action: Label
    """Of a link to the next page."""


class Stats(Part):
    kind: Literal["stats"] = "stats"
    title: Label
    items: list[Stat] = Field(max_length=MAX_ITEMS)


class Chart(Part):
    kind: Literal["chart"] = "chart"
    title: Label
    unit: Optional = ""
    items: list[Point] = Field(max_length=MAX_ITEMS)


class Goals(Part):
    kind: Literal["goals"] = "goals"
    title: Label
    items: list[Goal] = Field(max_length=MAX_ITEMS)


class Items(Part):
    """Cards open a dialog. Steps are in order, toggles are switches, and a question unfolds its answer."""

    kind: Literal["cards", "list", "steps", "toggles", "questions"]
    title: Label
    items: list[Item] = Field(max_length=MAX_ITEMS)


class Table(Part):
    kind: Literal["table"] = "table"
    title: Label
    columns: list[Label] = Field(min_length=1, max_length=5)
    items: list[list[Label]] = Field(max_length=MAX_ITEMS)

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.items):
            raise ValueError("each row needs a cell for each column")
        return self


class Form(Part):
    kind: Literal["form"] = "form"
    title: Label
    items: list[Entry] = Field(max_length=MAX_ITEMS)
    action: Label


Block = Annotated[Hero | Stats | Chart | Goals | Items | Table | Form, Field(discriminator="kind")]
BLOCK: TypeAdapter[Block] = TypeAdapter(Block)


class Slot(Part):
    block: int
    span: Literal[4, 6, 8, 12]
    """Columns of 12, on a wide screen. Slots fill rows in order, and on a phone each has a row."""
    look: Literal["boxed", "open", "bold"]
    """In a panel; with no frame; or stressed, in the accent colour."""


class Layout(Part):
    name: Literal["column", "grid", "split"]
    slots: list[Slot]

    def rows(self) -> list[list[Slot]]:
        rows: list[list[Slot]] = []
        for slot in self.slots:
            if not rows or sum(each.span for each in rows[-1]) + slot.span > COLUMNS:
                rows.append([])
            rows[-1].append(slot)
        return rows


class Page(Part):
    id: str = Field(pattern=r"^[a-z][a-z0-9]{0,29}(-[a-z][a-z0-9]{0,29}){0,4}$")
    title: Label
    purpose: Sentence
    blocks: list[Block] = Field(min_length=1, max_length=MAX_BLOCKS)
    variants: list[Layout] = Field(min_length=1, max_length=3)
    picked: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _is_laid_out(self) -> Self:
        if any(sorted(slot.block for slot in each.slots) != [*range(len(self.blocks))] for each in self.variants):
            raise ValueError("each variant must place each block once")
        if self.picked >= len(self.variants):
            raise ValueError("there is no such variant")
        return self

    @property
    def layout(self) -> Layout:
        return self.variants[self.picked]

    @property
    def component(self) -> str:
        """An identifier that no other page has."""
        return "".join(map(str.capitalize, self.id.split("-"))) + "Page"


class Design(Part):
    version: Literal[1] = 1
    name: Label
    tagline: Sentence
    look: Look
    pages: list[Page] = Field(min_length=1, max_length=MAX_PAGES)
    """The first is the home page."""

    @model_validator(mode="after")
    def _has_distinct_pages(self) -> Self:
        if len({page.id.replace("-", "") for page in self.pages}) < len(self.pages):  # nor by letter case alone
            raise ValueError("two pages have the same id")
        return self

    def after(self, page: Page) -> Page:
        return self.pages[([each.id for each in self.pages].index(page.id) + 1) % len(self.pages)]
