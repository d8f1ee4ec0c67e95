"""Finds a project's folder from its slug: the folder's path, with separators and punctuation turned to hyphens."""

import contextlib
import os
from collections.abc import Callable


def folder_named(slug: str, slug_of: Callable[[str], str]) -> str | None:
    """Search the disk for the only folder that has this slug. Return None if there is none, or several.

    `a/b` and `a-b` have the same slug, and guessing could record a session from a folder in which Lore is off.
    """
    slug = slug.lower()
    matches = []
    drive = f"{slug[:1].upper()}:\\"
    pending = [drive if os.path.isabs(drive) else os.sep]
    while pending:
        folder = pending.pop()
        if slug_of(folder).lower() == slug:
            matches.append(folder)
            continue
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            for item in listing:
                leads_to_slug = f"{slug}-".startswith(f"{slug_of(item.path).lower()}-")
                if leads_to_slug and item.is_dir(follow_symlinks=False):
                    pending.append(item.path)
    return matches[0] if len(matches) == 1 else None
