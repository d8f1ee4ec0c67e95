"""Feedback on a memory: whether a fix worked, and what agents and people said of it.

Each outcome is an entry of its own, in the user's own stores, under the memory's record. So it changes none of the
memory's revisions or dates, it can be about a team's memory without reaching that team, and a purge of the record
removes it too.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from lored.model.caller import Provenance
from lored.model.entries import Entry, order
from lored.model.stores import OWN_STORES, PERSONAL

OUTCOME = "outcome"
Result = Literal["worked", "failed", "helpful", "wrong", "confirmed"]
_BAD = ("failed", "wrong")
# A memory is no longer shown once this many sessions in a row have called it failed or wrong.
_MOST_FAILURES = 3
# All votes by a person count as those of one voter.
_PERSON = ("person",)


class Outcome(Struct, frozen=True, omit_defaults=True):
    # Which memory this is about: its store, and the digest of its text, so that a revised memory starts afresh.
    store: str
    digest: int
    # A `Result`, or a value that a later version has added.
    result: str
    note: str | None = None


class Outcomes(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Each session counts once."""

    # How many sessions gave each result as their latest vote on the memory.
    worked: int = 0
    failed: int = 0
    helpful: int = 0
    wrong: int = 0
    failing: bool = False
    # The reason that came with the latest `wrong`.
    note: str | None = None
    # When, and at which commit, somebody last confirmed that the memory is still true.
    confirmed: datetime | None = None
    confirmed_by: Provenance | None = None

    @property
    def weight(self) -> float:
        """A ranking factor from 0.5 to 1.5, so that feedback orders close matches but never outweighs relevance."""
        good = self.worked + self.helpful
        bad = self.failed + self.wrong
        return 1 + (good - bad) / (2 * (good + bad + 2))


NO_OUTCOMES = Outcomes()


def store_for_outcome(store: str) -> str:
    """Return the store name for an outcome. `device` counts as `personal`, since memories move between the two."""
    return PERSONAL if store in OWN_STORES else store


def _voter_of(entry: Entry) -> tuple[object, ...]:
    """Identify whose vote an entry is: the person's, or a session's. Without a session id, the day is used."""
    if entry.caller is None or entry.caller.kind == "person":
        return _PERSON
    return entry.caller.host, entry.caller.session or (entry.time and entry.time.date())


def outcomes_of(entries: Iterable[Entry], store: str, digest: int) -> Outcomes:
    """Add up the feedback on the version of a memory that has this digest."""
    # Each voter's latest vote, oldest first.
    votes: dict[tuple[object, ...], Outcome] = {}
    confirmation = None
    outcome_entries = (entry for entry in entries if entry.type == OUTCOME)
    for entry in sorted(outcome_entries, key=lambda entry: (entry.time, order(entry))):
        outcome = msgspec.convert(entry.body, Outcome)
        if (outcome.store, outcome.digest) != (store_for_outcome(store), digest):
            continue
        voter = _voter_of(entry)
        if outcome.result == "confirmed":
            confirmation = entry
            # A person's confirmation cancels every bad vote. An agent's cancels only its own session's.
            votes = {who: vote for who, vote in votes.items() if vote.result not in _BAD or voter not in (who, _PERSON)}
        elif outcome.result in (*_BAD, "worked", "helpful"):
            votes.pop(voter, None)
            votes[voter] = outcome
    results = [vote.result for vote in votes.values()]
    keeps_failing = len(results) >= _MOST_FAILURES and set(results[-_MOST_FAILURES:]).issubset(_BAD)
    return Outcomes(
        worked=results.count("worked"),
        failed=results.count("failed"),
        helpful=results.count("helpful"),
        wrong=results.count("wrong"),
        failing=keeps_failing or (_PERSON in votes and votes[_PERSON].result == "wrong"),
        note=next((vote.note for vote in reversed(votes.values()) if vote.result == "wrong" and vote.note), None),
        confirmed=confirmation.time if confirmation else None,
        confirmed_by=confirmation.caller if confirmation else None,
    )
