"""opencode: a plugin file for the hooks, and the MCP server in `opencode.json`."""

import os
from pathlib import Path

from lore_client.setup.edits import FileEdit
from lore_client.setup.entries import SERVER, names_our_server, not_hooked, set_server
from lore_client.setup.host_files import JsonWithComments, read_leniently
from lore_client.setup.host_scripts import asks_before_calls, script_edit
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import Fault, HostWiring

_EVENTS = (
    "SessionStart",
    "SubagentStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "SessionEnd",
)
_CONFIGS = ("opencode.jsonc", "opencode.json")
_PERMISSION = ("permission", f"{SERVER}_*")


def folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "opencode"


def edits(settings: HostSettings) -> list[FileEdit]:
    def change_config(file: JsonWithComments) -> None:
        set_server(file, "mcp", {"type": "local", "command": settings.mcp_argv} if settings.wired else None)
        if settings.approve is not None:
            rule = "allow" if settings.approve else "ask"
            _set_permission(file, rule if settings.wired else None)

    # opencode reads both config files. Prefer one that already has Lore's server, then one that exists.
    configs = [settings.folder / name for name in _CONFIGS]
    with_server = [path for path in configs if names_our_server(str(read_leniently(path).get("mcp", SERVER)))]
    config = [*with_server, *filter(Path.exists, configs), configs[-1]][0]
    plugins = settings.folder / (".opencode/plugins" if settings.for_project else "plugins")
    return [
        script_edit(plugins / "lore.js", settings, _EVENTS, "Lore's plugin"),
        FileEdit(config, JsonWithComments, change_config),
        *(FileEdit(path, JsonWithComments, lambda file: set_server(file, "mcp", None)) for path in with_server[1:]),
    ]


def _set_permission(file: JsonWithComments, wanted: str | None) -> None:
    """Set the rule for Lore's tools to "allow" or "ask", or remove it if `wanted` is None."""
    rules, present = file.get("permission"), file.get(*_PERMISSION)
    # Leave alone a rule that the user wrote, and a `permission` that is a single word for all tools.
    if not isinstance(rules, dict | None) or (present is not None and not file.disown(_PERMISSION)):
        return
    # Add no rule that repeats the one for all tools, which defaults to "allow", or that overrides a "deny".
    if (file.get("permission", "*") or "allow") in (wanted, "deny"):
        wanted = None
    if wanted:
        file.note_added(_PERMISSION)
    if wanted and wanted != present:
        file.container(("permission",), {})
        file.set(_PERMISSION, wanted)
        file.changes.append("allow Lore's tools without asking" if wanted == "allow" else "ask before Lore's tools")
    elif present and not wanted:
        file.remove(_PERMISSION)
        file.changes.append("remove the rule for Lore's tools")


def _why_calls_pass(wirings: list[HostSettings], _project: Path | None) -> Fault | None:
    is_hooked = any(asks_before_calls(edits(settings)[0].path) for settings in wirings)
    return None if is_hooked else not_hooked("opencode")


WIRING = HostWiring(
    title="opencode", commands=("opencode",), folder=folder, edits=edits, why_calls_pass=_why_calls_pass
)
