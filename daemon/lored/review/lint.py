"""The lint rules for memories. Each has a name, such as `short-value`, by which its finding can be dismissed."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from lored.model import limits, scopes
from lored.model.coverage import may_overlap
from lored.model.details import DECISION, RULE, TASK
from lored.model.memories import Memory, short_id
from lored.recall.clashes import are_opposed
from lored.recall.statements import stance_of
from lored.writer.guards import is_allowed

_VOLATILE = re.compile(r"\d{6,}|(?<![a-z0-9])(?:pr|issue)[-_#]?\d+(?![a-z0-9])", re.IGNORECASE)
# A text that is shorter than this says too little. A single word has to be longer than a phrase.
_MIN_PHRASE_LENGTH = 6
_MIN_WORD_LENGTH = 16
# Two rules are checked for a clash only if they share a word that occurs in at most this many rules.
_MOST_SHARING = 40


class Finding(Struct, frozen=True):
    rule: str
    id: str
    address: str
    message: str


def findings_in(
    memories: Sequence[Memory], followed: list[Memory], allowed_tags: tuple[str, ...], exists: Callable[[str], bool]
) -> Iterator[Finding]:
    """`followed` are the rule files' rules. A memory may clash with one, but nothing can be done to them in Lore."""
    faults = [(memory, *fault) for memory in memories for fault in _faults(memory, allowed_tags, exists)]
    faults += _clashes([memory for memory in memories if memory.kind == RULE], followed)
    for memory, rule, message in faults:
        if rule not in memory.details.dismissed:
            yield Finding(rule, memory.id, memory.address, message)


def _faults(memory: Memory, allowed_tags: tuple[str, ...], exists: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Yield each lint rule that a memory breaks, with a message. Some faults can only come from other programs."""
    text, trimmed = memory.text, memory.text.strip()
    if not trimmed:
        yield "empty-value", "It has no text."
    elif text.isascii() and len(text) < (_MIN_PHRASE_LENGTH if " " in trimmed else _MIN_WORD_LENGTH):
        yield "short-value", "Its text is too short to be of use in another session."
    elif text != trimmed and "\n" not in trimmed:
        yield "untrimmed-value", "Its text starts or ends with blanks."
    if not memory.key.strip():
        yield "empty-key", "It has no key."
    elif memory.kind == "lesson" and (match := _VOLATILE.search((memory.explicit_key or "").partition("~")[0])):
        yield "volatile-key", f"Its key holds {match[0]}, which names one sighting, so the lesson can never recur."
    if not scopes.is_scope(memory.scope):
        yield "malformed-scope", "Its scope is not one."
    if tags := [tag for tag in memory.tags if not is_allowed(tag, allowed_tags)]:
        yield "tag-not-allowed", f"These tags are not in `allowed_tags`: {', '.join(tags)}."
    if memory.kind == RULE and len(text) > limits.FILE_RULE_CHARACTERS:
        yield "long-rule", f"Only the first {limits.FILE_RULE_CHARACTERS:,} characters of a rule are sent."
    kind, _, record = (memory.details.until or "").partition(":")
    if kind in (TASK, DECISION) and not exists(record):
        yield "endless-lifetime", f"The {kind} that it lasts until is not here, so it never ends."


def _clashes(own: list[Memory], followed: list[Memory]) -> Iterator[tuple[Memory, str, str]]:
    rules = own + followed if own else []
    stances = [stance_of(rule.text) for rule in rules]
    rules_by_term = defaultdict[str, list[int]](list)
    for number, stance in enumerate(stances):
        for term in stance.terms:
            rules_by_term[term].append(number)
    groups = (numbers for numbers in rules_by_term.values() if len(numbers) <= _MOST_SHARING)
    for one, other in sorted(
        {pair for group in groups for pair in itertools.combinations(group, 2) if pair[0] < len(own)}
    ):
        first, second = rules[one], rules[other]
        # A repository's rule may well differ from a global one, and a pair with a verdict has been looked at.
        if first.scope != second.scope or second.record in first.verdicts or first.record in second.verdicts:
            continue
        if may_overlap(first, second) and are_opposed(stances[one], stances[other]):
            yield first, "clashing-rules", f'It seems to clash with {short_id(second.id)}: "{second.text}"'
