"""An item of the inbox. Items are computed, and never stored."""

from typing import Literal

from msgspec import Struct


class Waiting(Struct, frozen=True):
    id: str
    kind: Literal["flagged", "quarantined", "contradiction", "suggestion", "proposal", "conflict"]
    text: str
    reasons: list[str]
    source: str
