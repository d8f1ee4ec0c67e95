"""The operation that reads a repository's history at once, and says how far it has got."""

from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.episodes.dead_ends import newest_dead_ends
from lored.episodes.index import SESSION
from lored.episodes.service import Episodes
from lored.episodes.visibility import VisibleEpisodes
from lored.writer.requests import Request

_STEP_SECONDS = 1.0


class Reverted(Struct, frozen=True):
    commit: Annotated[str, Meta(description="The id of the revert.")]
    attempt: Annotated[str, Meta(description="The subject of the commit that it took back.")]
    reason: Annotated[str, Meta(description="Empty if its message gives none.")]


class EpisodeTotals(Struct, frozen=True):
    commits: Annotated[int, Meta(description="The commits that are episodes here.")] = 0
    from_sessions: Annotated[int, Meta(description="The sessions' episodes in the scopes that apply here.")] = 0
    dead_ends: Annotated[list[Reverted], Meta(description="The reverts that still stand, newest first.")] = []
    remaining: Annotated[int | None, Meta(description="Commits yet to be read, as far as known. Null when done.")] = (
        None
    )


async def read_commits(call: Call, _: Request) -> EpisodeTotals:
    """Read for a second or so. The reading goes on in the background."""
    episodes, place = call.service(Episodes), call.caller.place
    episodes.notice(place, call.workdir, call.config)
    await episodes.wait_for_commits(place, _STEP_SECONDS)
    remaining = episodes.remaining.get(place.root or "", 0) if episodes.is_reading(place) else None

    def totals(visible: VisibleEpisodes) -> EpisodeTotals:
        reverts = newest_dead_ends(visible) if remaining is None else []
        dead_ends = [Reverted(episode.commit, attempt, reason) for episode, attempt, reason in reverts]
        return EpisodeTotals(visible.size() - visible.size(SESSION), visible.size(SESSION), dead_ends, remaining)

    return await episodes.scan(call.caller, place.scopes, totals) or EpisodeTotals(remaining=remaining)
