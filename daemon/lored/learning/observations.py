"""What a session's steps add to the evidence, besides its recoveries: what worked, what failed, and what took long."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence

from lored.learning.lessons import Detour, Failure, Success
from lored.learning.recipes import changes_code
from lored.learning.recoveries import attempts_after, is_worth_following
from lored.learning.steps import EXPORT, Finding, Step, finding_digest, trait
from lored.model.activity.signatures import digest_of_line, quotable
from lored.model.memories import shorten

_FINDINGS_OF_A_FAILURE = 5
_FAILURES_OF_A_DETOUR = 2
_STEPS_OF_A_DETOUR = 4


def successes_in(steps: Sequence[Step]) -> Iterator[Success]:
    for step in steps:
        # Behind a pipe, any line that looks like an error may be one.
        is_clean = step.result == "worked" and not (step.hides and step.findings)
        harmless = tuple(map(digest_of_line, step.lines)) if step.result == "worked" and not step.hides else ()
        for run in step.runs_that_worked:
            if run.words[0] == EXPORT:
                yield from (Success(trait(name), (), "", step.time, False, ()) for name in run.variables)
            elif len(run.words) > 1 or run.role != "look":
                is_proof = is_clean and not run.own_code
                yield Success(run.way, tuple(sorted(run.traits)), run.job, step.time, is_proof, harmless)


def failures_in(steps: Sequence[Step]) -> Iterator[Failure]:
    """Each line that the session's commands failed with, as of its last time. Its own scripts' failures are its own."""
    failed = [(at, step) for at, step in enumerate(steps) if is_worth_following(step)]
    failed = [(at, step) for at, step in failed if step.failed_run.role != "look" and not step.failed_run.own_code]
    calls = Counter((step.cause, step.failed_run.job) for _, step in failed)
    for at, step in failed:
        run, attempts = step.failed_run, attempts_after(steps, at)
        edited = {posixpath.basename(path) for later in steps[at + 1 :] for path in later.edits}
        for finding in step.findings[:_FINDINGS_OF_A_FAILURE]:
            is_gone = any(attempt.worked or not _has(attempt.step, finding) for attempt in attempts)
            was_edited = any(name == finding.file or name in finding.line for name in edited)
            yield Failure(
                finding_digest(finding.line, finding.file),
                digest_of_line(finding.line),
                run.job,
                run.name,
                quotable(finding.line),
                step.time,
                calls[step.cause, run.job] if finding is step.findings[0] else 0,
                mended=is_gone or was_edited,
            )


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
    """Describe the last command that failed. Empty if the session got past that, and None if none has failed."""
    for at, step in reversed(list(enumerate(steps))):
        if step.result == "failed" and step.runs and step.failed_run.role != "look":
            if any(attempt.worked for attempt in attempts_after(steps, at)):
                return ""
            command = shorten(step.failed_run.text or step.failed_run.name, 80)
            error = shorten(quotable(step.cause), 120)
            return f"`{command}`" + (f' with "{error}"' if error else "")
    return None
