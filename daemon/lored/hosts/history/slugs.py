"""Finding the folder that a host has named a project after, with its separators and punctuation turned to hyphens."""

import contextlib
import os
from collections.abc import Callable


def folder_named(slug: str, slug_of: Callable[[str], str]) -> str | None:
    """None unless exactly one folder fits: `a/b` and `a-b` have the same slug, and one of them may be excluded."""
    slug, found = slug.lower(), []
    drive = f"{slug[:1].upper()}:\\"
    waiting = [drive if os.path.isabs(drive) else os.sep]
    while waiting:
        folder = waiting.pop()
        if slug_of(folder).lower() == slug:
            found.append(folder)
            continue
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            for item in listing:
                fits = f"{slug}-".startswith(f"{slug_of(item.path).lower()}-")
                if fits and item.is_dir(follow_symlinks=False):
                    waiting.append(item.path)
    return found[0] if len(found) == 1 else None
