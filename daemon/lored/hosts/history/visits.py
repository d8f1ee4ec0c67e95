"""Finds the paths that a tool call enters or reads, so that work in a folder where Lore is off is not recorded."""

import os
import re
from collections.abc import Iterator

from lored.hosts.events import text_in
from lored.hosts.files import FILE_FIELDS, PATCHED_FILE
from lored.model.limits import is_path

_PATH_FIELDS = (*FILE_FIELDS, "target_directory", "path")
# A shell's word is made of quoted and bare pieces, with nothing between them.
_WORD = re.compile(r"""(?:"[^"\n]*+"|'[^'\n]*+'|\\ |[^\s"'`;&|<>()=])++""")
_QUOTING = re.compile(r"""["']|\\(?= )""")
_HOME = re.compile(r"\A(?:\$HOME\b|\$\{HOME\})")
_BEFORE_A_FOLDER = ("cd", "pushd", "-C", "Set-Location")
_COMMAND_CHARACTERS = 200_000


def paths_in(tool_input: object, cwd: str | None) -> tuple[str, ...]:
    """Return every path but `cwd` that a call may refer to. A word mistaken for a path is harmless here."""
    folder = os.path.join(cwd or "", text_in(tool_input, "workdir") or text_in(tool_input, "working_directory") or "")
    names = [name for field in _PATH_FIELDS if (name := text_in(tool_input, field))]
    names += PATCHED_FILE.findall(text_in(tool_input, "patchText") or "")
    command = (text_in(tool_input, "command") or "")[:_COMMAND_CHARACTERS]
    candidates = [folder, *(_joined(folder, name) for name in names), *_paths_in_command(command, folder)]
    paths = (os.path.normpath(path) for path in candidates if os.path.isabs(path) and is_path(path))
    return tuple(path for path in dict.fromkeys(paths) if path != cwd)


def _paths_in_command(command: str, start: str) -> Iterator[str]:
    folder, expects_folder = start, False
    for raw_word in _WORD.findall(command):
        word = _QUOTING.sub("", raw_word)
        if expects_folder and word.startswith("-"):
            continue
        if expects_folder:
            folder = _joined(folder, word)
            yield folder
        # Once the command has changed folder, a word without a slash counts too, if it names a subfolder there.
        elif os.sep in word or "/" in word or (folder != start and os.path.isdir(_joined(folder, word))):
            yield _joined(folder, word)
        # A quoted word with spaces may be a command for another shell, as in `bash -c "cd x"`.
        if " " in word and raw_word[0] in "\"'":
            yield from _paths_in_command(raw_word[1:-1], folder)
        expects_folder = word in _BEFORE_A_FOLDER


def _joined(folder: str, word: str) -> str:
    word = _HOME.sub("~", word)
    return os.path.join(folder, os.path.expanduser(word) if word.startswith("~/") or word == "~" else word)


def folder_of(path: str, cwd: str | None) -> str:
    """Return the folder whose settings decide whether Lore is off for a path: its nearest existing folder.

    Outside `cwd`, the first missing part of the path is kept, as it may be a folder that was deleted since. Below
    `cwd`, a missing part is taken to be a word that only looked like a path.
    """
    is_below = cwd is not None and path.startswith(cwd + os.sep)
    while path != cwd and not os.path.isdir(path) and (parent := os.path.dirname(path)) != path:
        if not is_below and os.path.isdir(parent) and not os.path.lexists(path):
            break
        path = parent
    return path
