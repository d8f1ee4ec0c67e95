"""Translating LoreKit's settings, from a repository's `.lorekit.json` or the user's `config.json`, into Lore's."""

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
# The ranges to which LoreKit clamps a value, instead of refusing it.
_CLAMPED = {"budgets.session_start": (200, MOST_CHARACTERS), "briefing.max_memories": (3, 200)}
_EVENTS = {
    "sessionstart": "session_start",
    "userpromptsubmit": "prompt",
    "posttoolusefailure": "failure",
    "posttooluse": "failure",
    "stop": "stop",
}


def translate_settings(document: Any) -> tuple[dict[str, Any], list[str]]:
    """Return a LoreKit document's settings under Lore's names, and the names of those that have no counterpart."""
    if not isinstance(document, dict):
        raise Invalid("it must hold one JSON object")
    given = {name: value for name, value in document.items() if value is not None}
    # `hooks.disabled` is applied last, so that it overrides any other setting for the same hook.
    names = sorted(given, key=lambda name: name.lower() == "hooks.disabled")
    translations = {name: _translate(name.strip().lower(), given[name]) for name in names}
    settings = {key: value for translation in translations.values() for key, value in translation.items()}
    return settings, [name for name in names if not translations[name] and given[name] not in ([], {})]


def _translate(name: str, value: Any) -> dict[str, Any]:
    """Return the settings of Lore that one setting of LoreKit amounts to."""
    if key := _RENAMED.get(name):
        if key in _CLAMPED and isinstance(value, int | float):
            lowest, highest = _CLAMPED[key]
            value = int(min(max(value, lowest), highest))
        return {key: value}
    if name == "hooks.disabled":
        events = (_EVENTS.get(str(hook).lower()) for hook in (value if isinstance(value, list) else [value]))
        return {f"hooks.{event}": "off" for event in events if event}
    if name == "hooks.instructions" and isinstance(value, dict):
        texts = ((_EVENTS.get(hook.lower()), text) for hook, text in value.items())
        return {f"instructions.{event}": text for event, text in texts if event and text}
    if name == "scope.defaults" and isinstance(value, dict):
        return {"defaults": {prefix: _translate_defaults(fields) for prefix, fields in value.items()}}
    return {}


def _translate_defaults(fields: Any) -> Any:
    """Translate one scope's defaults. For a memory that never expires, LoreKit's `ttl_days` is null and Lore's is 0."""
    never_expires = isinstance(fields, dict) and fields.get("ttl_days", 0) is None
    return fields | {"ttl_days": 0} if never_expires else fields
