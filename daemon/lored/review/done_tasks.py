"""Which open tasks a later commit message or memory reports done. It only suggests."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from lored.index.terms import terms_of
from lored.model.memories import Memory, one_line, short_id, shorten
from lored.recall.words import GRAMMAR, informativeness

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
# Words for the same deed. A commit that starts with one of another group does something else to the same thing.
_DEEDS = [
    frozenset(terms_of(words))
    for words in (
        "add enable introduce create implement support feat write",
        "remove disable drop delete retire",
        "fix resolve repair mend correct prevent",
        "upgrade bump update",
        "document docs describe",
        "skip ignore quarantine mute",
        "test cover",
        "refactor rename move tidy clean",
    )
]
_DOCUMENTING = _DEEDS[4]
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
                if not (named or _is_about(task, asked, line, terms, is_commit=its.is_commit)):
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


def _deed_of(text: str) -> frozenset[str]:
    """By its first word, after a prefix such as `chore(deps):` that names none."""
    words = (
        terms_of(its)[:1] for its in re.findall(r"[^\W\d]+", re.sub(r"\([^)]*\)", "", text))[: 1 + (":" in text[:30])]
    )
    return next((deed for word in words for deed in _DEEDS if deed.intersection(word)), frozenset())


def _is_about(task: Memory, asked: frozenset[str], line: str, said: frozenset[str], *, is_commit: bool) -> bool:
    if asked.isdisjoint(said):
        return False
    wanted, done = _deed_of(task.title), _deed_of(line) if is_commit else frozenset()
    if (not done or wanted is _DOCUMENTING) and wanted & said:
        done = wanted
    if done != wanted and (done or any(deed & said for deed in _DEEDS if wanted and not deed & asked)):
        return False
    asked -= done
    numbers, shared = {term for term in asked if term.isdecimal()}, sum(map(informativeness, asked & said))
    return numbers <= said and shared >= max(_LEAST_WEIGHT - bool(done) / 2, _SHARE * sum(map(informativeness, asked)))
