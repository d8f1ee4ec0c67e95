"""The requests for a purge, and the reply to them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from lored.model import limits
from lored.sync.status import StoreState
from lored.writer.requests import Request

_Expected = Annotated[
    str | None, Meta(description="The `digest` of a dry run. If anything else would go now, nothing new is purged.")
]


class Purge(Request, frozen=True, kw_only=True):
    ids: Annotated[list[str], Meta(description="Memories. A passage's id names its session or document.")] = []
    sessions: Annotated[list[str], Meta(description="By the host's id, or the name of the session's file.")] = []
    documents: Annotated[list[str], Meta(description="Documents or folders of them, by absolute path.")] = []
    scope: Annotated[str | None, Meta(description="All that is in it. A repository takes its branches along.")] = None
    store: Annotated[
        str | None, Meta(description="Only in this store. A team's part of a scope goes only if it is named.")
    ] = None
    dry_run: Annotated[bool, Meta(description="Only say what would go.")] = False
    expected: _Expected = None


class PurgeReport(Struct, frozen=True, kw_only=True):
    dry_run: bool
    records: Annotated[int, Meta(description="Memories, statements and extractions.")]
    sessions: int
    documents: int
    files: Annotated[int, Meta(description="Of a repository's own memory.")]
    named: Annotated[list[str], Meta(description="The first 50 things that go.")]
    notices: Annotated[list[str], Meta(description="What else it does, and what it cannot reach.")]
    stores: Annotated[list[StoreState], Meta(description="Those that it changes, as they stand afterwards.")]
    unfinished: Annotated[
        list[str], Meta(description="Why purged text is still on this device. The daemon keeps trying.")
    ] = []
    resumed: Annotated[bool, Meta(description="Whether an earlier purge was unfinished, and is taken up too.")] = False
    digest: Annotated[str, Meta(description="Stands for all that goes. See `expected`.")] = ""


class PurgeRetired(Request, frozen=True, kw_only=True):
    status: Literal["archived", "expired"]
    days: Annotated[float, Meta(ge=0, le=limits.TTL_DAYS, description="Only those unchanged for so long.")] = 0
    id: Annotated[str | None, Meta(description="Only this one.")] = None
    dry_run: Annotated[bool, Meta(description="Only say what would go.")] = False
    expected: _Expected = None
