"""The one inbox, and deciding on what waits in it."""

import asyncio
import contextlib
import itertools
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from lored.callers.call import Call
from lored.callers.requests import Limit, bounded
from lored.graph import waiting_facts as facts
from lored.graph.operations import add_claims, viewing
from lored.index.selection import Selection
from lored.memories.reading import may_read_proposed
from lored.memories.remember import receipt
from lored.memories.revise import change
from lored.model import scopes
from lored.model.entries import derive_id
from lored.model.errors import Invalid, NotFound
from lored.model.lifecycles import WAITING
from lored.model.memories import MERGED_BRANCH, Memory, one_line, short_id, shorten
from lored.model.screen import Screen
from lored.model.stores import OWN_STORES, PERSONAL
from lored.model.times import parse_deadline
from lored.recall.addresses import find
from lored.recall.visibility import visible
from lored.review import inbox
from lored.review.grooming import Survey, look_over
from lored.review.inbox import AboutMemory
from lored.review.scope_questions import AboutScopes, questions
from lored.sync.unmerged_files import AboutFile, files_waiting
from lored.writer.branch_merge import BranchMergeWrites
from lored.writer.requests import Action, Fields, Request, Revise
from lored.writer.revising import RevisionWrites
from lored.writer.writes import reason_of

_MOST_COUNTED = 20
_LEAST_OF_AN_ID = 6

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


def _today(call: Call) -> date:
    return call.caller.today


def _teams(call: Call) -> list[str]:
    """A read-only store's items are for its writers to decide."""
    return [its.name for its in call.config.settings.stores if not its.read_only]


def _decidable(call: Call) -> Selection:
    return replace(visible(call.index.rows, call.caller, scopes.ALL), stores=(*OWN_STORES, *_teams(call)))


def reminder(call: Call) -> str:
    """For a hook, so it counts only what an index has at hand."""
    rows = call.index.rows
    count = len(questions(rows, call.config.settings))
    if rows.has_any("waits") or rows.has_any("review_by"):
        found = inbox.waiting(rows, _decidable(call), _today(call), _MOST_COUNTED)
        count += sum(1 for _ in itertools.islice(found, _MOST_COUNTED))
    count = min(count, _MOST_COUNTED)
    how_many = "1 item waits" if count == 1 else f"{count}{' or more' * (count == _MOST_COUNTED)} items wait"
    return f"Lore: {how_many} for your review. Run `lorectl review`." if count else ""


async def _pressing(call: Call) -> list[_About]:
    selection, stores = _decidable(call), (PERSONAL, *_teams(call)) if call.caller.kind == "person" else ()
    memories = await call.index.scan(lambda rows: list(inbox.waiting(rows, selection, _today(call))))
    # A rule that waits does not reach a model this way either.
    memories = [its for its in memories if its.item.kind != "proposal" or may_read_proposed(call, its.memory)]
    return [
        *(questions(call.index.rows, call.config.settings) if call.caller.kind == "person" else ()),
        *memories,
        *await asyncio.to_thread(lambda: list(files_waiting(call.home.stores / its for its in stores))),
    ]


async def _findings(call: Call, limit: int) -> list[AboutMemory]:
    index, selection, settings = call.index, _decidable(call), call.runtime.network_config().settings
    report = await look_over(
        call.index, call.runtime.workers, Survey(selection, settings.review.similarity, settings.allowed_tags)
    )
    return await index.scan(lambda rows: list(inbox.findings(rows, selection, report, limit)))


async def review(call: Call, request: ListInbox) -> Inbox:
    most, parts = request.limit + 1, request.parts or ("memories", "facts", "findings")
    items = [facts.WaitingFact(*astuple(its.item)) for its in await _pressing(call)] if "memories" in parts else []
    if "facts" in parts:
        items += await viewing(
            call, lambda view: list(itertools.islice(facts.waiting(view, _today(call)), most)), scopes.ALL
        )
    if len(items) < most and "findings" in parts:
        items += [facts.WaitingFact(*astuple(its.item)) for its in await _findings(call, most)]
    return Inbox(items[: request.limit], len(items) > request.limit)


async def decide(call: Call, request: Decide) -> Decided:
    start = request.id.strip().lower().partition("@")[0]
    with contextlib.suppress(NotFound, Invalid):
        start = find(call.index.rows, call.caller, request.id).id.partition("@")[0]

    def named(items: list[_About]) -> list[_About]:
        fitting = (its for its in items if any(id_.startswith(start) for id_ in (its.item.id, its.item.memory or "")))
        return list(fitting) if len(start) >= _LEAST_OF_AN_ID else []

    found = named(await _pressing(call))
    if not found and not await viewing(call, lambda view: bool(view.claims.with_id(start)), scopes.ALL):
        found = named(list(await _findings(call, 10_000)))
    if len(found) > 1:
        choices = ", ".join(f"{its.item.id[:10]} ({its.item.kind})" for its in found[:6])
        raise Invalid(f"{start[:40]!r} fits several items: {choices}. Give one's id.")
    if request.text is not None:
        if not (found and isinstance(found[0], AboutMemory) and request.verdict == "approve"):
            raise Invalid("`text` goes with approving an item that is about a memory. `lorectl review` lists them.")
        return Decided(request.verdict, request.text, await _approve_as_edited(call, found[0], request))
    if not found and (rule := _unreviewed(call, start)):
        action: Action = "approve" if request.verdict == "approve" else "archive"
        await change(
            call,
            Revise(id=rule.id, action=action, reason=request.reason or "Decided in review.", force=action == "archive"),
        )
        return Decided(request.verdict, rule.text)
    if not found:
        return await _decide_on_fact(call, request)
    if isinstance(about := found[0], AboutMemory):
        return Decided(request.verdict, about.item.text, await _decide_on_memory(call, about, request))
    if isinstance(about, AboutScopes):
        await _decide_on_scopes(call, about, approve=request.verdict == "approve")
    elif request.verdict == "approve":
        about.copy.unlink()
    elif about.original.is_dir() or about.copy.parent != about.original.parent:
        raise Invalid(f"A file and a folder had one name. Rename {about.copy} by hand.")
    else:
        about.copy.replace(about.original)
    return Decided(request.verdict, about.item.text)


