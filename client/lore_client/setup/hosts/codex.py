"""Codex: hooks in `hooks.json`, and the MCP server in `config.toml`."""

import contextlib
import hashlib
import json
import os
import re
import sys
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from lore_client import files, transport
from lore_client.setup.edits import FileEdit, UnusableFile
from lore_client.setup.entries import SERVER, TOOL_HOOK, has_hook, not_hooked, our_handlers, server_entry, set_hooks
from lore_client.setup.host_files import JsonFile, TomlFile
from lore_client.setup.host_settings import HOME_VARIABLES, HostSettings
from lore_client.setup.host_wiring import DoctorCheck, Fault, HostWiring
from lore_client.setup.jsontext import value_at
from lore_client.setup.versions import HostCopy, Version, editor_extensions, probe_versions, programs_named, release

# Up to 0.147, Codex ignores all of `hooks.json` if a hook calls an MCP tool. 0.148 never makes the call, and 0.149
# reportedly skips some calls. Events and server settings need no entry here, since Codex ignores unknown ones.
_SINCE: Mapping[str, Version] = {TOOL_HOOK: release("0.150.0")}
_HOW_TO_TRUST = "Codex skips a hook until you approve it: start `codex`, and trust Lore's when asked, or under /hooks."

_EVENTS = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "Bash|apply_patch",
    "PostToolUse": "Bash|apply_patch",
    "Stop": None,
    "SessionEnd": None,
}
# These events are frequent, so their hooks send these fields to the MCP server, and start no process.
# Codex skips a hook that names a field which the payload lacks.
_COMMON = ("hook_event_name", "session_id", "transcript_path", "cwd")
_OF_A_CALL = (*_COMMON, "tool_name", "tool_use_id", "tool_input")
_INPUTS = {
    "UserPromptSubmit": (*_COMMON, "prompt"),
    "PreToolUse": _OF_A_CALL,
    "PostToolUse": (*_OF_A_CALL, "tool_response"),
}
_APPROVAL = "default_tools_approval_mode"
# Codex ignores a matcher on these events.
_WITHOUT_MATCHER = ("UserPromptSubmit", "Stop")
# Codex's own defaults for a handler's fields, which `_hash` needs.
_DEFAULT_TIMEOUT = 600
_DEFAULT_CONTEXT_LIMIT = 2500

# A `modified` hook was trusted once, and has changed since.
Trust = Literal["trusted", "untrusted", "modified", "disabled"]


def folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()


def installed_copies() -> list[HostCopy]:
    programs = programs_named("codex")
    for extension in editor_extensions("openai.chatgpt"):
        # On Windows the extension also carries a program for Linux, which cannot be run.
        programs += sorted(extension.glob("bin/*/codex.exe" if sys.platform == "win32" else "bin/*/codex"))
    for applications in (Path("/Applications"), Path.home() / "Applications"):
        programs.append(applications / "Codex.app/Contents/Resources/codex")
    return probe_versions(programs, "CODEX_HOME")


def edits(settings: HostSettings) -> list[FileEdit]:
    def change_config(file: TomlFile) -> None:
        program, *arguments = settings.mcp_argv
        present = file.table("mcp_servers", SERVER)
        forwarded = (present or {}).get("env_vars", [])
        if not isinstance(forwarded, list):
            raise ValueError(f"`mcp_servers.{SERVER}.env_vars` should be a list")
        # Codex passes an MCP server only the variables that `env_vars` names.
        needed = transport.CALLER_VARIABLES + HOME_VARIABLES if settings.for_project else transport.CALLER_VARIABLES
        missing = [name for name in needed if name not in forwarded]
        fields: dict[str, Any] = {"command": program, "args": arguments, "env_vars": forwarded + missing}
        if settings.approve:
            fields[_APPROVAL] = "approve"
        elif settings.approve is False and value_at(present, _APPROVAL) != "writes":
            # By default Codex asks only about destructive tools and those that reach outside, and Lore has none.
            fields[_APPROVAL] = "prompt"
        if (wanted := server_entry(file, present, fields if settings.wired else None)) != present:
            file.set_table("mcp_servers", SERVER, wanted)

    inputs = _INPUTS if settings.version >= _SINCE[TOOL_HOOK] else {}
    config_folder = settings.folder / ".codex" if settings.for_project else settings.folder
    return [
        FileEdit(config_folder / "hooks.json", JsonFile, lambda file: set_hooks(file, settings, _EVENTS, inputs)),
        FileEdit(config_folder / "config.toml", TomlFile, change_config),
    ]


