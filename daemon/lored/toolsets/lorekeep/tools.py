"""The handlers of lorekeep's tools. Lore's entities are lorekeep's nodes, and Lore's facts are its edges."""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from lored.graph.views import Answer, EntityOut, FactOut, is_a_line
from lored.model import scopes
from lored.model.decoding import convert
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import FLAG_BELOW, QUARANTINE_BELOW
from lored.model.graph.page_values import parse_written_day
from lored.model.lorekeep import description_of, text_of
from lored.toolsets.base import MAX_LIMIT, Asker, NoArguments, Result, ToolSet
from lored.toolsets.lorekeep import arguments
from lored.toolsets.lorekeep.arguments import Json

_ABOUT = "A graph of what is known about services, teams, people and decisions, through time. Search it, and add to it."
OLD_TOOLS = ToolSet("lorekeep-old", _ABOUT, lambda message: Result([{"error": message}]))
TOOLS = ToolSet("lorekeep", _ABOUT, OLD_TOOLS.failure)
# How many adjacent edges `search` gives with each edge that it finds.
_MAX_NEIGHBORS = 4
_IN_INBOX = {"note": "It is in the user's inbox."}


def _shared_fields(element: EntityOut | FactOut) -> Json:
    author = element.author
    return {
        "id": element.id,
        "ns": element.namespaces,
        "valid_from": element.valid_from,
        "valid_to": element.valid_to,
        "src": sorted(filter(is_a_line, element.sources)),
        "provenance": author and {"agent": author.agent, "confidence": author.confidence, "proposed_at": author.time},
    }


def _node_of(entity: EntityOut) -> Json:
    merged = {"merged_ids": entity.merged} if entity.merged else {}
    return {"kind": "node", "type": entity.type, "props": {**entity.properties, **merged}} | _shared_fields(entity)


def _edge_of(fact: FactOut) -> Json:
    props = {"description": fact.description} if fact.description else {}
    edge = {"kind": "edge", "type": fact.relation, "from": fact.subject, "to": fact.object, "props": props}
    return edge | _shared_fields(fact)


def _graph_of(answer: Answer) -> Json:
    graph: Json = {"nodes": list(map(_node_of, answer.entities)), "edges": list(map(_edge_of, answer.facts))}
    if answer.cut:
        graph["truncated"] = True
    return graph


def _hit_of(fact: FactOut) -> Json:
    """Convert a fact to the shorter form of an edge that `search` returns."""
    edge = _edge_of(fact)
    hit = {name: edge[name] for name in ("id", "type", "from", "to", "valid_from", "valid_to", "src")}
    return hit | {"description": fact.description or ""}


async def _view(ask: Asker, view: str, **fields: Any) -> Answer:
    """Return a view of the graph. If what was asked for is not found, the answer is empty."""
    try:
        answer: Answer = await ask("graph", **{"view": view, "whole": True, "limit": MAX_LIMIT} | fields)
    except NotFound:
        return Answer()
    return answer


async def _find_entity(ask: Asker, name: str) -> EntityOut | None:
    return next(iter((await _view(ask, "entity", entity=name, limit=1)).entities), None)


async def _search(ask: Asker, request: arguments.Search, **fields: Any) -> Answer:
    return await _view(ask, "search", query=request.query or "-", limit=min(max(request.limit, 1), MAX_LIMIT), **fields)


@OLD_TOOLS.tool("search")
async def search_nodes(ask: Asker, request: arguments.Search) -> Result:
    """The ids of the nodes that have every word."""
    return Result([entity.id for entity in (await _search(ask, request, ever=True)).entities])


@OLD_TOOLS.tool("get_node")
async def get_node(ask: Asker, request: arguments.Node) -> Json:
    """A node, by its id, name or alias."""
    if (entity := await _find_entity(ask, request.id)) is None:
        raise NotFound("not found or out of scope")
    return _node_of(entity) | ({"_resolved_from_alias": request.id} if entity.id != request.id else {})


@OLD_TOOLS.tool("neighbors")
async def neighbors(ask: Asker, request: arguments.Neighbors) -> Json:
    """The nodes and edges around a node, in both directions and at all times."""
    depth = min(max(request.depth, 1), 5)
    answer = await _view(ask, "neighbours", entity=request.id, relation=request.edge_type, depth=depth, ever=True)
    return _graph_of(answer)


@OLD_TOOLS.tool("at_time")
async def at_time(ask: Asker, request: arguments.AtTime) -> Json:
    """The nodes and edges that were valid on a day."""
    return _graph_of(await _view(ask, "at", as_of=str(parse_written_day(request.time))))


@OLD_TOOLS.tool("history")
async def history(ask: Asker, request: arguments.Node) -> Result:
    """A node, and then its edges, oldest first."""
    graph = _graph_of(await _view(ask, "history", entity=request.id))
    return Result(graph["nodes"] + graph["edges"])


