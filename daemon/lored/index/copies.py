"""The rules in a user's stores that were copied from a rule file which Lore now follows. See the table `copies`."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from typing import Literal

from lored.index.packing import MEMORIES
from lored.index.rows import Rows
from lored.index.terms import terms_of
from lored.index.upsert import refresh_record
from lored.model.details import RULE
from lored.model.memories import Memory, derive_key
from lored.model.stores import RULE_FILES

# What has become of a copy's source: the copy stands for one of the file's rules, the file still says so in other
# words, it says something else, or it is not there.
Fate = Literal["same", "matched", "changed", "gone"]

_EVIDENCE = re.compile(r"Written in (.+):\d+\.")
# The first release began a copy in this way if its list forbade something.
_ADDED_WORDS = re.compile(r"\ADo not ")
_NEGATION = r"(?i)\b(?:never|not|don[’']t|avoid)\W+"


def note_copies(rows: Rows, root: str, scope: str, rules: Sequence[Memory], files: Collection[str]) -> None:
    """Match a scope's copies with the rules that a worktree's followed `files` have now."""
    keys = {rule.key for rule in rules}
    names = {name for file in files for name in (file, posixpath.basename(file))}
    query = "SELECT data FROM memories WHERE scope = ? AND status = 'active' AND kind = ? AND store != ?"
    fates: dict[str, tuple[str, Fate]] = {}
    sources: list[tuple[str, list[str]]] = []
    for (data,) in rows.db.execute(query, (scope, RULE, RULE_FILES)).fetchall():
        copy = MEMORIES.unpack(data)
        evidence = _EVIDENCE.fullmatch(copy.details.evidence or "")
        # A reworded copy is the person's own rule.
        if not evidence or copy.explicit_key or copy.reworded:
            continue
        file = evidence[1]
        sources = sources or [(rule.text, terms_of(rule.text)) for rule in rules]
        # A copy that `rule edit` made has its source's key, and is for that exact text and those conditions.
        is_exact = copy.key != derive_key(copy.text)
        if copy.key in keys:
            fates[copy.id] = file, "same"
        elif file in names and not is_exact and _is_said(copy.text, sources):
            fates[copy.id] = file, "matched"
        elif file in files:
            fates[copy.id] = file, "changed"
        elif _is_rule_files_name(file) and not os.path.lexists(os.path.join(root, file)):
            fates[copy.id] = file, "gone"
    with rows.db:
        query = "SELECT id, file, fate FROM copies WHERE root = ?"
        before = {id_: (file, fate) for id_, file, fate in rows.db.execute(query, (root,))}
        rows.db.execute("DELETE FROM copies WHERE root = ?", (root,))
        rows.db.executemany("INSERT INTO copies VALUES (?, ?, ?, ?)", [(id_, root, *fates[id_]) for id_ in fates])
        for id_ in before.keys() | fates.keys():
            if before.get(id_) != fates.get(id_):
                refresh_record(rows, id_.partition("@")[0])


def is_replaced(rows: Rows, rule: Memory, root: str | None) -> bool:
    """Whether a rule is a copy of a file that is followed in a worktree, and so speaks for itself.

    The file cannot say what a person has added to the copy, so such a copy stands for as long as the file agrees.
    A guard always stands, since an agent can write the file.
    """
    if rule.store == RULE_FILES or (rule.is_binding and rule.details.guard):
        return False
    row = rows.db.execute("SELECT fate FROM copies WHERE id = ? AND root = ?", (rule.id, root)).fetchone()
    is_added_to = rule.details.commands or rule.details.always or rule.is_binding
    return row is not None and (row[0] == "changed" or (row[0] == "matched" and not is_added_to))


def _is_said(text: str, sources: Sequence[tuple[str, list[str]]]) -> bool:
    terms = terms_of(_ADDED_WORDS.sub("", text))
    negated = re.compile(_NEGATION + re.escape(text.rstrip(".")))
    return any(_has_in_order(source_terms, terms) and not negated.search(source) for source, source_terms in sources)


def _has_in_order(terms: list[str], wanted: list[str]) -> bool:
    remaining = iter(terms)
    return all(term in remaining for term in wanted)


def _is_rule_files_name(file: str) -> bool:
    return re.search(r"(?:AGENTS|CLAUDE)\.md\Z|\.cursorrules\Z|\.(?:cursor|claude)/rules/", file) is not None
