"""The inbox's operations: `review` lists its items, `decide` approves or rejects some, and `undo` takes that back."""

import contextlib
import itertools
import os
from collections import Counter
from datetime import datetime
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from lored.callers.call import Call
from lored.callers.requests import Limit, bounded
from lored.graph.waiting_facts import WaitingFact
from lored.model import scopes
from lored.model.errors import Conflict, Invalid, LoreError, NotFound, Unavailable
from lored.model.inbox_item import InboxItem, InboxKind
from lored.model.memories import Kind, one_line, short_id, shorten
from lored.model.resolving import changes_in
from lored.model.secrets import mask
from lored.review import inbox, listing
from lored.review.decisions import DAYS_KEPT, MOST_KEPT, Decision, Decisions, Writings, undo_writings, writings_of
from lored.review.pending import Answer, Pending, current, step_of, version_of
from lored.review.scope_questions import questions
from lored.system import disk
from lored.writer.recording import record_writes
from lored.writer.requests import Request

_MOST_COUNTED = 20
# One refactoring can make hundreds of memories stale. Unless they are asked for, only this many are listed at a time.
_MOST_STALE = 10
_KINDS = (*get_args(InboxKind), *get_args(Kind))


class ListInbox(Request, frozen=True, kw_only=True):
    parts: Annotated[
        list[Literal["memories", "facts", "findings"]] | None,
        Meta(description="Default: all. Findings are duplicates and lint, which take a look at every memory."),
    ] = None
    scope: Annotated[str | None, Meta(description="Only items of this scope, or of a repository's branches.")] = None
    kind: Annotated[str | None, Meta(description="Only items of this kind, or about a memory of this kind.")] = None
    rescan: Annotated[bool, Meta(description="False lists the findings that are left from the last look.")] = True
    limit: Limit = 50


class LastDecision(Struct, frozen=True):
    id: str
    time: datetime
    summary: str


class Inbox(Struct, frozen=True):
    items: list[WaitingFact]
    cut: bool
    total: Annotated[int, Meta(description="How many items pass the filters, apart from `more_stale`.")]
    more_stale: Annotated[int, Meta(description="How many more stale memories the kind `stale` would list.")]
    scopes: Annotated[dict[str, int], Meta(description="How many items each value of the filter would give.")]
    kinds: dict[str, int]
    last_decision: Annotated[LastDecision | None, Meta(description="What `undo` would take back.")]


class Decide(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(description="An item's id, or its first six or more characters; or its memory's address.")]
    also: Annotated[list[str], Meta(max_length=10_000, description="More items to give the same verdict.")] = []
    verdict: Literal["approve", "reject"]
    reason: Annotated[str | None, Meta(description="Why, for the history.")] = None
    text: Annotated[str | None, Meta(description="Give the memory this text, as the item's `edit` describes.")] = None
    review_by: Annotated[str | None, Meta(description="For an overdue review: the next one. Default: none.")] = None


class Decided(Struct, frozen=True):
    verdict: str
    text: str
    effect: Annotated[str, Meta(description="What was done, in the item's own words.")]
    notices: list[str]
    decision: Annotated[str | None, Meta(description="The id with which `undo` takes back the whole request.")] = None
    also: Annotated[list["Decided"], Meta(description="For the other items that were decided.")] = []
    failed: Annotated[dict[str, str], Meta(description="The ids that could not be decided, each with why.")] = {}


class Undo(Request, frozen=True, kw_only=True):
    decision: Annotated[str | None, Meta(description="Default: the last one made on this device.")] = None


class Undone(Struct, frozen=True):
    summary: str
    items: Annotated[list[str], Meta(description="The ids of the items that wait again.")]
    failed: Annotated[dict[str, str], Meta(description="The ids of those that stay decided, each with why.")]


def reminder(call: Call) -> str:
    """Say how many items wait, if any do. A hook calls this, so only items that are quick to find are counted."""
    rows = call.index.rows
    count = len(questions(rows, call.config.settings))
    if rows.has_any("waits") or rows.has_any("review_by"):
        items = inbox.waiting(rows, listing.decidable(call), call.caller.today, _MOST_COUNTED)
        count += len(list(itertools.islice(items, _MOST_COUNTED)))
    number = f"{_MOST_COUNTED} or more" if count >= _MOST_COUNTED else count
    how_many = "1 item waits" if count == 1 else f"{number} items wait"
    return f"Lore: {how_many} for your review. Run `lorectl review`." if count else ""


