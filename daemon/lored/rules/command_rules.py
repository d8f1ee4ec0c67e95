"""Chooses the rules for commands to send to an agent, if possible before the command is run.

A host passes on a hook's text only with the call's result, which is too late for a rule about a commit's message. So a
rule is sent as soon as something foretells its command: the task names it, or a call comes that usually precedes it.
"""

from collections.abc import Iterator

from lored.hosts.events import ToolCall
from lored.index import anchors, copies, rule_rows
from lored.index.rows import Rows
from lored.index.terms import query_terms
from lored.model.activity.command_patterns import CommandPattern, patterns_of, program_of
from lored.model.caller import Caller
from lored.model.memories import Memory, body_checksum, shorten
from lored.recall.injection import (
    CLOSING,
    OPENING,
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
from lored.rules.acts import Act, Run, act_of
from lored.rules.delivery import files_in_scope, on_one_line
from lored.rules.enforcement import is_in_folders, is_in_reach, rules_filed_under

_HEADING = "Rules kept in Lore for commands that you may be about to run. Follow them unless the user says otherwise."
_MORE = "More such rules apply. Lore's context tool lists them, given the command as the task."
_MOST_TERMS = 200
# Any call of a program foretells its other subcommands. These are foretold in other ways too.
_AFTER_AN_EDIT = (("git", "add"), ("git", "commit"))
_AFTER_GIT = (("gh", "pr"), ("glab", "mr"))


def rules_for_commands(
    rows: Rows, caller: Caller, call: ToolCall | None, task: str, shown: Shown, *, budget: int
) -> Injection:
    """The rules not yet shown for the commands that a call runs, or that it or the task foretells."""
    act = act_of(call, caller.place.root) if call else Act()
    terms = set(query_terms(task)[:_MOST_TERMS])
    programs = {program_of(run.words[0]) for run in act.runs}
    if "git" in programs:
        programs.update(program for program, _ in _AFTER_GIT)
    if act.writes:
        programs.add("git")
    sent_digests = {digest for _, digest in shown}
    due: list[tuple[int, str, Memory]] = []
    for row in rules_filed_under(rows, caller, [anchors.COMMAND + word for word in programs | terms]):
        rule = row.memory()
        is_shadowed = row.shadowed_by and not rule.is_binding and rule_rows.is_vouched_for(rows, row.shadowed_by)
        if body_checksum(rule) in sent_digests or is_shadowed or copies.is_replaced(rows, rule, caller.place.root):
            continue
        if sign := min(_signs(rule, caller, act, terms), default=None):
            due.append((*sign, rule))
            sent_digests.add(body_checksum(rule))
    due.sort(key=lambda choice: (choice[0], not choice[2].is_binding))
    return _fit([(why, rule) for _, why, rule in due], budget)


def _signs(rule: Memory, caller: Caller, act: Act, terms: set[str]) -> Iterator[tuple[int, str]]:
    """Yield each sign that one of a rule's commands is coming, with a number that is lowest for the surest."""
    place = caller.place
    runs = [run for run in act.runs if is_in_reach(rule, place, run)]
    programs = {program_of(run.words[0]) for run in runs}
    for pattern in patterns_of(rule.details.commands):
        if any(run.matches(pattern) for run in runs):
            yield 0, "its command was run"
        if _is_named(pattern, terms) and is_in_reach(rule, place, Run([], place.cwd)):
            yield 1, "the task names its command"
        if pattern.program in programs or ("git" in programs and pattern.names in _AFTER_GIT):
            yield 2, "its command often follows one that was run"
        if pattern.names in _AFTER_AN_EDIT and _edits_within(rule, caller, act):
            yield 3, "its command often follows an edit"


def _is_named(pattern: CommandPattern, terms: set[str]) -> bool:
    return any(name_terms and terms.issuperset(name_terms) for name_terms in map(query_terms, pattern.names))


def _edits_within(rule: Memory, caller: Caller, act: Act) -> bool:
    paths = [write.path for write in act.writes[:20]]
    return bool(files_in_scope(caller.place, rule.scope, paths)) and is_in_folders(rule, caller.place, paths)


def _fit(due: list[tuple[str, Memory]], budget: int) -> Injection:
    room = budget - cost(OPENING + CLOSING + _HEADING + _MORE) - 3
    lines, items, missed = [_HEADING], [], []
    for why, rule in due:
        line = _line(rule)
        if cost(line) + 1 > room:
            missed.append(Miss(rule.id, f"{why}, but the budget had no room"))
            continue
        room -= cost(line) + 1
        lines.append(line)
        items.append(InjectedItem(rule.id, rule.scope, rule.key, why, body_checksum(rule), WHOLE, cost(line) + 1, line))
    if missed:
        lines.append(_MORE)
    text = "\n".join([OPENING, *map(defuse, lines), CLOSING]) if items else ""
    return Injection(text, tuple(items), missed=tuple(missed[:10]))


def _line(rule: Memory) -> str:
    details = rule.details
    labels = [shorten(", ".join(details.commands), 60)]
    if where := details.section or " ".join(rule.paths):
        labels.append(f"in {shorten(where, 60)}")
    if rule.is_binding and details.guard:
        labels.append("Lore refuses this")
    if rule.stale:
        labels.append(staleness_of(rule))
    instead = f" Instead: {shorten(details.instead, 200)}" if details.instead else ""
    return f"- ({'; '.join(labels)}) {on_one_line(rule)}{instead} [{id_and_source(rule)}]"
