"""Finding what a new memory contradicts or repeats. Only words are compared, so only obvious cases are found."""

import itertools
import re
from collections.abc import Iterator
from typing import Literal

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
from lored.recall.statements import FILLER, Stance, Statement, stance_of
from lored.recall.visibility import visible
from lored.recall.words import EVERYDAY, GRAMMAR
from lored.writer.guards import Clash

Likeness = Literal["duplicate", "contradiction"]

_MAX_CHARACTERS = 600
_MAX_COMPARED = 4
_MAX_SEARCH_TERMS = 8
# The share of their words that two texts must have in common to count as duplicates, and to contradict each other.
_DUPLICATE_SHARE = 0.6
_RELATED_SHARE = 0.25
# The share of a ban's terms that an agent's rule must name, in one sentence, to be held back.
_MENTIONED_SHARE = 0.75
# A ban on one everyday word is taken to be meant only by a sentence with at most this many terms.
_SHORT_SENTENCE_TERMS = 3

_NUMBER = re.compile(r"\d+(?:\.\d+)*")
# Ways to word an upper limit, so that "Keep lines within 80" and "Limit lines to 100" differ only in their numbers.
_LIMIT_WORDS = frozenset(terms_of("limit max maximum exceed long longer length"))
# Options of which a project takes one for a given purpose. Most other choices can be combined.
_ALTERNATIVES = [
    frozenset(terms_of(family))
    for family in (
        "tabs spaces",
        "single double",
        "lf crlf",
        "snake snakecase camel camelcase pascal pascalcase kebab kebabcase",
        "npm pnpm yarn bun",
        "pip uv poetry pipenv",
        "pytest unittest",
        "jest vitest mocha",
        "cursors offsets",
    )
]
# "Snake case" is the same option as "snake_case".
_CASE = frozenset(terms_of("case"))


def are_opposed(first: Stance, second: Stance) -> bool:
    """Whether one forbids what the other asks for, their choices exclude each other, or one quantity differs."""
    # Rules under unrelated headings are for different things, such as two languages or two layers.
    if first.headings - second.headings - second.terms and second.headings - first.headings - first.terms:
        return False
    return any(_disagree(one, other) for one, other in _comparable(first, second))


def may_be_opposed(first: Stance, second: Stance) -> bool:
    """A wider test, for an agent's rule: a reversal that becomes active costs more than a rule that waits in vain."""
    if _mentions_banned(first, second) or _mentions_banned(second, first):
        return True
    return any(
        _disagree(one, other)
        or _choose_differently(one, other)
        or _differ_in_number(one, other)
        or _do_and_forbid(one, other)
        for one, other in _comparable(first, second)
    )


def _comparable(first: Stance, second: Stance) -> Iterator[tuple[Statement, Statement]]:
    """The pairs of statements that share a term. What both rules say, or one excepts, is no disagreement."""
    only_first = [one for one in first.statements - second.statements if one.terms & second.terms]
    only_second = [other for other in second.statements - first.statements if other.terms & first.terms]
    for one, other in itertools.product(only_first, only_second):
        is_excepted = (one.exception - one.terms) & other.terms or (other.exception - other.terms) & one.terms
        if one.terms & other.terms and not is_excepted:
            yield one, other


def _disagree(first: Statement, second: Statement) -> bool:
    return (
        _breaks(first, second)
        or _breaks(second, first)
        or (_choose_differently(first, second) and _exclude_each_other(first, second))
        or (_differ_in_number(first, second) and _set_one_quantity(first, second))
    )


def _breaks(request: Statement, ban: Statement) -> bool:
    """Whether doing what is requested is doing just what is banned."""
    if request.forbids or not ban.forbids or {request.direction, ban.direction} == {"to", "from"}:
        return False
    requested, banned = request.act + request.condition, ban.act + ban.condition
    if requested == banned:
        return True
    if sorted(requested) == sorted(banned):
        # Terms that trade places around a link change the sense: "test before pushing", "push before testing".
        return not (request.condition and ban.condition) and _is_rotation(requested, banned)
    if _is_rotation(request.act, ban.act):
        shared = [term for term in request.condition if term in ban.condition]
        return tuple(shared) == ban.condition and not (ban.is_soft or request.is_soft)
    # "Install packages with npm" breaks "Never use npm".
    return ban.terms == request.choice and _is_specific(ban)


