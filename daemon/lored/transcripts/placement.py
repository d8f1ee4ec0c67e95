"""Deciding whether a turn or a host's note is kept. It gets the scope and namespace that its agent writes to."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from lored.callers.identity import Callers, IdentifiedCaller
from lored.callers.origin import Origin
from lored.hosts.history.turns import Where
from lored.index.index import Index
from lored.learning.lessons import Placement
from lored.model.caller import Caller
from lored.model.errors import Invalid, Unavailable
from lored.model.stores import DEVICE
from lored.recall.ledger import Ledger
from lored.runtime.runtime import Runtime
from lored.system.config.layers import Config, load_config
from lored.system.config.switches import Switches
from lored.system.config.workdirs import workdir_of
from lored.transcripts.bookmarks import Bookmarks
from lored.writer.places import Places
from lored.writer.provenance import recordable
from lored.writer.routing import Router

_SWITCHES = ("fixes", "corrections", "handoff", "share_handoff", "episodes")

# Why a transcript is read: a person imports it, or its host is followed, without hooks ("watched") or with ("hooked").
Reading = Literal["import", "watched", "hooked"]


@dataclass
class Placer:
    runtime: Runtime
    index: Index
    places: Places
    callers: Callers
    ledger: Ledger
    bookmarks: Bookmarks

    async def place(self, host: str, where: Where, reading: Reading, switch: str = "record") -> Placement | None:
        """Where a turn or a note belongs. None if the mode or `sessions.<switch>` is off in its folder, or may be."""
        cwd = where.cwd or self.ledger.folder_of(host, where.session)
        if cwd is None:
            return None
        try:
            caller, identities = await self._identify(host, where, cwd)
        except Invalid:  # The folder is not a path of this machine.
            return None
        if not self._may_record(identities, where, reading, switch):
            return None
        since = self.bookmarks.reported_on_since(host, where.session) if reading == "hooked" else 0.0
        configs = [identity.config for identity in identities]
        if since is None or caller.writes_to is None:
            return None
        self.bookmarks.note_recorded(where.session, filter(None, (where.cwd, where.start)))
        scope = await self.places.scope_for_conversation(caller)
        is_local = any(config.settings.mode == "local" for config in configs)
        store = DEVICE if is_local else Router(caller, configs[0].settings, self.places).own_store(scope)
        switches = [name for name in _SWITCHES if all(getattr(config.settings.sessions, name) for config in configs)]
        checkout = identities[0].workdir.checkout
        return Placement(
            caller.writes_to,
            scope,
            root=recordable(caller.place.root),
            branch=recordable(where.branch or caller.place.branch),
            commit=checkout.commit if checkout else None,
            store=store,
            switches=frozenset(switches),
            written_in=caller.place.lineage_for(scope),
            since=since,
        )

    async def _identify(self, host: str, where: Where, cwd: str) -> tuple[Caller, list[IdentifiedCaller]]:
        """Return the caller that a turn's hooks would have had, and its identities in the current and first folders."""
        identities = []
        for variables in self.bookmarks.environments(host, where.session) or [{}]:
            origin = Origin("agent", variables, host, where.session, where.start or cwd, "", at=cwd)
            current = await self.index.use(functools.partial(self.callers.identify, origin, cwd))
            initial = await self.index.use(functools.partial(self.callers.identify, origin, origin.cwd))
            identities += [current, initial]
        # If the agent has moved outside any project, say into /tmp, the turn belongs where the session began.
        working = current if current.caller.place.repository or current.caller.place.project else initial
        return working.caller, identities

    def _may_record(self, identities: list[IdentifiedCaller], where: Where, reading: Reading, switch: str) -> bool:
        if any(_is_off(identity.config, "record") for identity in identities):
            # The folder is remembered, since its setting may be deleted along with it, as a worktree's is.
            self.bookmarks.note_left_out(filter(None, (where.cwd, where.start)))
        if any(_is_off(identity.config, switch) for identity in identities):
            return False
        for identity in identities:
            if identity.config.doubtful == "user":
                raise Unavailable("it waits until your config.toml is mended, since that may exclude its folder")
            if identity.workdir.denied:
                raise Unavailable(f"it waits. {identity.workdir.denied.rstrip('.')}")
        # A repository's broken config drops the turn. Raising would hold up other repositories in the same transcript.
        if any(identity.config.doubtful for identity in identities):
            return False
        for folder in filter(None, (where.cwd, where.start)):
            if not os.path.isdir(folder):
                if self.bookmarks.was_left_out(folder):
                    return False
                # A deleted folder's settings are unknown, unless we saw them earlier or it was inside a repository.
                is_known = self.bookmarks.was_recorded(where.session, folder) or _is_in_repository(identities, folder)
                if reading != "import" and not is_known:
                    return False
        return True

    def off_limits_among(self, folders: Iterable[str]) -> list[str]:
        """The folders in which no session is recorded, or whose settings cannot be read. Blocks."""
        off_limits = []
        for folder in folders:
            workdir = workdir_of(folder)
            config = load_config(self.runtime.home, self.runtime.trust, workdir, None, None)
            was_off = not os.path.isdir(folder) and self.bookmarks.was_left_out(folder)
            if _is_off(config, "record") or config.doubtful or workdir.denied or was_off:
                off_limits.append(folder)
        return off_limits

    def leaves_anything_out(self) -> bool:
        """Whether any folder or session is known in which Lore is off."""
        config = self.runtime.config()
        if config.settings.exclude or config.doubtful:
            return True
        return self.bookmarks.has_left_anything_out() or Switches(self.runtime.home.state).keep_anything_out


def _is_off(config: Config, switch: str) -> bool:
    return config.settings.mode == "off" or not getattr(config.settings.sessions, switch)


def _is_in_repository(identities: list[IdentifiedCaller], folder: str) -> bool:
    real = os.path.realpath(folder)
    return any(identity.workdir.checkout and identity.workdir.cwd == real for identity in identities)
