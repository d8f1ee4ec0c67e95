"""The reference MCP memory server's file: entities with observations, and relations between them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from lored.imports.claiming import claim_line, schema_line
from lored.imports.found import Found, Import, Line
from lored.imports.reading import each_line, guarded, shaped
from lored.model import limits, scopes
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import IS, Claim, Ref, Told, slug, word
from lored.model.graph.schema import CONCEPT, schema_of
from lored.model.screen import stripped

_TOOL = "mcp-memory"
_OBSERVATION = {"scope": scopes.GLOBAL, "kind": "note", "recurrences": 1, "provenance": {"kind": "import"}}
_RESERVED = ("", "is", "alias", "same_as", "suggestion")


class _Entity(Struct, rename={"type": "entitytype"}):
    name: str
    type: str = CONCEPT
    observations: list[str] = []


class _Relation(Struct, rename={"source": "from", "target": "to", "type": "relationtype"}):
    source: str
    target: str
    type: str


def read(job: Import) -> Iterator[Found]:
    if not (path := Path(job.path)).is_file():
        raise NotFound(f"{path} is not a file. Name the server's memory.jsonl.")
    parsed, time = list(each_line(path, _parsed)), datetime.fromtimestamp(path.stat().st_mtime, UTC)
    things = [its for its in parsed if isinstance(its, tuple)]
    yield from (its for its in parsed if not isinstance(its, tuple))
    stock = schema_of()
    types = {its.name: stock.type_named(stripped(its.type)) or CONCEPT for _, its in things if isinstance(its, _Entity)}
    added: dict[str, Any] = {"node_types": {name: {} for name in sorted({*types.values()})}, "edge_types": {}}

    def lines(where: str, thing: _Entity | _Relation) -> Iterator[Line]:
        def tell(claim: Claim) -> Line:
            return claim_line(
                where, Told(OWN_NAMESPACE, scopes.GLOBAL, claim, source=_TOOL, extracted=True), _TOOL, time
            )

        names = [thing.name] if isinstance(thing, _Entity) else [thing.source, thing.target]
        ends = [Ref(name, types.get(name, CONCEPT)) for name in names]
        if not all(map(slug, names)):
            raise Invalid("It has an empty name. Mend it, and import again.")
        yield from (tell(Claim(subject=end, predicate=IS)) for end in ends if end.name not in types or len(ends) == 1)
        # A fact cannot join an entity to itself, so that is kept as a note too.
        if isinstance(thing, _Entity) or ends[0].slug == ends[1].slug:
            texts = thing.observations if isinstance(thing, _Entity) else [f"{thing.type} {thing.target}"]
            about = _OBSERVATION | {"entities": [names[0][: limits.LABEL_CHARACTERS]]}
            yield from (
                Line(where, about | {"text": f"{names[0]}: {its}"}) for its in dict.fromkeys(texts) if its.strip()
            )
            return
        name, inverse = stock.relation_named(thing.type) or (word(stripped(thing.type)), False)
        name, (source, target) = f"{name}_of" if name in _RESERVED else name, ends[::-1] if inverse else ends
        edge = added["edge_types"].setdefault(name.strip("_"), {"from": [], "to": []})
        edge["from"], edge["to"] = sorted({*edge["from"], str(source.type)}), sorted({*edge["to"], str(target.type)})
        yield tell(Claim(subject=source, predicate=name.strip("_"), object=target))

    found = [its for where, thing in things for its in guarded(where, lines(where, thing))]
    if things:
        yield schema_line(str(path), added)
    yield from found


def _parsed(where: str, fields: Any) -> Iterator[tuple[str, _Entity | _Relation]]:
    if "entities" in (fields := shaped(fields, dict[str, Any])):
        # The whole graph, as the server's `read_graph` gives it.
        yield from ((where, shaped(its, _Entity)) for its in shaped(fields["entities"], list[Any]))
        yield from ((where, shaped(its, _Relation)) for its in shaped(fields.get("relations", []), list[Any]))
        return
    sort = str(fields.get("type")).strip().lower()
    if sort not in ("entity", "relation"):
        raise Invalid("Its `type` is neither entity nor relation. Mend it, and import again.")
    yield where, shaped(fields, _Entity) if sort == "entity" else shaped(fields, _Relation)
