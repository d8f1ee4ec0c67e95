"""The rules for `remember`: a write that a person or an agent makes on purpose."""

import functools
from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from lored.index.reaches import reach_of
from lored.index.selection import Selection
from lored.model.caller import OWN_NAMESPACE, PUBLIC, THE_USER
from lored.model.details import FIX
from lored.model.errors import Forbidden
from lored.model.lifecycles import ACTIVE, WAITING
from lored.model.memories import Change, Memory, is_key_of
from lored.model.screen import Screen, has_private_tag
from lored.model.sharing import is_about_the_user
from lored.model.stores import PERSONAL, REPO, is_team
from lored.writer.changes import fields_with_overrides, is_more_than_repetition
from lored.writer.guards import Around, Guards
from lored.writer.provenance import login_name
from lored.writer.records import WriteResult, current_memory, retire_replaced
from lored.writer.requests import Remember
from lored.writer.routing import Route
from lored.writer.whole_writes import Prepared, Target, WholeWrites
from lored.writer.writer import Draft
from lored.writer.writes import Plan, reason_of


class MemoryWrites(WholeWrites):
    async def remember(self, request: Remember, idempotency_key: str, around: Around) -> Plan:
        screen = Screen()
        sent = self._screened(request, screen, around)
        reason = reason_of(request, screen)
        key = self._key(request, self._given_key(request, screen), sent)
        write = await self._prepare(request, idempotency_key, sent, screen, around, key)
        return lambda draft: self._unless_retried(draft, write, functools.partial(self._plan, write, reason))

    def _plan(self, write: Prepared, reason: str | None, draft: Draft, id_: str) -> WriteResult:
        sent, scope = write.sent, write.scope
        named = write.request.namespace is not None
        route = self._router.route_deliberate_write(scope, write.namespace, named=named, store=write.request.store)
        target, kept_personal = self._target_or_teams(draft, write, route)
        while write.request.key is None and target.before and target.before.reworded:
            # The memory that once had this text says something else now, and a write without a key is not aimed at it.
            start, _, ending = write.key.rpartition("-")
            write = write._replace(key=f"{start or 'memory'}-2-{ending}")
            target, kept_personal = self._target_or_teams(draft, write, route)
        before = target.before
        if write.request.key is None and before and before.status == ACTIVE and is_key_of(write.key, before.text):
            sent = _as_repetition(before, sent)
        publish = self._publishes(write, target)
        file = self._file_of(draft, scope, write.key) if publish else None
        # If readers get the repository's file rather than the journal's memory, the write starts from the file.
        served = file if file and _is_served(file, before) else None
        change = self._change_for(before, fields_with_overrides(served, sent) if served else sent, scope)
        if change == Change():
            return WriteResult(current_memory(draft, target.store, target.record), "unchanged", write.masked)
        guards = Guards(self._caller, self._settings, write.request, write.around, reason)
        if served:
            ruling = guards.ruling(draft, served, self._change_for(served, sent, scope))
        else:
            ruling = guards.ruling(draft, None if target.overrules else target.present, change)
        kind = sent.get("kind", before.kind if before else "lesson")
        replaced = self._replaced(change, kind, target.store, target.record, write.around)
        if publish and _outdates_file(change, before, file):
            change = replace(change, published=not before or before.status != WAITING)
        result = replace(self._add(draft, write, target, change, ruling, id_), kept_personal=kept_personal)
        if result.outcome != "proposed":
            retire_replaced(draft, result.memory, replaced, write.provenance, write.time)
        return replace(result, outcome="revised") if file and result.outcome == "created" else result

    def _is_about_the_user(self, write: Prepared) -> bool:
        """Whether an agent notes something about the person that it works for, which is not for a team to read."""
        if self._caller.kind != "agent":
            return False
        names_the_user = THE_USER in (name.rpartition(":")[2] for name in write.request.entities or ())
        return names_the_user or is_about_the_user(f"{write.request.title or ''}\n{write.sent['text']}", login_name())

    def _target_or_teams(self, draft: Draft, write: Prepared, route: Route) -> tuple[Target, bool]:
        """Where a write goes, and whether it was kept from a team for being about the user."""
        if private := self._target_if_private(draft, write):
            return private, False
        target = self._target(draft, write, route)
        if write.request.store:
            return target, False
        target = self._teams_in_place_of(draft, write, target) or target
        if is_team(target.store) and self._is_about_the_user(write):
            return self._target(draft, write, Route(PERSONAL, write.namespace)), True
        return target, False

    def _teams_in_place_of(self, draft: Draft, write: Prepared, target: Target) -> Target | None:
        """If the key's memory was handed over, return the team's, provided that this write may go there."""
        if not (shared_as := target.present and draft.rows.shared_as(target.present.id)):
            return None
        record, _, store = shared_as.partition("@")
        team = current_memory(draft, store, record)
        if has_private_tag(write.sent) or write.request.namespace not in (None, team.namespace):
            return None
        try:
            route = self._router.route_deliberate_write(write.scope, team.namespace, named=True, store=store)
        except Forbidden:
            return None
        return self._target(draft, write._replace(request=replace(write.request, store=store)), route)

    def _publishes(self, write: Prepared, target: Target) -> bool:
        """Whether to write the memory to the repository's files too. Not if its readers are restricted in any way."""
        request, present = write.request, target.present
        for_all = target.namespace == PUBLIC or (target.namespace == OWN_NAMESPACE and request.namespace is None)
        has_audience = write.sent.get("audience", present and present.audience)
        is_unreviewed_fix = present and present.kind == FIX and present.details.automatic
        if request.store is not None or target.store != PERSONAL or is_unreviewed_fix:
            return False
        if self._is_about_the_user(write):
            return False
        return for_all and not has_audience and self._may_publish(write.scope)

    def _file_of(self, draft: Draft, scope: str, key: str) -> Memory | None:
        reaches = tuple(reach_of(store, PUBLIC) for store, _ in self._caller.grants)
        selection = Selection(reaches=reaches, now=0, scopes=(scope,), statuses=None, stores=(REPO,), key=key)
        return next((row.memory() for row in draft.rows.select(selection)), None)


def _as_repetition(before: Memory, sent: dict[str, Any]) -> dict[str, Any]:
    """The fields to write when a text is saved again without a key, by someone who may not know that it is there.

    Such a write may add to the memory, but takes away neither its tags, its title nor its kind.
    """
    kept = dict(sent)
    if "tags" in kept:
        kept["tags"] = tuple(dict.fromkeys((*before.tags, *kept["tags"])))
    if before.kind != "lesson":
        kept.pop("kind", None)
    if not kept.get("title"):
        kept.pop("title", None)
    return kept


def _is_served(file: Memory, own: Memory | None) -> bool:
    """Whether readers get the repository's file in place of the user's own memory with that key."""
    if own and own.is_binding:
        return False
    return own is None or (own.published is not None and file.updated >= own.published - timedelta(milliseconds=1))


def _outdates_file(change: Change, before: Memory | None, file: Memory | None) -> bool:
    """Whether the repository's file must be written. A mere repetition of the memory leaves a current file alone."""
    is_up_to_date = file and before and before.published and file.digest == before.digest
    return is_more_than_repetition(change, before) or not is_up_to_date
