"""Whether two commands do the same job, and whether a failure was a mere slip."""

import difflib
import itertools
import posixpath
import re
from collections import Counter

from lored.learning.steps import Run, Step, is_configuration, is_option, is_path

# With these a command does less than was asked, so that its success mends nothing.
_NARROWING = re.compile(
    r"-[ghknt]$|-run\b|-+(?:abort|collect|dry-run|exit-zero|help|if-present|keep-going|last-failed|lf|list|no-run|quit"
    r"|version)\b|(?i:-\S*(?:deselect|exclude|filter|grep|ignore|only|pass-?with|skip|warnings))"
    r"(?!-(?:scripts|engines|installed|requires|binary))"
)
_NARROWING_A_CHECK = re.compile(r"-[mpuw]$|--(?:bin|doc|lib|package|tag|workspace=)\b|-+(?:D?test|short|update)")
MISSING = re.compile(
    r"(?i)not found|no such file|(?:could not|cannot|can't|unable to) (?:find|open|read|access|locate|change)|"
    r"no (?:\w+ ){1,2}(?:named|found|in)\b|no rule to|missing script|not a (?:valid|\w+ repo)|"
    r"(?:does|did) not (?:exist|appear|contain|match)|neither"
)


def is_narrowing(flag: str) -> bool:
    return _NARROWING.match(flag) is not None


def is_same_job(before: list[str], after: list[str], failure: Step) -> bool:
    """Whether two commands with one program differ only in flags that do not make the second do less."""
    gone, new = Counter(before[1:]) - Counter(after[1:]), Counter(after[1:]) - Counter(before[1:])
    is_check = failure.failed_run.role == "check"
    if any(_NARROWING.match(word) or (is_check and _NARROWING_A_CHECK.match(word)) for word in new):
        return False
    for previous, word in itertools.pairwise(after):
        if word in new and not is_option(word):
            if previous == "--" or _NARROWING.match(previous):
                return False
            is_setting = not is_path(word) or is_configuration(word) or not is_check
            if not (previous.startswith("-") and is_setting and (" " not in word or previous in new)):
                return False
    for previous, word in itertools.pairwise(before):
        if word in gone and not is_option(word):
            # To run all the tests is to run those that failed.
            is_widened = is_check and is_path(word) and all(other.startswith("-") for other in new)
            is_refused = previous in after and any(part in failure.said for part in re.split(r"[,=]", word) if part)
            is_value = previous.startswith("-") and not is_path(word) and (previous in gone or is_refused)
            if not (is_widened or is_value):
                return False
    return True


def spelt_alike(failed: Run, later: Run) -> list[str]:
    """The later run's words, with each path spelt as the failed run spells the same file."""

    def is_same_file(one: str, other: str) -> bool:
        places = (posixpath.normpath(posixpath.join(run.folder, word)) for run, word in ((failed, one), (later, other)))
        short, long = sorted((posixpath.normpath(word).lstrip("./") for word in (one, other)), key=len)
        return len(set(places)) == 1 or (is_path(other) and bool(short) and f"/{long}".endswith(f"/{short}"))

    program, *arguments = later.essentials
    paths = [word for word in failed.words if is_path(word)]
    return [
        program,
        *(
            next((path for path in paths if not is_option(word) and is_same_file(path, word)), word)
            for word in arguments
        ),
    ]


def is_slip(failure: Step) -> bool:
    """Whether a command failed because a path that it was given is not there, as in the wrong folder."""
    run = failure.failed_run
    if run.words[0] == "cd" or any(finding.line.startswith("cd:") for finding in failure.findings):
        return True
    # The shell's own words for a redirection into a folder that is not there.
    if failure.cause.startswith("no such file or directory: ") and run.words[0] not in failure.findings[0].named:
        return True
    for finding in failure.findings[:2]:
        operands = [word for word in finding.named if word in run.words[1:] and word not in run.name.split()]
        paths = [word for word in operands if not word.startswith("-") and word not in run.patterns]
        # The general line has lost the path that only says who asked for a missing thing.
        paths = [word for word in paths if posixpath.basename(word.rstrip("/")) in finding.line]
        is_about_a_file = any(map(is_path, paths)) or re.search(r"(?i)\b(?:file|directory|path)", finding.line)
        if paths and is_about_a_file and MISSING.search(finding.line) and "contain" not in finding.line:
            return True
    return False


def without_numbers(word: str) -> str:
    return re.sub(r"[\d.]", "", word)


def is_typo(wrong: str, right: str) -> bool:
    """Another number, as in a version, is no slip of the finger. Nor is a letter in front, as a sibling tool has."""
    if without_numbers(wrong) == without_numbers(right) or right.endswith(wrong) or wrong.endswith(right):
        return False
    changes = (change for change in difflib.SequenceMatcher(None, wrong, right).get_opcodes() if change[0] != "equal")
    edits = sum(max(end - start, other_end - other_start) for _, start, end, other_start, other_end in changes)
    return edits <= 1 or sorted(wrong) == sorted(right)
