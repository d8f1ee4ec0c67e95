"""An item of the inbox, which lists what waits for a person's decision. Items are computed, and never stored."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

InboxKind = Literal[
    "proposal", "conflict", "contradiction", "overdue", "flagged", "quarantined", "suggestion", "duplicate", "finding",
    "failing", "merged", "scope", "stale", "difference",
]  # fmt: skip

# The values of `Side.fate`.
STAYS = "Stays either way"
STAYS_IF_APPROVED = "Stays if you approve, goes if you reject"
GOES_IF_APPROVED = "Goes if you approve, stays if you reject"


class Side(Struct, frozen=True):
    label: str
    text: str
    fate: Annotated[str, Meta(description="What each verdict does to this text, in words.")] = STAYS
    goes_if_approved: bool = False


def kept_side(label: str, text: str) -> Side:
    return Side(label, text, STAYS_IF_APPROVED)


def dropped_side(label: str, text: str) -> Side:
    return Side(label, text, GOES_IF_APPROVED, goes_if_approved=True)


class Choice(Struct, frozen=True):
    """What a verdict does to an item. Clients show these words, and have none of their own."""

    # A few words for a button, such as "Archive it". They quote no memory, because the log of decisions keeps them.
    label: str
    effect: Annotated[str, Meta(description="A sentence that says what stays and what goes.")]


class InboxItem(Struct, frozen=True):
    id: str
    kind: InboxKind
    text: str
    reasons: list[str]
    source: str
    # What sort of item this is, in words such as "Proposed rule".
    heading: str
    approve: Choice
    reject: Choice
    scope: str | None = None
    # The id and the kind of the memory that the item is about.
    memory: str | None = None
    memory_kind: str | None = None
    # The texts to choose between.
    sides: tuple[Side, ...] = ()
    # The text to start from if the person edits the item, and what approving the edited text does.
    editable: str | None = None
    edit: Choice | None = None
