"""What sessions on this device keep running into, how many calls that has cost, and whether Lore's warnings help."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.index.rows import Rows
from lored.learning.evidence import IS_STANDING, Evidence
from lored.learning.lessons import family_of
from lored.model import scopes
from lored.model.caller import Caller
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, one_line, shorten
from lored.model.stores import DEVICE, OWN_STORES
from lored.recall.visibility import visible
from lored.writer.records import was_written

_MOST_OBSTACLES = 5
_LEAST_SESSIONS = 2
_TEXT_CHARACTERS = 240
_QUOTE_CHARACTERS = 100

# For each change that got sessions past a failure: the calls that each stay lost, by command and cause. A recovery's
# `calls` include those of the recoveries shortly before it, so they are not added up. The second half finds the stays
# that met the same failure and never got past it, without which a warning would look better than it is.
# `NOT IN` is given one joined value, since for a pair SQLite would go through the whole list at each miss.
_RECOVERED = """
SELECT key, stay, name, cause, max(max(calls), count(*)) FROM recoveries GROUP BY key, stay, name, cause
UNION ALL
SELECT key, stay, name, cause, sum(calls)
FROM failures JOIN (SELECT DISTINCT key, name, cause FROM recoveries) known USING (name)
WHERE line = cause AND calls AND stay || line NOT IN (SELECT stay || cause FROM recoveries)
GROUP BY key, stay, name, cause"""
# The same for failures that nobody has fixed. A failed call counts for the first line of its error only.
_STANDING = f"""SELECT finding, stay, name, line, calls FROM failures JOIN stays USING (stay)
WHERE calls AND {IS_STANDING}"""


class Period(Struct, frozen=True):
    sessions: Annotated[int, Meta(description="Those that ran any command where the trap applies.")]
    failed_calls: int


class WarningEffect(Struct, frozen=True):
    began: Annotated[datetime, Meta(description="When Lore began to warn on this device.")]
    before: Period
    since: Period


class Obstacle(Struct, frozen=True):
    text: Annotated[str, Meta(description="What its memory says, or else the command and its error.")]
    memory: Annotated[str | None, Meta(description="The id of its fix or trap, if it has one.")]
    scope: Annotated[str, Meta(description="`global` stands for this whole machine.")]
    sessions: int
    failed_calls: int
    warning: Annotated[WarningEffect | None, Meta(description="Null unless it is a trap.")]


class _Stay(NamedTuple):
    session: str
    namespace: str
    scope: str
    began: float


class _Loss(NamedTuple):
    """The calls that one stay lost to one error. `cause` is the digest of the error's line."""

    # The key of the change that got past it, or the digest of a finding that nobody has fixed.
    subject: str
    stay: _Stay
    name: str
    cause: str
    calls: int


