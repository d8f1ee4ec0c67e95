"""Making an episode of a commit. Its message is a stranger's text, and is screened before anything is taken from it."""

import functools
import re
from collections.abc import Mapping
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
# A line such as `Signed-off-by: …`. These name people and tools, and say nothing of the work.
_TRAILER = re.compile(r"^[ \t]*[A-Za-z]+(?:-[A-Za-z]+)+: .*\n?", re.MULTILINE)
# What `git revert` and GitHub put into a revert's message.
_REVERTS_COMMIT = re.compile(
    r"This reverts commit\s+([0-9a-f]{7,64})\b(?:,\s+reversing\s+changes\s+made\s+to\s+[0-9a-f]+)?\.?"
)
_REVERTS_PULL_REQUEST = re.compile(r"^Reverts \S*#\d+$", re.MULTILINE)
# A subject that starts with such a word, perhaps after a ticket's number, wraps the subject of an earlier commit.
# "Revert to X" does not, since X is what stays. The closing quotation mark is missing if the subject was cut short.
_WRAPPED = re.compile(
    r"""(?:\[[^\]]*\]\ ?|[A-Z]+-\d+:?\ )?
    (?:(?P<undo>revert(?:s|ed|ing)?)|re-?apply|re-?land)(?:\([^)]*\))?!?(?::\ ?|,?\ |$)
    (?:"(?P<quoted>.*?)(?:"(?P<after>[^"]*))?|(?!to\ |back\ to\ )(?P<plain>.*))""",
    re.IGNORECASE | re.VERBOSE,
)
_QUOTED_REVERT = re.compile(r'^[ \t*]*Revert ".*"', re.MULTILINE)
_PULL_REQUEST_NUMBER = re.compile(r"\s*\(#\d+\)")
_MERGE = "Merge pull request "


class Commit(NamedTuple):
    id: str
    seconds: int
    message: str
    files: list[str]


def reverted_ids(commit: Commit) -> list[str]:
    return _REVERTS_COMMIT.findall(commit.message[:_SCREENED_CHARACTERS])[:10]


def episode_of(commit: Commit, originals: Mapping[str, Commit], scope: str, branch: str | None) -> Draft:
    """`originals` has those of the `reverted_ids` that name a commit of this history, and may have others."""
    subject, body = _parts(commit.message)
    reverted = [originals[id_] for id_ in reverted_ids(commit) if id_ in originals]
    attempt, is_undoing = _unwrapped(subject)
    background = commit.id[:7]
    if reverted and attempt:
        original_subject, original_body = _parts(reverted[0].message)
        attempt, was_undoing = _unwrapped(original_subject)
        is_undoing = not was_undoing
        background += f"\n{attempt}\n{original_body}"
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
        topic=derive_id(attempt.casefold(), digits=12),
        revert=Revert(attempt, _reason(subject, body), tuple(reverted_ids(commit))) if is_undoing else None,
    )
    return Draft(episode, "", background)


@functools.lru_cache(maxsize=10_000)
def _is_printable(path: str) -> bool:
    return sanitize(path) == path == one_line(path)


def _parts(message: str) -> tuple[str, str]:
    """A message's subject and body, screened and shortened."""
    text = sanitize(message[:_SCREENED_CHARACTERS], markdown=True)
    subject, _, body = text.partition("\n")
    if subject.startswith(_MERGE) and body.strip():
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
