"""HTTP on the socket: `/v1/<operation>`, `/v1/hook/<host>` and `/v1/mcp`."""

import json
import logging

import msgspec
from aiohttp import web

from lore_client.transport import ANSWERED_START_SUCCESSOR, START_SUCCESSOR
from lored.hosts import HOSTS
from lored.model import limits
from lored.model.decoding import decode_json, scrub
from lored.model.errors import Invalid, LoreError, NotFound, TooLarge, Unavailable
from lored.model.secrets import mask
from lored.operations.call import Daemon
from lored.operations.table import OPERATIONS
from lored.serve.callers import origin_of, perform
from lored.serve.hooks import answer_hook
from lored.serve.mcp import answer_frame

log = logging.getLogger(__name__)

_STATUS = {
    "invalid": 400,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "refused": 422,
    "unavailable": 503,
}
# A hook's texts are trimmed once it is parsed. Past this size it is not even read.
_HOOK_BYTES = 64 * 1024 * 1024


async def handle(daemon: Daemon, request: web.BaseRequest) -> web.Response:
    try:
        if request.method != "POST":
            return _failure(405, Invalid("Every route takes POST."))
        route, version = request.path.removeprefix("/v1/"), request.headers.get("Lore-Version")
        if not (version and daemon.build.wants_successor(version)):
            return await _route(daemon, route, request)
        log.info("This daemon is outdated, and has asked for a successor")
        if daemon.build.managed:
            daemon.build.restarting = True
            daemon.stopping.set()
        if not route.startswith("hook/"):
            return _failure(START_SUCCESSOR, Unavailable("This daemon is outdated. Run `lored`, and call again."))
        response = await _route(daemon, route, request)
        response.set_status(ANSWERED_START_SUCCESSOR)
        return response
    except LoreError as error:
        return _failure(_STATUS.get(error.code, 500), error)
    except ConnectionError:
        return _failure(400, Invalid("The request was cut short."))
    except Exception:
        log.exception("%s failed", request.path[:80])
        return _failure(500, LoreError("Lore failed unexpectedly. `lorectl logs` has the details."))


async def _route(daemon: Daemon, route: str, request: web.BaseRequest) -> web.Response:
    if route.startswith("hook/"):
        if (host := HOSTS.get(route.removeprefix("hook/"))) is None:
            raise NotFound(f"There is no such host. The hosts are: {', '.join(HOSTS)}.")
        try:
            payload = await _body(request, _HOOK_BYTES)
        except TooLarge:
            return _json(b"")
        return _json(await answer_hook(daemon, host, payload, request.headers))
    if route == "mcp":
        frame = await _body(request, limits.REQUEST_BYTES)
        reply = await answer_frame(daemon, frame, origin_of(request.headers, agent=True))
        return _json(b"", 202) if reply is None else _json(_encode(reply))
    if (operation := OPERATIONS.get(route)) is None:
        raise NotFound(f"There is no such route. POST to /v1/ and one of: {', '.join(OPERATIONS)}.")
    body = await _body(request, limits.REQUEST_BYTES)
    fields = decode_json(body) if body.strip() else {}
    return _json(_encode(await perform(daemon, operation, fields, origin_of(request.headers, agent=False))))


async def _body(request: web.BaseRequest, limit: int) -> bytes:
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


def _encode(reply: object) -> bytes:
    try:
        return msgspec.json.encode(reply)
    except UnicodeEncodeError:  # A path that is not UTF-8.
        return scrub(json.dumps(msgspec.to_builtins(reply), ensure_ascii=False)).encode()


def _json(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


def _failure(status: int, error: LoreError) -> web.Response:
    return _json(_encode({"error": {"code": error.code, "message": mask(str(error)).text}}), status)
