"""Times that callers give, and dates that a query names."""

import datetime
import re
from collections.abc import Iterator

from dateutil import parser
from dateutil.relativedelta import relativedelta

from nova_memory.entries import Moment
from nova_memory.errors import MemoryStoreError

Span = tuple[float, float]

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTH = "|".join([*MONTHS, *(rf"{name[:3]}\.?" for name in MONTHS), "Sept"])
NAMED = re.compile(
    rf"""\b(?: (?P<iso>\d{{4}}-\d\d(?:-\d\d)?)
        | (?P<cue>(?:in|of|during|since|last)\s+)? (?:(?P<day>\d\d?)(?:st|nd|rd|th)?\s+(?:of\s+)?)? (?P<month>{MONTH})
          (?:\s+(?P<later_day>\d\d?)(?:st|nd|rd|th)?\b)? (?:,?\s*(?P<year>\d{{4}}))?
        | (?:in|of|during|since)\s+(?P<only_year>(?:19|20)\d\d)
        | (?P<near>today|yesterday)
        | (?P<which>last|this)\s+(?P<unit>week|month|year|{"|".join(WEEKDAYS)})
        | (?P<count>\d{{1,3}}|an?)\s+(?P<units>day|week|month|year)s?\s+ago
    )(?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)


def seconds(moment: Moment, *, end: bool = False) -> float:
    """With `end`, a day, month or year with no time of day stands for its last instant."""
    try:
        if isinstance(moment, datetime.datetime):
            return moment.timestamp()
        if isinstance(moment, int | float):
            return moment
        text = str(moment).strip()
        if (named := NAMED.fullmatch(text) or NAMED.fullmatch(f"in {text}")) and (spans := [*_spans(named, None)]):
            return spans[0][1] - 1e-3 if end else spans[0][0]
        if len(found := readings(text)) > 1:
            raise MemoryStoreError(f"{moment!r} can be read day first or month first. Write it as 2026-03-31.")
        return found[0].timestamp() + (86_400 - 1e-3) * (end and ":" not in text)
    except (ValueError, OverflowError):
        raise MemoryStoreError(f"{moment!r} is not a date. Write it as 2026-03-31 or 2026-03-31T14:00.") from None


def readings(text: str) -> list[datetime.datetime]:
    """Month first and then day first, if those differ."""
    if re.match(r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?$", text):
        return [datetime.datetime.fromisoformat(text)]
    if not re.search(r"\d{4}|\d[/.-]\d+[/.-]\d\d", text):
        raise ValueError("it has no year")
    orders = [False] if re.match(r"\d{4}", text) else [False, True]
    return list(dict.fromkeys(parser.parse(text, dayfirst=order) for order in orders))


def named_in(query: str, years: range) -> tuple[str, list[Span]]:
    """The query without its dates, and their spans. A date with no year stands for each of `years`."""
    spans: list[Span] = []

    def take(named: re.Match[str]) -> str:
        found = list(_spans(named, years))
        spans.extend(found)
        return "" if found else named[0]

    return NAMED.sub(take, query), spans[:200]


def _spans(named: re.Match[str], years: range | None) -> Iterator[Span]:
    today = datetime.datetime.combine(datetime.date.today(), datetime.time())
    try:
        if named["iso"]:
            year, month, *day = map(int, named["iso"].split("-"))
            yield _span(datetime.datetime(year, month, max([1, *day])), "day" if day else "month")
        elif named["only_year"]:
            yield _span(datetime.datetime(int(named["only_year"]), 1, 1), "year")
        elif named["month"]:
            month, given = [name[:3] for name in MONTHS].index(named["month"][:3].title()) + 1, named["year"]
            date = named["day"] or named["later_day"]
            if date or given or named["cue"]:  # on its own, "may" or "April" is seldom a month
                for year in [int(given)] if given else years or [today.year]:
                    yield _span(datetime.datetime(year, month, int(date or 1)), "day" if date else "month")
        elif named["near"]:
            yield _span(today - datetime.timedelta(named["near"].lower() == "yesterday"), "day")
        elif (unit := (named["unit"] or named["units"]).lower()) in WEEKDAYS:
            yield _span(today - datetime.timedelta((today.weekday() - WEEKDAYS.index(unit) - 1) % 7 + 1), "day")
        else:
            count = named["count"] or ("1" if named["which"].lower() == "last" else "0")
            yield _span(today - _length(unit) * (int(count) if count.isdigit() else 1), unit)
    except (ValueError, OverflowError):
        return


def _span(within: datetime.datetime, unit: str) -> Span:
    start = {
        "day": within,
        "week": within - datetime.timedelta(within.weekday()),
        "month": within.replace(day=1),
        "year": within.replace(month=1, day=1),
    }[unit]
    return start.timestamp(), (start + _length(unit)).timestamp()


def _length(unit: str) -> relativedelta:
    return relativedelta(**{f"{unit}s": 1})  # type: ignore[arg-type]
