"""Operations that change memories."""

from datetime import datetime
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.model import limits
from lored.model.caller import Provenance
from lored.model.code_names import may_name_code
from lored.model.coverage import expand_braces
from lored.model.details import RULE, Details
from lored.model.errors import Invalid, TooLarge
from lored.model.graph.schema import Schema
from lored.model.memories import Memory, derive_key, one_line, short_id, shorten
from lored.model.passages import wrap_as_memory
from lored.model.screen import has_private_span, limited_distinct, normalise_name
from lored.model.stores import DEVICE, PERSONAL, is_team
from lored.recall.addresses import find
from lored.recall.clashes import clash_with
from lored.recall.duplicates import Likeness, similar_memories
from lored.recall.ledger import Ledger
from lored.recall.visibility import visible
from lored.repo_files.worktrees import Worktrees
from lored.staleness.service import StalenessChecks
from lored.writer.changes import relative_to_root
from lored.writer.details import references_in
from lored.writer.guards import Around
from lored.writer.memories import MemoryWrites
from lored.writer.records import Effect, WriteResult
from lored.writer.requests import Fields, Remember, Revise

F = TypeVar("F", bound=Fields)


_ALIKE = {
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
    request, around = await surroundings(call, request)
    written = await call.writer.submit(
        await call.writes(MemoryWrites).remember(request, call.origin.idempotency_key, around)
    )
    call.service(Ledger).note_saved(call.caller, written.memory)
    if may_name_code(written.memory):
        call.service(StalenessChecks).notice_write(call.caller.place)
    given = await receipt(call, written, request)
    found = similar_memories(call.index, call.caller, written.memory) if written.outcome != "unchanged" else ()
    others = [Alike(its.id, its.address, likeness, shorten(one_line(its.text), 200)) for its, likeness in found][:2]
    notices = [_ALIKE[its.likeness].format(id=short_id(its.id), address=its.address, text=its.text) for its in others]
    return replace(given, alike=others, notices=given.notices + notices)


async def surroundings(call: Call, request: F) -> tuple[F, Around]:
    """Find the memories that a request names, and for an agent's rule one that it goes against."""
    index, caller, clash = call.index, call.caller, None
    named = [*references_in(request), *filter(None, [getattr(request, "other", None)])]
    if len(named) > limits.LABELS:
        raise TooLarge(f"That names {len(named)} other memories, and the limit is {limits.LABELS}. Give fewer.")
    referred = {address: find(index.rows, caller, address).memory() for address in named}
    if request.entities:
        request = replace(
            request,
            entities=[_entity(index.schema, name) for name in limited_distinct(request.entities, "entity name")],
        )
    if caller.kind == "agent" and request.kind == RULE:
        rule = await _as_rule(call, request)
        clash = await index.scan(lambda rows: clash_with(rows, caller, rule))
    return request, Around(referred, clash)


async def _as_rule(call: Call, request: Fields) -> Memory:
    """What it would be, as far as a clash depends on that."""
    caller, paths = (
        call.caller,
        tuple(relative_to_root(path, call.caller.place) for path in limited_distinct(request.paths or (), "path")),
    )
    if isinstance(request, Revise):
        before = find(call.index.rows, caller, request.id).memory()
        return replace(before, text=request.text or before.text, paths=paths or before.paths)
    assert isinstance(request, Remember)
    scope, text = (
        await call.places.scope_for_writing(caller, request.scope),
        request.text[: 2 * limits.RULE_CHARACTERS],
    )
    key = normalise_name(request.key or derive_key(text))
    rule = wrap_as_memory(
        id="",
        store="",
        namespace="",
        scope=scope,
        key=key,
        title="",
        text=text,
        time=caller.now,
        provenance=Provenance(kind="agent"),
    )
    return replace(
        rule,
        paths=tuple(its for path in paths for its in expand_braces(path)),
        details=Details(section=request.section),
    )


def _entity(schema: Schema, name: str) -> str:
    prefix, colon, rest = name.strip().partition(":")
    if colon and (schema.type_named(prefix) not in schema.nodes or ":" in rest):
        raise Invalid(f"Name an entity as NAME or TYPE:NAME, with one of: {', '.join(schema.nodes)}.")
    return f"{schema.type_named(prefix)}:{rest.strip()}" if colon else name


async def _publish(call: Call, memory: Memory) -> tuple[str | None, list[str]]:
    """The memory is safe in the journal, so a file that cannot be written fails nothing."""
    if memory.audience or has_private_span(memory.text):
        return None, ["It is not for everyone, so the repository's files are left as they are."]
    if worktree := call.publishes_to:
        try:
            path = await call.service(Worktrees).publish(worktree, replace(memory, scope=worktree.scope))
        except (OSError, Invalid) as error:
            return None, [f"It could not be written to the repository's files: {error}"]
        return str(path), [f"It is also in {path.relative_to(worktree.checkout.root)}, to be committed with the code."]
    return None, []


async def receipt(call: Call, written: WriteResult, request: Remember | Revise) -> Receipt:
    file, notices = await _publish(call, written.memory) if written.publish else (None, [])
    memory, caller, rows = written.memory, call.caller, call.index.rows
    scope = rows.places.confirmed.current(memory.scope)
    if written.outcome == "proposed":
        who = f"a member of {memory.store}" if is_team(memory.store) else "the user"
        notices.append(" ".join(filter(None, [written.waits, f"It has no effect until {who} approves it."])))
    if written.masked:
        count, kinds = len(written.masked), ", ".join(dict.fromkeys(written.masked))
        notices.append(f"Masked {count} secret{'s' * (count > 1)} before saving ({kinds}).")
    same_key = rows.select(replace(visible(rows, caller), key=memory.key))
    if shadow := next((row.shadowed_by for row in same_key if row.id == memory.id), None):
        notices.append(f"Here it is shadowed by {short_id(shadow)}, which has the same key.")
    is_elsewhere = memory.store != (PERSONAL if caller.mode == "remote" else DEVICE)
    if is_elsewhere and written.outcome not in ("proposed", "marked", "confirmed"):
        notices.append(f"This memory is in the {memory.store} store.")
    stayed_personal = isinstance(request, Remember) and request.store is None and memory.store == PERSONAL
    if stayed_personal and (doubt := call.router.why_not_shared(memory.scope)):
        notices.append(f"It stays personal. {doubt}")
    if request.text and request.title is None and written.outcome == "revised" and memory.distinct_title:
        notices.append(f'It keeps its title, "{memory.title}". Send a title too if that no longer holds.')
    if call.config.problems and caller.kind == "person":
        notices.append("The configuration has a problem. See `lorectl status`.")
    if (
        isinstance(request, Remember)
        and scope.startswith("project::")
        and not call.places.is_bound(scope)
        and scope != caller.place.project
    ):
        notices.append(f"No folder belongs to {scope} yet. Run `lorectl scopes bind {scope}` in its folder.")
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
        status=memory.status_at(caller.now),
    )


def render_receipt(receipt: Receipt) -> str:
    line = f"{receipt.outcome.capitalize()}: {receipt.id} {receipt.scope}::{receipt.key}"
    if receipt.recurrences > 1:
        line += f" (met {receipt.recurrences} times)"
    failures = (f"Failed: {id_[:200]}: {why}" for id_, why in receipt.failed.items())
    return "\n".join([line, *receipt.notices, *map(render_receipt, receipt.also), *failures])
