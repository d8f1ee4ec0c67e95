"""Where a session has got to, for the next one."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from lored.learning.attempts import attempt_in
from lored.model.activity.commands import read_line, tidied
from lored.model.activity.signatures import quotable
from lored.model.activity.steps import Step
from lored.model.lineage import WrittenIn
from lored.model.memories import one_line, shorten

# How long one is worth telling, and how long after its last turn a session counts as live.
KEPT = timedelta(days=14)
LIVE = timedelta(minutes=15)
_MOST_FILES = 200
_FILES_CHARACTERS = 160
_ASSENT = re.compile(
    r"(?i)(?:(?:yes|yeah|yep|no|ok(?:ay)?|sure|thanks?|you|please|go|on|ahead|continue|do|it|that|great|good|looks|"
    r"sounds|hello|hi|hey|bye|lgtm|proceed|again|try|keep|going)\b\W*)*\Z|/\w+\Z"
)


class Handoff(Struct, frozen=True, kw_only=True, omit_defaults=True):
    host: str
    session: str
    namespace: str
    scope: str
    written_in: WrittenIn | None = None
    branch: str | None = None
    root: str | None = None
    time: datetime
    first_request: str = ""
    request: str = ""
    # From the root, with when each was last changed. The latest is last.
    files: dict[str, datetime] = {}
    failure: str = ""
    closing: str = ""
    # Whether it may go to the user's other devices.
    shared: bool = False

    @property
    def text(self) -> str:
        lines = {
            "Began with": shorten(self.first_request, 120) * (self.first_request != self.request),
            "Request": self.request,
            "Changed": _listed(list(reversed(self.files))),
            "Last failure": self.failure,
            "Closing message": self.closing,
        }
        return "\n".join(f"{name}: {said}" for name, said in lines.items() if said)

    @property
    def is_worth_telling(self) -> bool:
        return bool(self.request or self.files or self.failure)


def asked(handoff: Handoff, prompt: str) -> Handoff:
    """ "Go on" leaves the request as it was."""
    if _ASSENT.match(request := shorten(one_line(prompt[:2_000]), 200)):
        return handoff
    return replace(handoff, first_request=handoff.first_request or request, request=request, closing="")


def answered(handoff: Handoff, reply: str) -> Handoff:
    """Of a long reply also the end, which says what is left to do."""
    said = one_line(reply)
    return replace(
        handoff, closing=said if len(said) <= 260 else f"{shorten(said, 130)} {said[-130:].partition(' ')[2]}"
    )


def worked(handoff: Handoff, steps: Sequence[Step], new: set[str]) -> Handoff:
    """`new` are the ids of the steps that it has not seen."""
    files = dict(handoff.files)
    for step in (
        its for its in steps if its.id in new and (its.result == "worked" or (its.command and its.result == "failed"))
    ):
        for path in (its for its in step.edits if not its.startswith(("/", "..", "~"))):
            files.pop(path, None)
            files[path] = step.time
    failures = (at for at in reversed(range(len(steps))) if steps[at].error and read_line(steps[at].command).goal)
    failure = handoff.failure if (at := next(failures, None)) is None else _told(steps[at], steps[at + 1 :])
    return replace(handoff, files=dict(list(files.items())[-_MOST_FILES:]), failure=failure)


def _told(failure: Step, later: Sequence[Step]) -> str:
    """One that the session got past is no news."""
    if any(its.result == "worked" and its.command and attempt_in(its, failure) for its in later):
        return ""
    error = shorten(quotable(failure.error), 120)
    return f"`{shorten(tidied(failure.command), 80)}`" + f' with "{error}"' * bool(error)


def _listed(files: list[str]) -> str:
    count = next((n for n in range(1, len(files)) if len(", ".join(files[: n + 1])) > _FILES_CHARACTERS), len(files))
    return ", ".join(files[:count]) + f" and {len(files) - count} more" * (count < len(files))
