"""HTTP helpers that the socket, the listener and the page share: servers, request bodies, and JSON replies."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from lored.model import limits
from lored.model.errors import Invalid, LoreError, TooLarge
from lored.model.secrets import mask
from lored.runtime.tasks import encode

log = logging.getLogger(__name__)

Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]
LOOPBACK = "127.0.0.1"
# The limit is high because a browser also sends the cookies of every other server on loopback, which can be many.
_HEADER_BYTES = 256 * 1024
_BODY_SECONDS = 30.0
_CUT_SHORT = "The request was cut short."
_STATUS = {
    "invalid": 400,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "purged": 410,
    "too_large": 413,
    "refused": 422,
    "unauthorised": 502,
    "unreachable": 502,
    "unavailable": 503,
}


def server_of(handler: Handler, **options: Any) -> web.Server:
    # Decompression is off: no client needs it, and a small body could unpack to any size before its token is checked.
    return web.Server(handler, access_log=None, auto_decompress=False, **options)


async def listen_on_loopback(handler: Handler, port: int) -> web.ServerRunner:
    runner = web.ServerRunner(server_of(handler, max_field_size=_HEADER_BYTES), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
    except OSError:
        await runner.cleanup()
        raise
    return runner


async def catch_errors(answer: Awaitable[web.Response], subject: str, *, mention_logs: bool = True) -> web.Response:
    """Await a response, and turn any error into a JSON failure. `subject` names the request in the log."""
    try:
        return await answer
    except LoreError as error:
        return failure(_STATUS.get(error.code, 500), error)
    except ConnectionError:
        return failure(400, Invalid(_CUT_SHORT))
    except Exception:
        log.exception("%s failed", subject)
        hint = " `lorectl logs` has the details." if mention_logs else ""
        return failure(500, LoreError(f"Lore failed unexpectedly.{hint}"))


async def read_body_in_time(request: web.BaseRequest) -> bytes:
    try:
        return await asyncio.wait_for(read_body(request), _BODY_SECONDS)
    except TimeoutError:
        raise Invalid(_CUT_SHORT) from None


async def read_body(request: web.BaseRequest, limit: int = limits.REQUEST_BYTES) -> bytes:
    if (request.content_length or 0) <= limit:
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        chunks: list[bytes] = []
        size = 0
        while size <= limit:
            if not (chunk := await request.content.readany()):
                return b"".join(chunks)
            chunks.append(chunk)
            size += len(chunk)
    raise TooLarge(f"The request is larger than the limit of {limit >> 20} MiB. Send less at once.")


def json_response(body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def failure(status: int, error: LoreError, headers: dict[str, str] | None = None) -> web.Response:
    return json_response(encode({"error": {"code": error.code, "message": mask(str(error)).text}}), status, headers)
