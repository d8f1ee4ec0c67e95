"""Codex: hooks in `hooks.json`, and the MCP server in `config.toml`."""

import os
from pathlib import Path
from typing import Any

from lore_client.setup.documents import JsonFile, TomlFile
from lore_client.setup.edits import Edit
from lore_client.setup.entries import SERVER, server_entry, set_hooks
from lore_client.setup.wishes import Wish

TITLE = "Codex"
COMMANDS: tuple[str, ...] = ("codex",)
SKILLS = ".agents/skills"
HOW_TO_TRUST = "Codex skips a hook until you approve it: start `codex`, type /hooks, and trust Lore's."

_EVENTS = {"SessionStart": None, "SubagentStart": None, "UserPromptSubmit": None, "PostToolUse": "Bash", "Stop": None}
# Codex passes an MCP server only the variables that are named.
_FORWARDED = ["LORE_MODE", "LORE_DENY", "LORE_NS", "LORE_LABELS"]


def folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()


def edits(wish: Wish) -> list[Edit]:
    def change_config(file: TomlFile) -> None:
        program, *arguments = wish.mcp_argv
        present = file.table("mcp_servers", SERVER)
        forwarded = (present or {}).get("env_vars", [])
        fields: dict[str, Any] = {"command": program, "args": arguments}
        fields["env_vars"] = [*forwarded, *(name for name in _FORWARDED if name not in forwarded)]
        if wish.approve is not None:
            fields["default_tools_approval_mode"] = "approve" if wish.approve else None
        if (wanted := server_entry(present, fields if wish.wired else None, file.changes)) != present:
            file.set_table("mcp_servers", SERVER, wanted)

    settings = wish.folder / ".codex" if wish.for_project else wish.folder
    return [
        Edit(settings / "hooks.json", JsonFile, lambda file: set_hooks(file, wish, _EVENTS)),
        Edit(settings / "config.toml", TomlFile, change_config),
    ]
