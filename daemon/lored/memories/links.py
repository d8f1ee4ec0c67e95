"""The `link` operation: a link to a memory, a scope or a search in Lore's web page."""

from typing import Annotated, get_args
from urllib.parse import urlencode, urlunsplit

from msgspec import Meta, Struct

from lored.callers.admissions import Admissions
from lored.callers.call import Call
from lored.memories.reading import Filters, Read, read
from lored.model import scopes
from lored.model.caller import Caller
from lored.model.errors import Invalid, NotFound
from lored.model.memories import Kind
from lored.model.times import parse_day


class MakeLink(Filters, frozen=True, kw_only=True):
    id: Annotated[str | None, Meta(description="A memory. Without one, the link is to a search or a scope.")] = None
    query: str | None = None
    kind: str | None = None


class Link(Struct, frozen=True):
    url: str


async def link(call: Call, request: MakeLink) -> Link:
    """Make a link that works on every machine, since it names a scope and a key. It holds no secret.

    What it names follows a `#`, which a browser sends to no server, in case another program gets the port one day.
    """
    if request.id:
        path, fields = "/memory", {"address": await _address(call, request.id)}
    else:
        path, fields = "/explore", _search_fields(call.caller, request)
    query = urlencode({name: value for name, value in fields.items() if value}, safe=":/")
    admissions, port = call.service(Admissions), call.config.settings.ui.port
    # Serving the page makes sure that the link names a port that is Lore's. Only a person may have a port opened.
    if call.caller.kind == "person" and not call.caller.token:
        admissions.wanted_port = port
        await call.daemon.services.apply_settings()
    return Link(urlunsplit(("http", f"127.0.0.1:{admissions.port or port}", path, "", query)))


def _search_fields(caller: Caller, request: MakeLink) -> dict[str, str]:
    scope = (request.scope or "").strip()
    if scope == scopes.ALL:
        scope = ""
    elif scope:
        scope = caller.place.parse_scope(scope)
    else:
        scope = caller.place.repository or caller.place.project or ""
    days = {"since": request.since, "until": request.until}
    dates = {name: str(parse_day(text, caller.now, caller.zone)) for name, text in days.items() if text}
    return {
        "q": request.query or "",
        "scope": scope,
        "kind": request.kind or "",
        "tags": ",".join(request.tags),
        "store": request.store or "",
        "status": _status_of(request),
        "stale": "yes" if request.stale else "",
        **dates,
    }


def _status_of(request: Filters) -> str:
    if request.all:
        return "all"
    flags = {"retired": request.archived, "expired": request.expired}
    statuses = [status for status, is_set in flags.items() if is_set]
    if request.status:
        statuses.append(request.status)
    if len(statuses) > 1:
        raise Invalid("A link can name only one status. Choose one, or ask for all.")
    return statuses[0] if statuses else ""


async def _address(call: Call, id_: str) -> str:
    try:
        (item,) = (await read(call, Read(ids=[id_]))).items
    except NotFound:
        if parts := scopes.split_address(id_):  # Another machine may hold it.
            return "::".join(parts)
        raise
    return item.address if item.kind in get_args(Kind) and item.key else item.id
