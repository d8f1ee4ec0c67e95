"""Parsing dates and times as people and agents write them.

All functions accept one grammar: a day with an optional time and zone, or an amount of time such as `7d`. The whole
text has to match, so that no part is ignored. A text without a zone is read in `zone`; None means the machine's own.
"""

import contextlib
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Literal, NamedTuple

from lored.model.errors import Invalid

MONTHS = "january february march april may june july august september october november december".split()

_MONTH_NUMBERS = {"sept": 9} | {text: number for number, name in enumerate(MONTHS, 1) for text in (name, name[:3])}
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
# A bare `m` is not accepted as a unit, because it could mean minutes or months.
_AMOUNT = re.compile(
    r"(?P<ahead>in |\+)?(?P<count>\d{1,4}) ?(?P<unit>min(?:ute)?s?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)(?P<ago> ago)?",
    re.ASCII,
)
_UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_ORDINAL = r"(?:st|nd|rd|th)?"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?P<day>\d\d?){_ORDINAL}[ -](?P<month>[a-z]+)[ -](?P<year>\d{{4}})",
        rf"(?P<month>[a-z]+) (?P<day>\d\d?){_ORDINAL} (?P<year>\d{{4}})",
    )
]
_CLOCK = re.compile(
    r"(?:t| at | )(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:\.(?P<fraction>\d+))?)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>[0-5]\d))?)?",
    re.ASCII,
)
_HOW_TO_WRITE_A_DATE = "Put the year first (2026-03-01, 2026-03-01T14:30Z), name the month (1 March 2026)"

# Which way an amount such as `7d` points, if it does not say `in` or `ago`.
_Direction = Literal["past", "future"]


class _Parsed(NamedTuple):
    # The day in the caller's zone.
    day: date
    # None if the text names only a day.
    moment: datetime | None = None
    # The text was an amount of whole days or weeks, which can stand for a day as well as for a moment.
    counts_days: bool = False


@contextlib.contextmanager
def _invalid_if_unreadable(text: str, expected: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError, OSError):  # Also for a day that does not exist, or is at the calendar's ends.
        raise Invalid(f"Cannot read {text[:60]!r} as {expected}.") from None


def parse_moment(text: str, now: datetime, zone: tzinfo | None = None, *, end_of_day: bool = False) -> datetime:
    """Parse a moment that is usually in the past, so that `7d` means seven days ago.

    A bare day stands for its first instant, or for its last with `end_of_day`.
    """
    with _invalid_if_unreadable(text, f"a date. {_HOW_TO_WRITE_A_DATE}, or give an age (7d)"):
        parsed = _parse(text, now, zone, "past")
        if parsed.moment:
            return parsed.moment
        if end_of_day:
            return start_of_day(parsed.day + timedelta(days=1), zone) - timedelta(microseconds=1)
        return start_of_day(parsed.day, zone)


def parse_timestamp(text: str) -> datetime:
    """Parse a moment from a file. `7d` and `today` are refused, since nobody knows when they were written."""
    with _invalid_if_unreadable(text, f"a date. {_HOW_TO_WRITE_A_DATE}, and give no age"):
        day, rest = _written_date(_normalise(text))
        return _at_clock(day, rest, None) if rest else start_of_day(day, None)


def parse_day(text: str, now: datetime, zone: tzinfo | None = None) -> date:
    """Parse a day that is usually in the past."""
    with _invalid_if_unreadable(text, f"a date. {_HOW_TO_WRITE_A_DATE}, or give an age (7d)"):
        return _parse(text, now, zone, "past").day


def parse_deadline(text: str, now: datetime, zone: tzinfo | None = None) -> date:
    """Parse a day that is usually in the future, so that `7d` means in seven days."""
    with _invalid_if_unreadable(text, "a day. Give one such as 2026-03-01, tomorrow, 3d or 2w"):
        return _parse(text, now, zone, "future").day


def parse_expiry(text: str, now: datetime, zone: tzinfo | None = None) -> datetime:
    """Parse when something expires: at the given time, or at the end of the day if only a day is given."""
    with _invalid_if_unreadable(text, f"a date. {_HOW_TO_WRITE_A_DATE}, or give a span (3h, 7d)"):
        parsed = _parse(text, now, zone, "future")
        if parsed.moment and not parsed.counts_days:
            return parsed.moment
        return start_of_day(parsed.day + timedelta(days=1), zone)


