"""Operations for the page: opening it, links into it, and the figures that it plots."""

from typing import Annotated, get_args
from urllib.parse import parse_qsl, urlencode, urlsplit

from msgspec import Meta, Struct

from lored.callers.admissions import Admissions
from lored.callers.call import Call
from lored.context.accounts import Day, days_in
from lored.memories.reading import Filters, Read, read
from lored.model import scopes
from lored.model.errors import Invalid, NotFound
from lored.model.memories import Kind
from lored.model.times import parse_day
from lored.recall.ledger import Ledger
from lored.writer.requests import Request

VIEWS = ("/", "/memory", "/inbox", "/graph", "/sessions", "/health")
ENTRANCE = "/enter"
_DAYS = 30


class OpenPage(Request, frozen=True, kw_only=True):
    link: Annotated[str, Meta(description="One from `link`, of any machine, to open at.")] = "/"
    stop: Annotated[bool, Meta(description="Stop listening, and let every browser out.")] = False


class Opened(Struct, frozen=True):
    url: Annotated[str | None, Meta(description="It lets one browser in, within five minutes.")]


class MakeLink(Filters, frozen=True, kw_only=True):
    id: Annotated[str | None, Meta(description="A memory. Without one, the link is to a search or a scope.")] = None
    query: str | None = None
    kind: str | None = None


class Link(Struct, frozen=True):
    url: str


class Activity(Struct, frozen=True):
    days: Annotated[list[Day], Meta(description="The last 30, on this device, oldest first.")]
    folders: Annotated[list[str], Meta(description="The watched ones.")]


async def open_page(call: Call, request: OpenPage) -> Opened:
    admissions = call.service(Admissions)
    if request.stop:
        admissions.let_all_out()
        await call.daemon.services.apply_settings()
        return Opened(None)
    view = _view_in(request.link)
    if view is None:
        raise Invalid("That is not a link to Lore's page. `lorectl link` prints one.")
    admissions.wanted_port = call.config.settings.ui.port
    await call.daemon.services.apply_settings()
    return Opened(f"http://127.0.0.1:{admissions.port}{ENTRANCE}?{urlencode({'token': admissions.invite(view)})}")


def _view_in(link: str) -> str | None:
    """A link's path and query. Its host and port are another machine's."""
    try:
        parts = urlsplit(link)
    except ValueError:
        return None
    query = urlencode(parse_qsl(parts.query), errors="replace")
    return f"{parts.path or '/'}{'?' * bool(query)}{query}" if (parts.path or "/") in VIEWS else None


async def link(call: Call, request: MakeLink) -> Link:
    """It names a scope and a key, which are the same on every machine, and holds no secret."""
    place = call.caller.place
    if request.id:
        path, fields = "/memory", {"address": await _address(call, request.id)}
    else:
        named = (request.scope or "").strip()
        scope = place.parse_scope(named) if named not in ("", scopes.ALL) else place.repository or place.project
        dates = {
            name: str(parse_day(text, call.caller.now, call.caller.zone))
            for name in ("since", "until")
            if (text := getattr(request, name))
        }
        path, fields = (
            "/",
            {
                "q": request.query or "",
                "scope": "" if named == scopes.ALL else scope or "",
                "kind": request.kind or "",
                "tags": ",".join(request.tags),
                "store": request.store or "",
                "status": _status_of(request),
            }
            | dates,
        )
    query = urlencode({name: value for name, value in fields.items() if value}, safe=":/")
    return Link(f"http://127.0.0.1:{call.config.settings.ui.port}{path}{'?' * bool(query)}{query}")


def _status_of(request: Filters) -> str:
    asked = [*["retired"] * request.archived, *["expired"] * request.expired, *filter(None, [request.status])]
    if len(asked) > 1 and not request.all:
        raise Invalid("A link can name only one status. Choose one, or ask for all.")
    return "all" if request.all else "".join(asked)


async def _address(call: Call, id_: str) -> str:
    try:
        (item,) = (await read(call, Read(ids=[id_]))).items
    except NotFound:
        if parts := scopes.split_address(id_):  # Another machine may hold it.
            return "::".join(parts)
        raise
    return item.address if item.kind in get_args(Kind) and item.key else item.id


async def activity(call: Call, _: Request) -> Activity:
    today = call.caller.now.astimezone().date()
    folders = [its.folder for its in call.config.settings.watch]
    return Activity(days_in(call.service(Ledger), today, _DAYS), folders)
