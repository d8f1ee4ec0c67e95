"""Making an episode of a commit. Its message is a stranger's text, and is screened before anything is taken from it."""

import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from lored.episodes.episode import MOST_FILES, Draft, Episode, Revert
from lored.model.caller import OWN_NAMESPACE
from lored.model.entries import derive_id
from lored.model.memories import one_line, shorten
from lored.model.passages import EPISODE
from lored.model.screen import sanitize
from lored.model.stores import DEVICE

# Far more is screened than is kept, since a secret that the cut divides might not be recognised.
_SCREENED_CHARACTERS = 20_000
_SUBJECT_CHARACTERS = 200
_BODY_CHARACTERS = 1_500
# The last second of the year 9999. A commit can claim any date.
_LAST_SECOND = 253_402_214_399
# A line such as `Signed-off-by: …` or `Change-Id: I1a2b`, which names a person or a tool and not the work.
_TRAILER = re.compile(r"^[ \t]*(?:[a-z-]+-by: .*|[a-z]+(?:-[a-z]+)+: (?:\S+|.*@.*))$\n?", re.MULTILINE | re.IGNORECASE)
# What `git revert` and GitHub put into a revert's message.
_REVERTS_COMMIT = re.compile(
    r"This reverts commit\s+([0-9a-f]{7,64})\b(?:,\s+reversing\s+changes\s+made\s+to\s+[0-9a-f]+)?\.?"
)
_REVERTS_PULL_REQUEST = re.compile(r"^Reverts \S*#\d+$", re.MULTILINE)
# A subject that starts with such a word, perhaps after a ticket's number, wraps the subject of an earlier commit.
# "Revert to X" does not, since X is what stays, and "Revert X when Y" describes a feature. The closing quotation mark
# is missing if the subject was cut short.
_WRAPPED = re.compile(
    r"""(?:\[[^\]]*\]\ ?|[A-Z]+-\d+:?\ )?
    (?:(?P<undo>revert(?:s|ed|ing)?)|re-?apply|re-?land)(?:\([^)]*\))?!?(?::\ ?|,?\ |$)
    (?:"(?P<quoted>.*?)(?:"(?P<after>[^"]*))?|(?!to\ |back\ to\ |.*\ (?:when|if)\ )(?P<plain>.*))""",
    re.IGNORECASE | re.VERBOSE,
)
_QUOTED_REVERT = re.compile(r'^[ \t*]*Revert ".*"', re.MULTILINE)
_PULL_REQUEST_NUMBER = re.compile(r"\s*\(#\d+\)")
_PULL_REQUEST_MERGE = "Merge pull request "
# How often a revert of a revert is followed back.
_MOST_DEPTH = 6


class Commit(NamedTuple):
    id: str
    seconds: int
    message: str
    files: list[str]


class _Change(NamedTuple):
    """A piece of work that a commit makes or takes back."""

    subject: str
    is_taken_back: bool
    # The commit that first made it, if that is known, and the rest of that commit's message.
    commit: str | None = None
    body: str = ""


# Finds the commits that a commit reverts.
RevertedBy = Callable[[Commit], list[Commit]]


def reverted_ids(commit: Commit) -> list[str]:
    return _REVERTS_COMMIT.findall(commit.message[:_SCREENED_CHARACTERS])[:10]


def episode_of(commit: Commit, reverted_by: RevertedBy, scope: str, branch: str | None) -> Draft:
    subject, body = _parts(commit.message)
    changes = _changes(commit, subject, body, reverted_by, _MOST_DEPTH)
    revert = None
    if undone := [change for change in changes if change.is_taken_back]:
        attempts = tuple(dict.fromkeys(change.subject for change in undone))
        revert = Revert(attempts, _reason(subject, body), tuple(change.commit for change in undone if change.commit))
    time = datetime.fromtimestamp(min(max(commit.seconds, 0), _LAST_SECOND), UTC)
    files = [path for path in commit.files[:MOST_FILES] if _is_printable(path)]
    episode = Episode(
        id=f"{derive_id(EPISODE, commit.id, digits=20)}@{DEVICE}",
        source=f"commit:{commit.id}",
        namespace=OWN_NAMESPACE,
        scope=scope,
        branch=branch,
        began=time,
        ended=time,
        request=subject,
        outcome=body,
        files=tuple(files),
        unlisted_files=len(commit.files) - len(files),
        commit=commit.id,
        subjects=tuple(change.subject for change in changes),
        revert=revert,
    )
    originals = (f"{change.subject}\n{change.body}" for change in changes if change.commit not in (None, commit.id))
    return Draft(episode, "", "\n".join([commit.id[:7], *originals])[: 2 * _BODY_CHARACTERS])


def _changes(commit: Commit, subject: str, body: str, reverted_by: RevertedBy, depth: int) -> list[_Change]:
    changes = [
        change._replace(is_taken_back=not change.is_taken_back)
        for original in (reverted_by(commit) if depth else ())
        for change in _changes(original, *_parts(original.message), reverted_by, depth - 1)
    ]
    if changes or (not commit.files and subject.startswith("Merge ")):
        return changes
    inner, is_taken_back = _unwrapped(subject)
    is_first_made_here = inner == _PULL_REQUEST_NUMBER.sub("", subject).strip()
    return [_Change(inner, is_taken_back, commit.id if is_first_made_here else None, body)]


@functools.lru_cache(maxsize=10_000)
def _is_printable(path: str) -> bool:
    return sanitize(path) == path == one_line(path) and "\N{REPLACEMENT CHARACTER}" not in path


def _parts(message: str) -> tuple[str, str]:
    """A message's subject and body, screened and shortened."""
    text = sanitize(message[:_SCREENED_CHARACTERS], markdown=True)
    subject, _, body = text.partition("\n")
    if subject.startswith(_PULL_REQUEST_MERGE) and body.strip():
        # The pull request's title follows.
        subject, _, body = body.strip().partition("\n")
    body = _TRAILER.sub("", body).strip()
    return shorten(one_line(subject), _SUBJECT_CHARACTERS), shorten(body, _BODY_CHARACTERS)


def _unwrapped(subject: str) -> tuple[str, bool]:
    """The subject inside any `Revert "…"` and `Reapply "…"`, and whether these together take it back."""
    is_undoing = False
    while (match := _WRAPPED.fullmatch(subject)) and (inner := match["quoted"] or match["plain"]):
        subject = inner
        is_undoing ^= bool(match["undo"])
    return _PULL_REQUEST_NUMBER.sub("", subject).strip(), is_undoing


def _reason(subject: str, body: str) -> str:
    """What a revert's author has written, without what the tools did."""
    match = _WRAPPED.fullmatch(subject)
    own_words = (match["after"] or "") if match and match["quoted"] else subject
    for pattern in (_REVERTS_COMMIT, _REVERTS_PULL_REQUEST, _QUOTED_REVERT):
        body = pattern.sub("", body)
    parts = (one_line(part).strip(" ,:;-") for part in (_PULL_REQUEST_NUMBER.sub("", own_words), body))
    return ". ".join(filter(None, parts))
