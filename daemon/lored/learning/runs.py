"""Turns a parsed command line into runs: what each program is for, where it runs, and with which variables."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Collection
from typing import NamedTuple

from lored.learning.shell import Simple, parse, unquoted
from lored.learning.steps import EXPORT, Hiding, Role, Run, is_configuration, is_path, pattern_character, trait
from lored.model.activity.commands import is_cosmetic, is_utility, kind_of_check, name_of, only_looks, prefix_length

_MOST_RUNS = 12
_MOST_WORDS = 40
_WORD_CHARACTERS = 200
_TEXT_CHARACTERS = 300
# These pass on the end or the start of an output, and so leave its errors to be seen.
_PASSING_ON = re.compile(r"(?:head|tail|tee|cat|echo|true|grep -v)\b")
_SOURCE_FILE = re.compile(r"\.(?:py|[cm]?[jt]sx?|rs|go|rb|java|kt|cs|c|cc|cpp|h|php|swift|scala)$")
# Upgrading a dependency is an edit too: the project records it, so that no later session has to repeat it.
_EDITING = re.compile(r"^(?:sed|perl) (?:\S+ )*?-\w*i|^patch\b| --(?:fix|write)\b|^\S+ up(?:date|grade) [^-]")
_INLINE_FLAG = re.compile(r"-[a-zA-Z]*c|-e|--eval|--command")
_WRITES_A_FILE = re.compile(r"\.write|writeFile|open\([^)]*['\"][wa]['\"]")
_CHANGES_DATA = re.compile(r"(?i)\b(?:create|alter|grant|insert|update|drop|delete|truncate|setval)\b")
# The screen goes by a variable's name. A value that looks made up is masked here, whatever the name.
_MADE_UP_VALUE = re.compile(r"(?:^|[-_'\"])(?=[^\W_]*\d)(?=[^\W_]*[A-Za-z]{2})[^-_'\"\s]{7,}")
_QUOTED_PART = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\$\{[^}]*\}|\$\(.*\)|\$\?""", re.DOTALL)


class Line(NamedTuple):
    runs: tuple[Run, ...]
    # What the line writes to each file, as far as it says.
    written: dict[str, str]
    hides: Hiding


def read_line(command: str, folder: str, root: str | None, own_files: Collection[str]) -> Line:
    """`folder` is where the line starts, and `own_files` are the names of the files that the session has written."""
    runs: list[Run] = []
    written: dict[str, str] = {}
    exported: dict[str, str] = {}
    # The current folder in the shell itself and in each subshell.
    folders = [folder]
    simples = parse(command)[: 4 * _MOST_RUNS]
    for at, simple in enumerate(simples):
        folders = [*folders, *folders[-1:] * simple.depth][: simple.depth + 1]
        prefix = _drop_prefixes(simple)
        if simple.spelt[:1] == ["cd"]:
            folders[-1] = _path_from_root(unquoted(" ".join(simple.spelt[1:2])), folders[-1], root)
            runs.append(Run(("cd",), "look"))
            continue
        _make_relative(simple, folders[-1], root)
        words = [unquoted(word) for word in simple.spelt]
        feeder = simples[at - 1] if at and simple.joint == "|" else None
        paths = [_path_from_root(path, folders[-1], root) for path in _files_written(simple)]
        files = dict.fromkeys(paths, _written_text(feeder or simple) if paths else "")
        written |= files
        variables = _variables_of(simple)
        if words in ([], [EXPORT]):
            # Without `export`, only a variable that is in the environment already reaches the later programs.
            exported |= {name: spelt for name, spelt in variables.items() if words or name.endswith(("PATH", "HOME"))}
            words = [EXPORT, *variables]
        words[0] = words[0].strip() or "''"
        own_code = _is_inline(simple, words) or _runs_one_of(words, {*own_files, *map(posixpath.basename, written)})
        role = "look" if files else _role_of(simple, words, own_code=own_code)
        if files or (role == "look" and is_utility(words) and words[0] in ("echo", "printf")):
            # The rest is a file's content, or may be piped into one.
            words = [words[0], *(word for word in words[1:] if re.fullmatch(r"-\w|", word))]
        runs.append(
            Run(
                tuple(map(_kept_word, words[:_MOST_WORDS])),
                role,
                "" if role == "look" and is_utility(words) else _text_of(simple, feeder),
                exported | variables,
                folders[-1],
                moved=folders[-1] != folder,
                patterns=tuple(_kept_word(unquoted(word)) for word in simple.spelt[1:] if _is_pattern(word)),
                own_code=own_code,
                prefix=prefix,
            )
        )
    return Line(tuple(runs[-_MOST_RUNS:]), written, "" if "pipefail" in command else _hidden(simples, runs))


