"""What the scheduler expects of a part of the daemon."""

from typing import NamedTuple

from lored.model.caller import Place
from lored.system.config.settings import Settings


class Settling(NamedTuple):
    """What a caller of `wait` is waiting for."""

    settings: Settings
    # Where the caller is.
    place: Place
    # False if the vectors may catch up later.
    vectors: bool


class Service:
    """A part of the daemon that lives as long as the daemon does. A subclass overrides the methods that it needs."""

    # Whether the service's ticks are skipped while an earlier service `is_busy`.
    can_wait = False

    @property
    def is_busy(self) -> bool:
        return False

    async def start(self) -> None:
        """Called once, before the first request is served."""

    async def tick(self, settings: Settings) -> None:
        """Called every few seconds, to start whatever is due. Slow work belongs in a job, or it delays the others."""

    async def apply_settings(self) -> None:
        """Called when a command has changed something that must take effect before the command returns."""

    async def settle(self, settling: Settling) -> None:
        """Called by `wait`, to do at once all that the schedule would do later."""

    async def forget_purged(self) -> None:
        """Called after a purge, once the index is rebuilt, to erase what the service has derived from purged text.

        It raises if some of that text stays, and is then called again later.
        """

    async def close(self) -> None:
        """Called once, when the daemon stops."""
