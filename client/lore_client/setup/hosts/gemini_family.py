"""What Gemini CLI and Qwen Code, which is a fork of it, share: one `settings.json` for the hooks and the MCP server."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lore_client.setup.edits import FileEdit
from lore_client.setup.entries import SERVER, set_hooks, set_server
from lore_client.setup.host_files import JsonWithComments, read_leniently
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import DoctorCheck, Fault


def settings_edit(
    settings: HostSettings, events: Mapping[str, str | None], server_options: Mapping[str, Any] = {}
) -> FileEdit:
    program, *arguments = settings.mcp_argv
    server: dict[str, Any] = {"command": program, "args": arguments, **server_options}
    if settings.approve is not None:
        server["trust"] = settings.approve or None

    def change(file: JsonWithComments) -> None:
        # Recent versions of Qwen Code count in seconds, but still read 1000 or more as milliseconds.
        set_hooks(file, settings, events, ticks_per_second=1000)
        set_server(file, "mcpServers", server if settings.wired else None)

    config_folder = settings.folder / f".{settings.host}" if settings.for_project else settings.folder
    return FileEdit(config_folder / "settings.json", JsonWithComments, change)


def setting_in_force(host: str, user_folder: Path, project: Path | None, *key: str) -> tuple[Any, Path]:
    """A setting's value, or None, and the file that has it. A repository's settings override the user's."""
    if project:
        path = project / f".{host}" / "settings.json"
        if (value := read_leniently(path).get(*key)) is not None:
            return value, path
    path = user_folder / "settings.json"
    return read_leniently(path).get(*key), path


def obstacles_in(
    settings: HostSettings, user_folder: Path, project: Path | None, hooks_off: Fault | None
) -> Iterator[DoctorCheck]:
    """Report the settings that switch off Lore's hooks or its server."""
    host = settings.host
    if hooks_off and settings.hooks != "none":
        yield DoctorCheck(host, "failure", f"{hooks_off.cause}.", hooks_off.remedy)
    excluded, path = setting_in_force(host, user_folder, project, "mcp", "excluded")
    if isinstance(excluded, list) and SERVER in excluded:
        yield DoctorCheck(host, "failure", f"{path} excludes Lore's server.", f"Remove `{SERVER}` from `mcp.excluded`.")
    allowed, path = setting_in_force(host, user_folder, project, "mcp", "allowed")
    if allowed and isinstance(allowed, list) and {SERVER, "*"}.isdisjoint(map(str, allowed)):
        yield DoctorCheck(host, "failure", f"{path} allows only other servers.", f"Add `{SERVER}` to `mcp.allowed`.")
