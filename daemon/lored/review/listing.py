"""Gathering the inbox's items from all their sources, and finding the one that a person names."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from lored.callers.call import Call
from lored.graph import waiting_facts as facts
from lored.graph.operations import add_claims, query_graph
from lored.index.selection import Selection
from lored.memories.reading import may_read_proposed
from lored.model import scopes
from lored.model.entries import derive_id
from lored.model.errors import Invalid, NotFound
from lored.model.screen import Screen
from lored.model.stores import OWN_STORES, PERSONAL
from lored.model.times import parse_deadline
from lored.recall.addresses import find
from lored.recall.visibility import visible
from lored.review import actions, inbox
from lored.review.differences import differing_files
from lored.review.findings import LastFindings
from lored.review.pending import Action, Answer, Option, Pending, about_memory
from lored.review.scope_questions import AboutScopes, questions
from lored.sync.unmerged_files import AboutFile, files_waiting
from lored.writer.recording import note_file
from lored.writer.requests import Fields
from lored.writer.writes import reason_of

_MIN_ID_PREFIX = 6
_MOST_FACTS = 10_001

_Source = Callable[[Call], Awaitable[list[Pending]]]


def _writable_teams(call: Call) -> list[str]:
    return [store.name for store in call.config.settings.stores if not store.read_only]


def decidable(call: Call) -> Selection:
    """Select the memories that the caller can decide on: those in any scope of a store that is not read-only."""
    return replace(visible(call.index.rows, call.caller, scopes.ALL), stores=(*OWN_STORES, *_writable_teams(call)))


async def main_items(call: Call) -> list[Pending]:
    """The items that are quick to find. Only a person gets those on scopes and unmerged files."""
    selection = decidable(call)
    found = await call.index.scan(lambda rows: list(inbox.waiting(rows, selection, call.caller.today)))
    # A proposed rule must not reach a model before it is approved, not even through the inbox.
    memories = [each for each in found if each.item.kind != "proposal" or may_read_proposed(call, each.memories[0])]
    if call.caller.kind != "person":
        return memories
    if call.config.settings.stores:
        here = visible(call.index.rows, call.caller)
        memories += await call.index.scan(lambda rows: list(differing_files(rows, here)))
    folders = [call.home.stores / store for store in (PERSONAL, *_writable_teams(call))]
    files = await asyncio.to_thread(lambda: list(files_waiting(folders)))
    return [*map(_about_scopes, questions(call.index.rows, call.config.settings)), *memories, *map(_about_file, files)]


async def stale_items(call: Call) -> list[Pending]:
    selection = decidable(call)
    return await call.index.scan(lambda rows: list(inbox.stale(rows, selection)))


async def findings(call: Call, *, rescan: bool = True) -> list[Pending]:
    return await call.service(LastFindings).items(call, decidable(call), rescan=rescan)


async def fact_items(call: Call) -> list[facts.WaitingFact]:
    today = call.caller.today
    return await query_graph(
        call, lambda view: list(itertools.islice(facts.waiting(view, today), _MOST_FACTS)), scopes.ALL
    )


class Finder:
    """Finds the items that one request names. Each source is read at most once, and the slow ones only if need be."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._read: dict[_Source, list[Pending]] = {}

    async def find(self, name: str) -> Pending:
        """Return the item whose own id, or whose memory's id or address, `name` gives."""
        call = self._call
        prefix = name.strip().lower().partition("@")[0]
        with contextlib.suppress(NotFound, Invalid):
            prefix = find(call.index.rows, call.caller, name).id.partition("@")[0]
        if len(prefix) >= _MIN_ID_PREFIX:
            if pending := await self._in(main_items, prefix) or await _fact_with_id(call, prefix):
                return pending
            for source in (_known_findings, stale_items):
                if pending := await self._in(source, prefix):
                    return pending
            if pending := await self._in(findings, prefix) or _automatic(call, prefix):
                return pending
        raise NotFound(f"{name[:40]!r} is not the id of one item in the inbox. It may have changed or been decided.")

    async def _in(self, source: _Source, prefix: str) -> Pending | None:
        if source not in self._read:
            self._read[source] = await source(self._call)
        matches = [
            pending
            for pending in self._read[source]
            if pending.item.id.startswith(prefix) or (pending.item.memory or "").startswith(prefix)
        ]
        if len(matches) > 1:
            choices = ", ".join(f"{pending.item.id[:10]} ({pending.item.kind})" for pending in matches[:6])
            raise Invalid(f"{prefix[:40]!r} fits several items: {choices}. Give one's id.")
        return matches[0] if matches else None


async def _known_findings(call: Call) -> list[Pending]:
    return await call.service(LastFindings).known(call, decidable(call))


def _automatic(call: Call, prefix: str) -> Pending | None:
    """A rule or fix that became active without review is not listed, but can be decided by its memory's id."""
    rows = call.index.rows.select(replace(decidable(call), id_prefix=prefix), limit=2)
    if len(rows) != 1 or not (memory := rows[0].memory()).details.automatic:
        return None
    approve = Option("Keep it", "It stays, and counts as approved by you.", actions.give_verdict(memory, "approve"))
    return about_memory("proposal", f"Unreviewed {memory.kind}", memory, [], approve, inbox.archiving(memory))


def _about_scopes(about: AboutScopes) -> Pending:
    old, new = about.alias.old, about.alias.new

    async def join(call: Call, _: Answer) -> list[str]:
        await call.places.alias(call.caller, old, new)
        await call.places.note_answered(call.caller, old, new)
        return []

    async def keep_apart(call: Call, _: Answer) -> list[str]:
        if about.cause != "changed remote":
            await call.places.alias(call.caller, old, old)
        await call.places.note_answered(call.caller, old, new)
        return []

    return Pending(about.item, join, keep_apart)


def _about_file(about: AboutFile) -> Pending:
    async def keep_original(_call: Call, _answer: Answer) -> list[str]:
        note_file(about.copy)
        about.copy.unlink()
        return []

    async def take_copy(_call: Call, _answer: Answer) -> list[str]:
        if about.original.is_dir() or about.copy.parent != about.original.parent:
            raise Invalid(f"A file and a folder had one name. Rename {about.copy} by hand.")
        note_file(about.copy)
        note_file(about.original)
        about.copy.replace(about.original)
        return []

    return Pending(about.item, keep_original, take_copy)


async def _fact_with_id(call: Call, prefix: str) -> Pending | None:
    item = await query_graph(call, lambda view: facts.item_with_id(view, prefix, call.caller.today), scopes.ALL)
    if item is None:
        return None
    return Pending(item, _decide_on_fact(item.id, approve=True), _decide_on_fact(item.id, approve=False))


def _decide_on_fact(id_: str, *, approve: bool) -> Action:
    async def action(call: Call, answer: Answer) -> list[str]:
        caller = call.caller
        reason = reason_of(Fields(reason=answer.reason), Screen())
        review_by = parse_deadline(answer.review_by, caller.now, caller.zone) if answer.review_by else None
        claims = await query_graph(
            call,
            lambda view: facts.decide(view, id_, caller.today, approve=approve, reason=reason, review_by=review_by),
            scopes.ALL,
        )
        first_id = derive_id("entry", call.origin.idempotency_key, id_)
        await call.writer.submit(lambda draft: add_claims(call, draft, claims, first_id))
        return []

    return action
