"""Notices, from a live session's hooks alone, that a command works at last after a real detour."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lored.learning.steps import is_configuration
from lored.model.activity.commands import is_utility, name_of, only_looks, rough_commands
from lored.model.activity.outputs import complaint_in, is_assertion, is_complaining, is_passing_trouble, is_wrong_folder
from lored.model.activity.signatures import quotable
from lored.model.screen import sanitize

# A detour is this many failures of one job, or one failure and this many commands, or this many failures of any jobs.
_FAILURES_OF_ONE_JOB = 2
_COMMANDS_AFTER_ONE_FAILURE = 3
_FAILURES_OF_ANY_JOB = 4
# How many commands a failure is remembered for.
_REMEMBERED_COMMANDS = 15
_EDITING_TOOL = re.compile(r"(?i)(?:multi|notebook|apply_)?(?:edit|write|patch)\Z|\*\*\* Begin Patch")


class _Failure(NamedTuple):
    # The number of the command, among the session's commands that are not looks.
    number: int
    name: str
    operands: frozenset[str]
    cause: str


class LiveDetour(NamedTuple):
    evidence: str
    # The errors that were met on the way.
    causes: str


@dataclass
class DetourWatch:
    """One session's recent failures that no edit of the code has followed."""

    _failures: list[_Failure] = field(default_factory=list)
    _commands: int = 0

    def note_failure(self, command: str, output: str, root: str | None) -> None:
        jobs = _jobs_in(command)
        causes = complaint_in(output, root).causes
        if not (jobs and causes):
            return
        self._commands += 1
        cause = causes[0]
        # Findings in the code, failing tests, a slip of the folder and a bad connection are a day's ordinary work.
        is_ordinary = cause.file or is_assertion(cause.line) or is_wrong_folder(cause.line)
        if is_complaining(cause.printed) and not (is_ordinary or is_passing_trouble(cause.line)):
            failure = _Failure(self._commands, *jobs[-1], sanitize(cause.line))
            self._failures = [*self._failures, failure][-_REMEMBERED_COMMANDS:]

    def note_files(self, tool: str, files: tuple[str, ...]) -> None:
        """A failure that an edit of the code follows is taken to be mended by it."""
        if _EDITING_TOOL.match(tool) and not all(map(is_configuration, files)):
            self._failures.clear()

    def note_success(self, command: str) -> LiveDetour | None:
        jobs = _jobs_in(command) if self._failures else []
        if not jobs or _EDITING_TOOL.match(command):
            return None
        does_work = any(not only_looks(words) for _, words in rough_commands(command))
        self._commands += does_work
        recent = [failure for failure in self._failures if self._commands - failure.number <= _REMEMBERED_COMMANDS]
        same = [failure for failure in recent if any(_is_same_job(failure, *job) for job in jobs)]
        self._failures = [failure for failure in recent if failure not in same]
        if len(same) >= _FAILURES_OF_ONE_JOB:
            how = f"after {len(same)} failed attempts"
        elif same and does_work and self._commands - same[0].number > _COMMANDS_AFTER_ONE_FAILURE:
            how = f"{self._commands - same[0].number} commands after it failed"
        elif does_work and len(recent) >= (_FAILURES_OF_ANY_JOB if same else _FAILURES_OF_ANY_JOB + 2):
            how, same, self._failures = f"after {len(recent)} failed commands", recent, []
        else:
            return None
        name = next((name for name, operands in jobs if _is_same_job(same[-1], name, operands)), jobs[-1][0])
        error = f', first with "{quotable(same[0].cause)}"' if quotable(same[0].cause) else ""
        return LiveDetour(f"`{sanitize(name)}` has worked {how}{error}.", "\n".join(one.cause for one in same))


def _jobs_in(command: str) -> list[tuple[str, frozenset[str]]]:
    """The name and the operands of each program in a command line. Those that do work come last."""
    # The name of a host's tool, such as `Read`, is no program.
    programs = [words for _, words in rough_commands(command) if not (is_utility(words) or words[0].istitle())]
    programs = [words for words in programs if not words[0].startswith("-")]
    programs.sort(key=lambda words: not only_looks(words))
    return [
        (" ".join(name_of(words))[:80], frozenset(posixpath.basename(word) for word in words if word[0] != "-"))
        for words in programs
        if "--help" not in words and "--version" not in words
    ]


def _is_same_job(failure: _Failure, name: str, operands: frozenset[str]) -> bool:
    """The same name, or the same operands behind another launcher or another spelling of the program."""
    old, new = (posixpath.basename(one.split()[0]) for one in (failure.name, name))
    is_akin = (old in new or new in old) and failure.operands - {old} == operands - {new}
    is_wrapped = old != new and (failure.operands < operands or (len(operands) > 1 and operands < failure.operands))
    return name == failure.name or is_akin or is_wrapped
