"""Deciding whether a turn or a note is kept, and in which scope and namespace: as a write by its agent would be."""

import functools
import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from lored.callers.identity import Callers
from lored.callers.origin import Origin
from lored.hosts.history.turns import Where
from lored.index.index import Index
from lored.learning.lessons import Placing
from lored.model.caller import Caller
from lored.model.errors import Invalid, Unavailable
from lored.model.stores import DEVICE
from lored.recall.ledger import Ledger
from lored.runtime.runtime import Runtime
from lored.system.config.layers import Config, load_config
from lored.system.config.switches import Switches
from lored.system.config.workdirs import Workdir, workdir_of
from lored.transcripts.bookmarks import Bookmarks
from lored.writer.places import Places
from lored.writer.provenance import recordable
from lored.writer.routing import Router

_SWITCHES = ("fixes", "corrections", "handoff", "share_handoff")

# Why a transcript is read: a person asked for it, or it is watched, with or without Lore's hooks in its host.
Reading = Literal["import", "watched", "hooked"]


class Agent(NamedTuple):
    """The agent of a host's session, as the transport would have built it."""

    caller: Caller
    # Where it is and where it began, each with the settings that apply to it there.
    folders: list[tuple[Workdir, Config]]


class Placer:
    def __init__(
        self, runtime: Runtime, index: Index, places: Places, callers: Callers, ledger: Ledger, bookmarks: Bookmarks
    ) -> None:
        self._runtime = runtime
        self._index = index
        self._places = places
        self._callers = callers
        self._ledger = ledger
        self._bookmarks = bookmarks

    async def place(self, host: str, where: Where, reading: Reading, switch: str = "record") -> Placing | None:
        """None if the mode or the setting `sessions.<switch>` is off there, or may be."""
        try:
            agent = await self._identify(host, where)
        except Invalid:  # Its folder is not a path of this machine.
            return None
        if agent is None or not self._may_record(agent, where, reading, switch):
            return None
        since = self._bookmarks.reported_on_since(host, where.session) if reading == "hooked" else 0.0
        caller, configs = agent.caller, [config for _, config in agent.folders]
        if since is None or caller.writes_to is None:
            return None
        self._bookmarks.note_recorded(where.session, filter(None, (where.cwd, where.start)))
        scope, place = await self._places.scope_for_conversation(caller), caller.place
        is_local = any(config.settings.mode == "local" for config in configs)
        store = DEVICE if is_local else Router(caller, configs[0].settings, self._places).own_store(scope)
        switches = [name for name in _SWITCHES if all(getattr(config.settings.sessions, name) for config in configs)]
        return Placing(
            caller.writes_to,
            scope,
            root=recordable(place.root),
            branch=recordable(where.branch or place.branch),
            store=store,
            switches=frozenset(switches),
            written_in=place.lineage_for(scope),
            since=since,
        )

    async def _identify(self, host: str, where: Where) -> Agent | None:
        """Build the caller for a turn, as its session's hooks would have. None if the session's folder is not known."""
        cwd = where.cwd or self._ledger.folder_of(host, where.session)
        if cwd is None:
            return None
        identities = []
        for variables in self._bookmarks.environments(host, where.session) or [{}]:
            origin = Origin("agent", variables, host, where.session, where.start or cwd, "", at=cwd)
            now = await self._index.use(functools.partial(self._callers.identify, origin, cwd))
            at_first = await self._index.use(functools.partial(self._callers.identify, origin, origin.cwd))
            identities += [now, at_first]
        # An agent that steps into /tmp is still at work where it began.
        working = now if now.caller.place.repository or now.caller.place.project else at_first
        return Agent(working.caller, [(identity.workdir, identity.config) for identity in identities])

    def _may_record(self, agent: Agent, where: Where, reading: Reading, switch: str) -> bool:
        if any(_is_off(config, "record") for _, config in agent.folders):
            # The setting may go with its folder, as a worktree's does.
            self._bookmarks.note_left_out(filter(None, (where.cwd, where.start)))
        if any(_is_off(config, switch) for _, config in agent.folders):
            return False
        for workdir, config in agent.folders:
            if config.doubtful == "user":
                raise Unavailable("it waits until your config.toml is mended, since that may exclude its folder")
            if workdir.denied:
                raise Unavailable(f"it waits. {workdir.denied.rstrip('.')}")
        # One repository's broken file must not hold up the others that share a transcript with it.
        if any(config.doubtful for _, config in agent.folders):
            return False
        for folder in filter(None, (where.cwd, where.start)):
            if not os.path.isdir(folder):
                if self._bookmarks.was_left_out(folder):
                    return False
                # A folder that has been deleted took its settings along, unless they are a repository's around it.
                is_known = self._bookmarks.was_recorded(where.session, folder) or _is_in_a_repository(agent, folder)
                if reading != "import" and not is_known:
                    return False
        return True

    def closed_among(self, folders: Iterable[str]) -> list[str]:
        """Those in which no session is recorded, or of which that cannot be told. Blocks."""
        closed = []
        for folder in folders:
            workdir = workdir_of(folder)
            config = load_config(self._runtime.home, self._runtime.trust, workdir, None, None)
            was_off = not os.path.isdir(folder) and self._bookmarks.was_left_out(folder)
            if _is_off(config, "record") or config.doubtful or workdir.denied or was_off:
                closed.append(folder)
        return closed

    def leaves_anything_out(self) -> bool:
        """Whether any folder or session is known in which Lore is off."""
        config = self._runtime.config()
        if config.settings.exclude or config.doubtful:
            return True
        return self._bookmarks.has_left_anything_out() or Switches(self._runtime.home.state).keep_anything_out


def _is_off(config: Config, switch: str) -> bool:
    return config.settings.mode == "off" or not getattr(config.settings.sessions, switch)


def _is_in_a_repository(agent: Agent, folder: str) -> bool:
    return any(workdir.checkout and workdir.cwd == os.path.realpath(folder) for workdir, _ in agent.folders)
