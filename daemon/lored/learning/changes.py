"""What was changed in a command to get it to work, and how a fix and a trap say that."""

import itertools
import posixpath
import re
from collections import Counter
from typing import Literal, NamedTuple

from lored.learning import names
from lored.learning.jobs import MISSING, is_narrowing, is_same_job, is_typo, spelt_alike, without_numbers
from lored.learning.steps import EXPORT, Run, Step, flag_name, is_option, pattern_character, trait
from lored.model.activity.commands import is_utility, kind_of_check
from lored.model.activity.outputs import is_assertion

_UNKNOWN_SUBCOMMAND = re.compile(r"(?i)(?:unknown|no such|unrecogni[sz]ed|not a \S+) (?:sub)?command")


class Change(NamedTuple):
    """How a command that works differs from one that failed."""

    kind: Literal["none", "quoting", "launcher", "variables", "flags", "folder", "steps"]
    # What sessions that made the same change have in common, whatever their files and errors, and the values that
    # they gave to its flags or variables.
    identity: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    # As a fix tells it, as a repository's trap does, and as the machine's does if it can.
    instruction: str = ""
    warning: str = ""
    machine_warning: str = ""
    # Whether the machine's warning leaves out a value or a task that the repository's has.
    is_partial: bool = False
    # The trait that the failing form has, after `+`, or lacks, after `-`. Empty if its way alone decides.
    condition: str = ""
    # The words that a failed command must have for the fix to apply, where the error alone does not show that.
    program: str = ""
    # The wrapper, variables or flags that are new, which may be risky.
    added: str = ""
    # Whether the error names what was changed. Then no edit in between can have been the real cure.
    is_named: bool = False
    # Whether it may be a slip of the finger, chance, or another task. Then it counts only if several sessions make it.
    is_doubtful: bool = False


UNCHANGED = Change("none")


def change_between(failure: Step, later: Run) -> Change | None:
    """Return None if the later run does another job."""
    failed = failure.failed_run
    if (later.role == "look" and failed.role != "look") or later.words[0] == EXPORT:
        return None
    named = {word for finding in failure.findings[:3] for word in finding.named}
    if later.name == failed.name and (change := _quoting(failed, later, named) or _refused_flag(failed, later, named)):
        return change
    before, after = failed.essentials, spelt_alike(failed, later)
    starts_alike = later.name.split()[:2] == failed.name.split()[:2]
    if is_utility(before) and failure.cause != f"{before[0]}: not found":
        return _utility_flags(failure, before, after)
    if not starts_alike and (change := _launcher(failure, later, before, after)):
        return change
    if before[0] != after[0] or not is_same_job(before, after, failure):
        return None
    if failure.cause == f"{failed.prefix}: not found" and later.prefix != failed.prefix:
        change = _replaced([failed.prefix], [later.prefix], later) if later.prefix else _dropped([failed.prefix], later)
        instruction = f"Use `{later.prefix}` in place of `{failed.prefix}`" if later.prefix else change.instruction
        return change._replace(condition=f"+{trait(failed.prefix)}", instruction=instruction)
    if variables := {name: spelt for name, spelt in later.variables.items() if failed.variables.get(name) != spelt}:
        return variables_set(failed, variables)._replace(instruction=_run_as(later, [later.name]))
    if later.folder != failed.folder:
        return _folder(failure, later)
    return _flags(failure, before, after)


def another_way(failure: Step, later: Run) -> Change | None:
    """Another command in the place of one that failed. As a rule, only several sessions show that it does the job."""
    failed = failure.failed_run
    before, after = failed.essentials, spelt_alike(failed, later)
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
    instruction = f"Use `{later.name}` in its place, as in `{later.text}`"
    return _replaced(name, later.name.split(), later)._replace(
        instruction=instruction, is_doubtful=is_typo(failed.name, later.name)
    )


def variables_set(failed: Run, variables: dict[str, str]) -> Change:
    """`variables` has each name with its assignment. The caller adds the instruction."""
    settings = " ".join(variables.values())
    public = " ".join(map(names.without_value, variables.values()))
    remedy = f"it works with `{public}`" if public == settings else f"it works with `{public}` set"
    return Change(
        "variables",
        (without_numbers(names.public_name(failed) or failed.words[0]), *sorted(variables)),
        tuple(sorted(variables.values())),
        warning=f"`{failed.name}` fails here; it works with `{settings}`.",
        machine_warning=names.for_machine(failed, remedy),
        is_partial=public != settings or names.public_name(failed) != failed.name,
        condition=f"-{trait(next(iter(variables)))}",
        added=settings,
    )


