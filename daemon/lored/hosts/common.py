"""The hook protocol that Claude Code introduced, which Codex and Lore's own plugin for opencode also speak."""

import re
from collections.abc import Mapping
from typing import Any

from lored.hosts.events import REFUSAL, Event, EventKind, Host, StartKind, classify_prompt, joined_texts, text_in
from lored.hosts.files import files_in, tool_call_in
from lored.hosts.user_words import approved_plan
from lored.model.activity.commands import hidden_error

_EVENTS: dict[str, EventKind] = {
    "SessionStart": "session_start",
    "SubagentStart": "subagent",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "lore_call",
    "PostToolUse": "success",
    "PostToolUseFailure": "failure",
    "Stop": "stop",
    "SessionEnd": "session_end",
}
_EXIT_CODE = re.compile(r"\AExit code \d+\s*")


class CommonHost(Host):
    # The prefixes that the host gives to the names of Lore's own tools.
    our_tools: tuple[str, ...] = ("mcp__lore__", "mcp__plugin_lore_lore__")
    # Whether an edited file's rules and memories are fetched by the hook before the edit, there being none after it.
    sends_files_before_edits = False

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        kind = _EVENTS.get(text_in(payload, "hook_event_name") or "")
        tool = text_in(payload, "tool_name") or ""
        tool_input = payload.get("tool_input")
        is_our_tool = tool.startswith(self.our_tools)
        tool_call = tool_call_in(tool, tool_input, text_in(payload, "cwd"))
        is_before_call = kind == "lore_call" and not is_our_tool
        if is_before_call and tool_call and (tool_call.line or not self.sends_files_before_edits):
            kind = "pending_call"
        has_files = not is_our_tool and kind not in ("failure", "pending_call")
        files = files_in(tool_input, text_in(payload, "cwd")) if has_files else ()
        if kind == "lore_call" and not is_our_tool:
            kind = "file" if files else None
        # Neither an interrupt nor a mistaken call to Lore is an error to learn from.
        if kind is None or (kind == "failure" and (is_our_tool or payload.get("is_interrupt"))):
            return None
        command = text_in(tool_input, "command")
        error = text_in(payload, "error") or ""
        # opencode reports a call that Lore has stopped as a failure.
        if kind == "failure" and error.startswith(REFUSAL):
            return None
        if kind == "success" and command:
            output = text_in(payload, "tool_response") or joined_texts(payload.get("tool_response"), "stdout", "stderr")
            if error_in_output := hidden_error(command, output):
                kind, error = "failure", error_in_output
        text = _EXIT_CODE.sub("", error)
        if kind == "prompt":
            kind, text = classify_prompt(payload)
        return Event(
            kind=kind,
            session=text_in(payload, "session_id"),
            subagent=text_in(payload, "agent_id"),
            cwd=text_in(payload, "cwd"),
            transcript=text_in(payload, "transcript_path"),
            forgotten=payload.get("source") in ("compact", "clear"),
            began=start_kind_of(payload.get("source")) if kind == "session_start" else None,
            text=text,
            plan=approved_plan(text_in(payload, "prompt") or ""),
            command=command or tool,
            file=text_in(tool_input, "file_path"),
            files=files,
            tool_call=tool_call,
            is_before_call=is_before_call,
            call=text_in(payload, "tool_use_id"),
            continued=bool(payload.get("stop_hook_active")),
        )

    def render(self, payload: Mapping[str, Any], event: Event, text: str) -> object:
        # Add no other keys: Codex drops the whole output if any key is unknown to it.
        if event.kind == "stop":
            return {"decision": "block", "reason": text}
        return {"hookSpecificOutput": {"hookEventName": payload["hook_event_name"], "additionalContext": text}}

    def render_refusal(self, reason: str) -> object:
        decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": decision}


def start_kind_of(source: object) -> StartKind | None:
    """Tell how a session started from its `SessionStart` payload's `source`. None for a compaction."""
    if source == "compact":
        return None
    return "resumed" if source in ("resume", "fork") else "afresh"
