"""Which of the things that an agent did between a failure and the next attempt belong to the cure."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from lored.learning.steps import EXPORT, Run, Step, is_configuration, is_path, trait

_MOST_MEASURES = 5
_PROSE = re.compile(r"\.(?:md|mdx|rst|txt|log)$", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]{3,}")
_COMMON_WORDS = frozenset(
    """and are can cannot command could directory does error errno exist failed fatal file find for found from has
    line missing module named not run src such test tests that the this was with""".split()
)
_SETTING_UP = re.compile(
    r"install|build|generate|migrat|set-?up|create|\b(?:add|export|init|source|start|sync|up)\b|^\. "
)
# Git is the one tool that Lore knows, since it puts other code in the place of the code that failed.
_SWITCHES_CODE = re.compile(
    r"git (?:-C \S+ )?(?:apply|checkout|cherry-pick|merge|pull|rebase|reset|restore|revert|stash|switch)\b"
)
_KEEPS_BOOKS = re.compile(r"git (?:add|commit|fetch|push)\b")


class Measure(NamedTuple):
    """One thing that was done: a command, or a change to a configuration file."""

    # The id of its step.
    step: str
    # As a fix tells it. Empty if it cannot be told whole.
    told: str
    # What it has in common with the same measure in another session.
    identity: str
    run: Run | None = None

    @property
    def trait(self) -> str:
        """The digest by which the evidence shows that a session has taken this measure."""
        return self.run.way if self.run else trait(self.identity)


class Leg(NamedTuple):
    """What was done from one attempt to the next."""

    measures: list[Measure]
    # Whether code was changed too, which may be what really helped.
    edits_code: bool
    # The names of the files of that code.
    edited: frozenset[str]


def leg_between(failure: Step, between: Sequence[Step], attempt: Step, run: Run, just_written: set[str]) -> Leg:
    """`run` is the attempt's run that does the failed job. `just_written` are the files edited before the failure."""
    failed = failure.failed_run
    at = attempt.runs.index(run)
    # What stood before the failed command in its own line had been done already.
    done_before = {other.job for other in failure.runs if other is not failed}
    steps_and_runs = [(step, step.runs_that_worked) for step in between] + [(attempt, attempt.runs[:at])]
    measures: list[Measure] = []
    edits_code = False
    edited = set[str]()
    for step, runs in steps_and_runs:
        for path, added in step.edits.items() if step.result != "void" else ():
            # To mend a file that one has just broken oneself is ordinary editing.
            if is_configuration(path) and path not in just_written:
                told = f"Change `{path}`" + (f", adding `{' '.join(added)}`" if added else "")
                measures.append(Measure(step.id, told, f"change {path}"))
            elif not _PROSE.search(path):
                edits_code = True
                edited.add(posixpath.basename(path))
        for other in runs:
            switches_code = _SWITCHES_CODE.match(" ".join(other.words)) and failed.words[0] != other.words[0]
            edits_code |= other.role == "edit" or bool(switches_code)
            is_retry = other.operands in (failed.operands, failed.operands[: max(len(other.operands), 2)])
            # Keeping git's own books does nothing for another program.
            is_aside = other.words[0] != failed.words[0] and _KEEPS_BOOKS.match(other.name)
            is_repeated = step is attempt and (other.job in done_before or _is_in_instruction(other, attempt, run))
            if other.role == "work" and not (switches_code or is_repeated or is_retry or is_aside):
                measures.append(_measure(step, other, failed))
    return Leg(without_repeats(measures), edits_code, frozenset(edited))


def _is_in_instruction(setting: Run, attempt: Step, run: Run) -> bool:
    """Whether a run only sets variables that no step uses. The fix tells those with the command."""
    names = setting.words[1:]
    is_used = any(
        f"${name}" in other.text.replace("${", "$")
        for other in attempt.runs
        if other.words[0] != EXPORT and other is not run
        for name in names
    )
    return setting.words[0] == EXPORT and all(name in run.variables for name in names) and not is_used


