"""What Lore knows about an error: the fixes for it, and whether earlier sessions met it and left it as it was."""

import contextlib
import re
from collections.abc import Sequence

from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.learning.evidence import Evidence
from lored.learning.lessons import Sequel, project_of
from lored.learning.risks import commands_in
from lored.learning.steps import finding_digest
from lored.model.activity.commands import is_cosmetic
from lored.model.activity.outputs import complaint_in
from lored.model.activity.signatures import digest_of_line, quotable
from lored.model.caller import EVERY, PUBLIC, Caller
from lored.model.memories import Memory, shorten
from lored.model.passages import session_file
from lored.model.screen import sanitize
from lored.recall.injection import Candidate, Injection, Miss, Shown, notice
from lored.recall.visibility import visible

_MAX_SHOWN = 2
_WHY = "is a known fix for this error"


def matching_fixes(rows: Rows, selection: Selection, lines: Sequence[str]) -> list[Memory]:
    """The fixes for any of an error's lines: the highest weight first, then the newest."""
    selection = replace(selection, signatures=tuple(map(digest_of_line, lines)))
    fixes = [row.memory() for row in rows.select(selection, limit=20)] if lines else []
    return sorted(fixes, key=lambda fix: -fix.weight)


def fixes_for(rows: Rows, caller: Caller, output: str, command: str | None, missed: list[Miss]) -> list[Candidate]:
    """`command` is the text that the failed command is in, or None if that is not known."""
    if not rows.has_learned_fixes():
        return []
    lines = list(map(sanitize, complaint_in(output, caller.place.root).lines))
    fixes = matching_fixes(rows, replace(visible(rows, caller), hide_shadowed=True), lines)
    if command is not None:
        words = set(re.split(r"[\s;&|()`]+", command))
        fixes = [fix for fix in fixes if words.issuperset((fix.details.program or "").split())]
    missed += [Miss(fix.id, f"{_WHY}, but keeps failing") for fix in fixes if fix.is_silenced]
    return [Candidate(fix, frozenset(), _WHY, 0) for fix in fixes if not fix.is_silenced][:_MAX_SHOWN]


def standing_failure_notice(evidence: Evidence, caller: Caller, output: str, budget: int, shown: Shown) -> Injection:
    """Say that a failure was there before this session, so that the agent need not stash its work to find that out."""
    scope = caller.place.repository or caller.place.project
    causes = complaint_in(output, caller.place.root).causes[:8] if scope and caller.host else ()
    lines = {finding_digest(sanitize(cause.line), cause.file): cause.printed for cause in causes}
    standing = {}
    session = session_file(caller.host or "", caller.session or "")
    if scope and lines:
        project = project_of(scope, caller.place.lineage_for(scope))
        namespaces = None if EVERY in caller.namespaces else {*caller.namespaces, PUBLIC}
        with contextlib.suppress(OSError):  # Without the evidence, a hook only has less to say.
            standing = {
                one.finding: one for one in evidence.standing_failures(list(lines), namespaces, project, session)
            }
    known = [finding for finding in lines if finding in standing]
    if not known:
        return Injection()
    first = standing[known[0]]
    quote = shorten(quotable(sanitize(lines[first.finding])), 160)
    what = f'"{quote}"' if quote else "An error in this output"
    others = f" So were {len(known) - 1} more of this output's errors." if len(known) > 1 else ""
    commit = f", at commit {first.commit[:10]}" if first.commit else ""
    text = (
        f"Not new: {what} was there before this session, on {first.since.astimezone().date()}{commit}.{others} "
        f"{first.sessions} earlier sessions met it, and none has fixed it."
    )
    return notice(f"standing:{first.finding}", 1, text, "earlier sessions met this failure", budget, shown, session)


def was_followed(fix: Memory, sequel: Sequel) -> bool:
    """Whether a session made a fix's own change: by the fix's key, or because it ran each of its commands."""
    # A machine's trap has no values, so another value that fails is not held against it.
    if fix.key.startswith(sequel.key) or (sequel.key.startswith(fix.key) and sequel.result == "worked"):
        return True
    done = [set(text.split()) for text in sequel.done]
    # Of "Change `FILE`, adding `…`" and "`COMMAND` in `FOLDER`", the first quotation is the step.
    steps = [(commands_in([step]) or [step])[0] for step in fix.details.steps]
    wanted = [{word for word in step.split() if not is_cosmetic(word)} for step in steps]
    is_instruction = any(step.startswith(("Leave out", "Quote", "Use")) for step in fix.details.steps)
    return bool(wanted) and not is_instruction and all(any(words <= run for run in done) for words in wanted)
