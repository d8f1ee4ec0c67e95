"""The neutral format of a conversation: `{"session", "id", "speaker", "time", "text"}` a line."""

import re
from datetime import UTC, datetime

from lored.hosts.history.turns import Turn, Where
from lored.model.decoding import decode_json
from lored.model.errors import Invalid
from lored.model.times import parse_moment

_FIELDS = ("session", "id", "speaker", "time", "text")
# Seconds or milliseconds since 1970. Eight digits would be a date.
_EPOCH = re.compile(r"(\d{9,10}|\d{12,13})(?:\.\d+)?")


def turn_in(line: str, now: datetime) -> Turn:
    given = decode_json(line.encode())
    if not isinstance(given, dict):
        raise Invalid(f"Expected a JSON object with the fields {', '.join(_FIELDS)}.")
    given = {name.strip().lower(): value for name, value in given.items()}
    for name in _FIELDS:
        value = given.get(name)
        if (
            isinstance(value, bool)
            or not isinstance(value, str | int | float)
            or not (name == "text" or str(value).strip())
        ):
            raise Invalid(f"`{name}` is missing, or is not a text. Each line needs {', '.join(_FIELDS)}.")
    session, id_, speaker, time = (str(given[name]).strip() for name in _FIELDS[:4])
    if epoch := _EPOCH.fullmatch(time):
        moment = datetime.fromtimestamp(float(time) / (1000 if len(epoch[1]) > 10 else 1), UTC)
    else:
        moment = parse_moment(time, now)
    return Turn(Where(session, None), id_, speaker, moment, str(given["text"]))
