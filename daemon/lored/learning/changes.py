"""Whether a later command does the job at which an earlier one failed, and what was changed to get it to work."""

import difflib
import itertools
import posixpath
import re
from collections import Counter
from typing import Literal, NamedTuple

from lored.learning.steps import (
    EXPORT,
    Run,
    Step,
    flag_name,
    is_configuration,
    is_option,
    is_path,
    pattern_character,
    trait,
)
from lored.model.activity.commands import is_utility, kind_of_check

# With these a command does less than was asked, so that its success mends nothing.
_NARROWING = re.compile(
    r"-[gknt]$|-run\b|--?(?:abort|deselect|exclude|filter|grep|if-present|ignore|keep-going|last-failed|lf|no-run|only"
    r"|pass-?[wW]ith|quit|skip|test-?[nN]ame|collect|dry-run|help|list|version)(?!-(?:scripts|engines|installed|requires))"
)
_NARROWING_A_CHECK = re.compile(r"-[mpw]$|--(?:bin|doc|lib|package|test|workspace=)\b")
_MISSING = re.compile(
    r"(?i)not found|no such file|(?:could not|cannot|can't|unable to) (?:find|open|read|access|locate|change)|"
    r"no (?:\w+ ){1,2}(?:named|found|in)\b|no rule to|missing script|not a (?:valid|\w+ repo)|"
    r"(?:does|did) not (?:exist|appear|contain|match)|neither"
)
_UNKNOWN_SUBCOMMAND = re.compile(r"(?i)(?:unknown|no such|unrecogni[sz]ed|not a \S+) (?:sub)?command")
_ASSERTING = re.compile(r"(?i)\bassert|\bexpect\(|^expected\b|not equal|(?-i:^FAILED)|--- FAIL|^\(fail\)")


class Change(NamedTuple):
    """How a command that works differs from one that failed."""

    kind: Literal["none", "quoting", "launcher", "variables", "flags", "folder", "steps"]
    # What sessions that made the same change have in common, whatever their files and errors.
    identity: tuple[str, ...] = ()
    # For a trap: what fails, and what works instead.
    failing: str = ""
    remedy: str = ""
    # The trait that the failing form has, after `+`, or lacks, after `-`. Empty if its way alone decides.
    condition: str = ""
    # For a fix: what to do.
    instruction: str = ""
    # Whether the error names what was changed. Then no edit in between can have been the real cure.
    is_named: bool = False
    # Whether it may be a slip of the finger, or another task. Then it counts only if several sessions make it.
    is_doubtful: bool = False


UNCHANGED = Change("none")


def change_between(failure: Step, later: Run) -> Change | None:
    """Return None if the later run does another job."""
    failed = failure.failed_run
    if later.role == "look" and failed.role != "look":
        return None
    named = {word for finding in failure.findings[:3] for word in finding.named}
    if later.name == failed.name and (change := _quoting(failed, later, named) or _refused_flag(failed, later, named)):
        return change
    if is_utility(failed.words) and failure.cause != f"{failed.words[0]}: not found":
        return None  # A utility fails mostly for what it is given, and the agent simply asks something else.
    before, after = failed.essentials, _spelt_alike(failed, later)
    starts_alike = later.name.split()[:2] == failed.name.split()[:2]
    if not starts_alike and (change := _launcher(failure, later, before, after)):
        return change
    if before[0] != after[0] or later.words[0] == EXPORT or not _same_job(before, after, failure):
        return None
    if names := [name for name, spelt in later.variables.items() if failed.variables.get(name) != spelt]:
        return variables_set(failed, later, names)
    if later.folder != failed.folder:
        return _folder(failure, later)
    return _flags(failed, before, after)


def another_way(failure: Step, later: Run) -> Change | None:
    """Another command in the place of one that failed. As a rule, only several sessions show that it does the job."""
    failed = failure.failed_run
    before, after = failed.essentials, _spelt_alike(failed, later)
    if before[0] == after[0]:
        return _other_subcommand(failure, later)
    if later.role == "edit" or is_utility(after) or is_assertion(failure.cause):
        return None
    if before[1:] and before[1:] == after[1:]:
        return _replaced(before[:1], after[:1], later)._replace(is_doubtful=True)
    if kind_of_check(before) and kind_of_check(before) == kind_of_check(after):
        return _replaced(failed.name.split(), later.name.split(), later)._replace(is_doubtful=True)
    return None


def _other_subcommand(failure: Step, later: Run) -> Change | None:
    """The program has no such subcommand, and another of its commands was given the same thing to work on."""
    failed = failure.failed_run
    *_, subcommand = name = failed.name.split()
    is_refused = _UNKNOWN_SUBCOMMAND.search(failure.cause) and subcommand in failure.findings[0].named
    parts = set(re.split(r"[\s/]", " ".join(later.words)))
    has_same_operand = not parts.isdisjoint(failed.operands[len(name) :])
    if not (is_refused and has_same_operand and later.text and len(name) > 1) or later.name == failed.name:
        return None
    is_typo = _is_typo(failed.name, later.name)
    instruction = f"Use `{later.name}` in its place, as in `{later.text}`"
    return _replaced(name, later.name.split(), later)._replace(instruction=instruction, is_doubtful=is_typo)


