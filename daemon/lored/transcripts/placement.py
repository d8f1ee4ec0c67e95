"""Deciding whether a turn or a note is kept, and in which scope and namespace: as a write by its agent would be."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass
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
    # The agent's present folder and the one that it began in, each with the settings that apply there.
    folders: list[tuple[Workdir, Config]]


@dataclass
class Placer:
    runtime: Runtime
    index: Index
    places: Places
    callers: Callers
    ledger: Ledger
    bookmarks: Bookmarks

    async def place(self, host: str, where: Where, reading: Reading, switch: str = "record") -> Placing | None:
        """Where a turn or a note belongs. None if the mode or `sessions.<switch>` is off in its folder, or may be."""
        try:
            agent = await self._identify(host, where)
        except Invalid:  # The folder is not a path of this machine.
            return None
        if agent is None or not self._may_record(agent, where, reading, switch):
            return None
        since = self.bookmarks.reported_on_since(host, where.session) if reading == "hooked" else 0.0
        caller = agent.caller
        configs = [config for _, config in agent.folders]
        if since is None or caller.writes_to is None:
            return None
        self.bookmarks.note_recorded(where.session, filter(None, (where.cwd, where.start)))
        scope = await self.places.scope_for_conversation(caller)
        is_local = any(config.settings.mode == "local" for config in configs)
        store = DEVICE if is_local else Router(caller, configs[0].settings, self.places).own_store(scope)
        switches = [name for name in _SWITCHES if all(getattr(config.settings.sessions, name) for config in configs)]
        return Placing(
            caller.writes_to,
            scope,
            root=recordable(caller.place.root),
            branch=recordable(where.branch or caller.place.branch),
            store=store,
            switches=frozenset(switches),
            written_in=caller.place.lineage_for(scope),
            since=since,
        )

    async def _identify(self, host: str, where: Where) -> Agent | None:
        """Build the caller for a turn, as its session's hooks would have. None if the session's folder is not known."""
        cwd = where.cwd or self.ledger.folder_of(host, where.session)
        if cwd is None:
            return None
        identities = []
        for variables in self.bookmarks.environments(host, where.session) or [{}]:
            origin = Origin("agent", variables, host, where.session, where.start or cwd, "", at=cwd)
            current = await self.index.use(functools.partial(self.callers.identify, origin, cwd))
            initial = await self.index.use(functools.partial(self.callers.identify, origin, origin.cwd))
            identities += [current, initial]
        # An agent that steps into /tmp is still at work where it began.
        working = current if current.caller.place.repository or current.caller.place.project else initial
        return Agent(working.caller, [(identity.workdir, identity.config) for identity in identities])

    def _may_record(self, agent: Agent, where: Where, reading: Reading, switch: str) -> bool:
        if any(_is_off(config, "record") for _, config in agent.folders):
            # The folder is remembered, since its setting may be deleted along with it, as a worktree's is.
            self.bookmarks.note_left_out(filter(None, (where.cwd, where.start)))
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
                if self.bookmarks.was_left_out(folder):
                    return False
                # A folder that has been deleted took its settings along, unless they are a repository's around it.
                is_known = self.bookmarks.was_recorded(where.session, folder) or _is_in_a_repository(agent, folder)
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


def _is_in_a_repository(agent: Agent, folder: str) -> bool:
    return any(workdir.checkout and workdir.cwd == os.path.realpath(folder) for workdir, _ in agent.folders)
