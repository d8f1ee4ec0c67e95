"""Listing the scopes, claims and repositories' memories in the index, without checking visibility."""

from collections.abc import Collection

from lored.index.database import as_json
from lored.index.packing import MEMORIES
from lored.index.rows import Rows
from lored.model.memories import Memory

AMONG = "(SELECT value FROM json_each(?))"


def scopes(rows: Rows) -> list[str]:
    """Every scope, under the name that it was written with. The other functions here expect such names too."""
    query = "SELECT written_scope FROM tallies UNION SELECT scope FROM claims"
    return [scope for (scope,) in rows.db.execute(query)]


def sizes(rows: Rows, store: str) -> list[tuple[str, int]]:
    """A store's scopes, each with how many memories it has. A scope may be listed twice."""
    query = """SELECT scope, count FROM tallies WHERE store = ? AND count AND status != 'passage'
        UNION ALL SELECT DISTINCT scope, 0 FROM claims WHERE store = ?"""
    return rows.db.execute(query, (store, store)).fetchall()


def repository_files(rows: Rows) -> list[Memory]:
    return [MEMORIES.unpack(data) for (data,) in rows.db.execute("SELECT data FROM memories WHERE store = 'repo'")]


def claim_records_in(rows: Rows, scopes: Collection[str], but_reaches: Collection[str] = ()) -> list[tuple[str, str]]:
    """The store and record of each claim that an agent or a person has made in these scopes."""
    condition = f"scope IN {AMONG} AND reach NOT IN {AMONG}"
    return claim_records_where(rows, condition, as_json(list(scopes)), as_json(list(but_reaches)))


def claim_records_where(rows: Rows, condition: str, *values: str) -> list[tuple[str, str]]:
    # Only the origin of a journaled claim, `RECORD@STORE`, has no space in it.
    query = f"SELECT DISTINCT store, origin FROM claims WHERE origin NOT LIKE '% %' AND {condition}"
    return [(store, origin.partition("@")[0]) for store, origin in rows.db.execute(query, values)]
