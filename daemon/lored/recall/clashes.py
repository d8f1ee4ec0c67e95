"""Finding what a new memory contradicts or repeats. Only words are compared, so only obvious cases are found."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lored.index.index import Index
from lored.index.rows import Rows
from lored.index.terms import terms_of
from lored.model.caller import Caller
from lored.model.coverage import may_overlap
from lored.model.details import DIGEST, RULE, STATE
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.recall.search import search, weigh_terms
from lored.recall.visibility import visible
from lored.recall.words import GRAMMAR

Likeness = Literal["duplicate", "contradiction"]

_MAX_CHARACTERS = 600
_MAX_COMPARED = 4
_MAX_SEARCH_TERMS = 8
# The share of their words that two texts must have in common to count as duplicates, and to contradict each other.
_DUPLICATE_SHARE = 0.6
_RELATED_SHARE = 0.25

_NEGATION = re.compile(
    r"\b(?:never|not|no|don[’']?t|avoid|instead of|rather than|without|forbidden|banned)\b|(?<=\w )over\b",
    re.IGNORECASE,
)
_CONTRASTS = ("instead of", "rather than", "without", "over")
_CLAUSE = re.compile(r"[;:]|, (?:and|but) | because | since | so that ", re.IGNORECASE)
_FILLER = frozenset(
    terms_of("always use using prefer must should ever please keep make sure every new only code write")
)
# Two ways to state a choice on a topic: "Indent with tabs", and "Use tabs for indenting".
_TOPIC_FIRST = re.compile(r"(?P<topic>.+?) (?:with|using|as|uses?) (?P<choice>.+)", re.IGNORECASE)
_CHOICE_FIRST = re.compile(
    r"(?:always )?(?:use|prefer) (?P<choice>.+?) (?:for|to|in|when|as) (?P<topic>.+)", re.IGNORECASE
)
_NUMBER = re.compile(r"\d+")


class Stance(NamedTuple):
    """What a rule asks for and forbids, as one set of terms per clause, and the choice it makes on a topic."""

    asked: list[frozenset[str]]
    forbidden: list[frozenset[str]]
    topic: frozenset[str]
    choice: frozenset[str]

    @property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*self.asked, *self.forbidden)


def stance_of(text: str) -> Stance:
    asked: list[frozenset[str]] = []
    forbidden: list[frozenset[str]] = []
    topic = choice = frozenset[str]()
    for clause in _CLAUSE.split(text):
        negation = _NEGATION.search(clause)
        before, after = (clause[: negation.start()], clause[negation.end() :]) if negation else (clause, "")
        # "Handlers must not log" only forbids. "Use pnpm, not npm" asks for one thing and forbids another.
        if negation and negation[0].lower() not in _CONTRASTS and not before.rstrip().endswith(","):
            forbidden.append(_key_terms(f"{before} {after}"))
            continue
        asked.append(_key_terms(before))
        forbidden.append(_key_terms(after))
        if match := _CHOICE_FIRST.match(before.strip()) or _TOPIC_FIRST.match(before.strip()):
            topic = topic or _key_terms(match["topic"])
            choice = choice or _key_terms(match["choice"])
    return Stance([terms for terms in asked if terms], [terms for terms in forbidden if terms], topic, choice)


def _key_terms(text: str) -> frozenset[str]:
    return _words(text) - _FILLER


def are_opposed(first: Stance, second: Stance) -> bool:
    """Whether one forbids what the other asks for, they choose differently on a topic, or only a number differs."""
    for one, other in ((first, second), (second, first)):
        for banned in one.forbidden:
            is_asked_for = any(len(banned & terms) >= 0.75 * len(banned) for terms in other.asked)
            if is_asked_for and not any(banned <= terms for terms in other.forbidden):
                return True
    if first.topic and first.topic == second.topic and first.choice and second.choice:
        return not (first.choice <= second.choice or second.choice <= first.choice)
    differing = first.terms ^ second.terms
    return len(first.terms) > 2 and len(differing) == 2 and all(map(_NUMBER.fullmatch, differing))


def clash_with(rows: Rows, caller: Caller, rule: Memory) -> Memory | None:
    """The first rule that clashes with a new one. Every visible rule is read.

    An active rule clashes if it has the new rule's key or contradicts it. An inactive one, if it has the same words.
    """
    selection = replace(visible(rows, caller), kinds=(RULE,), statuses=None, scopes=(*caller.place.scopes, rule.scope))
    stance = stance_of(rule.text)
    words = terms_of(rule.text)
    for row in rows.select(selection):
        other = row.memory()
        related = not stance.terms.isdisjoint(row.terms.split())
        if other.status_at(caller.now) != ACTIVE:
            if other.status != ACTIVE and related and terms_of(other.text) == words:
                return other
        elif other.key == rule.key or (
            related and may_overlap(rule, other) and are_opposed(stance, stance_of(other.text))
        ):
            return other
    return None


def similar_memories(index: Index, caller: Caller, memory: Memory) -> Iterator[tuple[Memory, Likeness]]:
    if memory.kind in (STATE, DIGEST):
        return
    scopes = (*caller.place.scopes, index.rows.places.aliases.current(memory.scope))
    selection = replace(visible(index.rows, caller), scopes=scopes)
    text = memory.text[:_MAX_CHARACTERS]
    words, stance = _words(text), stance_of(text)
    weights = dict(list(weigh_terms(index, selection, sorted(words)).weights.items())[:_MAX_SEARCH_TERMS])
    for row in search(index, selection, weights, _MAX_COMPARED + 1, exact=False):
        if row.id == memory.id or len(words.intersection(row.terms.split())) < _RELATED_SHARE * len(words):
            continue
        other = row.memory()
        if other.key == memory.key or other.kind in (STATE, DIGEST) or other.details.handoff:
            continue
        other_text = other.text[:_MAX_CHARACTERS]
        other_words = _words(other_text)
        share = len(words & other_words) / max(len(words | other_words), 1)
        if share >= _RELATED_SHARE and may_overlap(memory, other) and are_opposed(stance, stance_of(other_text)):
            yield other, "contradiction"
        elif share >= _DUPLICATE_SHARE:
            yield other, "duplicate"


def _words(text: str) -> frozenset[str]:
    return frozenset(terms_of(text)) - GRAMMAR
