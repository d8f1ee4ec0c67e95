"""The gate out. Every read starts from the selection made here, before any ranking, limit, shadowing or count."""

from datetime import datetime

import msgspec

from lored.index.claims import Reach
from lored.index.passages import PassageIndex, Span
from lored.index.rows import Rows, Selection
from lored.model import scopes
from lored.model.caller import EVERY, PUBLIC, Caller
from lored.model.places import Aliases


def visible(rows: Rows, caller: Caller, scope: str | None = None) -> Selection:
    """The live memories that a caller may see: in the scopes that apply to it, in the one named, or in all (`*`)."""
    reaches = tuple(reach for reach in rows.reaches() if _sees(caller, reach))
    chosen: tuple[str, ...] | None
    if scope is None:
        chosen = caller.place.scopes
    elif scope.strip() == scopes.ALL:
        chosen = None
    else:
        chosen = (rows.places.aliases.current(caller.place.scope_named(scope)),)
    shadowing = caller.place.scopes if scope is None else ()
    return Selection(reaches=reaches, now=caller.now.timestamp(), scopes=chosen, shadowing=shadowing)


def visible_passages(index: PassageIndex, caller: Caller, selection: Selection, aliases: Aliases) -> Span:
    """The passages that go with a selection of memories."""
    tallies = [(reach, scope) for reach, scope, _ in index.tallies() if _sees(caller, reach)]
    chosen = selection.scopes
    written = chosen and tuple({scope for _, scope in tallies if aliases.current(scope) in chosen})
    return Span(tuple({reach for reach, _ in tallies}), written, selection.since, selection.until)


def visible_claims(rows: Rows, caller: Caller, scope: str | None = None, known_at: datetime | None = None) -> Reach:
    """The claims that a caller may see. Entities and facts are resolved from these alone."""
    chosen, aliases = visible(rows, caller, scope).scopes, rows.places.aliases
    return Reach(
        None if EVERY in caller.namespaces else (*sorted(caller.namespaces), PUBLIC),
        chosen and tuple(name for its in chosen for name in (its, *aliases.former(its))),
        known_at.timestamp() if known_at else None,
        tuple(sorted(map(" ".join, caller.grants))),
    )


def _sees(caller: Caller, reach: str) -> bool:
    store, namespace, *audience = msgspec.json.decode(reach)
    return caller.sees(store, namespace, tuple(audience))