@OLD_TOOLS.tool("changes")
async def changes(ask: Asker, request: arguments.Changes) -> Json:
    """The edges that began or ended from one day up to, but not on, another."""
    start, end = parse_written_day(request.from_t), parse_written_day(request.to_t)
    edges = _graph_of(await _view(ask, "changes", since=str(start), until=str(max(start, end))))["edges"]
    return {
        "began": [edge for edge in edges if edge["valid_from"] and start <= edge["valid_from"] < end],
        "ended": [edge for edge in edges if edge["valid_to"] and start <= edge["valid_to"] < end],
    }


@OLD_TOOLS.tool("list_namespaces")
async def list_namespaces(ask: Asker, request: NoArguments) -> Result:
    """The namespaces that you see."""
    return Result(sorted((await _view(ask, "namespaces")).counts["namespaces"]))


@OLD_TOOLS.tool("schema")
async def schema(ask: Asker, request: NoArguments) -> Json | None:
    """The types of node and edge."""
    return (await _view(ask, "schema")).schema


@OLD_TOOLS.tool("meta")
async def meta(ask: Asker, request: arguments.Topic) -> Json:
    """How much is known and how fresh it is, in all or about a topic."""
    answer = await _view(ask, "coverage", ever=True)
    counts = answer.counts
    oldest, newest = answer.began or (None, None)
    namespaces = (await _view(ask, "namespaces")).counts["namespaces"]
    status: Json = {
        "nodes": sum(counts["entities"].values()),
        "edges": sum(counts["relations"].values()),
        "node_types": counts["entities"],
        "edge_types": counts["relations"],
        "namespaces": sorted(name for name, count in namespaces.items() if count),
        "provenance": {"curator": counts["origins"].get("documents", 0), "agent": counts["origins"].get("told", 0)},
        "freshness": {"oldest": oldest, "newest": newest, "expired": counts["lives"].get("ended", 0)},
        # lorekeep compiles its graph. Lore resolves it on every read, so it reports a compile of just now.
        "compile": {
            "run_id": "live",
            "compiled_at": datetime.now(UTC),
            "merged_count": counts["facts"].get("current", 0),
            "quarantined_count": counts["facts"].get("quarantined", 0),
        },
        "pending": 0,
    }
    if request.topic:
        entities = (await _view(ask, "search", query=request.topic, ever=True)).entities
        status["coverage"] = {
            "topic": request.topic,
            "matching_nodes": len(entities),
            "matching_types": dict(Counter(sorted(entity.type for entity in entities))),
            "node_ids": sorted(entity.id for entity in entities)[:20],
        }
    return status


async def _relate(ask: Asker, confidence: float, **fields: Any) -> Json:
    """Write to the graph in the global scope, and return lorekeep's form of a receipt."""
    confidence = min(max(confidence, 0), 1)
    related = await ask("relate", scope=scopes.GLOBAL, confidence=confidence, **fields)
    if fields.get("action") == "flag":
        status = "pending"
    elif confidence >= FLAG_BELOW:
        status = "merged"
    else:
        status = "flagged" if confidence >= QUARANTINE_BELOW else "quarantined"
    return {
        "accepted": True,
        "id": related.id,
        "status": status,
        "ns": related.namespace,
        "proposed_at": datetime.now(UTC),
        "entry_id": related.entry,
    }


def _properties(props: Json) -> Json:
    """Convert lorekeep's props, which may be any JSON, to texts and lists of texts."""
    return {
        name: list(map(text_of, value)) if isinstance(value, list) else text_of(value)
        for name, value in props.items()
        if value is not None
    }


@OLD_TOOLS.tool("propose_fact", writes=True)
async def propose_fact(ask: Asker, request: arguments.Propose) -> Json:
    """Add a node or an edge. Below a confidence of 0.8 it is flagged, and below 0.5 held back."""
    # Lore sets a fact's namespaces, sources and provenance itself, so any that the caller sends are ignored.
    fields = {name: value for name, value in request.fact.items() if name not in ("ns", "src", "provenance")}
    fact = convert(fields, arguments.Fact)
    dates = {"since": fact.valid_from, "until": fact.valid_to}
    if not (fact.id if fact.kind == "node" else fact.source and fact.target):
        raise Invalid("A node needs an `id`, and an edge `from` and `to`.")
    if fact.kind == "node":
        subject = f"{fact.type}:{re.sub(r'^[^:]*:', '', fact.id)}"
        return await _relate(ask, request.confidence, subject=subject, properties=_properties(fact.props), **dates)
    ends = {"subject": fact.source, "relation": fact.type, "object": fact.target}
    return await _relate(ask, request.confidence, action="link", note=description_of(fact.props), **ends, **dates)


@OLD_TOOLS.tool("link_facts", writes=True)
async def link_facts(ask: Asker, request: arguments.Link) -> Json:
    """Add an edge between two nodes that exist."""
    edge = {"kind": "edge", "type": request.edge_type, "from": request.from_id, "to": request.to_id}
    return await propose_fact(ask, arguments.Propose(edge | {"props": request.props}, request.confidence))


