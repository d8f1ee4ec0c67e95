"""Building the caller for a turn of a transcript, as its hooks would have."""

import functools

from lored.callers.call import Daemon
from lored.callers.identity import Origin, call_for
from lored.hosts.history.turns import Where
from lored.transcripts.placement import Agent
from lored.transcripts.spool import drain_spool


async def identify(daemon: Daemon, host: str, where: Where) -> Agent | None:
    # A pointer may say whether this very session is to be recorded.
    await drain_spool(daemon)
    if (cwd := where.cwd or daemon.sessions.ledger.folder_of(host, where.session)) is None:
        return None
    calls = []
    for variables in daemon.follower.bookmarks.environments(host, where.session) or [{}]:
        origin = Origin("agent", variables, host, where.session, where.start or cwd, "", at=cwd)
        now, at_first = [
            await daemon.index.use(functools.partial(call_for, daemon, origin, folder, None))
            for folder in (cwd, origin.cwd)
        ]
        calls += [now, at_first]
    # An agent that steps into /tmp is still at work where it began.
    working = now if now.caller.place.repository or now.caller.place.project else at_first
    return Agent(working.caller, [(call.workdir, call.config) for call in calls])
