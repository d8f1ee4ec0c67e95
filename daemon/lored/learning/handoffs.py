"""Where a session has got to, for the next one."""

import re
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from lored.learning.steps import Step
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
    # The last request that led to an edit. A later one that led to none was a chore or a question.
    work: str = ""
    # From the root, with when each was last changed. The latest is last.
    files: dict[str, datetime] = {}
    failure: str = ""
    closing: str = ""
    # Whether it may go to the user's other devices.
    shared: bool = False

    @property
    def text(self) -> str:
        request = self.work or self.request
        lines = {
            "Began with": shorten(self.first_request, 120) if self.first_request != request else "",
            "Request": request,
            "Asked last": shorten(self.request, 120) if self.request != request and not self.closing else "",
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


def edited(handoff: Handoff, step: Step) -> Handoff:
    """Note the repository's files that a step has changed."""
    has_run = step.result in ("worked", "unclear") or (step.result == "failed" and bool(step.runs))
    paths = [path for path in step.edits if has_run and not path.startswith(("/", "..", "~"))]
    if not paths:
        return handoff
    files = {path: time for path, time in handoff.files.items() if path not in paths} | dict.fromkeys(paths, step.time)
    return replace(handoff, files=dict(list(files.items())[-_MOST_FILES:]), work=handoff.request)


def _listed(files: list[str]) -> str:
    count = next((n for n in range(1, len(files)) if len(", ".join(files[: n + 1])) > _FILES_CHARACTERS), len(files))
    return ", ".join(files[:count]) + (f" and {len(files) - count} more" if count < len(files) else "")
