"""Finding the one memory that an id, the start of an id, `SCOPE::KEY` or a key refers to."""

import re

from msgspec.structs import replace

from lored.index.rows import Row, Rows
from lored.model import scopes
from lored.model.caller import Caller
from lored.model.errors import Invalid, NotFound
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.model.screen import normalise_name
from lored.model.secrets import mask
from lored.model.stores import OWN_STORES, PERSONAL
from lored.recall.visibility import visible

_ID = re.compile(r"([0-9a-f]{4,20})(?:@([\w.-]+))?")
_MAX_CHOICES = 6


def find(rows: Rows, caller: Caller, address: str, *, passages: bool = False, store: str | None = None) -> Row:
    """The memory at an address. That of a memory which was handed over to a team leads to the team's."""
    row = find_exactly(rows, caller, address, passages=passages, store=store)
    shared_as = None if store else row.memory().shared_as
    return next(iter(_by_id(rows, caller, shared_as, passages=False)), row) if shared_as else row


def original_of(rows: Rows, caller: Caller, team: Memory) -> Memory | None:
    """The user's own memory that was handed over to become a team's."""
    same_key = replace(visible(rows, caller, scopes.ALL), statuses=None, key=team.key, stores=OWN_STORES)
    return next((own for row in rows.select(same_key) if (own := row.memory()).shared_as == team.id), None)


def find_exactly(rows: Rows, caller: Caller, address: str, *, passages: bool = False, store: str | None = None) -> Row:
    """The memory at an address, even if archived or expired. A hidden memory gives the same error as a missing one."""
    if parts := scopes.split_address(address):
        matches = _by_key(rows, caller, *parts, store)
    else:
        # A key such as `8080` also looks like the start of an id.
        matches = _by_id(rows, caller, address, passages) + _by_key(rows, caller, None, address, store)
        matches = list({row.id: row for row in matches}.values())
    if not matches:
        message = f"No memory is at {address[:200]!r}. Give an id or SCOPE::KEY as a search or a list shows it."
        if address.endswith("@device"):
            message += " A passage can only be read; `lorectl show` names its file."
        raise NotFound(message)
    if len(matches) > 1:
        choices = ", ".join(f"{row.id} ({row.memory().address})" for row in matches[:_MAX_CHOICES])
        raise Invalid(f"{address[:200]!r} fits several memories: {choices}. Give one's id.")
    return matches[0]


def _by_id(rows: Rows, caller: Caller, address: str, passages: bool) -> list[Row]:
    if not (id_ := _ID.fullmatch(address.strip().lower())):
        return []
    selection = replace(
        visible(rows, caller, scopes.ALL),
        statuses=None,
        with_passages=passages,
        id_prefix=id_[1],
        stores=(id_[2],) if id_[2] else None,
        shadowing=caller.place.scopes,
    )
    matches = rows.select(selection, limit=_MAX_CHOICES)
    # One record may be in several stores. An id without `@STORE` then means the copy in the personal store.
    if len({row.id.partition("@")[0] for row in matches}) == 1:
        return [row for row in matches if row.memory().store == PERSONAL] or matches
    return matches


def _by_key(rows: Rows, caller: Caller, scope: str | None, key: str, store: str | None) -> list[Row]:
    key = normalise_name(key[:2_000])
    selection = replace(visible(rows, caller, scope), statuses=None, stores=(store,) if store else None)
    matches = rows.select(replace(selection, key=key))
    # Secrets in a key are masked before it is stored, unless an earlier version of the screen let them through.
    if not matches and (masked := mask(key)).kinds:
        matches = rows.select(replace(selection, key=masked.text))
    live = [row for row in matches if (store or not row.shadowed_by) and row.memory().status_at(caller.now) == ACTIVE]
    # Several memories can be live, in different namespaces. If none is, take the one that was changed last.
    return live or matches[:1]
