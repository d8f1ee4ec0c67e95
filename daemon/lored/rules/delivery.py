"""The rules that an agent is sent: for the files that it touches, or for everywhere, and for the words of its task."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence

from lored.index import rule_rows
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.index.terms import query_terms
from lored.model import limits
from lored.model.caller import Caller, Place
from lored.model.coverage import covers
from lored.model.memories import Memory, body_checksum, one_line, short_id, shorten
from lored.recall.injection import (
    CLOSING,
    OPENING,
    TITLE_ONLY,
    WHOLE,
    InjectedItem,
    Injection,
    Miss,
    Shown,
    cost,
    defuse,
    id_and_source,
    staleness_of,
)
from lored.recall.visibility import visible

_HEADING = "Rules kept in Lore for {where}. Follow them unless the user says otherwise."
_LEFT_OUT = "Also here, if they bear on your task (Lore's read has them): "
_MORE = "More rules apply. Lore's context tool lists them."
_AT_ONCE = 9
_MOST_LOOKED_AT = 300
_MOST_TITLES = 8
_MOST_TERMS = 200


def relative(place: Place, path: str) -> str | None:
    """A path from the repository's root, or None if it lies outside."""
    if not limits.is_path(path):
        return None
    try:
        root = place.root or place.cwd or os.sep
        found = os.path.relpath(os.path.realpath(os.path.join(place.cwd or os.sep, path)), root).replace(os.sep, "/")
    except ValueError:
        return None
    return None if found.partition("/")[0] == ".." else found


def rules_for(
    rows: Rows, caller: Caller, paths: Sequence[str], task: str, shown: Shown, *, budget: int, spare: int
) -> Injection:
    """With no paths, those for everywhere. Past `spare` characters, only `always` rules are sent."""
    if not (scopes := rule_rows.scopes_with_rules(rows, caller.place.scopes)):
        return Injection()

    def named_in(scope: str) -> list[str]:
        """The files from the root of the repository that has this scope. In a submodule there are two."""
        return [file for path in paths if (file := relative(caller.place.owner_of(scope), path))]

    files = list(dict.fromkeys(file for scope in scopes for file in named_in(scope)))
    if paths and not files:
        return Injection()

    def is_covering(rule: Memory) -> bool:
        return not paths or any(covers(rule, file) for file in named_in(rule.scope))

    selection = visible(rows, caller)
    # By their words, since two scopes may well have the same sentence.
    read = {digest for _, digest in shown}
    terms = set(query_terms(f"{' '.join(files)} {task}")[:_MOST_TERMS])

    def applying(words: Sequence[str], told: Callable[[rule_rows.RuleMatch], bool]) -> Iterator[tuple[int, Memory]]:
        found = rule_rows.find_rules(rows, selection, scopes, files, words, len(shown) + _MOST_LOOKED_AT)
        return _verified(rows, selection, (rule for rule in found if not told(rule)), is_covering)

    where = shorten(one_line(", ".join(files[:3])), 150) or "work here"
    heading = _HEADING.format(where=where)
    room = budget - cost(OPENING + CLOSING + heading + _MORE) - 3
    spare -= budget - room
    chosen: list[tuple[int, str, InjectedItem]] = []
    more, missed = False, list[Miss]()
    for rank, rule in applying([rule_rows.NEEDS_NO_TRIGGER, *terms], lambda its: its.digest in read):
        if why := _why(rule, terms, files):
            size = cost(line := _line(rule)) + 1
            if more := size > (room if rule.details.always else min(room, spare)):
                missed.append(Miss(rule.id, f"{why}, but the budget had no room"))
                break
            room, spare = room - size, spare - size
            chosen.append(
                (
                    -(rank % rule_rows.ALWAYS_RANK),
                    line,
                    InjectedItem(rule.id, rule.scope, rule.key, why, body_checksum(rule), WHOLE, size),
                )
            )
    chosen.sort(key=lambda its: its[0])
    lines, items = [line for _, line, _ in chosen], [item for *_, item in chosen]

    sent = {item.id for item in items}

    def is_named(its: rule_rows.RuleMatch) -> bool:
        return its.digest in read or (its.id, TITLE_ONLY) in shown or its.id in sent

    titles, room = list[str](), min(room, spare) - cost(_LEFT_OUT) - 1
    for _, rule in (
        itertools.islice(applying([rule_rows.NEEDS_TRIGGER], is_named), _MOST_TITLES + 1) if files and not more else ()
    ):
        title = f"{shorten(rule.title, 60)} [{short_id(rule.id)}]"
        if more := len(titles) == _MOST_TITLES or (room := room - cost(title) - 2) < 0:
            break
        titles.append(title)
        items.append(InjectedItem(rule.id, rule.scope, rule.key, "no trigger was met", TITLE_ONLY, WHOLE, cost(title)))
    if not items:
        return Injection(missed=tuple(missed))
    lines += [_LEFT_OUT + "; ".join(titles)] * bool(titles) + [_MORE] * more
    return Injection("\n".join([OPENING, *map(defuse, [heading, *lines]), CLOSING]), tuple(items), missed=tuple(missed))


def _verified(
    rows: Rows, selection: Selection, found: Iterable[rule_rows.RuleMatch], is_covering: Callable[[Memory], bool]
) -> Iterator[tuple[int, Memory]]:
    """Only a person's rule shadows a rule, or an agent could switch one off by using its key."""
    ranks, texts = dict[int, int](), set[str]()

    def is_new(its: rule_rows.RuleMatch) -> bool:
        """A rule has a row for each anchor and trigger that is met."""
        return its.n not in ranks and ranks.setdefault(its.n, its.rank) == its.rank

    waiting = (its.n for its in found if is_new(its))
    while numbers := list(itertools.islice(waiting, _AT_ONCE)):
        by_number = {row.n: row for row in rows.select(selection, among=numbers)}
        for row in filter(None, map(by_number.get, numbers)):
            if (rule := row.memory()).text in texts or not is_covering(rule):
                continue
            if not (row.shadowed_by and rule_rows.is_vouched_for(rows, row.shadowed_by)):
                texts.add(rule.text)
                yield ranks[row.n], rule


def _why(rule: Memory, terms: set[str], files: Sequence[str]) -> str | None:
    covering = "covers a file" if files else "holds everywhere"
    if rule.details.always or not (triggers := [its for its in map(query_terms, rule.details.triggers) if its]):
        return covering
    met = next((its for its in triggers if terms.issuperset(its)), None)
    return f"{covering}, and is triggered by {met[0]}" if met else None


def _line(rule: Memory) -> str:
    where = shorten(rule.details.section or " ".join(rule.paths), 60) or rule.scope
    where += f", {staleness_of(rule)}" * bool(rule.stale)
    return f"- ({where}) {shorten(one_line(rule.text), limits.RULE_CHARACTERS)} [{id_and_source(rule)}]"
