"""The page for a person's browser, on loopback. It listens only once `lorectl ui` has asked."""

import asyncio
import hashlib
import html
import logging
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiohttp import web

from lored.model import limits
from lored.model.decoding import decode_json
from lored.model.errors import Forbidden, Invalid, LoreError, NotFound
from lored.operations.call import Daemon
from lored.operations.table import OPERATIONS
from lored.serve.callers import Origin, perform
from lored.serve.http import LOOPBACK, encode, failure, json_response, on_loopback, read_body, status_of

log = logging.getLogger(__name__)

_FILES = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
VIEWS = ("/", "/memory", "/inbox", "/graph", "/sessions", "/health")
# What the page needs. Nothing here changes a setting, names a remote or purges.
_OPERATIONS = frozenset(
    """activity backup context decide graph history link list projects promote read recall remember review revise scopes
    stats status stores why""".split()
)
_TOKEN_SECONDS = 300.0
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
# A strict cookie is not sent with a link from another site, but is with one from here.
_LOCKED = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<meta name="viewport" content="width=device-width"><title>Lore</title><h1>This browser has not been let in</h1>
<p>In a terminal, run <code>lorectl ui</code>, or to follow a link <code>lorectl ui 'THE LINK'</code>.
<p>If you have done so already, <a href="{}">go on</a>."""


class Browser:
    def __init__(self, daemon: Callable[[], Daemon]) -> None:
        self._daemon = daemon
        self._runner: web.ServerRunner | None = None
        self._port = 0
        self._changing = asyncio.Lock()
        # By their digests, so that looking one up takes no telling time. A token has when it ends, and where it leads.
        self._tokens: dict[bytes, tuple[float, str]] = {}
        self._cookies: set[bytes] = set()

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
        now, token = time.time(), secrets.token_urlsafe(32)
        self._tokens = {digest: its for digest, its in self._tokens.items() if its[0] > now}
        self._tokens[_digest(token)] = (now + _TOKEN_SECONDS, target)
        return f"http://{LOOPBACK}:{self._port}/enter?{urlencode({'token': token})}"

    async def close(self) -> None:
        async with self._changing:
            runner, self._runner, self._tokens, self._cookies = self._runner, None, {}, set()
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
        host, path, cookie = request.headers.get("Host", ""), request.path, f"lore-{self._port}"
        if host not in (f"{LOOPBACK}:{self._port}", f"localhost:{self._port}"):
            raise Forbidden("This page answers only to its own address.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise Forbidden("Another page may not call this one.")
        if (request.method, path) == ("GET", "/enter"):
            ends, target = self._tokens.pop(_digest(request.query.get("token", "")), (0, "/"))
            if ends > time.time():
                self._cookies.add(_digest(secret := secrets.token_urlsafe(32)))
                entered = web.Response(status=303, headers={"Location": target})
                entered.set_cookie(cookie, secret, httponly=True, samesite="Strict")
                return entered
        if _digest(request.cookies.get(cookie, "")) not in self._cookies:
            if request.method != "GET":
                return failure(401, Forbidden("This browser has not been let in. Run `lorectl ui` again."))
            page = _LOCKED.format(html.escape(_view_in(request.raw_path) or "/"))
            return web.Response(status=401, text=page, content_type="text/html")
        if request.method == "POST":
            return await self._perform(request)
        if path == "/enter":
            return web.Response(status=303, headers={"Location": "/"})
        name = "index.html" if path in VIEWS else path.removeprefix("/static/")
        if request.method != "GET" or name not in os.listdir(_FILES):
            raise NotFound("There is no such page.")
        file = _FILES / name
        return web.Response(body=file.read_bytes(), content_type=_TYPES[file.suffix], charset="utf-8")

    async def _perform(self, request: web.BaseRequest) -> web.Response:
        if (name := request.path.removeprefix("/v1/")) not in _OPERATIONS:
            raise NotFound("The page has no such operation.")
        # No form can send this, and another page would have to ask first.
        if request.content_type != "application/json":
            raise Forbidden("Send JSON, as application/json.")
        fields = decode_json(await asyncio.wait_for(read_body(request, limits.REQUEST_BYTES), _BODY_SECONDS))
        origin = Origin("person", {}, None, None, None, os.urandom(16).hex())
        return json_response(encode(await perform(self._daemon(), OPERATIONS[name], fields, origin)))


def _digest(secret: str) -> bytes:
    return hashlib.sha256(ascii(secret).encode()).digest()


def _view_in(link: str) -> str | None:
    """A link's path and query. Its host and port are another machine's."""
    try:
        parts = urlsplit(link)
    except ValueError:
        return None
    query = urlencode(parse_qsl(parts.query), errors="replace")
    return f"{parts.path or '/'}{'?' * bool(query)}{query}" if (parts.path or "/") in VIEWS else None
