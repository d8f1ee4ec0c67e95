"""A document's standing: whether what it says is in force, not decided yet, or no longer true."""

from msgspec import Struct

from lored.model.lifecycles import ACTIVE, DEPRECATED, REJECTED, SUPERSEDED

# The statuses that people give documents. A document with any other status, or with none, counts as in force.
IN_FORCE = ("accepted", "approved", "adopted", "decided", "implemented")
UNDECIDED = (
    "draft",
    "proposed",
    "pending",
    "on hold",
    "in review",
    "under review",
    "deferred",
    "postponed",
    "provisional",
)
# The statuses of a document that is not in force, each with the state of a memory that it amounts to.
STATE_BY_STATUS = {
    **dict.fromkeys(("superseded", "replaced"), SUPERSEDED),
    **dict.fromkeys(("deprecated", "obsolete", "obsoleted", "reverted", "retired", "revoked"), DEPRECATED),
    **dict.fromkeys(("outdated", "no longer valid", "no longer applicable", "no longer in force"), DEPRECATED),
    **dict.fromkeys(("rejected", "withdrawn", "declined", "abandoned", "not accepted"), REJECTED),
}
PARTLY_SUPERSEDED = "partly superseded"


class Standing(Struct, frozen=True, omit_defaults=True):
    """What a passage knows of its document."""

    # The slugs by which other documents may say that they replace this one.
    names: tuple[str, ...]
    # The document's own status, if it is one of those above, and the whole wording of that.
    status: str = ""
    note: str = ""
    # If the document is a decision record: the id under which its decision is indexed.
    decision: str | None = None
    # What a reader is told, given what the other documents say too. It is worked out each time that it is shown.
    remarks: tuple[str, ...] = ()

    @property
    def state(self) -> str:
        return STATE_BY_STATUS.get(self.status, ACTIVE)