def _drop_prefixes(simple: Simple) -> str:
    """Remove `timeout 60` or the like, and return its name. Assignments after `env` become the command's."""
    length = prefix_length(simple.spelt)
    prefix = simple.spelt[0] if length else ""
    del simple.spelt[:length]
    while simple.spelt and re.match(r"\w+=", simple.spelt[0]):
        simple.assignments.append(simple.spelt.pop(0))
    return prefix


def _path_from_root(path: str, folder: str, root: str | None) -> str:
    path = posixpath.normpath(path if path.startswith("~") else posixpath.join(folder, path))
    return posixpath.relpath(path, root) if root and f"{path}/".startswith(f"{root}/") else path


def _make_relative(simple: Simple, folder: str, root: str | None) -> None:
    """Spell each path in the repository from `folder`, so that the command is right in any clone."""
    if not root:
        return
    is_below_root = folder != "." and not folder.startswith(("/", "~", ".."))
    way_up = "/".join([".."] * (folder.count("/") + 1)) if is_below_root else "."
    root_pattern = re.compile(rf"{re.escape(root)}(?![\w.-])")
    for words in (simple.assignments, simple.spelt, simple.reads, simple.writes):
        words[:] = [root_pattern.sub(way_up, word) for word in words]


def _variables_of(simple: Simple) -> dict[str, str]:
    assignments = (_masked(word) for word in simple.assignments if not is_cosmetic(word))
    return {word.partition("=")[0]: word if len(word) <= _TEXT_CHARACTERS else "" for word in assignments}


def _role_of(simple: Simple, words: list[str], *, own_code: bool) -> Role:
    said = " ".join(words)
    if _is_inline(simple, words):
        code = f"{said} {simple.given or ''}"
        return "edit" if _WRITES_A_FILE.search(code) else "work" if _CHANGES_DATA.search(code) else "look"
    if _EDITING.search(said[:1_000]):
        return "edit"
    if only_looks(words) or words == [EXPORT]:
        return "look"
    is_source = any(_SOURCE_FILE.search(word) and not is_configuration(word) for word in words)
    if is_source and (words[0] in ("cp", "mv", "rm", "touch") or any(word.startswith("/tmp/") for word in words)):
        return "edit"
    if words[0] in ("cp", "mv", "rm", "touch", "mkdir", "chmod", "ln", EXPORT):
        return "work"
    if kind_of_check(words) or not {"--check", "--noEmit"}.isdisjoint(words) or (own_code and is_source):
        return "check"
    # No later session has this one's scripts.
    is_scratch = len(name_of(words)) == 1 and any(word.startswith("/tmp/") for word in words[:2])
    return "edit" if own_code or is_scratch else "work"


def _runs_one_of(words: list[str], names: set[str]) -> bool:
    """Whether a command runs or tests one of these files. A subcommand such as `add` only handles it."""
    runs_files = len(name_of(words)) == 1 or "run" in words or bool(kind_of_check(words))
    return runs_files and any(posixpath.basename(word.partition("::")[0]) in names for word in words if "." in word)


