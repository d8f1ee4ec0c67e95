"""Reading the index's SQLite rows. A query for memories takes a `Selection`, which limits it to the visible ones."""

import functools
import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from lored.index.database import as_json, each
from lored.index.packing import ENTRIES, MEMORIES
from lored.index.reaches import parts_of
from lored.index.selection import EXPIRED, SHADOWED_BY, Selection, is_live, order_of, query_for_page, where_clause
from lored.index.terms import terms_of
from lored.model.entries import Entry, order
from lored.model.lifecycles import ACTIVE, RETIRED
from lored.model.lineage import WrittenIn
from lored.model.memories import Memory
from lored.model.merge import History
from lored.model.places import ALIAS, BINDING
from lored.model.scope_directory import ScopeDirectory
from lored.model.stores import DEVICE, OWN_STORES

# The queries of `Rows.briefing_candidates`: for a scope's newest, most recurring and most helpful memories.
_BRIEFING_QUERIES = [
    f"SELECT n, id, scope, updated, recurrences, weight FROM memories m INDEXED BY {index} "
    f"WHERE scope = :scope AND {is_live('m')} AND +reach IN {each('reaches')} {condition} LIMIT :limit"
    for index, condition in (
        ("memories_by_age", "AND lane IS NULL ORDER BY updated DESC, id DESC"),
        ("memories_recurring", "AND recurrences > 1 AND lane IS NULL ORDER BY recurrences DESC, updated DESC, id DESC"),
        ("memories_helping", "AND weight > 1 AND lane IS NULL ORDER BY weight DESC"),
    )
]


# One answer asks for the same rows' memories many times.
_unpack_recent = functools.lru_cache(maxsize=32)(MEMORIES.unpack)


class Row(NamedTuple):
    """A memory as a query returns it, still packed. `n` is its row number."""

    n: int
    id: str
    scope: str
    updated: float
    terms: str
    shadowed_by: str | None
    data: bytes
    weight: float = 1.0

    def memory(self) -> Memory:
        memory = _unpack_recent(self.data)
        return memory if memory.scope == self.scope else replace(memory, scope=self.scope)

    def terms_without_cues(self) -> frozenset[str]:
        """The terms of what the memory itself says. Two memories may say the same, and have different cues."""
        terms = self.terms.split()
        from_cues = terms_of(" ".join(cues)) if (cues := self.memory().details.cues) else ()
        return frozenset(terms[: len(terms) - len(from_cues)])


# What a briefing ranks by: a memory's row number, id, scope, time of its last change, recurrences and weight.
Leader = tuple[int, str, str, float, int, float]


class Tally(NamedTuple):
    scope: str
    status: str
    store: str
    kind: str
    memories: int


