"""Telling a person that a store does not sync, what that means for their memories, and what to do."""

import asyncio
from typing import NamedTuple

from lored.callers.call import Call
from lored.model.secrets import mask
from lored.model.stores import PERSONAL
from lored.sync.backup import Backup
from lored.sync.status import StoreState, states_of


class FailingSync(NamedTuple):
    finding: str
    remedy: str


def failing_syncs(call: Call) -> dict[str, FailingSync]:
    """Each store whose last exchange with its remote failed, even if that was before the daemon last started."""
    failing = {job.name for job in call.runtime.jobs.all if job.failing_since}
    return {state.name: _explain(state) for state in _syncing(call) if _job_of(state.name) in failing}


def sync_problems(call: Call) -> dict[str, str]:
    """The same as whole messages, by the name of the job that fails."""
    return {_job_of(store): "\n".join(sync) for store, sync in failing_syncs(call).items()}


async def try_remotes(call: Call) -> None:
    """Sync now, since a remote may have gone away, or come back, after the schedule last tried it."""
    if call.caller.kind == "person" and call.caller.mode == "remote":
        await asyncio.gather(*(call.service(Backup).sync(state.name) for state in _syncing(call)))


def _syncing(call: Call) -> list[StoreState]:
    return [state for state in states_of(call) if state.url and state.state != "paused"]


def _job_of(store: str) -> str:
    return f"Syncing the {store} store"


def _explain(state: StoreState) -> FailingSync:
    cause = mask(state.failure.message).text if state.failure else "It failed before Lore last started."
    others = "your other devices" if state.name == PERSONAL else "the team"
    return FailingSync(
        f"The {state.name} store does not sync. Your memories are safe on this machine, and agents here still get "
        f"them, but changes do not pass between here and {others}.",
        f"{cause.rstrip('.')}. Lore keeps trying by itself, and `lorectl sync` tries at once.",
    )
