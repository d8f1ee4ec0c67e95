"""The observed fixes for an error. They are looked up by its signature (its key lines), not by text search."""

from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.activity.signatures import complaint_in, digest_of_line, matches
from lored.model.caller import Caller
from lored.model.memories import Memory
from lored.model.screen import sanitize
from lored.recall.injection import Candidate, Miss
from lored.recall.visibility import visible

_MAX_SHOWN = 2
_WHY = "has this error's signature"


def matching_fixes(rows: Rows, selection: Selection, error: tuple[str, ...]) -> list[Memory]:
    """The fixes whose signatures match an error: the highest weight first, then the newest."""
    selection = replace(selection, signatures=tuple(map(digest_of_line, error)))
    candidates = (row.memory() for row in rows.select(selection, limit=20)) if error else ()
    return sorted((fix for fix in candidates if matches(fix.details.signature, error)), key=lambda fix: -fix.weight)


def fixes_for(rows: Rows, caller: Caller, output: str, missed: list[Miss]) -> list[Candidate]:
    if not rows.has_any("signature"):
        return []
    error = tuple(map(sanitize, complaint_in(output, caller.place.root).lines))
    fixes = matching_fixes(rows, replace(visible(rows, caller), hide_shadowed=True), error)
    missed += [Miss(fix.id, f"{_WHY}, but keeps failing") for fix in fixes if fix.is_silenced]
    return [Candidate(fix, frozenset(), _WHY, 0) for fix in fixes if not fix.is_silenced][:_MAX_SHOWN]
