"""Building the caller for a turn of a transcript, as its hooks would have."""

import functools

from lored.hosts.history.turns import Where
from lored.model.caller import Caller
from lored.operations.call import Daemon
from lored.serve.callers import Origin, call_for
from lored.serve.spool import drain_spool
from lored.system.config.layers import Config


async def identify(daemon: Daemon, host: str, where: Where, only_hooked: bool) -> tuple[Caller, list[Config]] | None:
    # A pointer may say that this very session is not to be recorded.
    await drain_spool(daemon)
    hooked_in = daemon.sessions.ledger.folder_of(host, where.session)
    if (cwd := where.cwd or hooked_in) is None or (only_hooked and not hooked_in):
        return None
    configs = []
    for variables in daemon.follower.bookmarks.environments(host, where.session) or [{}]:
        origin = Origin("agent", variables, host, where.session, where.start or cwd, "", at=cwd)
        now, at_first = [
            await daemon.index.use(functools.partial(call_for, daemon, origin, folder, None))
            for folder in (cwd, origin.cwd)
        ]
        configs += [now.config, at_first.config]
    # An agent that steps into /tmp is still at work where it began.
    return (now if now.caller.place.repository or now.caller.place.project else at_first).caller, configs
