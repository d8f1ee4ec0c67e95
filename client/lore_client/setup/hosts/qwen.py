"""Qwen Code: hooks and the MCP server in `settings.json`."""

import os
from collections.abc import Iterator
from pathlib import Path

from lore_client.setup.edits import FileEdit
from lore_client.setup.entries import SERVER, has_hook, not_hooked
from lore_client.setup.host_files import read_leniently
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import DoctorCheck, Fault, HostWiring
from lore_client.setup.hosts.gemini_family import obstacles_in, setting_in_force, settings_edit
from lore_client.setup.recorded_hosts import history_folder

_CHANGING_TOOLS = "run_shell_command|monitor|edit|write_file|notebook_edit"
# Each event with its matcher. Before one of Lore's own tools, the hook tells the daemon which session is calling.
_EVENTS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": f"^({_CHANGING_TOOLS}|mcp__lore__.*)$",
    "PostToolUse": f"^({_CHANGING_TOOLS}|read_file)$",
    "PostToolUseFailure": None,
    "Stop": None,
    "SessionEnd": None,
}


def folder() -> Path:
    return history_folder("qwen")


def edits(settings: HostSettings) -> list[FileEdit]:
    # Without this option, the model sees a server's tools only once it has searched for them.
    return [settings_edit(settings, _EVENTS, {"alwaysLoadTools": True})]


def _hooks_off(project: Path | None) -> Fault | None:
    disabled, path = setting_in_force("qwen", folder(), project, "disableAllHooks")
    return Fault(f"{path} switches all hooks off", "Remove `disableAllHooks` from it.") if disabled is True else None


def _obstacles(settings: HostSettings, project: Path | None) -> Iterator[DoctorCheck]:
    yield from obstacles_in(settings, folder(), project, _hooks_off(project))
    if project and _awaits_approval(project):
        finding = "Qwen Code has no tools of Lore's here until you approve the repository's entry for Lore's server."
        yield DoctorCheck("qwen", "warning", finding, f"Run `qwen mcp approve {SERVER}` in {project}.")


def _awaits_approval(project: Path) -> bool:
    """A repository's server replaces the user's of the same name, even one that is in Claude Code's `.mcp.json`."""
    files = (read_leniently(project / name) for name in (".qwen/settings.json", ".mcp.json"))
    if not any(file.get("mcpServers", SERVER) for file in files):
        return False
    approvals = read_leniently(Path(os.environ.get("QWEN_CODE_MCP_APPROVALS_PATH") or folder() / "mcpApprovals.json"))
    return bool(approvals.get(os.path.normcase(project), SERVER, "status") != "approved")


def _why_calls_pass(wirings: list[HostSettings], project: Path | None) -> Fault | None:
    is_hooked = any(has_hook(edits(settings), "PreToolUse", "run_shell_command") for settings in wirings)
    return _hooks_off(project) if is_hooked else not_hooked("qwen")


WIRING = HostWiring(
    title="Qwen Code",
    commands=("qwen",),
    folder=folder,
    edits=edits,
    why_calls_pass=_why_calls_pass,
    obstacles=_obstacles,
)
