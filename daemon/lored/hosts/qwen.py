"""Translates Qwen Code's hook payloads, which have Claude Code's events and Gemini CLI's tools."""

from collections.abc import Mapping
from typing import Any

from lored.hosts.events import Event, text_in
from lored.hosts.gemini_family import GeminiFamilyHost
from lored.hosts.history.qwen import QwenHistory


class Qwen(GeminiFamilyHost):
    name = "qwen"
    history = QwenHistory
    marker = "QWEN_CODE"
    session_variable = "QWEN_CODE_SESSION_ID"
    our_tools = ("mcp__lore__",)
    # Qwen Code starts the servers in Claude Code's `.mcp.json`, but runs none of its hooks.
    runs_wiring_of = ("claude",)
    mcp_clients = ("qwen-cli-mcp-client",)

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        # `submitted_prompt` is what the user typed, but Vim mode and some editors leave it out.
        event = super().parse({**payload, "prompt": text_in(payload, "submitted_prompt") or payload.get("prompt")})
        # The prompt hook fires again after every tool, with none of the user's words.
        return None if event and event.kind == "notification" else event