async def review(call: Call, request: ListInbox) -> Inbox:
    if request.kind not in (None, *_KINDS):
        raise Invalid(f"The inbox has no such kind. Use one of: {', '.join(_KINDS)}.")
    aliases = call.places.aliases
    scope = None
    if request.scope and request.scope.strip() != scopes.ALL:
        scope = aliases.current(call.caller.place.parse_scope(request.scope))

    def project_of(item: InboxItem) -> str | None:
        return item.scope and aliases.current(scopes.repository_of(item.scope) or item.scope)

    everything = await _gather(call, request)
    in_scope = [item for item in everything if scope in (None, item.scope, project_of(item))]
    of_kind = [item for item in everything if request.kind in (None, item.kind, item.memory_kind)]
    items = [item for item in in_scope if request.kind in (None, item.kind, item.memory_kind)]
    stale_ids = [item.id for item in items if item.kind == "stale"]
    held_back = set() if request.kind == "stale" else set(stale_ids[_MOST_STALE:])
    reviewed = call.writer.rehearse(lambda draft: set(filter(draft.asks_for_review, draft.stores)))
    items = [item for item in items if item.id not in held_back]
    last = call.service(Decisions).find(None) if call.caller.kind == "person" else None
    return Inbox(
        items=[_as_listed(item, reviewed) for item in items[: request.limit]],
        cut=len(items) > request.limit,
        total=len(items),
        more_stale=len(held_back),
        scopes=Counter(filter(None, map(project_of, of_kind))),
        kinds=Counter(kind for item in in_scope for kind in (item.kind, item.memory_kind) if kind),
        last_decision=LastDecision(last.id, last.time, _summary(last.items)) if last else None,
    )


async def _gather(call: Call, request: ListInbox) -> list[InboxItem]:
    parts = request.parts or ("memories", "facts", "findings")
    items: list[InboxItem] = []
    if "memories" in parts:
        items += [pending.item for pending in await listing.main_items(call) + await listing.stale_items(call)]
    if "facts" in parts:
        items += await listing.fact_items(call)
    # Without `parts`, the look at every memory is saved if none of its findings could be listed.
    is_full = sum(item.kind != "stale" for item in items) > request.limit and not (request.scope or request.kind)
    is_other_kind = request.kind in get_args(InboxKind) and request.kind not in ("duplicate", "finding")
    if "findings" in parts and (request.parts or not (is_full or is_other_kind)):
        items += [pending.item for pending in await listing.findings(call, rescan=request.rescan)]
    return items


def _as_listed(item: InboxItem, reviewed_stores: set[str]) -> WaitingFact:
    store = (item.memory or "").partition("@")[2]
    if store in reviewed_stores and item.kind not in ("proposal", "conflict"):
        caveat = f"The {store} store reviews every change, so a change that you choose here comes back as a proposal."
        item = replace(item, reasons=[*item.reasons, caveat])
    return item if isinstance(item, WaitingFact) else WaitingFact(*astuple(item))


async def decide(call: Call, request: Decide) -> Decided:
    """Decide each item, even if that fails for some. Raises only if it fails for all."""
    if request.text is not None and (request.also or request.verdict != "approve"):
        raise Invalid("A new text goes with approving one item.")
    decisions, finder = call.service(Decisions), listing.Finder(call)
    found: dict[str, tuple[str, Pending]] = {}
    done: list[tuple[Decided, Writings]] = []
    errors: dict[str, LoreError] = {}
    async with decisions.lock:
        # All are found before any is decided, so that the verdict is on the items as the person saw them.
        for name in (request.id, *request.also):
            try:
                pending = await finder.find(name)
                found.setdefault(pending.item.id, (name, pending))
            except (NotFound, Invalid) as error:
                errors[name] = error
        for name, pending in found.values():
            try:
                done.append(await _decide_one(call, pending, request))
            except LoreError as error:
                errors[name] = error
        if not done:
            raise next(iter(errors.values()))
        first, *others = (decided for decided, _ in done)
        try:
            first = replace(first, decision=(await decisions.add([each for _, each in done], call.caller.now)).id)
        except OSError as error:
            first.notices.append(f"This cannot be undone, because it could not be logged: {disk.explain(error)}.")
    failed = {mask(name).text: mask(str(error)).text for name, error in errors.items()}
    return replace(first, also=others, failed=failed)


