"""Finds the files that a tool call reads or edits, from the call's input."""

import glob
import itertools
import os
import re
import shlex
from collections.abc import Iterator

from lored.hosts.events import ToolCall, text_in
from lored.model.activity.commands import HERE_DOCUMENT
from lored.model.limits import is_path

FILE_FIELDS = ("file_path", "filePath", "notebook_path", "target_file")
PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)
_EDITING_TOOLS = frozenset("edit multiedit write notebookedit patch apply_patch strreplace delete".split())
_SHELL_TOOLS = ("bash", "shell", "powershell")
_READERS = frozenset("cat bat head tail sed awk nl less more grep rg tee diff jq perl type get-content".split())
_SHELLS = ("sh", "bash", "zsh")
_BEFORE_A_PROGRAM = ("do", "then", "else", "if", "{", "!", "time", "env", "sudo", "command")
_WORTH_PARSING = re.compile(rf"\b(?:{'|'.join(_READERS)})\b|>", re.IGNORECASE)
_COMMAND_CHARACTERS = 1_000
_MOST_FILES = 20


def tool_call_in(tool: str, tool_input: object, cwd: str | None) -> ToolCall | None:
    """The call of a shell or of an editor that a payload describes. None for any other tool."""
    command = text_in(tool_input, "command") or text_in(tool_input, "patchText") or ""
    folder = os.path.join(cwd or "", text_in(tool_input, "workdir") or "")
    if not is_path(folder):
        return None
    if tool.lower() in _SHELL_TOOLS:
        return ToolCall(folder, line=command)
    if tool.lower() not in _EDITING_TOOLS:
        return None
    names = [name for field in FILE_FIELDS if (name := text_in(tool_input, field))] + PATCHED_FILE.findall(command)
    return ToolCall(folder, edited=tuple(filter(is_path, (os.path.join(folder, name) for name in names))))


def files_in(tool_input: object, cwd: str | None) -> tuple[str, ...]:
    names = [name for field in FILE_FIELDS if (name := text_in(tool_input, field))]
    command = text_in(tool_input, "command") or text_in(tool_input, "patchText") or ""
    folder = os.path.join(cwd or "", text_in(tool_input, "workdir") or "")
    if "*** Begin Patch" in command:
        names += PATCHED_FILE.findall(command)
    else:
        command = HERE_DOCUMENT.sub(r"\2", command[:100_000])[:_COMMAND_CHARACTERS]
        if _WORTH_PARSING.search(command):
            names += _files_in_command(command, folder)
    paths = (os.path.join(folder, name) for name in names) if is_path(folder) else ()
    return tuple(dict.fromkeys(filter(is_path, paths)))[:_MOST_FILES]


def _files_in_command(command: str, folder: str) -> Iterator[str]:
    """Yield the existing files that a shell command redirects to, or passes to a program that shows or edits files."""
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    program, previous = None, ""
    try:
        for word in lexer:
            if word.strip("|&;()") == "":
                program = None
            elif program is None:
                program = None if "=" in word or word in _BEFORE_A_PROGRAM else os.path.basename(word).lower()
            elif program == "cd":
                folder = os.path.join(folder, word)
            elif program in _SHELLS and re.fullmatch("-.*c", previous, re.DOTALL) and len(word) < len(command):
                yield from _files_in_command(word, folder)
            elif program in _READERS or previous in (">", ">>"):
                yield from filter(os.path.isfile, _expand_wildcard(os.path.join(folder, word)))
            previous = word
    except ValueError:  # shlex met an unclosed quote, perhaps because the command was truncated.
        return


def _expand_wildcard(path: str) -> Iterator[str]:
    """Expand `*` in the file's name, to at most three paths. Expanding folders too could search the whole disk."""
    folder, name = os.path.split(path)
    return itertools.islice(glob.iglob(os.path.join(glob.escape(folder), name)), 3) if "*" in name else iter([path])
