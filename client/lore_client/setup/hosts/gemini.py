"""Gemini CLI: hooks and the MCP server in `settings.json`."""

import os
from collections.abc import Iterator
from pathlib import Path

from lore_client.setup.edits import FileEdit
from lore_client.setup.entries import has_hook, not_hooked
from lore_client.setup.host_files import read_leniently
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import DoctorCheck, Fault, HostWiring
from lore_client.setup.hosts.gemini_family import obstacles_in, setting_in_force, settings_edit
from lore_client.setup.recorded_hosts import history_folder

_CHANGING_TOOLS = "run_shell_command|replace|write_file"
# Each event with its matcher. Before one of Lore's own tools, the hook tells the daemon which session is calling.
_EVENTS = {
    "SessionStart": None,
    "BeforeAgent": None,
    "BeforeTool": f"^({_CHANGING_TOOLS}|mcp_lore_.*)$",
    "AfterTool": f"^({_CHANGING_TOOLS}|read_file)$",
    # With the trigger `auto`, this fires before every request to the model.
    "PreCompress": "manual",
    "AfterAgent": None,
    "SessionEnd": None,
}
_HOW_TO_TRUST = "Start `gemini` there, and trust the folder when asked, or under /permissions."


def folder() -> Path:
    return history_folder("gemini")


def edits(settings: HostSettings) -> list[FileEdit]:
    return [settings_edit(settings, _EVENTS)]


def _hooks_off(project: Path | None) -> Fault | None:
    enabled, path = setting_in_force("gemini", folder(), project, "hooksConfig", "enabled")
    return (
        Fault(f"{path} switches all hooks off", "Remove `hooksConfig.enabled` from it.") if enabled is False else None
    )


def _distrust_of(project: Path | None) -> Fault | None:
    """In a folder that the user has not trusted, Gemini CLI runs no hook and no MCP server, not even the user's own."""
    asks, _ = setting_in_force("gemini", folder(), None, "security", "folderTrust", "enabled")
    if project is None or asks is False or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
        return None
    answers_file = Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or folder() / "trustedFolders.json")
    answers = read_leniently(answers_file).get()
    # Of the answers that cover the repository, the one with the longest path counts.
    for path in sorted(answers, key=len, reverse=True):
        covered = Path(path).parent if answers[path] == "TRUST_PARENT" else Path(path)
        if project.is_relative_to(os.path.realpath(covered)):
            if answers[path] != "DO_NOT_TRUST":
                return None
            break
    return Fault(f"{project} is not among its trusted folders", _HOW_TO_TRUST)


def _obstacles(settings: HostSettings, project: Path | None) -> Iterator[DoctorCheck]:
    yield from obstacles_in(settings, folder(), project, _hooks_off(project))
    if fault := _distrust_of(project):
        yield DoctorCheck("gemini", "warning", f"Gemini CLI does not use Lore here: {fault.cause}.", fault.remedy)


def _why_calls_pass(wirings: list[HostSettings], project: Path | None) -> Fault | None:
    if not any(has_hook(edits(settings), "BeforeTool", "run_shell_command") for settings in wirings):
        return not_hooked("gemini")
    return _hooks_off(project) or _distrust_of(project)


WIRING = HostWiring(
    title="Gemini CLI",
    commands=("gemini",),
    folder=folder,
    edits=edits,
    why_calls_pass=_why_calls_pass,
    obstacles=_obstacles,
)
