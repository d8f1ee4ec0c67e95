"""Which hosts' sessions Lore records. Each host's folder is saved too, since the daemon's environment may differ."""

import os
from pathlib import Path
from typing import NamedTuple

from lore_client.setup.state import read_state, write_state

# Where each host keeps its transcripts: the variable that moves a folder, its default in the user's home, and a
# subfolder of it. This is not with the host's wiring, since the daemon needs it and must not load the rest.
HISTORY_FOLDERS = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude", ""),
    "codex": ("CODEX_HOME", ".codex", ""),
    "cursor": ("", ".cursor", ""),
    "opencode": ("XDG_DATA_HOME", ".local/share", "opencode"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent", ""),
    "gemini": ("GEMINI_CLI_HOME", "", ".gemini"),
    "qwen": ("QWEN_HOME", ".qwen", ""),
    "copilot": ("COPILOT_HOME", ".copilot", ""),
}


class Recording(NamedTuple):
    folder: str
    # If False, only sessions in which Lore's hooks run are recorded, as after `init --project` or with the plugin.
    everything: bool


def history_folder(host: str) -> Path:
    variable, default, subfolder = HISTORY_FOLDERS[host]
    return Path(os.environ.get(variable) or Path.home() / default, subfolder).absolute()


def record_file(home: str) -> Path:
    return Path(home, "state", "hosts.json")


def recorded(home: str) -> dict[str, Recording]:
    entries = read_state(record_file(home))
    try:
        return {host: Recording(str(entry["folder"]), entry["everything"] is True) for host, entry in entries.items()}
    except (TypeError, KeyError):
        return {}


def record(home: str, hosts: list[str], *, everything: bool) -> None:
    _save(home, recorded(home) | {host: Recording(str(history_folder(host)), everything) for host in hosts})


def stop_recording(home: str, hosts: list[str]) -> None:
    if (before := recorded(home)).keys() & hosts:
        _save(home, {host: recording for host, recording in before.items() if host not in hosts})


def _save(home: str, recordings: dict[str, Recording]) -> None:
    write_state(home, record_file(home), {host: recording._asdict() for host, recording in recordings.items()})
