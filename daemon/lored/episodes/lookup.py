"""Finding episodes for `recall`, `read` and `purge`: by words, by a file, by a substring or by id."""

import itertools
import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from lored.callers.call import Call
from lored.episodes.episode import Episode, as_memory
from lored.episodes.index import EpisodeRow
from lored.episodes.matching import TERMS_FOR_SEARCH, best_for_search, query_for
from lored.episodes.service import Episodes
from lored.episodes.visibility import VisibleEpisodes
from lored.index.selection import Selection
from lored.index.terms import fold
from lored.model.memories import Memory
from lored.model.stores import DEVICE
from lored.recall.search import TermWeights

_ID = re.compile(rf"([0-9a-f]{{4,20}})(?:@{DEVICE})?")
# How long a search waits for a history that is being read, before it makes do with the newest commits.
_HISTORY_SECONDS = 5.0
# A search by words runs on the event loop, and so returns at most this many episodes.
_MOST_HITS = 200


class EpisodeHit(NamedTuple):
    episode: Episode
    memory: Memory
    remarks: list[str]
    terms: list[str]
    # The score relative to the best episode's, from 0 to 1.
    share: float = 1.0


class EpisodeHits(NamedTuple):
    hits: list[EpisodeHit] = []
    weights: TermWeights = TermWeights({}, {}, 0)


async def by_words(call: Call, selection: Selection, text: str, limit: int) -> EpisodeHits:
    def search(visible: VisibleEpisodes) -> EpisodeHits:
        query = query_for(visible, text, TERMS_FOR_SEARCH)
        during = [_period(selection)] if selection.since or selection.until else []
        matches = best_for_search(visible, query, min(limit, _MOST_HITS), during)
        hits = [_hit(call, visible, match.episode, match.terms, match.score / matches[0].score) for match in matches]
        return EpisodeHits(hits, query.terms)

    return (await caught_up(call)).look(call.caller, selection.scopes, search) or EpisodeHits()


async def newest(
    call: Call, selection: Selection, limit: int, *, path: str | None = None, containing: str = ""
) -> list[EpisodeHit]:
    """The newest episodes: of all, or of those that changed a file or folder, or that contain a text."""
    start, end = _period(selection)

    def search(visible: VisibleEpisodes) -> list[EpisodeHit]:
        index, groups = visible.index, visible.numbers()
        rows: Iterable[EpisodeRow] = (
            index.changing(groups, path) if path and path != "." else index.newest_first(groups)
        )
        in_period = (row for row in rows if start <= row.time <= end)
        matches = (
            (row, episode)
            for row, episode in visible.read(in_period)
            if fold(containing) in fold(f"{episode.commit}\n{as_memory(episode, episode.scope).text}")
        )
        hits: list[EpisodeHit] = []
        for row, episode in matches:
            # A session's episode ends after its commit, and stands for it.
            if not any(hit.episode.has_made(episode) for hit in hits[-20:]):
                hits.append(_hit(call, visible, episode, row.terms))
            if len(hits) == limit:
                break
        return hits

    return await (await caught_up(call)).scan(call.caller, selection.scopes, search) or []


def at_address(call: Call, address: str) -> EpisodeHit | None:
    def search(visible: VisibleEpisodes) -> EpisodeHit | None:
        rows = visible.index.with_id_starting(visible.numbers(), id_[1]) if id_ else ()
        matches = list(itertools.islice(visible.read(rows), 2))
        return _hit(call, visible, matches[0][1], "") if len(matches) == 1 else None

    id_ = _ID.fullmatch(address.strip().lower())
    episodes = call.service(Episodes)
    episodes.notice(call.caller.place, call.workdir, call.config)
    return episodes.look(call.caller, None, search) if id_ else None


async def caught_up(call: Call) -> Episodes:
    """The service, once it has read the caller's history or a few seconds have passed."""
    episodes = call.service(Episodes)
    episodes.notice(call.caller.place, call.workdir, call.config)
    await episodes.wait_for_commits(call.caller.place, _HISTORY_SECONDS)
    return episodes


def _period(selection: Selection) -> tuple[float, float]:
    return selection.since or 0.0, selection.until or math.inf


def _hit(call: Call, visible: VisibleEpisodes, episode: Episode, terms: str, share: float = 1.0) -> EpisodeHit:
    remarks = []
    if revert := visible.revert_of(episode):
        remarks.append(f"reverted by {revert.commit[:7]}")
    if episode.revert and any(visible.stands(episode, attempt) for attempt in episode.revert.attempts):
        remarks.append("dead end")
    memory = as_memory(episode, call.places.aliases.current(episode.scope))
    return EpisodeHit(episode, memory, remarks, terms.split(), share)
