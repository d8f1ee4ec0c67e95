"""Each of lorekeep's tools as requests about the graph."""

import contextlib
import re
from datetime import UTC, datetime
from typing import Any

from lored.graph.views import Answer
from lored.model import scopes
from lored.model.decoding import convert
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import DOUBTFUL, SURE
from lored.model.graph.rules import day_of
from lored.model.lorekeep import description_of, text_of
from lored.toolsets.declaring import Ask, Nothing, Result, ToolSet
from lored.toolsets.lorekeep import arguments
from lored.toolsets.lorekeep.arguments import Json
from lored.toolsets.lorekeep.results import graph_of, hit_of, node_of

_ABOUT = "A graph of what is known about services, teams, people and decisions, through time. Search it, and add to it."
OLD = ToolSet("lorekeep-old", _ABOUT, lambda message: Result([{"error": message}]))
TOOLS = ToolSet("lorekeep", _ABOUT, OLD.failure)
_ALL = 10_000
_HOPS = 4


async def _view(ask: Ask, view: str, **fields: Any) -> Answer:
    """What is not there is an empty answer."""
    with contextlib.suppress(NotFound):
        answer: Answer = await ask("graph", **{"view": view, "whole": True, "limit": _ALL} | fields)
        return answer
    return Answer()


@OLD.tool("search")
async def search_nodes(ask: Ask, request: arguments.Search) -> Result:
    """The ids of the nodes that have every word."""
    answer = await _view(ask, "search", query=request.query or "-", limit=min(max(request.limit, 1), _ALL), ever=True)
    return Result([its.id for its in answer.entities])


@OLD.tool("get_node")
async def get_node(ask: Ask, request: arguments.Node) -> Json:
    """A node, by its id, name or alias."""
    for entity in (await _view(ask, "entity", entity=request.id, limit=1)).entities:
        return node_of(entity) | ({"_resolved_from_alias": request.id} if entity.id != request.id else {})
    raise NotFound("not found or out of scope")


@OLD.tool("neighbors")
async def neighbors(ask: Ask, request: arguments.Neighbors) -> Json:
    """The nodes and edges around a node, in both directions and at all times."""
    depth = min(max(request.depth, 1), 5)
    return graph_of(
        await _view(ask, "neighbours", entity=request.id, relation=request.edge_type, depth=depth, ever=True)
    )


@OLD.tool("at_time")
async def at_time(ask: Ask, request: arguments.AtTime) -> Json:
    """The nodes and edges that were valid on a day."""
    return graph_of(await _view(ask, "at", as_of=str(day_of(request.time))))


@OLD.tool("history")
async def history(ask: Ask, request: arguments.Node) -> Result:
    """A node, and then its edges, oldest first."""
    found = graph_of(await _view(ask, "history", entity=request.id))
    return Result(found["nodes"] + found["edges"])


@OLD.tool("changes")
async def changes(ask: Ask, request: arguments.Changes) -> Json:
    """The edges that began or ended from one day up to, but not on, another."""
    start, end = day_of(request.from_t), day_of(request.to_t)
    edges = graph_of(await _view(ask, "changes", since=str(start), until=str(max(start, end))))["edges"]
    return {
        name: [its for its in edges if its[day] and start <= its[day] < end]
        for name, day in (("began", "valid_from"), ("ended", "valid_to"))
    }


@OLD.tool("list_namespaces")
async def list_namespaces(ask: Ask, request: Nothing) -> Result:
    """The namespaces that you see."""
    return Result(sorted((await _view(ask, "namespaces")).counts["namespaces"]))


@OLD.tool("schema")
async def schema(ask: Ask, request: Nothing) -> Json | None:
    """The types of node and edge."""
    return (await _view(ask, "schema")).schema


