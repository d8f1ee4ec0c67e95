"""HTTP on the socket: `/v1/<operation>`, `/v1/hook/<host>` and `/v1/mcp`."""

import logging

from aiohttp import web

from lore_client.transport import ANSWERED_START_SUCCESSOR, START_SUCCESSOR
from lored.callers.call import Daemon
from lored.callers.origin import origin_of
from lored.hosts import HOSTS
from lored.model.decoding import decode_json, is_mostly_text
from lored.model.errors import Invalid, NotFound, TooLarge, Unavailable
from lored.operations.table import OPERATIONS
from lored.runtime.tasks import encode
from lored.serve.hooks import answer_hook
from lored.serve.http import catch_errors, failure, json_response, read_body
from lored.serve.mcp import answer_mcp

log = logging.getLogger(__name__)

# A hook's payload is not read past this size. Long texts in a smaller one are trimmed after parsing.
_HOOK_BYTES = 64 * 1024 * 1024


async def handle(daemon: Daemon, request: web.BaseRequest) -> web.Response:
    return await catch_errors(_answer(daemon, request), request.path[:80])


async def _answer(daemon: Daemon, request: web.BaseRequest) -> web.Response:
    """Route a request. If this daemon is outdated, the response tells the client to start a new one."""
    if request.method != "POST":
        return failure(405, Invalid("Every route takes POST."))
    build = daemon.runtime.build
    client_version = request.headers.get("Lore-Version")
    is_outdated = client_version and build.wants_successor(client_version)
    if is_outdated:
        log.info("This daemon is outdated, and has asked for a successor")
        if build.managed:
            build.restarting = True
            daemon.services.stopping.set()
    route = request.path.removeprefix("/v1/")
    if route.startswith("hook/"):
        answer = await _hook_answer(daemon, route.removeprefix("hook/"), request)
        return json_response(answer, ANSWERED_START_SUCCESSOR if is_outdated else 200)
    if is_outdated:
        return failure(START_SUCCESSOR, Unavailable("This daemon is outdated. Run `lored`, and call again."))
    if route == "mcp":
        return await answer_mcp(daemon, await read_body(request), origin_of(request.headers, agent=True))
    if (operation := OPERATIONS.get(route)) is None:
        raise NotFound(f"There is no such route. POST to /v1/ and one of: {', '.join(OPERATIONS)}.")
    body = await read_body(request)
    fields = decode_json(body) if body.strip() else {}
    return json_response(encode(await daemon.perform(operation, fields, origin_of(request.headers, agent=False))))


async def _hook_answer(daemon: Daemon, host_name: str, request: web.BaseRequest) -> bytes:
    if (host := HOSTS.get(host_name)) is None:
        raise NotFound(f"There is no such host. The hosts are: {', '.join(HOSTS)}.")
    try:
        payload = await read_body(request, _HOOK_BYTES)
    except TooLarge:
        return b""
    if not is_mostly_text(payload):
        return b""
    return await answer_hook(daemon, host, payload, origin_of(request.headers, agent=True, host=host.name))
