"""The server of Lore's web page. It listens on loopback, and only once `lorectl ui` or `link` has been run."""

import asyncio
import logging
import os
from pathlib import Path

from aiohttp import web

from lored.callers.admissions import Admissions, Credential
from lored.callers.call import Daemon
from lored.callers.origin import Origin
from lored.model.decoding import decode_json
from lored.model.errors import Forbidden, NotFound
from lored.operations.page import ENTRANCE, VIEWS
from lored.operations.table import OPERATIONS
from lored.runtime.service import Service
from lored.runtime.tasks import encode
from lored.serve.http import LOOPBACK, catch_errors, failure, json_response, listen_on_loopback, read_body_in_time

log = logging.getLogger(__name__)

_FILES = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# The operations that the page may call. None of them changes a setting, names a remote or purges.
_OPERATIONS = frozenset(
    """activity backup context decide graph graph_scopes graph_sources history link list projects promote read recall
    remember review revise scopes sessions stats status stores unbriefed_pins undo why""".split()
)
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
_PORT_LOST = (
    "Another program has taken port %d, so the page has moved, and earlier links lead to that program. "
    "`lorectl ui 'THE LINK'` opens one in Lore."
)
_NOT_LET_IN = (
    "This browser has not been let in. In a terminal, run `lorectl ui`, or to follow a link `lorectl ui 'THE LINK'`."
)


class Browser(Service):
    def __init__(self, daemon: Daemon, admissions: Admissions) -> None:
        self._daemon = daemon
        self._admissions = admissions
        self._runner: web.ServerRunner | None = None
        self._changing = asyncio.Lock()

    async def start(self) -> None:
        await self.apply_settings()

    async def apply_settings(self) -> None:
        async with self._changing:
            if self._admissions.wanted_port is None:
                await self.close()
            elif not self._runner:
                self._runner = await self._listen()
                self._admissions.note_port(self._runner.addresses[0][1])

    async def _listen(self) -> web.ServerRunner:
        for port in self._admissions.ports_to_try:
            try:
                return await listen_on_loopback(self._handle, port)
            except OSError:  # Another user's Lore may have that port.
                if port == self._admissions.port:
                    log.warning(_PORT_LOST, port)
        return await listen_on_loopback(self._handle, 0)

    async def close(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        response = await catch_errors(self._answer(request), "A call from the page")
        response.headers.update(_HEADERS)
        response.headers["Lore-Run"] = self._admissions.run
        return response

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        host = request.headers.get("Host", "")
        if host not in (f"{LOOPBACK}:{self._admissions.port}", f"localhost:{self._admissions.port}"):
            raise Forbidden("This page answers only to its own address.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise Forbidden("Another page may not call this one.")
        if request.method == "GET":
            return _static_file(request.path)
        if request.method != "POST":
            raise NotFound("There is no such page.")
        if request.path == ENTRANCE:
            return self._enter(request)
        if not self._admissions.knows(self._credential_in(request)):
            return failure(401, Forbidden(_NOT_LET_IN))
        if (name := request.path.removeprefix("/v1/")) not in _OPERATIONS:
            raise NotFound("The page has no such operation.")
        # An HTML form cannot send this content type, and another site's script needs a CORS preflight to send it.
        if request.content_type != "application/json":
            raise Forbidden("Send JSON, as application/json.")
        fields = decode_json(await read_body_in_time(request))
        origin = Origin("person", {}, None, None, None, os.urandom(16).hex())
        return json_response(encode(await self._daemon.perform(OPERATIONS[name], fields, origin)))

    def _enter(self, request: web.BaseRequest) -> web.Response:
        """Exchange a token for a key and cookie. A browser that has valid ones keeps them, for its other tabs."""
        view = self._admissions.redeem(request.query.get("token", ""))
        if self._admissions.knows(self._credential_in(request)):
            return json_response(encode({"view": view or "/"}))
        if view is None:
            return failure(401, Forbidden(_NOT_LET_IN))
        credential, seed = self._admissions.admit()
        response = json_response(encode({"view": view, "key": credential.key, "seed": seed}))
        response.set_cookie(self._cookie_name, credential.cookie, httponly=True, samesite="Strict")
        return response

    @property
    def _cookie_name(self) -> str:
        return f"lore-{self._admissions.port}"

    def _credential_in(self, request: web.BaseRequest) -> Credential:
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return Credential(key, request.cookies.get(self._cookie_name, ""))


def _static_file(path: str) -> web.Response:
    """Serve a static file, to anyone: the files hold no data, and a browser that follows a link sends no key."""
    name = "index.html" if path in (*VIEWS, ENTRANCE) else path.removeprefix("/static/")
    if name not in os.listdir(_FILES):
        raise NotFound("There is no such page.")
    file = _FILES / name
    return web.Response(body=file.read_bytes(), content_type=_TYPES[file.suffix], charset="utf-8")
