"""An episode, and how it is shown to those who search for it."""

from datetime import datetime

from msgspec import Struct

from lored.model.caller import Provenance
from lored.model.memories import Memory, one_line, shorten
from lored.model.passages import EPISODE, wrap_as_memory
from lored.model.stores import DEVICE

# An episode lists at most this many files. One that changed more says little about any of them.
MOST_FILES = 100


class Revert(Struct, frozen=True, omit_defaults=True):
    """What a commit takes back, and why."""

    # The subjects of the commits that are taken back.
    attempts: tuple[str, ...]
    # Empty if the message gives none.
    reason: str = ""
    # Their ids. Empty if the message names none that is in the history, as after a rebase.
    commits: tuple[str, ...] = ()


class Episode(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    # `commit:` and a commit's id, or the transcript's path, `#`, and the id of the request's turn.
    source: str
    namespace: str
    scope: str
    branch: str | None = None
    began: datetime
    ended: datetime
    # The user's words and the agent's closing ones, or a commit's subject and the rest of its message.
    request: str
    outcome: str = ""
    # From the repository's root.
    files: tuple[str, ...] = ()
    unlisted_files: int = 0
    # The last command that checked the work and passed, if no file was changed and no check failed after it.
    check: str = ""
    # A commit's id. A session's episode has the abbreviation that git printed.
    commit: str = ""
    # These three are set for a session's episode.
    host: str | None = None
    session: str | None = None
    session_file: str | None = None
    # What links a commit to its revert, and to a commit that makes it again: its own subject without a pull request's
    # number, or the subjects of the commits that it reverts or reapplies.
    subjects: tuple[str, ...] = ()
    revert: Revert | None = None

    def spans(self, session_file: str, time: datetime) -> bool:
        """Whether a session's turn is part of this episode."""
        return session_file == self.session_file and self.began <= time <= self.ended

    def has_made(self, other: "Episode") -> bool:
        """Whether this is a session's episode, and the other is that of its commit."""
        return bool(self.session and self.commit and not other.session and other.commit.startswith(self.commit))


class Draft(Struct, frozen=True):
    """An episode on its way into the index."""

    episode: Episode
    # Who may see it. See `index/reaches.py`.
    reach: str
    # More text by which it is found, such as the turns between the request and the outcome. It is not stored.
    more_words: str = ""


def as_memory(episode: Episode, scope: str) -> Memory:
    files = ", ".join(episode.files) + (f" and {episode.unlisted_files} more" if episode.unlisted_files else "")
    if episode.session:
        parts = {"Request": episode.request, "Changed": files, "Passed": episode.check, "Commit": episode.commit}
        parts["Outcome"] = episode.outcome
    else:
        # A stranger's message stays on one line, so that it cannot pose as the next item of an answer.
        parts = {"Commit": episode.request, "Message": one_line(episode.outcome), "Changed": files}
    return wrap_as_memory(
        id=episode.id,
        store=DEVICE,
        namespace=episode.namespace,
        scope=scope,
        key=episode.source.rpartition("#")[2] if episode.session else episode.commit,
        kind=EPISODE,
        title=shorten(one_line(episode.request), 80),
        text="\n".join(f"{name}: {text}" for name, text in parts.items() if text),
        time=episode.ended,
        provenance=Provenance(
            kind="agent" if episode.session else "commit",
            host=episode.host,
            session=episode.session,
            branch=episode.branch,
            commit=episode.commit or None,
        ),
    )
