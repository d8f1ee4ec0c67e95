"""What is amiss with memories, each by the name of a rule."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from lored.model import limits, scopes
from lored.model.coverage import may_overlap
from lored.model.details import DECISION, RULE, TASK
from lored.model.memories import Memory, short_id
from lored.recall.clashes import are_opposed, stance_of
from lored.writer.guards import is_allowed

_VOLATILE = re.compile(r"\d{6,}|(?<![a-z0-9])(?:pr|issue)[-_#]?\d+(?![a-z0-9])", re.IGNORECASE)
_LEAST_CHARACTERS, _ONE_WORD = 6, 16
# A word that more rules have says nothing of which might clash.
_MOST_SHARING = 40


class Finding(Struct, frozen=True):
    rule: str
    id: str
    address: str
    message: str


def findings_in(
    memories: Sequence[Memory], allowed_tags: tuple[str, ...], exists: Callable[[str], bool]
) -> Iterator[Finding]:
    own = ((memory, *found) for memory in memories for found in _faults(memory, allowed_tags, exists))
    for memory, rule, message in itertools.chain(own, _clashes([its for its in memories if its.kind == RULE])):
        if rule not in memory.details.dismissed:
            yield Finding(rule, memory.id, memory.address, message)


def _faults(memory: Memory, allowed_tags: tuple[str, ...], exists: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Lore refuses an empty text, an empty key and a bad scope, but another program may have written the entry."""
    text, key = memory.text, memory.explicit_key or ""
    if not text.strip():
        yield "empty-value", "It has no text."
    elif text.isascii() and len(text) < (_LEAST_CHARACTERS if " " in text.strip() else _ONE_WORD):
        yield "short-value", "Its text is too short to be of use in another session."
    elif text != text.strip() and "\n" not in text.strip():
        yield "untrimmed-value", "Its text starts or ends with blanks."
    if not memory.key.strip():
        yield "empty-key", "It has no key."
    elif memory.kind == "lesson" and (found := _VOLATILE.search(key.partition("~")[0])):
        yield "volatile-key", f"Its key holds {found[0]}, which names one sighting, so the lesson can never recur."
    if not scopes.is_scope(memory.scope):
        yield "malformed-scope", "Its scope is not one."
    if tags := [tag for tag in memory.tags if not is_allowed(tag, allowed_tags)]:
        yield "tag-not-allowed", f"These tags are not in `allowed_tags`: {', '.join(tags)}."
    if memory.kind == RULE and len(text) > limits.RULE_CHARACTERS:
        yield "long-rule", f"Only the first {limits.RULE_CHARACTERS} characters of a rule are sent."
    kind, _, record = (memory.details.until or "").partition(":")
    if kind in (TASK, DECISION) and not exists(record):
        yield "endless-lifetime", f"The {kind} that it lasts until is not here, so it never ends."


def _clashes(rules: list[Memory]) -> Iterator[tuple[Memory, str, str]]:
    stances, sharing = [stance_of(rule.text) for rule in rules], defaultdict[str, list[int]](list)
    for number, stance in enumerate(stances):
        for term in stance.terms:
            sharing[term].append(number)
    pairs = {pair for its in sharing.values() if len(its) <= _MOST_SHARING for pair in itertools.combinations(its, 2)}
    for one, other in sorted(pairs):
        first, second = rules[one], rules[other]
        judged = second.record in first.verdicts or first.record in second.verdicts
        if not judged and _meet(first, second) and are_opposed(stances[one], stances[other]):
            yield first, "clashing-rules", f'It seems to clash with {short_id(second.id)}: "{second.text}"'


def _meet(first: Memory, second: Memory) -> bool:
    """A repository's rule may well differ from a global one."""
    return first.scope == second.scope and may_overlap(first, second)
