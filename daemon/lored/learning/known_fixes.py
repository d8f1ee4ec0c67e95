"""The observed fixes for an error. They are found by its signature, and never by its words."""

from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.activity.signatures import complaint_in, digest_of_line, matches
from lored.model.caller import Caller
from lored.model.memories import Memory
from lored.model.screen import sanitize
from lored.recall.injection import Candidate, Miss
from lored.recall.visibility import visible

_MOST = 2
_WHY = "has this error's signature"


def matching(rows: Rows, selection: Selection, error: tuple[str, ...]) -> list[Memory]:
    """The best first, and of equals the newest."""
    selection = replace(selection, signatures=tuple(map(digest_of_line, error)))
    found = (row.memory() for row in rows.select(selection, limit=20)) if error else ()
    return sorted((its for its in found if matches(its.details.signature, error)), key=lambda its: -its.weight)


def fixes_for(rows: Rows, caller: Caller, output: str, missed: list[Miss]) -> list[Candidate]:
    if not rows.has_any("signature"):
        return []
    error = tuple(map(sanitize, complaint_in(output, caller.place.root).lines))
    fixes = matching(rows, replace(visible(rows, caller), hide_shadowed=True), error)
    missed += [Miss(its.id, f"{_WHY}, but keeps failing") for its in fixes if its.is_silenced]
    return [Candidate(its, frozenset(), _WHY, 0) for its in fixes if not its.is_silenced][:_MOST]
