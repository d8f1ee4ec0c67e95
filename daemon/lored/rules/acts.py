"""Works out which commands a tool call runs, and which files it writes, as far as its words plainly say."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lored.hosts.events import ToolCall
from lored.model.activity.command_patterns import ASSIGNMENT, CommandPattern, program_of
from lored.model.activity.shell_syntax import Script, SimpleCommand, parse_script
from lored.model.coverage import expand_braces
from lored.model.limits import is_path
from lored.rules.written_files import ANY_FILE, name_picked_by_find, options_and_operands, searched_by_find, written_by

_MOST_RUNS = 500
_MOST_WRITES = 500
_MOST_NESTED_LINES = 10
_MOST_WRAPPERS = 10
_MOST_LOOP_VALUES = 20
# How many folders are listed to expand a line's wildcards, which could otherwise search the whole disk.
_MOST_LISTINGS = 200
_MOST_FOLDER_DEPTH = 50
_KEYWORDS = frozenset({"!", "{", "if", "then", "elif", "else", "while", "until", "do"})
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh"})
# The programs that run the rest of their line, each with its options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "command", "corepack", "nohup", "setsid"), ""),
    **dict.fromkeys(("sudo", "doas"), "-u -g -h -p -C -D -R -T -U --user --group"),
    **dict.fromkeys(("timeout", "gtimeout"), "-k -s --kill-after --signal"),
    **dict.fromkeys(("npx", "bunx", "pnpx"), "-p --package"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "-p -C -F --package --prefix --dir --cwd --filter --workspace"),
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "nice": "-n",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "watch": "-n",
    "xargs": "-a -d -E -I -L -n -P -s",
}
# The programs that are wrappers only with one of these subcommands.
_WRAPPING_SUBCOMMANDS = {"npm": ("exec", "x"), "pnpm": ("exec", "dlx"), "yarn": ("exec", "dlx"), "bun": ("x",)}
# The wrappers that choose which copy of a program is run.
_LAUNCHERS = ("python", "py", "npx", "bunx", "pnpx", "corepack", *_WRAPPING_SUBCOMMANDS)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\}|\((pwd|git rev-parse --show-toplevel)\))")


class Run(NamedTuple):
    words: list[str]
    # Where it runs. None if that depends on a variable.
    folder: str | None
    # The program that starts it, if that chooses which copy is run, as `python` does in `python -m pytest`.
    launcher: str = ""

    def matches(self, pattern: CommandPattern) -> bool:
        """Whether this is a rule's command, which may spell the home folder in full or as `~`."""
        home = os.path.expanduser("~")
        short = [f"~{word[len(home) :]}" if f"{word}/".startswith(f"{home}/") else word for word in self.words]
        return pattern.matches(self.words) or (short != self.words and pattern.matches(short))


class Write(NamedTuple):
    path: str
    # Whether everything inside the path goes too, as with `rm -r`.
    removes_tree: bool = False
    # If the path ends in `ANY_FILE`: the pattern of the names that `find` picks, at any depth, if that is known.
    picked_name: str = ""


@dataclass
class Act:
    """What a tool call does. A wrapper such as `sudo` is a run, and so is the command that it starts."""

    runs: list[Run] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)


def act_of(call: ToolCall, root: str | None) -> Act:
    reader = _Reader(Act(writes=[Write(path) for path in call.edited[:_MOST_WRITES]]))
    variables = {"HOME": os.path.expanduser("~")} | ({"git rev-parse --show-toplevel": root} if root else {})
    reader.read_script(parse_script(call.line), _Shell(call.folder or None, variables))
    return reader.act


