"""pi: an extension for the hooks, and the MCP server in `mcp.json`. pi runs tools without asking for approval."""

from collections.abc import Iterator
from pathlib import Path

from lore_client.setup.edits import FileEdit
from lore_client.setup.entries import SERVER, not_hooked, set_server
from lore_client.setup.host_files import JsonFile, read_leniently
from lore_client.setup.host_scripts import asks_before_calls, script_edit
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import DoctorCheck, Fault, HostWiring
from lore_client.setup.recorded_hosts import history_folder

_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd")
_HOW_TO_TRUST = "Start `pi` in the repository's root, and trust it when asked, or with `/trust`."


def folder() -> Path:
    return history_folder("pi")


def edits(settings: HostSettings) -> list[FileEdit]:
    def change_servers(file: JsonFile) -> None:
        program, *arguments = settings.mcp_argv
        # By default pi does not declare a server's tools to the model. A choice that the user has made since is kept.
        exposure = file.get("mcpServers", SERVER, "exposure") or "direct"
        server = {"command": program, "args": arguments, "exposure": exposure}
        set_server(file, "mcpServers", server if settings.wired else None)

    config_folder = settings.folder / ".pi" if settings.for_project else settings.folder
    return [
        script_edit(config_folder / "extensions/lore.js", settings, _EVENTS, "Lore's extension"),
        FileEdit(config_folder / "mcp.json", JsonFile, change_servers),
    ]


def _is_loaded(settings: HostSettings) -> bool:
    """Whether pi reads a wiring. For a repository, the nearest folder that the user has decided about settles it."""
    if not settings.for_project:
        return True
    decisions = read_leniently(folder() / "trust.json")
    for path in (settings.folder, *settings.folder.parents):
        if isinstance(is_trusted := decisions.get(str(path)), bool):
            return is_trusted
    return bool(read_leniently(folder() / "settings.json").get("defaultProjectTrust") == "always")


def _obstacles(settings: HostSettings, _project: Path | None) -> Iterator[DoctorCheck]:
    if not _is_loaded(settings):
        finding = f"pi does not trust {settings.folder} yet, and so does not load its wiring."
        yield DoctorCheck("pi", "warning", finding, _HOW_TO_TRUST)
    servers = edits(settings)[1].path
    if read_leniently(servers).get("mcpServers", SERVER, "enabled") is False:
        yield DoctorCheck("pi", "warning", f"Lore's MCP server is disabled in {servers}.", "Enable it under `/mcp`.")


def _why_calls_pass(wirings: list[HostSettings], _project: Path | None) -> Fault | None:
    hooked = [settings for settings in wirings if asks_before_calls(edits(settings)[0].path)]
    if not hooked:
        return not_hooked("pi")
    return None if any(map(_is_loaded, hooked)) else Fault("it does not trust this repository", _HOW_TO_TRUST)


WIRING = HostWiring(
    title="pi", commands=("pi",), folder=folder, edits=edits, why_calls_pass=_why_calls_pass, obstacles=_obstacles
)
