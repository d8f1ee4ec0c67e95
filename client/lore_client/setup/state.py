"""The JSON files in the home's `state/` folder, in which set-up records what it has done."""

import json
from pathlib import Path
from typing import Any

from lore_client import files, launch


def read_state(path: Path) -> dict[str, Any]:
    """A state file's content, which is empty if the file is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_state(home: str, path: Path, content: dict[str, Any]) -> None:
    launch.make_folder(home, "state")
    files.replace(path, json.dumps(content, indent=1).encode())
