"""Claude Code."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from lored.hosts.events import Event, Happening, text_in

_EVENTS: dict[str, Happening] = {
    "SessionStart": "session_start",
    "SubagentStart": "subagent",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "lore_call",
    "PostToolUseFailure": "failure",
    "Stop": "stop",
}
_NAMES = {kind: name for name, kind in _EVENTS.items()}
_OUR_TOOLS = "mcp__lore__"
_EXIT_CODE = re.compile(r"Exit code \d+\s*")


class Claude:
    name = "claude"

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        kind = _EVENTS.get(text_in(payload, "hook_event_name") or "")
        tool = text_in(payload, "tool_name") or ""
        ours = tool.startswith(_OUR_TOOLS)
        # Neither an interrupt nor a mistaken call to Lore is an error to learn from.
        if (
            kind is None
            or (kind == "lore_call" and not ours)
            or (kind == "failure" and (ours or payload.get("is_interrupt")))
        ):
            return None
        error = _EXIT_CODE.sub("", text_in(payload, "error") or "", count=1)
        return Event(
            kind=kind,
            session=text_in(payload, "session_id"),
            subagent=text_in(payload, "agent_id"),
            cwd=text_in(payload, "cwd"),
            transcript=text_in(payload, "transcript_path"),
            forgotten=payload.get("source") in ("compact", "clear"),
            text=text_in(payload, "prompt") or error,
            command=text_in(payload.get("tool_input"), "command") or tool,
            file=text_in(payload.get("tool_input"), "file_path"),
            call=text_in(payload, "tool_use_id"),
            continued=bool(payload.get("stop_hook_active")),
        )

    def render(self, event: Event, text: str) -> bytes:
        if event.kind == "stop":
            return msgspec.json.encode({"decision": "block", "reason": text})
        output = {"hookEventName": _NAMES[event.kind], "additionalContext": text}
        return msgspec.json.encode({"hookSpecificOutput": output})

    def is_calling(self, environment: Mapping[str, str]) -> bool:
        return bool(environment.get("CLAUDECODE") or self.session_in(environment))

    def session_in(self, environment: Mapping[str, str]) -> str | None:
        return text_in(environment, "CLAUDE_CODE_SESSION_ID")

    def call_in(self, meta: Mapping[str, Any]) -> str | None:
        return text_in(meta, "claudecode/toolUseId")
