"""`doctor --deep`: running a host's installed commands as the host would, to check that this home's daemon answers."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lore_client.setup.checkup import DoctorCheck, installed_commands
from lore_client.setup.host_settings import HOME_VARIABLES, HostSettings

# The only variables that the commands are given. Codex passes on about as few.
_PASSED_VARIABLES = ("HOME", "PATH", "LANG", "SYSTEMROOT", "USERPROFILE", "LOCALAPPDATA", "COMSPEC")
_TIMEOUT_SECONDS = 30
_FRAMES = [
    {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "doctor"}}},
]


def round_trips(settings: HostSettings) -> Iterator[DoctorCheck]:
    """Run a host's installed hook and MCP server, and yield a check for each. Neither stores anything."""
    installed = installed_commands(settings)
    remedy = f"Run `{settings.init_command}`, and see `lorectl logs`."
    for name, command, attempt in (("hook", installed.hook, _try_hook), ("MCP server", installed.server, _try_server)):
        if command:
            try:
                fault = attempt(settings, command)
            except (OSError, subprocess.TimeoutExpired) as error:
                fault = getattr(error, "strerror", None) or "it did not finish"
            if fault:
                yield DoctorCheck(settings.host, "failure", f"The installed {name} does not work: {fault}.", remedy)
            else:
                yield DoctorCheck(settings.host, "ok", f"The installed {name} gets its answer from the daemon.")


def _try_hook(settings: HostSettings, command: str | list[str]) -> str | None:
    """Return what is wrong with the hook, or None. The daemon answers a `lore_probe` by echoing it with its home."""
    probe = os.urandom(8).hex()
    event = "sessionStart" if settings.host == "cursor" else "SessionStart"
    process = _run(settings, command, json.dumps({"hook_event_name": event, "lore_probe": probe}))
    if probe not in process.stdout:
        return _last_line(process.stderr) or "it printed no answer"
    expected = json.dumps(f"{probe} {settings.home}", ensure_ascii=False)
    return None if expected in process.stdout else "it uses another home"


def _try_server(settings: HostSettings, command: str | list[str]) -> str | None:
    process = _run(settings, command, "".join(f"{json.dumps(frame)}\n" for frame in _FRAMES))
    try:
        reply = json.loads(_last_line(process.stdout))
        if "error" in reply:
            return str(reply["error"]["message"]).rstrip(".")
        return str(reply["result"]["content"][0]["text"]).rstrip(".") if reply["result"]["isError"] else None
    except (ValueError, LookupError, TypeError):
        return _last_line(process.stderr) or "it did not answer a call to `recall`"


def _run(settings: HostSettings, command: str | list[str], stdin: str) -> "subprocess.CompletedProcess[str]":
    names = _PASSED_VARIABLES + HOME_VARIABLES if settings.for_project else _PASSED_VARIABLES
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd=Path.home(),
        env={name: os.environ[name] for name in names if name in os.environ},
        timeout=_TIMEOUT_SECONDS,
    )


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
