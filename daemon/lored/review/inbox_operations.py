"""The `review` operation, which lists the inbox, and `decide`, which approves or rejects one of its items."""

import asyncio
import contextlib
import itertools
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from lored.callers.call import Call
from lored.callers.requests import Limit, bounded
from lored.graph import waiting_facts as facts
from lored.graph.operations import add_claims, query_graph
from lored.index.selection import Selection
from lored.memories.reading import may_read_proposed
from lored.memories.remember import receipt
from lored.memories.revise import change
from lored.model import scopes
from lored.model.entries import derive_id
from lored.model.errors import Invalid, NotFound
from lored.model.lifecycles import WAITING
from lored.model.memories import MERGED_BRANCH, one_line, short_id, shorten
from lored.model.screen import Screen
from lored.model.stores import OWN_STORES, PERSONAL
from lored.model.times import parse_deadline
from lored.recall.addresses import find
from lored.recall.visibility import visible
from lored.review import inbox
from lored.review.grooming import Examine, examine
from lored.review.inbox import AboutMemory
from lored.review.scope_questions import AboutScopes, questions
from lored.sync.unmerged_files import AboutFile, files_waiting
from lored.writer.branch_merge import BranchMergeWrites
from lored.writer.requests import Fields, Request, Revise
from lored.writer.revising import RevisionWrites
from lored.writer.sharing import SharingWrites
from lored.writer.writes import reason_of

_MOST_COUNTED = 20
_MIN_ID_PREFIX = 6

_About = AboutMemory | AboutFile | AboutScopes


class ListInbox(Request, frozen=True, kw_only=True):
    parts: Annotated[
        list[Literal["memories", "facts", "findings"]] | None,
        Meta(description="Default: all. Findings are duplicates and lint, which take a look at every memory."),
    ] = None
    limit: Limit = 50


class Inbox(Struct, frozen=True):
    items: list[facts.WaitingFact]
    cut: bool


class Decide(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(description="An item's id, or its first six or more characters; or its memory's address.")]
    verdict: Literal["approve", "reject"]
    reason: Annotated[str | None, Meta(description="Why, for the history.")] = None
    text: Annotated[str | None, Meta(description="Approve a memory with this text in place of its own.")] = None
    review_by: Annotated[str | None, Meta(description="For an overdue review: the next one. Default: none.")] = None


class Decided(Struct, frozen=True):
    verdict: str
    text: str
    notices: list[str] = []


def _writable_teams(call: Call) -> list[str]:
    return [store.name for store in call.config.settings.stores if not store.read_only]


def _decidable(call: Call) -> Selection:
    """Select the memories that the caller can decide on: those in any scope of a store that is not read-only."""
    return replace(visible(call.index.rows, call.caller, scopes.ALL), stores=(*OWN_STORES, *_writable_teams(call)))


def reminder(call: Call) -> str:
    """Say how many items wait, if any do. A hook calls this, so only items that are quick to find are counted."""
    rows = call.index.rows
    count = len(questions(rows, call.config.settings))
    if rows.has_any("waits") or rows.has_any("review_by"):
        items = inbox.waiting(rows, _decidable(call), call.caller.today, _MOST_COUNTED)
        count += len(list(itertools.islice(items, _MOST_COUNTED)))
    number = f"{_MOST_COUNTED} or more" if count >= _MOST_COUNTED else count
    how_many = "1 item waits" if count == 1 else f"{number} items wait"
    return f"Lore: {how_many} for your review. Run `lorectl review`." if count else ""


async def _main_items(call: Call) -> list[_About]:
    """All items except facts, duplicates and lint findings. Only a person gets items on scopes and unmerged files."""
    selection = _decidable(call)
    memories = await call.index.scan(lambda rows: list(inbox.waiting(rows, selection, call.caller.today)))
    # A proposed rule must not reach a model before it is approved, not even through the inbox.
    memories = [about for about in memories if about.item.kind != "proposal" or may_read_proposed(call, about.memory)]
    if call.caller.kind != "person":
        return [*memories]
    folders = [call.home.stores / store for store in (PERSONAL, *_writable_teams(call))]
    files = await asyncio.to_thread(lambda: list(files_waiting(folders)))
    return [*questions(call.index.rows, call.config.settings), *memories, *files]