def trust_of_hooks(folder: Path, project: Path | None = None) -> dict[str, Trust]:
    """For each event that has a hook of Lore's, whether the user has approved it. Codex runs only `trusted` hooks.

    `folder` is the user's Codex folder. With `project`, check that repository's hooks. `folder` has their approval too.
    Raises UnusableFile if a file cannot be parsed.
    """
    # Codex resolves symbolic links in the path in CODEX_HOME, but not in the path of its default folder.
    user_folder = folder.resolve() if os.environ.get("CODEX_HOME") else folder
    hooks_path = (project / ".codex" if project else user_folder) / "hooks.json"
    hooks = _parse(hooks_path, lambda text: JsonFile(text, []))
    config = _parse(folder / "config.toml", tomllib.loads)
    trust_by_event: dict[str, Trust] = {}
    for event, paths in our_handlers(hooks).items():
        label = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
        for path in paths:
            state = value_at(config, "hooks", "state", f"{hooks_path}:{label}:{path[2]}:{path[-1]}")
            matcher = None if event in _WITHOUT_MATCHER else hooks.get(*path[:3], "matcher")
            trust: Trust
            if value_at(config, "features", "hooks") is False or value_at(state, "enabled") is False:
                trust = "disabled"
            elif value_at(state, "trusted_hash") is None:
                trust = "untrusted"
            else:
                trust = "trusted" if state["trusted_hash"] == _hash(label, matcher, hooks.get(*path)) else "modified"
            if trust_by_event.get(event) != "trusted":
                trust_by_event[event] = trust
    return trust_by_event


def _hash(event: str, matcher: str | None, handler: dict[str, Any]) -> str:
    """The hash by which Codex records trust in a handler: a digest of its canonical JSON, with defaults filled in."""
    command = handler.get("commandWindows") if sys.platform == "win32" else None
    limit = handler.get("additionalContextLimit")
    fields = {
        "type": "command",
        "command": command or handler.get("command"),
        "timeout": _DEFAULT_TIMEOUT if handler.get("timeout") is None else handler["timeout"] or 1,
        "async": handler.get("async", False),
        "statusMessage": handler.get("statusMessage"),
        "additionalContextLimit": None if limit == _DEFAULT_CONTEXT_LIMIT or event == "stop" else limit,
    }
    if handler.get("type") == TOOL_HOOK:
        tool_call = {name: handler.get(name) for name in ("type", "server", "tool", "input")}
        fields = tool_call | {name: fields[name] for name in ("timeout", "statusMessage")}
    identity = _without_none({"event_name": event, "matcher": matcher, "hooks": [_without_none(fields)]})
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(canonical.encode(errors='replace')).hexdigest()}"


def _without_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _parse(path: Path, parser: Callable[[str], Any]) -> Any:
    try:
        return parser(files.decode(path.read_bytes()).text if path.exists() else "")
    except (ValueError, OSError) as error:
        raise UnusableFile(f"{path} cannot be read: {error}.") from None


def _trust_in(settings: HostSettings) -> dict[str, Trust]:
    return trust_of_hooks(folder(), settings.folder) if settings.for_project else trust_of_hooks(settings.folder)


def _obstacles(settings: HostSettings, _project: Path | None) -> Iterator[DoctorCheck]:
    if blocked := {event: state for event, state in _trust_in(settings).items() if state != "trusted"}:
        finding = f"Lore's hook does not run on {', '.join(blocked)} ({' or '.join(sorted(set(blocked.values())))})."
        yield DoctorCheck("codex", "failure", finding, _HOW_TO_TRUST)


def _why_calls_pass(wirings: list[HostSettings], _project: Path | None) -> Fault | None:
    hooked = [settings for settings in wirings if has_hook(edits(settings), "PreToolUse", "Bash")]
    for settings in hooked:
        with contextlib.suppress(UnusableFile):
            if _trust_in(settings).get("PreToolUse") == "trusted":
                return None
    return Fault("Lore's hook before a call is not trusted", _HOW_TO_TRUST) if hooked else not_hooked("codex")


WIRING = HostWiring(
    title="Codex",
    commands=("codex",),
    folder=folder,
    edits=edits,
    why_calls_pass=_why_calls_pass,
    obstacles=_obstacles,
    installed_copies=installed_copies,
    since=_SINCE,
)