@dataclass
class _Shell:
    """The state that one command of a line leaves for the next."""

    folder: str | None
    variables: dict[str, str]
    previous_folder: str | None = None
    # The variable of the latest `for` loop, and its values after the first.
    loop: tuple[str, Sequence[str]] = ("", ())
    # The pattern of the names that the latest `find` picks.
    picked_name: str = ""

    def subshell(self) -> "_Shell":
        return _Shell(self.folder, dict(self.variables), loop=self.loop, picked_name=self.picked_name)

    def later_rounds(self, words: Sequence[str]) -> Iterator["_Shell"]:
        """Yield the state for each of the loop's later values, if the words use its variable."""
        name, values = self.loop
        if values and any(name in match for word in words for match in _VARIABLE.findall(word)):
            yield from (_Shell(self.folder, self.variables | {name: value}) for value in values)

    def expand(self, word: str) -> str:
        """Replace the variables whose values are known."""
        if "$" not in word or not is_path(word):
            return word
        known = self.variables | (dict.fromkeys(("PWD", "pwd"), self.folder) if self.folder else {})
        expanded = _VARIABLE.sub(lambda match: known.get(match[1] or match[2] or match[3], match[0]), word)
        return expanded if is_path(expanded) else word

    def path_of(self, word: str) -> str | None:
        """The absolute path that a word names. None if even its start is unknown."""
        if word == "~" or word.startswith("~/"):
            word = self.variables["HOME"] + word[1:]
        if not word or word.startswith(("$", "`", "<(", ">(")) or not (self.folder or os.path.isabs(word)):
            return None
        path = os.path.normpath(os.path.join(self.folder or "", word))
        return path if is_path(path) else None

    def go_to(self, word: str) -> None:
        folder = self.previous_folder if word == "-" else self.path_of(word)
        self.previous_folder, self.folder = self.folder, folder


@dataclass
class _Reader:
    act: Act
    nested_lines: int = 0
    listings_left: int = _MOST_LISTINGS

    def read_script(self, script: Script, shell: _Shell) -> None:
        for part in script:
            if len(self.act.runs) >= _MOST_RUNS:
                return
            if isinstance(part, SimpleCommand):
                words = part.words + _added_by_xargs(part)
                for state in [shell, *shell.later_rounds(words + part.outputs)]:
                    for output in part.outputs:
                        self._note_write(Write(state.expand(output)), state)
                    self._read_command([state.expand(word) for word in words], _input_of(part), state)
            else:
                self.read_script(part, shell.subshell())

    def _read_command(self, words: list[str], given: str, shell: _Shell) -> None:
        words = list(itertools.dropwhile(_KEYWORDS.__contains__, words))
        if words[:1] == ["function"]:
            words = list(itertools.dropwhile(_KEYWORDS.__contains__, words[2:]))
        if words[:1] == ["for"] and len(words) > 3:
            shell.variables[words[1]] = words[3]
            shell.loop = words[1], words[4 : 3 + _MOST_LOOP_VALUES]
        assignments = list(map(ASSIGNMENT.match, words[1:] if words[:1] == ["export"] else words))
        if all(assignments):
            shell.variables.update({found[1]: found[2] for found in assignments if found})
            return
        launcher = ""
        for _ in range(_MOST_WRAPPERS):
            words = list(itertools.dropwhile(ASSIGNMENT.match, words))
            if not words:
                return
            self.act.runs.append(Run(words, shell.folder, launcher))
            wrapped = _wrapped_by(words)
            if wrapped is None:
                self._read_program(words, given, shell)
                return
            launcher = words[0] if program_of(words[0]) in _LAUNCHERS else ""
            words = wrapped

    def _read_program(self, words: list[str], given: str, shell: _Shell) -> None:
        program, arguments = program_of(words[0]), words[1:]
        if program in ("cd", "pushd", "popd"):
            operands = options_and_operands(arguments)[1]
            shell.go_to("-" if program == "popd" else operands[0] if operands else "~")
        elif program == "eval":
            self._read_line(" ".join(arguments), shell)
        elif program in _SHELLS:
            options, operands = options_and_operands(arguments, "-o -O")
            if "-c" in options and operands:
                self._read_line(operands[0], shell.subshell())
            elif not ("-n" in options or operands):
                self._read_line(given, shell.subshell())
            elif "-n" not in options:
                script = arguments[arguments.index(operands[0]) :]
                self.act.runs.append(Run(script, shell.folder, words[0]))
        elif program == "find":
            shell.picked_name = name_picked_by_find(arguments)
            for executed in _executed_by_find(arguments):
                self._read_command(executed, "", shell.subshell())
        for path, removes_tree in written_by(program, arguments, given):
            self._note_write(Write(path, removes_tree), shell)

    def _read_line(self, line: str, shell: _Shell) -> None:
        self.nested_lines += 1
        if self.nested_lines <= _MOST_NESTED_LINES:
            self.read_script(parse_script(line), shell)

    def _note_write(self, write: Write, shell: _Shell) -> None:
        writes = self.act.writes
        if len(writes) >= _MOST_WRITES or not is_path(write.path):
            return
        for path in filter(None, map(shell.path_of, expand_braces(write.path))):
            paths = self._files_matching(path) or [path]
            name = shell.picked_name if os.path.basename(path) == ANY_FILE else ""
            writes += [Write(found, write.removes_tree, name) for found in paths[: _MOST_WRITES - len(writes)]]

    def _files_matching(self, path: str) -> list[str]:
        """The files that exist and that a path with wildcards stands for."""
        folder, name = os.path.split(path)
        if not _has_wildcard(path) or path.count("/") > _MOST_FOLDER_DEPTH:
            return []
        folders = (self._files_matching(folder) if _has_wildcard(folder) else [folder])[: self.listings_left]
        self.listings_left -= len(folders)
        pattern = name if _has_wildcard(name) else glob.escape(name)
        matches = (found for folder in folders for found in glob.iglob(os.path.join(glob.escape(folder), pattern)))
        return list(itertools.islice(matches, _MOST_WRITES))