@OLD.tool("meta")
async def meta(ask: Ask, request: arguments.Topic) -> Json:
    """How much is known and how fresh it is, in all or about a topic."""
    answer = await _view(ask, "coverage", ever=True)
    counts, (oldest, newest) = answer.counts, answer.began or (None, None)
    status: Json = {
        "nodes": sum(counts["entities"].values()),
        "edges": sum(counts["relations"].values()),
        "node_types": counts["entities"],
        "edge_types": counts["relations"],
        "namespaces": [name for name, count in (await _view(ask, "namespaces")).counts["namespaces"].items() if count],
        "provenance": {"curator": counts["origins"].get("documents", 0), "agent": counts["origins"].get("told", 0)},
        "freshness": {"oldest": oldest, "newest": newest, "expired": counts["lives"].get("ended", 0)},
        # The graph is resolved on every reading, so it is of this moment, and nothing is pending.
        "compile": {
            "run_id": "live",
            "compiled_at": datetime.now(UTC),
            "merged_count": counts["facts"].get("current", 0),
            "quarantined_count": counts["facts"].get("quarantined", 0),
        },
        "pending": 0,
    }
    if request.topic:
        found = (await _view(ask, "search", query=request.topic, ever=True)).entities
        types = [its.type for its in found]
        status["coverage"] = {
            "topic": request.topic,
            "matching_nodes": len(found),
            "matching_types": {name: types.count(name) for name in sorted({*types})},
            "node_ids": sorted(its.id for its in found)[:20],
        }
    return status | {"namespaces": sorted(status["namespaces"])}


async def _relate(ask: Ask, confidence: float, **fields: Any) -> Json:
    confidence = min(max(confidence, 0), 1)
    related = await ask("relate", scope=scopes.GLOBAL, confidence=confidence, **fields)
    status = "merged" if confidence >= SURE else "flagged" if confidence >= DOUBTFUL else "quarantined"
    return {"accepted": True, "id": related.id, "status": "pending" if fields.get("action") == "flag" else status} | {
        "ns": related.namespace,
        "proposed_at": datetime.now(UTC),
        "entry_id": related.entry,
    }


def _properties(props: Json) -> Json:
    return {
        name: list(map(text_of, its)) if isinstance(its, list) else text_of(its)
        for name, its in props.items()
        if its is not None
    }


@OLD.tool("propose_fact", writes=True)
async def propose_fact(ask: Ask, request: arguments.Propose) -> Json:
    """Add a node or an edge. Below a confidence of 0.8 it is flagged, and below 0.5 held back."""
    # Its namespaces, sources and provenance are not the caller's to say.
    given = {name: its for name, its in request.fact.items() if name not in ("ns", "src", "provenance")}
    fact = convert(given, arguments.Fact)
    dates = {"since": fact.valid_from, "until": fact.valid_to}
    if not (fact.id if fact.kind == "node" else fact.source and fact.target):
        raise Invalid("A node needs an `id`, and an edge `from` and `to`.")
    if fact.kind == "node":
        subject = f"{fact.type}:{re.sub(r'^[^:]*:', '', fact.id)}"
        return await _relate(ask, request.confidence, subject=subject, properties=_properties(fact.props), **dates)
    ends = {"subject": fact.source, "relation": fact.type, "object": fact.target}
    return await _relate(ask, request.confidence, action="link", note=description_of(fact.props), **ends, **dates)


@OLD.tool("link_facts", writes=True)
async def link_facts(ask: Ask, request: arguments.Link) -> Json:
    """Add an edge between two nodes that exist."""
    edge = {
        "kind": "edge",
        "type": request.edge_type,
        "from": request.from_id,
        "to": request.to_id,
        "props": request.props,
    }
    return await propose_fact(ask, arguments.Propose(edge, request.confidence))


@OLD.tool("update_fact", writes=True)
async def update_fact(ask: Ask, request: arguments.Update) -> Json:
    """Set some of a node's props, or an edge's description."""
    if ":" not in request.id and not (await _view(ask, "entity", entity=request.id, limit=1)).entities:
        note = description_of(request.props)
        return await _relate(ask, request.confidence, action="update", id=request.id, note=note)
    node = await get_node(ask, arguments.Node(request.id))
    receipt = await _relate(ask, request.confidence, subject=node["id"], properties=_properties(request.props))
    return receipt | {"id": node["id"]}


@OLD.tool("flag_contradiction", writes=True)
async def flag_contradiction(ask: Ask, request: arguments.Contradiction) -> Json:
    """Tell the user that two facts disagree. Neither changes."""
    about = f"contradiction: {request.fact_a_id} vs {request.fact_b_id}"
    return await _relate(ask, 1, action="flag", subject=about, note=request.description) | {
        "note": "It is in the user's inbox."
    }


