"""Claude Code's wiring: hooks and a permission in `settings.json`, and the MCP server in `.claude.json`."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from lore_client.setup.edits import Edit, Settings, Wiring
from lore_client.shims import shim_command

APPROVED = "claude.approved"

_SERVER = "lore"
_PERMISSION = f"mcp__{_SERVER}"
# Each event with its matcher. PreToolUse only tells the daemon which session is calling one of Lore's own tools.
_EVENTS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": f"{_PERMISSION}__.*",
    "PostToolUseFailure": None,
    "Stop": None,
}
# In seconds. The hook keeps a far shorter deadline of its own.
_TIMEOUT = 5
_OUR_HOOK = re.compile(r"from lore_client\.hook import|(?:^|[/\s])lore-hook(?:\.exe)?['\"]? .*claude")
_OUR_SERVER = re.compile(r"from lore_client\.mcp import|(?:^|[/\s'])lore-mcp\b")


def _settings_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute() / "settings.json"


def _servers_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()).absolute() / ".claude.json"


def is_approved() -> bool:
    try:
        return f'"{_PERMISSION}"'.encode() in _settings_file().read_bytes()
    except OSError:
        return False


def install(home: str, *, approve: bool, revoke: bool) -> list[Edit]:
    # One string for the shell, not `args`: older versions, and hosts that borrow these settings, know only this form.
    handler = {"type": "command", "command": shlex.join([*shim_command("hook", home), "claude"]), "timeout": _TIMEOUT}
    program, *arguments = [*shim_command("mcp", home), "--host", "claude"]

    def change_settings(settings: Settings) -> None:
        _set_hooks(settings, handler)
        if approve or revoke:
            _set_permission(settings, approve)

    server = {"type": "stdio", "command": program, "args": arguments}
    return [Edit(_settings_file(), change_settings), Edit(_servers_file(), lambda file: _set_server(file, server))]


def uninstall(wiring: Wiring) -> list[Edit]:
    def change_settings(settings: Settings) -> None:
        _set_hooks(settings, None)
        _set_permission(settings, False)

    # Also where `init` once wrote, in case CLAUDE_CONFIG_DIR is not what it was.
    return [
        Edit(path, change)
        for now, change in (
            (_settings_file(), change_settings),
            (_servers_file(), lambda file: _set_server(file, None)),
        )
        for path in dict.fromkeys([now, *wiring.files_named(now.name)])
    ]


def _set_hooks(settings: Settings, handler: dict[str, Any] | None) -> None:
    """Leave exactly one of Lore's handlers on each of its events, or none at all."""
    present = settings.get("hooks")
    changed: dict[str, list[str]] = {"add": [], "update": [], "remove": []}
    for event in dict.fromkeys([*_EVENTS, *(present if isinstance(present, dict) else ())]):
        wanted = handler if event in _EVENTS else None
        ours = _our_handlers(settings.get("hooks", event))
        kept = next(
            (at for at in ours if wanted and settings.get("hooks", event, at[0], "matcher") == _EVENTS[event]), None
        )
        for group, position in reversed(ours):
            if (group, position) != kept:
                alone = len(settings.get("hooks", event, group, "hooks")) == 1
                settings.remove(("hooks", event, group) if alone else ("hooks", event, group, "hooks", position))
        differs = len(ours) != (kept is not None)
        if wanted and kept:
            group, position = _our_handlers(settings.get("hooks", event))[0]
            if settings.get("hooks", event, group, "hooks", position, "command") != wanted["command"]:
                settings.set(("hooks", event, group, "hooks", position), wanted)
                differs = True
        elif wanted:
            matcher = {"matcher": _EVENTS[event]} if _EVENTS[event] else {}
            settings.set(("hooks", event, len(settings.container(("hooks", event), []))), matcher | {"hooks": [wanted]})
            differs = True
        if differs:
            changed["remove" if not wanted else "update" if ours else "add"].append(event)
    settings.changes += [f"{verb} Lore's hook on {', '.join(events)}" for verb, events in changed.items() if events]


def _our_handlers(groups: object) -> list[tuple[int, int]]:
    return [
        (number, position)
        for number, group in enumerate(groups if isinstance(groups, list) else ())
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for position, handler in enumerate(group["hooks"])
        if isinstance(handler, dict) and _OUR_HOOK.search(str(handler.get("command")))
    ]


def _set_permission(settings: Settings, approved: bool) -> None:
    path = ("permissions", "allow")
    allowed = settings.container(path, []) if approved else settings.get(*path)
    present = isinstance(allowed, list) and _PERMISSION in allowed
    if approved and not present:
        settings.set((*path, len(allowed)), _PERMISSION)
        settings.note_added((*path, _PERMISSION))
        settings.changes.append("allow Lore's tools without asking")
    # A permission that the user gave by hand is theirs to take back.
    elif not approved and settings.take_back((*path, _PERMISSION)) and present:
        settings.remove((*path, allowed.index(_PERMISSION)))
        settings.changes.append("remove the permission for Lore's tools")


def _set_server(settings: Settings, server: dict[str, Any] | None) -> None:
    path = ("mcpServers", _SERVER)
    present = settings.get(*path)
    ours = isinstance(present, dict) and _OUR_SERVER.search(f"{present.get('command')} {present.get('args')}")
    if server is None:
        if ours:
            settings.remove(path)
            settings.changes.append("remove Lore's MCP server")
        return
    if present is not None and not ours:
        raise ValueError(f"another program's MCP server is named `{_SERVER}` already, and has to be renamed")
    settings.container(path[:1], {})
    # Options that the user has added, such as `--ns`, and the environment, are kept.
    wanted = (present or {}) | server | {"args": server["args"] + _own_options(present)}
    if wanted != present:
        settings.set(path, wanted)
        settings.changes.append(f"{'update' if present else 'add'} Lore's MCP server")


def _own_options(server: dict[str, Any] | None) -> list[str]:
    arguments = [str(argument) for argument in (server or {}).get("args") or ()]
    kept = []
    for position, argument in enumerate(arguments):
        if argument.partition("=")[0] in ("--ns", "--tools"):
            kept += arguments[position : position + (1 if "=" in argument else 2)]
    return kept