def _has_wildcard(path: str) -> bool:
    return "*" in path or "?" in path


def _added_by_xargs(command: SimpleCommand) -> list[str]:
    """The arguments that `xargs` puts at the end of its command, if `find` gives it them."""
    source = command.piped_from.words if command.piped_from else []
    if command.words[:1] != ["xargs"] or source[:1] != ["find"] or any(w.startswith("-I") for w in command.words):
        return []
    return [f"{folder}/{ANY_FILE}" for folder in searched_by_find(source[1:])]


def _input_of(command: SimpleCommand) -> str:
    """The text that a command reads, if the line spells it out."""
    source = command.piped_from
    if command.given or not source:
        return command.given
    return " ".join(source.words[1:]) if source.words[:1] in (["echo"], ["printf"]) else source.given


def _wrapped_by(words: list[str]) -> list[str] | None:
    """The command that a wrapper such as `sudo` or `python -m` starts. None if the program is no wrapper."""
    program = program_of(words[0])
    if program in ("python", "py") and "-m" in words[:3] and words[1].startswith("-"):
        return words[words.index("-m") + 1 :]
    if program not in _WRAPPERS:
        return None
    if program == "command" and words[1:2] in (["-v"], ["-V"]):
        return []
    rest = _after_options(words[1:], _WRAPPERS[program])
    if program in _WRAPPING_SUBCOMMANDS:
        is_wrapper = rest and rest[0] in _WRAPPING_SUBCOMMANDS[program]
        return _after_options(rest[1:], _WRAPPERS[program]) if is_wrapper else None
    return rest[1:] if program.endswith("timeout") else rest


def _after_options(words: list[str], valued: str) -> list[str]:
    position = 0
    while position < len(words) and words[position].startswith("-"):
        position += 2 if words[position] in valued.split() else 1
    return words[position:]


def _executed_by_find(arguments: Sequence[str]) -> Iterator[list[str]]:
    """Yield the commands that `find` runs, for a file in each of the folders that it searches."""
    found = [f"{folder}/{ANY_FILE}" for folder in searched_by_find(arguments)]
    starts = [number + 1 for number, word in enumerate(arguments) if word in ("-exec", "-execdir")]
    for start in starts[:3]:
        words = list(itertools.takewhile(lambda word: word not in (";", "+"), arguments[start:]))
        if words and program_of(words[0]) != "find" and "-exec" not in words and "-execdir" not in words:
            yield from ([file if word == "{}" else word for word in words] for file in found)