@OLD.tool("suggest_improvement", writes=True)
async def suggest_improvement(ask: Ask, request: arguments.Suggestion) -> Json:
    """Tell the user what the graph lacks."""
    return await _relate(ask, 1, action="flag", note=request.description) | {"note": "It is in the user's inbox."}


TOOLS.tools |= OLD.tools


@TOOLS.tool("search")
async def search(ask: Ask, request: arguments.WiderSearch) -> Json:
    """The ids of the nodes, and the edges, that have every word. Those near `center_id` come first."""
    when: Json = {"ever": True} if request.as_of.strip().lower() == "all" else {"as_of": request.as_of}
    center = (
        [its.id for its in (await _view(ask, "entity", entity=request.center_id, limit=1)).entities]
        if request.center_id
        else []
    )
    limit = min(max(request.limit, 1), _ALL)
    answer, facts = (
        await _view(ask, "search", query=request.query or "-", entity=next(iter(center), None), limit=limit, **when),
        [],
    )
    for fact in answer.facts if request.scope != "nodes" else ():
        around = [
            (await _view(ask, "neighbours", entity=end, limit=_HOPS + 1, **when)).facts
            for end in (fact.subject, fact.object)
        ]
        others = {its.id: its for near in around for its in near if its.id != fact.id}
        facts.append(hit_of(fact) | {"neighbors": list(map(hit_of, others.values()))[:_HOPS]})
    return {"nodes": [its.id for its in answer.entities if request.scope != "facts"], "facts": facts}


@TOOLS.tool("temporal_query")
async def temporal_query(ask: Ask, request: arguments.TemporalQuery) -> Json:
    """The graph on a day, a node's history, or what changed between two days."""
    mode, params = {"mode": request.mode}, request.params
    if request.mode == "at_time":
        return mode | await at_time(ask, convert(params, arguments.AtTime))
    if request.mode == "history":
        return mode | {"items": (await history(ask, convert(params, arguments.Node))).blocks}
    if not (params.get("from_time") and params.get("to_time")):
        raise Invalid("from_time and to_time are required for mode=changes")
    return mode | await changes(ask, arguments.Changes(str(params["from_time"]), str(params["to_time"])))


@TOOLS.tool("context")
async def context(ask: Ask, request: arguments.Context) -> Json:
    """The schema, your namespaces, and how much is known."""
    sections = ("schema", "namespaces", "status") if request.section == "all" else (request.section,)
    return {
        name: await (meta(ask, request) if name == "status" else TOOLS.resources[f"lorekeep://{name}"](ask))
        for name in sections
    }


@TOOLS.tool("propose_change", writes=True)
async def propose_change(ask: Ask, request: arguments.Change) -> Json:
    """Create a node or an edge, link two nodes, or update props."""
    if request.operation == "create":
        return await propose_fact(ask, arguments.Propose(request.payload, request.confidence))
    fields = request.payload | {"confidence": request.confidence}
    if request.operation == "link":
        return await link_facts(ask, convert(fields, arguments.Link))
    return await update_fact(ask, convert(fields, arguments.Update))


@TOOLS.tool("merge_entities", writes=True)
async def merge_entities(ask: Ask, request: arguments.Merge) -> Json:
    """Make the first node another name for the second."""
    return await _relate(
        ask, 1, action="merge", subject=request.from_id, object=request.to_id, note=request.reason or None
    )


@TOOLS.tool("review_note", writes=True)
async def review_note(ask: Ask, request: arguments.ReviewNote) -> Json:
    """Tell the user of a contradiction between two facts, or of an improvement."""
    if request.kind == "improvement":
        return await suggest_improvement(ask, request)
    if len(request.fact_ids) != 2:
        raise Invalid("exactly two fact_ids are required for contradiction")
    return await flag_contradiction(ask, arguments.Contradiction(request.description, *request.fact_ids))


async def _namespaces(ask: Ask) -> list[Any]:
    return (await list_namespaces(ask, Nothing())).blocks


TOOLS.resources = {
    "lorekeep://schema": lambda ask: schema(ask, Nothing()),
    "lorekeep://namespaces": _namespaces,
    "lorekeep://status": lambda ask: meta(ask, arguments.Topic()),
}
