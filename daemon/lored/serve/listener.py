"""MCP over streamable HTTP on loopback, for agents that cannot run a daemon. Off until `listener.port` is set."""

import asyncio
import logging
import math
import os
import time
from urllib.parse import urlsplit

from aiohttp import web

from lored.callers.call import Daemon
from lored.callers.origin import Origin
from lored.callers.tokens import Token, Tokens
from lored.model import limits
from lored.model.errors import Forbidden, Invalid, LoreError, NotFound, Unauthorised, Unavailable
from lored.runtime.service import Service
from lored.runtime.tasks import encode
from lored.serve.http import LOOPBACK, failure, json_response, on_loopback, read_body, status_of
from lored.serve.mcp import VERSIONS, answer_frame
from lored.system.config.settings import Settings

log = logging.getLogger(__name__)

_LISTENING = "Listening for MCP over HTTP"
_BODY_SECONDS = 30.0


class Listener(Service):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._runtime = daemon.runtime
        self._port = 0
        self._runner: web.ServerRunner | None = None
        self._changing = asyncio.Lock()
        # For each token, the time at which its calls so far are paid off.
        self._paid_until: dict[Token, float] = {}

    async def tick(self, settings: Settings) -> None:
        await self.apply_settings()

    async def apply_settings(self) -> None:
        async with self._changing:
            if (port := self._runtime.network_config().settings.listener.port) != self._port:
                await self.close()
                if port:
                    await self._runtime.jobs.run(_LISTENING, self._open(port))
            if not port:
                self._runtime.jobs.forget(_LISTENING)

    async def close(self) -> None:
        runner, self._runner, self._port = self._runner, None, 0
        if runner:
            await runner.cleanup()

    async def _open(self, port: int) -> None:
        try:
            runner = await on_loopback(self._handle, port)
        except OSError as error:
            raise Unavailable(
                f"port {port}: {os.strerror(error.errno or 0)}. Set `listener.port` to another."
            ) from None
        self._runner, self._port = runner, port

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        try:
            return await self._answer(request)
        except LoreError as error:
            return failure(status_of(error), error)
        except (ConnectionError, TimeoutError):
            return failure(400, Invalid("The request was cut short."))
        except Exception:
            log.exception("A call through the listener failed")
            return failure(500, LoreError("Lore failed unexpectedly."))

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        headers = request.headers
        if "Origin" in headers and not _is_loopback(headers["Origin"]):
            raise Forbidden("A web page may not call this server.")
        if request.path.rstrip("/") != "/mcp":
            raise NotFound("The only route is /mcp.")
        scheme, _, secret = headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or (token := self._daemon.services.get(Tokens).bearer_of(secret.strip())) is None:
            error = Unauthorised("Send `Authorization: Bearer` with a token from `lorectl token create`.")
            return failure(401, error, {"WWW-Authenticate": 'Bearer realm="lore"'})
        if request.method != "POST":
            return failure(
                405, Invalid("This server keeps no session and opens no stream. Use POST."), {"Allow": "POST"}
            )
        settings = self._runtime.network_config().settings
        if wait := self._charge(token, settings.listener.calls_per_minute):
            limited = Unavailable(
                f"This token may make {settings.listener.calls_per_minute} calls a minute. Wait {wait} s."
            )
            return failure(429, limited, {"Retry-After": str(wait)})
        if settings.mode != "remote":
            raise Forbidden(f"The mode is {settings.mode}, so nothing is shared.")
        if headers.get("MCP-Protocol-Version", VERSIONS[0]) not in VERSIONS:
            raise Invalid(f"The protocol versions are: {', '.join(VERSIONS)}.")
        frame = await asyncio.wait_for(read_body(request, limits.REQUEST_BYTES), _BODY_SECONDS)
        facts = {"scope": headers["Lore-Scope"]} if headers.get("Lore-Scope") else {}
        origin = Origin("agent", facts, f"token:{token.name}", None, None, os.urandom(16).hex(), token=token)
        reply = await answer_frame(self._daemon, frame, origin)
        return json_response(b"", 202) if reply is None else json_response(encode(reply))

    def _charge(self, token: Token, per_minute: int) -> int:
        """The seconds to wait, or 0. A minute's calls may come at once."""
        now = time.monotonic()
        paid_until = max(self._paid_until.get(token, now), now) + 60 / per_minute
        if paid_until - now > 60.001:
            return math.ceil(paid_until - now - 60)
        self._paid_until[token] = paid_until
        return 0


def _is_loopback(origin: str) -> bool:
    try:
        return urlsplit(origin).hostname in (LOOPBACK, "localhost", "::1")
    except ValueError:
        return False
