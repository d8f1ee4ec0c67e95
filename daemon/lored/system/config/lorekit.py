"""LoreKit's settings, in a repository's `.lorekit.json` or the user's `config.json`, under Lore's names."""

from collections.abc import Iterator
from typing import Any

from lored.model.errors import Invalid
from lored.system.config.settings import MOST_CHARACTERS

_RENAMED = {
    "mode": "mode",
    "deny": "deny",
    "tags.default": "tags",
    "ttl.default": "ttl_days",
    "hooks.stop": "hooks.stop",
    "hooks.userprompt": "hooks.prompt",
    "hooks.sessionstart": "briefing.shape",
    "hooks.sessionstart.maxchars": "budgets.session_start",
    "hooks.sessionstart.maxlessons": "briefing.max_memories",
    "hooks.sessionstart.loopcap": "briefing.per_loop",
    "hooks.sessionstart.branchhint": "briefing.branch_hint",
    "dedupe.threshold": "review.similarity",
}
# LoreKit takes the nearest value that it can.
_CLAMPED = {"budgets.session_start": (200, MOST_CHARACTERS), "briefing.max_memories": (3, 200)}
_EVENTS = {
    "sessionstart": "session_start",
    "userpromptsubmit": "prompt",
    "posttoolusefailure": "failure",
    "posttooluse": "failure",
    "stop": "stop",
}


def translated(document: Any) -> tuple[dict[str, Any], list[str]]:
    """The settings, and the names of those that have no counterpart."""
    if not isinstance(document, dict):
        raise Invalid("it must hold one JSON object")
    given = {name: value for name, value in document.items() if value is not None}
    # What is disabled stays so, whatever another setting says.
    names = sorted(given, key=lambda name: name.lower() == "hooks.disabled")
    found = {name: dict(_settings(name.strip().lower(), given[name])) for name in names}
    settings = {key: value for its in found.values() for key, value in its.items()}
    return settings, [name for name, its in found.items() if not its and given[name] not in ([], {})]


def _settings(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if key := _RENAMED.get(name):
        if key in _CLAMPED and isinstance(value, int | float):
            value = int(min(max(value, _CLAMPED[key][0]), _CLAMPED[key][1]))
        yield key, value
    elif name == "hooks.disabled":
        events = (_EVENTS.get(str(its).lower()) for its in (value if isinstance(value, list) else [value]))
        yield from ((f"hooks.{event}", "off") for event in events if event)
    elif name == "hooks.instructions" and isinstance(value, dict):
        texts = ((_EVENTS.get(event.lower()), text) for event, text in value.items())
        yield from ((f"instructions.{event}", text) for event, text in texts if event and text)
    elif name == "scope.defaults" and isinstance(value, dict):
        # Null is for ever.
        yield (
            "defaults",
            {
                prefix: {field: 0 if (field, its) == ("ttl_days", None) else its for field, its in fields.items()}
                if isinstance(fields, dict)
                else fields
                for prefix, fields in value.items()
            },
        )
