"""Copilot CLI and Copilot in VS Code: one file of hooks for both, and the MCP server in a file for each."""

import os
from collections.abc import Iterator
from pathlib import Path

from lore_client.setup.edits import FileEdit
from lore_client.setup.entries import SERVER, has_hook, not_hooked, set_listed_hooks, set_server
from lore_client.setup.host_files import JsonWithComments, read_leniently
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import DoctorCheck, Fault, HostWiring
from lore_client.setup.hosts import claude

# Each event with its matcher. Names in this letter case get payloads like Claude Code's. VS Code ignores matchers.
_EVENTS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "Bash|Read|Edit|Write",
    "PostToolUse": f"Bash|{SERVER}-remember",
    "PostToolUseFailure": None,
    "PreCompact": None,
    "Stop": None,
    "SessionEnd": None,
}
_SWITCH_HOOKS_ON = "Remove `disableAllHooks` from it."


def folder() -> Path:
    return Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot").absolute()


def edits(settings: HostSettings) -> list[FileEdit]:
    def change_hooks(file: JsonWithComments) -> None:
        set_listed_hooks(file, settings, _EVENTS, _handler(settings))

    def server_edit(path: Path, group: str, **own_fields: object) -> FileEdit:
        program, *arguments = settings.mcp_argv
        server = {"type": "stdio", "command": program, "args": arguments} if settings.wired else None

        def change_servers(file: JsonWithComments) -> None:
            # A list of tools that the user has narrowed is kept.
            missing = {name: value for name, value in own_fields.items() if file.get(group, SERVER, name) is None}
            set_server(file, group, server and server | missing)

        return FileEdit(path, JsonWithComments, change_servers)

    config_folder = settings.folder / ".github" if settings.for_project else settings.folder
    servers_path = config_folder / ("mcp.json" if settings.for_project else "mcp-config.json")
    return [
        FileEdit(config_folder / "hooks/lore.json", JsonWithComments, change_hooks),
        server_edit(servers_path, "mcpServers", tools=["*"]),
        *(server_edit(editor / "mcp.json", "servers") for editor in _editor_folders(settings) if editor.is_dir()),
    ]


def _handler(settings: HostSettings) -> dict[str, str]:
    """A hook that exits 0 even if Lore or its Python is gone. Copilot denies a call whose hook exits otherwise."""
    if settings.for_project:
        command, bare_command = settings.hook_command, " ".join(settings.hook_argv)
    else:
        command, bare_command = f"{settings.hook_command} || true", settings.hook_command
    handler = {"type": "command", "command": command}
    if settings.for_project or os.name == "nt":
        handler["powershell"] = f"try {{ {bare_command} }} catch {{}}; exit 0"
    return handler


def _editor_folders(settings: HostSettings) -> list[Path]:
    """The places where VS Code may keep its settings."""
    if settings.for_project:
        return [settings.folder / ".vscode"]
    home = Path.home()
    roots = [
        Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config").absolute(),
        home / "Library/Application Support",
        Path(os.environ.get("APPDATA") or home / "AppData/Roaming").absolute(),
    ]
    return [root / edition / "User" for root in roots for edition in ("Code", "Code - Insiders")]


def _switching_hooks_off(project: Path | None) -> list[Path]:
    paths = [folder() / "settings.json", folder() / "config.json", folder() / "hooks/lore.json"]
    if project:
        paths += [project / ".github/copilot" / name for name in ("settings.json", "settings.local.json")]
    return [path for path in paths if read_leniently(path).get("disableAllHooks") is True]


def _obstacles(settings: HostSettings, project: Path | None) -> Iterator[DoctorCheck]:
    if settings.hooks != "none":
        for path in _switching_hooks_off(project):
            yield DoctorCheck("copilot", "failure", f"{path} switches Lore's hooks off.", _SWITCH_HOOKS_ON)


def _why_calls_pass(wirings: list[HostSettings], project: Path | None) -> Fault | None:
    if paths := _switching_hooks_off(project):
        return Fault(f"{paths[0]} switches Lore's hooks off", _SWITCH_HOOKS_ON)
    all_edits = [edits(settings) for settings in wirings]
    if project:
        # Copilot also runs the hooks that a repository has for Claude Code.
        all_edits.append(claude.edits(HostSettings("claude", "", project, for_project=True)))
    return None if any(has_hook(each, "PreToolUse", "Bash") for each in all_edits) else not_hooked("copilot")


WIRING = HostWiring(
    title="Copilot",
    commands=("copilot",),
    folder=folder,
    edits=edits,
    why_calls_pass=_why_calls_pass,
    obstacles=_obstacles,
    first_steps=(
        "Copilot asks before it first runs one of Lore's tools. Approve them there, or pass `--allow-tool lore`.",
    ),
)
