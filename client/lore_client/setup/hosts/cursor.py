"""Cursor: hooks in `hooks.json`, and the MCP server in `mcp.json`."""

from pathlib import Path

from lore_client.setup.documents import JsonWithComments
from lore_client.setup.edits import Edit
from lore_client.setup.entries import set_hooks, set_server
from lore_client.setup.wishes import Wish

TITLE = "Cursor"
COMMANDS: tuple[str, ...] = ("cursor", "cursor-agent")
SKILLS = ".agents/skills"

_EVENTS = dict.fromkeys(
    ("sessionStart", "beforeSubmitPrompt", "postToolUse", "postToolUseFailure", "preCompact", "stop")
)


def folder() -> Path:
    return Path.home() / ".cursor"


def edits(wish: Wish) -> list[Edit]:
    def change_hooks(file: JsonWithComments) -> None:
        if wish.wants("sessionStart") and file.get("version") is None:
            file.set(("version",), 1)
            file.note_added(("version",))
        set_hooks(file, wish, _EVENTS, grouped=False)
        file.finish()
        if file.get("hooks") is None and file.take_back(("version",)) and file.get("version") is not None:
            file.remove(("version",))

    # A user's server may be started in the home folder, wherever the workspace is.
    program, *arguments = [*wish.mcp_argv, "--cwd", "${workspaceFolder}"]
    server = {"command": program, "args": arguments} if wish.wired else None
    settings = wish.folder / ".cursor" if wish.for_project else wish.folder
    return [
        Edit(settings / "hooks.json", JsonWithComments, change_hooks),
        Edit(settings / "mcp.json", JsonWithComments, lambda file: set_server(file, "mcpServers", server)),
    ]
