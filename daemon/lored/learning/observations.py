"""What a session's steps add to the evidence, besides its recoveries: what worked, what failed, and what took long."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from lored.learning.jobs import is_slip
from lored.learning.lessons import Detour, Failure, Success
from lored.learning.recipes import changes_code
from lored.learning.recoveries import attempts_after, is_worth_following
from lored.learning.steps import EXPORT, Finding, Run, Step, finding_digest, is_path, trait
from lored.model.activity.commands import kind_of_check
from lored.model.activity.outputs import is_failed_test, is_in_the_code
from lored.model.activity.signatures import digest_of_line, quotable

_FINDINGS_OF_A_FAILURE = 5
# An argument that was made for one call: a text, an id or an address.
_ONE_OFF = re.compile(r" |\d\d|@|://")
_FAILURES_OF_A_DETOUR = 2
_STEPS_OF_A_DETOUR = 4
# A session that has taken more steps than this since a failure, looks apart, has not stopped at it.
_STEPS_AFTER_A_FAILURE = 8
# A hand-off leaves out a longer command's arguments, and a longer error, rather than cut them.
_COMMAND_CHARACTERS, _ERROR_CHARACTERS = 80, 160


def successes_in(steps: Sequence[Step], new_ids: set[str]) -> Iterator[Success]:
    # After `source` or a new `PATH`, a name may stand for another program than the one that fails.
    has_other_programs = False
    for step in steps:
        # Behind a pipe, any line that looks like an error may be one.
        is_clean = step.result == "worked" and not (step.hides and step.findings)
        harmless = tuple(map(digest_of_line, step.lines)) if step.result == "worked" and not step.hides else ()
        for run in step.runs_that_worked:
            has_other_programs |= (
                bool({"source", ".", "activate"} & {run.words[0], *run.name.split()}) or "PATH" in run.variables
            )
            if step.id in new_ids:
                is_proof = is_clean and not (run.own_code or has_other_programs)
                yield from _successes_of(
                    run, Success(run.way, tuple(sorted(run.traits)), run.job, step.time, is_proof, harmless)
                )


def _successes_of(run: Run, success: Success) -> Iterator[Success]:
    """Count a success for this way of running the program, for the program as a whole, and for exported variables."""
    if run.words[0] == EXPORT:
        yield from (Success(trait(name), (), "", success.time, False, ()) for name in run.variables)
    elif len(run.words) > 1 or run.role != "look":
        yield success
        if run.role != "look":
            yield Success(run.any_way, (), "", success.time, success.is_proof, ())


def failures_in(steps: Sequence[Step]) -> Iterator[Failure]:
    """Each line with which a command has failed, and whether the next session is going to meet that too."""
    failed = [
        (at, step) for at, step in enumerate(steps) if is_worth_following(step) and step.failed_run.role != "look"
    ]
    calls = Counter((step.cause, step.failed_run.job) for _, step in failed)
    for at, step in failed:
        run, later = step.failed_run, steps[at + 1 :]
        attempts = attempts_after(steps, at)
        edited = {posixpath.basename(path) for other in later for path in other.edits}
        may_be_mended = _passes_after_an_edit(run, later) or any(map(_takes_back_edits, later))
        # After the likeliest cause, only a line about a file or a test stands for a failure of its own.
        findings = [step.findings[0], *filter(_names_its_place, step.findings[1:])]
        for finding in findings[:_FINDINGS_OF_A_FAILURE]:
            is_gone = any(attempt.worked or not _has(attempt.step, finding) for attempt in attempts)
            was_edited = any(name == posixpath.basename(finding.file) or name in finding.line for name in edited)
            is_distinct = _names_its_place(finding) or not is_in_the_code(finding.line)
            yield Failure(
                finding_digest(finding.line, finding.file),
                digest_of_line(finding.line),
                run.job,
                run.name,
                quotable(finding.line),
                step.time,
                calls[step.cause, run.job] if finding is findings[0] else 0,
                stands=_is_about_the_project(run) and is_distinct and not (is_gone or was_edited or may_be_mended),
            )


def _names_its_place(finding: Finding) -> bool:
    return bool(finding.file) or is_failed_test(finding.line)


def _is_about_the_project(run: Run) -> bool:
    """Whether the next session's run of a command will fail alike. Git's failures are about one moment's state."""
    is_one_off = run.words[0] == "git" or any(map(_ONE_OFF.search, run.words))
    return not run.own_code and (run.role == "check" or not is_one_off)


