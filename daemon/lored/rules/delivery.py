"""Chooses the rules to send to an agent, by the files that it touches and by the trigger words in its task."""

import itertools
import os
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from lored.index import anchors, rule_rows
from lored.index.anchors import Match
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
_READ_AT_ONCE = 9
_MOST_LOOKED_AT = 300
_MOST_TITLES = 8
_MOST_TERMS = 200


def relative_to_root(place: Place, path: str) -> str | None:
    """Return a path relative to the repository's root, or None if it lies outside."""
    if not limits.is_path(path):
        return None
    try:
        absolute = os.path.realpath(os.path.join(place.cwd or os.sep, path))
        result = os.path.relpath(absolute, place.root or place.cwd or os.sep).replace(os.sep, "/")
    except ValueError:
        return None
    return None if result.partition("/")[0] == ".." else result


def files_in_scope(place: Place, scope: str, paths: Sequence[str]) -> list[str]:
    """Make paths relative to the root of the repository that has `scope`: the caller's, or one around a submodule."""
    return [file for path in paths if (file := relative_to_root(place.owner_of(scope), path))]


def covers_any(memory: Memory, files: Sequence[str]) -> bool:
    """Whether a memory applies to any of these files. A folder counts if a file in it would."""
    return any(covers(memory, file) or covers(memory, f"{file}/_") for file in files)


def rules_for(
    rows: Rows, caller: Caller, paths: Sequence[str], task: str, shown: Shown, *, budget: int, spare: int
) -> Injection:
    """The rules not yet shown that cover these paths. Without paths, the rules that apply everywhere.

    `budget` limits this injection. `spare` is what is left of the session's total, which only `always` rules exceed.
    """
    scopes = anchors.scopes_with_rules(rows, caller.place.scopes)
    files = list(dict.fromkeys(file for scope in scopes for file in files_in_scope(caller.place, scope, paths)))
    if not scopes or (paths and not files):
        return Injection()
    selection = visible(rows, caller)
    # Rules count as sent by the digest of their text, since two scopes may well have the same sentence.
    sent_digests = {digest for _, digest in shown}
    terms = set(query_terms(f"{' '.join(files)} {task}")[:_MOST_TERMS])

    def is_covering(rule: Memory) -> bool:
        return not paths or any(covers(rule, file) for file in files_in_scope(caller.place, rule.scope, paths))

    def unsent(words: Sequence[str], skipped_ids: Container[str]) -> Iterator[tuple[float, Memory]]:
        matches = anchors.find(rows, selection, scopes, files, words, len(shown) + _MOST_LOOKED_AT)
        new = (match for match in matches if match.digest not in sent_digests and match.id not in skipped_ids)
        return _load_rules(rows, selection, new, is_covering)

    heading = _HEADING.format(where=shorten(one_line(", ".join(files[:3])), 150) or "work here")
    frame = cost(OPENING + CLOSING + heading + _MORE) + 3
    triggered = unsent([anchors.NEEDS_NO_TRIGGER, *terms], ())
    lines, items, missed = _fit_rules(triggered, terms, files, budget - frame, spare - frame)
    has_more = bool(missed)
    if files and not missed:
        # Rules that cover the files, but whose triggers were not met, are listed by their titles, once in a session.
        mentioned = {id_ for id_, digest in shown if digest == TITLE_ONLY} | {item.id for item in items}
        room = min(budget, spare) - frame - sum(item.cost for item in items)
        titles, title_items, has_more = _fit_titles(unsent([anchors.NEEDS_TRIGGER], mentioned), room)
        items += title_items
        if titles:
            lines.append(_LEFT_OUT + "; ".join(titles))
    if not items:
        return Injection(missed=missed)
    if has_more:
        lines.append(_MORE)
    return Injection("\n".join([OPENING, *map(defuse, [heading, *lines]), CLOSING]), tuple(items), missed=missed)


def _fit_rules(
    rules: Iterable[tuple[float, Memory]], terms: set[str], files: Sequence[str], room: int, spare: int
) -> tuple[list[str], list[InjectedItem], tuple[Miss, ...]]:
    """Return the lines and items of the rules that apply, most specific first, and the first rule that did not fit."""
    chosen = []
    missed: tuple[Miss, ...] = ()
    for rank, rule in rules:
        if why := _why(rule, terms, files):
            line = _line(rule)
            size = cost(line) + 1
            if size > (room if rule.details.always else min(room, spare)):
                missed = (Miss(rule.id, f"{why}, but the budget had no room"),)
                break
            room, spare = room - size, spare - size
            item = InjectedItem(rule.id, rule.scope, rule.key, why, body_checksum(rule), WHOLE, size)
            chosen.append((rank % anchors.ALWAYS_RANK, line, item))
    chosen.sort(key=lambda choice: -choice[0])
    return [line for _, line, _ in chosen], [item for _, _, item in chosen], missed


def _fit_titles(rules: Iterable[tuple[float, Memory]], room: int) -> tuple[list[str], list[InjectedItem], bool]:
    """Return the titles that fit, their items, and whether any rule was left out."""
    titles, items = list[str](), list[InjectedItem]()
    room -= cost(_LEFT_OUT) + 1
    for _, rule in rules:
        title = f"{shorten(rule.title, 60)} [{short_id(rule.id)}]"
        room -= cost(title) + 2
        if len(titles) == _MOST_TITLES or room < 0:
            return titles, items, True
        titles.append(title)
        items.append(InjectedItem(rule.id, rule.scope, rule.key, "no trigger was met", TITLE_ONLY, WHOLE, cost(title)))
    return titles, items, False


def _load_rules(
    rows: Rows, selection: Selection, matches: Iterator[Match], is_covering: Callable[[Memory], bool]
) -> Iterator[tuple[float, Memory]]:
    """Read the matches a few at a time, and yield each distinct rule that is in force for the files, with its rank."""
    texts = set[str]()
    while batch := list(itertools.islice(matches, _READ_AT_ONCE)):
        by_number = {row.n: row for row in rows.select(selection, among=list({match.n for match in batch}))}
        for match in batch:
            # A rule can match several times, once for each anchor and trigger. Only its first match counts.
            row = by_number.pop(match.n, None)
            if not row or (rule := row.memory()).text in texts or not is_covering(rule):
                continue
            # Only a person's rule can shadow a rule. Otherwise an agent could switch one off by reusing its key.
            if not (row.shadowed_by and rule_rows.is_vouched_for(rows, row.shadowed_by)):
                texts.add(rule.text)
                yield match.rank, rule


def _why(rule: Memory, terms: set[str], files: Sequence[str]) -> str | None:
    """The reason to send a rule, or None if it has triggers and `terms` meets none of them."""
    reason = "covers a file" if files else "holds everywhere"
    if rule.details.always or not (triggers := list(filter(None, map(query_terms, rule.details.triggers)))):
        return reason
    trigger = next(filter(terms.issuperset, triggers), None)
    return f"{reason}, and is triggered by {trigger[0]}" if trigger else None


def _line(rule: Memory) -> str:
    where = shorten(rule.details.section or " ".join(rule.paths), 60) or rule.scope
    label = f"{where}, {staleness_of(rule)}" if rule.stale else where
    return f"- ({label}) {shorten(one_line(rule.text), limits.RULE_CHARACTERS)} [{id_and_source(rule)}]"
