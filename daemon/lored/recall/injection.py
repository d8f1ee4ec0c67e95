"""Laying out memories for a model to read, within a budget, without repeating what it has been shown."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from msgspec import Struct

from lored.model.details import DECISION, FIX, NO_DETAILS
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, body_checksum, one_line, short_id, shorten
from lored.model.outcomes import NO_OUTCOMES
from lored.model.stores import REPO, RULE_FILES, is_team

OPENING = "<lore-recall>"
CLOSING = "</lore-recall>"
# Lengths of excerpts, in characters. Each memory first gets a short one. The rest of the budget then lengthens them, in
# the order in which they are printed.
_SHORT = 110
_LONG = 1_500
# A record's decision starts with this much, since its first sentence often only leads up to the point.
DECISION_CHARACTERS = 400
_SHORTEST_USEFUL = 40
_SHORTEST_NOTICE = 100
# The `<` of any tag with which a memory could close Lore's block or pose as a message from the host.
_MARKUP = re.compile(r"<(?=[\s/]{0,20}+(?:lore|system))", re.IGNORECASE)
# Recorded in place of a number of characters once a memory needs no more showing.
WHOLE = 1 << 30
# Recorded in place of a digest when only a rule's title was shown.
TITLE_ONLY = 0


class Candidate(NamedTuple):
    """A memory that is injected if the budget has room for it."""

    memory: Memory
    terms: frozenset[str]
    why: str
    # The section to print it in, lowest first. This does not affect which candidates get room.
    part: int = 9


class InjectedItem(Struct, frozen=True):
    id: str
    scope: str
    key: str
    why: str
    # The digest of the memory's text, and how many characters of that text the model has now been shown.
    digest: int
    characters: int
    # The length of the memory's line.
    cost: int = 0
    # The line itself, which the ledger keeps for `lorectl why`, and the file of the session that it quotes, if any.
    text: str = ""
    source: str = ""


class Miss(NamedTuple):
    """A memory that was nearly injected, and why it was not."""

    id: str
    why: str


class Injection(Struct, frozen=True):
    text: str = ""
    items: tuple[InjectedItem, ...] = ()
    has_instructions: bool = False
    missed: tuple[Miss, ...] = ()
    # The ids of the items that are known fixes for the error that prompted this injection.
    fixes: tuple[str, ...] = ()


# For each pair of a memory's id and the digest of its text, how many characters of that text a model has been shown.
Shown = Mapping[tuple[str, int], int]


def cost(text: str) -> int:
    """A text's length in UTF-16 code units, which is how hosts written in JavaScript count it."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


class _Line:
    """One memory's line: a head with labels and the key, an excerpt that skips `shown` characters, and a tail."""

    def __init__(self, candidate: Candidate, shown: int, room: int, continuing: bool, here: str | None) -> None:
        memory = candidate.memory
        self.candidate = candidate
        self.start = shown
        title = memory.details.subject or memory.distinct_title
        self._body = one_line(f"{title}: {memory.body[:4_000]}" if title else memory.body[:4_000])[shown:].lstrip()
        key_is_redundant = not memory.chosen_key or memory.details.subject or memory.details.period
        name = "" if key_is_redundant else f"{shorten(memory.key, 60)} — "
        labels = [] if memory.scope == here else [memory.scope]
        if memory.kind != "lesson":
            labels.append(memory.kind)
        if memory.paths:
            labels.append(f"for {shorten(' '.join(memory.paths), 60)}")
        labels += remarks_on(memory)
        prefix = f"({', '.join(labels)}) " if labels else ""
        self._head = f"- {prefix}{name}{'…' if shown else ''}"
        self._tail = f" [{id_and_source(memory)}]"
        self._overhead = cost(self._head + self._tail) + 1
        self.excerpt = ""
        if continuing and self._overhead + len(self._body) > room:
            self._tail = f"{self._tail[:-1]}; read has the rest]"
            self._overhead = cost(self._head + self._tail) + 1

    @property
    def cost(self) -> int:
        return self._overhead + cost(self.excerpt)

    def fit(self, characters: int, room: int) -> bool:
        """Excerpt up to `characters`, keeping the line within `room`. False if too little fits to be of use."""
        characters = min(characters, room - self._overhead)
        while True:
            excerpt = shorten(self._body, max(characters, 0))
            excess = self._overhead + cost(excerpt) - room
            if excess <= 0:
                break
            if characters < _SHORTEST_USEFUL:
                return False
            # A character costs at most two units.
            characters -= (excess + 1) // 2
        if excerpt != self._body and characters < _SHORTEST_USEFUL:
            return False
        self.excerpt = excerpt
        return bool(self._body)

    def render(self) -> str:
        return defuse(self._head + self.excerpt + self._tail)

    def item(self) -> InjectedItem:
        memory = self.candidate.memory
        # A memory is continued only once. The model can get the rest with the `read` tool.
        shown = WHOLE if self.excerpt == self._body or self.start else len(self.excerpt) - 1
        why, text = self.candidate.why, self.render()
        return InjectedItem(memory.id, memory.scope, memory.key, why, body_checksum(memory), shown, self.cost, text)


