"""Calls to the daemon's operations."""

import json
import os
from typing import Any

import click

from lore_client import launch, transport
from lore_client.cli import output
from lore_client.cli.wording import for_command_line

Reply = dict[str, Any]

_PROBE_SECONDS = 10.0

# Fields that are False are left out of a request. To send JSON `false`, give the field this value.
EXPLICIT_FALSE = object()


class Failed(Exception):
    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


def call(operation: str, /, **fields: object) -> Reply:
    """Call an operation, starting the daemon if needed. Fields that are None or False are left out."""
    seconds = _PROBE_SECONDS if operation == "status" else transport.COMMAND_SECONDS
    return _parse_reply(*launch.post(transport.find_home(), operation, _body(fields), _headers(), seconds))


def call_with_spinner(label: str, operation: str, /, **fields: object) -> Reply:
    with output.progress(label):
        return call(operation, **fields)


def call_and_exit_if_json(operation: str, /, **fields: object) -> Reply:
    """Call an operation. With `--json`, print the reply and end the command; otherwise return the reply."""
    reply = call(operation, **fields)
    if output.printed_json(reply):
        raise click.exceptions.Exit
    return reply


def call_if_running(operation: str, /, **fields: object) -> Reply:
    home = transport.find_home()
    if launch.lock_holder(home) is None:
        raise transport.NotRunning(transport.NOT_RUNNING)
    return _parse_reply(*transport.post(home, operation, _body(fields), _headers(), _PROBE_SECONDS))


def _body(fields: dict[str, object]) -> bytes:
    given = {name: value for name, value in fields.items() if value is not None and value is not False}
    request = {name: False if value is EXPLICIT_FALSE else value for name, value in given.items()}
    # An argument that is not UTF-8 arrives here as lone surrogates.
    return json.dumps(request, ensure_ascii=False).encode(errors="backslashreplace")


def _headers() -> dict[bytes, bytes]:
    return transport.command_headers() | {b"Idempotency-Key": os.urandom(16).hex().encode()}


def _parse_reply(status: int, body: bytes) -> Reply:
    try:
        reply: Reply = json.loads(body)
    except ValueError:
        raise Failed(f"The daemon answered with status {status} and no JSON. See `lorectl logs`.") from None
    if status >= 400:
        raise Failed(for_command_line(reply["error"]["message"]), reply["error"]["code"])
    return reply
