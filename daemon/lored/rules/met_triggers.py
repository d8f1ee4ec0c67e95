"""Keeps, across a restart of the daemon, which triggers a session's prompts have met.

No word of a prompt is stored. What is stored is the id of each rule, and which of its triggers was met.
"""

import zlib
from collections.abc import Iterable

from msgspec.structs import replace

from lored.index import anchors
from lored.index.rows import Rows
from lored.index.terms import query_terms
from lored.model.activity.command_patterns import patterns_of
from lored.model.caller import Caller
from lored.model.memories import Memory
from lored.recall.visibility import visible
from lored.rules.enforcement import rules_filed_under

_MOST_TERMS = 200


def triggers_met(rows: Rows, caller: Caller, task: str) -> list[tuple[str, int]]:
    """For each trigger that a task meets, the id of its rule and its own checksum."""
    terms = query_terms(task)[:_MOST_TERMS]
    words = [*terms, *(anchors.COMMAND + term for term in terms)]
    rules = [row.memory() for row in rules_filed_under(rows, caller, words)]
    known = set(terms)
    return [
        (rule.id, _checksum(trigger))
        for rule in rules
        for trigger in _triggers_of(rule)
        if known.issuperset(query_terms(trigger))
    ]


def task_from(rows: Rows, caller: Caller, met: Iterable[tuple[str, int]]) -> str:
    """A text that stands in for the lost prompts, since it meets the same triggers."""
    selection = visible(rows, caller)
    triggers = (
        trigger
        for id_, checksum in met
        for row in rows.select(replace(selection, id_prefix=id_), limit=1)
        for trigger in _triggers_of(row.memory())
        if _checksum(trigger) == checksum
    )
    return "\n".join(dict.fromkeys(triggers))


def _triggers_of(rule: Memory) -> list[str]:
    names = [name for pattern in patterns_of(rule.details.commands) for name in pattern.names]
    return [*rule.details.triggers, *names]


def _checksum(trigger: str) -> int:
    # Two bytes tell a rule's triggers apart, and are too few to tell a word by once the rule is purged.
    return zlib.crc32(trigger.encode()) & 0xFFFF
