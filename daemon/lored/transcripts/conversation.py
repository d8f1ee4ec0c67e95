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
    fields = decode_json(line.encode())
    if not isinstance(fields, dict):
        raise Invalid(f"Expected a JSON object with the fields {', '.join(_FIELDS)}.")
    fields = {name.strip().lower(): value for name, value in fields.items()}
    for name in _FIELDS:
        value = fields.get(name)
        is_blank = name != "text" and not str(value).strip()
        if type(value) not in (str, int, float) or is_blank:
            raise Invalid(f"`{name}` is missing, or is not a text. Each line needs {', '.join(_FIELDS)}.")
    session, id_, speaker, time = (str(fields[name]).strip() for name in _FIELDS[:4])
    if epoch := _EPOCH.fullmatch(time):
        moment = datetime.fromtimestamp(float(time) / (1000 if len(epoch[1]) > 10 else 1), UTC)
    else:
        moment = parse_moment(time, now)
    return Turn(Where(session, None), id_, speaker, moment, str(fields["text"]))
