"""Which hosts' histories are recorded, and where those are. The daemon may lack the terminal's variables."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from lore_client import files, launch


class Recording(NamedTuple):
    folder: str
    # False for a host that only a project or the plugin wires: just the sessions in which Lore's hooks run.
    everything: bool


def history_folder(host: str) -> Path:
    variable, default, below = {
        "claude": ("CLAUDE_CONFIG_DIR", ".claude", ""),
        "codex": ("CODEX_HOME", ".codex", ""),
        "cursor": ("", ".cursor", ""),
        "opencode": ("XDG_DATA_HOME", ".local/share", "opencode"),
    }[host]
    return Path(os.environ.get(variable) or Path.home() / default, below).absolute()


def record_file(home: str) -> Path:
    return Path(home, "state", "hosts.json")


def recorded(home: str) -> dict[str, Recording]:
    try:
        saved = json.loads(record_file(home).read_bytes())
        return {host: Recording(str(its["folder"]), its["everything"] is True) for host, its in saved.items()}
    except (OSError, ValueError, AttributeError, TypeError, KeyError):
        return {}


def record(home: str, hosts: list[str], *, everything: bool) -> None:
    _save(home, recorded(home) | {host: Recording(str(history_folder(host)), everything) for host in hosts})


def stop_recording(home: str, hosts: list[str]) -> None:
    if (before := recorded(home)).keys() & hosts:
        _save(home, {host: its for host, its in before.items() if host not in hosts})


def _save(home: str, recordings: dict[str, Recording]) -> None:
    launch.make_folder(home, "state")
    text = json.dumps({host: its._asdict() for host, its in recordings.items()}, indent=1)
    files.replace(record_file(home), text.encode())
