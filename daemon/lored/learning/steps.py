"""A session's commands and edits, screened and reduced to what learning needs. `step_reader` makes them."""

import functools
import posixpath
import re
from datetime import datetime
from typing import Literal

from msgspec import Struct

from lored.model.activity.commands import is_cosmetic, name_of
from lored.model.activity.deeds import Result
from lored.model.activity.outputs import is_complaining
from lored.model.entries import derive_id

# A `look` changes nothing, and neither does a `check`, such as a test. An `edit` changes the code, or may.
Role = Literal["look", "check", "edit", "work"]
# What a line keeps from being seen: the exit status of an `earlier` command, as `a; b` does, the `status` of its last,
# as `| tail` does, or that command's `output` too.
Hiding = Literal["", "earlier", "status", "output"]
# The `words` of a run that only sets variables start with this.
EXPORT = "export"

_CONFIGURATION = re.compile(
    r"(?:^|/)(?:[^/]*\.(?:toml|ini|cfg|conf|ya?ml|json|env|mk|gradle|kts|properties|csproj|cmake|mod|xml|config\.\w+)"
    r"|\.[\w.-]+|(?:requirements|constraints|CMakeLists)[^/]*\.txt|setup\.py|\.git/config|[A-Z]\w*file)$"
)
_TEST_DATA = re.compile(r"(?:^|/)(?:fixtures?|testdata|__snapshots__|snapshots)/")


class Run(Struct, frozen=True, omit_defaults=True):
    """One program of a command line."""

    # The program and its arguments, without quotation marks. A long argument is replaced by its digest.
    words: tuple[str, ...]
    role: Role
    # The command as it was spelt, with its variables. Empty if it cannot be passed on whole.
    text: str = ""
    # The name of each variable that the line sets for it, with the assignment as it was spelt.
    variables: dict[str, str] = {}
    # From the repository's root, and whether the line itself went there with `cd`.
    folder: str = "."
    moved: bool = False
    # The arguments that the shell was left to expand as patterns.
    patterns: tuple[str, ...] = ()
    # Whether it runs code that the session has written, which no other session has.
    own_code: bool = False
    # What stood before it and says nothing of its job, such as `timeout`.
    prefix: str = ""

    @property
    def name(self) -> str:
        return _name(self.words)

    @property
    def essentials(self) -> list[str]:
        """The words without the flags that only change what is printed."""
        return [self.words[0], *(word for word in self.words[1:] if not is_cosmetic(word))]

    @property
    def operands(self) -> list[str]:
        """The program and its arguments, without the flags."""
        return [word for word in self.words if not word.startswith("-")]

    @property
    def way(self) -> str:
        """A digest of how the program is called, whatever files it is given: its name, and a flag that follows."""
        words, name = self.essentials, name_of(self.words)
        mode = words[len(name) : len(name) + 1]
        if not (mode and mode[0].startswith("-")):
            mode = []
        elif len(name) == 1:
            # This takes the place of a subcommand, as in `-m MODULE`.
            mode += [word for word in words[2:3] if re.fullmatch(r"[\w.-]+", word)]
        return trait(" ".join([*name, *mode]))

    @property
    def any_way(self) -> str:
        """Takes the place of `way` for a program that is missing, and so fails however it is called."""
        return trait(f"{self.words[0]} …")

    @property
    def job(self) -> str:
        """A digest of what the program is asked to do."""
        return trait(" ".join([self.folder, *sorted(self.essentials)]))

    @property
    def traits(self) -> frozenset[str]:
        """Digests of the details that a trap may turn on: flags, variables, patterns, prefix and folder."""
        flags = [flag_name(word) for word in self.essentials[1:] if is_option(word)]
        patterns = [f"unquoted {pattern_character(word)}" for word in self.patterns]
        return frozenset(map(trait, [*flags, *self.variables, *patterns, self.prefix, f"in {self.folder}"]))


class Finding(Struct, frozen=True, omit_defaults=True):
    """A line of a step's output that may be a cause of failure."""

    line: str
    # The file that the line is about, if it starts by naming one.
    file: str = ""
    # The words of the command that the line repeats.
    named: tuple[str, ...] = ()


class Step(Struct, frozen=True, omit_defaults=True):
    """One call of a tool: a command line, or an edit."""

    id: str
    time: datetime
    # `unclear` is a command whose status and output were both hidden, as by `| grep`.
    result: Result | Literal["unclear"]
    runs: tuple[Run, ...] = ()
    # Each file that it changed, from the repository's root, with the lines that a configuration file gained.
    edits: dict[str, tuple[str, ...]] = {}
    hides: Hiding = ""
    findings: tuple[Finding, ...] = ()
    # For a failure: the index of the run that failed, whether that is only a guess, and what the output said to do.
    culprit: int = 0
    guessed: bool = False
    advice: str = ""

    @property
    def failed_run(self) -> Run:
        return self.runs[self.culprit]

    @property
    def cause(self) -> str:
        return self.findings[0].line if self.findings else ""

    @property
    def said(self) -> str:
        """What the output said of the failure, and of what to do about it."""
        return "\n".join([*(finding.line for finding in self.findings[:3]), self.advice])

    @property
    def lines(self) -> set[str]:
        return {finding.line for finding in self.findings}

    @property
    def changed_files(self) -> tuple[str, ...]:
        """The repository's files that the step has changed."""
        has_run = self.result in ("worked", "unclear") or (self.result == "failed" and bool(self.runs))
        return tuple(path for path in self.edits if has_run and not path.startswith(("/", "..", "~")))

    @property
    def runs_that_worked(self) -> tuple[Run, ...]:
        if self.result == "failed":
            return () if self.guessed else self.runs[: self.culprit]
        if self.result not in ("worked", "unclear"):
            return ()
        # Where a status is hidden, a run has failed if an error names its last subcommand.
        said = set(re.findall(r"[\w-]+", " ".join(filter(is_complaining, self.lines)))) if self.hides else set()
        return tuple(run for run in self.runs if run.name.split()[-1] not in said)


@functools.lru_cache(maxsize=1_000)
def _name(words: tuple[str, ...]) -> str:
    return " ".join(name_of(words))


@functools.lru_cache(maxsize=4_000)
def trait(text: str) -> str:
    return derive_id("trait", text, digits=10)


def is_option(word: str) -> bool:
    """Whether an argument is a flag, or a setting such as `NAME=value`."""
    return word.startswith("-") or re.match(r"[A-Za-z_]\w*=", word) is not None


def flag_name(word: str) -> str:
    return word.partition("=")[0]


def pattern_character(word: str) -> str:
    """The first character that makes the shell take a word for a pattern, or nothing."""
    return next((character for character in word if character in "[?*"), "")


def is_path(word: str) -> bool:
    return not word.startswith("-") and ("/" in word or word == "." or posixpath.splitext(word)[1][1:2].isalpha())


def is_configuration(path: str) -> bool:
    return _CONFIGURATION.search(path) is not None and not _TEST_DATA.search(path)


def finding_digest(line: str, file: str) -> str:
    """Identify a failure. One message about two files is two failures."""
    return trait(f"{file} {line}")
