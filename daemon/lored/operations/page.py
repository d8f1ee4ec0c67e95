"""Operations for Lore's web page: opening it, and the figures that it plots."""

from typing import Annotated
from urllib.parse import parse_qsl, urlencode, urlsplit

from msgspec import Meta, Struct

from lored.callers.admissions import Admissions
from lored.callers.call import Call
from lored.context.usage import Day, days_in
from lored.model import scopes
from lored.model.errors import Invalid
from lored.recall.ledger import Ledger
from lored.recall.visibility import visible
from lored.rules.counts import RuleCounts, rule_counts
from lored.writer.requests import Request

VIEWS = ("/", "/explore", "/memory", "/inbox", "/graph", "/sessions", "/health")
ENTRANCE = "/enter"
_DAYS = 30


class OpenPage(Request, frozen=True, kw_only=True):
    link: Annotated[str, Meta(description="One from `link`, of any machine, to open at.")] = "/"
    stop: Annotated[bool, Meta(description="Stop listening, and let every browser out.")] = False


class Opened(Struct, frozen=True):
    url: Annotated[str | None, Meta(description="It lets one browser in, within five minutes.")]


class Activity(Struct, frozen=True):
    days: Annotated[list[Day], Meta(description="The last 30, on this device, oldest first.")]
    folders: Annotated[list[str], Meta(description="The watched ones.")]
    rules: Annotated[list[RuleCounts], Meta(description="As in `stats`, for every scope.")]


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
    """Return a link's path and query, or None if it is not to the page. Its host and port may be another machine's."""
    try:
        parts = urlsplit(link)
    except ValueError:
        return None
    if (path := parts.path or "/") not in VIEWS:
        return None
    query = urlencode(parse_qsl(parts.query or parts.fragment), errors="replace")
    return f"{path}?{query}" if query else path


async def activity(call: Call, _: Request) -> Activity:
    today = call.caller.now.astimezone().date()
    folders = [watch.folder for watch in call.config.settings.watch]
    rules = await rule_counts(call, visible(call.index.rows, call.caller, scopes.ALL))
    return Activity(days_in(call.service(Ledger), today, _DAYS), folders, rules)
