"""Works out which commands a tool call runs, and which files it writes, as far as its words plainly say."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lored.hosts.events import ToolCall
from lored.model.activity.command_patterns import ASSIGNMENT, program_of
from lored.model.activity.shell_syntax import Script, SimpleCommand, parse_script
from lored.model.coverage import expand_braces
from lored.model.limits import is_path
from lored.rules.written_files import options_and_operands, written_by

_MOST_RUNS = 500
_MOST_WRITES = 500
_MOST_NESTED_LINES = 10
_MOST_WRAPPERS = 10
_KEYWORDS = frozenset({"!", "{", "if", "then", "elif", "else", "while", "until", "do"})
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh"})
# The programs that run the rest of their line, each with its options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "command", "corepack", "nohup", "setsid"), ""),
    **dict.fromkeys(("sudo", "doas"), "-u -g -h -p -C -D -R -T -U --user --group"),
    **dict.fromkeys(("timeout", "gtimeout"), "-k -s --kill-after --signal"),
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "nice": "-n",
    "npx": "-p --package",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "watch": "-n",
    "xargs": "-a -d -E -I -L -n -P -s",
}
# The wrappers that choose which copy of a program is run.
_LAUNCHERS = ("python", "py", "npx", "corepack")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\}|\((pwd|git rev-parse --show-toplevel)\))")


class Run(NamedTuple):
    words: list[str]
    # Where it runs. None if that depends on a variable.
    folder: str | None
    # The words that start it, such as `python -m pytest` or `.venv/bin/pytest`.
    started_as: str


class Write(NamedTuple):
    path: str
    # Whether everything inside the path goes too, as with `rm -r`.
    removes_tree: bool = False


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

    def subshell(self) -> "_Shell":
        return _Shell(self.folder, dict(self.variables))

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

    def read_script(self, script: Script, shell: _Shell) -> None:
        for part in script:
            if len(self.act.runs) >= _MOST_RUNS:
                return
            if isinstance(part, SimpleCommand):
                for output in part.outputs:
                    self._note_write(Write(shell.expand(output)), shell)
                self._read_command([shell.expand(word) for word in part.words], _input_of(part), shell)
            else:
                self.read_script(part, shell.subshell())

    def _read_command(self, words: list[str], given: str, shell: _Shell) -> None:
        words = list(itertools.dropwhile(_KEYWORDS.__contains__, words))
        if words[:1] == ["function"]:
            words = list(itertools.dropwhile(_KEYWORDS.__contains__, words[2:]))
        if words[:1] == ["for"] and len(words) > 3:
            shell.variables[words[1]] = words[3]
        assignments = list(map(ASSIGNMENT.match, words[1:] if words[:1] == ["export"] else words))
        if all(assignments):
            shell.variables.update({found[1]: found[2] for found in assignments if found})
            return
        starter = ""
        for _ in range(_MOST_WRAPPERS):
            words = list(itertools.dropwhile(ASSIGNMENT.match, words))
            if not words:
                return
            self.act.runs.append(Run(words, shell.folder, f"{starter}{words[0]}"))
            wrapped = _wrapped_by(words)
            if wrapped is None:
                self._read_program(words, given, shell)
                return
            starter = ""
            if program_of(words[0]) in _LAUNCHERS:
                starter = " ".join([*words[: len(words) - len(wrapped)], ""])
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
                self.act.runs.append(Run(script, shell.folder, f"{words[0]} {script[0]}"))
        elif program == "find":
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
            # Only a file's own name is expanded. Expanding folders too could search the whole disk.
            folder, name = os.path.split(path)
            matches = glob.iglob(os.path.join(glob.escape(folder), name)) if "*" in name or "?" in name else ()
            paths = list(itertools.islice(matches, _MOST_WRITES)) or [path]
            writes += [Write(found, write.removes_tree) for found in paths[: _MOST_WRITES - len(writes)]]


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
    position = 1
    while position < len(words) and words[position].startswith("-"):
        if program == "command" and words[position] in ("-v", "-V"):
            return []
        position += 2 if words[position] in _WRAPPERS[program].split() else 1
    if program.endswith("timeout"):
        position += 1
    return words[position:]


def _executed_by_find(arguments: Sequence[str]) -> Iterator[list[str]]:
    """Yield the commands that `find` runs, for a file in each of the folders that it searches."""
    folders = list(itertools.takewhile(lambda word: not word.startswith(("-", "(", "!")), arguments))[:5] or ["."]
    found = [f"{folder}/_" for folder in folders]
    if "-delete" in arguments:
        yield ["unlink", *found]
    starts = [number + 1 for number, word in enumerate(arguments) if word in ("-exec", "-execdir")]
    for start in starts[:3]:
        words = list(itertools.takewhile(lambda word: word not in (";", "+"), arguments[start:]))
        if words and program_of(words[0]) != "find" and "-exec" not in words and "-execdir" not in words:
            yield from ([file if word == "{}" else word for word in words] for file in found)
