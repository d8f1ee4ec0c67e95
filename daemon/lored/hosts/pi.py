"""Translates pi's hook payloads. pi has no command hooks, so Lore's own extension sends them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from lored.hosts.events import Event, text_in
from lored.hosts.history.pi import PiHistory, common_input, split_exit_code, without_attachments
from lored.hosts.script_host import ScriptHost


class Pi(ScriptHost):
    name = "pi"
    history = PiHistory
    marker = "PI_CODING_AGENT"
    session_variable = "PI_SESSION_ID"
    our_tools = ("mcp__lore__",)

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        error, _ = split_exit_code(text_in(payload, "error") or "")
        common_fields = {
            "prompt": without_attachments(text_in(payload, "prompt") or ""),
            "tool_input": common_input(text_in(payload, "tool_name"), payload.get("tool_input")),
            "error": error,
        }
        event = super().parse({**payload, **common_fields})
        if event and payload.get("left_branch"):
            # The user has moved to another branch of the session, which lacks some of what Lore had told the model.
            return msgspec.structs.replace(event, forgotten=True, answerable=False)
        return event