def line_cost(candidate: Candidate, here: str | None) -> int:
    """The room that a memory's line takes at its longest."""
    line = _Line(candidate, 0, WHOLE, False, here)
    line.fit(_LONG, WHOLE)
    return line.cost


def id_and_source(memory: Memory) -> str:
    """A memory's short id, followed by the file that it is from or by who wrote it."""
    id_ = short_id(memory.id)
    if memory.origin:
        return f"{id_}, from {memory.origin[-120:]}"
    if memory.store == RULE_FILES and memory.provenance:
        return f"{id_.partition('@')[0]}, from {(memory.provenance.file or '').rpartition('/')[2]}"
    if memory.store == REPO:
        return f"{id_}, from the repository's files"
    if not (provenance := memory.provenance):
        return id_
    writer = (provenance.user or "a teammate") if is_team(memory.store) else (provenance.host or provenance.kind)
    caveat = ", unreviewed" if memory.details.automatic and memory.kind != FIX else ""
    return f"{id_}, by {shorten(one_line(writer), 20)}{caveat}" if writer else id_


def remarks_on(memory: Memory, today: date | None = None) -> list[str]:
    """Short labels for a memory's state, such as "pinned" or "overdue"."""
    details = memory.details
    if memory.standing:
        return list(memory.standing.remarks)
    if details == NO_DETAILS and (memory.outcomes, memory.stale, memory.differs_from) == (NO_OUTCOMES, (), None):
        return []
    today = today or datetime.now(UTC).astimezone().date()
    remarks = {
        "pinned": details.pinned,
        "read-only": details.read_only,
        "observed": details.signature,
        "unreviewed": details.automatic,
        f"{memory.recurrences} sessions": details.signature and memory.recurrences > 1,
        f"worked {memory.outcomes.worked}×": memory.outcomes.worked,
        _marked_wrong(memory): memory.outcomes.wrong,
        "keeps failing": memory.outcomes.failing,
        staleness_of(memory): memory.stale,
        f"the team's version differs: {short_id(memory.differs_from or '')}": memory.differs_from,
        "always": details.always,
        "guard": memory.is_binding and details.guard,
        "before": memory.is_binding and not details.guard,
        f"{details.period}": details.period,
        f"blocked by {shorten(details.blocker or '', 60)}": details.blocker and memory.status == ACTIVE,
        "started": details.started and not details.blocker and memory.status == ACTIVE,
        f"due {details.due}": details.due,
        "overdue": details.due and details.due < today and memory.status == ACTIVE,
        f"review due {details.review_by}": details.review_by and details.review_by <= today,
    }
    return [remark for remark, applies in remarks.items() if applies]


def _marked_wrong(memory: Memory) -> str:
    reason = f': "{shorten(one_line(memory.outcomes.note), 100)}"' if memory.outcomes.note else ""
    return f"marked wrong {memory.outcomes.wrong}×{reason}"


def staleness_of(memory: Memory) -> str:
    return f"possibly out of date: {shorten(memory.stale[0], 120)}" if memory.stale else ""


def defuse(text: str) -> str:
    """Break any tag in a text that could close Lore's block or pose as the host."""
    return _MARKUP.sub("‹", text)


