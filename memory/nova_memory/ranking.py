"""Scores memories for a query: by their words and meaning, and by the conversation around them.

No signal depends on the size of a scope, so scores from different scopes can be compared.
"""

import datetime
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nova_memory import dates, words
from nova_memory.entries import KINDS, Kind
from nova_memory.index import MAX_POSTINGS, Index
from nova_memory.vectors import Floats, Numbers, unit
from nova_memory.words import Trait

# Fitted by a listwise logistic regression on labelled conversations, and rounded.
WEIGHTS = {
    "words": 0.95,
    "words nearby": 1.9,
    "meaning": 3.3,
    "like the best": 1.1,
    "answers a match": 0.8,
    "follows up a match": 0.35,
    "in a matching session": 1.05,
    "by the person": 2.2,
    "on the date": 4.3,
    "soon after the date": 1.1,
    "tells when": 2.0,
    "tells a time": 0.4,
    "asks": -0.45,
    "personal": 0.45,
    "opens a session": 0.85,
    "about the code": 3.0,
}
CANDIDATES = 80  # from each search, before their neighbours are added
MAX_TERMS, MAX_QUERY_CHARS = 48, 10_000
SOON_SECONDS = 7 * 86_400
ASKS_WHEN = re.compile(r"(?i)\W*(when|how long)\b|.*\b(what|which) (year|month|date|day)\b")

Mask = NDArray[np.bool_]
Signal = NDArray[Any]


@dataclass(frozen=True)
class Query:
    text: str
    k: int
    kinds: tuple[Kind, ...]
    since: float = -math.inf
    until: float = math.inf
    as_of: float | None = None
    code: tuple[str, ...] = ()
    deep: bool = False
    min_match: float = 0
    rules: bool = True


@dataclass(frozen=True)
class Reading:
    """A query taken apart. Speakers and dates are matched as such, and would only blur its meaning."""

    topic: str
    people: dict[int, str]
    spans: list[dates.Span]

    @classmethod
    def of(cls, text: str, index: Index) -> "Reading":
        people: dict[int, str] = {}

        def take(word: re.Match[str]) -> str:
            if not (who := words.person(word[1])) or who not in index.people:
                return word[0]
            people[who] = word[1]
            return ""

        this_year = datetime.date.today().year
        topic, spans = dates.named_in(text[:MAX_QUERY_CHARS], range(this_year - 30, this_year + 2))
        topic = re.sub(r"([^\W_]+)(['\u2019]s\b)?", take, topic)
        return cls(" ".join(topic.split()), people, spans)


def rank(index: Index, query: Query, embed: Callable[[str], Floats | None]) -> list[tuple[int, float]]:
    """The numbers and scores of the best memories."""
    if not (allowed := _allowed(index, query)).any():
        return []
    reading, width = Reading.of(query.text, index), max(CANDIDATES, 2 * query.k)
    postings = _postings(index, reading.topic)
    vector = embed(reading.topic or query.text[:MAX_QUERY_CHARS]) if len(index.vectors) else None
    named, (dated, soon) = _named(index, reading.people), _dated(index, reading.spans)
    linked = np.array(index.shelf.about(query.code), np.int64)

    keywords = np.zeros(index.size, np.float32)
    for holders, weight in postings:
        keywords[holders] += weight
    found = np.flatnonzero((keywords > 0) & allowed)
    strength = keywords[found] + 0.7 * named[found] + dated[found]
    seeds = [found[np.argpartition(-strength, min(width, len(found)) - 1)[:width]], linked[-10 * width :]]
    for narrower in (allowed, allowed & named, allowed & (dated | soon)):
        if vector is not None and narrower.any():
            seeds.append(index.vectors.nearest(vector, narrower, width))
        elif narrower is not allowed:
            seeds.append(np.flatnonzero(narrower)[-width:])
    rows = np.concatenate(seeds)
    if not len(rows):
        return []
    before, after = index["previous"], index["next"]
    rows = np.unique(np.concatenate([[0], rows, before[rows], after[rows], after[after[rows]]]))

    signals = _content(index, rows, postings, keywords, vector, named[rows])
    signals |= {"by the person": named[rows], "on the date": dated[rows], "soon after the date": soon[rows]}
    signals |= _context(index, rows, signals["match"], bool(ASKS_WHEN.match(query.text[:500])))
    signals["about the code"] = np.isin(rows, linked)
    scores = np.sum([weight * signals[name] for name, weight in WEIGHTS.items()], axis=0)
    wanted = np.flatnonzero(allowed[rows] & ((signals["match"] >= query.min_match) | signals["about the code"]))
    best = wanted[np.lexsort((-rows[wanted], -scores[wanted]))[: query.k]]
    return list(zip(rows[best].tolist(), scores[best].tolist(), strict=True))


