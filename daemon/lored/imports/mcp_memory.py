"""Imports the reference MCP memory server's file: entities with observations, and relations between them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from lored.imports.claiming import claim_line, schema_line
from lored.imports.found import Found, FoundLine, Import, Skipped
from lored.imports.reading import all_or_left_out, read_json_lines
from lored.imports.values import as_type
from lored.model import limits, scopes
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import IS, Claim, Ref, ToldClaim, slug, snake_name
from lored.model.graph.schema import CONCEPT, schema_of
from lored.model.screen import sanitize

_TOOL = "mcp-memory"
_OBSERVATION = {"scope": scopes.GLOBAL, "kind": "note", "recurrences": 1, "provenance": {"kind": "import"}}
_RESERVED_PREDICATES = ("", "is", "alias", "same_as", "suggestion")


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
    parsed = list(read_json_lines(path, _parse_line))
    modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    yield from (item for item in parsed if isinstance(item, Skipped))
    rows = [item for item in parsed if not isinstance(item, Skipped)]
    entities = (item for _, item in rows if isinstance(item, _Entity))
    types = {entity.name: schema_of().type_named(sanitize(entity.type)) or CONCEPT for entity in entities}
    edge_types: dict[str, Any] = {}
    lines: list[Found] = []
    for where, item in rows:
        lines += all_or_left_out(where, _lines(where, item, modified, types, edge_types))
    if rows:
        node_types: dict[str, Any] = {name: {} for name in sorted({*types.values()})}
        yield schema_line(str(path), {"node_types": node_types, "edge_types": edge_types})
    yield from lines


def _lines(
    where: str, item: _Entity | _Relation, time: datetime, types: dict[str, str], edge_types: dict[str, Any]
) -> Iterator[FoundLine]:
    """Translate an entity or a relation. `types` has each entity's type, and `edge_types` collects the relations'."""

    def line_of(claim: Claim) -> FoundLine:
        return claim_line(
            where, ToldClaim(OWN_NAMESPACE, scopes.GLOBAL, claim, source=_TOOL, extracted=True), _TOOL, time
        )

    if isinstance(item, _Entity):
        yield line_of(Claim(subject=_ref(item.name, types), predicate=IS))
        yield from _notes(where, item.name, item.observations)
        return
    source, target = _ref(item.source, types), _ref(item.target, types)
    yield from (line_of(Claim(subject=end, predicate=IS)) for end in (source, target) if end.name not in types)
    # A fact cannot join an entity to itself, so such a relation becomes a note.
    if source.slug == target.slug:
        yield from _notes(where, item.source, [f"{item.type} {item.target}"])
        return
    name, is_inverse = schema_of().relation_named(item.type) or (snake_name(sanitize(item.type)), False)
    if is_inverse:
        source, target = target, source
    predicate = (f"{name}_of" if name in _RESERVED_PREDICATES else name).strip("_")
    edge = edge_types.setdefault(predicate, {"from": [], "to": []})
    edge["from"], edge["to"] = sorted({*edge["from"], str(source.type)}), sorted({*edge["to"], str(target.type)})
    yield line_of(Claim(subject=source, predicate=predicate, object=target))


def _ref(name: str, types: dict[str, str]) -> Ref:
    if not slug(name):
        raise Invalid("It has an empty name. Mend it, and import again.")
    return Ref(name, types.get(name, CONCEPT))


def _notes(where: str, entity: str, texts: list[str]) -> list[FoundLine]:
    fields = _OBSERVATION | {"entities": [entity[: limits.LABEL_CHARACTERS]]}
    return [FoundLine(where, fields | {"text": f"{entity}: {text}"}) for text in dict.fromkeys(texts) if text.strip()]


def _parse_line(where: str, value: Any) -> Iterator[tuple[str, _Entity | _Relation]]:
    fields = as_type(value, dict[str, Any])
    kind = str(fields.get("type")).strip().lower()
    if "entities" in fields:
        # This line is the whole graph, as the server's `read_graph` tool returns it.
        yield from ((where, as_type(item, _Entity)) for item in as_type(fields["entities"], list[Any]))
        yield from ((where, as_type(item, _Relation)) for item in as_type(fields.get("relations", []), list[Any]))
    elif kind in ("entity", "relation"):
        yield where, as_type(fields, _Entity) if kind == "entity" else as_type(fields, _Relation)
    else:
        raise Invalid("Its `type` is neither entity nor relation. Mend it, and import again.")
