"""opencode: a plugin file for the hooks, and the MCP server in `opencode.json`."""

import json
import os
from pathlib import Path

from lore_client.setup.documents import JsonWithComments, OwnFile
from lore_client.setup.edits import Edit
from lore_client.setup.entries import set_server
from lore_client.setup.wishes import Wish

TITLE = "opencode"
COMMANDS: tuple[str, ...] = ("opencode",)
SKILLS = ".agents/skills"

_EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUseFailure", "Stop")


def folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "opencode"


def edits(wish: Wish) -> list[Edit]:
    def change_plugin(file: OwnFile) -> None:
        removed_by_hand = not file.text and any(note[:1] == ["digest"] for note in file.added)
        if not (removed_by_hand and wish.wired and not wish.hooks_chosen):
            file.put(_plugin(wish), "Lore's plugin")

    server = {"type": "local", "command": wish.mcp_argv} if wish.wired else None
    config = next(filter(Path.exists, [wish.folder / "opencode.jsonc"]), wish.folder / "opencode.json")
    plugins = wish.folder / (".opencode/plugins" if wish.for_project else "plugins")
    return [
        Edit(plugins / "lore.js", OwnFile, change_plugin),
        Edit(config, JsonWithComments, lambda file: set_server(file, "mcp", server)),
    ]


def _plugin(wish: Wish) -> str:
    if not (events := list(filter(wish.wants, _EVENTS))):
        return ""
    source = (Path(__file__).parents[1] / "opencode.js").read_text(encoding="utf-8")
    return source.replace('"__EVENTS__"', json.dumps(events)).replace('"__HOOK__"', json.dumps(wish.hook_argv))