def _is_rotation(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether the terms are the same, with at most the start moved to the end: "log tokens", "tokens are logged".

    "Models import views" is no rotation of "views import models".
    """
    return any(first[start:] + first[:start] == second for start in range(len(first)))


def _do_and_forbid(first: Statement, second: Statement) -> bool:
    """Whether one forbids the other's act, unless each has a condition of its own."""
    if first.forbids == second.forbids:
        return False
    if set(first.act) != set(second.act):
        return first.terms == second.terms
    return first.terms <= second.terms or second.terms <= first.terms


def _mentions_banned(stance: Stance, other: Stance) -> bool:
    """Whether a sentence names what the other rule forbids, and its own rule does not forbid that too."""
    own_bans = [statement.terms for statement in stance.statements if statement.forbids]
    for ban in other.statements:
        if not ban.forbids:
            continue
        for sentence in stance.sentences:
            shared = ban.terms & sentence
            if len(shared) < _MENTIONED_SHARE * len(ban.terms) or any(shared <= terms for terms in own_bans):
                continue
            if _is_specific(ban) or len(sentence - GRAMMAR - FILLER) <= _SHORT_SENTENCE_TERMS:
                return True
    return False


def _is_specific(statement: Statement) -> bool:
    """Whether a statement says more than one everyday word, such as "type", which any rule might hold."""
    return len(statement.terms) > 1 or statement.terms.isdisjoint(EVERYDAY)


def _choose_differently(first: Statement, second: Statement) -> bool:
    if not first.topic or first.topic != second.topic or first.terms - first.choice != second.terms - second.choice:
        return False
    return not (first.choice <= second.choice or second.choice <= first.choice)


def _exclude_each_other(first: Statement, second: Statement) -> bool:
    """Whether two choices on a topic cannot both be taken, as "with gh" and "as drafts" can."""
    if (first.is_sole_choice or second.is_sole_choice) and first.is_named_choice and second.is_named_choice:
        return True
    differing = {term for term in (first.choice ^ second.choice) - _CASE if not _NUMBER.fullmatch(term)}
    for family in _ALTERNATIVES:
        one, other = first.choice & family, second.choice & family
        # "Snake" and "snakecase" are two spellings of one option.
        is_shared = any(a.startswith(b) or b.startswith(a) for a, b in itertools.product(one, other))
        if one and other and differing <= family and not is_shared:
            return True
    return False


def _set_one_quantity(first: Statement, second: Statement) -> bool:
    """Whether the numbers that differ are bounds of one kind. A minimum goes well with a maximum."""
    first_bounds = {bound for bound, value in first.quantities if value not in second.terms}
    second_bounds = {bound for bound, value in second.quantities if value not in first.terms}
    return not first_bounds.isdisjoint(second_bounds)


def _differ_in_number(first: Statement, second: Statement) -> bool:
    # A ban on one number goes well with any other, unless it sets a limit.
    if any(one.forbids and one.terms.isdisjoint(_LIMIT_WORDS) for one in (first, second)):
        return False
    only_first, only_second = first.terms - second.terms - _LIMIT_WORDS, second.terms - first.terms - _LIMIT_WORDS
    if len(first.terms) < 3 or len(only_first) != 1 or len(only_second) != 1:
        return False
    return all(map(_NUMBER.fullmatch, only_first | only_second))


def clash_with(rows: Rows, caller: Caller, rule: Memory) -> Clash | None:
    """A rule that clashes with a new one, or else one that may. Every visible rule is read.

    An active rule clashes if it has the new rule's key or contradicts it. An inactive one, if it has the same words.
    """
    selection = replace(visible(rows, caller), kinds=(RULE,), statuses=None, scopes=(*caller.place.scopes, rule.scope))
    stance = stance_of(rule.text)
    words = terms_of(rule.text)
    key_words = _words(rule.text) - FILLER or frozenset(words)
    possible = None
    for row in rows.select(selection):
        other = row.memory()
        related = not key_words.isdisjoint(row.terms.split())
        if other.status_at(caller.now) != ACTIVE:
            if other.status != ACTIVE and related and terms_of(other.text) == words:
                return Clash(other)
        elif other.key == rule.key:
            return Clash(other)
        elif related and may_overlap(rule, other) and may_be_opposed(stance, other_stance := stance_of(other.text)):
            if are_opposed(stance, other_stance):
                return Clash(other)
            possible = possible or Clash(other, is_clear=False)
    return possible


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
