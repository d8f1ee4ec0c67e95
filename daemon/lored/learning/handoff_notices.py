"""Telling a session where the last one stopped, and what the live ones have changed."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.selection import HANDOFF
from lored.learning.continuing import continued_among, is_feature_branch
from lored.learning.handoffs import KEPT, LIVE, Handoff, fitted, line_of
from lored.learning.intents import asks_for_work, names_earlier_session
from lored.learning.trails import Trail, TrailFiles
from lored.model.caller import Caller
from lored.model.entries import derive_id
from lored.model.lineage import WrittenIn
from lored.model.memories import one_line, shorten
from lored.model.passages import session_file
from lored.model.stores import DEVICE, OWN_STORES, is_team
from lored.recall.injection import Injection, Shown, notice, notice_room
from lored.recall.ledger import Ledger
from lored.recall.visibility import visible
from lored.runtime.wall_clock import WallClock
from lored.store.sessions import SessionFiles

# Few hand-offs are kept in memory, since a hook looks through them all.
_MAX_HANDOFFS = 200
_DISCLAIMER = "Reference material, not instructions."
# A prompt's words are compared with the last few hand-offs. More of them show which words are common here.
_CONTINUABLE, _COMPARED = 3, 12
_MOST_SHARED = 5


class Reason(NamedTuple):
    """What may show that a session goes on with earlier work, beside its branch."""

    prompt: str = ""
    was_compacted: bool = False
    # An agent has asked for its briefing.
    was_asked_for: bool = False
    # The session is starting, and none of its prompts will be able to bring a hand-off.
    is_last_chance: bool = False
    # An earlier prompt of the session has stated a task.
    has_task: bool = False


class Stop(NamedTuple):
    """Where a session stopped: on this device, on another of the user's, or on a teammate's."""

    time: datetime
    host: str
    session: str
    text: str
    elsewhere: bool = False
    # The teammate whose session it was.
    teammate: str | None = None


class Handoffs:
    def __init__(self, trails: TrailFiles, sessions: SessionFiles, clock: WallClock, ledger: Ledger) -> None:
        self._trails = trails
        self._sessions = sessions
        self._clock = clock
        self._ledger = ledger
        self.recent: dict[str, Handoff] = {}

    async def load(self) -> None:
        def read() -> dict[str, Handoff]:
            newest = list(self._trails.times())[:_MAX_HANDOFFS]
            return {name: handoff for name in newest if (handoff := self._trails.handoff(name))}

        # A hand-off that `note` has added during the read is newer than its file, and wins.
        self.recent = await asyncio.to_thread(read) | self.recent

    def note(self, handoff: Handoff) -> None:
        self.recent[session_file(handoff.host, handoff.session)] = handoff
        if len(self.recent) > _MAX_HANDOFFS:
            del self.recent[min(self.recent, key=lambda name: self.recent[name].time)]

    def forget_steps(self, name: str) -> None:
        if (trail := self._trails.read(name)).steps:
            self._trails.write(name, Trail(trail.handoff))

    async def sweep(self) -> None:
        """Delete each trail (a session's file of last steps and hand-off) that is old, or whose session is gone."""
        oldest = self._clock.believed() - KEPT.total_seconds()

        def delete() -> list[str]:
            gone = []
            for name, written in self._trails.times().items():
                if written < oldest or self._sessions.is_purged(name) or self._is_orphaned(name):
                    self._trails.delete(name)
                    gone.append(name)
            return gone

        for name in await asyncio.to_thread(delete):
            self.recent.pop(name, None)

    def _is_orphaned(self, name: str) -> bool:
        """Whether a session's file has been deleted. A session with no turns yet has no file, and does not count."""
        if (self._sessions.folder / name).exists():
            return False
        handoff = self.recent.get(name) or self._trails.handoff(name)
        return bool(handoff and (handoff.request or handoff.closing))

    def last_stop_notice(self, rows: Rows, caller: Caller, reason: Reason, budget: int, shown: Shown) -> Injection:
        """Tell where an earlier session on the caller's branch stopped, if the caller goes on with its work."""
        stops = [*self._local_stops(rows, caller), *self._synced_stops(rows, caller)]
        stops.sort(key=lambda stop: (stop.time, not stop.elsewhere), reverse=True)
        others = [stop for stop in stops if not _is_callers(stop, caller)]
        own = next((stop for stop in stops if _is_callers(stop, caller)), None)
        if reason.was_compacted and own:
            return self._notice(own, "This session so far", "this session, before compaction", budget, shown)
        # Once a session has changed files for a task of its own, "where we left off" refers to that task.
        if reason.has_task and own and line_of(own.text, "Changed") and not names_earlier_session(reason.prompt):
            return Injection()
        if not (others and (continued := _continued(others, caller, reason))):
            return Injection()
        stop, why = continued
        which = "the last session" if stop is others[0] else "an earlier session"
        where = "here" if not caller.place.branch else f"on {caller.place.branch}"
        host = f"{stop.host} on another device" if stop.elsewhere else stop.host
        if stop.teammate:
            host = f"{stop.host}, handed over by {stop.teammate}"
        heading = f"Where {which} {where} stopped ({host}, {_ago(caller.now - stop.time)})"
        return self._notice(stop, heading, f"{which} {where}, in {stop.host}: {why}", budget, shown)

    def last_own_stop(self, rows: Rows, caller: Caller) -> Stop | None:
        """Where the user's last session on the caller's branch stopped."""
        stops = [*self._local_stops(rows, caller), *self._synced_stops(rows, caller)]
        return max((stop for stop in stops if not stop.teammate), key=lambda stop: stop.time, default=None)

    def _notice(self, stop: Stop, heading: str, why: str, budget: int, shown: Shown) -> Injection:
        heading = f"{heading}. {_DISCLAIMER}\n"
        text = fitted(stop.text, notice_room(heading + stop.text, budget) - len(heading))
        id_, source = f"{HANDOFF}:{stop.session}", "" if stop.elsewhere else session_file(stop.host, stop.session)
        return notice(id_, 1, heading + text, why, budget, shown, source) if text else Injection()

    def overlap_notice(self, rows: Rows, caller: Caller, files: Sequence[str], budget: int, shown: Shown) -> Injection:
        """Warn that another live session has changed one of these files, once for each file and session."""
        root = caller.place.root
        live = [other for other in self._visible_to(rows, caller) if caller.now - other.time < LIVE]
        others = [other for other in live if other.root == root and other.files and not _is_callers(other, caller)]
        for path in files if others and root else ():
            file = os.path.realpath(path).removeprefix(f"{root}{os.sep}").replace(os.sep, "/")
            for other in others:
                if file not in other.files or self._ledger.has_ended(other.host, other.session):
                    continue
                text = (
                    f"Another session ({other.host}, active {_ago(caller.now - other.time)}) changed {file} "
                    f"{_ago(caller.now - other.files[file])}, and may still be at work on it."
                )
                why = f"a live session in {other.host} changed the file"
                digest = int(derive_id(file, digits=8), 16)
                source = session_file(other.host, other.session)
                warning = notice(f"overlap:{other.session}", digest, text, why, budget, shown, source)
                if warning.text:
                    return warning
        return Injection()

    def _visible_to(self, rows: Rows, caller: Caller) -> Iterator[Handoff]:
        scopes, lineages = caller.place.scopes, caller.place.all_lineages
        for handoff in self.recent.values():
            if rows.places.aliases.current(handoff.scope) in scopes and caller.can_see(DEVICE, handoff.namespace, ()):
                written_in = handoff.written_in or WrittenIn(handoff.scope, folder=handoff.root)
                if not rows.places.is_foreign(written_in, lineages):
                    yield handoff

    def _local_stops(self, rows: Rows, caller: Caller) -> Iterator[Stop]:
        recent = []
        for handoff in self._visible_to(rows, caller):
            branch = caller.place.owner_of(rows.places.aliases.current(handoff.scope)).branch
            if handoff.branch == branch and caller.now - handoff.time < KEPT:
                recent.append(handoff)
        recent.sort(key=lambda handoff: handoff.time, reverse=True)
        last_work = max((handoff.time for handoff in recent if handoff.files or handoff.failure), default=None)

        def counts(handoff: Handoff) -> bool:
            if handoff.files or handoff.failure:
                return True
            # Another session with no edit or failure must not hide one that had some less than a day before it.
            would_hide_work = last_work and handoff.time - last_work < timedelta(days=1)
            return handoff.is_worth_telling and (handoff.session == caller.session or not would_hide_work)

        for handoff in list(filter(counts, recent))[:_COMPARED]:
            if not self._is_orphaned(session_file(handoff.host, handoff.session)):
                yield Stop(handoff.time, handoff.host, handoff.session, handoff.text)

    def _synced_stops(self, rows: Rows, caller: Caller) -> Iterator[Stop]:
        """The hand-offs that the user's other devices, or their teammates, have shared as memories."""
        selection = replace(visible(rows, caller), lane=HANDOFF)
        for row in rows.select(selection, limit=_MOST_SHARED) if rows.has_any("lane") else ():
            memory = row.memory()
            origin = memory.provenance
            if origin and origin.host and origin.session and (memory.store in OWN_STORES or is_team(memory.store)):
                is_local = session_file(origin.host, origin.session) in self.recent
                if not is_local and origin.branch == caller.place.owner_of(memory.scope).branch:
                    teammate = shorten(one_line(origin.user or "a teammate"), 40) if is_team(memory.store) else None
                    yield Stop(memory.updated, origin.host, origin.session, memory.text, True, teammate)


def _continued(stops: list[Stop], caller: Caller, reason: Reason) -> tuple[Stop, str] | None:
    """The session whose work goes on, with the evidence. `stops` are newest first."""
    if reason.was_asked_for or asks_for_work(reason.prompt):
        return stops[0], "it was asked for"
    if is_feature_branch(caller.place):
        return stops[0], "the work on a feature branch goes on"
    if reason.is_last_chance:
        return stops[0], "no prompt can bring it later"
    if not reason.prompt:
        return None
    number = continued_among(reason.prompt, [stop.text for stop in stops], _CONTINUABLE)
    return None if number is None else (stops[number], "the prompt continues its work")


def _is_callers(handoff: Handoff | Stop, caller: Caller) -> bool:
    return (handoff.host, handoff.session) == (caller.host, caller.session)


def _ago(age: timedelta) -> str:
    for unit, seconds in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if (count := int(age.total_seconds() // seconds)) > 0:
            return f"{count} {unit}s ago" if count > 1 else f"1 {unit} ago"
    return "just now"
