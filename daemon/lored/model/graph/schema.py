"""The types of entity and relation. The format is lorekeep's, with `names`, `inverse` and `single` added."""

import functools
import json
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from lored.model.decoding import describe_validation_error
from lored.model.entries import derive_id
from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, SAME_AS, SUGGESTION, snake_name

ANY = "*"
# The type of an entity whose type no source gives.
CONCEPT = "concept"
# The type of a page that gives itself none. It may be about anything, so it fits any end of a relation.
PAGE = "page"
# The type of a pattern of paths in a `CODEOWNERS` file.
PATH = "path"
PERSON = "person"
# Properties that are free text. Sources that word them differently do not contradict each other.
PROSE_PROPERTIES = ("summary", "description")
EDGE_KEYS = ("from", "to", "names", "inverse", "single", "props", "label", "inverse_label", "description")

# The schema that applies until a store has its own. Raise its version with any change.
STOCK_SCHEMA = """\
{
  "version": 8,
  "node_types": {
    "person": {"props": {"name": "string", "handle": "string", "org": "string"}},
    "role": {"props": {"name": "string", "domain": "string"}},
    "skill": {"props": {"name": "string", "domain": "string", "level": "string"}},
    "domain": {"props": {"name": "string"}},
    "value": {"props": {"name": "string"}},
    "preference": {"props": {"name": "string"}, "id_prefix": "pref"},
    "goal": {"props": {"title": "string", "timeframe": "string", "status": "string"}},
    "service": {"props": {"name": "string", "lang": "string", "status": "string"}, "id_prefix": "svc"},
    "project": {"props": {"name": "string", "status": "string", "start_date": "string"}, "id_prefix": "prj"},
    "decision": {"props": {"title": "string", "status": "string", "decided_on": "string"}, "id_prefix": "dec"},
    "team": {"props": {"name": "string", "org": "string"}},
    "document": {"props": {"title": "string", "kind": "string"}, "id_prefix": "doc"},
    "tool": {"props": {"name": "string"}},
    "concept": {"props": {"name": "string"}}
  },
  "edge_types": {
    "depends_on": {"from": "service", "to": ["service", "tool"],
      "names": ["dependencies", "depends", "dependency"], "inverse": ["dependents"]},
    "uses": {"from": ["service", "project", "team", "person"], "to": ["tool", "service"], "inverse": ["used_by"]},
    "part_of": {"from": "service", "to": "project", "names": ["project"], "inverse": ["services"]},
    "is_a": {"from": "service", "to": "domain"},
    "owns": {"from": ["person", "team"], "to": ["service", "project"],
      "inverse": ["owner", "owners", "owned_by", "owning_team"], "single": "to"},
    "contributes_to": {"from": "person", "to": "project", "inverse": ["contributors"]},
    "works_on": {"from": "person", "to": "project", "names": ["projects"]},
    "has_role": {"from": "person", "to": "role", "names": ["role", "roles"]},
    "has_skill": {"from": "person", "to": "skill", "names": ["skills"]},
    "pursues": {"from": "person", "to": "goal", "names": ["goals"]},
    "holds_value": {"from": "person", "to": "value", "names": ["values"]},
    "member_of": {"from": "person", "to": "team", "names": ["team", "teams"], "inverse": ["members"]},
    "collaborates_with": {"from": "person", "to": "person"},
    "prefers": {"from": "person", "to": "preference", "names": ["preferences"]},
    "decided_by": {"from": "decision", "to": ["person", "team"], "names": ["deciders", "decision_makers"]},
    "supersedes": {"from": "decision", "to": "decision", "inverse": ["superseded_by"]},
    "partly_supersedes": {"from": "decision", "to": "decision", "inverse": ["partly_superseded_by"]},
    "amends": {"from": "decision", "to": "decision", "inverse": ["amended_by"]},
    "governs": {"from": "decision", "to": "*", "names": ["affects"], "inverse": ["governed_by"]},
    "in_domain": {"from": ["role", "skill"], "to": "domain"},
    "documents": {"from": "document", "to": ["service", "project", "decision", "domain"]},
    "relates_to": {"from": "*", "to": "*", "names": ["related"]},
    "mentions": {"from": "*", "to": "*"}
  }
}
"""


class NodeType(Struct, frozen=True):
    # Each property's type. A type that ends in `[]` allows many values.
    props: dict[str, str] = {}
    id_prefix: str | None = None


class EdgeType(Struct, frozen=True):
    sources: str | tuple[str, ...] = field(name="from")
    targets: str | tuple[str, ...] = field(name="to")
    # Other names for the relation in front matter, and its names as seen from the target, such as `owner`.
    names: tuple[str, ...] = ()
    inverse: tuple[str, ...] = ()
    # The side that can have only one such relation at a time. With `to` on `owns`, a new owner replaces the old one.
    single: Literal["from", "to"] | None = None


class _Declared(Struct, frozen=True):
    node_types: dict[str, NodeType]
    edge_types: dict[str, EdgeType]
    version: int = 0