def parse_period(text: str, now: datetime, zone: tzinfo | None = None) -> tuple[date, date]:
    """Parse a range of days: `FIRST..LAST`, one day, or an age such as `7d`, which reaches up to today."""
    first, dots, last = text.partition("..")
    if not dots:
        last = "today" if _AMOUNT.fullmatch(_normalise(first)) else first
    start, end = (parse_day(bound.strip() or "today", now, zone) for bound in (first, last))
    if start > end:
        raise Invalid(f"{start} is after {end}. Give the earlier date first.")
    return start, end


def start_of_day(day: date, zone: tzinfo | None) -> datetime:
    return _in_utc(datetime.combine(day, time()), zone)


def _parse(text: str, now: datetime, zone: tzinfo | None, direction: _Direction) -> _Parsed:
    text = _normalise(text)
    if amount := _AMOUNT.fullmatch("0h" if text == "now" else text):
        return _offset_from(now, amount, zone, direction)
    first_word = text.partition(" ")[0]
    if first_word in _DAYS_FROM_TODAY:
        day = now.astimezone(zone).date() + timedelta(days=_DAYS_FROM_TODAY[first_word])
        rest = text.removeprefix(first_word)
    else:
        day, rest = _written_date(text)
    if not rest:
        return _Parsed(day)
    moment = _at_clock(day, rest, zone)
    # Midnight in UTC is how programs write a plain day. West of Greenwich it would otherwise be the day before.
    if moment == start_of_day(day, UTC):
        return _Parsed(day, moment)
    return _Parsed(moment.astimezone(zone).date(), moment)


def _normalise(text: str) -> str:
    return " ".join(text.lower().replace(",", " ").split())


def _offset_from(now: datetime, amount: re.Match[str], zone: tzinfo | None, direction: _Direction) -> _Parsed:
    if amount["ahead"] and amount["ago"]:
        raise ValueError("it points both ways")
    span = int(amount["count"]) * _UNITS[amount["unit"][0]]
    if amount["ago"] or (direction == "past" and not amount["ahead"]):
        span = -span
    if amount["unit"][0] in "dw":
        # Days are counted on the calendar, since one on which the clocks change is not 24 hours long.
        local_time = now.astimezone(zone).replace(tzinfo=None) + span
        return _Parsed(local_time.date(), _in_utc(local_time, zone), counts_days=True)
    moment = now.astimezone(UTC) + span
    return _Parsed(moment.astimezone(zone).date(), moment)


def _written_date(text: str) -> tuple[date, str]:
    """The date that a text starts with, and the rest of the text."""
    for pattern in _DATES:
        if match := pattern.match(text):
            month = _MONTH_NUMBERS.get(match["month"]) or int(match["month"])
            return date(int(match["year"]), month, int(match["day"])), text[match.end() :]
    raise ValueError("it starts with no date")


def _at_clock(day: date, text: str, zone: tzinfo | None) -> datetime:
    """The moment on a day that a text such as ` 9:00`, ` at 5 pm` or `t14:30+02:00` names."""
    match = _CLOCK.fullmatch(text)
    if match is None:
        raise ValueError("what follows the day is not a time")
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("am and pm go with the hours from 1 to 12")
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    if match["sign"]:
        written_by_a_program = text.startswith("t") or match["second"]
        is_set_apart = re.search(r" -\d\d", text)
        if match["sign"] == "-" and not (match["utc"] or written_by_a_program or is_set_apart):
            raise ValueError("9:00-10:00 may be a range of times as well as a time with its zone")
        offset = timedelta(hours=int(match["zone_hours"]), minutes=int(match["zone_minutes"] or 0))
        zone = timezone(offset if match["sign"] == "+" else -offset)
    elif match["utc"]:
        zone = UTC
    microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
    clock = time(hour, int(match["minute"] or 0), int(match["second"] or 0), microsecond)
    return _in_utc(datetime.combine(day, clock), zone)


def _in_utc(local_time: datetime, zone: tzinfo | None) -> datetime:
    # With no zone, `astimezone` takes the time to be the machine's.
    return local_time.replace(tzinfo=zone).astimezone(UTC)