def changes_code(step: Step) -> bool:
    is_code = (not is_configuration(path) and not _PROSE.search(path) for path in step.edits)
    return any(is_code) or any(run.role == "edit" for run in step.runs)


def without_repeats(measures: list[Measure]) -> list[Measure]:
    """Of commands that differ only in their flags' values, the last has put the others right."""

    def shape(measure: Measure) -> tuple[str, ...]:
        words = measure.run.essentials if measure.run else [measure.told]
        return tuple(word for previous, word in zip(["", *words], words, strict=False) if previous[:2] != "--")

    return list({shape(measure): measure for measure in measures}.values())


def afterwards(measures: Sequence[Measure]) -> list[str]:
    """What has to follow the command. A recipe that stashes the agent's work must bring that back."""
    stashes = any(measure.run and measure.run.name in ("git stash", "git stash push") for measure in measures)
    return ["Afterwards, `git stash pop`"] if stashes else []


def cure_in(leg: Leg, failure: Step) -> list[Measure]:
    """The measures that got a command past its error. None if an edit may have done that."""
    if not leg.edits_code and len(leg.measures) <= _MOST_MEASURES:
        return [measure for measure in leg.measures if measure is leg.measures[-1] or not is_ritual(measure)]
    # A compiler's or a linter's finding is mended in the code, and so is an error about a file that was then edited.
    is_finding = bool(failure.findings and failure.findings[0].file)
    if is_finding or any(name in line for name in leg.edited for line in failure.lines):
        return []
    return [measure for measure in leg.measures if bears_on(measure, failure)][:_MOST_MEASURES]


def bears_on(measure: Measure, failure: Step) -> bool:
    """Whether the output asked for a measure, or the measure names what the error is about."""
    if measure.run and " " in measure.run.name and measure.run.name in failure.said:
        return True
    clues = _words(failure.cause) - _words(" ".join(failure.failed_run.words))
    words = (
        _words(" ".join(word for word in measure.run.words[1:] if not is_path(word) or "@" in word))
        if measure.run
        else set()
    )
    return any(clue in word for clue in clues for word in words if len(clue) > 3 or clue == word)


def is_routine(measures: Sequence[Measure], failure: Step) -> bool:
    """Whether git has only been told what it asked for, such as to stash or to pull. That is no news at its error."""
    commands = [measure.run.words[:2] if measure.run else () for measure in measures]
    is_asked_for = (len(words) == 2 and words[0] == "git" and words[1] in failure.said for words in commands)
    return failure.failed_run.words[0] == "git" and bool(commands) and all(is_asked_for)


def is_ritual(measure: Measure) -> bool:
    """Whether a measure is one that agents try on the off chance. If something else had to follow, it did not help."""
    return re.search(r"\b(?:clean|cache|prune)\b", measure.identity) is not None


def sets_up(measure: Measure) -> bool:
    return measure.run is None or _SETTING_UP.search(measure.identity) is not None


def _measure(step: Step, run: Run, failed: Run) -> Measure:
    words, text, note = run.essentials, run.text, ""
    # Arguments that end both this command and the failed one, such as a branch's name, were one session's own.
    shared = " ".join(failed.words[2:])
    if run.words[0] == failed.words[0] and len(failed.words) > 3 and text.endswith(f" {shared}"):
        words, text = words[: 2 - len(failed.words)], text.removesuffix(f" {shared}")
        note = ", with the same arguments"
    if run.folder != ".":
        note += f" in `{run.folder}`"
    is_outside = run.folder.startswith(("/", "~", ".."))
    identity = " ".join(posixpath.basename(word) for word in words if not word.startswith("-"))
    return Measure(step.id, f"`{text}`{note}" if text and not is_outside else "", identity, run)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower())) - _COMMON_WORDS