class Friction:
    """The evidence as one caller may see it. Its cost grows with the sessions, so use it off the event loop."""

    def __init__(self, evidence: Evidence, rows: Rows, caller: Caller) -> None:
        self._ask = evidence.database.run
        self._rows = rows
        self._caller = caller
        self._warnings: dict[str, float] = dict(self._ask("SELECT memory, since FROM warnings"))
        self._quotes: dict[str, str] = dict(self._ask("SELECT DISTINCT line, quote FROM failures WHERE calls"))
        self._stays = {
            number: _Stay(session, namespace, rows.places.aliases.current(_scope_of(project)), began)
            for number, session, namespace, project, began in self._ask(
                "SELECT stay, session, namespace, project, began FROM stays"
            )
            if caller.can_see(DEVICE, namespace, ())
        }

    def costliest(self, wanted_scopes: tuple[str, ...] | None) -> list[Obstacle]:
        """The few things that have cost the most calls. None stands for all scopes."""
        obstacles = [
            obstacle
            for obstacle in (*self._recovered(), *self._standing())
            if obstacle.sessions >= _LEAST_SESSIONS and (wanted_scopes is None or obstacle.scope in wanted_scopes)
        ]
        obstacles.sort(key=lambda obstacle: (-obstacle.failed_calls, -obstacle.sessions, obstacle.text))
        return obstacles[:_MOST_OBSTACLES]

    def _recovered(self) -> Iterator[Obstacle]:
        # The errors that a memory is about, and the losses that have no memory.
        covered = set[tuple[str, str]]()
        others: list[tuple[str, list[_Loss]]] = []
        for (namespace, family), losses in self._losses(_RECOVERED, family_of).items():
            keys = {loss.subject for loss in losses}
            memories = [memory for key in {family, *keys} for memory in self._memories(namespace, key)]
            active = {(memory.scope, memory.key): memory for memory in memories if memory.status == ACTIVE}
            groups = defaultdict[tuple[str, str], list[_Loss]](list)
            for loss in losses:
                is_the_machines = (scopes.GLOBAL, family) in active
                groups[(scopes.GLOBAL, family) if is_the_machines else (loss.stay.scope, loss.subject)].append(loss)
            for (scope, key), here in groups.items():
                if memory := active.get((scope, key)):
                    covered |= {(loss.name, loss.cause) for loss in here}
                    yield _obstacle(scope, here, _text_of(memory), memory.id, self._effect(memory, memories, here))
                elif not any(self._was_written(namespace, scope, name) for name in {key, family}):
                    # A memory that was written and is not active has ended, or was rejected or purged.
                    others.append((scope, here))
        for scope, here in others:
            if uncovered := [loss for loss in here if (loss.name, loss.cause) not in covered]:
                yield _obstacle(scope, uncovered, self._error_in(uncovered))

    def _standing(self) -> Iterator[Obstacle]:
        for losses in self._losses(_STANDING).values():
            for scope, here in _by_scope(losses).items():
                yield _obstacle(scope, here, f"{self._error_in(here)} No session has fixed it.")

    def _losses(self, query: str, group_of: Callable[[str], str] = str) -> dict[tuple[str, str], list[_Loss]]:
        """Group a query's rows by their namespace and their first column. A group of one is no repetition."""
        groups = defaultdict[tuple[str, str], list[_Loss]](list)
        for subject, number, name, cause, calls in self._ask(query):
            if stay := self._stays.get(number):
                groups[stay.namespace, group_of(subject)].append(_Loss(subject, stay, name, cause, calls))
        return {group: losses for group, losses in groups.items() if len(losses) >= _LEAST_SESSIONS}

    def _memories(self, namespace: str, key: str) -> list[Memory]:
        selection = replace(visible(self._rows, self._caller, scopes.ALL), key=key, statuses=None, stores=OWN_STORES)
        memories = (row.memory() for row in self._rows.select(selection))
        return [memory for memory in memories if memory.namespace == namespace]

    def _was_written(self, namespace: str, scope: str, key: str) -> bool:
        names = (scopes.GLOBAL, scope, *self._rows.places.aliases.former(scope))
        return any(was_written(self._rows, namespace, name, key, None) for name in names)

    def _error_in(self, losses: list[_Loss]) -> str:
        ((name, cause), _), *_ = Counter((loss.name, loss.cause) for loss in losses).most_common(1)
        quote = self._quotes.get(cause)
        return f'`{name}` failed with "{shorten(quote, _QUOTE_CHARACTERS)}".' if quote else f"`{name}` failed."

    def _effect(self, trap: Memory, copies: list[Memory], losses: list[_Loss]) -> WarningEffect | None:
        if not (trap.details.forms and trap.id in self._warnings):
            return None
        # A machine's trap may have begun as a repository's, whose sessions were then warned earlier than the others.
        began = {
            copy.scope: self._warnings[copy.id]
            for copy in copies
            if copy.id in self._warnings and trap.scope in (scopes.GLOBAL, copy.scope)
        }
        before, since = set[_Stay](), set[_Stay]()
        for stay in self._stays.values():
            if stay.namespace == trap.namespace and trap.scope in (scopes.GLOBAL, stay.scope):
                first_warning = min(began[scope] for scope in (trap.scope, stay.scope) if scope in began)
                (since if stay.began >= first_warning else before).add(stay)
        first = datetime.fromtimestamp(min(began.values()), UTC)
        return WarningEffect(first, _period(before, losses), _period(since, losses))


def _scope_of(project: str) -> str:
    """A host's name may follow a repository's scope. The scope of a named project can have spaces of its own."""
    return project if scopes.kind_of(project) == "project" else project.partition(" ")[0]


def _by_scope(losses: list[_Loss]) -> Mapping[str, list[_Loss]]:
    groups = defaultdict[str, list[_Loss]](list)
    for loss in losses:
        groups[loss.stay.scope].append(loss)
    return groups


def _period(stays: set[_Stay], losses: list[_Loss]) -> Period:
    return Period(len({stay.session for stay in stays}), sum(loss.calls for loss in losses if loss.stay in stays))


def _text_of(memory: Memory) -> str:
    return f"{memory.text} {', then '.join(memory.details.steps)}"


def _obstacle(
    scope: str, losses: list[_Loss], text: str, memory: str | None = None, warning: WarningEffect | None = None
) -> Obstacle:
    total = _period({loss.stay for loss in losses}, losses)
    return Obstacle(
        shorten(one_line(text), _TEXT_CHARACTERS), memory, scope, total.sessions, total.failed_calls, warning
    )
