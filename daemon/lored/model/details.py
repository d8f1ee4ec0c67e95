"""The typed fields that a kind adds to a memory. Each merges on its own, like any other field."""

from datetime import date
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

RULE, DECISION, TASK, PROCEDURE, STATE, DIGEST = "rule", "decision", "task", "procedure", "state", "digest"
FIX, NOTE = "fix", "note"

Verdict = Literal["duplicate", "contradicts", "compatible", "related"]
Extra = dict[Annotated[str, Meta(pattern=r"^[a-z][a-z_]{0,31}\Z")], str]


class Details(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Other memories are named by their records, which are the same on every device."""

    pinned: bool = False
    priority: int = 0
    read_only: bool = False
    # If any, only a reader with one of these as a label's value is briefed on the pin.
    pinned_for: tuple[str, ...] = ()
    # `task:RECORD`, `decision:RECORD` or `pr:OWNER/REPO#NUMBER`.
    until: str | None = None
    # Whether that has come. For a pull request it is journaled, and otherwise the index works it out.
    ended: bool = False
    review_by: date | None = None
    entities: tuple[str, ...] = ()
    evidence: str | None = None
    links: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    # The duplicates that were merged into it, and the findings that a person has accepted.
    merged: tuple[str, ...] = ()
    dismissed: tuple[str, ...] = ()
    # It was imported with hidden characters, which are now marks, and waits until a person has edited it.
    marked: bool = False
    # Another tool's fields, which Lore keeps and gives back.
    extra: Extra = {}

    section: str | None = None
    always: bool = False
    triggers: tuple[str, ...] = ()
    # It is an agent's rule or an observed fix, and became active without a person.
    automatic: bool = False

    rationale: str | None = None
    alternatives: tuple[str, ...] = ()
    consequences: str | None = None
    supersedes: tuple[str, ...] = ()

    started: bool = False
    blocker: str | None = None
    due: date | None = None

    steps: tuple[str, ...] = ()
    # Of an observed fix: the lines of its error, or their digests.
    signature: tuple[str, ...] = ()
    # The note says where a session stopped.
    handoff: bool = False
    subject: str | None = None
    # `FIRST..LAST`, both days included.
    period: str | None = None

    @property
    def given(self) -> dict[str, Any]:
        """Those that are set, as JSON has them."""
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields

    def changed(self, fields: dict[str, Any]) -> "Details":
        """None clears a field. One from a later version is passed over."""
        merged = self.given | fields
        return msgspec.convert({name: value for name, value in merged.items() if value is not None}, Details)

    def told(self, *names: str) -> list[str]:
        """Some of them, a line each, for a person or a model to read."""
        given, lines = self.given, list[str]()
        for name in (name for name in names if name in given):
            label, value = name.replace("_", " ").capitalize(), given[name]
            if name == "steps":
                lines += [f"{number}. {step}" for number, step in enumerate(value, 1)]
            elif name == "extra":
                lines += [f"{field.replace('_', ' ').capitalize()}: {its}" for field, its in value.items()]
            else:
                value = "; ".join(value) if isinstance(value, list) else value
                lines.append(f"{label}." if value is True else f"{label}: {value}")
        return lines


NO_DETAILS = Details()
# What is searched and injected along with the text.
PROSE = ("steps", "rationale", "alternatives", "consequences", "entities")
# The kinds that may have a field. Any kind may have the others.
KINDS_WITH = {
    **dict.fromkeys(("section", "always", "triggers"), (RULE,)),
    **dict.fromkeys(("rationale", "alternatives", "consequences"), (DECISION,)),
    **dict.fromkeys(("started", "blocker", "due"), (TASK,)),
    "supersedes": (DECISION, PROCEDURE),
    "steps": (PROCEDURE, FIX),
    "signature": (FIX,),
    "handoff": (NOTE,),
    "subject": (STATE,),
    "period": (DIGEST,),
}