@OLD_TOOLS.tool("update_fact", writes=True)
async def update_fact(ask: Asker, request: arguments.Update) -> Json:
    """Set some of a node's props, or an edge's description."""
    if ":" not in request.id and await _find_entity(ask, request.id) is None:
        note = description_of(request.props)
        return await _relate(ask, request.confidence, action="update", id=request.id, note=note)
    node = await get_node(ask, arguments.Node(request.id))
    receipt = await _relate(ask, request.confidence, subject=node["id"], properties=_properties(request.props))
    return receipt | {"id": node["id"]}


@OLD_TOOLS.tool("flag_contradiction", writes=True)
async def flag_contradiction(ask: Asker, request: arguments.Contradiction) -> Json:
    """Tell the user that two facts disagree. Neither changes."""
    about = f"contradiction: {request.fact_a_id} vs {request.fact_b_id}"
    return await _relate(ask, 1, action="flag", subject=about, note=request.description) | _IN_INBOX


@OLD_TOOLS.tool("suggest_improvement", writes=True)
async def suggest_improvement(ask: Asker, request: arguments.Suggestion) -> Json:
    """Tell the user what the graph lacks."""
    return await _relate(ask, 1, action="flag", note=request.description) | _IN_INBOX


# The newer set starts with all of the older tools, and then replaces `search`.
TOOLS.tools |= OLD_TOOLS.tools


@TOOLS.tool("search")
async def search(ask: Asker, request: arguments.NewSearch) -> Json:
    """The ids of the nodes, and the edges, that have every word. Those near `center_id` come first."""
    when: Json = {"ever": True} if request.as_of.strip().lower() == "all" else {"as_of": request.as_of}
    center = await _find_entity(ask, request.center_id) if request.center_id else None
    answer = await _search(ask, request, entity=center and center.id, **when)
    nodes = [] if request.scope == "facts" else [entity.id for entity in answer.entities]
    facts = [] if request.scope == "nodes" else [await _hit_with_neighbors(ask, fact, when) for fact in answer.facts]
    return {"nodes": nodes, "facts": facts}


async def _hit_with_neighbors(ask: Asker, fact: FactOut, when: Json) -> Json:
    adjacent: Json = {}
    for end in (fact.subject, fact.object):
        answer = await _view(ask, "neighbours", entity=end, limit=_MAX_NEIGHBORS + 1, **when)
        adjacent |= {other.id: _hit_of(other) for other in answer.facts if other.id != fact.id}
    return _hit_of(fact) | {"neighbors": list(adjacent.values())[:_MAX_NEIGHBORS]}


@TOOLS.tool("temporal_query")
async def temporal_query(ask: Asker, request: arguments.TemporalQuery) -> Json:
    """The graph on a day, a node's history, or what changed between two days."""
    mode = {"mode": request.mode}
    params = request.params
    if request.mode == "at_time":
        return mode | await at_time(ask, convert(params, arguments.AtTime))
    if request.mode == "history":
        return mode | {"items": (await history(ask, convert(params, arguments.Node))).blocks}
    if not (params.get("from_time") and params.get("to_time")):
        raise Invalid("from_time and to_time are required for mode=changes")
    return mode | await changes(ask, arguments.Changes(str(params["from_time"]), str(params["to_time"])))


@TOOLS.tool("context")
async def context(ask: Asker, request: arguments.Context) -> Json:
    """The schema, your namespaces, and how much is known."""
    sections = ("schema", "namespaces", "status") if request.section == "all" else (request.section,)
    readers = TOOLS.resources | {"lorekeep://status": lambda ask: meta(ask, request)}
    return {name: await readers[f"lorekeep://{name}"](ask) for name in sections}


@TOOLS.tool("propose_change", writes=True)
async def propose_change(ask: Asker, request: arguments.Change) -> Json:
    """Create a node or an edge, link two nodes, or update props."""
    if request.operation == "create":
        return await propose_fact(ask, arguments.Propose(request.payload, request.confidence))
    fields = request.payload | {"confidence": request.confidence}
    if request.operation == "link":
        return await link_facts(ask, convert(fields, arguments.Link))
    return await update_fact(ask, convert(fields, arguments.Update))


@TOOLS.tool("merge_entities", writes=True)
async def merge_entities(ask: Asker, request: arguments.Merge) -> Json:
    """Make the first node another name for the second."""
    note = request.reason or None
    return await _relate(ask, 1, action="merge", subject=request.from_id, object=request.to_id, note=note)


@TOOLS.tool("review_note", writes=True)
async def review_note(ask: Asker, request: arguments.ReviewNote) -> Json:
    """Tell the user of a contradiction between two facts, or of an improvement."""
    if request.kind == "improvement":
        return await suggest_improvement(ask, request)
    if len(request.fact_ids) != 2:
        raise Invalid("exactly two fact_ids are required for contradiction")
    return await flag_contradiction(ask, arguments.Contradiction(request.description, *request.fact_ids))


async def _namespaces(ask: Asker) -> list[Any]:
    return (await list_namespaces(ask, NoArguments())).blocks


TOOLS.resources = {
    "lorekeep://schema": lambda ask: schema(ask, NoArguments()),
    "lorekeep://namespaces": _namespaces,
    "lorekeep://status": lambda ask: meta(ask, arguments.Topic()),
}
