"""Translates lorekeep's facts, which are nodes and edges, into Lore's claims."""

import unicodedata
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lored.imports.claiming import claim_line
from lored.imports.found import FoundLine
from lored.imports.values import as_list
from lored.model import scopes
from lored.model.caller import PUBLIC
from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, SAME_AS, SUGGESTION, Claim, Ref, ToldClaim, slug, snake_name
from lored.model.graph.page_values import parse_written_day
from lored.model.graph.schema import Schema
from lored.model.lorekeep import description_of, text_of, without_empty_values
from lored.model.screen import check_namespace, sanitize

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
        self.kind = self.kind.strip().lower()
        self.type = snake_name(sanitize(self.type))
        if self.kind not in ("node", "edge") or not (self.id if self.kind == "node" else self.source and self.target):
            raise ValueError("It is neither a node with an id nor an edge with two ends")

    @property
    def identity(self) -> tuple[str, ...]:
        """What identifies the fact. For an edge that is not its id, which changes with every `lorekeep resolve`."""
        return (self.id,) if self.kind == "node" else (self.type, self.source, self.target)

    @property
    def is_review_note(self) -> bool:
        return self.type == "note" and self.id.startswith(("contradiction:", "suggestion:"))

    @property
    def days(self) -> tuple[date | None, date | None]:
        start, end = (parse_written_day(text) if text.strip() else None for text in (self.valid_from, self.valid_to))
        return start, end


class Attribution(Struct, frozen=True):
    """Who stated a fact, when, and with what confidence."""

    by: str
    time: datetime
    confidence: float = 1.0
    # The id of the journal entry that stated the fact. None for a fact from the compiled graph.
    entry_id: str | None = None


class Translator:
    def __init__(self, schema: Schema, types_by_id: dict[str, str]) -> None:
        self._schema, self._types_by_id = schema, types_by_id

    def lines(self, where: str, fact: Fact, attribution: Attribution, *, declare: bool = True) -> Iterator[FoundLine]:
        """Yield a fact's claims, for each of its namespaces. Without `declare`, a node gives only its properties."""
        claims = list(self._node_claims(fact, declare=declare)) if fact.kind == "node" else [self._edge_claim(fact)]
        if not fact.is_review_note:
            claims = [replace(claim, confidence=min(max(attribution.confidence, 0), 1)) for claim in claims]
        is_compiled = attribution.entry_id is None
        for namespace in map(namespace_of, fact.ns or [PUBLIC]):
            sources = _sources_in(namespace, fact) if is_compiled else []
            for claim in claims:
                # A node or an edge is claimed once for each source, and a property only for the first.
                claim_sources = sources if claim.predicate == IS or claim.object else sources[:1]
                for source in claim_sources or (None,):
                    told = ToldClaim(namespace, scopes.GLOBAL, claim, source=source, extracted=is_compiled)
                    yield claim_line(where, told, attribution.by, attribution.time, attribution.entry_id or "")

    def _ref(self, id_: str, type_: str | None = None) -> Ref:
        """Name the node with this id, without a prefix that only repeats its type, as in `service:billing`."""
        if (type_ := type_ or self._types_by_id.get(id_)) is None:
            raise Invalid(f"Its end {id_[:100]} is no node. lorekeep does not serve it either.")
        prefix, colon, name = id_.partition(":")
        return Ref(name if colon and slug(name) and self._schema.type_named(prefix) == type_ else id_, type_)

    def _node_claims(self, fact: Fact, *, declare: bool) -> Iterator[Claim]:
        if fact.is_review_note:
            title = text_of(fact.props.get("title", fact.id)) if fact.id.startswith("contradiction:") else ""
            topic = text_of(fact.props.get("topic"))
            yield Claim(action="flag", subject=Ref(title or ""), predicate=SUGGESTION, value=topic)
            return
        node = self._ref(fact.id, fact.type)
        start, end = fact.days
        props = {snake_name(sanitize(name)): value for name, value in without_empty_values(fact.props).items()}
        if declare:
            title = props.pop(self._schema.name_property(fact.type), None)
            yield Claim(subject=node, predicate=IS, value=title and text_of(title), start=start, end=end)
        for other in as_list(props.pop("merged_ids", None)):
            yield Claim(subject=self._ref(other, fact.type), predicate=SAME_AS, object=node)
        for name, value in props.items():
            if name == "aliases":
                name = ALIAS
            elif name in ("", IS, SAME_AS, SUGGESTION):
                name = f"{name}_value"
            for item in value if isinstance(value, list) else [value]:
                yield Claim(subject=node, predicate=name, value=text_of(item), many=isinstance(value, list))

    def _edge_claim(self, fact: Fact) -> Claim:
        start, end = fact.days
        source, target = self._ref(fact.source), self._ref(fact.target)
        description = description_of(fact.props)
        return Claim(subject=source, predicate=fact.type, object=target, start=start, end=end, description=description)


def namespace_of(name: str) -> str:
    """Turn a folder's name into a valid namespace. NFC rejoins accents that macOS stores as separate characters."""
    try:
        return check_namespace(unicodedata.normalize("NFC", name))
    except Invalid:
        return slug(sanitize(name)) or PUBLIC


def _sources_in(namespace: str, fact: Fact) -> list[str]:
    """The fact's source paths to show in a namespace, whose readers must not learn of another namespace's files."""
    own = [source for source in fact.src if namespace_of(_top_folder(source)) == namespace]
    return own if own or len(fact.ns) > 1 else fact.src


def _top_folder(source: str) -> str:
    folder, slash, _ = source.removeprefix("raw/").partition("/")
    return folder if slash else PUBLIC
