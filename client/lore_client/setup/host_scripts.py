"""Lore's script for a host that runs no hook commands, and loads JavaScript into its own process instead."""

import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

from lore_client import native, transport
from lore_client.setup.edits import FileEdit
from lore_client.setup.host_files import OwnFile
from lore_client.setup.host_settings import HostSettings

# The line of a host's script that `ask_lore.js` replaces, so that the host gets a single file.
_SHARED_PART = "// __ASK_LORE__\n"


def script_edit(path: Path, settings: HostSettings, events: Sequence[str], what: str) -> FileEdit:
    """The edit that writes or removes a host's script. `what` names the script in messages."""

    def change(file: OwnFile) -> None:
        removed_by_hand = not file.text and any(note[:1] == ["digest"] for note in file.added)
        if not removed_by_hand or not settings.wired or settings.hooks_chosen:
            file.put(_script(settings, events), what)

    return FileEdit(path, OwnFile, change)


def asks_before_calls(path: Path) -> bool:
    """Whether the script at a path lets Lore stop a call."""
    with contextlib.suppress(OSError, ValueError):
        return bool(re.search("const EVENTS = .*PreToolUse", path.read_text(encoding="utf-8")))
    return False


def _script(settings: HostSettings, events: Sequence[str]) -> str:
    if not (wanted_events := list(filter(settings.wants_hook, events))):
        return ""
    # The script connects directly only to a socket in the home. If the home's path is too long, the socket is in /tmp,
    # and the script has to go through the hook command, which checks who owns the socket's folder.
    socket = native.address(settings.home)
    direct = settings.avoids_processes and socket.startswith(settings.home)
    values = {
        "HOST": settings.host,
        "EVENTS": wanted_events,
        "HOOK": settings.hook_argv,
        "SOCKET": socket if direct else "",
        "VARIABLES": transport.CALLER_VARIABLES,
    }
    shared_part = re.sub(r'"__([A-Z]+)__"', lambda match: json.dumps(values[match[1]]), _source("ask_lore.js"))
    return _source(f"{settings.host}.js").replace(_SHARED_PART, shared_part)


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