async def _decide_one(call: Call, pending: Pending, request: Decide) -> tuple[Decided, Writings]:
    item = pending.item
    if request.text is None:
        is_approval = request.verdict == "approve"
        choice, action = (item.approve, pending.approve) if is_approval else (item.reject, pending.reject)
    elif item.edit and pending.edit:
        choice, action = item.edit, pending.edit
    else:
        raise Invalid("This item is not about a memory, so it has no text to edit.")
    for memory in pending.memories:
        if version_of(current(call, memory)) != version_of(memory):
            raise Conflict(f"{memory.address} has changed since it was listed. Look at it again.")
    call = step_of(await _in_its_repository(call, pending), item.id)
    with record_writes() as recording:
        try:
            notices = await action(call, Answer(request.reason, request.text, request.review_by))
        except (LoreError, OSError) as error:
            # A verdict may take several writes, and must not be left half done.
            if recording.entries or recording.files:
                with contextlib.suppress(LoreError):
                    await undo_writings(call, writings_of(call, item.id, choice.label, recording))
            if isinstance(error, OSError):
                raise Unavailable(f"It could not be done: {disk.explain(error)}.") from None
            raise
    text = item.text if request.text is None else mask(request.text).text
    decided = Decided(request.verdict, text, choice.effect, list(dict.fromkeys(notices)))
    return decided, writings_of(call, item.id, f"{item.heading}: {choice.label}", recording)


async def _in_its_repository(call: Call, pending: Pending) -> Call:
    """Move the call to the memory's repository if the decision needs that: for its file there, or for its commit."""
    for memory in pending.memories:
        changes = changes_in(call.index.rows.history(memory.store, memory.record))
        repository = scopes.repository_of(memory.scope)
        is_needed = pending.item.kind == "stale" or any(change.published for _, change in changes)
        if is_needed and repository and repository != call.caller.place.repository:
            written_in = memory.provenance.cwd if memory.provenance else None
            clones = (clone.folder for clone in call.places.directory.clones.values() if clone.scope == repository)
            for folder in filter(None, [written_in, *map(os.path.dirname, clones)]):
                with contextlib.suppress(LoreError):
                    if (there := await call.in_folder(folder, "manage")).caller.place.repository == repository:
                        return there
    return call


async def undo(call: Call, request: Undo) -> Undone:
    """Undo a decision on each of its items that has not changed since. Raises if all have."""
    decisions = call.service(Decisions)
    undone: list[Writings] = []
    errors: dict[str, str] = {}
    async with decisions.lock:
        decision = _logged(decisions, request.decision)
        for writings in reversed(decision.items):
            there = call
            with contextlib.suppress(LoreError):
                there = await call.in_folder(os.fsdecode(writings.cwd) if writings.cwd else None, "manage")
            try:
                await undo_writings(there, writings)
                undone.insert(0, writings)
            except LoreError as error:
                errors[writings.item] = str(error)
        await decisions.note_undone(decision, [writings for writings in decision.items if writings.item in errors])
    if not undone:
        raise Conflict(f"Nothing was undone. {next(iter(errors.values()))} Edit or restore it by hand.")
    return Undone(_summary(undone), [writings.item for writings in undone], errors)


def _logged(decisions: Decisions, id_: str | None) -> Decision:
    if decision := decisions.find(id_):
        return decision
    what = "That decision is unknown, or was undone already" if id_ else "There is no decision to undo"
    raise NotFound(f"{what}. This device keeps its last {MOST_KEPT} decisions for {DAYS_KEPT} days.")


def _summary(items: list[Writings]) -> str:
    return items[0].label if len(items) == 1 else f"{len(items):,} items at once"


def render_inbox(reply: Inbox) -> str:
    lines = []
    for item in reply.items:
        others = [f'{side.label}: "{shorten(one_line(side.text), 600)}"' for side in item.sides[1:6]]
        words = " ".join(
            [shorten(one_line(item.text), 600), *item.reasons, *(others if item.kind != "proposal" else ())]
        )
        lines.append(f"{short_id(item.memory or item.id)} {item.kind}: {words}")
    return bounded([*lines, "There is more."] if reply.cut else lines, "\n") or "Nothing waits."