async def _findings(call: Call, limit: int) -> list[_About]:
    selection, settings = _decidable(call), call.runtime.network_config().settings
    task = Examine(selection, settings.review.similarity, settings.allowed_tags)
    report = await examine(call.index, call.runtime.workers, task)
    return await call.index.scan(lambda rows: list(inbox.items_in_report(rows, selection, report, limit)))


async def review(call: Call, request: ListInbox) -> Inbox:
    parts = request.parts or ("memories", "facts", "findings")
    # One item more than the limit shows whether the list was cut.
    most, today = request.limit + 1, call.caller.today
    items = []
    if "memories" in parts:
        items += [facts.WaitingFact(*astuple(about.item)) for about in await _main_items(call)]
    if "facts" in parts:
        items += await query_graph(
            call, lambda view: list(itertools.islice(facts.waiting(view, today), most)), scopes.ALL
        )
    if len(items) < most and "findings" in parts:
        items += [facts.WaitingFact(*astuple(about.item)) for about in await _findings(call, most)]
    return Inbox(items[: request.limit], len(items) > request.limit)


async def decide(call: Call, request: Decide) -> Decided:
    approve = request.verdict == "approve"
    prefix = request.id.strip().lower().partition("@")[0]
    with contextlib.suppress(NotFound, Invalid):
        prefix = find(call.index.rows, call.caller, request.id).id.partition("@")[0]
    about = await _find_item(call, prefix)
    if request.text is not None:
        if not (isinstance(about, AboutMemory) and approve):
            raise Invalid("`text` goes with approving an item that is about a memory. `lorectl review` lists them.")
        return Decided(request.verdict, request.text, await _approve_as_edited(call, about, request))
    match about:
        case AboutMemory():
            return Decided(request.verdict, about.item.text, await _decide_on_memory(call, about, request))
        case AboutScopes():
            await _decide_on_scopes(call, about, approve=approve)
        case AboutFile():
            _decide_on_file(about, approve=approve)
        case None:
            text = await _decide_on_automatic(call, prefix, request)
            return Decided(request.verdict, await _decide_on_fact(call, request) if text is None else text)
    return Decided(request.verdict, about.item.text)


async def _find_item(call: Call, prefix: str) -> _About | None:
    """The item whose own id, or whose memory's id, starts with `prefix`. Facts are not looked for."""

    def is_named(about: _About) -> bool:
        return about.item.id.startswith(prefix) or (about.item.memory or "").startswith(prefix)

    if len(prefix) < _MIN_ID_PREFIX:
        return None
    matches = list(filter(is_named, await _main_items(call)))
    if not matches and not await query_graph(call, lambda view: bool(view.claims.with_id(prefix)), scopes.ALL):
        matches = list(filter(is_named, await _findings(call, 10_000)))
    if len(matches) > 1:
        choices = ", ".join(f"{about.item.id[:10]} ({about.item.kind})" for about in matches[:6])
        raise Invalid(f"{prefix[:40]!r} fits several items: {choices}. Give one's id.")
    return matches[0] if matches else None


async def _decide_on_scopes(call: Call, about: AboutScopes, *, approve: bool) -> None:
    old, new = about.alias.old, about.alias.new
    if approve:
        await call.places.alias(call.caller, old, new)
    elif about.cause != "changed remote":
        await call.places.alias(call.caller, old, old)
    await call.places.note_answered(call.caller, old, new)


def _decide_on_file(about: AboutFile, *, approve: bool) -> None:
    if approve:
        about.copy.unlink()
    elif about.original.is_dir() or about.copy.parent != about.original.parent:
        raise Invalid(f"A file and a folder had one name. Rename {about.copy} by hand.")
    else:
        about.copy.replace(about.original)


async def _decide_on_automatic(call: Call, prefix: str, request: Decide) -> str | None:
    """Decide on a rule or fix that became active without review, so has no item. Returns its text, or None if none."""
    rows = call.index.rows.select(replace(_decidable(call), id_prefix=prefix), limit=2)
    if len(prefix) < _MIN_ID_PREFIX or len(rows) != 1 or not (memory := rows[0].memory()).details.automatic:
        return None
    revision = Revise(id=memory.id, action="approve", reason=request.reason or "Decided in review.")
    await change(call, revision if request.verdict == "approve" else replace(revision, action="archive", force=True))
    return memory.text


