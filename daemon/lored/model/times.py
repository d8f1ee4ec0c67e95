"""Moments as people write them."""

import itertools
import re
from datetime import UTC, date, datetime, timedelta

from lored.model.errors import Invalid

_AGO = re.compile(r"(\d{1,4})\s*(h|d|w)(?:ours?|ays?|eeks?)?(?: ago)?")
_AHEAD = re.compile(r"(?:in |\+)?(\d{1,4})\s*(d|w)(?:ays?|eeks?)?")
_HOURS = {"h": 1, "d": 24, "w": 24 * 7}
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})")
_NAMED_MONTH = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y")
_TIMES = ("", " %I:%M %p", " %H:%M", " %H:%M:%S")


def parse_moment(text: str, now: datetime, *, end_of_day: bool = False) -> datetime:
    """Read a date, a time or an age such as `7d`. Without a zone, the machine's own is meant.

    A bare date stands for its first instant, or its last with `end_of_day`.
    """
    spelling = " ".join(text.lower().replace(",", " ").split())
    if ago := _AGO.fullmatch(spelling):
        return now - timedelta(hours=int(ago[1]) * _HOURS[ago[2]])
    if spelling in ("today", "yesterday"):
        spelling = (now.astimezone() - timedelta(days=spelling == "yesterday")).date().isoformat()
    try:
        moment = _parse(spelling)
        if end_of_day and ":" not in spelling:
            moment += timedelta(days=1, microseconds=-1)
        return moment.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise Invalid(
            f"Cannot read {text[:60]!r} as a date. Put the year first (2026-03-01, 2026-03-01T14:30Z), "
            "name the month (1 March 2026), or give an age (7d)."
        ) from None


def parse_deadline(text: str, now: datetime) -> date:
    """Read a day that lies ahead as a rule, so that `7d` means in seven days."""
    spelling, today = " ".join(text.lower().split()).replace("tomorrow", "1d"), now.astimezone().date()
    if ahead := _AHEAD.fullmatch(spelling):
        return today + timedelta(hours=int(ahead[1]) * _HOURS[ahead[2]])
    try:
        day = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|[t ]\d{1,2}:\d\d.*", "", spelling)
        return parse_moment(day, now).astimezone().date()
    except (Invalid, OverflowError):
        raise Invalid(f"Cannot read {text[:60]!r} as a day. Give one such as 2026-03-01, tomorrow, 3d or 2w.") from None


def parse_period(text: str, now: datetime) -> tuple[date, date]:
    """`FIRST..LAST`, one day, or an age such as `7d`, which reaches up to today."""
    first, dots, last = text.partition("..")
    last = last if dots else "today" if _AGO.fullmatch(first.strip().lower()) else first
    start, end = (parse_moment(its or "today", now).astimezone().date() for its in (first, last))
    if start > end:
        raise Invalid(f"{start} is after {end}. Give the earlier date first.")
    return start, end


def _parse(spelling: str) -> datetime:
    for layout in () if _YEAR_FIRST.match(spelling) else map("".join, itertools.product(_NAMED_MONTH, _TIMES)):
        try:
            return datetime.strptime(spelling, layout)  # noqa: DTZ007 - the caller applies the local zone
        except ValueError:
            continue
    if day := _YEAR_FIRST.match(spelling):
        spelling = f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}{spelling[day.end() :]}"
    return datetime.fromisoformat(spelling.upper().replace(" UTC", "Z"))