class Schema:
    def __init__(self, text: str) -> None:
        """Parse a schema's JSON. Raises `Invalid` with just the cause, for the caller to put in a sentence."""
        try:
            self.document: dict[str, Any] = _canonical(json.loads(text))
            declared = msgspec.convert(self.document, _Declared, strict=False)
        except msgspec.ValidationError as error:
            raise Invalid(describe_validation_error(error)) from None
        except (ValueError, RecursionError) as error:
            raise Invalid(f"it is not JSON ({error})") from None
        self.version = declared.version
        self.digest = derive_id(json.dumps(self.document, sort_keys=True), digits=12)
        self.nodes = {snake_name(name): node for name, node in declared.node_types.items()}
        self.edges = {
            snake_name(name): edge for name, edge in declared.edge_types.items() if snake_name(name) != SAME_AS
        }
        self._types = {snake_name(node.id_prefix): name for name, node in self.nodes.items() if node.id_prefix}
        self._relations = {
            snake_name(other): (name, True) for name, edge in self.edges.items() for other in edge.inverse
        }
        for name, edge in self.edges.items():
            self._relations |= {snake_name(other): (name, False) for other in (*edge.names, name)}
        self._validate()

    def _validate(self) -> None:
        if reserved := {IS, ALIAS, SUGGESTION} & self._relations.keys():
            raise Invalid(f"`{min(reserved)}` cannot be the name of a relation")
        if len({self.prefix(name) for name in self.nodes}) < len(self.nodes):
            raise Invalid("two types of entity have the same `id_prefix`")
        for name, edge in self.document["edge_types"].items():
            if extra := edge.keys() - EDGE_KEYS:
                raise Invalid(f"the relation `{name}` has the key `{min(extra)}`; it takes {', '.join(EDGE_KEYS[:5])}")
        for name in self.edges:
            if unknown := [end for ends in self.ends(name) for end in ends if end not in self.nodes]:
                raise Invalid(f"the relation `{name}` names `{unknown[0]}`, which is not among the `node_types`")

    def prefix(self, type_: str) -> str:
        return snake_name((type_ in self.nodes and self.nodes[type_].id_prefix) or type_)

    def type_named(self, name: str) -> str:
        """Return the type that has this name or this id prefix."""
        name = snake_name(name)
        return name if name in self.nodes else self._types.get(name, name)

    def relation_named(self, name: str) -> tuple[str, bool] | None:
        """Return the relation that has this name, and whether the name is for its inverse."""
        return self._relations.get(snake_name(name))

    @functools.cache  # noqa: B019 - a process sees a handful of schemas
    def ends(self, relation: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the types that a relation's source and target may have. An empty tuple allows any."""
        if (edge := self.edges.get(relation)) is None:
            return (), ()
        sources, targets = (() if ANY in end else end for end in map(_as_list, (edge.sources, edge.targets)))
        return tuple(map(snake_name, sources)), tuple(map(snake_name, targets))

    def allows(self, type_: str, allowed: tuple[str, ...]) -> bool:
        """Whether a type fits an end of a relation. An untyped entity, and a type that the schema lacks, always do."""
        return not allowed or type_ in allowed or type_ not in self.nodes or type_ == CONCEPT

    def single(self, relation: str) -> str | None:
        return self.edges[relation].single if relation in self.edges else None

    def name_property(self, type_: str) -> str:
        """Return the property that holds the name of an entity of this type."""
        props = self.nodes[type_].props if type_ in self.nodes else {}
        return "title" if "title" in props and "name" not in props else "name"

    def has_many(self, type_: str, property_: str) -> bool:
        return type_ in self.nodes and self.nodes[type_].props.get(property_, "").endswith("[]")


def _as_list(types: str | Sequence[str]) -> list[str]:
    return [types] if isinstance(types, str) else list(types)


def _canonical(value: Any) -> Any:
    """Put the keys of a schema's document, and the value of `single`, in canonical form."""
    if not isinstance(value, dict):
        return value
    fields = {snake_name(name): _canonical(item) for name, item in value.items()}
    if isinstance(fields.get("single"), str):
        fields["single"] = fields["single"].lower()
    return fields


@functools.lru_cache(maxsize=4)
def schema_of(text: str = STOCK_SCHEMA) -> Schema:
    return Schema(text)


def upgrade_schema(schema: Schema) -> tuple[dict[str, Any], list[str]]:
    """Add to a schema what it lacks of the stock one, changing nothing. Return the document and the paths added."""
    document = json.loads(json.dumps(schema.document))
    stock = schema_of()
    added = []

    def fill(ours: dict[str, Any], theirs: dict[str, Any], path: str) -> None:
        for name, value in theirs.items():
            # A new prefix would change the ids of entities that exist.
            if name not in ours and name != "id_prefix":
                ours[name] = value
                added.append(f"{path}{name}")
            elif isinstance(value, dict) and isinstance(ours[name], dict):
                fill(ours[name], value, f"{path}{name}.")

    # If the schema already has the stock version, then whatever it lacks was removed on purpose.
    if schema.version < stock.version:
        fill(document, stock.document, "")
        document["version"] = stock.version
    return document, added


def merge_schemas(own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Merge two schemas' documents into one that allows all that either does. Otherwise `own` has precedence."""
    document = other | own
    for group in ("node_types", "edge_types"):
        document[group] = dict(own[group])
        for name, theirs in other[group].items():
            ours = own[group].get(name, theirs)
            both = document[group][name] = ours | {key: value for key, value in theirs.items() if key not in ours}
            if "props" in theirs:
                both["props"] = theirs["props"] | both["props"]
            for end in ("from", "to") if group == "edge_types" else ():
                our_types, their_types = _as_list(ours[end]), _as_list(theirs[end])
                if our_types and ANY not in our_types and (not their_types or {*their_types} - {*our_types}):
                    both[end] = list(dict.fromkeys(our_types + their_types)) if their_types else ANY
            if ours.get("single") != theirs.get("single"):
                del both["single"]
    return document
