"""How a memory of the user's own relates to a team's memory with the same key.

Promoting a memory *hands it over*. The original gets a mark that names an entry of the team's copy, and is not served
wherever that entry is in effect. So a device without the team's store, or a proposal that waits, leaves it in use.
If the team purges that entry, the original is withheld until the user decides what becomes of it.
"""

import re

import msgspec
from msgspec.structs import replace

from lored.model.entries import derive_id
from lored.model.lifecycles import ACTIVE, ARCHIVED
from lored.model.memories import Memory

# What a person wants in their own briefing. It stays with them when they share the memory.
PIN_FIELDS = ("pinned", "priority", "pinned_for")
# The details that a team's copy goes without. The others refer to memories and sessions that the team does not have.
OWN_DETAILS = dict.fromkeys(("automatic", "merged", "dismissed", "supersedes", *PIN_FIELDS))
# Two versions that differ only in these, or in their tags, say the same.
_NOT_COMPARED = dict.fromkeys((*OWN_DETAILS, "cues", "extra", "read_only", "review_by", "evidence", "links"))

_THE_USER = r"(?:(?:the|this|our) )?(?:user|developer|dev|human)"
_ADVERBS = r"(?: (?:\w+ly|also|always|never|often|still|now|would|does not|doesn[’']t|did not|didn[’']t))*"
_TASTES = r"(?:prefer(?:s|red)?|(?:dis)?likes?|loves?|hates?|favou?rs?|appreciates?|enjoys?)"
_ABOUT_THE_USER = re.compile(
    # Anywhere in the text, a taste of the user's. A product has users too, but those come in the plural or after "a".
    rf"\b(?<!\ba )(?<!\beach )(?<!\bif )(?<!\bif the ){_THE_USER}{_ADVERBS} {_TASTES}\b"
    # At the start of a sentence, also what they want, who they are and how they work.
    rf"|(?:^|[.!?:;] )[\W\d]*(?:{_THE_USER}{_ADVERBS} (?:wants?|expects?|ask(?:s|ed)|said|says|insists?|works?|uses?"
    r"|speaks|lives|knows|finds|is (?:an?|new|not|on|based|learning|(?:un)?familiar|experienced|colou?r.?blind)"
    r"|has (?:an?|no|little|\d+))\b"
    rf"|{_THE_USER}(?:[’']s)? (?:\w+ )?preferences?(?::| is| are)"
    rf"|{_THE_USER}[’']s (?:name|role|job|background|time ?zone) is"
    rf"|(?:prefers|likes|dislikes|i{_ADVERBS} {_TASTES})\b)",
    re.IGNORECASE | re.MULTILINE,
)


def is_about_the_user(text: str, login: str | None) -> bool:
    """Whether an agent's note seems to describe the person that it works for. A wrong yes only keeps it personal."""
    if login:
        text = re.sub(rf"(?i)(?<![\w./@-]){re.escape(login)}(?![\w./@-])", "the user", text)
    return _ABOUT_THE_USER.search(text) is not None


def _parts_of(memory: Memory) -> dict[str, object]:
    """What a memory tells an agent, and when, by the names that a person knows."""
    parts: dict[str, object] = {name: getattr(memory, name) for name in ("text", "kind", "paths", "audience", "status")}
    details = memory.details.with_fields(_NOT_COMPARED).non_default_fields
    return parts | {"title": memory.own_title} | {name.replace("_", " "): value for name, value in details.items()}


def version_of(memory: Memory) -> str:
    return derive_id(msgspec.json.encode(_parts_of(memory), order="sorted").decode(), digits=12)


def differing_parts(own: Memory, team: Memory) -> list[str]:
    ours, theirs = _parts_of(own), _parts_of(team)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def dismissal_of(own: Memory, team: Memory) -> str:
    """What `Details.dismissed` holds once the user has chosen to keep their own version beside this one of a team's."""
    return f"difference-{derive_id(version_of(own), version_of(team), digits=12)}"


def differs(own: Memory, team: Memory) -> bool:
    """Whether the user is served another version than the team is, and has not said that they mean to be."""
    if own.status != ACTIVE or own.details.handoff or version_of(own) == version_of(team):
        return False
    return dismissal_of(own, team) not in own.details.dismissed


def as_handed_over(own: Memory, team: Memory) -> Memory:
    return replace(
        own, status=ARCHIVED, reason=f"It was handed over to {team.store}.", successor=team.id, shared_as=team.id
    )


def as_purged_by_team(own: Memory, store: str) -> Memory:
    return replace(own, status=ARCHIVED, reason=f"Its copy was purged from {store}.", purged_from=store)


def as_served_to_author(team: Memory, own: Memory) -> Memory:
    """Return a team's memory as the user who handed it over is served it: with their pin, if they had one."""
    team = replace(team, promoted_by_you=True)
    if not own.details.pinned:
        return team
    pin = {name: own.details.non_default_fields.get(name) for name in PIN_FIELDS}
    return replace(team, details=team.details.with_fields(pin))
