"""Follows each failure in a session's steps to what became of it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lored.learning.changes import UNCHANGED, Change, another_way, change_between, variables_set
from lored.learning.jobs import is_slip
from lored.learning.lessons import Recovery, Sequel
from lored.learning.recipes import (
    Leg,
    Measure,
    afterwards,
    bears_on,
    cure_in,
    is_routine,
    leg_between,
    sets_up,
    without_repeats,
)
from lored.learning.risks import commands_in, risk_in, risk_of_adding
from lored.learning.steps import EXPORT, Run, Step
from lored.model.activity.commands import is_utility
from lored.model.activity.outputs import is_assertion, is_passing_trouble
from lored.model.activity.signatures import kept_form, quotable
from lored.model.entries import derive_id

# Beyond these, too much else has happened to say what helped.
MOST_STEPS = 40
_LONGEST = timedelta(hours=2)
# A look that is corrected at all is corrected at once.
_MOST_STEPS_AFTER_A_LOOK = 5
_JUST_BEFORE = 6


class Attempt(NamedTuple):
    """A later run of the job that failed."""

    at: int
    step: Step
    run: Run
    change: Change
    worked: bool


def lessons_in(steps: Sequence[Step]) -> Iterator[Recovery | Sequel]:
    for at, step in enumerate(steps):
        if not is_worth_following(step):
            continue
        attempts = attempts_after(steps, at)
        repeat = next((attempt for attempt in attempts if _fails_alike(step, attempt)), None)
        success = attempts[-1] if attempts and attempts[-1].worked and not repeat else None
        recovery = _recovery(steps, at, attempts) if success else None
        if outcome := repeat or success:
            yield _sequel(steps, at, outcome, recovery)
        if recovery or (recovery := _by_another_way(steps, at)):
            yield recovery


def is_worth_following(step: Step) -> bool:
    return step.result == "failed" and bool(step.cause) and not is_slip(step) and not is_passing_trouble(step.cause)


def attempts_after(steps: Sequence[Step], at: int) -> list[Attempt]:
    """The later runs of the job that failed in `steps[at]`, up to the first that worked."""
    failure, attempts = steps[at], []
    most = _MOST_STEPS_AFTER_A_LOOK if failure.failed_run.role == "look" else MOST_STEPS
    # If any of several commands may have failed, only a line that has them all shows anything.
    companions = {run.name for run in failure.runs if not is_utility(run.words) and run is not failure.failed_run}
    for index, step in enumerate(steps[at + 1 : at + 1 + most], at + 1):
        if step.time - failure.time > _LONGEST:
            break
        if step.result not in ("worked", "failed") or (step.result == "failed" and is_slip(step)):
            continue
        if failure.guessed and not companions <= {run.name for run in step.runs}:
            continue
        for run in [step.failed_run] if step.result == "failed" else step.runs:
            if change := change_between(failure, run):
                # Behind a pipe, a run that prints all the same errors has failed, whatever it ends with.
                repeats = bool(step.hides) and failure.lines <= step.lines
                attempts.append(Attempt(index, step, run, change, step.result == "worked" and not repeats))
                break
        if attempts and attempts[-1].worked:
            break
    return attempts


def _fails_alike(failure: Step, attempt: Attempt) -> bool:
    """One line that both runs print may be harmless, so the likeliest few must all be there."""
    return not attempt.worked and {finding.line for finding in failure.findings[:3]} <= attempt.step.lines


def _sequel(steps: Sequence[Step], at: int, attempt: Attempt, recovery: Recovery | None) -> Sequel:
    since = steps[at + 1 : attempt.at + 1]
    runs = [*(run for step in since[:-1] for run in step.runs_that_worked), *attempt.step.runs]
    done = [run.text for run in runs if run.text] + [path for step in since for path in step.edits]
    key = recovery.key if recovery else _key(attempt.change)
    result: Literal["worked", "failed"] = "worked" if attempt.worked else "failed"
    return Sequel(tuple(sorted(steps[at].lines)), attempt.step.id, attempt.step.time, result, key, tuple(done))


def _recovery(steps: Sequence[Step], at: int, attempts: list[Attempt]) -> Recovery | None:
    success = attempts[-1]
    # A line that the run which worked printed too is harmless.
    failure = replace(steps[at], findings=tuple(f for f in steps[at].findings if f.line not in success.step.lines))
    # The first attempt that was made in the way that worked in the end, and that got past this error.
    turn = next(attempt for attempt in attempts if attempt.change.identity == success.change.identity)
    just_written = {path for step in steps[max(at - _JUST_BEFORE, 0) : at + 1] for path in step.edits}
    leg = leg_between(failure, steps[at + 1 : turn.at], turn.step, turn.run, just_written)
    change = success.change
    if change.kind == "flags" and not change.is_named:
        # Flags that get past a failing test or a finding only ask for less. Steps explain more than a doubtful flag.
        asks_for_less = is_assertion(failure.cause) or any(finding.file for finding in failure.findings[:1])
        if asks_for_less or (change.is_doubtful and leg.measures):
            change = UNCHANGED
    measures = [] if change.is_named else cure_in(leg, failure)
    if change.identity:
        # The change alone would explain the success, so a step beside it needs a sign that it was needed.
        measures = [measure for measure in measures if bears_on(measure, failure) or sets_up(measure)]
    if not failure.cause or not (measures or change.identity):
        return None
    if turn is not success and not leg.edits_code:
        # The errors that came next will meet the next agent too.
        rest = leg_between(turn.step, steps[turn.at + 1 : success.at], success.step, success.run, just_written)
        measures = without_repeats(measures + cure_in(rest, turn.step))
    if leg.edits_code and not change.is_named and change.kind not in ("launcher", "variables"):
        change = UNCHANGED
    if change.kind in ("none", "flags") and measures:
        change = _by_measures(failure.failed_run, change, measures)
    needs_instruction = change.kind != "steps" and not measures
    if not change.identity or (needs_instruction and not change.instruction) or not all(one.told for one in measures):
        return None
    return _with_evidence(steps, at, failure, success._replace(change=change), measures, _is_firm(failure, change, leg))


def _is_firm(failure: Step, change: Change, leg: Leg) -> bool:
    """Whether the change, and no edit of the code, is what helped."""
    return change.is_named or not leg.edits_code or any(bears_on(measure, failure) for measure in leg.measures)


def _by_measures(failed: Run, change: Change, measures: list[Measure]) -> Change:
    """The change that consists of steps before the command, and perhaps of new flags too."""
    runs = [measure.run for measure in measures if measure.run]
    variables = {name: spelt for run in runs for name, spelt in run.variables.items()}
    if change.kind == "none" and variables and [run.words[0] for run in runs] == [EXPORT] * len(measures):
        # Sessions that export a variable and those that set it for one command have made the same change.
        return variables_set(failed, variables)
    return Change(
        "steps",
        (*sorted({measure.identity for measure in measures}), *change.identity),
        change.values,
        instruction=change.instruction,
        warning=f"`{failed.name}` can fail here until this has been done:",
        condition=f"-{measures[-1].trait}",
        added=change.added,
    )


def _by_another_way(steps: Sequence[Step], at: int) -> Recovery | None:
    """The case that the next thing which the agent did was to run another program for the same job, and it worked."""
    failure = steps[at]
    is_look = failure.failed_run.role == "look"
    for index, step in enumerate(steps[at + 1 : at + 1 + _JUST_BEFORE], at + 1):
        runs = [run for run in step.runs if run.role != "look" or (is_look and not is_utility(run.words))]
        if step.edits or runs:
            change = another_way(failure, runs[0]) if len(runs) == 1 and step.result == "worked" else None
            if change and change.instruction and not step.edits:
                success = Attempt(index, step, runs[0], change, True)
                return _with_evidence(steps, at, failure, success, [], is_firm=True)
            break
    return None


def _with_evidence(
    steps: Sequence[Step], at: int, failure: Step, success: Attempt, measures: list[Measure], is_firm: bool
) -> Recovery:
    failed, change = failure.failed_run, success.change
    error = next(filter(None, (quotable(finding.line) for finding in failure.findings[:3])), "")
    earlier = [step for step in steps[max(at - MOST_STEPS, 0) : at] if step.result == "failed" and step.runs]
    instructions, taken = [measure.told for measure in measures], [measure.step for measure in measures]
    risk = risk_in(commands_in(instructions), failure.advice) or risk_of_adding(
        change.added, failed.name, failure.advice
    )
    if change.instruction:
        instructions.append(change.instruction)
        taken.append(success.step.id)
    is_missing = change.kind == "launcher" and failure.cause == f"{failed.words[0]}: not found"
    return Recovery(
        key=_key(change),
        kind=change.kind,
        error=failure.id,
        closing=success.step.id,
        taken=tuple(taken),
        time=success.step.time,
        calls=1 + sum(step.cause == steps[at].cause and step.failed_run.name == failed.name for step in earlier),
        name=failed.name,
        cause=kept_form(failure.cause),
        text=f"`{failed.name}` failed" + (f' with "{error}"' if error else "") + ". This got it to work:",
        steps=(*instructions, *afterwards(measures)),
        program=change.program,
        warning=change.warning,
        machine_warning=change.machine_warning,
        is_partial=change.is_partial,
        form=failed.any_way if is_missing else f"{failed.way}{change.condition}",
        is_firm=is_firm,
        is_doubtful=change.is_doubtful or is_assertion(failure.cause) or is_routine(measures, failure),
        risk=risk,
    )


def _key(change: Change) -> str:
    """The key of a change with its values. It names only the kind, and so nothing of a project."""
    family = f"learned/{change.kind}-{derive_id('fix', *change.identity, digits=10)}"
    return f"{family}-{derive_id('values', *change.values, digits=4)}" if change.values else family
