"""Lore's entries in a host's settings: its hooks, its MCP server, and its skills."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lore_client import transport
from lore_client.setup.edits import FileEdit
from lore_client.setup.host_files import HostFile, JsonFile, OwnFile, read_leniently
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.host_wiring import Fault
from lore_client.setup.jsontext import JsonPath

SERVER = "lore"
_SKILLS = Path(__file__).with_name("plugin") / "skills"
# How long the host waits for a hook. The hook keeps a far shorter deadline of its own.
_TIMEOUT_SECONDS = 5
# Codex allows no more than this at a session's end.
_END_TIMEOUT_SECONDS = 3
# The `type` of a hook that calls an MCP server's tool instead of running a command.
TOOL_HOOK = "mcp_tool"

# A handler is one hook's entry in a host's settings. These fields say what it runs; Lore replaces only these.
_ACTION_FIELDS = ("type", "command", "args", "server", "tool", "input")
_OUR_HOOK = re.compile(r"from lore_client\.hook import|(?:^|[/\\\s'\"])lore-hook(?:\.exe)?['\"]? ")
_OUR_SERVER = re.compile(r"from lore_client\.mcp import|(?:^|[/\\\s'\"])lore-mcp\b")


def set_hooks(
    file: JsonFile,
    settings: HostSettings,
    matchers: Mapping[str, str | None],
    inputs: Mapping[str, Sequence[str]] = {},
    *,
    grouped: bool = True,
    ticks_per_second: int = 1,
    own_fields: Mapping[str, str] = {},
) -> None:
    """Leave exactly one of Lore's handlers on each wanted event, and none elsewhere.

    `matchers` maps each event that the host supports to a pattern of tool names, or None. The hook for an event in
    `inputs` calls Lore's MCP server with those fields of its payload. `grouped` is for Claude Code and Codex, which
    nest handlers in groups. Cursor lists them directly. `ticks_per_second` is 1000 for timeouts in milliseconds.
    `own_fields` add to a handler's fields, or replace them.
    """
    changed_events: dict[str, list[str]] = {"add": [], "update": [], "remove": []}
    wired_before = [str(note[1]) for note in file.added if note[:1] == ["wired"]]
    for event in dict.fromkeys([*matchers, *wired_before, *our_handlers(file)]):
        paths = our_handlers(file)[event]
        handler = _handler(settings, inputs.get(event), grouped) | dict(own_fields)
        if event in matchers and settings.wants_hook(event):
            removed_by_hand = not paths and event in wired_before
            if removed_by_hand and not settings.hooks_chosen:
                continue
            timeout = ticks_per_second * (_END_TIMEOUT_SECONDS if event == "SessionEnd" else _TIMEOUT_SECONDS)
            if _put_handler(file, event, matchers[event], handler, grouped, timeout):
                changed_events["update" if paths else "add"].append(event)
            file.note_added(("wired", event))
            continue
        file.disown(("wired", event))
        if paths:
            _remove_handlers(file, paths)
            changed_events["remove"].append(event)
            if settings.wired and event not in matchers and file.get("hooks", event) == []:
                # A host rejects the name of an event that it does not know, even with no hooks under it.
                file.remove(("hooks", event))
                file.disown(("hooks", event))
    file.changes += [f"{verb} Lore's hook on {', '.join(events)}" for verb, events in changed_events.items() if events]


def set_listed_hooks(
    file: JsonFile, settings: HostSettings, matchers: Mapping[str, str | None], own_fields: Mapping[str, str] = {}
) -> None:
    """Like `set_hooks`, for a file that has a `version` and lists its handlers directly, as Cursor's and Copilot's."""
    if settings.wants_hook("SessionStart") and file.get("version") is None:
        file.set(("version",), 1)
        file.note_added(("version",))
    set_hooks(file, settings, matchers, grouped=False, own_fields=own_fields)
    file.finish()
    if file.get("hooks") is None and file.disown(("version",)) and file.get("version") is not None:
        file.remove(("version",))


def _put_handler(
    file: JsonFile, event: str, matcher: str | None, handler: dict[str, Any], grouped: bool, timeout: int
) -> bool:
    """Make this the only handler of Lore's on an event, and return whether the file changed."""
    paths = our_handlers(file)[event]
    # An existing handler is updated in place, since Codex records the user's approval of a hook by its position.
    reusable = next((path for path in paths if file.get(*path[:3], "matcher") == matcher), None)
    _remove_handlers(file, [path for path in paths if path != reusable])
    with_timeout = handler | {"timeout": timeout}
    if reusable is None:
        entry = {"matcher": matcher} if matcher else {}
        position = len(file.container(("hooks", event), []))
        file.set(("hooks", event, position), entry | ({"hooks": [with_timeout]} if grouped else with_timeout))
        return True
    path = our_handlers(file)[event][0]  # The removals may have moved the handler.
    if all(file.get(*path, name) == value for name, value in handler.items()):
        return len(paths) > 1
    # What the user has added or changed, such as a longer timeout, is kept.
    user_fields = {name: value for name, value in file.get(*path).items() if name not in _ACTION_FIELDS}
    file.set(path, with_timeout | user_fields | handler)
    return True


