"""Which paths of a checkout git ignores, going by its `.gitignore` files and its `info/exclude`."""

import functools
from pathlib import Path
from typing import Any

from lore_client import files
from lored.model.coverage import is_glob
from lored.system.repositories import Checkout

_MAX_GITIGNORE_BYTES = 1 << 20


class IgnoreRules:
    """Reads each file of rules once, so an instance is for one pass over a checkout."""

    def __init__(self, checkout: Checkout) -> None:
        self._root = Path(checkout.root)
        self._excludes = Path(checkout.common_dir, "info/exclude")
        self._rules_in = functools.cache(_read_rules)
        self._sources_for = functools.cache(self._find_sources)

    def files_above(self, folder: Path) -> set[Path]:
        """The files outside a folder whose rules apply in it. They need not exist."""
        return {self._excludes, *(file for file, _ in self._sources_for(folder.parent))}

    def ignores(self, path: Path, *, is_folder: bool) -> bool:
        """Raises `PermissionError` if a file of rules may not be read."""
        name = f"{path.name}/" if is_folder else path.name
        # The nearest file with a matching rule decides.
        for file, prefix in self._sources_for(path.parent):
            if (rules := self._rules_in(file)) and (verdict := rules.check_file(prefix + name).include) is not None:
                return bool(verdict)
        return False

    def _find_sources(self, folder: Path) -> list[tuple[Path, str]]:
        """The files whose rules may apply in a folder, nearest first, each with the folder's path as it sees it."""
        bases = [base for base in (folder, *folder.parents) if base.is_relative_to(self._root)]
        if not bases:
            return []
        sources = [*((base / ".gitignore", base) for base in bases), (self._excludes, self._root)]
        return [(file, "".join(f"{part}/" for part in folder.relative_to(base).parts)) for file, base in sources]


def _read_rules(file: Path) -> Any:
    import pathspec

    try:
        if file.is_file() and file.stat().st_size <= _MAX_GITIGNORE_BYTES:
            lines = files.decode(file.read_bytes()).text.splitlines()
            return pathspec.GitIgnoreSpec.from_lines(filter(is_glob, lines))
    except PermissionError:
        raise
    except (OSError, ValueError):
        pass
    return None
