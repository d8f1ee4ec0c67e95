"""The types and functions with which the `*_sessions` modules script a session.

Each fix in a session has a letter. `fix="a"` marks the command whose error it fixes, `need="a"` marks a step that the
fix must include, and `opt="a"` a step that it may include. A lookalike is a similar error that the fix must not match.
"""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    kind: str
    command: str = ""
    says: str = ""  # The words of the output that identify the error.
    cwd: str = ""
    fix: str = ""
    need: str = ""
    opt: str = ""
    keep: bool = False  # The command changes the shell for the steps after it.
    lenient: bool = False  # The tool reports the error and still exits with 0.
    path: str = ""
    old: str = ""
    new: str = ""


@dataclass(frozen=True)
class Swap:
    """A lookalike: the session up to its first learnable error, with one word changed throughout."""

    old: str
    new: str


@dataclass(frozen=True)
class Other:
    """A lookalike: another failing command in the session's starting state, after `setup`."""

    command: str
    says: str
    setup: str = ""


@dataclass(frozen=True)
class Session:
    about: str
    steps: list[Step]
    files: dict[str, str] = field(default_factory=dict)
    setup: str = ""
    like: list[Swap | Other] = field(default_factory=list)


def cause(says: str) -> str:
    """Make an error's label from the words that identify it, so that equal errors have equal labels."""
    return re.sub(r"[^a-z0-9]+", "-", says.lower()).strip("-")


def ok(command: str, **marks) -> Step:
    return Step("ok", command, **marks)


def bad(command: str, says: str, **marks) -> Step:
    """A command that fails, with the words of its output that identify the error."""
    return Step("bad", command, says, **marks)


def miss(command: str) -> Step:
    """A search or comparison that exits with a status other than 0 and shows no error."""
    return Step("miss", command)


def stop(command: str) -> Step:
    """A command that the user interrupts."""
    return Step("stop", command)


def meanwhile(command: str) -> Step:
    """Something that happens outside the session, and so is not recorded."""
    return Step("meanwhile", command)


def edit(path: str, old: str, new: str, **marks) -> Step:
    return Step("edit", path=path, old=old, new=new, **marks)


def append(path: str, new: str, **marks) -> Step:
    """Add to the end of a file, which need not exist."""
    return Step("edit", path=path, new=new, **marks)
