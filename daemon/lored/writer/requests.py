"""The requests that change a memory."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from lored.model import limits
from lored.model.caller import Provenance
from lored.model.memories import Kind


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cwd: Annotated[str | None, Meta(description="The folder that the call is about.")] = None


class Fields(Request, frozen=True, kw_only=True, omit_defaults=True):
    """What both a write and an edit can set. A field that is not sent is kept."""

    title: Annotated[str | None, Meta(description="One line. Default: from the text.")] = None
    kind: Annotated[Kind | None, Meta(description="Default: lesson.")] = None
    tags: Annotated[list[str] | None, Meta(description="Replaces the tags.")] = None
    paths: Annotated[list[str] | None, Meta(description="Folders or globs that it is limited to.")] = None
    audience: Annotated[list[str] | None, Meta(description="Labels that a reader must all have.")] = None
    ttl_days: Annotated[
        Annotated[float, Meta(gt=0, le=limits.TTL_DAYS)] | None, Meta(description="Days until it expires.")
    ] = None
    clear_ttl: Annotated[bool, Meta(description="Never expire.")] = False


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


class Exported(Remember, frozen=True, kw_only=True, omit_defaults=True):
    """A line of an export: a `remember` request, and the state that writing alone would not bring back."""

    id: str | None = None
    status: Literal["active", "archived"] | None = None
    reason: str | None = None
    created: str | None = None
    updated: str | None = None
    expires: str | None = None
    recurrences: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    provenance: Provenance | None = None


class Revise(Fields, frozen=True, kw_only=True, omit_defaults=True):
    id: Annotated[str, Meta(description="An id, its first characters, or SCOPE::KEY.")]
    action: Annotated[Literal["edit", "archive", "restore"], Meta(description="Default: edit.")] = "edit"
    text: Annotated[str | None, Meta(description="The whole new text.")] = None
    reason: Annotated[str | None, Meta(description="Why it is archived or restored.")] = None
    if_revision: Annotated[int | None, Meta(description="Fail unless the memory still has this many revisions.")] = None
