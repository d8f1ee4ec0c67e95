"""Chooses the rules to send to an agent, by the files that it touches and by the trigger words in its task."""

import itertools
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from lored.index import anchors, copies, rule_rows
from lored.index.anchors import Match
from lored.index.index import Index
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.index.terms import query_terms
from lored.model import limits
from lored.model.caller import Caller, Place
from lored.model.coverage import anchors_of, covers
from lored.model.details import RULE
from lored.model.memories import Memory, body_checksum, one_line, short_id, shorten
from lored.model.stores import RULE_FILES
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
from lored.recall.search import content_terms, search, weigh_terms
from lored.recall.visibility import visible

_HEADING = "Rules kept in Lore for {where}. Follow them unless the user says otherwise."
_LEFT_OUT = "Also here, if they bear on your task (Lore's read has them): "
_MORE = "More rules apply. Lore's context tool lists them, given the files and the view `rules`."
_MENTION = re.compile(r"(?<!\w)@[\w-]+")
_READ_AT_ONCE = 9
_MOST_LOOKED_AT = 300
_MOST_RELEVANT = 60
_WEIGHT_OF_NAMES = 0.4
# After this many rules that are too long for the room that is left, no shorter one is looked for.
_MOST_PASSED_OVER = 6
_MOST_FIRM = 100
_FIRM_TERMS = frozenset(query_terms("never always must forbidden critical important avoid"))
_MOST_TITLES = 8
_MOST_TERMS = 200


class _Occasion(NamedTuple):
    # From the root of the repository that has the rules.
    files: Sequence[str]
    task: str
    # Those of the task and of the files' paths.
    terms: set[str]


