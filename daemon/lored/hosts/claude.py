"""Translates Claude Code's hook payloads."""

from collections.abc import Mapping
from typing import Any

from lored.hosts.common import CommonHost
from lored.hosts.events import text_in
from lored.hosts.history.claude import ClaudeHistory


class Claude(CommonHost):
    name = "claude"
    history = ClaudeHistory
    marker = "CLAUDECODE"
    # In the MCP server this variable is stale after `/clear`, so a hook tells Lore the session of each MCP call.
    session_variable = "CLAUDE_CODE_SESSION_ID"
    sends_files_before_edits = True

    def hook_payload(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> dict[str, Any] | None:
        # Claude Code can pass only strings to a hook's tool, so nested fields arrive flat and are nested again here.
        nested = {
            "tool_input": {name: arguments.get(name) for name in ("file_path", "notebook_path", "command")},
            "tool_response": {name: arguments.get(name) for name in ("stdout", "stderr")},
        }
        flags = {"is_interrupt": arguments.get("is_interrupt") in (True, "true")}
        return None if "claudecode/toolUseId" in meta else arguments | nested | flags

    def origin_of_call(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> str | None:
        return text_in(meta, "claudecode/toolUseId")
