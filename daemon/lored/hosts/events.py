"""The hook events that all hosts share, and the base class that translates a host's payloads into them."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from lored.hosts.history.turns import HostHistory
from lored.hosts.user_words import typed_by_user
from lored.model.entries import derive_id

# A `notification` reaches the prompt hook but has none of the user's words, like a message from another agent.
# A `pending_call` is a call that is about to be made, and of which Lore only decides whether to stop it.
EventKind = Literal[
    "session_start", "subagent", "prompt", "notification", "lore_call", "file", "success", "failure", "saved", "stop",
    "session_end", "pending_call",
]  # fmt: skip
# How a session started. The transcript of a resumed or forked session may already hold turns.
StartKind = Literal["afresh", "resumed"]
# The tag that opens the reason for which Lore stops a call.
REFUSAL = "<lore-refusal>"


class ToolCall(NamedTuple):
    """A call of a tool that can change something: the shell, or an editor of files."""

    folder: str
    # The shell's command line, or else the files that are edited.
    line: str = ""
    edited: tuple[str, ...] = ()


class Event(Struct, frozen=True, kw_only=True):
    kind: EventKind
    session: str | None = None
    subagent: str | None = None
    cwd: str | None = None
    transcript: str | None = None
    # False if the host ignores this hook's output. Lore then sends its answer at the next event.
    answerable: bool = True
    # At session start: whether the model's context was compacted or cleared, which drops what Lore had told it.
    forgotten: bool = False
    # At session start: how the session started. None after a compaction, which continues the same session.
    began: StartKind | None = None
    # The user's own words in a prompt, or a failed tool's error message.
    text: str = ""
    # The agent's plan, if the prompt hands one back as approved.
    plan: str = ""
    # The command line that the tool ran, or else the tool's name.
    command: str = ""
    # The file that a tool failed on, which its error may not name.
    file: str | None = None
    # The files that the tool reads or edits.
    files: tuple[str, ...] = ()
    tool_call: ToolCall | None = None
    # Whether the host waits for this hook before it makes the call, so that Lore can stop it.
    is_before_call: bool = False
    # The host's id for the tool call.
    call: str | None = None
    # At a stop: whether a stop hook had already extended this turn, or the user interrupted it.
    continued: bool = False


class CallOrigin(NamedTuple):
    """The session and folder that an MCP call comes from, which may not be those that the MCP server was started in."""

    session: str | None = None
    subagent: str | None = None
    cwd: str | None = None


class Host:
    name: str
    # The environment variable that the host sets in its agents' commands, by which Lore recognises the host.
    marker: str
    # The environment variable that holds the session's id, if there is one.
    session_variable: str = ""
    # What reads the host's transcripts.
    history: type[HostHistory]
    # Whether the host can be relied on to show its model what the prompt hook prints.
    injects_at_prompts = True
    # Whether an MCP call carries no id, so that the hook before it announces it under `call_id_by_content`.
    knows_calls_by_content = False
    # Variables that stand in for `marker` in other forms of the host, such as an editor.
    other_markers: tuple[str, ...] = ()

    # The hosts whose hooks and MCP servers this one also runs, so that its calls can arrive under their names.
    runs_wiring_of: tuple[str, ...] = ()
    # Such a call is known by a field that this host's payloads have and theirs lack (see `spool.HOST_FIELDS`), or by
    # the start of the name that it gives to an MCP server. Variables cannot tell, since a host that is started from
    # another's shell has those of both.
    own_field = ""
    mcp_clients: tuple[str, ...] = ()
    # Whether such a hook is answered. If not, Lore waits for the host's own.
    answers_others_hooks = True

    def parse(self, payload: Mapping[str, Any]) -> Event | None:
        """The event that a hook's payload describes, or None if Lore has no use for it."""
        raise NotImplementedError

    def render(self, payload: Mapping[str, Any], event: Event, text: str) -> object:
        """The JSON that the hook must print for `text` to reach the model."""
        raise NotImplementedError

    def render_refusal(self, reason: str) -> object:
        """The JSON that the hook must print to stop a call, for an event that `is_before_call`."""
        raise NotImplementedError

    def with_notice(self, printed: Any, notice: str) -> object:
        """Add a line for the user to `printed`, the session start hook's output, which may be None."""
        return {**(printed or {}), "systemMessage": notice}

    def hook_payload(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> dict[str, Any] | None:
        """Turn a call to the MCP tool `hook` into a hook's payload. None if the caller may be a model, not the host."""
        return None

    def origin_of_call(self, meta: Mapping[str, Any], arguments: dict[str, Any]) -> CallOrigin | str | None:
        """Return an MCP call's origin, or else the call's id, under which an earlier hook reported the origin."""
        return None


def call_id_by_content(cwd: str | None, arguments: object) -> str:
    """An id for a call of one of Lore's tools, which both the hook before it and the MCP server can work out."""
    return derive_id("call", json.dumps([cwd, arguments or {}], sort_keys=True))


def classify_prompt(payload: Mapping[str, Any]) -> tuple[EventKind, str]:
    """Return the kind of event that a prompt hook's payload describes, and the user's own words in it."""
    words = typed_by_user(text_in(payload, "prompt") or "")
    return "prompt" if words else "notification", words


def text_in(fields: object, name: str) -> str | None:
    """Return a field if it is a non-empty string, else None. A payload's shape varies with the host's version."""
    value = fields.get(name) if isinstance(fields, Mapping) else None
    return value if isinstance(value, str) and value else None


def joined_texts(fields: object, *names: str) -> str:
    """Join the named fields with newlines, skipping any that is not a non-empty string."""
    return "\n".join(filter(None, (text_in(fields, name) for name in names)))
