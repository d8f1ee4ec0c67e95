"""Whether two rules go against each other. It goes by their words, so it finds only plain cases."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.terms import terms_of
from lored.model.caller import Caller
from lored.model.coverage import may_overlap
from lored.model.details import RULE
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.recall.visibility import visible
from lored.recall.words import GRAMMAR

_AGAINST = re.compile(
    r"\b(?:never|not|no|don[’']?t|avoid|instead of|rather than|without|forbidden|banned)\b|(?<=\w )over\b",
    re.IGNORECASE,
)
_CONTRASTS = ("instead of", "rather than", "without", "over")
_CLAUSE = re.compile(r"[;:]|, (?:and|but) | because | since | so that ", re.IGNORECASE)
_FILLER = frozenset(
    terms_of("always use using prefer must should ever please keep make sure every new only code write")
)
# "Indent with tabs", and "Use tabs for indenting".
_TOPIC_FIRST = re.compile(r"(?P<topic>.+?) (?:with|using|as|uses?) (?P<choice>.+)", re.IGNORECASE)
_CHOICE_FIRST = re.compile(
    r"(?:always )?(?:use|prefer) (?P<choice>.+?) (?:for|to|in|when|as) (?P<topic>.+)", re.IGNORECASE
)
_NUMBER = re.compile(r"\d+")


class Stance(NamedTuple):
    """What a rule asks for and what it forbids, and what it chooses for a topic."""

    asked: list[frozenset[str]]
    forbidden: list[frozenset[str]]
    topic: frozenset[str]
    choice: frozenset[str]

    @property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*self.asked, *self.forbidden)


def stance_of(text: str) -> Stance:
    asked, forbidden = list[frozenset[str]](), list[frozenset[str]]()
    topic = choice = frozenset[str]()
    for clause in _CLAUSE.split(text):
        turn = _AGAINST.search(clause)
        first, rest = (clause[: turn.start()], [clause[turn.end() :]]) if turn else (clause, [])
        # "Use pnpm, not npm" asks for one thing and forbids another. "Handlers must not log" only forbids.
        if not turn or turn[0].lower() in _CONTRASTS or first.rstrip().endswith(","):
            asked.append(_telling(first))
            forbidden += map(_telling, rest)
            if found := _CHOICE_FIRST.match(first.strip()) or _TOPIC_FIRST.match(first.strip()):
                topic, choice = topic or _telling(found["topic"]), choice or _telling(found["choice"])
        else:
            forbidden.append(_telling(f"{first} {rest[0]}"))
    return Stance([its for its in asked if its], [its for its in forbidden if its], topic, choice)


def _telling(text: str) -> frozenset[str]:
    return frozenset(terms_of(text)) - GRAMMAR - _FILLER


def are_opposed(first: Stance, second: Stance) -> bool:
    for one, other in ((first, second), (second, first)):
        for banned in one.forbidden:
            if any(len(banned & wanted) >= 0.75 * len(banned) for wanted in other.asked) and not any(
                banned <= its for its in other.forbidden
            ):
                return True
    if first.topic and first.topic == second.topic and first.choice and second.choice:
        return not (first.choice <= second.choice or second.choice <= first.choice)
    differing = first.terms ^ second.terms
    return len(first.terms) > 2 and len(differing) == 2 and all(map(_NUMBER.fullmatch, differing))


def clash_with(rows: Rows, caller: Caller, rule: Memory) -> Memory | None:
    """An active rule that this one contradicts or would hide by its key, or one in the same words that is not active.

    It reads them all.
    """
    selection, stance, words = visible(rows, caller), stance_of(rule.text), terms_of(rule.text)
    for row in rows.select(replace(selection, kinds=(RULE,), statuses=None, scopes=(*caller.place.scopes, rule.scope))):
        other, related = row.memory(), not stance.terms.isdisjoint(row.terms.split())
        if other.status_at(caller.now) != ACTIVE:
            if other.status != ACTIVE and related and terms_of(other.text) == words:
                return other
        elif other.key == rule.key or (
            related and may_overlap(rule, other) and are_opposed(stance, stance_of(other.text))
        ):
            return other
    return None