def _quoting(failed: Run, later: Run, named: set[str]) -> Change | None:
    quoted = [word for word in failed.patterns if word in named and word in later.words and word not in later.patterns]
    if not quoted:
        return None
    character = pattern_character(quoted[0])
    warning = f"An unquoted argument with `{character}` in it fails {{}}; it works in single quotes."
    return Change(
        "quoting",
        (character,),
        instruction=f"Quote each argument that has `{character}` in it, as in `{later.name} '{quoted[0]}'`",
        warning=warning.format("here"),
        machine_warning=warning.format("on this machine") if character != "*" else "",
        condition=f"+{trait(f'unquoted {character}')}",
        # Unlike the other characters, `*` is mostly meant as a pattern.
        program=failed.words[0] if character == "*" else "",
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
    # At its error, to say "leave it out" only repeats the error. That is of use beforehand, as a trap.
    is_no_news = not instead or is_typo(flag, flag_name(instead))
    return _without_flag(failed, flag, instead)._replace(is_named=True, is_doubtful=is_no_news)


def _without_flag(failed: Run, flag: str, instead: str) -> Change:
    remedy = f"it works with `{instead}` instead" if instead else "it works without that flag"
    flags = [flag, instead] if instead else [flag]
    is_public = names.public_flags(flags) == flags and names.public_name(failed) == failed.name
    return Change(
        "flags",
        ("without", failed.words[0], flag),
        instruction=f"Use `{instead}` in place of `{flag}`" if instead else f"Leave out `{flag}`",
        warning=f"`{failed.name} {flag}` fails here; {remedy}.",
        machine_warning=names.for_machine(failed, remedy, flag) if is_public else "",
        condition=f"+{trait(flag)}",
        added=instead,
    )


def _launcher(failure: Step, later: Run, before: list[str], after: list[str]) -> Change | None:
    """A wrapper that was added or dropped, or another spelling, version or sibling of the program."""
    if is_utility(after) and not is_utility(before):
        return None
    for at in range(1, len(after)):
        if after[at] == before[0] and is_same_job(before, after[at:], failure):
            return _replaced(before[:1], after[: at + 1], later)
    for at in range(1, len(before)):
        if before[at] == after[0] and is_same_job(before[at:], after, failure):
            return _dropped(before[:at], later)
    if before[0] == after[0]:
        return None
    old, new = posixpath.basename(before[0]), posixpath.basename(after[0])
    is_akin = old in new or new in old or without_numbers(old) == without_numbers(new)
    if (is_akin or is_typo(old, new)) and is_same_job(before, after, failure):
        return _replaced(before[:1], after[:1], later)._replace(is_doubtful=is_typo(before[0], after[0]))
    # An unrelated program does the same job only if the error says that the first is missing, or names the second.
    is_missing = failure.cause == f"{old}: not found"
    is_named = re.search(rf"\b(?:use|using|try|run) \W?{re.escape(new)}\b", failure.said) is not None
    # How many words of each command name its program. One may take two, as a tool and its subcommand do.
    lengths = ((1, 1), (2, 1), (1, 2)) if is_named or (is_missing and is_akin) else ((1, 1),)
    for old_length, new_length in lengths if is_missing or is_named else ():
        if before[old_length:] and before[old_length:] == after[new_length:]:
            return _replaced(before[:old_length], after[:new_length], later)
    return None


def _replaced(old: list[str], new: list[str], later: Run) -> Change:
    failing, working = " ".join(old), " ".join(new)
    is_public = names.are_names(old) and names.are_names(new, old[0])
    return Change(
        "launcher",
        (posixpath.basename(failing), working),
        instruction=_run_as(later, new),
        warning=f"`{failing}` fails here; `{working}` works.",
        machine_warning=f"`{failing}` fails on this machine; `{working}` works." if is_public else "",
        program=failing,
        added=" ".join(word for word in new if word not in old),
    )


def _dropped(wrapper: list[str], later: Run) -> Change:
    failing = " ".join(wrapper)
    return Change(
        "launcher",
        ("without", failing),
        instruction=f"Leave out `{failing}`. {_run_as(later, [later.name])}",
        warning=f"`{failing}` fails here; the command works without it, as `{later.name}` does.",
        machine_warning=(
            f"`{failing}` fails on this machine; the command works without it." if names.are_names(wrapper) else ""
        ),
        program=failing,
    )


def _folder(failure: Step, later: Run) -> Change | None:
    failed = failure.failed_run
    goes_down = failed.folder == "." or later.folder.startswith(f"{failed.folder}/")
    # A shell that was left in a subfolder is a slip. To go there on purpose and have to come back is not.
    comes_back = later.folder == "." and failed.moved
    is_outside = any(run.folder.startswith(("/", "~", "..")) for run in (failed, later))
    is_about_the_place = MISSING.search(failure.cause) and not failure.findings[0].file
    if is_outside or not (goes_down or comes_back) or not is_about_the_place:
        return None
    there = "at the top of the repository" if later.folder == "." else f"in the folder `{later.folder}`"
    here = "at the top" if failed.folder == "." else f"in `{failed.folder}`"
    command = later.text or later.name
    command = command if later.folder == "." else f"cd {later.folder} && {command}"
    return Change(
        "folder",
        (failed.words[0], later.folder),
        instruction=f"Run it {there}: `{command}`",
        warning=f"`{failed.name}` fails {here}; it works {there}.",
        condition=f"+{trait(f'in {failed.folder}')}",
    )


def _utility_flags(failure: Step, before: list[str], after: list[str]) -> Change | None:
    """A utility fails mostly for what it is given, and the agent then asks something else. So this takes several."""
    if before[0] != after[0] or not failure.cause.startswith(f"{before[0]}: ") or MISSING.search(failure.cause):
        return None
    return _flags(failure, before, after)._replace(is_doubtful=True) if is_same_job(before, after, failure) else None


def _flags(failure: Step, before: list[str], after: list[str]) -> Change:
    failed = failure.failed_run
    gone, new = Counter(before) - Counter(after), Counter(after) - Counter(before)
    added = _added_arguments(after, new)
    flags = [flag_name(word) for word in added if is_option(word)]
    if not flags:
        dropped = [flag_name(word) for word in gone if word.startswith("-") and not is_narrowing(word)]
        is_only_change = len(dropped) == len(gone) == 1 and not new
        # The error has not named the flag, so leaving it out may be mere chance.
        return _without_flag(failed, dropped[0], "")._replace(is_doubtful=True) if is_only_change else UNCHANGED
    # A flag that only got another value was there before, so the failing form is known by its way alone.
    is_new = flags[0] not in map(flag_name, before)
    spelt, public = " ".join(word or "''" for word in added), " ".join(names.public_flags(added))
    remedy = f"it works with `{public}`" if public == spelt else f"it works with `{public}` set"
    return Change(
        "flags",
        ("with", names.public_name(failed) or failed.words[0], *sorted(flags)),
        tuple(spelt.replace("=", " ").split()),
        instruction=f"Run it with `{spelt}`",
        warning=f"`{failed.name}` fails here; it works with `{spelt}`.",
        machine_warning=names.for_machine(failed, remedy) if public and is_new else "",
        is_partial=public != spelt or names.public_name(failed) != failed.name,
        condition=f"-{trait(flags[0])}" if is_new else "",
        added=spelt,
        is_doubtful=not _is_plausible(failure, added, list(gone)),
    )


def _added_arguments(after: list[str], new: Counter[str]) -> list[str]:
    """The new flags with their values, and each old flag that has a new value."""
    added = []
    for previous, word in itertools.pairwise(after):
        if word in new and is_option(word):
            added.append(word)
        elif word in new and " " in word:
            del added[-1:]  # A flag that takes a text, such as a query, was about one session's own question.
        elif word in new:
            added += [word] if previous in new else [previous, word]
    return list(dict.fromkeys(word for word in added if word != "--"))


def _is_plausible(failure: Step, added: list[str], gone: list[str]) -> bool:
    """Whether one session is enough to believe that these arguments are the cure, and do not just ask for less."""
    if len(gone) == 1 and is_typo(gone[0], added[-1]):
        return False
    if any(flag_name(word) in failure.said for word in added if word.startswith("--")) or added[-1].isdigit():
        return True
    if not all(map(is_option, gone)):
        return False  # Another value is another target, such as another environment, or mends a mistaken one.
    # Nothing can be told of a flag that is a single letter.
    return not any(re.fullmatch(r"-\w", word) for word in added)


def _run_as(later: Run, start: list[str]) -> str:
    """Tell how a command starts, with its variables. The arguments that follow were one session's own."""
    if not all(later.variables.values()):
        return ""  # A value is too long to be passed on.
    words = " ".join(start).split()
    command = " ".join([*later.variables.values(), *words])
    return f"Run it as `{command}`" + (", with the same arguments" if len(later.essentials) > len(words) else "")