def _allowed(index: Index, query: Query) -> Mask:
    allowed = index["n"] > 0 if query.deep else index["warm"].astype(bool)
    for kind in set(KINDS) - set(query.kinds):
        allowed &= index["kind"] != KINDS.index(kind)
    if not query.rules:
        allowed[index.shelf.linked("always", ["rule"])] = False
    until = query.until if query.as_of is None else min(query.until, query.as_of)
    if (query.since, until) != (-math.inf, math.inf):
        allowed &= (index["at"] >= query.since) & (index["at"] <= until)
    now = datetime.datetime.now().timestamp() if query.as_of is None else query.as_of
    # Within a range that has ended, a fact counts if it was the latest by then.
    allowed[index.superseded[index.until <= min(now, until)]] = False
    return allowed


def _postings(index: Index, topic: str) -> list[tuple[Numbers, float]]:
    """For each word, the memories that hold it and its inverse document frequency, with those scaled to length 1."""
    found = [index.postings(term) for term in words.terms(topic)[:MAX_TERMS]]
    counts = np.array([len(f) * (index.size / (index.size - f[0]) if len(f) == MAX_POSTINGS else 1) for f in found])
    weights = np.log(1 + (np.maximum(index.count - counts, 0) + 0.5) / (np.maximum(counts, 1) + 0.5))
    return [pair for pair in zip(found, unit(weights).tolist(), strict=True) if len(pair[0])]


def _named(index: Index, people: dict[int, str]) -> Mask:
    """What the first person in the query said, and what is noted about them with no speaker."""
    if not people:
        return np.zeros(index.size, bool)
    who, name = next(iter(people.items()))
    named, mentions = np.asarray(index["who"] == who), index.postings(name)
    named[mentions[index["who"][mentions] == 0]] = True
    return named


def _dated(index: Index, spans: list[dates.Span]) -> tuple[Mask, Mask]:
    """What was said in these spans, and just after: people speak of last week."""
    dated, soon, at = np.zeros(index.size, bool), np.zeros(index.size, bool), index["at"]
    first, last = (at.min(where=index["n"] > 0, initial=math.inf), at.max()) if spans else (0, 0)
    for start, end in spans:
        if start <= last and first < end + SOON_SECONDS:
            dated |= (at >= start) & (at < end)
            soon |= (at >= end) & (at < end + SOON_SECONDS)
    return dated, soon


def _content(
    index: Index,
    rows: Numbers,
    postings: list[tuple[Numbers, float]],
    keywords: Floats,
    vector: Floats | None,
    named: Mask,
) -> dict[str, Signal]:
    before, after = index["previous"], index["next"]
    window = np.array([rows, before[rows], after[rows], before[before[rows]], after[after[rows]]])
    nearby = np.zeros(len(rows), np.float32)
    for holders, weight in postings:
        nearby += weight * (holders[np.searchsorted(holders, window) % len(holders)] == window).any(axis=0)
    own = keywords[rows] / (0.75 + 0.25 * index["length"][rows] / max(index.characters / index.count, 1))
    meaning = like_best = np.zeros(len(rows), np.float32)
    if vector is not None:
        vectors = index.vectors.centred(rows)
        meaning = vectors @ vector
        # In a handful of memories the best are all there is, and would only resemble themselves.
        best = np.argsort(-(own + 2 * meaning + 0.7 * named))[: 3 * (index.count > 30)]
        like_best = vectors @ unit(vectors[best].sum(axis=0))
    match = np.maximum(own + 2 * meaning, 0)
    return {"words": own, "words nearby": nearby, "meaning": meaning, "like the best": like_best, "match": match}


def _context(index: Index, rows: Numbers, match: Signal, asks_when: bool) -> dict[str, Signal]:
    def match_of(others: Numbers) -> Floats:
        places = np.searchsorted(rows, others) % len(rows)
        return np.asarray(match[places] * (rows[places] == others))

    def has(trait: Trait, numbers: Numbers) -> Mask:
        return index["traits"][numbers] & trait.value > 0

    before, session = index["previous"][rows], index["session"][rows]
    groups = np.unique(np.where(session != 0, session, rows), return_inverse=True)[1]
    best_in_group = np.zeros(len(rows), np.float32)
    np.maximum.at(best_in_group, groups, match.astype(np.float32))
    return {
        "answers a match": match_of(before) * has(Trait.ASKS, before),
        "follows up a match": match_of(index["previous"][before]),
        "in a matching session": best_in_group[groups],
        "tells when": has(Trait.TELLS_TIME, rows) & asks_when,
        "tells a time": has(Trait.TELLS_TIME, rows),
        "asks": has(Trait.ASKS, rows),
        "personal": has(Trait.PERSONAL, rows) & (session != 0),
        "opens a session": before == 0,
    }
