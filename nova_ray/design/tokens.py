"""From a few choices to design tokens, with every pair of text and ground corrected to WCAG AA."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from coloraide import Color

Style = Literal["calm", "playful", "editorial", "technical", "elegant", "bold"]
Face = Literal["sans", "rounded", "serif", "display", "grotesque", "mono"]
Density = Literal["compact", "regular", "spacious"]
Corners = Literal["sharp", "soft", "round"]

TEXT_CONTRAST, SHAPE_CONTRAST = 4.8, 3.2  # a little above 4.5 and 3, for rounding
FONTS: dict[Face, tuple[str, str]] = {
    "sans": ("Inter", "sans-serif"),
    "rounded": ("Nunito", "sans-serif"),
    "serif": ("Fraunces", "serif"),
    "display": ("Playfair Display", "serif"),
    "grotesque": ("Space Grotesk", "sans-serif"),
    "mono": ("JetBrains Mono", "monospace"),
}


@dataclass(frozen=True)
class Manner:
    face: Face
    density: Density
    corners: Corners
    navigation: Literal["side", "top"]
    weight: int
    tint: float
    """The chroma of the page's ground."""


MANNERS: dict[Style, Manner] = {
    "calm": Manner("sans", "spacious", "round", "side", 500, 0.012),
    "playful": Manner("rounded", "regular", "round", "top", 900, 0.03),
    "editorial": Manner("serif", "spacious", "soft", "top", 600, 0.014),
    "technical": Manner("mono", "compact", "soft", "side", 600, 0.005),
    "elegant": Manner("display", "spacious", "sharp", "top", 500, 0.01),
    "bold": Manner("grotesque", "regular", "sharp", "top", 700, 0.02),
}


class Look(BaseModel):
    """What is left unset follows from the style."""

    model_config = ConfigDict(extra="forbid")

    style: Style
    colour: str = Field(pattern=r"^#[0-9a-f]{6}$")
    dark: bool = False
    face: Face | None = None
    density: Density | None = None
    corners: Corners | None = None


@dataclass(frozen=True)
class Tokens:
    colours: dict[str, str]
    """Grounds: page, surface and soft. Text on any of them: ink, muted, accent and danger. Text on accent or deep:
    on_accent. Outlines of controls: edge. For ornament alone: line, vivid and second."""
    heading_font: str
    body_font: str
    heading_weight: int
    sizes: dict[str, int]
    """Of text, in pixels: small, body, heading, title and display."""
    space: int
    """The gap between blocks, and their padding."""
    radius: int
    navigation: Literal["side", "top"]
    """On a wide screen. A phone has tabs at the bottom."""


def tokens_of(look: Look) -> Tokens:
    manner = MANNERS[look.style]
    face, density = look.face or manner.face, look.density or manner.density
    body, step = {"compact": (14, 1.26), "regular": (16, 1.3), "spacious": (16, 1.33)}[density]
    powers = {"small": -0.5, "body": 0, "heading": 0.8, "title": 2.8, "display": 4.3}
    return Tokens(
        colours=_colours(look, manner),
        heading_font=FONTS[face][0],
        body_font=FONTS[face if face in ("rounded", "grotesque") else "sans"][0],
        heading_weight=manner.weight,
        sizes={name: round(body * step**power) for name, power in powers.items()},
        space={"compact": 16, "regular": 22, "spacious": 26}[density],
        radius={"sharp": 0, "soft": 8, "round": 20}[look.corners or manner.corners],
        navigation=manner.navigation,
    )


def _colours(look: Look, manner: Manner) -> dict[str, str]:
    from coloraide import Color

    def shade(light: float, dark: float, chroma: float, turn: float = 0) -> "Color":
        return Color("oklch", [dark if look.dark else light, min(chroma, own["c"]), own.get("h", nans=False) + turn])

    def readable(colour: "Color", least: float) -> str:
        """Moved away from the grounds until it stands out from each."""
        while min(Color(_hex(colour)).contrast(ground) for ground in grounds.values()) < least:
            colour["l"] += 0.01 if look.dark else -0.01
        return _hex(colour)

    own = Color(look.colour).convert("oklch")
    grounds = {
        "page": _hex(shade(0.975, 0.17, manner.tint)),
        "surface": _hex(shade(0.998, 0.215, manner.tint / (1 if look.dark else 6))),
        "soft": _hex(shade(0.935, 0.28, 0.04)),
    }
    accent = readable(own.clone(), TEXT_CONTRAST)
    return grounds | {
        "ink": readable(shade(0.24, 0.95, 0.02), TEXT_CONTRAST),
        "muted": readable(shade(0.52, 0.72, 0.02), TEXT_CONTRAST),
        "accent": accent,
        "danger": readable(Color("oklch", [0.6, 0.19, 25]), TEXT_CONTRAST),
        "deep": readable(
            Color(accent).convert("oklch").set("l", lambda light: light + (0.07 if look.dark else -0.07)), TEXT_CONTRAST
        ),
        "on_accent": grounds["page" if look.dark else "surface"],
        "edge": readable(shade(0.7, 0.45, 0.02), SHAPE_CONTRAST),
        "line": _hex(shade(0.905, 0.31, manner.tint * 1.5)),
        "vivid": _hex(shade(0.8, 0.6, 0.13)),
        "second": _hex(shade(0.87, 0.48, 0.11, 55)),
    }


def _hex(colour: "Color") -> str:
    return colour.convert("srgb").fit().to_string(hex=True)
