"""Translates Cursor's hook payloads, as its documentation describes them."""

from collections.abc import Mapping
from typing import Any

from lore_client.transport import native_path
from lored.hosts.events import Event, EventKind, Host, classify_prompt, joined_texts, text_in
from lored.hosts.files import files_in, tool_call_in
from lored.hosts.history.cursor import CursorHistory
from lored.model.activity.commands import hidden_error
from lored.model.decoding import decode_json
from lored.model.errors import LoreError

_EVENTS: dict[str, EventKind] = {
    "sessionStart": "session_start",
    # Cursor sends no `sessionStart` after a compaction, so `preCompact` is treated as one.
    "preCompact": "session_start",
    "beforeSubmitPrompt": "prompt",
    "postToolUse": "success",
    "postToolUseFailure": "failure",
    "stop": "stop",
    "sessionEnd": "session_end",
}
_OUTPUT_IGNORED = ("preCompact", "postToolUseFailure")
# Cursor omits the server from a tool's name. `read` and `status` are not listed, as other servers have such tools too.
_OUR_TOOLS = ("MCP:remember", "MCP:recall", "MCP:revise")


class Cursor(Host):
    name = "cursor"
    history = CursorHistory
    marker = "CURSOR_AGENT"
    # Cursor's documentation has no way to add context to a prompt. The one that Lore uses is only reported to work.
    injects_at_prompts = False
    runs_wiring_of = ("claude",)
    own_field = "cursor_version"
    # What Cursor takes from the output of Claude Code's hooks is not known, and a lost text must not count as told.
    answers_others_hooks = False

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        name = text_in(payload, "hook_event_name") or ""
        kind, text = _classify(_EVENTS.get(name), payload)
        if kind is None:
            return None
        roots = payload.get("workspace_roots")
        root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else None
        cwd = text_in(payload, "cwd") or root
        cwd = cwd and native_path(cwd)
        return Event(
            kind=kind,
            session=text_in(payload, "conversation_id") or text_in(payload, "session_id"),
            cwd=cwd,
            transcript=text_in(payload, "transcript_path"),
            answerable=name not in _OUTPUT_IGNORED,
            forgotten=name == "preCompact",
            began="afresh" if name == "sessionStart" else None,
            text=text,
            command=text_in(payload.get("tool_input"), "command") or text_in(payload, "tool_name") or "",
            files=files_in(payload.get("tool_input"), cwd) if name == "postToolUse" else (),
            tool_call=tool_call_in(text_in(payload, "tool_name") or "", payload.get("tool_input"), cwd),
            continued=bool(payload.get("loop_count")) or payload.get("status", "completed") != "completed",
        )

    def render(self, payload: Mapping[str, Any], event: Event, text: str) -> object:
        if event.kind == "stop":
            return {"followup_message": text}
        if event.kind in ("prompt", "notification"):
            return {"additional_context": text, "continue": True}
        return {"additional_context": text}

    def with_notice(self, printed: Any, notice: str) -> object:
        # Cursor shows the user nothing of a hook's output at session start.
        request = f"<lore-request>Tell the user this, once, in one line: {notice}</lore-request>"
        return {"additional_context": f"{(printed or {}).get('additional_context', '')}\n{request}".strip()}


def _classify(kind: EventKind | None, payload: Mapping[str, Any]) -> tuple[EventKind | None, str]:
    """Return the event's kind, corrected from its payload, and its prompt or error. A kind of None means ignore it."""
    if kind == "prompt":
        return classify_prompt(payload)
    tool = text_in(payload, "tool_name")
    is_refused = payload.get("failure_type") == "permission_denied"
    # An interrupt, a refusal or a mistaken call to Lore is no error to learn from.
    if payload.get("is_interrupt") or (kind == "failure" and (is_refused or tool in _OUR_TOOLS)):
        return None, ""
    if kind == "success" and tool == "Shell" and (error := _shell_error(payload)) is not None:
        return "failure", error
    if kind == "success" and tool == "MCP:remember":
        # Cursor does not tell an MCP server the session, so only this hook shows which session saved a memory.
        kind = "saved"
    return kind, text_in(payload, "error_message") or ""


def _shell_error(payload: Mapping[str, Any]) -> str | None:
    """Return a shell command's output if the command failed. Cursor reports a failed command as a success."""
    try:
        output = decode_json((text_in(payload, "tool_output") or "{}").encode())
    except LoreError:
        return None
    printed = joined_texts(output, "stdout", "output", "stderr")
    if isinstance(output, dict) and output.get("exitCode"):
        return printed
    return hidden_error(text_in(payload.get("tool_input"), "command") or "", printed) or None
