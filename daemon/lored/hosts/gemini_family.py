"""What the hooks of Gemini CLI and Qwen Code share. Their payloads are rewritten into the common protocol."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from lored.hosts.common import CommonHost
from lored.hosts.events import Event, call_id_by_content, text_in
from lored.hosts.gemini_formats import COMMON_NAMES, common_input, read_shell_report, without_additions
from lored.hosts.history.turns import result_of

# Once the host has escaped Lore's real tags, a memory that holds an escaped one could pose as the block's end.
_ESCAPED_MARKUP = re.compile(r"&lt;(?=[\s/]{0,20}+lore)", re.IGNORECASE)


class GeminiFamilyHost(CommonHost):
    knows_calls_by_content = True

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        tool = text_in(payload, "tool_name") or ""
        common = {
            **payload,
            "tool_name": COMMON_NAMES.get(tool, tool),
            "tool_input": common_input(payload.get("tool_input")),
            "prompt": without_additions(text_in(payload, "prompt") or ""),
        }
        if common["tool_name"] == "Bash":
            common |= _outcome_of_command(payload)
        event = super().parse(common)
        if event and event.kind == "lore_call":
            return msgspec.structs.replace(event, call=call_id_by_content(event.cwd, payload.get("tool_input")))
        # A resumed session has lost the text of its start: Qwen Code does not save it, and after `-p` Gemini CLI drops
        # it together with the user's first prompt. So the briefing goes with the next event, whose text both keep.
        # Qwen Code does not pass the text of a subagent's start on to its built-in subagents.
        if event and event.kind in ("session_start", "subagent"):
            return msgspec.structs.replace(event, answerable=False)
        # Neither host shows its model what a hook adds before a call. The hook after the call sends a file's rules.
        return None if event and event.kind == "file" else event

    def render(self, payload: Mapping[str, Any], event: Event, text: str) -> object:
        return super().render(payload, event, _ESCAPED_MARKUP.sub("‹", text))


def _outcome_of_command(payload: Mapping[str, Any]) -> dict[str, Any]:
    """The common protocol's fields for how a command ended. There are none before it has, or if it never ran."""
    response = payload.get("tool_response")
    report = text_in(payload, "error") or text_in(response, "llmContent") or ""
    output, exit_code = read_shell_report(report, text_in(response, "returnDisplay"))
    if output == report:
        return {}
    result = result_of(exit_code)
    if result == "failed":
        return {"hook_event_name": "PostToolUseFailure", "error": output}
    if result == "void":
        return {"hook_event_name": "PostToolUseFailure", "is_interrupt": True}
    return {"tool_response": output}
