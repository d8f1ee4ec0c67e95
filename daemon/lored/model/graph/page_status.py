"""Reducing the wording of a status, such as "Accepted, then superseded in 2023", to one of the known statuses."""

import re

from lored.model.standing import IN_FORCE, PARTLY_SUPERSEDED, STATE_BY_STATUS, UNDECIDED

PARTLY = r"(?:partly|partially|in part)"
_STATUSES = "|".join(sorted([*IN_FORCE, *UNDECIDED, *STATE_BY_STATUS], key=len, reverse=True))
# A status counts where it starts a clause, perhaps after a date or a symbol. "Replaces the rejected plan" has none.
_STATUS = re.compile(
    r"(?:^|[,;.(→>]|\band\b|\bstatus\W{0,2}:)[\W\d_]{0,30}(?:this (?:adr|decision|record) (?:is|was|has been) )?"
    rf"(?P<then>(?:now|later|then|since) )?(?P<before>{PARTLY} )?(?P<status>{_STATUSES})\b"
    rf"(?P<after> {PARTLY}| \({PARTLY}\))?"
)
# What follows a word that is used as a status. In "deprecated APIs stay" or "replaced the cron job", it is not one.
_AFTER_A_STATUS = re.compile(r"[ *_]*(?:$|[\W\d](?<![ *`])|(?:by|on|in|as|at|since|after|with|for|because|due|and)\b)")
# A form's choices, as in `proposed | accepted | rejected` or "pending, paid or rejected".
_CHOICES = re.compile(
    rf"\W*(?:one of\b|\w+(?:\W{{0,2}}, \W{{0,2}}\w+)*\W{{0,3}} or |(?:\W*(?:{_STATUSES})[* ]*[|/]){{2}})"
)
_BOLD = re.compile(r"\*\*([^*]+)\*\*")
# What is struck out, a box that is not ticked, and a form's field that is empty or says "none".
_NOT_SAID = re.compile(
    r"~~.*?~~|\[ \].*|\b\w+ by[*_]{0,2}:[*_ ]{0,5}(?:(?:none|n/a|nothing|[-–—])[*_. ]{0,5}$|\Z)",
    re.IGNORECASE | re.MULTILINE,
)
# The rest of a clause such as "supersedes ADR 3, now deprecated" is about the other record.
_ABOUT_ANOTHER = re.compile(r"\b(?:supersedes|replaces|obsoletes|amends)\b(?:(?!\band\b|[;)]|\. ).)*")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def as_said(wording: str) -> str:
    """Remove the parts of a status that do not apply. What remains keeps its lines."""
    return _NOT_SAID.sub("", wording)


def status_in(wording: str) -> str:
    """Return the status of a wording without links, or "". People append to a status, so the last line counts."""
    lines = wording.lower().replace("superced", "supersed").split("\n")
    said: list[tuple[str, str]] = []
    for line in lines:
        if status := _status_of_line(line, is_first=not said):
            said.append((line, status))
    # A log with a date on each line may have the newest first.
    if all(_DAY.search(line) for line, _ in said):
        said.sort(key=lambda pair: _DAY.findall(pair[0])[0])
    return said[-1][1] if said else ""


def starts_with_status(text: str) -> bool:
    return _STATUS.match(text.lower()) is not None


def _status_of_line(line: str, *, is_first: bool) -> str:
    if _CHOICES.match(line):
        chosen = _BOLD.findall(line)
        line = chosen[0] if len(chosen) == 1 else ""
    line = _ABOUT_ANOTHER.sub("", line).replace("[x]", "")
    found = ""
    for match in _STATUS.finditer(line):
        opens_wording = is_first and match.start() == 0
        if not (opens_wording or _AFTER_A_STATUS.match(line, match.end())):
            continue
        status = match["status"]
        if (match["before"] or match["after"]) and status in STATE_BY_STATUS:
            status = PARTLY_SUPERSEDED
        # "Superseded by ADR 5, accepted in May" does not go back to being accepted.
        if match["then"] or _stage_of(status) >= _stage_of(found):
            found = status
    return found


def _stage_of(status: str) -> int:
    """Number the stages of a document's life: not decided, in force, and ended."""
    if not status or status in UNDECIDED:
        return 0
    return 1 if status in IN_FORCE else 2
