"""Whether a later command is another attempt at what an earlier one failed to do, and how it differs."""

import difflib
import posixpath
import re

from lored.model.learning.commands import Part, is_cosmetic, read_line
from lored.model.learning.steps import Step

# With these a command does less than was asked, so that its success mends nothing.
_NARROWING = re.compile(
    r"-[km]$|--(?:deselect|ignore|skip|exclude|lf|last-failed|no-run|lib|doc|test|bin|if-present|passWithNoTests|grep|"
    r"testNamePattern|test-name-pattern|abort|keep-going)\b(?!-(?:scripts|engines|installed|requires|rust))"
)
_MISSING = re.compile(
    r"(?i)not found|no such file|could not (?:find|open|read)|cannot find|no \w+ (?:named|found)|no rule to|"
    r"missing script|not a git repo|does not (?:exist|appear)|neither"
)
_OF_THE_SHELL = re.compile(r"unexpected (?:EOF|token|end of file)|[Uu]nterminated quoted")


def attempt_in(step: Step, failure: Step) -> Part | None:
    """The part of a step's command that does what the failure's was to do."""
    if not (goal := read_line(failure.command).goal):
        return None
    parts = (part for part in read_line(step.command).parts if part.tool == goal.tool and part.role != "look")
    same_place = _MISSING.search(" ".join(failure.error)) is not None
    for part in parts:
        if _does_as_much(goal, part, failure) and (same_place or _folder(step, part) == _folder(failure, goal)):
            return part
    return None


def manner_of(step: Step, part: Part) -> frozenset[str]:
    """All that says how a command is run."""
    earlier = read_line(step.command).parts
    before = (its.words for its in earlier[: earlier.index(part)] if its.tool in ("export", "source", ".", "unset"))
    words = (*before, *part.launch, *part.arguments, f"in {_folder(step, part)}")
    return frozenset(word for word in words if not is_cosmetic(word))


def is_slip(failure: Step, before: frozenset[str], after: frozenset[str]) -> bool:
    """Whether all that was corrected is a typing mistake."""
    gone, new = before - after, after - before
    if _OF_THE_SHELL.search(" ".join(failure.error)):
        return True
    return len(gone) == len(new) == 1 and _is_typo(min(gone), min(new))


def _is_typo(wrong: str, right: str) -> bool:
    """Another number, as in `python3` or a port, is no slip of the finger. Nor is another package manager."""
    if re.sub(r"[\d.]", "", wrong) == re.sub(r"[\d.]", "", right) or {wrong, right} == {"npm", "pnpm"}:
        return False
    changes = (its for its in difflib.SequenceMatcher(None, wrong, right).get_opcodes() if its[0] != "equal")
    edits = sum(max(end - start, its_end - its_start) for _, start, end, its_start, its_end in changes)
    return edits <= 1 or sorted(wrong) == sorted(right) or (edits == 2 and len(wrong) == len(right) > 7)


def _folder(step: Step, part: Part) -> str:
    return posixpath.normpath(posixpath.join(step.cwd, part.folder))


def _does_as_much(goal: Part, part: Part, failure: Step) -> bool:
    before, after = ([word for word in its.arguments if not is_cosmetic(word)] for its in (goal, part))
    error = " ".join(failure.error).lower()
    for tag, start, end, its_start, its_end in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        gone, new = before[start:end], after[its_start:its_end]
        if tag == "equal" or (all(word in after for word in gone) and all(word in before for word in new)):
            continue
        if goal.role == "check" and any(_NARROWING.match(word) for word in new if word not in before):
            return False
        if new and (new[0] in ("--abort", "--skip", "--quit")):
            return False
        is_value = start > 0 and before[start - 1].startswith("-") and " " not in "".join(gone)
        if gone and not _is_option(gone[0]):
            # To run all the tests is to run those that failed.
            widened = not new and goal.role == "check" and re.search(r"[/.:]", gone[0])
            named = len(gone) == 1 and new and _stem(gone[0]) in error and any(_is_akin(gone[0], its) for its in new)
            if not (widened or named or (is_value and new and len(before[start - 1]) > 1 and goal.role != "check")):
                return False
        elif new and not _is_option(new[0]) and not (goal.tool == "git" and before[:1] in (["push"], ["pull"])):
            return False
    return True


def _is_option(word: str) -> bool:
    return word.startswith(("-", "+")) or re.match(r"[A-Z_]+=", word) is not None


def _stem(word: str) -> str:
    return re.split(r"[=<>@~]", posixpath.basename(word.lower().rstrip("/")) or word)[0] or word


def _is_akin(word: str, other: str) -> bool:
    one, another = _stem(word), _stem(other)
    return one in another or another in one or _is_typo(one, another)
