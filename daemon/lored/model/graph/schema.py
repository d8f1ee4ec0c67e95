"""The types of entity and relation. The format is lorekeep's, with `names`, `inverse` and `single` added."""

import functools
import json
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from lored.model.decoding import in_plain_words
from lored.model.entries import derive_id
from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, SAME_AS, SUGGESTION, word
from lored.model.graph.stock import STOCK

ANY = "*"
# What an entity is taken for if nothing says.
CONCEPT = "concept"
# Many sources describe one thing in their own words, and do not disagree by that.
PROSE = ("summary", "description")
EDGE_KEYS = ("from", "to", "names", "inverse", "single", "props", "label", "inverse_label", "description")


class NodeType(Struct, frozen=True):
    # Each property's type. One that ends in `[]` has many values.
    props: dict[str, str] = {}
    id_prefix: str | None = None


class EdgeType(Struct, frozen=True):
    sources: str | tuple[str, ...] = field(name="from")
    targets: str | tuple[str, ...] = field(name="to")
    # Other words for it in front matter, and words for it from the target's side.
    names: tuple[str, ...] = ()
    inverse: tuple[str, ...] = ()
    # The end that has only one such relation at a time, so that a later one ends the earlier.
    single: Literal["from", "to"] | None = None


class _Declared(Struct, frozen=True):
    node_types: dict[str, NodeType]
    edge_types: dict[str, EdgeType]
    version: int = 0


class Schema:
    def __init__(self, text: str) -> None:
        """Raises `Invalid`, with the cause."""
        try:
            self.document: dict[str, Any] = _lowered(json.loads(text))
            declared = msgspec.convert(self.document, _Declared, strict=False)
        except (ValueError, RecursionError) as error:
            cause = in_plain_words(error) if isinstance(error, msgspec.ValidationError) else f"it is not JSON ({error})"
            raise Invalid(cause) from None
        self.version = declared.version
        self.digest = derive_id(json.dumps(self.document, sort_keys=True), digits=12)
        self.nodes = {word(name): node for name, node in declared.node_types.items()}
        self.edges = {word(name): edge for name, edge in declared.edge_types.items() if word(name) != SAME_AS}
        self._types = {word(node.id_prefix): name for name, node in self.nodes.items() if node.id_prefix}
        self._relations = {word(other): (name, True) for name, edge in self.edges.items() for other in edge.inverse}
        self._relations |= {word(other): (name, False) for name, e in self.edges.items() for other in (*e.names, name)}
        if reserved := {IS, ALIAS, SUGGESTION} & self._relations.keys():
            raise Invalid(f"`{min(reserved)}` cannot be the name of a relation")
        if len({self.prefix(name) for name in self.nodes}) < len(self.nodes):
            raise Invalid("two types of entity have the same `id_prefix`")
        for name, edge in self.document["edge_types"].items():
            if strange := edge.keys() - EDGE_KEYS:
                raise Invalid(
                    f"the relation `{name}` has the key `{min(strange)}`; it takes {', '.join(EDGE_KEYS[:5])}"
                )
        for name in self.edges:
            if unknown := [end for ends in self.ends(name) for end in ends if end not in self.nodes]:
                raise Invalid(f"the relation `{name}` names `{unknown[0]}`, which is not among the `node_types`")

    def prefix(self, type_: str) -> str:
        return word((type_ in self.nodes and self.nodes[type_].id_prefix) or type_)

    def type_named(self, name: str) -> str:
        """From a type's name or its prefix."""
        return word(name) if word(name) in self.nodes else self._types.get(word(name), word(name))

    def relation_named(self, name: str) -> tuple[str, bool] | None:
        """The relation, and whether that name is for its inverse."""
        return self._relations.get(word(name))

    @functools.cache  # noqa: B019 - a process sees a handful of schemas
    def ends(self, relation: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The types that each end may have. None listed means any."""
        if (edge := self.edges.get(relation)) is None:
            return (), ()
        sources, targets = ([end] if isinstance(end, str) else end for end in (edge.sources, edge.targets))
        return tuple(map(word, sources)) * (ANY not in sources), tuple(map(word, targets)) * (ANY not in targets)

    def allows(self, type_: str, allowed: tuple[str, ...]) -> bool:
        """Nothing can be said against a type that the schema lacks, or against an entity that has none yet."""
        return not allowed or type_ in allowed or type_ not in self.nodes or type_ == CONCEPT

    def single(self, relation: str) -> str | None:
        return self.edges[relation].single if relation in self.edges else None

    def naming(self, type_: str) -> str:
        """The property that holds an entity's name."""
        props = self.nodes[type_].props if type_ in self.nodes else {}
        return "title" if "title" in props and "name" not in props else "name"

    def has_many(self, type_: str, property_: str) -> bool:
        return type_ in self.nodes and self.nodes[type_].props.get(property_, "").endswith("[]")


def _lowered(value: Any) -> Any:
    """Names in their one spelling."""
    if isinstance(value, dict):
        return {
            word(name): item.lower() if word(name) == "single" and isinstance(item, str) else _lowered(item)
            for name, item in value.items()
        }
    return value


@functools.lru_cache(maxsize=4)
def schema_of(text: str = STOCK) -> Schema:
    return Schema(text)


def upgraded(schema: Schema) -> tuple[dict[str, Any], list[str]]:
    """A schema with whatever the stock one has and it lacks, and a line for each. Nothing of its own is changed."""
    document, stock, added = json.loads(json.dumps(schema.document)), schema_of(), []

    def fill(ours: dict[str, Any], theirs: dict[str, Any], path: str) -> None:
        for name, value in theirs.items():
            # A new prefix would change the ids of entities that exist.
            if name not in ours and name != "id_prefix":
                ours[name] = value
                added.append(f"{path}{name}")
            elif isinstance(value, dict) and isinstance(ours[name], dict):
                fill(ours[name], value, f"{path}{name}.")

    # What was removed from a schema of this version was removed on purpose.
    if schema.version < stock.version:
        fill(document, stock.document, "")
        document["version"] = stock.version
    return document, added


def widened(own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """A schema's document that allows all that either of two does. Where they only differ, the first holds."""
    document = other | own
    for group in ("node_types", "edge_types"):
        document[group] = dict(own[group])
        for name, theirs in other[group].items():
            ours = own[group].get(name, theirs)
            both = document[group][name] = ours | {key: its for key, its in theirs.items() if key not in ours}
            if "props" in theirs:
                both["props"] = theirs["props"] | both["props"]
            for end in ("from", "to") if group == "edge_types" else ():
                had, added = ([its[end]] if isinstance(its[end], str) else list(its[end]) for its in (ours, theirs))
                if had and ANY not in had and (not added or {*added} - {*had}):
                    both[end] = list(dict.fromkeys(had + added)) if added else ANY
            if ours.get("single") != theirs.get("single"):
                del both["single"]
    return document
