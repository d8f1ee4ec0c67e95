"""HTTP on the socket: `/v1/<operation>`, `/v1/hook/<host>` and `/v1/mcp`."""

import logging

from aiohttp import web

from lore_client.transport import ANSWERED_START_SUCCESSOR, START_SUCCESSOR
from lored.callers.call import Daemon
from lored.callers.origin import origin_of
from lored.hosts import HOSTS
from lored.model import limits
from lored.model.decoding import decode_json, is_mostly_text
from lored.model.errors import Invalid, LoreError, NotFound, TooLarge, Unavailable
from lored.operations.table import OPERATIONS
from lored.runtime.tasks import encode
from lored.serve.hooks import answer_hook
from lored.serve.http import failure, json_response, read_body, status_of
from lored.serve.mcp import answer_frame

log = logging.getLogger(__name__)

# A hook's texts are trimmed once it is parsed. Past this size it is not even read.
_HOOK_BYTES = 64 * 1024 * 1024


async def handle(daemon: Daemon, request: web.BaseRequest) -> web.Response:
    try:
        if request.method != "POST":
            return failure(405, Invalid("Every route takes POST."))
        route, version = request.path.removeprefix("/v1/"), request.headers.get("Lore-Version")
        if not (version and daemon.runtime.build.wants_successor(version)):
            return await _route(daemon, route, request)
        log.info("This daemon is outdated, and has asked for a successor")
        if daemon.runtime.build.managed:
            daemon.runtime.build.restarting = True
            daemon.services.stopping.set()
        if not route.startswith("hook/"):
            return failure(START_SUCCESSOR, Unavailable("This daemon is outdated. Run `lored`, and call again."))
        response = await _route(daemon, route, request)
        response.set_status(ANSWERED_START_SUCCESSOR)
        return response
    except LoreError as error:
        return failure(status_of(error), error)
    except ConnectionError:
        return failure(400, Invalid("The request was cut short."))
    except Exception:
        log.exception("%s failed", request.path[:80])
        return failure(500, LoreError("Lore failed unexpectedly. `lorectl logs` has the details."))


async def _route(daemon: Daemon, route: str, request: web.BaseRequest) -> web.Response:
    if route.startswith("hook/"):
        if (host := HOSTS.get(route.removeprefix("hook/"))) is None:
            raise NotFound(f"There is no such host. The hosts are: {', '.join(HOSTS)}.")
        try:
            payload = await read_body(request, _HOOK_BYTES)
        except TooLarge:
            return json_response(b"")
        if not is_mostly_text(payload):
            return json_response(b"")
        return json_response(
            await answer_hook(daemon, host, payload, origin_of(request.headers, agent=True, host=host.name))
        )
    if route == "mcp":
        frame = await read_body(request, limits.REQUEST_BYTES)
        reply = await answer_frame(daemon, frame, origin_of(request.headers, agent=True))
        return json_response(b"", 202) if reply is None else json_response(encode(reply))
    if (operation := OPERATIONS.get(route)) is None:
        raise NotFound(f"There is no such route. POST to /v1/ and one of: {', '.join(OPERATIONS)}.")
    body = await read_body(request, limits.REQUEST_BYTES)
    fields = decode_json(body) if body.strip() else {}
    return json_response(encode(await daemon.perform(operation, fields, origin_of(request.headers, agent=False))))
