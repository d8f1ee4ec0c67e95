"""Translates the hook payloads of Copilot CLI and of Copilot in VS Code, which read the same file of hooks."""

from collections.abc import Mapping
from typing import Any

import msgspec

from lored.hosts.common import CommonHost
from lored.hosts.events import Event, text_in
from lored.hosts.history.copilot import CopilotHistory, split_exit_code, standard_call
from lored.hosts.history.turns import result_of


class Copilot(CommonHost):
    name = "copilot"
    history = CopilotHistory
    marker = "COPILOT_CLI"
    # VS Code sets this one in its agent's terminals.
    other_markers = ("COPILOT_AGENT",)
    session_variable = "COPILOT_AGENT_SESSION_ID"
    runs_wiring_of = ("claude",)
    own_field = "timestamp"
    mcp_clients = ("copilot", "Visual Studio Code")
    # The CLI's prefix, and VS Code's.
    our_tools = ("lore-", "mcp_lore_")
    # Claude Code's wiring has no hook after an edit.
    sends_files_before_edits = True

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        standard = _standard_payload(payload)
        event = super().parse(standard)
        if event is None:
            return None
        if event.kind == "success" and event.command in (f"{prefix}remember" for prefix in self.our_tools):
            # VS Code does not tell an MCP server the session, so only this hook shows which session saved a memory.
            return msgspec.structs.replace(event, kind="saved")
        if event.began == "resumed":
            # The CLI does not save what hooks add at a start or before a call, so a resumed session has lost that.
            return msgspec.structs.replace(event, forgotten=True)
        # What a hook prints before a compaction is ignored, so Lore answers at the next event instead.
        return msgspec.structs.replace(event, answerable=not event.forgotten)

    def render(self, payload: Mapping[str, Any], event: Event, text: str) -> object:
        # The CLI mostly reads the top level, and VS Code reads `hookSpecificOutput`. Neither shows a text twice.
        fields = {"decision": "block", "reason": text} if event.kind == "stop" else {"additionalContext": text}
        return fields | {"hookSpecificOutput": {"hookEventName": _event_name(payload), **fields}}


def _event_name(payload: Mapping[str, Any]) -> str | None:
    return text_in(payload, "hook_event_name") or text_in(payload, "hookEventName")


def _standard_payload(payload: Mapping[str, Any]) -> dict[str, Any]:
    """Rewrite a payload as Claude Code would have sent it."""
    name = _event_name(payload)
    # In a subagent of the CLI, `session_id` is the subagent's own id.
    parent = text_in(payload, "parent_agent_id")
    session = parent or text_in(payload, "session_id") or text_in(payload, "sessionId")
    tool, tool_input = standard_call(text_in(payload, "tool_name") or "", payload.get("tool_input"))
    standard = {**payload, "hook_event_name": name, "session_id": session, "tool_name": tool, "tool_input": tool_input}
    if name == "PreCompact":
        standard |= {"hook_event_name": "SessionStart", "source": "compact"}
    elif name == "UserPromptSubmit" and parent:
        # This prompt is the parent agent's. It is also the only sign of a start that every kind of subagent gives.
        standard |= {"hook_event_name": "SubagentStart", "prompt": ""}
    elif name == "PostToolUse" and tool == "Bash":
        # A command that fails is reported as a success, and only its text has the exit code.
        printed = text_in(payload.get("tool_result"), "text_result_for_llm") or text_in(payload, "tool_response")
        output, code = split_exit_code(printed or "")
        standard["tool_response"] = output
        if code:
            is_interrupt = result_of(code) == "void"
            standard |= {"hook_event_name": "PostToolUseFailure", "error": output, "is_interrupt": is_interrupt}
    return standard
