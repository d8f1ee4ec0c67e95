"""What has come of a memory: whether a fix worked, and what agents and people said of it.

These are entries of their own, in the user's own stores, under the memory's record. So they change no revision and no
date, they can be about a team's memory without reaching that team, and a purge of the record takes them along.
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
# So many sessions in a row, and it is no longer shown.
_MOST_FAILURES = 3


class Outcome(Struct, frozen=True, omit_defaults=True):
    # The memory's store, as `store_named` gives it, and its text's digest: a revised memory starts afresh.
    store: str
    digest: int
    # A `Result`, or what a later version has.
    result: str
    note: str | None = None


class Outcomes(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Each session counts once."""

    worked: int = 0
    failed: int = 0
    helpful: int = 0
    wrong: int = 0
    failing: bool = False
    # The reason that came with the latest `wrong`.
    note: str | None = None
    # When, and at which commit, somebody last said that it still holds.
    confirmed: datetime | None = None
    confirmed_by: Provenance | None = None

    @property
    def weight(self) -> float:
        """From 0.5 to 1.5, so that outcomes order close matches and never outweigh relevance."""
        good, bad = self.worked + self.helpful, self.failed + self.wrong
        return 1 + (good - bad) / (2 * (good + bad + 2))


NO_OUTCOMES = Outcomes()


def store_named(store: str) -> str:
    """A memory can move from one of the user's own stores to the other."""
    return PERSONAL if store in OWN_STORES else store


def voter_of(origin: Provenance | None, time: datetime | None) -> tuple[object, ...]:
    """For a host that names no session, a day stands for one."""
    if origin is None or origin.kind == "person":
        return ("person",)
    return origin.host, origin.session or (time and time.date())


def outcomes_of(entries: Iterable[Entry], store: str, digest: int) -> Outcomes:
    votes: dict[tuple[object, ...], Outcome] = {}
    confirmed = None
    for entry in sorted((its for its in entries if its.type == OUTCOME), key=lambda its: (its.time, order(its))):
        outcome, voter = msgspec.convert(entry.body, Outcome), voter_of(entry.caller, entry.time)
        if (outcome.store, outcome.digest) != (store_named(store), digest):
            continue
        if outcome.result == "confirmed":
            confirmed = entry
            # Only a person's word overrules others'.
            votes = {
                who: its for who, its in votes.items() if its.result not in _BAD or voter not in (who, ("person",))
            }
        elif outcome.result in (*_BAD, "worked", "helpful"):
            votes.pop(voter, None)
            votes[voter] = outcome
    results = [its.result for its in votes.values()]
    in_a_row = len(results) >= _MOST_FAILURES and all(its in _BAD for its in results[-_MOST_FAILURES:])
    own = votes.get(("person",))
    return Outcomes(
        worked=results.count("worked"),
        failed=results.count("failed"),
        helpful=results.count("helpful"),
        wrong=results.count("wrong"),
        failing=in_a_row or (own is not None and own.result == "wrong"),
        note=next((its.note for its in reversed(votes.values()) if its.result == "wrong" and its.note), None),
        confirmed=confirmed.time if confirmed else None,
        confirmed_by=confirmed.caller if confirmed else None,
    )
