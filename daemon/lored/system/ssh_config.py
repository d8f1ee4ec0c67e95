"""Finding the host that an ssh alias stands for. `ssh -G` would tell too, but runs the commands in the user's file."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

_LINE = re.compile(r"^[ \t]*(\w+)[ \t=]+([^#\r\n]+)", re.MULTILINE)
_DEEPEST_INCLUDE = 4


def real_host(alias: str) -> str:
    """Return the first `HostName` in `~/.ssh/config` that applies to an alias, as ssh does, or else the alias."""
    applies = True
    for keyword, values in _settings_in(Path("~/.ssh/config").expanduser(), _DEEPEST_INCLUDE):
        if keyword == "match":
            applies = False
        elif keyword == "host":
            matching = [value for value in values if fnmatch.fnmatchcase(alias, value.lower().removeprefix("!"))]
            applies = bool(matching) and not any(value.startswith("!") for value in matching)
        elif keyword == "hostname" and applies and values:
            return values[0].replace("%h", alias).lower()
    return alias


def _settings_in(path: Path, depth: int) -> Iterator[tuple[str, list[str]]]:
    """Yield each line's keyword and values, following `Include` up to `depth` files deep."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return
    for keyword, rest in _LINE.findall(text):
        values = rest.replace('"', "").split()
        if keyword.lower() != "include":
            yield keyword.lower(), values
        elif depth:
            patterns = (os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(value)) for value in values)
            for included in (name for pattern in patterns for name in sorted(glob.glob(pattern))):
                yield from _settings_in(Path(included), depth - 1)
