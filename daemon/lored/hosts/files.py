"""The files that a tool's call reads or edits."""

import glob
import itertools
import os
import re
import shlex
from collections.abc import Iterator

from lored.hosts.events import text_in
from lored.model.activity.shell import HERE_DOCUMENT
from lored.model.limits import is_path

_FIELDS = ("file_path", "filePath", "notebook_path", "target_file")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_READERS = frozenset("cat bat head tail sed awk nl less more grep rg tee diff jq perl type get-content".split())
_SHELLS = ("sh", "bash", "zsh")
_BEFORE_A_PROGRAM = ("do", "then", "else", "if", "{", "!", "time", "env", "sudo", "command")
_WORTH_PARSING = re.compile(rf"\b(?:{'|'.join(_READERS)})\b|>", re.IGNORECASE)
_COMMAND_CHARACTERS = 1_000
_MOST = 20


def files_in(tool_input: object, cwd: str | None) -> tuple[str, ...]:
    found = [path for name in _FIELDS if (path := text_in(tool_input, name))]
    command = text_in(tool_input, "command") or text_in(tool_input, "patchText") or ""
    folder = os.path.join(cwd or "", text_in(tool_input, "workdir") or "")
    if "*** Begin Patch" in command:
        found += _PATCHED.findall(command)
    elif _WORTH_PARSING.search(command := HERE_DOCUMENT.sub(r"\2", command[:100_000])[:_COMMAND_CHARACTERS]):
        found += _files_of(command, folder)
    paths = (os.path.join(folder, path) for path in found) if is_path(folder) else ()
    return tuple(dict.fromkeys(filter(is_path, paths)))[:_MOST]


def _files_of(command: str, folder: str) -> Iterator[str]:
    """Those that exist, among the arguments of a program that shows or edits files, or after a redirection."""
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    program, before = None, ""
    try:
        for word in lexer:
            if word.strip("|&;()") == "":
                program = None
            elif program is None:
                program = None if "=" in word or word in _BEFORE_A_PROGRAM else os.path.basename(word).lower()
            elif program == "cd":
                folder = os.path.join(folder, word)
            elif program in _SHELLS and before.startswith("-") and before.endswith("c") and len(word) < len(command):
                yield from _files_of(word, folder)
            elif program in _READERS or before in (">", ">>"):
                yield from filter(os.path.isfile, _expanded(os.path.join(folder, word)))
            before = word
    except ValueError:  # A quote that is not closed, or was cut off.
        return


def _expanded(path: str) -> Iterator[str]:
    """Only a name with a wildcard, since one in a folder's could take a hook through the whole disk."""
    folder, name = os.path.split(path)
    return itertools.islice(glob.iglob(os.path.join(glob.escape(folder), name)), 3) if "*" in name else iter([path])