def _is_inline(simple: Simple, words: list[str]) -> bool:
    """Whether a program is given its code on the command line, or in a here-document."""
    if not words or is_utility(words):
        return False
    pairs = itertools.pairwise(words)
    return simple.given is not None or any(
        _INLINE_FLAG.fullmatch(flag) and (" " in code or "\\" in code) for flag, code in pairs
    )


def _files_written(simple: Simple) -> list[str]:
    """The files that a utility writes text to, or edits in place. A program's redirected output is no edit."""
    words = [unquoted(word) for word in simple.spelt]
    paths = list(simple.writes) if words and is_utility(words) else []
    if words[:1] == ["tee"]:
        paths += [word for word in words[1:] if not word.startswith("-")]
    if words[:1] in (["sed"], ["perl"]) and _EDITING.search(" ".join(words)[:1_000]):
        paths += filter(is_path, words[-1:])
    return [path for path in paths if not path.startswith(("/dev/", "/tmp/")) and not path.endswith(".log")]


def _written_text(simple: Simple) -> str:
    words = [unquoted(word) for word in simple.spelt]
    if words[:1] in (["echo"], ["printf"]):
        return " ".join(word for word in words[1:] if not re.fullmatch(r"-[neE]+", word)).replace("\\n", "\n")
    replacement = re.search(r"\bs([/|#])(?:(?!\1).)*\1((?:(?!\1).)*)\1", " ".join(words)[:1_000])
    return simple.given or (replacement[2] if replacement else "")


def _text_of(simple: Simple, feeder: Simple | None) -> str:
    """A command that can be run as it stands, with the one that is piped into it. Empty if there is no such text."""
    words = list(map(_masked, simple.assignments))
    words = [*simple.spelt, *words] if simple.spelt[:1] == [EXPORT] else [*words, *simple.spelt]
    for sign, paths in (("<", simple.reads), (">", simple.writes)):
        words += [f"{sign} {shlex.quote(path)}" for path in paths if not path.startswith(("/dev/", "/tmp/"))]
    if simple.in_background:
        words.append("&")
    if feeder and not is_utility(simple.spelt or [EXPORT]):
        fed = _text_of(feeder, None) if feeder.joint != "|" and feeder.spelt[:1] not in (["echo"], ["printf"]) else ""
        if not fed:
            return ""
        words = [fed, "|", *words]
    text = " ".join(words)
    is_whole = simple.given is None and not simple.is_controlled and "\n" not in text and "`" not in text
    return text if is_whole and len(text) <= _TEXT_CHARACTERS else ""


def _masked(assignment: str) -> str:
    name, is_assignment, value = assignment.partition("=")
    is_word = is_assignment and name.isidentifier() and not any(character in value for character in "/$. ")
    return f"{name}=***" if is_word and _MADE_UP_VALUE.search(value) else assignment


def _kept_word(word: str) -> str:
    return _masked(word) if len(word) <= _WORD_CHARACTERS and "\n" not in word else f"… {trait(word)}"


def _is_pattern(spelt: str) -> bool:
    return len(spelt) <= _WORD_CHARACTERS and bool(pattern_character(_QUOTED_PART.sub("", spelt)))


def _hidden(simples: list[Simple], runs: list[Run]) -> Hiding:
    """What the line keeps from being seen of the commands that are no mere utilities."""
    real = [at for at, run in enumerate(runs) if not is_utility(run.words)]
    if not real:
        return ""
    last, following = simples[real[-1]], simples[real[-1] + 1 :]
    if last.in_background:
        return "output"
    if all(simple.joint == "&&" for simple in following):
        first = next(
            (at for at, run in enumerate(runs) if run.role in ("check", "work") and run.words[0] != EXPORT), real[-1]
        )
        return "earlier" if any(simple.joint != "&&" for simple in simples[first + 1 : real[-1] + 1]) else ""
    filters = [" ".join(simple.spelt) for simple in following if simple.joint == "|"]
    return "status" if "/dev/null" not in last.writes and all(map(_PASSING_ON.match, filters)) else "output"
