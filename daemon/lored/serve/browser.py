"""The page for a person's browser, on loopback. It listens only once `lorectl ui` has asked."""

import asyncio
import logging
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiohttp import web

from lored.callers.call import Daemon
from lored.callers.identity import Origin, perform
from lored.model import limits
from lored.model.decoding import decode_json
from lored.model.errors import Forbidden, Invalid, LoreError, NotFound
from lored.operations.table import OPERATIONS
from lored.serve.admissions import Admissions, Credential
from lored.serve.http import LOOPBACK, encode, failure, json_response, on_loopback, read_body, status_of

log = logging.getLogger(__name__)

_FILES = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
VIEWS = ("/", "/memory", "/inbox", "/graph", "/sessions", "/health")
_ENTRANCE = "/enter"
# What the page needs. Nothing here changes a setting, names a remote or purges.
_OPERATIONS = frozenset(
    """activity backup context decide graph history link list projects promote read recall remember review revise scopes
    stats status stores why""".split()
)
_BODY_SECONDS = 30.0
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NOT_LET_IN = (
    "This browser has not been let in. In a terminal, run `lorectl ui`, or to follow a link `lorectl ui 'THE LINK'`."
)


class Browser:
    def __init__(self, daemon: Callable[[], Daemon]) -> None:
        self._daemon = daemon
        self._runner: web.ServerRunner | None = None
        self._port = 0
        self._changing = asyncio.Lock()
        self._admissions = Admissions()

    async def admit(self, port: int, link: str) -> str:
        """An address that lets one browser in, once."""
        target = _view_in(link)
        if target is None:
            raise Invalid("That is not a link to Lore's page. `lorectl link` prints one.")
        async with self._changing:
            if not self._runner:
                try:
                    self._runner = await on_loopback(self._handle, port)
                except OSError:  # Another user's Lore may have it.
                    self._runner = await on_loopback(self._handle, 0)
                self._port = self._runner.addresses[0][1]
        token = self._admissions.invite(target)
        return f"http://{LOOPBACK}:{self._port}{_ENTRANCE}?{urlencode({'token': token})}"

    async def close(self) -> None:
        async with self._changing:
            runner, self._runner, self._admissions = self._runner, None, Admissions()
            if runner:
                await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        try:
            response = await self._answer(request)
        except LoreError as error:
            response = failure(status_of(error), error)
        except (ConnectionError, TimeoutError):
            response = failure(400, Invalid("The request was cut short."))
        except Exception:
            log.exception("A call from the page failed")
            response = failure(500, LoreError("Lore failed unexpectedly. `lorectl logs` has the details."))
        response.headers.update(_HEADERS)
        return response

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        host = request.headers.get("Host", "")
        if host not in (f"{LOOPBACK}:{self._port}", f"localhost:{self._port}"):
            raise Forbidden("This page answers only to its own address.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise Forbidden("Another page may not call this one.")
        if request.method == "GET":
            return _file_at(request.path)
        if request.method != "POST":
            raise NotFound("There is no such page.")
        if request.path == _ENTRANCE:
            return self._enter(request)
        if not self._admissions.knows(self._credential_in(request)):
            return failure(401, Forbidden(_NOT_LET_IN))
        return await self._perform(request)

    def _enter(self, request: web.BaseRequest) -> web.Response:
        """Exchange a token for a credential. A browser that has one keeps it, since its other tabs are using it."""
        view = self._admissions.redeem(request.query.get("token", ""))
        if self._admissions.knows(self._credential_in(request)):
            return json_response(encode({"view": view or "/"}))
        if view is None:
            return failure(401, Forbidden(_NOT_LET_IN))
        credential = self._admissions.admit()
        response = json_response(encode({"view": view, "key": credential.key}))
        response.set_cookie(self._cookie_name, credential.cookie, httponly=True, samesite="Strict")
        return response

    @property
    def _cookie_name(self) -> str:
        return f"lore-{self._port}"

    def _credential_in(self, request: web.BaseRequest) -> Credential:
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return Credential(key, request.cookies.get(self._cookie_name, ""))

    async def _perform(self, request: web.BaseRequest) -> web.Response:
        if (name := request.path.removeprefix("/v1/")) not in _OPERATIONS:
            raise NotFound("The page has no such operation.")
        # No form can send this, and another page would have to ask first.
        if request.content_type != "application/json":
            raise Forbidden("Send JSON, as application/json.")
        fields = decode_json(await asyncio.wait_for(read_body(request, limits.REQUEST_BYTES), _BODY_SECONDS))
        origin = Origin("person", {}, None, None, None, os.urandom(16).hex())
        return json_response(encode(await perform(self._daemon(), OPERATIONS[name], fields, origin)))


def _file_at(path: str) -> web.Response:
    """Anyone gets the page's own files. They hold no data, and a browser cannot send the key as it follows a link."""
    name = "index.html" if path in (*VIEWS, _ENTRANCE) else path.removeprefix("/static/")
    if name not in os.listdir(_FILES):
        raise NotFound("There is no such page.")
    file = _FILES / name
    return web.Response(body=file.read_bytes(), content_type=_TYPES[file.suffix], charset="utf-8")


def _view_in(link: str) -> str | None:
    """A link's path and query. Its host and port are another machine's."""
    try:
        parts = urlsplit(link)
    except ValueError:
        return None
    query = urlencode(parse_qsl(parts.query), errors="replace")
    return f"{parts.path or '/'}{'?' * bool(query)}{query}" if (parts.path or "/") in VIEWS else None
