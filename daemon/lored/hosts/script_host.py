"""What the hosts have in common whose payloads come from a script of Lore's own, which runs in the host's process."""

from collections.abc import Mapping
from typing import Any

import msgspec

from lored.hosts.common import CommonHost
from lored.hosts.events import CallOrigin, Event, text_in


class ScriptHost(CommonHost):
    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        event = super().parse(payload)
        # At a compaction the script cannot add to the model's context, so Lore answers at the next event instead.
        return event and msgspec.structs.replace(event, answerable=not event.forgotten)

    def origin_of_call(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> CallOrigin | None:
        # The host does not tell an MCP server the session, so the script adds it to the call's arguments.
        origin = arguments.pop("_origin", None)
        return CallOrigin(text_in(origin, "session_id"), text_in(origin, "agent_id")) if origin else None
