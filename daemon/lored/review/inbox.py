"""The inbox items that are about memories. Items are computed each time, and only decisions on them are stored."""

from collections.abc import Iterator
from datetime import UTC, date, datetime

from msgspec.structs import replace

from lored.index.memory_checks import NO_LONGER_IN_FILE
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.inbox_item import Side, dropped_side, kept_side
from lored.model.lifecycles import ACTIVE
from lored.model.memories import MERGED_BRANCH, Memory
from lored.review import actions
from lored.review.differences import differences
from lored.review.grooming import Report
from lored.review.pending import Option, Pending, about_memory
from lored.review.proposals import conflict, proposal


def waiting(rows: Rows, selection: Selection, today: date, limit: int = -1) -> Iterator[Pending]:
    """Yield all items but stale memories, duplicates and lint findings. The cost grows only with their number."""
    seen_pairs = set[frozenset[str]]()
    for row in rows.select(replace(selection, statuses=None, waiting=True), limit=limit):
        memory = row.memory()
        if memory.proposals:
            yield proposal(rows, memory)
        elif memory.conflicts:
            yield conflict(rows, memory)
        if memory.status_at(datetime.fromtimestamp(selection.now, UTC)) == ACTIVE:
            if memory.outcomes.failing:
                yield _failing(memory)
            elif memory.awaits_branch_promotion:
                yield _merged(memory)
        yield from differences(rows, selection, memory)
        for other in _contradicting(rows, selection, memory):
            if (pair := frozenset({memory.id, other.id})) not in seen_pairs:
                seen_pairs.add(pair)
                yield _contradiction(memory, other)
    for row in rows.select(replace(selection, due_by=str(today)), limit=limit):
        yield _overdue(row.memory())


def stale(rows: Rows, selection: Selection) -> Iterator[Pending]:
    """Yield the memories whose code has changed, first those that agents are most likely to be told."""
    memories = [row.memory() for row in rows.select(replace(selection, stale=True, hide_shadowed=True))]
    memories.sort(key=lambda memory: (memory.details.pinned, memory.kind == "rule", memory.recurrences), reverse=True)
    for memory in memories:
        # A confirmation clears the other reasons by itself, but a rule file goes on saying what it says.
        reasons = [why for why in memory.stale if not (memory.outcomes.confirmed and why.endswith(NO_LONGER_IN_FILE))]
        has_other_item = memory.proposals or memory.conflicts or memory.outcomes.failing
        if reasons and not (has_other_item or memory.details.handoff):
            effect = "It stays, and counts as checked against the code as it is now."
            approve = Option("It still holds", effect, actions.give_verdict(memory, "confirm"))
            sentences = [f"{reason}." for reason in reasons]
            yield about_memory("stale", "Possibly out of date", memory, sentences, approve, archiving(memory))


def items_in_report(rows: Rows, selection: Selection, report: Report) -> Iterator[Pending]:
    for cluster in report.clusters:
        members = memories_with_ids(rows, selection, cluster.ids)
        if len(members) > 1:
            yield _duplicates(members[0], members[1:])
    for finding in report.findings:
        for memory in memories_with_ids(rows, selection, [finding.id]):
            effect = "It stays as it is, and you are not asked about this again."
            approve, reject = Option("Keep it", effect, actions.dismiss(memory, finding.rule)), archiving(memory)
            id_parts = [finding.rule, finding.message]
            pending = about_memory(
                "finding", "Weak memory", memory, [finding.message], approve, reject, id_parts=id_parts
            )
            yield pending._replace(finding=finding.rule)


def memories_with_ids(rows: Rows, selection: Selection, ids: list[str]) -> list[Memory]:
    return [row.memory() for id_ in ids for row in rows.select(replace(selection, id_prefix=id_)) if row.id == id_]


def archiving(memory: Memory) -> Option:
    return Option("Archive it", "It goes to the archive, and agents are no longer told it.", actions.archive(memory))


def _overdue(memory: Memory) -> Pending:
    approve = Option("It still holds", "It stays, and counts as reviewed.", actions.mark_reviewed(memory))
    reasons = [f"Its review was due on {memory.details.review_by}."]
    return about_memory("overdue", "Review is due", memory, reasons, approve, archiving(memory))


def _failing(memory: Memory) -> Pending:
    outcomes = memory.outcomes
    counts = {"failed in": outcomes.failed, "was marked wrong in": outcomes.wrong}
    events = [f"{what} {count} {'sessions' if count > 1 else 'session'}" for what, count in counts.items() if count]
    consequence = ", and is no longer shown" if memory.is_silenced else ""
    reasons = [f"It {' and '.join(events)}{consequence}."]
    if outcomes.note:
        reasons.append(f'The last reason given: "{outcomes.note}"')
    effect = "It stays, agents are told it, and these failures no longer count."
    approve = Option("Keep it", effect, actions.give_verdict(memory, "confirm"))
    return about_memory("failing", "Keeps failing", memory, reasons, approve, archiving(memory))


def _merged(memory: Memory) -> Pending:
    effect = "It applies on every branch, and replaces any memory of the repository that has its key."
    approve = Option("Move it to the repository", effect, actions.move_to_repository(memory))
    effect = "It stays where it is, and applies only on that branch."
    reject = Option("Leave it on the branch", effect, actions.dismiss(memory, MERGED_BRANCH))
    reasons = ["It was saved on a branch that has now been merged."]
    return about_memory("merged", "From a merged branch", memory, reasons, approve, reject)


def _contradicting(rows: Rows, selection: Selection, memory: Memory) -> Iterator[Memory]:
    for record, verdict in memory.verdicts.items():
        if verdict == "contradicts" and memory.status == ACTIVE:
            yield from (row.memory() for row in rows.select(replace(selection, id_prefix=record), limit=1))


def _contradiction(memory: Memory, other: Memory) -> Pending:
    approve = Option("Keep the first", "The first stays, and the second is archived.", actions.archive(other))
    reject = Option("Keep the second", "The second stays, and the first is archived.", actions.archive(memory))
    sides = (kept_side(memory.address, memory.body), dropped_side(other.address, other.body))
    reasons = ["These two contradict each other, and agents are told both."]
    return about_memory("contradiction", "Contradiction", memory, reasons, approve, reject, others=[other], sides=sides)


def _duplicates(best: Memory, others: list[Memory]) -> Pending:
    rest = "The second is" if len(others) == 1 else f"The other {len(others)} are"
    effect = f"The first stays, and gains the tags, cues and counts of all. {rest} archived."
    approve = Option("Merge into the first", effect, actions.merge_into(best, others))
    effect = "Nothing goes, and you are not asked about these again."
    reject = Option("Keep both" if len(others) == 1 else "Keep all", effect, actions.keep_apart([best, *others]))
    sides = [Side(best.address, best.body), *(dropped_side(other.address, other.body) for other in others)]
    reasons = ["These memories seem to say the same."]
    return about_memory("duplicate", "Duplicates", best, reasons, approve, reject, others=others, sides=sides)
