"""What happens in a session, in terms that hold for every host."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

from msgspec import Struct

Happening = Literal["session_start", "subagent", "prompt", "lore_call", "failure", "stop"]


class Event(Struct, frozen=True, kw_only=True):
    kind: Happening
    session: str | None = None
    subagent: str | None = None
    cwd: str | None = None
    transcript: str | None = None
    # At session start: the model has lost what it was told before, through compaction or clearing.
    forgotten: bool = False
    # The prompt, or the error.
    text: str = ""
    # What failed: a command line, or a tool's name.
    command: str = ""
    # The file that a tool failed on, which its error may not name.
    file: str | None = None
    # The id of a call to one of Lore's tools.
    call: str | None = None
    # At a stop: the turn is already one that a hook asked for.
    continued: bool = False


class Host(Protocol):
    name: str

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        """The event that a hook's payload describes, or None if Lore has no use for it."""

    def render(self, event: Event, text: str) -> bytes:
        """What the hook must print for `text` to reach the model."""

    def is_calling(self, environment: Mapping[str, str]) -> bool:
        """Whether a shim with this environment was started by one of this host's agents."""

    def session_in(self, environment: Mapping[str, str]) -> str | None: ...

    def call_in(self, meta: Mapping[str, Any]) -> str | None:
        """The id by which hooks know an MCP call, from the call's `_meta`."""


def text_in(fields: object, name: str) -> str | None:
    """A payload's field if it is a text. Hosts change their payloads between versions."""
    value = fields.get(name) if isinstance(fields, Mapping) else None
    return value if isinstance(value, str) and value else None
