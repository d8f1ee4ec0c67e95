"""Deciding whether a turn or a note is kept, and in which scope and namespace: as a write by its agent would be."""

from collections.abc import Awaitable, Callable

from lored.hosts.history.turns import Where
from lored.model.caller import Caller
from lored.model.errors import Invalid, Unavailable
from lored.sources.sessions.messages import Placing
from lored.system.config.layers import Config
from lored.writer.places import Places

# The agent of a host's session, as the transport would have built it. None if its folder is not known.
Identify = Callable[[str, Where], Awaitable[tuple[Caller, list[Config]] | None]]


class Placer:
    def __init__(self, identify: Identify, places: Places) -> None:
        self._identify = identify
        self._places = places

    async def place(self, host: str, where: Where, switch: str = "record") -> Placing | None:
        """None if the mode, or the setting `sessions.<switch>`, is off there."""
        try:
            identified = await self._identify(host, where)
        except Invalid:  # Its folder is not a path of this machine.
            return None
        if identified is None:
            return None
        caller, configs = identified
        if not all(config.settings.mode != "off" and getattr(config.settings.sessions, switch) for config in configs):
            return None
        if any(config.doubtful for config in configs):
            raise Unavailable("it waits until the configuration is mended, since that may exclude its folder")
        if caller.writes_to is None:
            return None
        return Placing(caller.writes_to, await self._places.scope_for_conversation(caller))
