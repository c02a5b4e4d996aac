"""How text is cut into words, and the marks of a turn that ranking uses."""

import enum
import hashlib
import re

STOP = frozenset(
    """a about after all also am an and any are as at be been before being but by can could did do does doing during for
    from get had has have he her hers him his how i if in into is it its kind many me might much my of on or our s she
    should so some t than that the their them then there these they this those to type us was we were what when where
    which while who whom whose why will with would you your""".split()  # noqa: SIM905
)
ROLES = frozenset(["user", "assistant", "system", "tool", "human", "ai", "agent", "bot"])
WORD = re.compile(r"[^\W_]+")
UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:19|20)\d\d|(?:year|month|week)s?"
    r"|(?:last|next|this|past) (?:\w+day|weekend|night|morning|summer|winter|spring|fall|autumn"
    r"|mon|tues?|wed|thu|fri))\b"
)
FIRST_PERSON = re.compile(r"\b(?:i|my|we|our)\b")


class Trait(enum.IntEnum):
    ASKS = 1
    TELLS_TIME = 2
    PERSONAL = 4


def traits(text: str) -> int:
    lower = text.lower()
    return ("?" in text) | bool(TIME.search(lower)) << 1 | bool(FIRST_PERSON.search(lower)) << 2


def searchable(text: str) -> str:
    """What the keyword index gets: `parseDate` also as two words, and scripts without spaces by the character.

    Deleting from that index takes the same text again, so a change here needs a new format version.
    """
    parts = [HUMP.sub(" ", word) for word in WORD.findall(text) if HUMP.search(word)] if HUMP.search(text) else []
    return UNSPACED.sub(r" \g<0> ", " ".join([text, *parts]))


def terms(query: str) -> list[str]:
    words = list(dict.fromkeys(WORD.findall(searchable(query).lower())))
    return [word for word in words if word not in STOP] or words


def number(*parts: object) -> int:
    """A hash that fits an SQLite integer."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), signed=True)


def person(name: str) -> int:
    """A speaker goes by the first word of their name. 0 is nobody in particular."""
    first = next(iter(WORD.findall(name.lower())), "the")
    return 0 if first in STOP or first in ROLES else number(first)


def gist(text: str) -> str:
    """The same for two spellings of one sentence. Letter case counts after the first, as it may in a name or a key."""
    text = " ".join(text.split()).removesuffix(".")
    return text[:1].lower() + text[1:]
