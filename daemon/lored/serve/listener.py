"""MCP over streamable HTTP on loopback, for agents that cannot run a daemon. Off until `listener.port` is set."""

import asyncio
import math
import os
import time
from urllib.parse import urlsplit

from aiohttp import web

from lored.callers.call import Daemon
from lored.callers.origin import Origin
from lored.callers.tokens import Token, Tokens
from lored.model.errors import Forbidden, Invalid, NotFound, Unauthorised, Unavailable
from lored.runtime.service import Service
from lored.serve.http import LOOPBACK, catch_errors, failure, listen_on_loopback, read_body_in_time
from lored.serve.mcp import answer_mcp
from lored.system.config.settings import Settings

_LISTENING = "Listening for MCP over HTTP"


class HttpListener(Service):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._runtime = daemon.runtime
        self._port = 0
        self._runner: web.ServerRunner | None = None
        self._changing = asyncio.Lock()
        # The rate limit is a leaky bucket for each token. This is the time at which the token's bucket will be empty.
        self._empty_at: dict[Token, float] = {}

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
        self._port = 0
        runner, self._runner = self._runner, None
        if runner:
            await runner.cleanup()

    async def _open(self, port: int) -> None:
        try:
            self._runner = await listen_on_loopback(self._handle, port)
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise Unavailable(f"port {port}: {reason}. Set `listener.port` to another.") from None
        self._port = port

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        return await catch_errors(self._answer(request), "A call through the listener", mention_logs=False)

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
            not_allowed = Invalid("This server keeps no session and opens no stream. Use POST.")
            return failure(405, not_allowed, {"Allow": "POST"})
        settings = self._runtime.network_config().settings
        per_minute = settings.listener.calls_per_minute
        if wait := self._count_call(token, per_minute):
            limited = Unavailable(f"This token may make {per_minute} calls a minute. Wait {wait} s.")
            return failure(429, limited, {"Retry-After": str(wait)})
        if settings.mode != "remote":
            raise Forbidden(f"The mode is {settings.mode}, so nothing is shared.")
        frame = await read_body_in_time(request)
        facts = {"scope": headers["Lore-Scope"]} if headers.get("Lore-Scope") else {}
        origin = Origin("agent", facts, f"token:{token.name}", None, None, os.urandom(16).hex(), token=token)
        return await answer_mcp(self._daemon, frame, origin, headers)

    def _count_call(self, token: Token, per_minute: int) -> int:
        """Count a call and return 0, or refuse it and return the seconds to wait. A minute's calls may come at once."""
        now = time.monotonic()
        empty_at = max(self._empty_at.get(token, now), now) + 60 / per_minute
        if empty_at - now > 60.001:
            return math.ceil(empty_at - now - 60)
        self._empty_at[token] = empty_at
        return 0


def _is_loopback(origin: str) -> bool:
    try:
        return urlsplit(origin).hostname in (LOOPBACK, "localhost", "::1")
    except ValueError:
        return False
