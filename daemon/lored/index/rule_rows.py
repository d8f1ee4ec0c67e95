"""The table `rule_anchors` (see `schema.sql`), which finds rules by the files they cover and by their trigger words."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from lored.index.database import as_json, bind, each
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.index.terms import query_terms
from lored.model.caller import Provenance
from lored.model.coverage import EVERYWHERE, anchors_for_file, anchors_of, required_substring
from lored.model.memories import Memory, body_checksum

# Special values of the column `word`: for a rule that applies without a trigger word, and for a rule that needs one.
NEEDS_NO_TRIGGER, NEEDS_TRIGGER = "", "?"
# Added to the rank of an `always` rule, so that it is read first however many other rules match.
ALWAYS_RANK = 10**9


class RuleMatch(NamedTuple):
    n: int
    id: str
    digest: int
    rank: int


def update_anchors(db: sqlite3.Connection, id_: str, rule: Memory | None) -> None:
    """Replace a rule's rows. `rule` is None if it is no longer in force."""
    db.execute("DELETE FROM rule_anchors WHERE id = ?", (id_,))
    if not rule:
        return
    triggers = {terms[0] for terms in map(query_terms, rule.details.triggers) if terms}
    words = [NEEDS_TRIGGER, *triggers] if triggers and not rule.details.always else [NEEDS_NO_TRIGGER]
    bonus = ALWAYS_RANK if rule.details.always else 0
    query = "INSERT INTO rule_anchors SELECT written_scope, ?, ?, ?, n, id, ?, ? FROM memories WHERE id = ?"
    for anchor, rank in anchors_of(rule).items():
        values = [(anchor, word, rank + bonus, body_checksum(rule), required_substring(rule), id_) for word in words]
        db.executemany(query, values)


def scopes_with_rules(rows: Rows, scopes: Iterable[str]) -> list[str]:
    """The present and former names of these scopes under which an active rule was written."""
    names = [name for scope in scopes for name in (scope, *rows.places.aliases.former(scope))]
    query = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM rule_anchors WHERE scope = value)"
    return [scope for (scope,) in rows.db.execute(query, (as_json(names),))]


def find_rules(
    rows: Rows, selection: Selection, scopes: list[str], files: Sequence[str], words: Iterable[str], most: int
) -> Iterator[RuleMatch]:
    """The visible rules filed under these words that may cover these files, most specific first.

    Rules that apply everywhere are included even if there are no files.
    """
    is_visible = f"(SELECT reach FROM memories WHERE n = r.n) IN {each('reaches')}"
    query = f"""SELECT r.n, r.id, r.digest, r.rank FROM json_each(:scopes) s CROSS JOIN json_each(:anchors) a
        CROSS JOIN rule_anchors r ON r.scope = s.value AND r.anchor = a.value
        WHERE r.word IN {each("words")} AND instr(:files, r.needle)
        AND {is_visible if len(selection.reaches) < len(rows.reaches()) else 1}
        ORDER BY r.rank DESC, s.key, r.n LIMIT :most"""
    anchors = {EVERYWHERE, *(anchor for file in files for anchor in anchors_for_file(file))}
    lists = {"scopes": scopes, "anchors": list(anchors), "words": list(words), "reaches": selection.reaches}
    values = bind(lists) | {"files": "\n".join(["", *files, ""]), "most": most}
    return map(RuleMatch._make, rows.db.execute(query, values).fetchall())


def is_vouched_for(rows: Rows, id_: str) -> bool:
    """Whether a memory is a rule that a person has written or approved."""
    query = "SELECT 1 FROM memories WHERE id = ? AND kind = 'rule' AND activated_in IS NULL"
    return rows.db.execute(query, (id_,)).fetchone() is not None


def session_of(origin: Provenance | None, time: datetime) -> str:
    """The key for limiting how many rules an agent adds per session: its host and session, or its host and the day."""
    return f"{origin and origin.host} {(origin and origin.session) or time.date()}"


def activated_in(rows: Rows, session: str) -> int:
    return int(rows.db.execute("SELECT count(*) FROM memories WHERE activated_in = ?", (session,)).fetchone()[0])
