"""The commands that a rule names, such as `git push --force`, and whether a command that is run is one of them."""

import fnmatch
import functools
import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from lored.model.activity.commands import is_cosmetic
from lored.model.activity.shell_syntax import SimpleCommand, parse_script

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)
_VERSION_OR_ENDING = re.compile(r"(?<=^pip)[\d.]+$|(?<=^python)[\d.]+$|@[\w.]+$|\.(?:exe|cmd|bat)$")
_SHORT_FLAGS = re.compile(r"-([A-Za-z]{1,4})()")
_HOME = re.compile(r"\A(?:\$HOME|\$\{HOME\})(?=/|\Z)")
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
# The short flags that are another name for a flag only in these commands.
_OWN_FLAGS = {"git commit": {"-n": "--no-verify"}, "rm": {"-R": "-r"}} | {
    name: {"-n": "--dry-run"} for name in ("git add", "git clean", "git mv", "git push", "git rm", "make", "rsync")
}
# The commands that are known to join any number of short flags in a word, each with the letters that take a value.
# In other commands, a long word such as `-delete` is one flag.
_VALUED_LETTERS = {
    **dict.fromkeys(("git", "rm"), ""),
    **dict.fromkeys(("git merge", "git stash", "git tag"), "mF"),
    "git checkout": "bB",
    "git clean": "e",
    "git commit": "mFCctuS",
    "git push": "o",
    "git switch": "cC",
    "kubectl": "cflno",
    "make": "CfIjlOoW",
    "rsync": "ef",
}
# With one of these, a command does nothing.
_IDLE_FLAGS = frozenset({"--help", "--dry-run"})


class Operand(NamedTuple):
    """An argument that is no flag."""

    word: str
    # The flag just before it. Nothing in a command's form shows whether the word is that flag's value.
    flag: str = ""
    # Whether a subcommand may come after it, as after `web` in `git -C web push`, `CC=gcc`, or a target of `make`.
    may_be_skipped: bool = False


class CommandPattern(NamedTuple):
    program: str
    # A command that matches has these first, or after the same flag.
    operands: tuple[Operand, ...]
    # A command that matches has all of these, anywhere.
    flags: frozenset[str]
    # The same for each flag and value that are joined in a word, as in `--env=production`.
    values: tuple[Operand, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The words by which a person would speak of the command: its program and its subcommand."""
        return (self.program, *[operand.word for operand in self.operands if operand.word != "run"][:1])

    def matches(self, words: Sequence[str]) -> bool:
        if program_of(words[0]) != self.program:
            return False
        run = _parse(self.program, words[1:], [operand.word for operand in self.operands])
        # Before another word, or without a subcommand, `-h` often means something else, such as a host.
        asks_for_help = words[-1] == "-h" and self.operands and "-h" not in self.flags
        switched_off = {value.flag for value in run.values if value.word in ("false", "none")}
        if not self.flags <= run.flags or run.flags & _IDLE_FLAGS - self.flags - switched_off or asks_for_help:
            return False
        if not all(map(run._value_like, self.values)):
            return False
        values = {operand: run._value_like(operand) for operand in self.operands}
        wanted = [operand.word for operand in self.operands if not values[operand]]
        return _come_first(self.program, wanted, [found for found in run.operands if found not in values.values()])

    def _value_like(self, wanted: Operand) -> Operand | None:
        """The argument that gives the same value to the same flag, if any."""
        values = (found for found in self.values + self.operands if found.flag and found.flag == wanted.flag)
        return next((found for found in values if _is_like(found.word, wanted.word)), None)


@functools.lru_cache(maxsize=1024)
def pattern_of(text: str) -> CommandPattern | None:
    """Parse a rule's command. None unless it is one program with its arguments."""
    script = parse_script(text)
    if len(script) != 1 or not isinstance(command := script[0], SimpleCommand) or command.outputs:
        return None
    return pattern_from(command.words)


def pattern_from(words: Sequence[str]) -> CommandPattern | None:
    program = program_of(words[0])
    if ASSIGNMENT.match(words[0]) or not re.fullmatch(r"\w[\w.+-]*", program):
        return None
    arguments = [word.removeprefix("./") or word for word in words[1:]]
    if subcommand := next((word for word in arguments if not _is_flag(word)), None):
        arguments[arguments.index(subcommand)] = _usual_spelling(program, subcommand)
    pattern = _parse(program, arguments, arguments)
    # A rule for `yarn` alone is for all of its subcommands.
    return pattern if subcommand is not None else pattern._replace(operands=())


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


def _parse(program: str, arguments: Sequence[str], subcommands: Sequence[str]) -> CommandPattern:
    """Sort a command's arguments, with each flag in one spelling. `subcommands` say which command's flags they are."""
    names = [f"{program} {word}" for word in subcommands] + [program]
    spellings = _LONG_FLAGS | next((_OWN_FLAGS[name] for name in names if name in _OWN_FLAGS), {})
    valued_letters = next((_VALUED_LETTERS[name] for name in names if name in _VALUED_LETTERS), None)
    operands, flags, values = list[Operand](), list[str](), list[Operand]()
    if program == "yarn" and all(map(_is_flag, arguments)) and not {"-v", "--version"}.intersection(arguments):
        operands.append(Operand("install"))
    open_flag = ""
    for word in arguments:
        if _is_flag(word):
            spelt, value = _split_flags(word, valued_letters)
            flags += [spellings.get(flag, flag) for flag in spelt]
            if value:
                values.append(Operand(value, flags[-1]))
            open_flag = "" if value or word == "--" or word.startswith("--no-") else flags[-1]
        else:
            may_be_value = bool(open_flag) and not is_cosmetic(open_flag)
            is_setting = "=" in word or word.startswith("+")
            operands.append(Operand(word, open_flag, may_be_value or is_setting or program in ("make", "rm")))
            open_flag = ""
    return CommandPattern(program, tuple(operands), frozenset(flags), tuple(values))


def _split_flags(word: str, valued_letters: str | None) -> tuple[list[str], str]:
    """The flags in a word, and the value that is joined to the last. `-amFix` is `-a` and `-m`, with `Fix`."""
    if valued_letters is None:
        short = _SHORT_FLAGS.fullmatch(word)
    else:
        short = re.fullmatch(rf"(?s)-([A-Za-z]+?(?<=[-{valued_letters}])|[A-Za-z]+)=?(.*)", word)
    if short:
        return [f"-{letter}" for letter in short[1]], short[2]
    flag, _, value = word.partition("=")
    return [flag], value


def _come_first(program: str, wanted: list[str], operands: Sequence[Operand]) -> bool:
    matched = 0
    for word, _, may_be_skipped in operands:
        if matched == len(wanted):
            break
        if _is_like(word if matched else _usual_spelling(program, word), wanted[matched]):
            matched += 1
        elif not may_be_skipped:
            return False
    return matched == len(wanted)


def _is_like(word: str, wanted: str) -> bool:
    word, wanted = _usual_path(word), _usual_path(wanted)
    return word == wanted or fnmatch.fnmatchcase(word, wanted)


def _usual_path(word: str) -> str:
    """One spelling for `build`, `./build` and `build/`, and one for `~` and `$HOME`."""
    return word and posixpath.normpath(_HOME.sub("~", word))
