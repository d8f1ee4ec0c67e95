"""Cursor: hooks in `hooks.json`, and the MCP server in `mcp.json`."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from lore_client.setup.edits import FileEdit
from lore_client.setup.entries import set_listed_hooks, set_server
from lore_client.setup.host_files import JsonWithComments
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import Fault, HostWiring
from lore_client.setup.versions import HostCopy, Version, programs_named, release, version_in

_BASELINE = release("2.4.0")
# Cursor ignores all of `hooks.json` if the file names an event that it does not know.
_SINCE: Mapping[str, Version] = dict.fromkeys(
    ("sessionStart", "postToolUse", "postToolUseFailure", "preCompact", "sessionEnd"), _BASELINE
)

_EVENTS = (
    "sessionStart",
    "beforeSubmitPrompt",
    "postToolUse",
    "postToolUseFailure",
    "preCompact",
    "stop",
    "sessionEnd",
)


def folder() -> Path:
    return Path.home() / ".cursor"


def installed_copies() -> list[HostCopy]:
    """Find each copy of Cursor, and read its version from `package.json`, since running `cursor` may open a window."""
    apps = [Path(root, "Applications/Cursor.app/Contents/Resources/app") for root in ("/", Path.home())]
    for program in programs_named("cursor"):
        # The command is in a folder `bin`, which is either in the app's folder or beside `resources`.
        above_bin = program.resolve().parent.parent
        apps += [above_bin, above_bin / "resources/app"]
    copies = []
    for app in dict.fromkeys(apps):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            package = json.loads((app / "package.json").read_bytes())
            if str(package["name"]).lower() == "cursor":
                copies.append(HostCopy(app, version_in(package["version"])))
    return copies


def edits(settings: HostSettings) -> list[FileEdit]:
    events = dict.fromkeys(event for event in _EVENTS if settings.version >= _SINCE.get(event, ()))

    # Cursor may start the server in the user's home folder, so the workspace is passed to it.
    program, *arguments = [*settings.mcp_argv, "--cwd", "${workspaceFolder}"]
    server = {"command": program, "args": arguments} if settings.wired else None
    config_folder = settings.folder / ".cursor" if settings.for_project else settings.folder
    return [
        FileEdit(config_folder / "hooks.json", JsonWithComments, lambda file: set_listed_hooks(file, settings, events)),
        FileEdit(config_folder / "mcp.json", JsonWithComments, lambda file: set_server(file, "mcpServers", server)),
    ]


def _why_calls_pass(_wirings: list[HostSettings], _project: Path | None) -> Fault:
    return Fault(
        "Lore has no hook there that can stop a call", "It is still sent the rules. Use Cursor's own deny list."
    )


WIRING = HostWiring(
    title="Cursor",
    commands=("cursor", "cursor-agent"),
    folder=folder,
    edits=edits,
    why_calls_pass=_why_calls_pass,
    start_event="sessionStart",
    first_steps=("Cursor asks before it first runs one of Lore's tools. Add them to its allowlist there.",),
    installed_copies=installed_copies,
    since=_SINCE,
    baseline=_BASELINE,
)
