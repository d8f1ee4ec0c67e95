"""The table `anchors` (see `schema.sql`), which finds rules and other memories by the files that they cover or name."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lored.index.database import as_json, bind, each
from lored.index.rows import Rows
from lored.index.selection import Selection, is_live
from lored.index.terms import query_terms
from lored.model import scopes as scope_names
from lored.model.activity.command_patterns import patterns_of
from lored.model.code_names import files_named_in
from lored.model.coverage import EVERYWHERE, anchors_for_file, anchors_of, required_substring
from lored.model.details import DIGEST, RULE
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, body_checksum
from lored.model.stores import RULE_FILES

# Special values of the column `word`: for a rule that applies without a trigger word, and for a rule that needs one.
NEEDS_NO_TRIGGER, NEEDS_TRIGGER = "", "?"
# The word under which any other memory is filed that has paths, or names a file.
NO_RULE = "!"
# Prefixes of words: for a name of a rule's command, and for a program that a binding rule stops. A binding rule that
# stops edits is filed under `BINDING` alone.
COMMAND, BINDING = "$", "#"
# Added to the rank of an `always` rule, so that it is read first however many other rules match.
ALWAYS_RANK = 10**9
# A memory that names a file comes after one whose paths are that very file, and before those for its folder.
_NAMED_RANK = 50_000
# A text that names more files than this is an inventory, and about none of them.
_MOST_NAMED = 5


class Match(NamedTuple):
    n: int
    id: str
    digest: int
    rank: float


def update_anchors(db: sqlite3.Connection, id_: str, memory: Memory | None) -> None:
    """Replace a memory's rows. `memory` is None if it has been deleted."""
    db.execute("DELETE FROM anchors WHERE id = ?", (id_,))
    if not memory or memory.status != ACTIVE or memory.is_silenced:
        return
    query = "INSERT INTO anchors SELECT written_scope, ?, ?, ?, n, id, ?, ?, ? FROM memories WHERE id = ?"
    digest, hosts = body_checksum(memory), f",{','.join(memory.details.loaded_by)},"
    for word in _words_for_acts(memory):
        needle = required_substring(memory) if word == BINDING else ""
        db.execute(query, (EVERYWHERE, word, 0, digest, needle, hosts, id_))
    words = _words_of(memory)
    if memory.kind == RULE or memory.paths:
        ranks = anchors_of(memory)
    else:
        ranks = {_named(file): _NAMED_RANK for file in named_files(memory)}
    if not ranks:
        return
    if memory.kind == RULE:
        bonus: float = ALWAYS_RANK if memory.details.always else 0
    else:
        # This is less than 1, so it only puts the newest first among memories that are equally specific.
        bonus = memory.updated.timestamp() / 1e10
    needle = required_substring(memory)
    for anchor, rank in ranks.items():
        db.executemany(query, [(anchor, word, rank + bonus, digest, needle, hosts, id_) for word in words])


def named_files(memory: Memory) -> list[str]:
    """The files that a memory without paths comes with because its text names them."""
    # A global memory's paths are some other project's. A learned fix comes with its error.
    is_learned = memory.details.signature or memory.details.handoff
    if is_learned or memory.kind == DIGEST or memory.scope == scope_names.GLOBAL:
        return []
    files = files_named_in(memory)
    return files if len(files) <= _MOST_NAMED else []


def _named(name: str) -> str:
    return f"named {name}"


def _words_of(memory: Memory) -> list[str]:
    """The words to file a memory under."""
    if memory.kind != RULE:
        return [NO_RULE]
    triggers = {terms[0] for terms in map(query_terms, memory.details.triggers) if terms}
    details = memory.details
    if patterns_of(details.commands) and not (triggers or details.always or memory.paths or details.section):
        return []  # It comes with its commands, and is no rule for everywhere.
    if not triggers or memory.details.always:
        return [NEEDS_NO_TRIGGER]
    # A file's rules are too many to be named by their titles while their triggers are not met.
    return list(triggers) if memory.store == RULE_FILES else [NEEDS_TRIGGER, *triggers]


def _words_for_acts(memory: Memory) -> set[str]:
    """The words by which a rule is found when a command is run or foretold, or a guarded file is written."""
    if memory.kind != RULE:
        return set()
    patterns = patterns_of(memory.details.commands)
    programs = {pattern.program for pattern in patterns}
    terms = {term for pattern in patterns for name in pattern.names for term in query_terms(name)[:1]}
    words = {COMMAND + word for word in programs | terms}
    if memory.is_binding and programs:
        words.update(BINDING + program for program in programs)
    elif memory.is_binding and (memory.paths or memory.details.section):
        words.add(BINDING)
    return words


def filed_under(rows: Rows, scopes: list[str], words: Iterable[str], most: int, files: str | None) -> list[int]:
    """The row numbers of the rules under these words. With `files`, a path a line, only those that may cover one."""
    query = f"""SELECT DISTINCT n FROM anchors INDEXED BY anchors_of_rules
        WHERE scope IN {each("scopes")} AND word IN {each("words")} AND word != '{NO_RULE}'
        AND (:files IS NULL OR instr(:files, needle)) LIMIT :most"""
    values = bind({"scopes": scopes, "words": list(words)}) | {"files": files, "most": most}
    return [n for (n,) in rows.db.execute(query, values)]


def scopes_with_rules(rows: Rows, scopes: Iterable[str]) -> list[str]:
    """The present and former names of these scopes under which an active rule was written."""
    return _scopes_with(rows, scopes, f"word != '{NO_RULE}'")


def scopes_with_other_memories(rows: Rows, scopes: Iterable[str]) -> list[str]:
    """The same for active memories that are no rules, and have paths or name a file."""
    return _scopes_with(rows, scopes, f"word = '{NO_RULE}'")


def _scopes_with(rows: Rows, scopes: Iterable[str], condition: str) -> list[str]:
    names = [name for scope in scopes for name in (scope, *rows.places.aliases.former(scope))]
    query = f"SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM anchors WHERE scope = value AND {condition})"
    return [scope for (scope,) in rows.db.execute(query, (as_json(names),))]


def find(
    rows: Rows,
    selection: Selection,
    scopes: list[str],
    files: Sequence[str],
    words: Iterable[str],
    most: int,
    names: Iterable[str] = (),
    host: str | None = None,
) -> Iterator[Match]:
    """The live, visible memories under these words that may cover `files` or have one of `names`, most specific first.

    Rules that apply everywhere are included even if there are no files. Those that `host` loads are not.
    """
    is_visible = f"m.reach IN {each('reaches')}" if len(selection.reaches) < len(rows.reaches()) else 1
    query = f"""SELECT r.n, r.id, r.digest, r.rank FROM json_each(:scopes) s CROSS JOIN json_each(:anchors) a
        CROSS JOIN anchors r ON r.scope = s.value AND r.anchor = a.value
        WHERE r.word IN {each("words")} AND instr(:files, r.needle) AND NOT instr(r.loaded_by, :host)
        AND EXISTS (SELECT 1 FROM memories m WHERE m.n = r.n AND {is_live("m")} AND {is_visible})
        ORDER BY r.rank DESC, s.key, r.n LIMIT :most"""
    anchors = {EVERYWHERE, *(anchor for file in files for anchor in anchors_for_file(file)), *map(_named, names)}
    lists = {"scopes": scopes, "anchors": list(anchors), "words": list(words), "reaches": selection.reaches}
    values = bind(lists) | {"files": "\n".join(["", *files, ""]), "most": most, "now": selection.now}
    values["host"] = f",{host or '-'},"
    return map(Match._make, rows.db.execute(query, values).fetchall())
