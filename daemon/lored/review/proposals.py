"""The inbox's items for changes that wait: proposals, and conflicts between devices."""

from msgspec import UNSET
from msgspec.structs import replace

from lored.index.rows import Rows
from lored.model.caller import Provenance
from lored.model.details import PROSE_FIELDS, Details
from lored.model.inbox_item import Side, dropped_side, kept_side
from lored.model.lifecycles import RETIRED, WAITING
from lored.model.memories import Change, Memory
from lored.model.resolving import EntryChanges, changes_in, conflict_alternatives
from lored.review import actions
from lored.review.pending import Option, Pending, about_memory

# The details that `Memory.body` leaves out. The item for a proposed memory shows them among its `reasons`.
_OTHER_DETAILS = [name for name in Details.__struct_fields__ if name not in PROSE_FIELDS]


def proposal(rows: Rows, memory: Memory) -> Pending:
    history = changes_in(rows.history(memory.store, memory.record))
    proposals = [(entry, change) for entry, change in history if entry.id in memory.proposals]
    changes = [change for _, change in proposals]
    kind, text = memory.kind, _text_after(memory, changes)
    states = [change.status.state for change in changes if change.status is not UNSET]
    approving, rejecting = actions.give_verdict(memory, "approve"), actions.give_verdict(memory, "reject")
    if memory.status == WAITING:
        heading = f"Proposed {kind}"
        where = " in your personal store" if any(change.syncs_if_approved for change in changes) else ""
        effect = f"It is saved{where}, and agents are told it from now on."
        approve = Option(f"Add the {kind}", effect, approving)
        reject = Option("Discard it", "No agent is told it.", rejecting)
        effect = f"The {kind} is added with your text."
        edit = Option("Approve this text", effect, actions.edit_proposal(memory, "approve"))
    elif states and states[-1] in RETIRED:
        heading = f"Proposal to retire a {kind}"
        approve = Option(
            "Retire it", f"The {kind} is marked {states[-1]}, and agents are no longer told it.", approving
        )
        reject = Option("Keep it", f"The {kind} stays as it is, and the proposal goes.", rejecting)
        effect = f"The {kind} stays, with your text, and the proposal goes."
        edit = Option("Keep it with this text", effect, actions.edit_proposal(memory, "reject"))
    else:
        heading = f"Proposed change to a {kind}"
        approve = Option(
            "Make the change", f"The {kind} gets {_describe_all(changes, 'the proposed text')}.", approving
        )
        reject = Option("Keep it as it is", f"The {kind} stays as it is, and the proposal goes.", rejecting)
        rest = _describe_all([replace(change, text=UNSET) for change in changes], "")
        effect = f"The {kind} gets your text, and {rest}." if rest else f"The {kind} gets your text."
        edit = Option("Approve this text", effect, actions.edit_proposal(memory, "approve"))
    sides = (dropped_side("As it is", memory.text), kept_side("As proposed", text)) if text != memory.text else ()
    reasons = _who_proposed_what(memory, proposals)
    return about_memory("proposal", heading, memory, reasons, approve, reject, edit=edit, editable=text, sides=sides)


def conflict(rows: Rows, memory: Memory) -> Pending:
    changes = conflict_alternatives(memory, rows.history(memory.store, memory.record))
    how = "approved in one place and rejected in another" if "review" in memory.conflicts else "changed in two places"
    reasons = [_ended(f"It was {how} before they had synced. The other version has {_describe_all(changes)}")]
    effect = f"This version stays, and is {memory.status}. The other goes."
    approve = Option("Keep this version", effect, actions.give_verdict(memory, "approve"))
    effect = f"The {memory.kind} gets {_describe_all(changes, 'the other text')}. This version goes."
    reject = Option("Take the other", effect, actions.give_verdict(memory, "reject"))
    effect = f"Your text replaces both versions, and the {memory.kind} stays {memory.status}."
    edit = Option("Approve this text", effect, actions.edit_conflict(memory))
    sides: tuple[Side, ...] = ()
    if (text := _text_after(memory, changes)) != memory.text:
        sides = (kept_side("As it is", memory.text), dropped_side("The other version", text))
    return about_memory("conflict", "Conflicting changes", memory, reasons, approve, reject, edit=edit, sides=sides)


def _who_proposed_what(memory: Memory, proposals: EntryChanges) -> list[str]:
    sentences = []
    for number, (entry, change) in enumerate(proposals):
        author = _author(entry.caller)
        if number > 0 or memory.status != WAITING:
            sentences += [_ended(f"{author or 'Someone'} proposes to give it {_describe_all([change])}"), change.note]
            continue
        # The first proposal creates the memory, whose text the item shows anyway.
        sentences += [author and f"{author} proposes this {memory.kind}.", change.note]
        if fields := _describe_all([replace(change, text=UNSET, kind=UNSET, details={})]):
            sentences.append(f"It has {fields}.")
        sentences += memory.details.format_lines(*_OTHER_DETAILS)
    return list(dict.fromkeys(filter(None, sentences)))


def _ended(sentence: str) -> str:
    """Add a full stop, unless the sentence ends with a quotation that has one."""
    return sentence if sentence.endswith('."') else f"{sentence}."


def _text_after(memory: Memory, changes: list[Change]) -> str:
    return next((change.text for change in reversed(changes) if change.text is not UNSET), memory.text)


def _author(origin: Provenance | None) -> str | None:
    """Name who proposed something. The user is not named: they may only have run the command that found a rule."""
    if origin is None:
        return "Lore"
    return origin.user or origin.host or (None if origin.kind == "person" else "Lore")


def _describe_all(changes: list[Change], text_as: str | None = None) -> str:
    """List what changes set, in words such as `the title Ports and no expiry`. `text_as` stands in for a new text."""
    parts: dict[str, str] = {}
    for change in changes:
        if change.text is not UNSET:
            parts["text"] = text_as or f'the text "{change.text}"'
        if change.approves:
            parts["approval"] = "the approval"
        if change.status is not UNSET:
            why = ", ".join(filter(None, [change.status.reason, change.status.successor]))
            parts["status"] = f"the status {change.status.state}" + (f" ({why})" if why else "")
        for tag, is_added in change.tags.items():
            parts[f"tag {tag}"] = f"the tag {tag}" if is_added else f"no tag {tag}"
        if change.verdicts:
            parts["verdicts"] = "a verdict on how it compares with another memory"
        fields = {name: getattr(change, name) for name in ("title", "kind", "paths", "audience")} | change.details
        fields.pop("ended", None)
        fields["expiry"] = change.expiry and change.expiry.at.date()
        parts |= {name: _describe_field(name, value) for name, value in fields.items() if value is not UNSET}
    *first, last = list(parts.values()) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _describe_field(name: str, value: object) -> str:
    name = name.replace("_", " ")
    if value is True:
        return f'the setting "{name}"'
    text = "; ".join(value) if isinstance(value, tuple | list) else value
    return f"the {name} {text}" if value else f"no {name}"
