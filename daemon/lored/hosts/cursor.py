"""Cursor, as its documentation describes it."""

from collections.abc import Mapping
from typing import Any

from lored.hosts.events import Event, Happening, Host, text_in
from lored.hosts.files import files_in
from lored.model.activity.steps import hidden_error
from lored.model.decoding import decode_json
from lored.model.errors import LoreError

_EVENTS: dict[str, Happening] = {
    "sessionStart": "session_start",
    # No session start follows a compaction, so this one stands for it.
    "preCompact": "session_start",
    "beforeSubmitPrompt": "prompt",
    "postToolUse": "success",
    "postToolUseFailure": "failure",
    "stop": "stop",
}
_UNANSWERABLE = ("preCompact", "postToolUseFailure")
# Cursor names a tool without its server, so Lore's `read` or `status` could as well be another's.
_OUR_TOOLS = ("MCP:remember", "MCP:recall", "MCP:revise")


class Cursor(Host):
    name = "cursor"
    marker = "CURSOR_AGENT"

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        name = text_in(payload, "hook_event_name") or ""
        kind = _EVENTS.get(name)
        if kind is None or payload.get("is_interrupt"):
            return None
        tool = text_in(payload, "tool_name") or ""
        # Neither a refusal nor a mistaken call to Lore is an error to learn from.
        if kind == "failure" and (tool in _OUR_TOOLS or payload.get("failure_type") == "permission_denied"):
            return None
        text = text_in(payload, "prompt") or text_in(payload, "error_message") or ""
        if kind == "success" and (error := _shell_error(payload)) is not None:
            kind, text = "failure", error
        elif kind == "success" and tool == "MCP:remember":
            # Cursor tells an MCP server nothing of the session, so the write itself cannot be traced to it.
            kind = "saved"
        roots = payload.get("workspace_roots")
        root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else None
        return Event(
            kind=kind,
            session=text_in(payload, "conversation_id") or text_in(payload, "session_id"),
            cwd=text_in(payload, "cwd") or root,
            transcript=text_in(payload, "transcript_path"),
            answerable=name not in _UNANSWERABLE,
            forgotten=name == "preCompact",
            began="afresh" if name == "sessionStart" else None,
            text=text,
            command=text_in(payload.get("tool_input"), "command") or tool,
            files=files_in(payload.get("tool_input"), text_in(payload, "cwd") or root) if name == "postToolUse" else (),
            continued=bool(payload.get("loop_count")) or payload.get("status", "completed") != "completed",
        )

    def render(self, payload: Mapping[str, Any], event: Event, text: str) -> object:
        if event.kind == "stop":
            return {"followup_message": text}
        return {"additional_context": text} | ({"continue": True} if event.kind == "prompt" else {})

    def with_notice(self, printed: Any, notice: str) -> object:
        # Cursor shows the user nothing of a hook's output at session start.
        request = f"<lore-request>Tell the user this, once, in one line: {notice}</lore-request>"
        return {"additional_context": f"{(printed or {}).get('additional_context', '')}\n{request}".strip()}


def _shell_error(payload: Mapping[str, Any]) -> str | None:
    """A command that exits with an error is a tool use that succeeded, with JSON for its output."""
    if payload.get("tool_name") != "Shell":
        return None
    try:
        output = decode_json((text_in(payload, "tool_output") or "{}").encode())
    except LoreError:
        return None
    printed = "\n".join(filter(None, (text_in(output, stream) for stream in ("stdout", "output", "stderr"))))
    if isinstance(output, dict) and output.get("exitCode"):
        return printed
    return hidden_error(text_in(payload.get("tool_input"), "command") or "", printed) or None
