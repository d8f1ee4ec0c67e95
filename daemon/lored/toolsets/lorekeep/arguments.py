"""The arguments of lorekeep's tools."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Day = Annotated[str, Meta(description="YYYY-MM-DD.")]
Json = dict[str, Any]


class Search(Struct):
    query: str
    limit: int = 10


class NewSearch(Search):
    scope: Literal["nodes", "facts", "both"] = "both"
    center_id: str = ""
    as_of: Annotated[str, Meta(description="A date, or all. Default: today.")] = ""


class Node(Struct):
    id: str


class Neighbors(Node):
    edge_type: str = ""
    depth: int = 1


class AtTime(Struct):
    time: Day


class Changes(Struct):
    from_t: Day
    to_t: Day


class TemporalQuery(Struct):
    mode: Literal["at_time", "history", "changes"]
    params: Annotated[Json, Meta(description="time; id; or from_time and to_time.")] = {}


class Topic(Struct):
    topic: str = ""


class Context(Topic):
    section: Literal["all", "schema", "namespaces", "status"] = "all"


class Propose(Struct):
    fact: Annotated[Json, Meta(description="kind node with id, type and props; or kind edge with type, from and to.")]
    confidence: float


class Fact(Struct, rename={"source": "from", "target": "to"}):
    kind: Literal["node", "edge"]
    type: str
    id: str = ""
    source: str = ""
    target: str = ""
    props: Json = {}
    valid_from: str | None = None
    valid_to: str | None = None


class Link(Struct):
    from_id: str
    to_id: str
    edge_type: str
    confidence: float
    props: Json = {}


class Update(Node):
    props: Json
    confidence: float


class Change(Struct):
    operation: Literal["create", "link", "update"]
    payload: Annotated[Json, Meta(description="A fact; from_id, to_id, edge_type and props; or id and props.")]
    confidence: float


class Merge(Struct):
    from_id: str
    to_id: str
    reason: str = ""


class Suggestion(Struct):
    description: str


class Contradiction(Suggestion):
    fact_a_id: str
    fact_b_id: str


class ReviewNote(Suggestion):
    kind: Literal["contradiction", "improvement"]
    fact_ids: list[str] = []
