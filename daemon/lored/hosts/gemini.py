"""Translates Gemini CLI's hook payloads."""

from collections.abc import Mapping
from typing import Any

import msgspec

from lored.hosts.events import Event, text_in
from lored.hosts.gemini_family import GeminiFamilyHost
from lored.hosts.history.gemini import OWN_PROMPT, GeminiHistory

# Each event with its name in the common protocol.
_EVENTS = {
    "SessionStart": "SessionStart",
    "BeforeAgent": "UserPromptSubmit",
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
    "AfterAgent": "Stop",
    "SessionEnd": "SessionEnd",
}


class Gemini(GeminiFamilyHost):
    name = "gemini"
    history = GeminiHistory
    marker = "GEMINI_CLI"
    our_tools = ("mcp_lore_",)

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        name = text_in(payload, "hook_event_name") or ""
        common = {**payload, "hook_event_name": _EVENTS.get(name)}
        # This event fires before every request to the model. Only after `/compress` is a compaction sure to follow.
        if name == "PreCompress" and payload.get("trigger") == "manual":
            common |= {"hook_event_name": "SessionStart", "source": "compact"}
        response = payload.get("tool_response")
        error = text_in(response.get("error"), "message") if isinstance(response, dict) else None
        if error:
            common |= {"hook_event_name": "PostToolUseFailure", "error": error}
        event = super().parse(common)
        if event is None or (event.kind == "prompt" and OWN_PROMPT.match(event.text)):
            return None
        # Gemini CLI drops what a hook adds to a tool's own error.
        return msgspec.structs.replace(event, answerable=False) if error else event

    def render_refusal(self, reason: str) -> object:
        return {"decision": "deny", "reason": reason}