def variables_set(failed: Run, later: Run, names: list[str]) -> Change:
    settings = " ".join(later.variables[name] for name in names)
    instruction = _run_as(later, [later.name]) if all(later.variables[name] for name in names) else ""
    identity = ("variables", *sorted(names))
    return Change(
        "variables", identity, f"`{failed.name}`", f"it works with `{settings}`", f"-{trait(names[0])}", instruction
    )


def is_assertion(cause: str) -> bool:
    """Whether a line says that a test's expectation does not hold. Any number of things may have caused that."""
    return _ASSERTING.search(cause) is not None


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
        if paths and is_about_a_file and _MISSING.search(finding.line) and "contain" not in finding.line:
            return True
    return False


def _quoting(failed: Run, later: Run, named: set[str]) -> Change | None:
    quoted = [word for word in failed.patterns if word in named and word in later.words and word not in later.patterns]
    if not quoted:
        return None
    character = pattern_character(quoted[0])
    return Change(
        "quoting",
        ("quoting", character),
        f"An unquoted argument with `{character}` in it",
        "it works in single quotes",
        f"+{trait(f'unquoted {character}')}",
        f"Quote each argument that has `{character}` in it, as in `{later.name} '{quoted[0]}'`",
        is_named=True,
    )


def _refused_flag(failed: Run, later: Run, named: set[str]) -> Change | None:
    """The error names a flag, and the command works without it, whatever else differs."""
    before, after = ({flag_name(word) for word in run.essentials if word.startswith("-")} for run in (failed, later))
    refused = sorted({flag_name(word) for word in named} & (before - after))
    if not refused or " " in refused[0]:
        return None
    flag, others = refused[0], [word for word in later.essentials if flag_name(word) in after - before]
    # One new flag in an otherwise equal command takes the place of the refused one.
    instead = others[0] if len(others) == 1 and len(later.essentials) == len(failed.essentials) else ""
    is_typo = bool(instead) and _is_typo(flag, flag_name(instead))
    return _without_flag(failed, flag, instead)._replace(is_named=True, is_doubtful=is_typo)


def _without_flag(failed: Run, flag: str, instead: str) -> Change:
    remedy = f"it works with `{instead}` instead" if instead else "it works without that flag"
    instruction = f"Use `{instead}` in place of `{flag}`" if instead else f"Leave out `{flag}`"
    identity = ("without", failed.words[0], flag)
    return Change("flags", identity, f"`{failed.name} {flag}`", remedy, f"+{trait(flag)}", instruction)


def _launcher(failure: Step, later: Run, before: list[str], after: list[str]) -> Change | None:
    """A wrapper that was added or dropped, or another spelling, version or sibling of the program."""
    if is_utility(after) and not is_utility(before):
        return None
    for at in range(1, len(after)):
        if after[at] == before[0] and _same_job(before, after[at:], failure):
            return _replaced(before[:1], after[: at + 1], later)
    for at in range(1, len(before)):
        if before[at] == after[0] and _same_job(before[at:], after, failure):
            wrapper = " ".join(before[:at])
            remedy = f"the command works without it, as `{later.name}` does"
            instruction = f"Leave out `{wrapper}`. {_run_as(later, [later.name])}"
            return Change("launcher", ("without", wrapper), f"`{wrapper}`", remedy, "", instruction)
    old, new = posixpath.basename(before[0]), posixpath.basename(after[0])
    is_akin = old in new or new in old or _without_numbers(old) == _without_numbers(new)
    is_typo = _is_typo(old, new)
    if before[0] != after[0] and (is_akin or is_typo) and _same_job(before, after, failure):
        return _replaced(before[:1], after[:1], later)._replace(is_doubtful=is_typo)
    # An unrelated program does the same job only if the error says that the first is missing, or names the second.
    is_missing = failure.cause == f"{old}: not found"
    is_named = re.search(rf"\b(?:use|using|try|run) \W?{re.escape(new)}\b", failure.said) is not None
    if before[0] != after[0] and (is_missing or is_named):
        for i, j in ((1, 1), (2, 1), (1, 2)) if is_named else ((1, 1),):
            if before[i:] and before[i:] == after[j:]:
                return _replaced(before[:i], after[:j], later)
    return None


def _replaced(old: list[str], new: list[str], later: Run) -> Change:
    failing, working = " ".join(old), " ".join(new)
    identity = ("launcher", posixpath.basename(failing), working)
    return Change("launcher", identity, f"`{failing}`", f"`{working}` works", "", _run_as(later, new))