async def _decide_on_scopes(call: Call, about: AboutScopes, *, approve: bool) -> None:
    places, old, new = call.places, about.alias.old, about.alias.new
    if approve:
        await places.alias(call.caller, old, new)
    elif about.cause != "changed remote":
        await places.alias(call.caller, old, old)
    await places.note_answered(call.caller, old, new)


def _unreviewed(call: Call, start: str) -> Memory | None:
    """A rule or a fix that became active without a person is not in the inbox, and can be decided on all the same."""
    found = call.index.rows.select(replace(_decidable(call), id_prefix=start), limit=2)
    named = len(found) == 1 and len(start) >= _LEAST_OF_AN_ID
    return found[0].memory() if named and found[0].memory().details.automatic else None


async def _approve_as_edited(call: Call, about: AboutMemory, request: Decide) -> list[str]:
    """The edit comes first, so that nothing is approved if the text is refused."""
    memory, reason = about.memory, request.reason or "Edited in review."
    edit = Revise(id=memory.id, text=request.text, reason=reason, force=True, if_revision=memory.revisions)
    written = await change(call, edit)
    notices = [] if written.outcome == "proposed" else (await receipt(call, written, edit)).notices
    if about.item.kind != "proposal":
        is_settled = about.item.kind == "conflict" and not written.memory.conflicts
        return notices + (
            [] if is_settled else await _decide_on_memory(call, about._replace(memory=written.memory), request)
        )
    if written.memory.proposals:
        # Where the edit has taken effect at once, what was proposed would undo it.
        is_replaced = written.outcome != "proposed" and memory.status != WAITING and about.item.sides
        verdict = Revise(id=memory.id, action="reject" if is_replaced else "approve", reason=reason)
        notices += (await receipt(call, await change(call, verdict), verdict)).notices
    return notices


async def _decide_on_memory(call: Call, about: AboutMemory, request: Decide) -> list[str]:
    memory, kind, approve = about.memory, about.item.kind, request.verdict == "approve"
    asked = Revise(id=memory.id, reason=request.reason)
    # A person's decision in review stands for an override of a read-only pin, and is recorded as one.
    forced = replace(asked, reason=request.reason or f"Decided in review: {kind}.", force=True)
    if kind in ("proposal", "conflict"):
        steps = [replace(asked, action=request.verdict)]
    elif kind == "duplicate" and approve:
        steps = [
            replace(forced, id=its.id, action="merge", other=memory.id, reason=request.reason) for its in about.others
        ]
    elif kind == "duplicate":
        pairs = itertools.combinations((memory, *about.others), 2)
        steps = [
            replace(forced, id=a.id, action="compare", other=b.id, verdict="compatible")
            for a, b in itertools.islice(pairs, 200)
        ]
    elif kind == "merged" and approve:
        await call.writer.submit(call.writes(BranchMergeWrites).move_to_repository(memory, reason_of(asked, Screen())))
        return []
    elif kind == "failing" and approve:
        steps = [replace(asked, action="confirm")]
    elif kind != "merged" and (not approve or kind == "contradiction"):
        steps = [replace(forced, id=about.others[0].id if approve else memory.id, action="archive")]
    elif kind == "overdue":
        steps = [replace(forced, action="reviewed", review_by=request.review_by)]
    else:
        dismissed = {"dismissed": sorted({*memory.details.dismissed, about.finding or MERGED_BRANCH})}
        await call.writer.submit(
            call.writes(RevisionWrites).revise(memory, forced, call.origin.idempotency_key, details=dismissed)
        )
        return []
    notices = []
    for number, step in enumerate(steps):
        notices += (await receipt(call, await change(call, step), step)).notices * (number == 0)
    return notices


async def _decide_on_fact(call: Call, request: Decide) -> Decided:
    approve, first_id = request.verdict == "approve", derive_id("entry", call.origin.idempotency_key, request.id)
    reason = reason_of(Fields(reason=request.reason), Screen())
    again = parse_deadline(request.review_by, call.caller.now, call.caller.zone) if request.review_by else None
    text, claims = await viewing(
        call,
        lambda view: facts.decide(view, request.id, _today(call), approve=approve, reason=reason, review_by=again),
        scopes.ALL,
    )
    await call.writer.submit(lambda draft: add_claims(call, draft, claims, first_id))
    return Decided(request.verdict, text)


def render_inbox(reply: Inbox) -> str:
    lines = [
        f"{short_id(its.memory or its.id)} {its.kind}: {shorten(one_line(its.text), 600)} {' '.join(its.reasons)}"
        for its in reply.items
    ]
    return bounded(lines + ["There is more."] * reply.cut, "\n") or "Nothing waits."
