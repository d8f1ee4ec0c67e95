"""The MCP tools as a model sees them. It reads them in every session, so their list is kept within 6,000 bytes."""

from lored.callers.call import Tool
from lored.context import preview
from lored.graph import operations as graph
from lored.health import status
from lored.memories import reading, remember
from lored.search import ranking

CONTEXT = Tool(
    "Get the rules and lessons for a task or files.",
    preview.render_briefing,
    {
        "task": "What you will do",
        "files": "Files you will touch",
        "view": "A report instead",
        "done": "For moments: finished ids",
    },
)
RECALL = Tool(
    "Search memories, facts, documents, past sessions and commits.",
    ranking.render_hits,
    {
        "query": "Words or an error. Omit to list",
        "about": "Or an entity, or a file for its past",
        "kind": "Only this kind",
        "tags": "Only with these",
        "scope": "* for all repositories",
    },
)
READ = Tool("Fetch hits in full.", reading.render_items, {"ids": "From recall"})
REMEMBER = Tool(
    "Save one fact that a later session would need: a fix, pitfall, convention or the user's correction. Not what "
    "code or git says.",
    remember.render_receipt,
    {
        "text": "Quote errors exactly. A rule is one sentence",
        "cues": "Always give 3 short phrases that a user might type when this would help: the task or symptom in "
        "everyday words, not the text's",
        "key": "Stable name; reuse revises",
        "title": "One line",
        "kind": "Default: lesson",
        "scope": "repo (default), branch or global",
        "paths": "Globs it is limited to",
        "tags": "Labels",
        "ttl_days": "Days it holds",
        "due": "Task: date",
        "evidence": "Rule: why it holds",
        "triggers": "Rule: words of its tasks",
        "rationale": "Decision: why",
        "alternatives": "Decision: what lost",
        "entities": "Decision: what it governs",
        "subject": "State: of what",
        "steps": "Procedure: in order",
        "sources": "Procedure: 2+ ids",
        "period": "Digest: FIRST..LAST",
    },
)
REVISE = Tool(
    "Correct, archive or rate a memory, or close a task.",
    remember.render_receipt,
    {
        "id": "The memory",
        "action": "Default: edit",
        "text": "The whole new text",
        "title": "One line",
        "cues": "As for remember",
        "ttl_days": "Days it holds",
        "reason": "Why",
        "other": "Id, for merge or compare",
        "verdict": "For compare",
        "force": "If read-only",
    },
)
GRAPH = Tool(
    "Read facts about services, teams and people.",
    graph.render_answer,
    {
        "entity": "Name or id",
        "view": "Default: entity",
        "query": "For search",
        "since": "For changes",
        "as_of": "A date",
    },
)
RELATE = Tool(
    "Record or correct a fact of the graph.",
    graph.render_related,
    {
        "action": "Default: assert. end: ceased. retract: was wrong",
        "subject": "Entity; new as TYPE:NAME",
        "relation": "Or a property",
        "object": "The other entity",
        "value": "The property's",
        "id": "Fact to change",
        "note": "How you know",
    },
)
STATUS = Tool("Show scopes and problems.", status.render_status, {})
