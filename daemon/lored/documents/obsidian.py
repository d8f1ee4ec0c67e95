"""Finding the folders in which an Obsidian vault keeps its templates, which are forms to fill in and not knowledge."""

import os
from pathlib import Path

from lore_client import files
from lored.model.decoding import decode_json
from lored.model.errors import Invalid

SETTINGS_FOLDER = ".obsidian"
# The files in which the Templates and Templater plugins keep their settings, each with the field that names a folder.
_TEMPLATE_SETTINGS = {"templates.json": "folder", "plugins/templater-obsidian/data.json": "templates_folder"}
_MAX_SETTINGS_BYTES = 1 << 20


class Templates:
    """Tells templates from notes. Each vault's settings are read once, so an instance serves for one listing."""

    def __init__(self) -> None:
        # The settings files of the vaults that have been met, whether or not those files exist.
        self.settings_files: set[Path] = set()
        self._named_by: dict[Path, list[Path]] = {}

    def hold(self, path: Path) -> bool:
        """Whether a path is, or is inside, the template folder of a vault above it."""
        return any(path.is_relative_to(folder) for vault in path.parents for folder in self._folders_of(vault))

    def _folders_of(self, vault: Path) -> list[Path]:
        if vault not in self._named_by:
            self._named_by[vault] = []
            if os.path.isdir(vault / SETTINGS_FOLDER):
                for name, field in _TEMPLATE_SETTINGS.items():
                    self.settings_files.add(file := vault / SETTINGS_FOLDER / name)
                    # An unset folder is empty or `/`, which must not make a template of every note.
                    if (folder := vault / _read_setting(file, field).strip("/")) != vault:
                        self._named_by[vault].append(folder)
        return self._named_by[vault]


def _read_setting(file: Path, field: str) -> str:
    """A text from a plugin's settings, or an empty one if they are missing or damaged."""
    try:
        if not file.is_file() or file.stat().st_size > _MAX_SETTINGS_BYTES:
            return ""
        settings = decode_json(files.decode(file.read_bytes()).text.encode())
    except (OSError, ValueError, Invalid):
        return ""
    value = settings.get(field) if isinstance(settings, dict) else None
    return value.strip().replace("\\", "/") if isinstance(value, str) else ""