async def _approve_as_edited(call: Call, about: AboutMemory, request: Decide) -> list[str]:
    """Edit a memory and then approve its item, so that nothing is approved if the new text is refused."""
    memory, reason = about.memory, request.reason or "Edited in review."
    edit = Revise(id=memory.id, text=request.text, reason=reason, force=True, if_revision=memory.revisions)
    result = await change(call, edit)
    notices = [] if result.outcome == "proposed" else (await receipt(call, result, edit)).notices
    if about.item.kind == "proposal":
        if result.memory.proposals:
            # If the edit has taken effect at once, approving the proposed text would undo it.
            is_replaced = result.outcome != "proposed" and memory.status != WAITING and about.item.sides
            verdict = Revise(id=memory.id, action="reject" if is_replaced else "approve", reason=reason)
            notices += await _revise(call, verdict)
    elif about.item.kind != "conflict" or result.memory.conflicts:
        notices += await _decide_on_memory(call, about._replace(memory=result.memory), request)
    return notices


async def _decide_on_memory(call: Call, about: AboutMemory, request: Decide) -> list[str]:
    """Make the writes that approving or rejecting this kind of item stands for. Returns the first write's notices."""
    memory = about.memory
    plain = Revise(id=memory.id, reason=request.reason)
    # A decision in review overrides a read-only pin, and is recorded as an override.
    forced = replace(plain, reason=request.reason or f"Decided in review: {about.item.kind}.", force=True)
    steps = []
    match about.item.kind, request.verdict:
        case "proposal" | "conflict", _:
            steps = [replace(plain, action=request.verdict)]
        case "duplicate", "approve":
            steps = [replace(plain, id=other.id, action="merge", other=memory.id, force=True) for other in about.others]
        case "duplicate", "reject":
            pairs = itertools.islice(itertools.combinations((memory, *about.others), 2), 200)
            steps = [replace(forced, id=a.id, action="compare", other=b.id, verdict="compatible") for a, b in pairs]
        case "contradiction", "approve":
            steps = [replace(forced, id=about.others[0].id, action="archive")]
        case "difference", "approve":
            await call.writer.submit(call.writes(SharingWrites).take_teams(memory, about.others[0]))
        case "difference", "reject":
            await call.writer.submit(call.writes(SharingWrites).keep_own(memory, about.others[0]))
        case "failing", "approve":
            steps = [replace(plain, action="confirm")]
        case "overdue", "approve":
            steps = [replace(forced, action="reviewed", review_by=request.review_by)]
        case "merged", "approve":
            reason = reason_of(plain, Screen())
            await call.writer.submit(call.writes(BranchMergeWrites).move_to_repository(memory, reason))
        case ("merged", "reject") | ("finding", "approve"):
            details = {"dismissed": sorted({*memory.details.dismissed, about.finding or MERGED_BRANCH})}
            plan = call.writes(RevisionWrites).revise(memory, forced, call.origin.idempotency_key, details=details)
            await call.writer.submit(plan)
        case _, "reject":
            steps = [replace(forced, action="archive")]
    notices = [await _revise(call, step) for step in steps]
    return notices[0] if notices else []


async def _revise(call: Call, revision: Revise) -> list[str]:
    return (await receipt(call, await change(call, revision), revision)).notices


async def _decide_on_fact(call: Call, request: Decide) -> str:
    caller, approve = call.caller, request.verdict == "approve"
    reason = reason_of(Fields(reason=request.reason), Screen())
    review_by = parse_deadline(request.review_by, caller.now, caller.zone) if request.review_by else None
    text, claims = await query_graph(
        call,
        lambda view: facts.decide(view, request.id, caller.today, approve=approve, reason=reason, review_by=review_by),
        scopes.ALL,
    )
    first_id = derive_id("entry", call.origin.idempotency_key, request.id)
    await call.writer.submit(lambda draft: add_claims(call, draft, claims, first_id))
    return text


def render_inbox(reply: Inbox) -> str:
    lines = [
        f"{short_id(item.memory or item.id)} {item.kind}: {shorten(one_line(item.text), 600)} {' '.join(item.reasons)}"
        for item in reply.items
    ]
    return bounded([*lines, "There is more."] if reply.cut else lines, "\n") or "Nothing waits."
