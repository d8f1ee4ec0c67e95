"""Claude Code."""

from collections.abc import Mapping
from typing import Any

from lored.hosts.common import CommonHost
from lored.hosts.events import Event, text_in


class Claude(CommonHost):
    name = "claude"
    marker = "CLAUDECODE"
    # Stale after `/clear`, which is why a hook announces each call to Lore's tools.
    session_variable = "CLAUDE_CODE_SESSION_ID"

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        # Cursor can also run the hooks in Claude's settings. It has hooks of its own for that.
        return None if "cursor_version" in payload else super().parse(payload)

    def hook_in(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> dict[str, Any] | None:
        # Every argument is a text, so the hook's input names single fields.
        nested = {
            "tool_input": {name: arguments.get(name) for name in ("file_path", "notebook_path", "command")},
            "tool_response": {name: arguments.get(name) for name in ("stdout", "stderr")},
        }
        return None if "claudecode/toolUseId" in meta else arguments | nested

    def trace_call(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> str | None:
        return text_in(meta, "claudecode/toolUseId")
