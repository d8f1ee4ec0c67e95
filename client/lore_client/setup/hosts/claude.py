"""Claude Code: hooks and a permission in `settings.json`, and the MCP server in `.claude.json` or `.mcp.json`."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from lore_client.setup import versions
from lore_client.setup.edits import FileEdit
from lore_client.setup.entries import SERVER, TOOL_HOOK, has_hook, not_hooked, set_hooks, set_server
from lore_client.setup.host_files import JsonFile, read_leniently
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import DoctorCheck, Fault, HostWiring
from lore_client.setup.versions import HostCopy, Version, release, version_in

# The first version that knows each event or type of hook. If `settings.json` names one that a version does not
# know, that version ignores the whole file, including the user's own hooks and deny rules.
_SINCE: Mapping[str, Version] = {
    "PreToolUse": release("1.0.37"),
    "PostToolUse": release("1.0.37"),
    "Stop": release("1.0.37"),
    "UserPromptSubmit": release("1.0.53"),
    "SessionStart": release("1.0.62"),
    "SessionEnd": release("1.0.85"),
    "SubagentStart": release("2.0.44"),
    "PostToolUseFailure": release("2.0.56"),
    TOOL_HOOK: release("2.1.118"),
}
_BASELINE = _SINCE["SessionStart"]

# The first version of the editor extension that bundles its own copy of Claude Code.
_FIRST_BUNDLED = release("2.0.0")
_PERMISSION = f"mcp__{SERVER}"
# Each event with its matcher. PreToolUse tells the daemon which session is calling one of Lore's own tools. It also
# fetches the rules for a file that is read or edited, since PostToolUse's payload would contain the whole file.
# And it is where a guard refuses a command or an edit.
_EVENTS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "^(Bash|PowerShell|Read|Edit|MultiEdit|Write|NotebookEdit|mcp__(plugin_lore_)?lore__.*)$",
    "PostToolUse": "Bash|PowerShell",
    "PostToolUseFailure": None,
    "Stop": None,
    "SessionEnd": None,
}
# These events are frequent, so their hooks send these payload fields to the MCP server and start no process.
_COMMON = ("hook_event_name", "session_id", "transcript_path", "cwd", "agent_id")
_OF_A_CALL = (*_COMMON, "tool_name", "tool_use_id")
_INPUTS = {
    "UserPromptSubmit": (*_COMMON, "prompt"),
    "PreToolUse": (*_OF_A_CALL, "tool_input.file_path", "tool_input.notebook_path", "tool_input.command"),
    "PostToolUse": (*_OF_A_CALL, "tool_input.command", "tool_response.stdout", "tool_response.stderr"),
    "PostToolUseFailure": (*_OF_A_CALL, "tool_input.file_path", "tool_input.command", "error", "is_interrupt"),
}


def folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()


def installed_copies() -> list[HostCopy]:
    programs = [*versions.programs_named("claude"), folder() / "local/claude"]
    copies = versions.probe_versions(programs, "CLAUDE_CONFIG_DIR")
    # The extension and the desktop app each keep a copy in a folder that is named for its version.
    for extension in versions.editor_extensions("anthropic.claude-code"):
        version = version_in(extension.name)
        if version is None or version >= _FIRST_BUNDLED:
            copies.append(HostCopy(extension, version))
    for app_data in ("Library/Application Support", "AppData/Roaming"):
        downloads = Path.home().glob(f"{app_data}/Claude/claude-code/[0-9]*")
        in_app = [HostCopy(download, version_in(download.name)) for download in downloads]
        if in_app:
            copies.append(max(in_app, key=lambda copy: copy.version or ()))
    return copies


def edits(settings: HostSettings) -> list[FileEdit]:
    known_events = {event: matcher for event, matcher in _EVENTS.items() if settings.version >= _SINCE[event]}
    newer_events = {event: matcher for event, matcher in _EVENTS.items() if event not in known_events}

    def change_hooks_and_permission(file: JsonFile) -> None:
        set_hooks(file, settings, known_events, _INPUTS if settings.version >= _SINCE[TOOL_HOOK] else {})
        if settings.approve is not None:
            _set_permission(file, settings.approve)

    program, *arguments = settings.mcp_argv
    server = {"type": "stdio", "command": program, "args": arguments} if settings.wired else None

    def change_servers(file: JsonFile) -> None:
        if settings.for_project:
            _set_listener(file, settings)
        set_server(file, "mcpServers", server)

    if settings.for_project:
        servers_path = settings.folder / ".mcp.json"
    elif settings.folder == Path.home() / ".claude" and not os.environ.get("CLAUDE_CONFIG_DIR"):
        servers_path = Path.home() / ".claude.json"
    else:
        servers_path = settings.folder / ".claude.json"
    config_folder = settings.folder / ".claude" if settings.for_project else settings.folder
    return [
        FileEdit(config_folder / "settings.json", JsonFile, change_hooks_and_permission),
        FileEdit(servers_path, JsonFile, change_servers),
        _plugin_edit(newer_events, settings, config_folder),
    ]


def _plugin_edit(events: Mapping[str, str | None], settings: HostSettings, config_folder: Path) -> FileEdit:
    """The edit that puts the events too new for `settings.json` into a plugin, or removes the plugin if there are none.

    A recent Claude Code loads plugins from the skills folder. An old one does not, so it never sees these events.
    """
    name = "lore-project-hooks" if settings.for_project else "lore-hooks"

    def change_manifest(file: JsonFile) -> None:
        if file.get("name") is None:
            file.set(("name",), name)
        set_hooks(file, settings, events)
        file.finish()
        if file.get("hooks") is None:
            file.remove(("name",))

    return FileEdit(config_folder / "skills" / name / ".claude-plugin/plugin.json", JsonFile, change_manifest)


def _set_listener(file: JsonFile, settings: HostSettings) -> None:
    """Add the listener's entry to a repository's `.mcp.json`, or remove it when unwiring."""
    path = ("mcpServers", f"{SERVER}-remote")
    present = file.get(*path)
    is_ours = file.get(*path, "headers", "Lore-Scope") is not None
    if settings.listener and present != settings.listener:
        if present is not None and not is_ours:
            raise ValueError(f"another program's MCP server is named `{path[1]}` already, and has to be renamed")
        file.container(path[:1], {})
        file.set(path, settings.listener)
        file.changes.append(f"name the listener at {settings.listener['url']}")
    elif is_ours and not settings.wired:
        file.remove(path)
        file.changes.append("remove the listener")


def _set_permission(file: JsonFile, approved: bool) -> None:
    path = ("permissions", "allow")
    allowed = file.container(path, []) if approved else file.get(*path)
    present = isinstance(allowed, list) and _PERMISSION in allowed
    if approved and not present:
        file.set((*path, len(allowed)), _PERMISSION)
        file.note_added((*path, _PERMISSION))
        file.changes.append("allow Lore's tools without asking")
    # Remove the permission only if Lore added it. If the user did, it stays.
    elif not approved and file.disown((*path, _PERMISSION)) and present:
        file.remove((*path, allowed.index(_PERMISSION)))
        file.changes.append("remove the permission for Lore's tools")


def _obstacles(settings: HostSettings, project: Path | None) -> Iterator[DoctorCheck]:
    if has_plugin() and not settings.for_project:
        finding = "Claude Code also has Lore's plugin, so it lists Lore's tools and skills twice."
        yield DoctorCheck("claude", "warning", finding, "Run `claude plugin uninstall lore`.")
    for path in _settings_files(project):
        file = read_leniently(path)
        if file.get("disableAllHooks") is True and settings.hooks != "none":
            finding = f"{path} switches all hooks off."
            yield DoctorCheck("claude", "failure", finding, "Remove `disableAllHooks` from it.")
        denied = file.get("permissions", "deny")
        if isinstance(denied, list) and (f"mcp__{SERVER}" in denied or f"mcp__{SERVER}__*" in denied):
            finding = f"{path} denies Lore's tools."
            yield DoctorCheck("claude", "failure", finding, "Remove that rule from `permissions`.")


def _settings_files(project: Path | None) -> list[Path]:
    project_paths = [project / ".claude/settings.json", project / ".claude/settings.local.json"] if project else []
    return [folder() / "settings.json", *project_paths]


def has_plugin() -> bool:
    """Whether Lore's plugin is enabled in Claude Code."""
    enabled = read_leniently(folder() / "settings.json").get("enabledPlugins")
    return isinstance(enabled, dict) and any(name.startswith("lore@") and on for name, on in enabled.items())


def _why_calls_pass(wirings: list[HostSettings], project: Path | None) -> Fault | None:
    for path in _settings_files(project):
        if read_leniently(path).get("disableAllHooks") is True:
            return Fault(f"{path} switches all hooks off", "Remove `disableAllHooks` from it.")
    # An earlier release wired this event, but not for commands.
    is_hooked = has_plugin() or any(has_hook(edits(settings), "PreToolUse", "Bash") for settings in wirings)
    return None if is_hooked else not_hooked("claude")


WIRING = HostWiring(
    title="Claude Code",
    commands=("claude",),
    folder=folder,
    edits=edits,
    why_calls_pass=_why_calls_pass,
    skills=".claude/skills",
    obstacles=_obstacles,
    installed_copies=installed_copies,
    since=_SINCE,
    baseline=_BASELINE,
)
