"""The arguments of the `lore-*` tools. Any that only tune the vault tool's search or layout are ignored."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Day = Annotated[str | None, Meta(description="YYYY-MM-DD; empty clears it.")]
Limit = Annotated[int, Meta(ge=1, le=1_000)] | None
Kind = Literal[
    "note", "policy", "operational", "runbook", "incident", "postmortem", "decision", "task", "procedure", "state"
]
Status = Literal["informational", "proposed", "accepted", "superseded", "deprecated", "rejected"]
Confidence = Literal["certain", "likely", "speculative"]


# The `scope` argument: whom a memory is for, and how long it lasts.
class Bundle(Struct, rename="camel", forbid_unknown_fields=True):
    kind: Literal["team", "project", "user", "agent", "role", "session", "run", "environment", "global"] | None = None
    key: str | None = None
    audience: str | None = None
    lifetime: (
        Literal["persistent", "expires", "session-only", "until-task-closed", "until-decision-superseded"] | None
    ) = None
    expires_at: Day = None


class InProject(Struct, rename="camel", kw_only=True):
    project_name: str | None = None


class Paged(InProject, kw_only=True):
    limit: Limit = None
    start_cursor: str | None = None
    include_synopsis: bool = True


class Write(InProject, kw_only=True):
    project_names: list[str] = []
    topic_name: str | None = None
    topic_key: str | None = None
    tags: list[str] | None = None
    keywords: str | None = None
    synopsis: str | None = None
    confidence: Confidence | None = None
    author: str | None = None
    agent: str | None = None
    session: str | None = None
    scope: Bundle | None = None
    expires_at: Day = None
    expires_on: Annotated[str | None, Meta(description="pr-closed:OWNER/REPO#N or task-closed:ID.")] = None
    review_by: Day = None
    supersedes_ids: list[str] | None = None
    affects_ids: list[str] | None = None
    reason: str | None = None


class Context(InProject, kw_only=True):
    action: Literal["status", "wake-up", "digest"]
    user_query: str | None = None
    mode: Literal["full", "task-only"] = "full"
    governance_context: bool = False
    include_expired: bool = False
    expand: bool = False
    debug: bool = False
    limit: Limit = None
    period: Literal["day", "week"] = "day"
    since: str | None = None
    until: str | None = None


class Memory(Write, kw_only=True):
    action: Literal[
        "save", "update", "archive", "expand", "history", "suggest-topic-key", "compare", "approve", "reject", "promote"
    ]
    memory_id: str | None = None
    ids: Annotated[list[str], Meta(max_length=20)] = []
    title: str | None = None
    content: str | None = None
    kind: Kind | None = None
    source: Literal["conversation", "autosave_learning", "file", "manual", "digest"] | None = None
    status: Status | None = None
    subject: str | None = None
    replace: bool = False
    memory_id_a: str | None = None
    memory_id_b: str | None = None
    verdict: Literal["conflicts_with", "supersedes", "scoped", "related", "compatible", "not_conflict"] | None = None
    affected_memory_id: Annotated[str | None, Meta(description="For supersedes: the one that is replaced.")] = None
    judge_confidence: float | None = None
    reviewer: str | None = None
    target_name: Annotated[str | None, Meta(description="A team store.")] = None
    dry_run: bool = False


class Pinned(Paged, kw_only=True):
    action: Literal["pin", "unpin", "update", "list"]
    memory_id: str | None = None
    priority: int | None = None
    audience: Annotated[str | None, Meta(description="Users, agents or roles, with commas; or all.")] = None
    mutability: Literal["mutable", "read-only"] | None = None
    force: bool = False
    reason: str | None = None
    include_all_audiences: bool = False


class Query(Paged, kw_only=True):
    action: Literal["recall", "search", "ask", "audit"]
    query: str | None = None
    mode: Literal["contains", "semantic", "hybrid"] = "semantic"
    strategy: Literal["planned", "direct"] | None = None
    intent: str | None = None
    explain: bool = False
    kind: Kind | None = None
    source: str | None = None
    status: Status | None = None
    topic_name: str | None = None
    tags: list[str] = []
    review_before: str | None = None
    include_content: bool = False
    entity: str | None = None
    as_of: Annotated[str | None, Meta(description="What was known on this day.")] = None
    include_history: bool = False
    include_context: bool = True


class Fact(InProject, kw_only=True):
    action: Literal["create", "invalidate", "extend"]
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None
    confidence: Confidence = "certain"
    source_memory_id: str | None = None
    agent: str | None = None
    session: str | None = None
    scope: Bundle | None = None
    fact_id: str | None = None
    review_by: Day = None


class Task(Write, kw_only=True):
    action: Literal["create", "update", "close", "close-many", "list", "reconcile"]
    task_id: str | None = None
    ids: list[str] = []
    subject: str | None = None
    description: str | None = None
    entity: str | None = None
    state: Literal["open", "in-progress", "blocked", "done", "cancelled"] | None = None
    blocked_by: str | None = None
    due_date: Day = None
    due_before: str | None = None
    min_score: float | None = None
    limit: Limit = None
    start_cursor: str | None = None
    include_synopsis: bool = True


class Decision(Write, kw_only=True):
    action: Literal["create", "list", "get", "context", "supersede", "review"]
    decision_id: str | None = None
    decision: str | None = None
    rationale: str | None = None
    alternatives: str | list[str] | None = None
    consequences: str | None = None
    affects: list[str] | None = None
    status: Status | None = None
    decided_at: str | None = None
    entity: str | None = None
    old_decision_id: str | None = None
    new_decision_id: str | None = None
    review_before: str | None = None
    limit: Limit = None
    start_cursor: str | None = None
    include_synopsis: bool = True


class Procedure(Write, kw_only=True):
    action: Literal["scan-candidates", "propose", "deprecate"]
    memory_id: str | None = None
    title: str | None = None
    entity: str | None = None
    activation_conditions: list[str] = []
    steps: list[str] = []
    failure_modes: list[str] = []
    notes: str | None = None
    source_memory_ids: list[str] = []
    min_score: float = 0
    limit: Limit = None


class Project(Struct, kw_only=True):
    action: Literal["list", "get"]
    name: str | None = None
    status: Literal["active", "archived", "any"] = "active"
