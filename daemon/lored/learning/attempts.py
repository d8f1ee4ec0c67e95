"""Whether a later command is another attempt at what an earlier one failed to do, and how it differs."""

import difflib
import posixpath
import re

from lored.model.activity.commands import Part, is_cosmetic, read_line
from lored.model.activity.steps import Step, goal_of

# With these a command does less than was asked, so that its success mends nothing.
_NARROWING = re.compile(
    r"-[kmpwt]$|--(?:package|workspace=|filter|deselect|ignore|skip|exclude|lf|last-failed|no-run|lib|doc|test|bin|if-present|passWithNoTests|grep|"
    r"testNamePattern|test-name-pattern|abort|keep-going)\b(?!-(?:scripts|engines|installed|requires|rust))"
)
_MISSING = re.compile(
    r"(?i)not found|no such file|could not (?:find|open|read)|cannot find|no \w+ (?:named|found)|no rule to|"
    r"missing script|not a git repo|does not (?:exist|appear)|neither"
)
_PATH = re.compile(r"^[^-].*(?:/|\.[a-z]+$|::)")
_NAMES_A_REMOTE = re.compile(r"git (?:push|pull)\b")
_OF_THE_SHELL = re.compile(r"unexpected (?:EOF|token|end of file)|[Uu]nterminated quoted")


def attempt_in(step: Step, failure: Step) -> Part | None:
    """The part of a step's command that does what the failure's was to do."""
    if not (goal := goal_of(failure)):
        return None
    parts = (part for part in read_line(step.command).parts if part.tool == goal.tool and part.role != "look")
    same_place = _MISSING.search(" ".join(failure.error)) is not None
    for part in parts:
        here, there = _folder(step, part), _folder(failure, goal)
        # A folder beside it is another package.
        is_nested = "." in (here, there) or f"{here}/".startswith(f"{there}/") or there.startswith(f"{here}/")
        if _does_as_much(goal, part, failure) and ((same_place and is_nested) or here == there):
            return part
        if here != there and goal.arguments != part.arguments and _from_root(goal, there) == _from_root(part, here):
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
    return len(gone) == len(new) == 1 and not min(gone).startswith("in ") and _is_typo(min(gone), min(new))


def _is_typo(wrong: str, right: str) -> bool:
    """Another number, as in `python3` or a port, is no slip of the finger. Nor is another package manager."""
    if re.sub(r"[\d.]", "", wrong) == re.sub(r"[\d.]", "", right) or {wrong, right} == {"npm", "pnpm"}:
        return False
    changes = (its for its in difflib.SequenceMatcher(None, wrong, right).get_opcodes() if its[0] != "equal")
    edits = sum(max(end - start, its_end - its_start) for _, start, end, its_start, its_end in changes)
    return edits <= 1 or sorted(wrong) == sorted(right) or (edits == 2 and len(wrong) == len(right) > 7)


def _folder(step: Step, part: Part) -> str:
    return posixpath.normpath(posixpath.join(step.cwd, part.folder))


def _from_root(part: Part, folder: str) -> list[str]:
    return [posixpath.normpath(f"{folder}/{word}") if _PATH.search(word) else word for word in part.arguments]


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
        if gone and not _is_option(gone[0]):
            # To run all the tests is to run those that failed.
            widened = not new and goal.role == "check" and _PATH.search(gone[0])
            option, is_named = before[start - 1] if start else "", len(gone) == 1 and _stem(gone[0]) in error
            is_setting = option.startswith("-") and is_named and not _PATH.search(gone[0])
            is_message = goal.tool == "git" and re.fullmatch(r"-\w?m", option)
            if not (
                widened
                or (new and (is_setting or is_message))
                or (is_named and any(_is_akin(gone[0], its) for its in new))
            ):
                return False
            continue
        drops_a_file = any(_PATH.search(word) and not _is_option(word) and word not in after for word in gone)
        adds_a_task = new and not _is_option(new[0]) and new[0] not in before and not _NAMES_A_REMOTE.match(goal.words)
        if drops_a_file or adds_a_task:
            return False
    return True


def _is_option(word: str) -> bool:
    return word.startswith(("-", "+")) or re.match(r"[A-Z_]+=", word) is not None


def _stem(word: str) -> str:
    return re.split(r"[=<>@~]", posixpath.basename(word.lower().rstrip("/")) or word)[0] or word


def _is_akin(word: str, other: str) -> bool:
    one, another = _stem(word), _stem(other)
    return one in another or another in one or _is_typo(one, another)
