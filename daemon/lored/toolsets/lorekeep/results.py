"""Entities and facts in the shapes of lorekeep's nodes and edges."""

from lored.graph.views import Answer, EntityOut, FactOut, is_a_line
from lored.toolsets.lorekeep.arguments import Json


def _common(its: EntityOut | FactOut) -> Json:
    author = its.author and {
        "agent": its.author.agent,
        "confidence": its.author.confidence,
        "proposed_at": its.author.time,
    }
    sources = sorted(filter(is_a_line, its.sources))
    return {"id": its.id, "ns": its.namespaces, "valid_from": its.valid_from, "valid_to": its.valid_to} | {
        "src": sources,
        "provenance": author,
    }


def node_of(entity: EntityOut) -> Json:
    merged = {"merged_ids": entity.merged} if entity.merged else {}
    return {"kind": "node", "type": entity.type, "props": {**entity.properties, **merged}} | _common(entity)


def edge_of(fact: FactOut) -> Json:
    props = {"description": fact.description} if fact.description else {}
    return {"kind": "edge", "type": fact.relation, "from": fact.subject, "to": fact.object, "props": props} | _common(
        fact
    )


def graph_of(answer: Answer) -> Json:
    return {"nodes": list(map(node_of, answer.entities)), "edges": list(map(edge_of, answer.facts))} | (
        {"truncated": True} if answer.cut else {}
    )


def hit_of(fact: FactOut) -> Json:
    edge = edge_of(fact)
    return {name: edge[name] for name in ("id", "type", "from", "to", "valid_from", "valid_to", "src")} | {
        "description": fact.description or ""
    }
