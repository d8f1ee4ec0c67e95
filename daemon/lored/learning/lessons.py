"""What the transcript worker hands to the daemon to be learned."""

from datetime import datetime

from msgspec import Struct

from lored.learning.fixes import Fix, Sequel
from lored.learning.handoffs import Handoff
from lored.learning.instructions import Instruction
from lored.model.lineage import WrittenIn
from lored.model.stores import DEVICE


class Placement(Struct, frozen=True):
    """Where some turns of a session belong, and what may be learned from them."""

    namespace: str
    scope: str
    root: str | None = None
    branch: str | None = None
    # The store that what is learned is written to.
    store: str = DEVICE
    # The names of the settings under `sessions` that are on.
    switches: frozenset[str] = frozenset()
    written_in: WrittenIn | None = None
    # Turns from before this time are left out, since the hooks' reports do not show that Lore was on then.
    since: float = 0.0


class Lessons(Struct, omit_defaults=True):
    """What a batch of turns teaches about one session in one place."""

    host: str
    session: str
    placing: Placement
    fixes: list[Fix] = []
    sequels: list[Sequel] = []
    instructions: list[tuple[datetime, Instruction]] = []
    handoff: Handoff | None = None
