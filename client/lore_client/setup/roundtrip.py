"""Running the commands that a host's settings hold, as the host would, and seeing that this home's daemon answers."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lore_client.setup.checkup import Check, installed_commands
from lore_client.setup.wishes import Wish

# About as little as Codex passes on.
_PASSED = ("HOME", "PATH", "LANG", "SYSTEMROOT", "USERPROFILE", "LOCALAPPDATA", "COMSPEC")
# A repository's settings cannot name the home.
_LOCATING = ("LORED_HOME", "XDG_DATA_HOME")
_SECONDS = 30
_FRAMES = [
    {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "doctor"}}},
]


def round_trips(wish: Wish) -> Iterator[Check]:
    """Nothing is written."""
    installed = installed_commands(wish)
    remedy = f"Run `lorectl init --host {wish.host}{' --project' * wish.for_project}`, and see `lorectl logs`."
    for name, command, attempt in (("hook", installed.hook, _try_hook), ("MCP server", installed.server, _try_server)):
        if command:
            try:
                fault = attempt(wish, command)
            except (OSError, subprocess.TimeoutExpired) as error:
                fault = getattr(error, "strerror", None) or "it did not finish"
            if fault:
                yield Check(wish.host, "failure", f"The installed {name} does not work: {fault}.", remedy)
            else:
                yield Check(wish.host, "ok", f"The installed {name} gets its answer from the daemon.")


def _try_hook(wish: Wish, command: str | list[str]) -> str | None:
    probe, event = os.urandom(8).hex(), "sessionStart" if wish.host == "cursor" else "SessionStart"
    done = _run(wish, command, json.dumps({"hook_event_name": event, "lore_probe": probe}))
    if probe not in done.stdout:
        return _last_line(done.stderr) or "it printed no answer"
    return None if json.dumps(f"{probe} {wish.home}", ensure_ascii=False) in done.stdout else "it uses another home"


def _try_server(wish: Wish, command: str | list[str]) -> str | None:
    done = _run(wish, command, "".join(f"{json.dumps(frame)}\n" for frame in _FRAMES))
    try:
        reply = json.loads(_last_line(done.stdout))
        if "error" in reply:
            return str(reply["error"]["message"]).rstrip(".")
        return str(reply["result"]["content"][0]["text"]).rstrip(".") if reply["result"]["isError"] else None
    except (ValueError, LookupError, TypeError):
        return _last_line(done.stderr) or "it did not answer a call to `recall`"


def _run(wish: Wish, command: str | list[str], stdin: str) -> "subprocess.CompletedProcess[str]":
    names = _PASSED + _LOCATING * wish.for_project
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd=Path.home(),
        env={name: os.environ[name] for name in names if name in os.environ},
        timeout=_SECONDS,
    )


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
