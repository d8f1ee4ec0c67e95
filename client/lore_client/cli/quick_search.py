"""An everyday `lorectl search`, without importing Click, which would take longer than all the rest of it.

The command is defined in `queries`. This module takes only the command lines that have one plain reading, and only a
successful answer. Help, mistakes, errors and starting the daemon are left to Click, which then runs the search anew.
A test holds every command line that is taken here to the request that Click makes of it.
"""

import _json

from lore_client import transport
from lore_client.cli import printing
from lore_client.cli.hits import print_hits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore_client.cli.calls import Reply

# The options that are taken here. Each sets the request's field of the same name.
FLAGS = ("--literal", "--all", "--archived", "--expired", "--json")
TEXT_OPTIONS = ("--scope", "--store", "--since", "--until", "--about")
_MAX_LIMIT = 10_000


def request_of(arguments: list[str]) -> dict[str, str | int] | None:
    """Return the fields that the arguments after `search` give, or None if Click has to read them."""
    fields: dict[str, str | int] = {}
    words = []
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith("-"):
            words.append(argument)
        elif argument in FLAGS:
            fields[argument[2:]] = True
        elif (value := next(remaining, None)) is None:
            return None
        elif argument in TEXT_OPTIONS:
            fields[argument[2:]] = value
        elif argument == "--limit" and value.isdecimal() and len(value) < 10 and 1 <= int(value) <= _MAX_LIMIT:
            fields["limit"] = int(value)
        else:
            return None
    return fields | {"query": " ".join(words)} if words or fields.get("about") else None


def search(arguments: list[str]) -> bool:
    """Search and print the hits. Returns False, having printed nothing, if Click has to do it."""
    if (request := request_of(arguments)) is None:
        return False
    if request.pop("json", False):
        printing.choose_json()
    headers = transport.command_headers() | transport.VERSION_HEADER
    try:
        status, body = transport.post(
            transport.find_home(), "recall", _encode(request), headers, transport.COMMAND_SECONDS
        )
    except transport.TransportError:
        return False
    if status != 200:
        return False
    reply = _decode(body)
    if not printing.printed_json(reply):
        print_hits(reply, request.get("scope"))
    return True


# `json` imports `re`, which doubles the time that Python takes to start. So these two call the C code behind it.


def _encode(request: dict[str, str | int]) -> bytes:
    members = (
        f'"{name}":{_json.encode_basestring(value) if isinstance(value, str) else str(value).lower()}'
        for name, value in request.items()
    )
    return ("{" + ",".join(members) + "}").encode(errors="backslashreplace")


class _Decoding:
    """The settings of a default `json.JSONDecoder`."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


def _decode(body: bytes) -> "Reply":
    reply: Reply = _json.make_scanner(_Decoding)(body.decode(), 0)[0]  # type: ignore[arg-type]
    return reply
