"""Which open tasks a later commit message or memory reports done. It only suggests."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from lored.index.terms import terms_of
from lored.model.memories import Memory, one_line, short_id, shorten
from lored.recall.words import GRAMMAR, telling

_UNFINISHED = re.compile(
    r"\b(?:wip|todo|fixme|draft|revert\w*|start(?:ed|ing)?|begin|began|part(?:ial\w*| \d| of)|first step|towards?|"
    r"prepar\w+|"
    r"groundwork|attempt\w*|tr(?:y|ying|ied)|investigat\w+|plan(?:s|ned)?|yet|still|needs?|should|must|will|going to|"
    r"blocked|pending|reproduc\w+|failing test|until|once|before|when|if)\b"
    r"|(?:\bnot|n[’']t|\bnever) (?:been |be )?(?:\w+ed|done)\b",
    re.IGNORECASE,
)
_FINISHED = re.compile(
    r"\b(?:done|now|no longer|finished|completed?|fixed|resolved|merged|shipped|landed|deployed|released|implemented|"
    r"added|"
    r"removed|dropped|deleted|migrated|upgraded|replaced|renamed|moved|rotated|switched|wrote|written|documented|enabled)\b",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"\b(?:clos|fix|resolv|finish|complet)\w*\b", re.IGNORECASE)
# What a task asks for, and its opposite.
_WAYS = [frozenset(terms_of(words)) for words in ("add enable introduce create", "remove disable drop delete")]
_SHARE = 0.7
_LEAST_WEIGHT = 1.5


class Evidence(NamedTuple):
    source: str
    time: datetime
    text: str
    # A commit is work that was done. A memory has to say so.
    is_commit: bool


class Suggestion(Struct, frozen=True):
    id: str
    title: str
    source: str
    says: str


def suggestions(tasks: list[Memory], evidence: Iterable[Evidence]) -> Iterator[Suggestion]:
    """`evidence` comes newest first, so that work that was taken back since suggests nothing."""
    open_ = {task.id: (task, frozenset(terms_of(task.title)) - GRAMMAR) for task in tasks}
    for its in evidence:
        text = its.text[:2_000]
        for line in re.split(r"\n|(?<=[.!?]) ", text) if open_ else ():
            terms = frozenset(terms_of(line))
            for task, asked in list(open_.values()):
                if its.time < task.created.replace(microsecond=0):
                    continue
                named = short_id(task.id).partition("@")[0] in line and _CLOSING.search(line)
                if not (named or _is_about(asked, terms)):
                    continue
                subject = text.partition("\n")[0] * its.is_commit
                doubts = {found.lower() for found in _UNFINISHED.findall(f"{subject}\n{line}")}
                if "revert" in subject.lower()[:7]:
                    del open_[task.id]
                elif named or (
                    not doubts - set(re.findall(r"\w+", task.title.lower()))
                    and (its.is_commit or _FINISHED.search(line))
                ):
                    del open_[task.id]
                    yield Suggestion(task.id, task.title, its.source, shorten(one_line(line), 200))


def _is_about(asked: frozenset[str], said: frozenset[str]) -> bool:
    if any(asked & one and said & other and not (asked & other or said & one) for one, other in (_WAYS, _WAYS[::-1])):
        return False
    numbers = {term for term in asked if term.isdecimal()}
    shared = sum(map(telling, asked & said))
    return numbers <= said and shared >= max(_LEAST_WEIGHT, _SHARE * sum(map(telling, asked)))
