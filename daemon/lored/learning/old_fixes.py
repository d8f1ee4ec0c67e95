"""Judges the fixes that the first release learned by the present rules. It parses commands, so it runs in a worker.

Only a fix's own words are left to go by, since its session may be gone.
"""

import re

from lored.learning.lessons import JudgeFixes, OldFix
from lored.learning.risks import commands_in, risk_in
from lored.learning.runs import read_line
from lored.learning.steps import Run, is_path
from lored.model.activity.outputs import is_in_the_code, is_specific, is_wrong_folder, without_label

_CORRECTION = "Run it as "
_FAILED_NAME = re.compile(r"`([^`]+)` failed")
_GARBLED = re.compile(r"=\$(?:\s|$)|<<\s*(?:\)|…|$)")


def answer(task: JudgeFixes) -> dict[str, str]:
    """Return the id of each fix that fails, with the reason."""
    faults = {fix.id: fault for fix in task.fixes if (fault := _fault_in(fix))}
    # The present rules keep one memory for one change. The shortest has the least of its session's own arguments.
    changes = set[tuple[str, ...]]()
    for fix in sorted(task.fixes, key=lambda fix: (len("".join(fix.steps)), fix.id)):
        if fix.id not in faults and fix.steps[-1].startswith(_CORRECTION):
            run = _runs_of(fix.steps[-1])[-1]
            change = (fix.scope, _failed_name(fix).partition(" ")[0], run.words[0], *run.variables)
            if change in changes:
                faults[fix.id] = "another fix teaches the same change"
            changes.add(change)
    return faults


def _failed_name(fix: OldFix) -> str:
    found = _FAILED_NAME.match(fix.text)
    return found[1] if found else ""


def _runs_of(step: str) -> tuple[Run, ...]:
    """Empty if the step's command was garbled."""
    command = (commands_in([step]) or [""])[0]
    return () if _GARBLED.search(command) else read_line(command, ".", None, ()).runs


def _fault_in(fix: OldFix) -> str | None:
    # A line that could be taken for an order is kept only as a digest, which starts with `#`.
    causes = [line for line in fix.signature if line.startswith("#") or is_specific(without_label(line))]
    if not causes or any(map(is_in_the_code, causes)) or any(map(is_wrong_folder, fix.signature)):
        return "its error names no specific cause"
    if risk_in(commands_in(fix.steps)):
        return "a step is risky, and nobody has reviewed it"
    helps = False
    for step in fix.steps:
        if step.startswith("Change "):
            helps = True
            continue
        runs = _runs_of(step)
        if not runs:
            return "a step cannot be run"
        if step.startswith(_CORRECTION):
            helps |= _shows_a_change(runs, _failed_name(fix), " ".join(fix.signature))
        else:
            helps |= any(run.role == "work" for run in runs)
    return None if helps else "no step is a cure"


def _shows_a_change(runs: tuple[Run, ...], failed_name: str, error: str) -> bool:
    """Whether a corrected command visibly differs from the one that failed in more than its task or its files."""
    *before, last = runs
    if last.variables or last.words[0] != failed_name.partition(" ")[0]:
        return True
    if any(run.role == "work" and run.words[0] != last.words[0] for run in before):
        return True
    has_flags = any(word.startswith("--") for word in last.essentials)
    return (has_flags or last.moved) and not any(is_path(word) and word in error for word in last.words)
