"""lorekeep's nodes, edges and journal entries, as claims."""

import unicodedata
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lored.imports.claiming import claim_line
from lored.imports.found import Line
from lored.imports.reading import listed
from lored.model import scopes
from lored.model.caller import PUBLIC
from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, SAME_AS, SUGGESTION, Claim, Ref, Told, slug, word
from lored.model.graph.rules import day_of
from lored.model.graph.schema import Schema
from lored.model.lorekeep import description_of, text_of, with_values
from lored.model.screen import check_namespace, stripped

TOOL = "lorekeep"


class Fact(Struct, rename={"source": "from", "target": "to"}):
    kind: str
    type: str
    id: str = ""
    source: str = ""
    target: str = ""
    ns: list[str] = []
    src: list[str] = []
    props: dict[str, Any] = {}
    valid_from: str = ""
    valid_to: str = ""
    provenance: dict[str, Any] = {}

    def __post_init__(self) -> None:
        self.kind, self.type = self.kind.strip().lower(), word(stripped(self.type))
        if self.kind not in ("node", "edge") or not (self.id if self.kind == "node" else self.source and self.target):
            raise ValueError("It is neither a node with an id nor an edge with two ends")

    @property
    def identity(self) -> tuple[str, ...]:
        """An edge's id changes with every resolve."""
        return (self.id,) if self.kind == "node" else (self.type, self.source, self.target)

    @property
    def is_note(self) -> bool:
        return self.type == "note" and self.id.startswith(("contradiction:", "suggestion:"))

    @property
    def days(self) -> tuple[date | None, date | None]:
        start, end = (day_of(its) if its.strip() else None for its in (self.valid_from, self.valid_to))
        return start, end


class Telling(Struct, frozen=True):
    """Who said a fact, when, and how surely."""

    by: str
    time: datetime
    confidence: float = 1.0
    # Of a journal's entry: its id. What has none is from the compiled graph.
    entry: str | None = None


class Translator:
    def __init__(self, schema: Schema, types: dict[str, str]) -> None:
        """`types` has each node's, by its id."""
        self._schema, self._types = schema, types

    def lines(self, where: str, fact: Fact, telling: Telling, *, declaring: bool = True) -> Iterator[Line]:
        claims = list(self._of_node(fact, declaring=declaring) if fact.kind == "node" else self._of_edge(fact))
        for namespace in map(namespace_of, fact.ns or [PUBLIC]):
            own = [its for its in fact.src if namespace_of(_folder_of(its)) == namespace]
            # Another namespace's paths are not for this one's readers.
            sources: list[str | None] = [*(own or fact.src * (len(fact.ns) < 2))] if telling.entry is None else []
            for claim in claims:
                claim = claim if fact.is_note else replace(claim, confidence=min(max(telling.confidence, 0), 1))
                for source in (sources or [None])[: None if claim.predicate == IS or claim.object else 1]:
                    told = Told(namespace, scopes.GLOBAL, claim, source=source, extracted=telling.entry is None)
                    yield claim_line(where, told, telling.by, telling.time, telling.entry or "")

    def _ref(self, id_: str, type_: str | None = None) -> Ref:
        if (type_ := type_ or self._types.get(id_)) is None:
            raise Invalid(f"Its end {id_[:100]} is no node. lorekeep does not serve it either.")
        prefix, colon, name = id_.partition(":")
        return Ref(name if colon and slug(name) and self._schema.type_named(prefix) == type_ else id_, type_)

    def _of_node(self, fact: Fact, *, declaring: bool) -> Iterator[Claim]:
        if fact.is_note:
            about = fact.id.startswith("contradiction:") and text_of(fact.props.get("title", fact.id))
            yield Claim(
                action="flag", subject=Ref(about or ""), predicate=SUGGESTION, value=text_of(fact.props.get("topic"))
            )
            return
        node, (start, end) = self._ref(fact.id, fact.type), fact.days
        props = {word(stripped(name)): value for name, value in with_values(fact.props).items()}
        if declaring:
            title = props.pop(self._schema.naming(fact.type), None)
            yield Claim(subject=node, predicate=IS, value=title and text_of(title), start=start, end=end)
        for other in listed(props.pop("merged_ids", None)):
            yield Claim(subject=self._ref(other, fact.type), predicate=SAME_AS, object=node)
        for name, value in props.items():
            name = ALIAS if name == "aliases" else f"{name}_value" if name in ("", IS, SAME_AS, SUGGESTION) else name
            for its in value if isinstance(value, list) else [value]:
                yield Claim(subject=node, predicate=name, value=text_of(its), many=isinstance(value, list))

    def _of_edge(self, fact: Fact) -> Iterator[Claim]:
        start, end = fact.days
        yield Claim(
            subject=self._ref(fact.source),
            predicate=fact.type,
            object=self._ref(fact.target),
            start=start,
            end=end,
            description=description_of(fact.props),
        )


def namespace_of(name: str) -> str:
    """A folder's name may hold what a namespace cannot, and macOS may spell its accents apart."""
    try:
        return check_namespace(unicodedata.normalize("NFC", name))
    except Invalid:
        return slug(stripped(name)) or PUBLIC


def _folder_of(source: str) -> str:
    folder, slash, _ = source.removeprefix("raw/").partition("/")
    return folder if slash else PUBLIC
