"""The commands that a rule names, such as `git push --force`, and whether a command that is run is one of them."""

import fnmatch
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lored.model.activity.commands import is_cosmetic
from lored.model.activity.shell_syntax import SimpleCommand, parse_script

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)
_VERSION_OR_ENDING = re.compile(r"(?<=^pip)[\d.]+$|(?<=^python)[\d.]+$|@[\w.]+$|\.(?:exe|cmd|bat)$")
_SHORT_FLAGS = re.compile(r"-[A-Za-z]{1,4}")
# Other spellings of a subcommand, by program. Nothing in a command's form shows these, so they have to be listed.
_SUBCOMMANDS = {
    "npm": dict.fromkeys(("i", "in", "ins", "inst", "isntall", "add"), "install")
    | dict.fromkeys(("un", "r", "rm", "remove", "unlink"), "uninstall")
    | {"t": "test", "up": "update", "upgrade": "update", "run-script": "run", "clean-install": "ci", "x": "exec"},
    "pnpm": {"i": "install", "rm": "remove", "uninstall": "remove", "t": "test", "up": "update"},
    "bun": {"i": "install", "a": "add", "rm": "remove"},
    "cargo": {"b": "build", "c": "check", "r": "run", "t": "test"},
}
# The long flags whose short form is the same in nearly every program that has both.
_LONG_FLAGS = {"--force": "-f", "--global": "-g", "--recursive": "-r"}
# The short flags that are another name for a flag only after these words.
_OWN_FLAGS = {("git", "commit"): {"-n": "--no-verify"}, ("rm",): {"-R": "-r"}}
# With one of these, a command does nothing.
_IDLE_FLAGS = frozenset({"--help", "--dry-run"})


class CommandPattern(NamedTuple):
    program: str
    # Its subcommands and other arguments that are no flags. A command that matches has these first.
    operands: tuple[str, ...]
    # A command that matches has all of these, anywhere.
    flags: frozenset[str]

    @property
    def names(self) -> tuple[str, ...]:
        """The words by which a person would speak of the command: its program and its subcommand."""
        return (self.program, *[operand for operand in self.operands if operand != "run"][:1])

    def matches(self, words: Sequence[str]) -> bool:
        if program_of(words[0]) != self.program:
            return False
        flags = _flags_in(words[1:], (self.program, *self.operands))
        if not self.flags <= flags or flags & _IDLE_FLAGS - self.flags:
            return False
        wanted = list(self.operands)
        for operand, may_be_skipped in _operands_in(self.program, words[1:]):
            if not wanted:
                break
            if len(wanted) == len(self.operands):
                operand = _usual_spelling(self.program, operand)
            if operand == wanted[0] or fnmatch.fnmatchcase(operand, wanted[0]):
                del wanted[0]
            elif not may_be_skipped:
                return False
        return not wanted


@functools.lru_cache(maxsize=1024)
def pattern_of(text: str) -> CommandPattern | None:
    """Parse a rule's command. None unless it is one program with its arguments."""
    script = parse_script(text)
    if len(script) != 1 or not isinstance(command := script[0], SimpleCommand) or command.outputs:
        return None
    first, *arguments = command.words
    program = program_of(first)
    if ASSIGNMENT.match(first) or not re.fullmatch(r"\w[\w.+-]*", program):
        return None
    operands = [word.removeprefix("./") for word in arguments if not _is_flag(word)]
    if operands:
        operands[0] = _usual_spelling(program, operands[0])
    return CommandPattern(program, tuple(operands), _flags_in(arguments, (program, *operands)))


def patterns_of(commands: Sequence[str]) -> list[CommandPattern]:
    return [pattern for text in commands if (pattern := pattern_of(text))]


def program_of(word: str) -> str:
    """A program's name without its folder, ending or version: `pip` for `.venv/bin/pip3`."""
    name = word.replace("\\", "/").rpartition("/")[2]
    return _VERSION_OR_ENDING.sub("", name[:100])


def _usual_spelling(program: str, subcommand: str) -> str:
    return _SUBCOMMANDS.get(program, {}).get(subcommand, subcommand)


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _flags_in(arguments: Sequence[str], name: tuple[str, ...]) -> frozenset[str]:
    """A command's flags, each in one spelling. `-rf` is two, and `--mode=fast` counts as `--mode` too."""
    flags = set[str]()
    for word in filter(_is_flag, arguments):
        if _SHORT_FLAGS.fullmatch(word):
            flags.update(f"-{letter}" for letter in word[1:])
        else:
            flags.update((word, word.partition("=")[0]))
    spellings = _LONG_FLAGS | _OWN_FLAGS.get(name[:1], {}) | _OWN_FLAGS.get(name[:2], {})
    return frozenset(spellings.get(flag, flag) for flag in flags)


def _operands_in(program: str, arguments: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yield each argument that is no flag, with whether the subcommand may come after it.

    That is so for a flag's value, as in `git -C web push`, for a setting such as `CC=gcc`, and for a target of `make`.
    """
    if program == "yarn" and all(map(_is_flag, arguments)) and not {"-v", "--version"}.intersection(arguments):
        yield "install", False
    previous = ""
    for word in arguments:
        if not _is_flag(word):
            is_switch = "=" in previous or previous.startswith("--no-") or previous == "--" or is_cosmetic(previous)
            may_be_value = _is_flag(previous) and not is_switch
            is_setting = "=" in word or word.startswith("+")
            yield word.removeprefix("./"), may_be_value or is_setting or program == "make"
        previous = word