class Rows:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.reload_places()
        db.create_function("are_apart", 2, self._are_apart)

    def reload_places(self) -> ScopeDirectory:
        rows = self.db.execute("SELECT store, data FROM places")
        entries = sorted(((store, ENTRIES.unpack(data)) for store, data in rows), key=lambda pair: order(pair[1]))
        # Teams' aliases are ignored: one could redirect this user's writes to a scope that is shared with the team.
        aliases = [entry for store, entry in entries if entry.type == ALIAS and store in OWN_STORES]
        # A binding names a local folder, so only this device's own bindings count.
        bindings = [entry for store, entry in entries if (store, entry.type) == (DEVICE, BINDING)]
        self.places = ScopeDirectory(aliases, bindings)
        return self.places

    def _are_apart(self, first_reach: str, second_reach: str) -> bool:
        return self.places.are_namesakes(parts_of(first_reach).written_in, parts_of(second_reach).written_in)

    def entries(self, store: str, record: str) -> list[Entry]:
        rows = self.db.execute("SELECT data FROM entries WHERE record = ? AND store = ?", (record, store))
        entries = (ENTRIES.unpack(data) for (data,) in rows)
        # An entry that `ingest._refile` has moved here still names its original record.
        return [entry if entry.record == record else replace(entry, record=record) for entry in entries]

    def history(self, store: str, record: str) -> History:
        return History(self.entries(store, record))

    def locate_entry(self, id_: str) -> tuple[str, str] | None:
        """The store and the record that hold an entry."""
        location: tuple[str, str] | None = self._one("SELECT store, record FROM entries WHERE id = ?", id_)
        return location

    def address_of(self, id_: str) -> str | None:
        row = self._one("SELECT scope || '::' || key FROM memories WHERE id = ?", id_)
        return row[0] if row else None

    def shared_as(self, id_: str) -> str | None:
        """The id of the team's memory that is served in place of one of the user's own."""
        row = self._one("SELECT data FROM memories WHERE id = ?", id_)
        return MEMORIES.unpack(row[0]).shared_as if row else None

    def record_of(self, store: str, namespace: str, scope: str, key: str, written_in: WrittenIn | None) -> str | None:
        """The record that holds a key in a repository's scope, even if it was written under an earlier scope name."""
        query = """SELECT id, written_scope, reach FROM memories INDEXED BY memories_by_key
            WHERE (key, scope, store, namespace) = (?, ?, ?, ?)
            ORDER BY status NOT IN ('active', 'expired'), updated DESC, id DESC"""
        confirmed_name = self.places.confirmed.current
        rows = self.db.execute(query, (key, self.places.aliases.current(scope), store, namespace)).fetchall()
        for id_, written_scope, reach in rows:
            is_same_scope = confirmed_name(written_scope) == confirmed_name(scope)
            if is_same_scope and not self.places.are_namesakes(parts_of(reach).written_in, written_in):
                return str(id_.partition("@")[0])
        return None

    def has_ended(self, until: str, store: str) -> bool:
        """Whether the task or decision that `until` names is over. An unknown one counts as not over."""
        kind, _, record = until.partition(":")
        query = "SELECT status, data FROM memories INDEXED BY memories_by_id WHERE id >= ? AND id < ? AND kind = ?"
        row = self._one(f"{query} ORDER BY store != ?, store_rank, store", record, f"{record}~", kind, store)
        if row and (shared_as := MEMORIES.unpack(row[1]).shared_as):
            row = self._one("SELECT status FROM memories WHERE id = ?", shared_as)
        return bool(row) and row[0] in RETIRED

    def with_lifetime(self, memory: Memory) -> Memory:
        """The memory with `details.ended` worked out, if it lasts only until a task or a decision is over."""
        if not (until := memory.details.until) or until.startswith("pr:"):
            return memory
        details = replace(memory.details, ended=self.has_ended(until, memory.store))
        return replace(memory, details=details)

    def holds_scope(self, scope: str, store: str | None = None) -> bool:
        """Whether a scope or one of its branches has a memory in `store`, by default in any store with a journal."""
        branches = f"branch::{scope.removeprefix('repo::')}::"
        query = "SELECT 1 FROM tallies WHERE store = coalesce(?, store) AND store != 'repo' AND count"
        return self._one(f"{query} AND (scope = ? OR instr(scope, ?) = 1)", store, scope, branches) is not None

    def written_scopes(self, scopes: Sequence[str]) -> list[str]:
        """The names under which the memories now in these scopes were written, before aliases were applied."""
        query = f"SELECT DISTINCT written_scope FROM tallies WHERE scope IN ({_placeholders(scopes)})"
        return [scope for (scope,) in self.db.execute(query, scopes)]

    def reaches(self) -> list[str]:
        return [reach for (reach,) in self.db.execute("SELECT reach FROM reaches")]

    def findings(self, limit: int) -> tuple[list[tuple[str, str, int, str]], int]:
        """The first journal lines that were set aside or withheld, and how many there are."""
        first = self.db.execute("SELECT * FROM findings ORDER BY 1, 2, 3 LIMIT ?", (limit,)).fetchall()
        return first, self._one("SELECT count(*) FROM findings")[0]

    def select(
        self, selection: Selection, *, among: Sequence[int] | None = None, limit: int = -1, offset: int = 0
    ) -> list[Row]:
        """The selected memories, newest first or in `selection.lane`'s order. `among` limits them to these rows."""
        where, values = where_clause(selection)
        columns = f"m.n, m.id, m.scope, m.updated, m.terms, {SHADOWED_BY}, m.data, m.weight"
        if among is not None:
            # CROSS JOIN, or the planner would walk a whole scope's index rather than fetch a few rows by number.
            query = f"SELECT {columns} FROM json_each(:among) CROSS JOIN memories m ON m.n = value WHERE {where}"
            rows = map(Row._make, self.db.execute(query, values | {"among": as_json(among)}))
            return sorted(rows, key=lambda row: (-row.updated, row.id))
        # Only the rows on the page are read whole.
        page = query_for_page(selection, where, limit)
        query = f"SELECT {columns} FROM memories m WHERE m.n IN ({page}) ORDER BY {order_of(selection)}"
        return list(map(Row._make, self.db.execute(query, values | {"limit": limit, "offset": offset})))

    def page_by_id(self, selection: Selection, after: str, limit: int) -> list[Row]:
        """The memories whose ids follow `after`. Paging by id is not disturbed by writes between two pages."""
        where, values = where_clause(selection)
        query = "SELECT m.n, m.id, m.scope, m.updated, '', NULL, m.data FROM memories m"
        query += f" INDEXED BY memories_by_id WHERE m.id > :after AND {where} ORDER BY m.id LIMIT :limit"
        return [Row(*row) for row in self.db.execute(query, values | {"after": after, "limit": limit})]

    def records_with(self, types: Sequence[str], after: str, limit: int) -> list[str]:
        """The records after `after` with an entry of one of these types. A substring test, so others may slip in."""
        needles = [f'"{type_}"'.encode() for type_ in types]
        has_needle = " OR ".join("instr(data, ?)" for _ in needles)
        query = f"SELECT DISTINCT record FROM entries WHERE record > ? AND ({has_needle}) ORDER BY record LIMIT ?"
        return [record for (record,) in self.db.execute(query, (after, *needles, limit))]

    def count(self, selection: Selection) -> int:
        where, values = where_clause(selection)
        return int(self.db.execute(f"SELECT count(*) FROM memories m WHERE {where}", values).fetchone()[0])

    def briefing_candidates(self, selection: Selection, limit: int) -> list[Leader]:
        """Each scope's newest, most recurring and most helpful live memories, outside the briefing's fixed sections."""
        values = {"reaches": as_json(selection.reaches), "now": selection.now, "limit": limit}
        # Until some memory has an outcome, none is more helpful than another.
        queries = _BRIEFING_QUERIES if self._one("SELECT 1 FROM judged") else _BRIEFING_QUERIES[:-1]
        leaders: list[Leader] = []
        for scope in selection.scopes or ():
            for query in queries:
                leaders += self.db.execute(query, values | {"scope": scope})
        return leaders

    def lanes(self, selection: Selection, limits: dict[str, int]) -> list[tuple[str, int]]:
        """The lane (a briefing's section) and row number of the first live memories in each lane and scope."""
        query = f"""SELECT l.key, first.n FROM json_each(:limits) l CROSS JOIN json_each(:scopes) s
            CROSS JOIN memories first ON first.n IN (
                SELECT n FROM memories m INDEXED BY memories_in_lanes WHERE scope = s.value AND lane = l.key
                AND {is_live("m")} AND +reach IN {each("reaches")} ORDER BY place LIMIT {max(limits.values())}
            ) ORDER BY first.place, s.key, first.id"""
        values = {"limits": as_json(limits), "scopes": as_json(selection.scopes), "reaches": as_json(selection.reaches)}
        return self.db.execute(query, values | {"now": selection.now}).fetchall()

    def has_any(self, column: Literal["lane", "review_by", "waits"]) -> bool:
        """Whether any memory, visible or not, has a value in a column. If none has, a hook skips a longer query."""
        condition = "waits" if column == "waits" else f"{column} IS NOT NULL"
        return self._one(f"SELECT 1 FROM memories WHERE {condition}") is not None

    def has_documents(self) -> bool:
        return self._one("SELECT 1 FROM memories WHERE document IS NOT NULL") is not None

    def has_learned_fixes(self) -> bool:
        return self._one("SELECT 1 FROM signed") is not None

    def tallies(self, selection: Selection) -> list[Tally]:
        """How many visible memories the selected scopes hold, by status, store and kind."""
        values = {"reaches": as_json(selection.reaches), "scopes": as_json(selection.scopes), "now": selection.now}
        where = f"status != 'passage' AND reach IN {each('reaches')}"
        if selection.scopes is not None:
            where += f" AND scope IN {each('scopes')}"
        counts: Counter[tuple[str, str, str, str]] = Counter()
        query = f"SELECT scope, status, store, kind, sum(count) FROM tallies WHERE {where} GROUP BY 1, 2, 3, 4"
        for scope, status, store, kind, count in self.db.execute(query, values):
            counts[scope, status, store, kind] = count
        # The table counts a memory as active until `Generation.mark_expired` has marked it.
        query = "SELECT scope, store, kind, count(*) FROM memories INDEXED BY memories_expiring"
        query += f" WHERE expires <= :now AND status = 'active' AND {where} GROUP BY 1, 2, 3"
        for scope, store, kind, count in self.db.execute(query, values):
            counts[scope, ACTIVE, store, kind] -= count
            counts[scope, EXPIRED, store, kind] += count
        return [Tally(*group, count) for group, count in sorted(counts.items()) if count]

    def size(self, reaches: Sequence[str]) -> int:
        """How many memories, in any state, are within these reaches."""
        query = f"SELECT total(count) FROM tallies WHERE reach IN ({_placeholders(reaches)})"
        return int(self._one(query, *reaches)[0])

    def _one(self, query: str, *values: object) -> Any:
        return next(iter(self.db.execute(f"{query} LIMIT 1", values).fetchall()), None)


def _placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
