"""Scores what Lore learns from the scripted sessions and prompts. It parses commands, so it runs in a worker."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct

from lored.evaluation.corpora import read_corpus
from lored.evaluation.learning import LearningScores, ScoreLearning, Share
from lored.hosts.history.turns import result_of
from lored.learning.instructions import standing_in
from lored.learning.lessons import Recovery
from lored.learning.recoveries import lessons_in
from lored.learning.step_reader import extended
from lored.model.activity.deeds import Deed
from lored.model.activity.outputs import complaint_in
from lored.model.activity.signatures import digest_of_line

_OTHER_CLONE = "/Users/pat/code/store"


class _Step(Struct, frozen=True):
    command: str = ""
    cwd: str | None = None
    exit: int = 0
    output: str = ""
    edit: str | None = None
    added: list[str] = []
    cause: str | None = None  # Labels a step's error. Two errors count as the same if they have the same cause.
    again: str | None = None  # The output of the same error in the clone at `_OTHER_CLONE`.


class _GoldFix(Struct, frozen=True):
    """A labelled fix, as indexes into its session's steps."""

    error: int
    needed: list[int]
    optional: list[int] = []


class _Session(Struct, frozen=True):
    id: str
    root: str
    steps: list[_Step]
    fixes: list[_GoldFix]
    lookalikes: list[_Step] = []  # Similar errors with other causes, which the fixes must not match.


class _Prompt(Struct, frozen=True):
    prompt: str
    standing: list[str]  # The sentences that are standing instructions.


def answer(task: ScoreLearning) -> LearningScores:
    part = task.part
    sessions = read_corpus(f"sessions-{part}", _Session)
    prompts = read_corpus(f"prompts-{part}", _Prompt)
    mistakes: list[str] = []
    fixes_right, errors_recognised = _score_fixes(sessions, mistakes)
    errors_mismatched = _score_mismatches(sessions, mistakes)
    rules_right, rules_found = _score_rules(prompts, mistakes)
    return LearningScores(
        part=part,
        sessions=len(sessions),
        fixes_right=fixes_right,
        fixes_found=Share(fixes_right.count, sum(len(session.fixes) for session in sessions)),
        errors_mismatched=errors_mismatched,
        errors_recognised=errors_recognised,
        prompts=len(prompts),
        rules_right=rules_right,
        rules_found=rules_found,
        mistakes=mistakes,
    )


def _score_fixes(sessions: list[_Session], mistakes: list[str]) -> tuple[Share, Share]:
    """Return the share of learned fixes that are right, and the share of right ones that match in another clone."""
    learned = right = recognised = 0
    for session in sessions:
        unmatched = {session.steps[gold.error].cause: gold for gold in session.fixes}
        for cause, fix in _learned_fixes(session):
            learned += 1
            gold = unmatched.get(cause)
            steps = set(map(int, fix.taken))
            # A recipe also has the steps for the errors that came next.
            later = [other for other in session.fixes if other.error >= int(fix.error) or other is gold]
            allowed = {step for other in later for step in other.needed + other.optional}
            if not gold or not set(gold.needed) <= steps <= allowed:
                mistakes.append(f"{session.id}: a wrong fix for {cause}: {'; '.join(fix.steps)}")
                continue
            right += 1
            del unmatched[cause]
            if _matches(fix, complaint_in(session.steps[gold.error].again or "", _OTHER_CLONE).lines):
                recognised += 1
            else:
                mistakes.append(f"{session.id}: {cause} is not recognised in another clone")
        mistakes += [f"{session.id}: the fix for {cause} is missed" for cause in unmatched]
    return Share(right, learned), Share(recognised, right)


def _score_mismatches(sessions: list[_Session], mistakes: list[str]) -> Share:
    """Return the share of errors that match a fix which was learned, in any session, for a different cause."""
    fixes = [pair for session in sessions for pair in _learned_fixes(session)]
    errors = [(session, step) for session in sessions for step in session.steps + session.lookalikes if step.cause]
    mismatched = 0
    for session, step in errors:
        lines = complaint_in(step.output, session.root).lines
        if others := [cause for cause, fix in fixes if cause != step.cause and _matches(fix, lines)]:
            mismatched += 1
            mistakes.append(f"{session.id}: {step.cause} matches the fix for {others[0]}")
    return Share(mismatched, len(errors))


def _learned_fixes(session: _Session) -> list[tuple[str | None, Recovery]]:
    """Return the fixes that Lore learns from a session, each with the labelled cause of its error."""
    deeds = []
    for number, step in enumerate(session.steps):
        at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number)
        edits = {step.edit: "\n".join(step.added)} if step.edit else {}
        deeds.append(Deed(str(number), at, result_of(step.exit), step.cwd, step.command, edits, step.output))
    lessons = lessons_in(extended([], deeds, session.root, []))
    fixes = [lesson for lesson in lessons if isinstance(lesson, Recovery) and lesson.is_enough_alone]
    return [(session.steps[int(fix.error)].cause, fix) for fix in fixes]


def _matches(fix: Recovery, lines: tuple[str, ...]) -> bool:
    return digest_of_line(fix.cause) in map(digest_of_line, lines)


def _score_rules(prompts: list[_Prompt], mistakes: list[str]) -> tuple[Share, Share]:
    """Return the share of proposed rules that are right, and the share of standing instructions that are found."""
    proposed = right = found = 0
    for prompt in prompts:
        rules = [instruction.sentence for instruction in standing_in(prompt.prompt)]
        wrong = _without_match(rules, prompt.standing)
        missed = _without_match(prompt.standing, rules)
        proposed += len(rules)
        right += len(rules) - len(wrong)
        found += len(prompt.standing) - len(missed)
        mistakes += [f"a wrong rule: {rule}" for rule in wrong] + [f"a missed rule: {rule}" for rule in missed]
    return Share(right, proposed), Share(found, sum(len(prompt.standing) for prompt in prompts))


def _without_match(sentences: list[str], others: list[str]) -> list[str]:
    return [sentence for sentence in sentences if not any(sentence in other or other in sentence for other in others)]
