"""Deciding what a caller may see. Every read starts here, before any ranking, limit, shadowing or count."""

from datetime import datetime

from msgspec.structs import replace

from lored.index.claims import ClaimSelection, reaches_in
from lored.index.passages import PassageIndex, PassageSelection
from lored.index.reaches import parts_of
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model import scopes
from lored.model.caller import EVERY, PUBLIC, Caller
from lored.model.scope_directory import ScopeDirectory


def visible(rows: Rows, caller: Caller, scope: str | None = None) -> Selection:
    """The live memories that a caller may see: in the scopes that apply to it, in the one named, or in all (`*`).

    If another project has the same scope as the caller's, its memories are included only with `*`.
    """
    reaches = [reach for reach in rows.reaches() if sees(caller, reach)]
    selection = Selection(reaches=tuple(reaches), now=caller.now.timestamp())
    if scope is not None and scope.strip() == scopes.ALL:
        return selection
    own_reaches = tuple(reach for reach in reaches if not is_foreign(rows.places, caller, reach))
    if scope is None:
        here = caller.place.scopes
        return replace(selection, reaches=own_reaches, scopes=here, shadowing=here)
    named = rows.places.aliases.current(caller.place.parse_scope(scope))
    # A repository in a subgroup (GROUP/SUBGROUP/REPO) may have earlier memories under the short form of its scope.
    short = [name for name in caller.place.scopes if name != named and name == scopes.to_short_scope(named)]
    return replace(selection, reaches=own_reaches, scopes=(named, *short))


def visible_passages(
    index: PassageIndex, caller: Caller, selection: Selection, directory: ScopeDirectory
) -> PassageSelection:
    """The passages of sessions that a caller may see, in the same scopes and period as a selection of memories."""
    tallies = [(reach, scope) for reach, scope, _ in index.tallies() if sees(caller, reach)]
    wanted = selection.scopes
    if wanted is not None:
        tallies = [(reach, scope) for reach, scope in tallies if not is_foreign(directory, caller, reach)]
    written = wanted and tuple({scope for _, scope in tallies if directory.aliases.current(scope) in wanted})
    return PassageSelection(tuple({reach for reach, _ in tallies}), written, selection.since, selection.until)


def visible_claims(
    rows: Rows, caller: Caller, scope: str | None = None, known_at: datetime | None = None
) -> ClaimSelection:
    """The claims that a caller may see. Entities and facts are resolved from these alone."""
    wanted = visible(rows, caller, scope).scopes
    written = wanted and tuple(name for current in wanted for name in (current, *rows.places.aliases.former(current)))
    foreign = tuple(reach for reach in reaches_in(rows.db, written or ()) if is_foreign(rows.places, caller, reach))
    return ClaimSelection(
        namespaces=None if EVERY in caller.namespaces else (*sorted(caller.namespaces), PUBLIC),
        scopes=written,
        known_at=known_at.timestamp() if known_at else None,
        grants=tuple(sorted(map(" ".join, caller.grants))),
        foreign=foreign or None,
    )


def sees(caller: Caller, reach: str) -> bool:
    store, namespace, audience, _, promoted_by_you = parts_of(reach)
    if promoted_by_you and caller.is_granted(store, PUBLIC):
        # The original is not served, so its author reads the copy whichever of the store's namespaces they chose.
        return caller.has_namespace(namespace) and caller.is_in_audience(audience)
    return caller.can_see(store, namespace, audience)


def is_foreign(directory: ScopeDirectory, caller: Caller, reach: str) -> bool:
    """Whether a reach belongs to another project that has the same scope as the caller's."""
    return directory.is_foreign(parts_of(reach).written_in, caller.place.all_lineages)
