"""The `remember` operation, and the receipt that every write of a memory replies with."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, TypeVar

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import replace

from lored.callers.call import Call
from lored.memories.team_notices import team_notices
from lored.model import limits
from lored.model.caller import Provenance
from lored.model.code_names import may_name_code
from lored.model.coverage import expand_braces
from lored.model.details import RULE, Details
from lored.model.errors import Invalid, TooLarge
from lored.model.graph.schema import Schema
from lored.model.memories import Memory, derive_key, one_line, short_id, shorten
from lored.model.passages import wrap_as_memory
from lored.model.screen import has_private_tag, limited_distinct, normalise_name
from lored.model.stores import DEVICE, PERSONAL, is_team
from lored.recall.addresses import find
from lored.recall.clashes import Likeness, clash_with, similar_memories
from lored.recall.ledger import Ledger
from lored.recall.visibility import visible
from lored.repo_files.worktrees import Worktrees
from lored.staleness.service import StalenessChecks
from lored.writer.changes import relative_to_root
from lored.writer.details import references_in
from lored.writer.guards import Around
from lored.writer.memories import MemoryWrites
from lored.writer.records import Effect, WriteResult
from lored.writer.requests import Remember, Revise

F = TypeVar("F", Remember, Revise)

_ALIKE_NOTICES = {
    "duplicate": 'It is much like {id} {address}: "{text}" If they say the same, merge them, or archive one.',
    "contradiction": 'It seems to contradict {id} {address}: "{text}" If that no longer holds, archive or edit it.',
}


class Alike(Struct, frozen=True):
    id: str
    address: str
    likeness: Likeness
    text: str


class Receipt(Struct, frozen=True, kw_only=True):
    id: str
    scope: str
    key: str
    title: str
    store: str
    file: Annotated[str | None, Meta(description="The repository's file that it was also written to.")]
    outcome: Effect
    revisions: int
    recurrences: int
    expires: datetime | None
    masked: Annotated[list[str], Meta(description="The kind of each secret that was masked.")]
    notices: list[str]
    status: str
    alike: Annotated[list[Alike], Meta(description="Memories that it seems to repeat or to contradict.")] = []
    also: Annotated[list["Receipt"], Meta(description="For the other ids of the request.")] = []
    failed: Annotated[dict[str, str], Meta(description="The ids that it could not be done to, each with why.")] = {}


async def remember(call: Call, request: Remember) -> Receipt:
    request, around = await prepare(call, request)
    plan = await call.writes(MemoryWrites).remember(request, call.origin.idempotency_key, around)
    written = await call.writer.submit(plan)
    call.service(Ledger).note_saved(call.caller, written.memory)
    if may_name_code(written.memory):
        call.service(StalenessChecks).notice_write(call.caller.place)
    reply = await receipt(call, written, request)
    if written.outcome == "unchanged":
        return reply
    similar = similar_memories(call.index, call.caller, written.memory)
    alike = [Alike(other.id, other.address, how, shorten(one_line(other.text), 200)) for other, how in similar][:2]
    notices = [
        _ALIKE_NOTICES[other.likeness].format(id=short_id(other.id), address=other.address, text=other.text)
        for other in alike
    ]
    return replace(reply, alike=alike, notices=reply.notices + notices)


async def prepare(call: Call, request: F) -> tuple[F, Around]:
    """Normalise a request's entities. Look up the memories that it names and, for an agent's rule, a clashing rule."""
    index, caller = call.index, call.caller
    addresses = list(references_in(request))
    if isinstance(request, Revise) and request.other:
        addresses.append(request.other)
    if len(addresses) > limits.LABELS:
        raise TooLarge(f"That names {len(addresses)} other memories, and the limit is {limits.LABELS}. Give fewer.")
    referred = {address: find(index.rows, caller, address).memory() for address in addresses}
    if request.entities:
        names = limited_distinct(request.entities, "entity name")
        request = replace(request, entities=[_normalise_entity(index.schema, name) for name in names])
    if caller.kind != "agent" or request.kind != RULE:
        return request, Around(referred)
    rule = await _as_rule(call, request)
    return request, Around(referred, await index.scan(lambda rows: clash_with(rows, caller, rule)))


async def _as_rule(call: Call, request: Remember | Revise) -> Memory:
    """Return the rule that a request would result in, with only the fields that the check for clashes reads."""
    caller = call.caller
    paths = tuple(relative_to_root(path, caller.place) for path in limited_distinct(request.paths or (), "path"))
    if isinstance(request, Revise):
        before = find(call.index.rows, caller, request.id).memory()
        return replace(before, text=request.text or before.text, paths=paths or before.paths)
    scope = await call.places.scope_for_writing(caller, request.scope)
    text = request.text[: 2 * limits.RULE_CHARACTERS]
    key = normalise_name(request.key or derive_key(text))
    author = Provenance(kind="agent")
    rule = wrap_as_memory(
        id="", store="", namespace="", scope=scope, key=key, title="", text=text, time=caller.now, provenance=author
    )
    patterns = tuple(pattern for path in paths for pattern in expand_braces(path))
    return replace(rule, paths=patterns, details=Details(section=request.section))


def _normalise_entity(schema: Schema, name: str) -> str:
    prefix, colon, rest = name.strip().partition(":")
    if colon and (schema.type_named(prefix) not in schema.nodes or ":" in rest):
        raise Invalid(f"Name an entity as NAME or TYPE:NAME, with one of: {', '.join(schema.nodes)}.")
    return f"{schema.type_named(prefix)}:{rest.strip()}" if colon else name


async def _publish(call: Call, memory: Memory) -> tuple[str | None, list[str]]:
    """Write a memory to its repository's files, and return the file and notices.

    A failure is only a notice, because the memory is already safe in the journal.
    """
    if memory.audience or has_private_tag(to_builtins(memory)):
        return None, ["It is not for everyone, so the repository's files are left as they are."]
    if worktree := call.publishes_to:
        try:
            path = await call.service(Worktrees).publish(worktree, replace(memory, scope=worktree.scope))
        except (OSError, Invalid) as error:
            return None, [f"It could not be written to the repository's files: {error}"]
        return str(path), [f"It is also in {path.relative_to(worktree.checkout.root)}, to be committed with the code."]
    return None, []


async def receipt(call: Call, written: WriteResult, request: Remember | Revise | None = None) -> Receipt:
    """Finish a write by publishing the memory, if the write calls for that, and return the reply to the caller."""
    memory = written.memory
    file, notices = await _publish(call, memory) if written.publish else (None, [])
    scope = call.index.rows.places.confirmed.current(memory.scope)
    notices += _outcome_notices(call, written)
    notices += _advice(call, written, request, scope)
    notices += team_notices(call, written, request)
    return Receipt(
        id=memory.id,
        scope=scope,
        key=memory.key,
        title=memory.title,
        store=memory.store,
        file=file,
        outcome=written.outcome,
        revisions=memory.revisions,
        recurrences=memory.recurrences,
        expires=memory.expires,
        masked=written.masked,
        notices=notices,
        status=memory.status_at(call.caller.now),
    )


def _outcome_notices(call: Call, written: WriteResult) -> Iterator[str]:
    memory, rows = written.memory, call.index.rows
    if written.outcome == "proposed":
        who = f"a member of {memory.store}" if is_team(memory.store) else "the user"
        yield " ".join(filter(None, [written.waits, f"It has no effect until {who} approves it."]))
    if written.masked:
        secrets = "1 secret" if len(written.masked) == 1 else f"{len(written.masked)} secrets"
        yield f"Masked {secrets} before saving ({', '.join(dict.fromkeys(written.masked))})."
    same_key = rows.select(replace(visible(rows, call.caller), key=memory.key))
    if shadow := next((row.shadowed_by for row in same_key if row.id == memory.id), None):
        yield f"Here it is shadowed by {short_id(shadow)}, which has the same key."
    usual_store = PERSONAL if call.caller.mode == "remote" else DEVICE
    if memory.store != usual_store and written.outcome not in ("proposed", "marked", "confirmed"):
        yield f"This memory is in the {memory.store} store."


def _advice(call: Call, written: WriteResult, request: Remember | Revise | None, scope: str) -> Iterator[str]:
    memory = written.memory
    stayed_personal = isinstance(request, Remember) and request.store is None and memory.store == PERSONAL
    if stayed_personal and (reason := call.router.why_not_shared(memory.scope)):
        yield f"It stays personal. {reason}"
    if request and request.text and request.title is None and written.outcome == "revised" and memory.distinct_title:
        yield f'It keeps its title, "{memory.title}". Change that too if that no longer holds.'
    if isinstance(request, Remember) and request.kind not in (None, memory.kind) and written.outcome == "revised":
        yield f"That text was saved already, as a {memory.kind}, and stays one. Edit it to make it a {request.kind}."
    if call.config.problems and call.caller.kind == "person":
        yield "The configuration has a problem. See `lorectl status`."
    is_other_project = scope.startswith("project::") and scope != call.caller.place.project
    if isinstance(request, Remember) and is_other_project and not call.places.is_bound(scope):
        yield f"No folder belongs to {scope} yet. Run `lorectl scopes bind {scope}` in its folder."


def render_receipt(receipt: Receipt) -> str:
    line = f"{receipt.outcome.capitalize()}: {receipt.id} {receipt.scope}::{receipt.key}"
    if receipt.recurrences > 1:
        line += f" (met {receipt.recurrences} times)"
    failures = (f"Failed: {id_[:200]}: {why}" for id_, why in receipt.failed.items())
    return "\n".join([line, *receipt.notices, *map(render_receipt, receipt.also), *failures])
