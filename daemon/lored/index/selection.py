"""`Selection` says which memories a query is about. The rest of this module turns a selection into SQL.

In the SQL, `m` is the row of `memories` that is being tested. A `+` before a column keeps SQLite from choosing an
index for that column.
"""

import msgspec
from msgspec import Struct

from lored.index.database import as_json, bind, each
from lored.index.terms import fold
from lored.model.lifecycles import ACTIVE

EXPIRED = "expired"
# Values of the column `lane` (see `schema.sql`) for memories that are never injected just because they match a prompt's
# words. `QUIET` is for fixes that Lore observed in a session, and for memories that keep failing.
QUIET, HANDOFF, TRAP = "quiet", "handoff", "trap"


class Selection(Struct, frozen=True, kw_only=True):
    """Filters on memories. A filter that is None or False lets every memory through."""

    # The reaches (see `index/reaches.py`) that the caller may see. Only `recall.visibility` decides them.
    reaches: tuple[str, ...]
    now: float
    scopes: tuple[str, ...] | None = None
    statuses: tuple[str, ...] | None = (ACTIVE,)
    # Whether documents' passages are included when `statuses` is None.
    with_passages: bool = False
    kinds: tuple[str, ...] | None = None
    stores: tuple[str, ...] | None = None
    tags: tuple[str, ...] = ()
    since: float | None = None
    until: float | None = None
    created_by: float | None = None
    # Only memories that may belong in the inbox.
    waiting: bool = False
    # Only memories whose review is due by this day.
    due_by: str | None = None
    # Only memories in this section of a briefing. They are returned in the section's order.
    lane: str | None = None
    # Only memories that end with a task, a decision or a pull request.
    with_lifetime: bool = False
    recurring: bool = False
    # Only memories that may be injected because their words match, without anyone asking for them.
    unasked: bool = False
    # Only fixes for these errors. Each error is given as the digest of a line.
    signatures: tuple[str, ...] | None = None
    naming_code: bool = False
    stale: bool = False
    # A hint that only the newest few rows are wanted, so that it pays to walk back in time and stop early.
    paged: bool = False
    key: str | None = None
    id_prefix: str | None = None
    # Only memories that contain this text, in any letter case.
    literal: str | None = None
    # A memory shadows those with the same key in scopes later in this list. Within one scope, the order of the stores
    # always decides which memory shadows the others.
    shadowing: tuple[str, ...] = ()
    hide_shadowed: bool = False
    # Leave out memories that were imported with hidden characters and have not been edited since.
    hide_marked: bool = False
    # A memory that was published as a repository's file has two rows. Leave out whichever of them is shadowed.
    hide_twins: bool = False

    @property
    def stored_statuses(self) -> tuple[str, ...] | None:
        """The statuses that selected rows may have on disk, where a row stays active for a while after it expires."""
        return (*self.statuses, ACTIVE) if self.statuses and EXPIRED in self.statuses else self.statuses


def is_live(table: str) -> str:
    return f"({table}.status = 'active' AND ({table}.expires IS NULL OR {table}.expires > :now))"


def _was_edited(file: str, original: str) -> str:
    """SQL for whether the row `file` is a repository's file that was changed after `original` was published as it."""
    is_newer = f"{file}.updated >= {original}.published AND {file}.digest != {original}.digest"
    return f"coalesce({file}.store = 'repo' AND {is_newer}, 0)"


def _position(table: str) -> str:
    """SQL for the position of a row's scope in `Selection.shadowing`, which is null if the scope is not there."""
    return f"(SELECT key FROM json_each(:shadowing) WHERE value = {table}.scope)"


# SQL for the id of the visible, live memory `o` that shadows `m`, that is, has the same key and takes precedence.
# `are_apart` is true for namesakes. The last condition covers a key that was written under two names of one scope: the
# newer memory wins.
SHADOWED_BY = f"""(
    SELECT o.id FROM memories o INDEXED BY memories_by_key
    WHERE o.key = m.key AND o.n != m.n AND +o.reach IN {each("reaches")} AND {is_live("o")} AND {is_live("m")} AND (
        {_position("o")} < {_position("m")}
        OR +o.scope = m.scope AND NOT are_apart(o.reach, m.reach) AND (
            {_was_edited("o", "m")} OR (o.store_rank, o.store) < (m.store_rank, m.store) AND NOT {_was_edited("m", "o")}
            OR (o.store, o.namespace) = (m.store, m.namespace) AND (o.updated, o.id) > (m.updated, m.id)
        )
    ) ORDER BY {_position("o")}, o.store_rank, o.updated DESC, o.id DESC LIMIT 1
)"""

_IS_TWIN = f"""(m.store = 'repo' OR m.published IS NOT NULL) AND EXISTS (
    SELECT 1 FROM memories t WHERE t.id = {SHADOWED_BY} AND (t.store = 'repo' OR t.published IS NOT NULL)
)"""

_BY_TAG = "tagged t CROSS JOIN memories m ON t.tag = json_extract(:tags, '$[0]') AND m.n = t.n"
_BY_SIGNATURE = f"(SELECT DISTINCT n FROM signed WHERE digest IN {each('signatures')}) CROSS JOIN memories m USING (n)"