def _remove_handlers(file: JsonFile, paths: list[JsonPath]) -> None:
    """Remove handlers, and each group that this would leave empty."""
    for path in reversed(paths):
        group = file.get(*path[:3], "hooks")
        file.remove(path if group and len(group) > 1 else path[:3])


def _handler(settings: HostSettings, fields: Sequence[str] | None, grouped: bool) -> dict[str, Any]:
    if fields and settings.avoids_processes:
        placeholders = {field.rpartition(".")[2]: f"${{{field}}}" for field in fields}
        return {"type": TOOL_HOOK, "server": SERVER, "tool": transport.HOOK_TOOL, "input": placeholders}
    return ({"type": "command"} if grouped else {}) | {"command": settings.hook_command}


def our_handlers(file: JsonFile) -> defaultdict[str, list[JsonPath]]:
    """The paths of Lore's handlers by event: `("hooks", event, i)`, or `("hooks", event, i, "hooks", j)` in a group."""
    handlers: defaultdict[str, list[JsonPath]] = defaultdict(list)
    events = file.get("hooks")
    for event, entries in events.items() if isinstance(events, dict) else ():
        for number in range(len(entries) if isinstance(entries, list) else 0):
            entry = ("hooks", event, number)
            group = file.get(*entry, "hooks")
            paths = [(*entry, "hooks", index) for index in range(len(group))] if isinstance(group, list) else [entry]
            for path in paths:
                calls_our_tool = (file.get(*path, "server"), file.get(*path, "tool")) == (SERVER, transport.HOOK_TOOL)
                if calls_our_tool or _OUR_HOOK.search(str(file.get(*path, "command"))):
                    handlers[event].append(path)
    return handlers


def has_hook(edits: list[FileEdit], event: str, tool: str) -> bool:
    """Whether the file of hooks, which is that of the first edit, has one of Lore's on an event for calls of a tool."""
    file = read_leniently(edits[0].path)
    return any(tool in str(file.get(*place[:3], "matcher") or tool) for place in our_handlers(file)[event])


def not_hooked(host: str) -> Fault:
    return Fault("Lore's hook before a call is not wired", f"Run `lorectl init --host {host} --hooks all`.")


def server_entry(file: HostFile, present: Any, fields: dict[str, Any] | None) -> Any:
    """Return what the MCP server's `present` entry should become, and note any change. `fields=None` removes Lore's."""
    is_ours = isinstance(present, dict) and names_our_server(f"{present.get('command')} {present.get('args')}")
    if present is not None and not is_ours:
        if fields is None:
            return present
        raise ValueError(f"another program's MCP server is named `{SERVER}` already, and has to be renamed")
    wanted = None
    if fields is not None:
        # What the user has added, such as `--ns` or an environment, is kept.
        before = present or {}
        argv_field = "args" if "args" in fields else "command"
        wanted = before | fields | {argv_field: fields[argv_field] + _user_options(before.get(argv_field))}
        wanted = {name: value for name, value in wanted.items() if value is not None}
    if wanted != present:
        file.note_change("Lore's MCP server", present, wanted)
    return wanted


def names_our_server(text: str) -> bool:
    return bool(_OUR_SERVER.search(text))


def set_server(file: JsonFile, group: str, fields: dict[str, Any] | None) -> None:
    present = file.get(group, SERVER)
    wanted = server_entry(file, present, fields)
    if wanted is None and present is not None:
        file.remove((group, SERVER))
    elif wanted != present:
        file.container((group,), {})
        file.set((group, SERVER), wanted)


def _user_options(arguments: object) -> list[str]:
    """The `--ns` and `--tools` options that the user has added to the server's arguments."""
    words = [str(argument) for argument in arguments] if isinstance(arguments, list) else []
    options = []
    for position, word in enumerate(words):
        if word.partition("=")[0] in ("--ns", "--tools"):
            options += words[position : position + (1 if "=" in word else 2)]
    return options


def skill_edits(folder: Path, *, wired: bool) -> list[FileEdit]:
    return [
        FileEdit(
            folder / source.parent.name / source.name,
            OwnFile,
            functools.partial(OwnFile.put, text=source.read_text(encoding="utf-8") if wired else "", what="the skill"),
        )
        for source in sorted(_SKILLS.glob("*/SKILL.md"))
    ]