class _Room(NamedTuple):
    """How many characters an injection may have. `rules_for` explains the fields."""

    budget: int
    spare: int
    reserve: int
    served_ranks: set[float]

    def limit_for(self, rule: Memory, rank: float, *, is_relevant: bool) -> int:
        """How long the injection may become by taking in this rule."""
        if rule.details.always:
            return self.budget
        if rule.store != RULE_FILES:
            return min(self.budget, self.spare)
        if rank not in self.served_ranks:
            # However much the session has been told, a new folder's rules are not passed over in silence.
            return min(self.budget, max(self.spare, self.budget // 2))
        return min(self.budget, self.spare if is_relevant else self.spare - self.reserve)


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
    index: Index,
    caller: Caller,
    paths: Sequence[str],
    task: str,
    shown: Shown,
    *,
    budget: int,
    spare: int,
    reserve: int = 0,
) -> Injection:
    """The rules not yet shown that cover these paths. Without paths, the rules that apply everywhere.

    `budget` limits this injection. `spare` is what is left of the session's total, which only `always` rules and a
    rule file's first few exceed. The last `reserve` of it is kept from what an earlier injection had no room for.
    """
    rows = index.rows
    scopes = anchors.scopes_with_rules(rows, caller.place.scopes)
    files = list(dict.fromkeys(file for scope in scopes for file in files_in_scope(caller.place, scope, paths)))
    if not scopes or (paths and not files):
        return Injection()
    selection = visible(rows, caller)
    # Rules count as sent by the digest of their text, since two scopes may well have the same sentence.
    sent_digests = {digest for _, digest in shown}
    occasion = _Occasion(files, task, set(query_terms(f"{' '.join(files)} {task}")[:_MOST_TERMS]))

    def is_for_here(rule: Memory) -> bool:
        covering = any(covers(rule, file) for file in files_in_scope(caller.place, rule.scope, paths))
        is_replaced = copies.is_replaced(rows, rule, caller.place.root)
        return (covering or not (rule.paths or rule.details.section)) and not (is_replaced or is_loaded(caller, rule))

    def matching(words: Sequence[str]) -> list[Match]:
        most = len(shown) + _MOST_LOOKED_AT
        return list(anchors.find(rows, selection, scopes, files, words, most, host=caller.host))

    def unsent(matches: Iterable[Match]) -> Iterator[tuple[float, Memory]]:
        return _load_rules(rows, selection, (each for each in matches if each.digest not in sent_digests), is_for_here)

    matches = matching([anchors.NEEDS_NO_TRIGGER, *occasion.terms])
    # The rules of one file or folder have one rank. If one of them was sent, the others are left over from then.
    served_ranks = {match.rank for match in matches if match.digest in sent_digests}
    heading = _HEADING.format(where=shorten(one_line(", ".join(files[:3])), 150) or "work here")
    frame = cost(OPENING + CLOSING + heading + _MORE) + 3
    room = _Room(budget - frame, spare - frame, reserve, served_ranks)
    lines, items, missed = _fit_rules(unsent(matches), occasion, room)
    if missed:
        # Not all fit, so those go first that bear on the task and the files.
        best = _most_relevant(index, selection, occasion, sent_digests, matches)
        always = [match for match in matches if match.rank >= anchors.ALWAYS_RANK]
        rest = matches if files or task else _firmest_first(rows, selection, matches)
        ordered = unsent([*always, *best, *rest])
        lines, items, missed = _fit_rules(ordered, occasion, room, relevant={match.id for match in best})
    has_more = bool(missed)
    if files and not missed:
        # Rules that cover the files, but whose triggers were not met, are listed by their titles, once in a session.
        mentioned = {id_ for id_, digest in shown if digest == TITLE_ONLY} | {item.id for item in items}
        unmet = (match for match in matching([anchors.NEEDS_TRIGGER]) if match.id not in mentioned)
        left = min(budget, spare) - frame - sum(item.cost for item in items)
        titles, title_items, has_more = _fit_titles(unsent(unmet), left)
        items += title_items
        if titles:
            lines.append(_LEFT_OUT + "; ".join(titles))
    if not items:
        return Injection(missed=missed)
    if has_more:
        lines.append(_MORE)
    return Injection("\n".join([OPENING, *map(defuse, [heading, *lines]), CLOSING]), tuple(items), missed=missed)


def is_loaded(caller: Caller, rule: Memory) -> bool:
    """Whether the caller's host loads a rule's file by itself, anywhere or from the folder in which it runs."""
    if not rule.details.loaded_by:
        return False
    here = relative_to_root(caller.place.owner_of(rule.scope), ".") or ""
    folders = [str(folder) for folder in (PurePosixPath(here), *PurePosixPath(here).parents)]
    return not {caller.host, *(f"{caller.host} in {folder}" for folder in folders)}.isdisjoint(rule.details.loaded_by)


def _most_relevant(
    index: Index, selection: Selection, occasion: _Occasion, sent_digests: set[int], matches: Sequence[Match]
) -> list[Match]:
    """The rules that share the most with the task and the files' names, best first."""
    names = " ".join(" ".join(PurePosixPath(file).with_suffix("").parts[-2:]) for file in occasion.files[:3])
    rules = replace(selection, kinds=(RULE,))
    weights = weigh_terms(index, rules, content_terms(f"{occasion.task} {names}")).weights
    # A term of a file's name counts for less, since all the rules of its folder may have it.
    of_task = set(query_terms(occasion.task))
    weights = {term: weight * (1 if term in of_task else _WEIGHT_OF_NAMES) for term, weight in weights.items()}
    known = {match.n: match for match in reversed(matches)}
    best = []
    for row in search(index, rules, weights, _MOST_RELEVANT + len(sent_digests), exact=False):
        if row.n in known:
            best.append(known[row.n])
        elif len(matches) >= _MOST_LOOKED_AT:
            rule = row.memory()
            is_covering = not rule.paths or any(covers(rule, file) for file in occasion.files)
            if is_covering and not rule.details.commands:
                best.append(Match(row.n, row.id, body_checksum(rule), max(anchors_of(rule).values(), default=0)))
    # The best rule of each rank goes first, so that the nearest folder's rules do not crowd out those above it.
    leaders = {match.rank: match for match in reversed(best) if match.digest not in sent_digests}
    return sorted(best, key=lambda match: leaders.get(match.rank) != match)


def _firmest_first(rows: Rows, selection: Selection, matches: Sequence[Match]) -> list[Match]:
    """With no task to go by, a person's own rules and a file's firm ones come before its descriptions and advice."""
    numbers = [match.n for match in matches[:_MOST_FIRM]]
    firm = {row.n for row in rows.select(selection, among=numbers) if not _FIRM_TERMS.isdisjoint(row.terms.split())}
    return sorted(matches, key=lambda match: (match.id.endswith(RULE_FILES), match.n not in firm))


def _fit_rules(
    rules: Iterable[tuple[float, Memory]], occasion: _Occasion, room: _Room, relevant: Container[str] = ()
) -> tuple[list[str], list[InjectedItem], tuple[Miss, ...]]:
    """Return the lines and items of the rules that apply, most specific first, and the first rule that did not fit."""
    chosen = []
    missed: list[Miss] = []
    used = 0
    for rank, rule in rules:
        if why := _why(rule, occasion):
            line = _line(rule)
            size = cost(line) + 1
            if used + size > room.limit_for(rule, rank, is_relevant=rule.id in relevant):
                missed.append(Miss(rule.id, f"{why}, but the budget had no room"))
                if len(missed) == _MOST_PASSED_OVER:
                    break
                continue
            used += size
            item = InjectedItem(rule.id, rule.scope, rule.key, why, body_checksum(rule), WHOLE, size, line)
            chosen.append((rank % anchors.ALWAYS_RANK, line, item))
    chosen.sort(key=lambda choice: -choice[0])
    return [line for _, line, _ in chosen], [item for _, _, item in chosen], tuple(missed[:1])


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
        why = "covers a file, but none of its triggers came up, so only its title was given"
        items.append(InjectedItem(rule.id, rule.scope, rule.key, why, TITLE_ONLY, WHOLE, cost(title), title))
    return titles, items, False


def _load_rules(
    rows: Rows, selection: Selection, matches: Iterator[Match], is_for_here: Callable[[Memory], bool]
) -> Iterator[tuple[float, Memory]]:
    """Read the matches a few at a time, and yield each distinct rule that is in force for the files, with its rank."""
    texts = set[str]()
    while batch := list(itertools.islice(matches, _READ_AT_ONCE)):
        by_number = {row.n: row for row in rows.select(selection, among=list({match.n for match in batch}))}
        for match in batch:
            # A rule can match several times, once for each anchor and trigger. Only its first match counts.
            row = by_number.pop(match.n, None)
            if not row or (rule := row.memory()).text in texts or not is_for_here(rule):
                continue
            # Only a person's rule can shadow a rule. Otherwise an agent could switch one off by reusing its key.
            if not (row.shadowed_by and rule_rows.is_vouched_for(rows, row.shadowed_by)):
                texts.add(rule.text)
                yield match.rank, rule


def _why(rule: Memory, occasion: _Occasion) -> str | None:
    """The reason to send a rule, or None if it has triggers and none of them is met."""
    reason = "covers a file" if occasion.files else "holds everywhere"
    triggers = [trigger for trigger in rule.details.triggers if query_terms(trigger)]
    if rule.details.always or not triggers:
        return reason
    for trigger in triggers:
        # A rule file that is only for when it is asked for has to be named, as in `@release`.
        is_met = occasion.terms.issuperset(query_terms(trigger))
        if is_met and (not trigger.startswith("@") or trigger.lower() in _MENTION.findall(occasion.task.lower())):
            return f"{reason}, and its trigger “{shorten(trigger, 60)}” came up"
    return None


def _line(rule: Memory) -> str:
    where = shorten(rule.details.section or " ".join(rule.paths), 60) or rule.scope
    label = f"{where}, {staleness_of(rule)}" if rule.stale else where
    return f"- ({label}) {on_one_line(rule)} [{id_and_source(rule)}]"


def on_one_line(rule: Memory) -> str:
    """A rule stays on one line, so that it cannot pose as another. The mark keeps its items and its code readable."""
    lines = shorten(rule.text, limits.FILE_RULE_CHARACTERS).split("\n")
    return " ⏎ ".join(filter(None, map(one_line, lines)))
