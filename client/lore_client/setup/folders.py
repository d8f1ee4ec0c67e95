"""Where each host keeps its history. `init` notes it for the daemon, which may lack the terminal's variables."""

import json
import os
from pathlib import Path

from lore_client import files, launch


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


def recorded(home: str) -> dict[str, str | None]:
    """Each host's folder, or None for one that was uninstalled, and is no longer watched."""
    try:
        saved = json.loads(record_file(home).read_bytes())
        return {host: folder for host, folder in saved.items() if isinstance(folder, str | None)}
    except (OSError, ValueError, AttributeError):
        return {}


def record(home: str, hosts: list[str], *, watched: bool) -> None:
    launch.make_folder(home, "state")
    folders = recorded(home) | {host: str(history_folder(host)) if watched else None for host in hosts}
    files.replace(record_file(home), json.dumps(folders, indent=1).encode())