def query_for_page(selection: Selection, where: str, limit: int) -> str:
    """SQL for the row numbers of one page of a selection, read through whichever index makes that cheapest."""
    source, order = "memories m", order_of(selection)
    if selection.signatures is not None:
        source = _BY_SIGNATURE
    elif index := _narrow_index(selection):
        source += f" INDEXED BY {index}"
    elif selection.tags:
        source, order = _BY_TAG, "t.updated DESC, t.id"
    elif selection.statuses == (EXPIRED,):
        source += " INDEXED BY memories_expiring"
        where += f" AND m.expires IS NOT NULL AND m.status IN ('{ACTIVE}', '{EXPIRED}')"
    elif selection.paged or (selection.literal is not None and limit >= 0):
        source = _by_group(selection)
    return f"SELECT m.n FROM {source} WHERE {where} ORDER BY {order} LIMIT :limit OFFSET :offset"


def order_of(selection: Selection) -> str:
    return "m.place, m.n" if selection.lane else "m.updated DESC, m.id"


def _by_group(selection: Selection) -> str:
    """A FROM clause that reads the memories group by group, for each group that `tallies` says is not empty.

    A group is one scope, status, store and kind. Its index is sorted newest first, so SQLite leaves each group at the
    first row that is too old for the page.
    """
    # A row stays active on disk for a while after it expires.
    or_active = f" OR status = '{ACTIVE}'" if EXPIRED in (selection.statuses or ()) else ""
    conditions = (
        (True, "count"),
        (selection.scopes is not None, f"scope IN {each('scopes')}"),
        (selection.statuses is not None, f"(status IN {each('statuses')}{or_active})"),
        (selection.statuses is None and not selection.with_passages, "status != 'passage'"),
        (selection.stores is not None, f"store IN {each('stores')}"),
        (selection.kinds is not None, f"kind IN {each('kinds')}"),
    )
    where = " AND ".join(condition for wanted, condition in conditions if wanted)
    return f"""(SELECT DISTINCT scope, status, store, kind FROM tallies WHERE {where})
        CROSS JOIN memories m INDEXED BY memories_by_group USING (scope, status, store, kind)"""


def _narrow_index(selection: Selection) -> str | None:
    """A small index that holds every selected row, if there is one. Left alone, SQLite would walk a whole scope."""
    indexes = {
        "memories_by_key": selection.key is not None,
        "memories_by_id": selection.id_prefix is not None,
        "memories_naming_code": selection.naming_code,
        "memories_waiting": selection.waiting,
        "memories_to_review": selection.due_by,
        "memories_with_lifetimes": selection.with_lifetime,
        "memories_in_lanes": selection.lane,
    }
    return next((name for name, applies in indexes.items() if applies), None)


def where_clause(selection: Selection) -> tuple[str, dict[str, object]]:
    """The SQL condition that selected rows meet, and its named parameters."""
    values = bind(msgspec.structs.asdict(selection))
    values["tags"] = as_json([fold(tag) for tag in selection.tags])
    values["literal"] = selection.literal and fold(selection.literal)
    status = f"iif(m.status = 'active' AND m.expires <= :now, '{EXPIRED}', m.status)"
    conditions = (
        (True, f"m.reach IN {each('reaches')}"),
        (selection.scopes is not None, f"m.scope IN {each('scopes')}"),
        (selection.statuses is not None, f"{status} IN {each('statuses')}"),
        (selection.statuses is None and not selection.with_passages, "m.document IS NULL"),
        (selection.kinds is not None, f"m.kind IN {each('kinds')}"),
        (selection.stores is not None, f"m.store IN {each('stores')}"),
        (selection.tags, "NOT EXISTS (SELECT value FROM json_each(:tags) EXCEPT SELECT value FROM json_each(m.tags))"),
        (selection.since is not None, "m.updated >= :since"),
        (selection.until is not None, "m.updated <= :until"),
        (selection.created_by is not None, "m.created <= :created_by"),
        (selection.waiting, "m.waits"),
        (selection.due_by, "m.review_by <= :due_by"),
        (selection.lane, "m.lane = :lane"),
        (selection.with_lifetime, "m.until IS NOT NULL"),
        (selection.recurring, "m.recurrences > 1"),
        (selection.unasked, f"coalesce(m.lane, '') NOT IN ('{QUIET}', '{HANDOFF}', '{TRAP}')"),
        (selection.signatures is not None, f"m.n IN (SELECT n FROM signed WHERE digest IN {each('signatures')})"),
        (selection.naming_code, "m.names_code"),
        (selection.stale, "m.stale"),
        (selection.key is not None, "m.key = :key"),
        (selection.id_prefix is not None, "m.id >= :id_prefix AND m.id < :id_prefix || '~'"),
        (selection.literal is not None, "instr(m.folded, :literal)"),
        (selection.hide_marked, """NOT instr(m.data, CAST('"marked":true' AS BLOB))"""),
        (selection.hide_shadowed, f"{SHADOWED_BY} IS NULL"),
        (selection.hide_twins, f"NOT ({_IS_TWIN})"),
    )
    return " AND ".join(condition for wanted, condition in conditions if wanted), values
