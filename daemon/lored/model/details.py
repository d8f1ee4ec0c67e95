"""The extra fields that some kinds of memory have, such as a task's due date. Each merges as a field of its own."""

from datetime import date
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

RULE = "rule"
DECISION = "decision"
TASK = "task"
PROCEDURE = "procedure"
STATE = "state"
DIGEST = "digest"
FIX = "fix"
NOTE = "note"

Verdict = Literal["duplicate", "contradicts", "compatible", "related"]
Extra = dict[Annotated[str, Meta(pattern=r"^[a-z][a-z_]{0,31}\Z")], str]


class Details(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Other memories are named by their records, which are the same on every device."""

    # Phrases, in a user's words, for the situations in which the memory would help. They are matched, never injected.
    cues: tuple[str, ...] = ()
    pinned: bool = False
    priority: int = 0
    read_only: bool = False
    # If set, the pin applies only to callers with one of these label values, such as `reviewer` for `role:reviewer`.
    pinned_for: tuple[str, ...] = ()
    # The event at which the memory expires: `task:RECORD`, `decision:RECORD` or `pr:OWNER/REPO#NUMBER`.
    until: str | None = None
    # Whether the `until` event has happened. It is journaled for a pull request, and else derived by the index.
    ended: bool = False
    review_by: date | None = None
    entities: tuple[str, ...] = ()
    evidence: str | None = None
    links: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    # The duplicates that were merged into this memory, and the findings about it that a person has dismissed.
    merged: tuple[str, ...] = ()
    dismissed: tuple[str, ...] = ()
    # The memory was imported with hidden characters, now shown as `<U+200B>`, and waits for a person to edit it.
    marked: bool = False
    # Fields that came from another tool. Lore only stores them and returns them.
    extra: Extra = {}

    section: str | None = None
    always: bool = False
    triggers: tuple[str, ...] = ()
    # The commands that a rule is about, such as `git commit`. It is sent when one is about to be run.
    commands: tuple[str, ...] = ()
    # The rule is no use after the act, so Lore holds the call once if the model has not been told the rule yet.
    before: bool = False
    # The rule is binding: Lore refuses its commands, or else edits of its paths.
    guard: bool = False
    # What to do in place of what a guard refuses.
    instead: str | None = None
    # For a rule from a rule file: the hosts that load that file by themselves. No write can set it.
    loaded_by: tuple[str, ...] = ()
    # The memory is an agent's rule, or a fix learned from a session, that became active without a person's review.
    automatic: bool = False

    rationale: str | None = None
    alternatives: tuple[str, ...] = ()
    consequences: str | None = None
    supersedes: tuple[str, ...] = ()

    started: bool = False
    blocker: str | None = None
    due: date | None = None

    steps: tuple[str, ...] = ()
    # For a fix learned from sessions: a line of each error that it fixes, or that line's digest.
    signature: tuple[str, ...] = ()
    # The words that the failed command must have for the fix to be told.
    program: str | None = None
    # Set for a trap, which is told beforehand: digests of the ways of running a command that fail.
    forms: tuple[str, ...] = ()
    # The memory is a note of where a session stopped.
    handoff: bool = False
    subject: str | None = None
    # The days that a digest covers, as `FIRST..LAST`, both included.
    period: str | None = None

    @property
    def non_default_fields(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as JSON values."""
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields

    def with_fields(self, fields: dict[str, Any]) -> "Details":
        """Return a copy with `fields` applied. None resets a field, and fields of a later version are ignored."""
        merged = self.non_default_fields | fields
        return msgspec.convert({name: value for name, value in merged.items() if value is not None}, Details)

    def format_lines(self, *names: str) -> list[str]:
        """Format the named fields that are set as lines for a person or a model to read."""
        fields = self.non_default_fields
        lines: list[str] = []
        for name in (name for name in names if name in fields):
            value = fields[name]
            if name == "steps":
                lines += [f"{number}. {step}" for number, step in enumerate(value, 1)]
            elif name == "extra":
                lines += [f"{_label(field)}: {text}" for field, text in value.items()]
            elif value is True:
                lines.append(f"{_label(name)}.")
            else:
                lines.append(f"{_label(name)}: {'; '.join(value) if isinstance(value, list) else value}")
        return lines


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


NO_DETAILS = Details()
# The fields that are searched, and shown to agents, along with a memory's text.
PROSE_FIELDS = ("steps", "rationale", "alternatives", "consequences", "entities")
# The fields that make a rule stop calls. Only a person sets them.
BINDING_FIELDS = ("guard", "before")
# For each restricted field, the kinds that may have it. Any kind may have a field that is not listed.
KINDS_BY_FIELD = {
    **dict.fromkeys(("section", "always", "triggers", "commands", "before", "guard", "instead"), (RULE,)),
    **dict.fromkeys(("rationale", "alternatives", "consequences"), (DECISION,)),
    **dict.fromkeys(("started", "blocker", "due"), (TASK,)),
    "supersedes": (DECISION, PROCEDURE),
    "steps": (PROCEDURE, FIX),
    **dict.fromkeys(("signature", "program", "forms"), (FIX,)),
    "handoff": (NOTE,),
    "subject": (STATE,),
    "period": (DIGEST,),
}