def _passes_after_an_edit(failed: Run, later: Sequence[Step]) -> bool:
    """Whether the code was edited, and another check of the same kind then passed."""
    kind = kind_of_check(failed.words)
    after_edit = itertools.dropwhile(lambda step: not changes_code(step), later)
    runs = (run for step in after_edit if step.result == "worked" for run in step.runs)
    return any(run.role == "check" and kind in ("", kind_of_check(run.words)) for run in runs)


def _takes_back_edits(step: Step) -> bool:
    return any(re.match(r"git (?:checkout|reset|restore|revert)\b", run.name) for run in step.runs_that_worked)


def _has(step: Step, finding: Finding) -> bool:
    return any((other.line, other.file) == (finding.line, finding.file) for other in step.findings)


def detours_in(steps: Sequence[Step]) -> Iterator[Detour]:
    ended = set[int]()
    for at, step in enumerate(steps):
        attempts = attempts_after(steps, at) if is_worth_following(step) else []
        if not (attempts and attempts[-1].worked) or attempts[-1].at in ended:
            continue
        success = attempts[-1]
        is_long = len(attempts) >= _FAILURES_OF_A_DETOUR or success.at - at > _STEPS_OF_A_DETOUR
        if is_long and not any(map(changes_code, steps[at + 1 : success.at + 1])):
            ended.add(success.at)
            error = f' with "{quotable(step.cause)}"' if quotable(step.cause) else ""
            done = [
                run.text for later in steps[at + 1 : success.at] for run in later.runs_that_worked if run.role == "work"
            ]
            between = f" In between: {', '.join(f'`{text}`' for text in done[-5:] if text)}." if any(done) else ""
            text = (
                f"`{step.failed_run.text or step.failed_run.name}` failed{error}. After {success.at - at} more steps, "
                f"`{success.run.text or success.run.name}` worked.{between}"
            )
            yield Detour(success.step.time, text)


def last_failure(steps: Sequence[Step]) -> str | None:
    """Describe the failure at which a session has stopped. Empty if there is none, and None if it has only looked."""
    for at, step in reversed(list(enumerate(steps))):
        if step.result == "failed" and step.runs and step.failed_run.role != "look":
            if _has_got_past(steps, at):
                return ""
            run, error = step.failed_run, quotable(step.cause)
            command = run.text if 0 < len(run.text) <= _COMMAND_CHARACTERS else run.name
            return f"`{command}`" + (f' with "{error}"' if 0 < len(error) <= _ERROR_CHARACTERS else "")
    return "" if any(map(_is_deed, steps)) else None


def _is_deed(step: Step) -> bool:
    return bool(step.edits) or any(run.role != "look" for run in step.runs)


def _has_got_past(steps: Sequence[Step], at: int) -> bool:
    """Whether a session has mended the failure in `steps[at]`, found another way, or gone on to other things."""
    failed, later = steps[at].failed_run, steps[at + 1 :]
    if sum(map(_is_deed, later)) > _STEPS_AFTER_A_FAILURE:
        return True
    if any(attempt.worked for attempt in attempts_after(steps, at)):
        return True
    worked = [run for step in later if step.result == "worked" for run in step.runs]
    if failed.role == "check":
        # A check stays failed through a commit, and through a pass of some other check.
        return _passes_after_an_edit(failed, later) or any(map(_takes_back_edits, later))
    deeds = [run for run in worked if run.role != "look"]
    if failed.own_code or is_slip(steps[at]):
        # A throwaway script or a mistyped path matters only until the session does something else.
        return bool(deeds)
    return any(_is_other_way(run, failed) for run in deeds)


def _is_other_way(run: Run, failed: Run) -> bool:
    """Whether a command does a failed one's job, as `make deploy` does for `./deploy.sh`."""
    purpose, failed_purpose = _purpose(run), _purpose(failed)
    # One may have more words, such as a launcher before the job or an argument after it.
    return purpose <= failed_purpose or failed_purpose <= purpose


def _purpose(run: Run) -> set[str]:
    """The words that say what a command is for: its subcommands, or else its script, or else its program."""
    words = run.name.split()[1:] or list(filter(is_path, run.operands[1:2])) or [run.words[0]]
    return {posixpath.splitext(posixpath.basename(word))[0] for word in words}