def _folder(failure: Step, later: Run) -> Change | None:
    failed = failure.failed_run
    goes_down = failed.folder == "." or later.folder.startswith(f"{failed.folder}/")
    # A shell that was left in a subfolder is a slip. To go there on purpose and have to come back is not.
    comes_back = later.folder == "." and failed.moved
    is_outside = any(run.folder.startswith(("/", "~", "..")) for run in (failed, later))
    is_about_the_place = _MISSING.search(failure.cause) and not failure.findings[0].file
    if is_outside or not (goes_down or comes_back) or not is_about_the_place:
        return None
    there = "at the top of the repository" if later.folder == "." else f"in the folder `{later.folder}`"
    here = "at the top" if failed.folder == "." else f"in `{failed.folder}`"
    command = later.text or later.name
    command = command if later.folder == "." else f"cd {later.folder} && {command}"
    return Change(
        "folder",
        ("folder", failed.words[0], later.folder),
        f"`{failed.name}` {here}",
        f"it works {there}",
        f"+{trait(f'in {failed.folder}')}",
        f"Run it {there}: `{command}`",
    )


def _flags(failed: Run, before: list[str], after: list[str]) -> Change:
    gone, new = Counter(before) - Counter(after), Counter(after) - Counter(before)
    added = []
    for previous, word in itertools.pairwise(after):
        if word in new and is_option(word):
            added.append(word)
        elif word in new and " " in word:
            del added[-1:]  # A flag that takes a text, such as a query, was about one session's own question.
        elif word in new:
            added += [word] if previous in new else [previous, word]
    added = list(dict.fromkeys(word for word in added if word != "--"))
    if not added:
        dropped = [flag_name(word) for word in gone if word.startswith("-") and not _NARROWING.match(word)]
        is_only_change = len(dropped) == len(gone) == 1 and not new
        # The error has not named the flag, so leaving it out may be mere chance.
        return _without_flag(failed, dropped[0], "")._replace(is_doubtful=True) if is_only_change else UNCHANGED
    flags, names = " ".join(added), [flag_name(word) for word in added if is_option(word)]
    # A flag that only got another value was there before, so the failing form is known by its way alone.
    condition = f"-{trait(names[0])}" if names[0] not in map(flag_name, before) else ""
    return Change(
        "flags",
        ("with", failed.words[0], *sorted(names if condition else added)),
        f"`{failed.name}`",
        f"it works with `{flags}`",
        condition,
        f"Run it with `{flags}`",
        is_doubtful=len(gone) == len(new) == 1 and _is_typo(min(gone), min(new)),
    )


def _same_job(before: list[str], after: list[str], failure: Step) -> bool:
    """Whether two commands with one program differ only in flags that do not make the second do less."""
    gone, new = Counter(before[1:]) - Counter(after[1:]), Counter(after[1:]) - Counter(before[1:])
    is_check = failure.failed_run.role == "check"
    if any(_NARROWING.match(word) or (is_check and _NARROWING_A_CHECK.match(word)) for word in new):
        return False
    for previous, word in itertools.pairwise(after):
        if word in new and not is_option(word):
            if _NARROWING.match(previous):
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


def _spelt_alike(failed: Run, later: Run) -> list[str]:
    """The later run's words, with each path spelt as the failed run spells the same file."""

    def is_same_file(one: str, other: str) -> bool:
        places = (posixpath.normpath(posixpath.join(run.folder, word)) for run, word in ((failed, one), (later, other)))
        short, long = sorted((posixpath.normpath(word).lstrip("./") for word in (one, other)), key=len)
        return len(set(places)) == 1 or (is_path(other) and bool(short) and f"/{long}".endswith(f"/{short}"))

    program, *arguments = later.essentials
    paths = [word for word in failed.words[1:] if is_path(word)]
    return [
        program,
        *(
            next((path for path in paths if not is_option(word) and is_same_file(path, word)), word)
            for word in arguments
        ),
    ]


def _run_as(later: Run, start: list[str]) -> str:
    """Tell how a command starts, with its variables. The arguments that follow were one session's own."""
    words = " ".join(start).split()
    command = " ".join([*later.variables.values(), *words])
    return f"Run it as `{command}`" + (", with the same arguments" if len(later.essentials) > len(words) else "")


def _without_numbers(word: str) -> str:
    return re.sub(r"[\d.]", "", word)


def _is_typo(wrong: str, right: str) -> bool:
    """Another number, as in a version, is no slip of the finger. Nor is a letter in front, as a sibling tool has."""
    if _without_numbers(wrong) == _without_numbers(right) or right.endswith(wrong) or wrong.endswith(right):
        return False
    changes = (change for change in difflib.SequenceMatcher(None, wrong, right).get_opcodes() if change[0] != "equal")
    edits = sum(max(end - start, other_end - other_start) for _, start, end, other_start, other_end in changes)
    return edits <= 1 or sorted(wrong) == sorted(right)
