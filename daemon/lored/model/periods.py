"""Finding the period that a search query names in English, such as "last week", "in March" or "on 3 May 2025"."""

import calendar
import math
import re
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from lored.model.times import MONTHS, start_of_day

_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_COUNTS = dict(zip("one two three four five six seven eight nine ten".split(), range(1, 11), strict=True))
_COUNTS |= {"a": 1, "a couple of": 2, "a few": 3, "few": 3}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_MONTH = "|".join([*MONTHS, *(name[:3] for name in MONTHS), "sept"])
_COUNT = "|".join([r"\d{1,3}", *sorted(_COUNTS, reverse=True)])
_YEAR = r"(?:19|20)\d\d"
# Units that show a number such as 2000 to be a quantity and not a year.
_UNIT = r"(?:[mn]?s|[kmg]b|px|\w+[^\Waisu]s|bytes|lines|files|times)"
_OPEN_ENDED = re.compile(r"\b(since|after|before|until) (?:the )?\Z", re.IGNORECASE)
_PHRASE = re.compile(
    rf"(?<![\w./-])(?:(?P<iso>{_YEAR}-\d\d(?:-\d\d)?)"
    rf"|(?:(?P<lead>in|on|of|during|from|last|early|late|mid)[ -])?"
    rf"(?:(?:the )?(?P<before>\d\d?)(?:st|nd|rd|th)? ?(?:of )?)?"
    rf"(?P<month>{_MONTH})\b(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>{_YEAR}))?"
    rf"|(?P<season>{'|'.join(_SEASONS)}) (?:of )?(?P<season_year>{_YEAR})"
    rf"|(?:in|during|of) (?P<only_year>{_YEAR})(?!\.?\d| ?{_UNIT}\b)"
    rf"|(?P<day>today|this morning|yesterday|last night)|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})"
    rf"|(?P<ago>{_COUNT}) (?P<ago_unit>day|week|month|year)s? ago"
    rf"|(?P<which>this|last|past) (?:(?P<count>{_COUNT}) )?(?P<unit>day|week|month|year)s?)(?![\w/-])",
    re.IGNORECASE | re.ASCII,
)
# A month without a year is looked for in this many recent years. `before` and `until` reach as far back.
_YEARS_BACK = 6
_DAY_SECONDS = 86_400
_ONE_DAY = timedelta(days=1)
_LOOK_BACK = timedelta(days=365 * _YEARS_BACK)

# The first and the last day, both included.
_Days = tuple[date, date]


class Period(NamedTuple):
    # Each candidate's start and end in seconds since 1970, the latest first.
    spans: tuple[tuple[float, float], ...]
    # The query without the words that name the period.
    rest: str
    # The period's words, if they could also be a version or a size, as `2024-06-20` and `2048` could.
    literal: str = ""

    def nearness(self, moment: float) -> float:
        """Score from 0 to 1 how well a moment fits the period. A period of 100 days or more scores less.

        The score falls off slowly after the period and fast before it, as people mostly discuss a day afterwards.
        """
        best = 0.0
        for start, end in self.spans:
            if moment >= end:
                score = 0.8 * math.exp((end - moment) / _DAY_SECONDS / 7)
            elif moment < start:
                score = 0.4 * math.exp((moment - start) / _DAY_SECONDS / 3)
            else:
                score = 1
            best = max(best, score * (1 if end - start < 100 * _DAY_SECONDS else 0.4))
        return best


def period_in(query: str, now: datetime, zone: tzinfo | None = None) -> Period | None:
    today = now.astimezone(zone).date()
    for match in _PHRASE.finditer(query[:2_000]):
        groups = {name: text.lower() for name, text in match.groupdict().items() if text}
        try:
            if preposition := _OPEN_ENDED.search(query[max(match.start() - 12, 0) : match.start()]):
                candidates = _days_of(groups | {"lead": "last"}, today)
                candidates = _open_ended(preposition[1].lower(), *candidates[0], today) if candidates else []
            else:
                candidates = _days_of(groups, today)
            spans = tuple(
                (start_of_day(first, zone).timestamp(), start_of_day(last + _ONE_DAY, zone).timestamp())
                for first, last in candidates
            )
        except (ValueError, OverflowError, OSError):
            continue
        if spans:
            rest = f"{query[: match.start()]} {query[match.end() :]}"
            return Period(spans, rest, groups.get("iso") or groups.get("only_year", ""))
    return None


def _open_ended(preposition: str, first: date, last: date, today: date) -> list[_Days]:
    """Return the days since, after, before or until a period, if there are any."""
    until = (first - _LOOK_BACK, last)
    others = {"since": (first, today), "after": (last + _ONE_DAY, today), "before": (until[0], first - _ONE_DAY)}
    start, end = others.get(preposition, until)
    return [(start, end)] if start <= end else []


def _days_of(groups: dict[str, str], today: date) -> list[_Days]:
    """Return the periods that a match of `_PHRASE` may mean, the latest first."""
    if "iso" in groups:
        return [_in_month(*map(int, groups["iso"].split("-")))]
    if "month" in groups:
        return _named_month(groups, today)
    if "season" in groups:
        first = date(int(groups["season_year"]), _SEASONS[groups["season"]], 1)
        return [(first, first + timedelta(days=91))]
    if "only_year" in groups:
        return [(date(int(groups["only_year"]), 1, 1), date(int(groups["only_year"]), 12, 31))]
    return [_relative_period(groups, today)]


def _named_month(groups: dict[str, str], today: date) -> list[_Days]:
    month = [name[:3] for name in MONTHS].index(groups["month"][:3]) + 1
    day = int(groups.get("before") or groups.get("after") or 0)
    if "year" in groups:
        return [_in_month(int(groups["year"]), month, day)]
    # "May", "march" and "dec" are other words too, so a month needs a day or a word like "in". "2 may" is not enough.
    if not ("lead" in groups or "after" in groups or ("before" in groups and groups["month"] != "may")):
        return []
    candidates = [_in_month(today.year - years_ago, month, day) for years_ago in range(_YEARS_BACK)]
    past = [(first, last) for first, last in candidates if first <= today]
    return past[:1] if groups.get("lead") == "last" else past


def _relative_period(groups: dict[str, str], today: date) -> _Days:
    if "day" in groups:
        day = today if groups["day"] in ("today", "this morning") else today - _ONE_DAY
        return day, day
    if "weekday" in groups:
        day = today - timedelta(days=(today.weekday() - _WEEKDAYS.index(groups["weekday"])) % 7 or 7)
        return day, day
    if "ago" in groups:
        length = _UNIT_DAYS[groups["ago_unit"]]
        middle = today - timedelta(days=_count(groups["ago"]) * length)
        margin = timedelta(days=length // 2)
        return middle - margin, middle + margin
    unit = groups["unit"]
    if "count" in groups or groups["which"] == "past" or unit == "day":
        return today - timedelta(days=_count(groups.get("count", "1")) * _UNIT_DAYS[unit]), today
    last = today if groups["which"] == "this" else _start_of(unit, today) - _ONE_DAY
    return _start_of(unit, last), last


def _start_of(unit: str, day: date) -> date:
    if unit == "week":
        return day - timedelta(days=day.weekday())
    return day.replace(day=1) if unit == "month" else date(day.year, 1, 1)


def _in_month(year: int, month: int, day: int = 0) -> _Days:
    """Return one day of a month, or the whole month if `day` is 0."""
    length = calendar.monthrange(year, month)[1]
    return date(year, month, min(day, length) or 1), date(year, month, min(day or length, length))


def _count(word: str) -> int:
    return _COUNTS.get(word) or int(word)
