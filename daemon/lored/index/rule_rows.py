"""The rows by which rules are found: by the files that they cover, and by the words that trigger them."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from lored.index.rows import Rows, Selection
from lored.index.terms import query_terms
from lored.model.caller import Provenance
from lored.model.coverage import EVERYWHERE, anchors_at, anchors_of, needle_of
from lored.model.memories import Memory, digest_of

REQUIRED, OPTIONAL = "", "?"
# An `always` rule is read before all others, so that no crowd of those pushes it out.
ALWAYS = 10**9


class Anchored(NamedTuple):
    n: int
    id: str
    digest: int
    rank: int


def follow_rule(db: sqlite3.Connection, id_: str, active: Memory | None) -> None:
    db.execute("DELETE FROM rule_anchors WHERE id = ?", (id_,))
    if active:
        triggers = {terms[0] for its in active.details.triggers if (terms := query_terms(its))}
        words = [OPTIONAL, *triggers] if triggers and not active.details.always else [REQUIRED]
        db.executemany(
            "INSERT INTO rule_anchors SELECT written_scope, ?, ?, ?, n, id, ?, ? FROM memories WHERE id = ?",
            [
                (anchor, word, rank + ALWAYS * active.details.always, digest_of(active), needle_of(active), id_)
                for anchor, rank in anchors_of(active).items()
                for word in words
            ],
        )


def scopes_with_rules(rows: Rows, scopes: Iterable[str]) -> list[str]:
    """Those of these scopes, under any of their names, that have an active rule."""
    names = [name for scope in scopes for name in (scope, *rows.places.aliases.former(scope))]
    query = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM rule_anchors WHERE scope = value)"
    return [scope for (scope,) in rows.db.execute(query, (_json(names),))]


def anchored(
    rows: Rows, selection: Selection, scopes: list[str], files: Sequence[str], words: Iterable[str], most: int
) -> Iterator[Anchored]:
    """The visible rules with these words that may cover these files, or with none everywhere, most specific first."""
    seen = "(SELECT reach FROM memories WHERE n = r.n) IN (SELECT value FROM json_each(:reaches))"
    query = f"""SELECT r.n, r.id, r.digest, r.rank FROM json_each(:scopes) s CROSS JOIN json_each(:anchors) a
        CROSS JOIN rule_anchors r ON r.scope = s.value AND r.anchor = a.value
        WHERE r.word IN (SELECT value FROM json_each(:words)) AND instr(:files, r.needle)
        AND {seen if len(selection.reaches) < len(rows.reaches()) else 1}
        ORDER BY r.rank DESC, s.key, r.n LIMIT :most"""
    anchors = {EVERYWHERE, *(anchor for file in files for anchor in anchors_at(file))}
    lists = {"scopes": scopes, "anchors": anchors, "words": words, "reaches": selection.reaches}
    values = {name: _json(its) for name, its in lists.items()} | {"files": "\n".join(["", *files, ""]), "most": most}
    return map(Anchored._make, rows.db.execute(query, values).fetchall())


def is_vouched_for(rows: Rows, id_: str) -> bool:
    """Whether a memory is a rule that a person has written or approved."""
    query = "SELECT 1 FROM memories WHERE id = ? AND kind = 'rule' AND activated_in IS NULL"
    return rows.db.execute(query, (id_,)).fetchone() is not None


def session_of(origin: Provenance | None, time: datetime) -> str:
    """What the limit on an agent's rules counts by. For a host that names no session, a day stands for one."""
    return f"{origin and origin.host} {(origin and origin.session) or time.date()}"


def activated_in(rows: Rows, session: str) -> int:
    return int(rows.db.execute("SELECT count(*) FROM memories WHERE activated_in = ?", (session,)).fetchone()[0])


def _json(values: Iterable[str]) -> str:
    return msgspec.json.encode(list(values)).decode()
