"""What the transcript worker hands to the daemon to be learned."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from lored.learning.handoffs import Handoff
from lored.learning.instructions import Instruction
from lored.model.lineage import WrittenIn
from lored.model.passages import Work
from lored.model.stores import DEVICE
from lored.runtime.tasks import Task


class Placement(Struct, frozen=True):
    """Where some turns of a session belong, and what may be learned from them."""

    namespace: str
    scope: str
    root: str | None = None
    branch: str | None = None
    # The commit that is checked out now, which need not be the one of the turns' time.
    commit: str | None = None
    # The store that what is learned is written to.
    store: str = DEVICE
    # The names of the settings under `sessions` that are on.
    switches: frozenset[str] = frozenset()
    written_in: WrittenIn | None = None
    # Turns from before this time are left out, since the hooks' reports do not show that Lore was on then.
    since: float = 0.0

    @property
    def project(self) -> str:
        return project_of(self.scope, self.written_in)


class Recovery(Struct, frozen=True, kw_only=True):
    """One session's getting past one failure."""

    # The key of the change with its values. `Evidence.key_for` completes it to that of a memory.
    key: str
    # See `changes.Change` for this, and for the fields that have the same names there.
    kind: str
    # The ids of the steps that failed, that worked in the end, and that made up the cure.
    error: str
    closing: str
    taken: tuple[str, ...]
    time: datetime
    # How many calls failed with this cause.
    calls: int
    # The program and subcommands that failed, and the line that says why.
    name: str
    cause: str
    # As a fix, which is told at its error. If `program` is set, the failed command must have its words.
    text: str
    steps: tuple[str, ...]
    program: str
    # As a trap, which is told beforehand.
    warning: str
    machine_warning: str
    is_partial: bool
    # The failing form: a `Run.way`, followed by a `Change.condition`.
    form: str
    # Whether no edit of the code can have been the real cure.
    is_firm: bool
    # Whether the change may be a corrected typing mistake, or another task.
    is_doubtful: bool
    # Why a person has to look at it first, if one has to.
    risk: str | None

    @property
    def family(self) -> str:
        """The key of the change whatever its values, which a machine's trap has."""
        return family_of(self.key)

    @property
    def is_enough_alone(self) -> bool:
        """Whether this one session is evidence enough for a fix."""
        return self.is_firm and not self.is_doubtful


class Sequel(Struct, frozen=True):
    """How the next attempt went, after an error. It shows whether a fix that was told has helped."""

    error: tuple[str, ...]
    attempt: str
    time: datetime
    result: Literal["worked", "failed"]
    # The `Recovery.key` of the attempt's change, and the commands and edited files since the error.
    key: str
    done: tuple[str, ...]


class Success(Struct, frozen=True, array_like=True):
    """A run that worked."""

    way: str
    traits: tuple[str, ...]
    job: str
    time: datetime
    # Whether it shows that this way works: it ran no code of the session's own, and hid no error.
    is_proof: bool
    # The digests of the lines that it printed and that only look like errors.
    harmless: tuple[str, ...]


class Failure(Struct, frozen=True, array_like=True):
    """One line of a failure, which other sessions may meet too."""

    # A digest of the line and the file that it is about, and one of the line alone.
    finding: str
    line: str
    job: str
    name: str
    quote: str
    time: datetime
    # How many calls it failed in, and whether it is a failure of the project's own that the session left as it was.
    calls: int
    stands: bool


class Detour(Struct, frozen=True):
    """A command that worked only after several attempts, none of which was an edit of the code."""

    time: datetime
    text: str


class DoneWork(Struct, frozen=True):
    # The id of the tool's call.
    id: str
    time: datetime
    work: Work


class Lessons(Struct, omit_defaults=True):
    """What a batch of turns teaches about one session in one place."""

    host: str
    session: str
    placing: Placement
    recoveries: list[Recovery] = []
    sequels: list[Sequel] = []
    successes: list[Success] = []
    failures: list[Failure] = []
    detours: list[Detour] = []
    instructions: list[tuple[datetime, Instruction]] = []
    handoff: Handoff | None = None
    # The transcript worker keeps these in the session's file.
    work: list[DoneWork] = []
    # Where a rule has failed on the batch's commands, if one has.
    fault: str = ""


class OldFix(Struct, frozen=True):
    id: str
    scope: str
    text: str
    steps: tuple[str, ...]
    signature: tuple[str, ...]


class JudgeFixes(Task[dict[str, str]], frozen=True):
    """Judge fixes of the first release. The reply has the id of each that fails, with the reason."""

    fixes: list[OldFix]


def family_of(key: str) -> str:
    """The `Recovery.family` that a fix's key starts with."""
    return "-".join(key.split("-")[:2])


def project_of(scope: str, written_in: WrittenIn | None) -> str:
    """Name a project in the evidence. Two repositories with one scope are kept apart by their hosts."""
    return f"{scope} {written_in.lineage.host}" if written_in and written_in.lineage else scope
