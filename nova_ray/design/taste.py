"""Reads wishes about the look out of plain words: a prompt, a change that was asked for, or the Taste Vault."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel

from nova_memory.entries import Entry
from nova_ray.design.tokens import MANNERS, Corners, Density, Face, Look, Style

LEAD = "VENUS"
HUES = {"red": 25, "orange": 50, "amber": 72, "gold": 88, "yellow": 100, "green": 150, "teal": 190, "cyan": 215}
HUES |= {"blue": 252, "indigo": 277, "purple": 305, "pink": 355, "brown": 55}
SHADES = {"navy": "#1e3a6e", "coral": "#e8604c", "olive": "#6b7429", "mint": "#3fb98c", "lavender": "#8b77c9"}
SHADES |= {"violet": "#7c3aed", "burgundy": "#7b1e36", "grey": "#555b63", "gray": "#555b63", "monochrome": "#333333"}
TONES: dict[Style, tuple[float, float]] = {  # lightness and chroma
    "calm": (0.52, 0.075),
    "playful": (0.62, 0.21),
    "editorial": (0.42, 0.1),
    "technical": (0.72, 0.14),
    "elegant": (0.36, 0.055),
    "bold": (0.55, 0.24),
}
SUITED: dict[Style, list[str]] = {
    "calm": ["green", "teal", "purple"],
    "playful": ["orange", "pink", "purple"],
    "editorial": ["red", "brown", "green"],
    "technical": ["cyan", "green", "amber"],
    "elegant": ["brown", "indigo", "green"],
    "bold": ["red", "orange", "indigo"],
}
WORDS: dict[tuple[str, Any], str] = {
    ("style", "calm"): "calm|calmer|serene|gentle|minimal|minimalist|peaceful",
    ("style", "playful"): "playful|fun|cheerful|colou?rful|whimsical",
    ("style", "editorial"): "editorial|literary|bookish",
    ("style", "technical"): "technical|console|industrial",
    ("style", "elegant"): "elegant|luxury|luxurious|premium|refined",
    ("style", "bold"): "bold|bolder|energetic|brutalist|loud",
    ("dark", True): "dark|darker",
    ("dark", False): "light (mode|theme)|lighter|brighter|it light",
    ("face", "sans"): "sans",
    ("face", "serif"): "(?<!sans.)serifs?",
    ("face", "mono"): "monospaced?",
    ("face", "rounded"): "rounded (font|type)s?",
    ("density", "compact"): "compact|dense|denser|tighter|less spac(e|ing)",
    ("density", "spacious"): "spacious|airy|roomy|more (white ?)?spac(e|ing)",
    ("corners", "sharp"): "(sharp|square) corners",
    ("corners", "round"): "round(ed|er)? corners",
    **{("layout", name): f"{name} layouts?" for name in ("column", "grid", "split")},
    **{("colour", name): name for name in (*HUES, *SHADES)},
}
# "Format with black" and "keep the tests green" are about something else.
ABOUT_DESIGN = re.compile(
    r"(?i)\b(colou?rs?|accents?|themes?|palettes?|mode|fonts?|serifs?|type(face|ography)s?|spacing|layouts?|corners"
    r"|designs?|ui|interfaces?|brand|headings?)\b"
)
NEGATION = re.compile(r"(?i)\b(no|not|never|avoid|without|dislike|hate|less|too|than|instead of|over)\b|n['\u2019]t\b")


class Wishes(BaseModel):
    wanted: dict[str, Any] = {}
    unwanted: list[tuple[str, Any]] = []

    def then(self, later: "Wishes") -> "Wishes":
        """The later ones prevail."""
        kept = {name: value for name, value in self.wanted.items() if (name, value) not in later.unwanted}
        still = [pair for pair in self.unwanted if pair not in later.wanted.items()]
        return Wishes(wanted=kept | later.wanted, unwanted=still + later.unwanted)

    def look(self) -> Look:
        from coloraide import Color

        def allowed(name: str, usual: Any, others: Sequence[Any]) -> Any:
            options = [self.wanted.get(name, usual), usual, *others]
            return next((each for each in options if (name, each) not in self.unwanted), usual)

        manner = MANNERS[style := allowed("style", "calm", [*MANNERS])]
        if (colour := allowed("colour", "teal", [*HUES])) in HUES:
            light, chroma = (0.45, 0.07) if colour == "brown" else TONES[style]
            colour = Color("oklch", [light, chroma, HUES[colour]]).convert("srgb").fit().to_string(hex=True)
        kinds = {"face": Face, "density": Density, "corners": Corners}
        details = {name: allowed(name, getattr(manner, name), get_args(kind)) for name, kind in kinds.items()}
        return Look(style=style, colour=SHADES.get(colour, colour), dark=allowed("dark", False, [True]), **details)


class Taste(BaseModel):
    liked: Wishes = Wishes()
    """A prompt overrides these."""
    binding: Wishes = Wishes()
    """Nothing does."""

    def around(self, suggested: Wishes, asked: Wishes) -> Wishes:
        return suggested.then(self.liked).then(asked).then(self.binding)


def wishes_in(text: str, *, forbidden: bool = False) -> Wishes:
    found = Wishes()
    for clause in re.split(r"(?i)[,;.!\n]|\bbut\b", text):
        for start, name, value in sorted(_mentions(clause), key=lambda mention: mention[0]):
            if forbidden or NEGATION.search(clause[:start]):
                found.unwanted.append((name, value))
            else:
                found.wanted.setdefault(name, value)
    return found


def _mentions(clause: str) -> Iterator[tuple[int, str, Any]]:
    for code in re.finditer(r"(?i)#([0-9a-f]{6})\b", clause):
        yield -1 if not NEGATION.search(clause[: code.start()]) else code.start(), "colour", code[0].lower()
    for (name, value), words in WORDS.items():
        if word := re.search(rf"(?i)\b({words})\b", clause):
            yield word.start(), name, value


def taste_of(rules: Sequence[Entry]) -> Taste:
    """What was stated prevails over what was learned, and the newer over the older."""
    taste = Taste()
    for entry in sorted(rules, key=lambda entry: (not (entry.rule and entry.rule.learned), entry.at)):
        if (rule := entry.rule) and rule.binds(LEAD) and (rule.agents or ABOUT_DESIGN.search(entry.text)):
            wishes = wishes_in(entry.text, forbidden=rule.strength == "forbid")
            if rule.strength == "prefer":
                taste.liked = taste.liked.then(wishes)
            else:
                taste.binding = taste.binding.then(wishes)
    return taste


def in_words(name: str, value: Any) -> str:
    """So that `wishes_in` reads it back."""
    if name == "dark":
        return f"{'dark' if value else 'light'} mode"
    nouns = {"face": "fonts", "density": "spacing", "layout": "layouts", "colour": "as the colour"}
    return f"{'monospace' if value == 'mono' else value} {nouns.get(name, name)}"