def _first_length(memory: Memory) -> int:
    if memory.details.signature:
        return _LONG  # Half a fix is of no use.
    return DECISION_CHARACTERS if memory.standing and memory.kind == DECISION else _SHORT


class _Layout:
    """Shares out room among memories' lines."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.lines: list[_Line] = []
        # The memories that got room, including those that are not printed again.
        self.placed: list[Memory] = []
        self.missed: list[Miss] = []

    def place(self, candidates: Iterable[Candidate], shown: Shown, continuing: bool, here: str | None) -> None:
        """Give each candidate a short line, until one does not fit."""
        for candidate in candidates:
            memory = candidate.memory
            start = shown.get((memory.id, body_checksum(memory)), 0)
            is_printed = not start or (continuing and start < WHOLE)
            line = _Line(candidate, start if is_printed else 0, self.room, continuing, here)
            if not line.fit(_first_length(memory), self.room):
                self.missed.append(Miss(memory.id, f"{candidate.why}, but the budget had no room"))
                break
            self.room -= line.cost
            self.placed.append(memory)
            if is_printed:
                self.lines.append(line)
            elif continuing:
                self.missed.append(Miss(memory.id, f"{candidate.why}, but was shown before"))

    def lengthen(self) -> None:
        """Sort the lines for printing, and spend the remaining room on longer excerpts."""
        self.lines.sort(key=lambda line: line.candidate.part)
        for line in self.lines:
            self.room += line.cost
            line.fit(_LONG, self.room)
            self.room -= line.cost


def compose(
    heading: str,
    candidates: Iterable[Candidate],
    budget: int,
    shown: Shown,
    *,
    instructions: str = "",
    remark: str = "",
    continuing: bool = False,
    summary: Callable[[Sequence[Memory]], str] | None = None,
    summary_first: bool = False,
    here: str | None = None,
) -> Injection:
    """Fill a budget with candidates, best first.

    A memory that was shown before takes up its room without being printed, so that asking again does not bring up ever
    weaker matches. With `continuing`, a memory that was shown only in part goes on from where it was cut. `here` is a
    scope that the heading names, so lines leave it out. `summary` makes a line of counts from the memories that fitted.
    """
    room = budget - cost(OPENING + CLOSING) - 1
    label = "From the Lore configuration: "
    most = room // 2 - len(label)
    instructions = defuse(shorten(instructions, most)) if most > _SHORTEST_USEFUL else ""
    instructions = instructions and label + instructions
    room -= sum(cost(text) + 1 for text in (heading, instructions, remark, summary([]) if summary else "") if text)

    layout = _Layout(room)
    layout.place(candidates, shown, continuing, here)
    layout.lengthen()
    body = [line.render() for line in layout.lines]
    # The summary is printed alone if nothing fitted, but not if everything that fitted was shown before.
    if summary and (body or not layout.placed) and layout.room >= 0 and (counts := summary(layout.placed)):
        body.insert(0 if summary_first else len(body), defuse(counts))
    parts = [heading, *body] if body else []
    parts += filter(None, [remark, instructions])
    text = "\n".join([OPENING, *parts, CLOSING])
    if not parts or cost(text) > budget:
        return Injection(missed=tuple(layout.missed))
    return Injection(text, tuple(line.item() for line in layout.lines), bool(instructions), tuple(layout.missed))


def notice_room(text: str, budget: int) -> int:
    """How many characters of a text fit into a notice."""
    return budget - cost(OPENING + CLOSING) - 2 - (cost(text) - len(text))


def notice(id_: str, digest: int, text: str, why: str, budget: int, shown: Shown, source: str = "") -> Injection:
    """Inject a text that is no memory, such as a hand-off, unless it has been shown or has too little room."""
    room = notice_room(text, budget)
    if (id_, digest) in shown or room < _SHORTEST_NOTICE:
        return Injection()
    told = defuse(shorten(text, room))
    text = "\n".join([OPENING, told, CLOSING])
    return Injection(text, (InjectedItem(id_, "", "", why, digest, WHOLE, cost(text), told, source),))
