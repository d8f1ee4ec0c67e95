"""An item of the inbox, which lists what waits for a person's decision. Items are computed, and never stored."""

from typing import Literal

from msgspec import Struct

InboxKind = Literal[
    "proposal", "conflict", "contradiction", "overdue", "flagged", "quarantined", "suggestion", "duplicate", "finding",
    "failing", "merged", "scope", "difference",
]  # fmt: skip


class Side(Struct, frozen=True):
    label: str
    text: str


class InboxItem(Struct, frozen=True):
    id: str
    kind: InboxKind
    text: str
    reasons: list[str]
    source: str
    # The id of the memory that the item is about.
    memory: str | None = None
    # Two texts to choose between.
    sides: tuple[Side, ...] = ()
    # The text to start from if the person edits the item before approving it.
    editable: str | None = None
