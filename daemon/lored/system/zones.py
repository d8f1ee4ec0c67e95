"""The time zone of a caller. A daemon that runs as a service may be in another one than the user's terminal."""

import contextlib
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo


def zone_of(name: str | None, offset_seconds: str | None) -> tzinfo | None:
    """Return the zone that a caller's `TZ` names, or else one with its UTC offset. None means the daemon's zone."""
    if name:
        with contextlib.suppress(LookupError, ValueError, OSError):
            return ZoneInfo(name.removeprefix(":"))
    if offset_seconds:
        with contextlib.suppress(ValueError, OverflowError):
            offset = timedelta(seconds=int(offset_seconds))
            # The daemon's own zone is better than a fixed offset, since it knows when the clocks change.
            if offset != datetime.now(UTC).astimezone().utcoffset():
                return timezone(offset)
    return None
