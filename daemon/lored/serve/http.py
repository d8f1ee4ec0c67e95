"""Requests' bodies and JSON replies, for the socket, the listener and the page alike."""

from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from lored.model.errors import LoreError, TooLarge
from lored.model.secrets import mask
from lored.runtime.tasks import encode

Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]
LOOPBACK = "127.0.0.1"
# A browser sends the cookies of every other server on loopback too, and a developer has many.
_HEADER_BYTES = 256 * 1024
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
    # No client compresses a request, and a small one could unpack to any size, before its token is looked at.
    return web.Server(handler, access_log=None, auto_decompress=False, **options)


async def on_loopback(handler: Handler, port: int) -> web.ServerRunner:
    runner = web.ServerRunner(server_of(handler, max_field_size=_HEADER_BYTES), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
    except OSError:
        await runner.cleanup()
        raise
    return runner


def status_of(error: LoreError) -> int:
    return _STATUS.get(error.code, 500)


async def read_body(request: web.BaseRequest, limit: int) -> bytes:
    chunks: list[bytes] = []
    size = 0
    if (request.content_length or 0) <= limit:
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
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
