"""The requests that change a memory."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from lored.model import limits
from lored.model.caller import Provenance
from lored.model.details import Extra, Verdict
from lored.model.lifecycles import State
from lored.model.memories import Kind

Action = Literal[
    "edit", "archive", "restore", "start", "close", "cancel", "supersede", "deprecate", "reviewed",
    "pin", "unpin", "compare", "merge", "approve", "reject", "helpful", "wrong", "confirm",
]  # fmt: skip
_Days = Annotated[float, Meta(gt=0, le=limits.TTL_DAYS)]
_Priority = Annotated[int, Meta(ge=-1_000, le=1_000)]


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cwd: Annotated[str | None, Meta(description="The folder that the call is about.")] = None


class Fields(Request, frozen=True, kw_only=True, omit_defaults=True):
    """What both a write and an edit can set. A field that is not sent is kept, and an empty one is cleared."""

    title: Annotated[str | None, Meta(description="One line. Default: from the text.")] = None
    cues: Annotated[list[str] | None, Meta(description="A few phrases that a user might type when it would help.")] = (
        None
    )
    kind: Annotated[Kind | None, Meta(description="Default: lesson.")] = None
    tags: Annotated[list[str] | None, Meta(description="Replaces the tags.")] = None
    paths: Annotated[list[str] | None, Meta(description="Folders or globs that it is limited to.")] = None
    audience: Annotated[list[str] | None, Meta(description="Labels that a reader must all have.")] = None
    ttl_days: Annotated[_Days | None, Meta(description="Days until it expires.")] = None
    clear_ttl: Annotated[bool, Meta(description="Never expire.")] = False
    until: Annotated[str | None, Meta(description="A date, session, task:ID, decision:ID or pr:OWNER/REPO#N.")] = None
    review_by: Annotated[str | None, Meta(description="A date, or 90d.")] = None
    entities: Annotated[list[str] | None, Meta(description="What it governs or is about.")] = None
    evidence: Annotated[str | None, Meta(description="Rule: what shows that it holds.")] = None
    links: list[str] | None = None
    pinned: bool | None = None
    priority: Annotated[_Priority | None, Meta(description="Pin: highest first.")] = None
    read_only: bool | None = None
    pinned_for: Annotated[list[str] | None, Meta(description="Pin: only for these users, agents or roles.")] = None
    extra: Annotated[Extra | None, Meta(description="Another tool's fields, to keep. An empty one is removed.")] = None

    section: Annotated[str | None, Meta(description="Rule: a folder such as src/api, or root, in place of paths.")] = (
        None
    )
    always: Annotated[bool | None, Meta(description="Rule: sent whatever the task.")] = None
    triggers: Annotated[list[str] | None, Meta(description="Rule: words of tasks for which it matters.")] = None
    commands: Annotated[list[str] | None, Meta(description="Rule: the commands that it is about.")] = None
    before: Annotated[bool | None, Meta(description="Rule: hold its command or edit once, so that it is read.")] = None
    guard: Annotated[bool | None, Meta(description="Rule: refuse its commands, or else edits of its paths.")] = None
    instead: Annotated[str | None, Meta(description="Rule: what to do in place of what is refused.")] = None
    rationale: Annotated[str | None, Meta(description="Decision.")] = None
    alternatives: list[str] | None = None
    consequences: str | None = None
    supersedes: Annotated[list[str] | None, Meta(description="Ids of decisions or procedures.")] = None
    started: bool | None = None
    blocker: Annotated[str | None, Meta(description="Task.")] = None
    due: Annotated[str | None, Meta(description="Task: a date, or 3d.")] = None
    steps: Annotated[list[str] | None, Meta(description="Procedure or fix.")] = None
    sources: Annotated[list[str] | None, Meta(description="Procedure: ids of two or more memories.")] = None
    subject: Annotated[str | None, Meta(description="State: what it is the state of.")] = None
    period: Annotated[str | None, Meta(description="Digest: FIRST..LAST.")] = None

    reason: Annotated[str | None, Meta(description="Why, for the history.")] = None
    force: Annotated[bool, Meta(description="With a reason, change a read-only pin.")] = False


class Remember(Fields, frozen=True, kw_only=True, omit_defaults=True):
    text: Annotated[str, Meta(description="What to know next time. Quote an error's exact words.")]
    key: Annotated[str | None, Meta(description="A stable name. Writing it again revises that memory.")] = None
    scope: Annotated[str | None, Meta(description="repo (default), branch, project, global, or a scope in full.")] = (
        None
    )
    namespace: Annotated[str | None, Meta(description="Which agents may see it. Default: the caller's own.")] = None
    store: Annotated[
        str | None, Meta(description="personal, device or a team store. Default: as the scope is routed.")
    ] = None
    created: Annotated[str | None, Meta(description="When it was first written, if that was elsewhere.")] = None
    propose: Annotated[bool, Meta(description="Let it wait for review.")] = False


class MemoryState(Struct, frozen=True, kw_only=True):
    """The fields of an imported or learned memory that no `remember` request can set. See `RecordedWrites`."""

    status: State | None = None
    successor: str | None = None
    ended: bool | None = None
    automatic: bool | None = None
    signature: list[str] | None = None
    program: str | None = None
    forms: list[str] | None = None
    handoff: bool | None = None
    marked: bool | None = None
    # The memory comes from a repository's file, which is served in its place unless the memory is newer.
    published: bool = False
    merged: list[str] | None = None
    dismissed: list[str] | None = None
    verdicts: dict[str, Verdict] = {}
    updated: str | None = None
    expires: str | None = None
    recurrences: int | None = None
    provenance: Provenance | None = None


class Revise(Fields, frozen=True, kw_only=True, omit_defaults=True):
    id: Annotated[str, Meta(description="An id, or SCOPE::KEY.")]
    also: Annotated[list[str], Meta(description="More ids to do the same to.", max_length=1_000)] = []
    action: Annotated[Action, Meta(description="Default: edit.")] = "edit"
    text: Annotated[str | None, Meta(description="The whole new text.")] = None
    other: Annotated[str | None, Meta(description="The id that replaces it, or to compare with or merge into.")] = None
    verdict: Verdict | None = None
    if_revision: Annotated[int | None, Meta(description="Fail unless the memory still has this many revisions.")] = None
