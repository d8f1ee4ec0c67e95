"""MCP's versions and errors, and what it demands of a request's HTTP headers."""

import base64
import binascii
from collections.abc import Mapping
from typing import Any

from lored.model.secrets import mask

# Protocol versions, newest first. Clients open `STATELESS` with `server/discover`, `NEGOTIATED` with `initialize`.
STATELESS = ("2026-07-28",)
NEGOTIATED = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
VERSIONS = STATELESS + NEGOTIATED
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_VERSION_HEADER = "MCP-Protocol-Version"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
NO_SUCH_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
_HEADER_MISMATCH = -32020
_UNSUPPORTED_VERSION = -32022
# For each method that has one, the parameter that the header `Mcp-Name` repeats.
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


class ProtocolError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        self.error = {"code": code, "message": mask(message).text} | ({"data": data} if data else {})

    def reply(self, id_: object = None) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "id": id_, "error": self.error}


def check_version(version: object) -> None:
    if version is not None and version not in VERSIONS:
        versions = {"supported": VERSIONS, "requested": str(version)[:40]}
        raise ProtocolError(_UNSUPPORTED_VERSION, "Unsupported protocol version.", versions)


def check_headers(headers: Mapping[str, str], method: str, params: dict[str, Any], version: object) -> None:
    """Check that the headers say what the body says, since a gateway may have decided by the headers alone.

    `version` is the body's. Only the stateless versions have one, and only they require the headers.
    """
    if version is None:
        check_version(headers.get(_VERSION_HEADER))
    expected = {_VERSION_HEADER: version, "Mcp-Method": method, "Mcp-Name": params.get(_NAMED_BY.get(method, ""))}
    is_required = version is not None or headers.get(_VERSION_HEADER) in STATELESS
    for header, value in expected.items():
        if value is not None and (is_required or header in headers) and _decoded(headers.get(header)) != value:
            raise ProtocolError(_HEADER_MISMATCH, f"The header {header} is missing, or does not match the body.")


def _decoded(value: str | None) -> str | None:
    """Decode a header's value. One that is not plain ASCII is sent as `=?base64?…?=`."""
    if not (value and value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return base64.b64decode(value[len("=?base64?") : -len("?=")], validate=True).decode()
    except (binascii.Error, ValueError):
        return None


def http_status(reply: object, headers: Mapping[str, str]) -> int:
    """Return the status of a reply over HTTP. To a client of an older version, 404 would mean a lost session."""
    code = reply.get("error", {}).get("code") if isinstance(reply, dict) else None
    if code in (PARSE_ERROR, INVALID_REQUEST, _HEADER_MISMATCH, _UNSUPPORTED_VERSION):
        return 400
    if headers.get(_VERSION_HEADER) in STATELESS:
        return {NO_SUCH_METHOD: 404, INVALID_PARAMS: 400}.get(code or 0, 200)
    return 200
