"""Scoring what is learned from sessions, on the model-labelled sets in `corpus/`."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib import resources
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from lored.hosts.history.turns import result_of
from lored.learning.fixes import Fix, lessons_in
from lored.learning.instructions import standing_in
from lored.model.activity.signatures import complaint_in, matches
from lored.model.activity.steps import Deed, extended

T = TypeVar("T")
Part = Literal["held-out", "tuning"]

_OTHER_CLONE = "/Users/pat/code/store"


class _Step(Struct, frozen=True):
    command: str = ""
    cwd: str | None = None
    exit: int = 0
    output: str = ""
    edit: str | None = None
    added: list[str] = []
    # Two errors are the same if their causes are. `again` is the same error in another clone.
    cause: str | None = None
    again: str | None = None


class _Label(Struct, frozen=True):
    error: int
    needed: list[int]
    optional: list[int] = []


class _Session(Struct, frozen=True):
    id: str
    root: str
    steps: list[_Step]
    fixes: list[_Label]
    lookalikes: list[_Step] = []


class _Prompt(Struct, frozen=True):
    prompt: str
    standing: list[str]


class Share(Struct, frozen=True):
    count: int
    of: int


class LearningScores(Struct, frozen=True, kw_only=True):
    part: Part
    sessions: int
    fixes_right: Annotated[Share, Meta(description="Of the fixes recorded: with every needed step, and no stray one.")]
    fixes_found: Annotated[Share, Meta(description="Of the fixes present.")]
    errors_mismatched: Annotated[Share, Meta(description="Of the errors, those that match another error's fix.")]
    errors_recognised: Annotated[Share, Meta(description="Of the right fixes, those matched from another clone.")]
    prompts: int
    rules_right: Annotated[Share, Meta(description="Of the rules proposed.")]
    rules_found: Annotated[Share, Meta(description="Of the standing instructions.")]
    mistakes: list[str]


def evaluate(part: Part) -> LearningScores:
    sessions, prompts, mistakes = _read(f"sessions-{part}", _Session), _read(f"prompts-{part}", _Prompt), list[str]()
    recorded, right, recognised = list[tuple[str | None, Fix]](), 0, 0
    for session in sessions:
        labels = {session.steps[label.error].cause: label for label in session.fixes}
        for fix in _fixes_in(session):
            recorded.append((cause := session.steps[int(fix.error)].cause, fix))
            label, taken = labels.get(cause), {*map(int, fix.taken)}
            if label and {*label.needed} <= taken <= {*label.needed, *label.optional}:
                again = matches(fix.signature, complaint_in(session.steps[label.error].again or "", _OTHER_CLONE).lines)
                right, recognised = right + 1, recognised + again
                mistakes += [f"{session.id}: {cause} is not recognised in another clone"] * (not again)
                del labels[cause]
            else:
                mistakes.append(f"{session.id}: a wrong fix for {cause}: {'; '.join(fix.steps)}")
        mistakes += [f"{session.id}: the fix for {cause} is missed" for cause in labels]

    errors = [(its, step) for its in sessions for step in (*its.steps, *its.lookalikes) if step.cause]
    mismatched = 0
    for session, step in errors:
        lines = complaint_in(step.output, session.root).lines
        if others := [cause for cause, fix in recorded if cause != step.cause and matches(fix.signature, lines)]:
            mismatched += 1
            mistakes.append(f"{session.id}: {step.cause} matches the fix for {others[0]}")

    proposed = proposed_rightly = found = 0
    for its in prompts:
        sentences = [instruction.sentence for instruction in standing_in(its.prompt)]
        stray = [one for one in sentences if not any(one in other or other in one for other in its.standing)]
        missed = [one for one in its.standing if not any(one in other or other in one for other in sentences)]
        proposed, proposed_rightly = proposed + len(sentences), proposed_rightly + len(sentences) - len(stray)
        found += len(its.standing) - len(missed)
        mistakes += [f"a wrong rule: {one}" for one in stray] + [f"a missed rule: {one}" for one in missed]
    return LearningScores(
        part=part,
        sessions=len(sessions),
        fixes_right=Share(right, len(recorded)),
        fixes_found=Share(right, sum(len(its.fixes) for its in sessions)),
        errors_mismatched=Share(mismatched, len(errors)),
        errors_recognised=Share(recognised, right),
        prompts=len(prompts),
        rules_right=Share(proposed_rightly, proposed),
        rules_found=Share(found, sum(len(its.standing) for its in prompts)),
        mistakes=mistakes,
    )


def _fixes_in(session: _Session) -> Iterator[Fix]:
    start, deeds = datetime(2026, 1, 1, tzinfo=UTC), []
    for number, step in enumerate(session.steps):
        edits, at = {step.edit: "\n".join(step.added)} if step.edit else {}, start + timedelta(seconds=number)
        deeds.append(Deed(str(number), at, result_of(step.exit), step.cwd, step.command, edits, step.output))
    return (its for its in lessons_in(extended([], deeds, session.root)) if isinstance(its, Fix))


def _read(name: str, shape: type[T]) -> list[T]:
    return msgspec.json.Decoder(shape).decode_lines(
        (resources.files(__package__) / f"corpus/{name}.jsonl").read_bytes()
    )
