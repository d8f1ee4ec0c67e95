"""When a change that sessions keep making is a trap."""

import itertools
from collections.abc import Mapping, Sequence

from lored.learning.evidence import Sighting

_LEAST_SESSIONS = 2
# A trap is judged by this many of the latest sessions that ran its failing form.
_LATEST_SESSIONS = 6
_FAILURES_PER_SUCCESS = 2
# Every session pays for a warning. So two sessions must have fallen into a trap within this many, or several in all.
_NEAR_SESSIONS = 10
_SEVERAL_SESSIONS = 4


def holds(sightings: Sequence[Sighting], worked: Mapping[str, float]) -> bool:
    """Whether the failing form fails as a rule. `worked` is when it last worked, in each session in which it did."""
    failed = {sighting.session: sighting.time for sighting in sightings}
    events = [(time, False) for session, time in failed.items() if time > worked.get(session, 0)]
    events += [(time, True) for session, time in worked.items() if time >= failed.get(session, 0)]
    latest = [has_worked for _, has_worked in sorted(events)[-_LATEST_SESSIONS:]]
    failures, successes = latest.count(False), latest.count(True)
    if failures < max(_LEAST_SESSIONS, _FAILURES_PER_SUCCESS * successes):
        return False
    return not latest[-1] and any(sighting.is_firm for sighting in sightings)


def is_common(sightings: Sequence[Sighting], sessions: Sequence[str]) -> bool:
    """Whether a failure is frequent enough to be told beforehand. `sessions` are the project's, oldest first."""
    failed = {sighting.session for sighting in sightings}
    places = [place for place, session in enumerate(sessions) if session in failed]
    is_near = any(later - earlier < _NEAR_SESSIONS for earlier, later in itertools.pairwise(places))
    return is_near or len(failed) >= _SEVERAL_SESSIONS
