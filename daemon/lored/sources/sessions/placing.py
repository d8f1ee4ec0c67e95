"""Deciding whether a turn or a note is kept, and in which scope and namespace: as a write by its agent would be."""

import os
from collections.abc import Awaitable, Callable

from lored.hosts.history.turns import Where
from lored.model.caller import Caller
from lored.model.errors import Invalid, Unavailable
from lored.model.stores import DEVICE
from lored.sources.sessions.bookmarks import Bookmarks
from lored.sources.sessions.messages import Placing
from lored.system.config.layers import Config
from lored.writer.places import Places
from lored.writer.provenance import recordable
from lored.writer.routing import Router

_SWITCHES = ("fixes", "corrections", "handoff", "share_handoff")

# The agent of a host's session, as the transport would have built it. None if its folder is not known,
# or if only sessions with hooks are asked for and this had none.
Identify = Callable[[str, Where, bool], Awaitable[tuple[Caller, list[Config]] | None]]


class Placer:
    def __init__(self, identify: Identify, places: Places, bookmarks: Bookmarks) -> None:
        self._bookmarks = bookmarks
        self._identify = identify
        self._places = places

    async def place(
        self, host: str, where: Where, switch: str = "record", *, only_hooked: bool = False
    ) -> Placing | None:
        """None if the mode, or the setting `sessions.<switch>`, is off there."""
        try:
            identified = await self._identify(host, where, only_hooked)
        except Invalid:  # Its folder is not a path of this machine.
            return None
        if identified is None:
            return None
        caller, configs = identified
        if any(config.settings.mode == "off" or not getattr(config.settings.sessions, switch) for config in configs):
            # The setting may go with its folder, as a worktree's does.
            self._bookmarks.note_left_out(filter(None, (where.cwd, where.start)))
            return None
        if any(config.doubtful == "user" for config in configs):
            raise Unavailable("it waits until your config.toml is mended, since that may exclude its folder")
        # One repository's broken file must not hold up the others that share a transcript with it.
        gone = (folder for folder in (where.cwd, where.start) if folder and not os.path.isdir(folder))
        if any(config.doubtful for config in configs) or any(map(self._bookmarks.was_left_out, gone)):
            return None
        if caller.writes_to is None:
            return None
        scope, place = await self._places.scope_for_conversation(caller), caller.place
        local = any(its.settings.mode == "local" for its in configs)
        store = DEVICE if local else Router(caller, configs[0].settings, self._places.aliases).own_store(scope)
        switches = frozenset(name for name in _SWITCHES if all(getattr(its.settings.sessions, name) for its in configs))
        root, branch = recordable(place.root), recordable(where.branch or place.branch)
        return Placing(caller.writes_to, scope, root, branch, store, switches)
