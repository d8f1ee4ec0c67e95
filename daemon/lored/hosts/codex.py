"""Translates Codex's hook payloads. They omit a command's exit code, so that is looked up in the transcript."""

import os
import stat
from collections.abc import Mapping
from typing import Any

import msgspec

from lored.hosts.common import CommonHost
from lored.hosts.events import CallOrigin, Event, text_in
from lored.hosts.history.codex import CodexHistory
from lored.model.decoding import decode_json
from lored.model.errors import LoreError

# How much of the transcript's end to search, in two tries. A command's row is near the end, but can be very long.
_TAIL_BYTES = (1 << 16, 1 << 22)


class Codex(CommonHost):
    name = "codex"
    history = CodexHistory
    marker = session_variable = "CODEX_THREAD_ID"

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        event = super().parse(payload)
        if event is None or event.kind != "success" or payload.get("tool_name") == "apply_patch":
            return event
        # Exit code 130 is an interrupt, not a failure.
        if event.transcript and event.call and _exit_code(event.transcript, event.call) not in (None, 0, 130):
            return msgspec.structs.replace(event, kind="failure", text=text_in(payload, "tool_response") or "")
        return event

    def hook_payload(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> dict[str, Any] | None:
        thread = text_in(meta, "threadId")
        if not thread or "sessionId" in meta or "x-codex-turn-metadata" in meta:
            return None
        return arguments | {"agent_id": thread if thread != arguments.get("session_id") else None}

    def origin_of_call(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> CallOrigin | None:
        session, thread = text_in(meta, "sessionId"), text_in(meta, "threadId")
        return CallOrigin(session, thread if thread != session else None) if session else None


def _exit_code(transcript: str, call: str) -> object:
    for size in _TAIL_BYTES:
        for line in reversed(_tail(transcript, size).split(b"\n")):
            if b'"CommandExecution"' in line and call.encode() in line:
                try:
                    item = decode_json(line)["payload"]["item"]
                    if item["id"] == call:
                        return item["exit_code"]
                except (LoreError, LookupError, TypeError):
                    continue
    return None


def _tail(path: str, size: int) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return b""
        with open(path, "rb") as file:
            file.seek(max(status.st_size - size, 0))
            return file.read()
    except (OSError, ValueError):
        return b""
