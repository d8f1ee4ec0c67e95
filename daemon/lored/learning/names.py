"""Wording a trap for the whole machine, which may hold only the names of programs, flags and variables.

It is told in every repository, so a task, a path or a value from one client's work must not be in it.
"""

import itertools
import re
from collections.abc import Sequence

from lored.learning.steps import Run, flag_name

# Subcommands that many tools have, and that so tell nothing of a project.
_COMMON_SUBCOMMANDS = frozenset(
    """add api build check ci commit compose dev diff exec fetch format install issue lint log pr pull push run shell
    show start status sync test tool up update view x""".split()
)
# A name with an extension is a project's script. A version, as in `NAME3.11`, is no extension.
_PROGRAM = re.compile(r"\w[\w+-]*(?:\.\d+)*")
# After a single dash, more than one letter may be a flag with its value, as in `-nNAME`.
_FLAG = re.compile(r"--|--[a-z][a-z\d-]*|-[a-zA-Z]")
_SWITCH = re.compile(r"[\w-]+=(?:0|1|true|false)")


def are_names(words: Sequence[str], *programs: str) -> bool:
    """Whether the start of a command has only its program, common subcommands, flags and these other programs."""
    program, *rest = words
    is_name = (word in _COMMON_SUBCOMMANDS or word in programs or _FLAG.fullmatch(word) for word in rest)
    return all(_PROGRAM.fullmatch(name) for name in (program, *programs)) and all(is_name)


def public_name(run: Run) -> str:
    """A command's name, up to its first subcommand that may be a project's own. Empty for a program with a path."""
    program, *subcommands = run.name.split()
    common = itertools.takewhile(_COMMON_SUBCOMMANDS.__contains__, subcommands)
    return " ".join([program, *common]) if _PROGRAM.fullmatch(program) else ""


def public_flags(flags: Sequence[str]) -> list[str]:
    """The flags among some arguments, without their values. None at all if one cannot be told from its value."""
    names = [without_value(flag) for flag in flags if flag.startswith("-")]
    return names if all(_FLAG.fullmatch(flag_name(name)) for name in names) else []


def without_value(setting: str) -> str:
    """Of `NAME=VALUE` only the name, unless the value merely switches something on or off."""
    return setting if _SWITCH.fullmatch(setting) else flag_name(setting)


def for_machine(failed: Run, remedy: str, flag: str = "") -> str:
    """Say that a command fails on this machine, perhaps with one of its flags. Empty if it cannot be named."""
    name = public_name(failed)
    if not (name and remedy):
        return ""
    if name != failed.name and not flag:
        return f"Some `{name}` commands fail on this machine; for those, {remedy}."
    return f"`{f'{name} {flag}'.strip()}` fails on this machine; {remedy}."
