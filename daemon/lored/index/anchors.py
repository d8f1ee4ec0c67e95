"""The table `anchors` (see `schema.sql`), which finds rules and other memories by the files that they cover."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lored.index.database import as_json, bind, each
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.index.terms import query_terms
from lored.model.coverage import EVERYWHERE, anchors_for_file, anchors_of, required_substring
from lored.model.details import RULE
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, body_checksum

# Special values of the column `word`: for a rule that applies without a trigger word, and for a rule that needs one.
NEEDS_NO_TRIGGER, NEEDS_TRIGGER = "", "?"
# The word under which any other memory with paths is filed.
NO_RULE = "!"
# Added to the rank of an `always` rule, so that it is read first however many other rules match.
ALWAYS_RANK = 10**9


class Match(NamedTuple):
    n: int
    id: str
    digest: int
    rank: float


def update_anchors(db: sqlite3.Connection, id_: str, memory: Memory | None) -> None:
    """Replace a memory's rows. `memory` is None if it has been deleted."""
    db.execute("DELETE FROM anchors WHERE id = ?", (id_,))
    if not (memory and (words := _words_of(memory))):
        return
    if memory.kind == RULE:
        bonus: float = ALWAYS_RANK if memory.details.always else 0
    else:
        # This is less than 1, so it only puts the newest first among memories that are equally specific.
        bonus = memory.updated.timestamp() / 1e10
    digest, needle = body_checksum(memory), required_substring(memory)
    query = "INSERT INTO anchors SELECT written_scope, ?, ?, ?, n, id, ?, ? FROM memories WHERE id = ?"
    for anchor, rank in anchors_of(memory).items():
        db.executemany(query, [(anchor, word, rank + bonus, digest, needle, id_) for word in words])


def _words_of(memory: Memory) -> list[str]:
    """The words to file a memory under. There are none if it is not to come with any file."""
    if memory.status != ACTIVE or memory.is_silenced:
        return []
    if memory.kind != RULE:
        return [NO_RULE] if memory.paths else []
    triggers = {terms[0] for terms in map(query_terms, memory.details.triggers) if terms}
    return [NEEDS_TRIGGER, *triggers] if triggers and not memory.details.always else [NEEDS_NO_TRIGGER]


def scopes_with_rules(rows: Rows, scopes: Iterable[str]) -> list[str]:
    """The present and former names of these scopes under which an active rule was written."""
    return _scopes_with(rows, scopes, f"word != '{NO_RULE}'")


def scopes_with_other_memories(rows: Rows, scopes: Iterable[str]) -> list[str]:
    """The same for active memories that have paths and are no rules."""
    return _scopes_with(rows, scopes, f"word = '{NO_RULE}'")


def _scopes_with(rows: Rows, scopes: Iterable[str], condition: str) -> list[str]:
    names = [name for scope in scopes for name in (scope, *rows.places.aliases.former(scope))]
    query = f"SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM anchors WHERE scope = value AND {condition})"
    return [scope for (scope,) in rows.db.execute(query, (as_json(names),))]


def find(
    rows: Rows, selection: Selection, scopes: list[str], files: Sequence[str], words: Iterable[str], most: int
) -> Iterator[Match]:
    """The visible memories filed under these words that may cover these files, most specific first.

    Rules that apply everywhere are included even if there are no files.
    """
    is_visible = f"(SELECT reach FROM memories WHERE n = r.n) IN {each('reaches')}"
    query = f"""SELECT r.n, r.id, r.digest, r.rank FROM json_each(:scopes) s CROSS JOIN json_each(:anchors) a
        CROSS JOIN anchors r ON r.scope = s.value AND r.anchor = a.value
        WHERE r.word IN {each("words")} AND instr(:files, r.needle)
        AND {is_visible if len(selection.reaches) < len(rows.reaches()) else 1}
        ORDER BY r.rank DESC, s.key, r.n LIMIT :most"""
    anchors = {EVERYWHERE, *(anchor for file in files for anchor in anchors_for_file(file))}
    lists = {"scopes": scopes, "anchors": list(anchors), "words": list(words), "reaches": selection.reaches}
    values = bind(lists) | {"files": "\n".join(["", *files, ""]), "most": most}
    return map(Match._make, rows.db.execute(query, values).fetchall())
