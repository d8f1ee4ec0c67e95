"""One thing that a session was told: its text at the time, and what has become of it since."""

import contextlib
import re
import zlib
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.episodes.service import Episodes
from lored.episodes.visibility import VisibleEpisodes
from lored.learning.service import Learner
from lored.model.errors import Invalid, NotFound
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, body_checksum, shorten
from lored.model.passages import EPISODE, PASSAGE
from lored.model.resolving import changes_in
from lored.model.stores import PERSONAL
from lored.purge.service import Purger
from lored.recall.addresses import find
from lored.recall.injection import TITLE_ONLY, remarks_on
from lored.recall.ledger import HANDOFF, OVERLAP, STANDING, Ledger, was_purged
from lored.recall.reasons import without_scores
from lored.recall.relevance import match_by_words
from lored.recall.search import summary
from lored.recall.standing import Standings
from lored.recall.visibility import visible
from lored.system.schemas import read_schema

# What an id stands for, by the word before its colon. Any other id with a colon is an entity's.
_KINDS = {HANDOFF: "hand-off", EPISODE: "earlier work", OVERLAP: "warning", STANDING: "known failure"}
_TEXT_CHARACTERS = 1_500
# How the line for a part of a document ends: `[ID, from FILE:LINE]`.
_FROM_FILE = re.compile(r", from ([^\]]+):\d+(?:; read has the rest)?\]$")


class Change(Struct, frozen=True):
    kind: Literal["edited", "moved", "retired", "gone", "purged", "continued", "reverted"]
    text: Annotated[str, Meta(description="A sentence that says what has happened.")]
    now: Annotated[str | None, Meta(description="After an edit, the present text.")] = None
    successor: Annotated[str | None, Meta(description="The address of the memory that took its place.")] = None


class Reason(Struct, frozen=True, kw_only=True):
    id: str
    address: Annotated[str | None, Meta(description="Null for what is no memory, or is one no longer.")]
    title: Annotated[str | None, Meta(description="The present one.")]
    why: str
    characters: int = 0
    result: Annotated[str | None, Meta(description="For a fix: whether the command then `worked` or `failed`.")] = None
    present: Annotated[str | None, Meta(description="The id that it has now, if Lore still holds it.")]
    kind: Annotated[str, Meta(description="A memory's kind, or a name for something else, such as `hand-off`.")]
    told: Annotated[str | None, Meta(description="The text at the time. Null if it was left out, or is not kept.")]
    changes: Annotated[list[Change], Meta(description="What has happened to it since it was told.")] = []
    session: Annotated[str | None, Meta(description="For a hand-off or a warning: the session that it is about.")]


class Recorded(NamedTuple):
    """An item as the ledger has it. One that was left out has only an id and a reason."""

    id: str
    why: str
    cost: int = 0
    digest: int | None = None
    text: str | None = None
    # The file of the session that the text quotes, if any.
    source: str | None = None


def describe(call: Call, item: Recorded, time: datetime, result: str | None = None) -> Reason:
    """Compare an item that was recorded at `time` with what Lore holds now."""
    memory = _find(call, item.id) or _same_passage(call, item)
    prefix, colon, rest = item.id.partition(":")
    changes = []
    # Taking a scope off sync purges its memories from one store, and keeps them in another.
    is_in_other_store = memory is not None and memory.id != item.id
    if not is_in_other_store and _was_purged_since(call, item.id, time):
        # The key may have been written again, but that memory is another one.
        memory, item = None, item._replace(why="", text=None)
        changes = [Change("purged", "It has been purged since, so its text is not kept.")]
    elif item.source and call.service(Ledger).is_session_gone(item.source):
        item = item._replace(text=None)
        changes = [Change("gone", "The session that it quotes is no longer on record, so its text is not kept.")]
    elif item.digest is not None:
        changes = _changes_to_notice(call, item, time) if colon else _changes_to_memory(call, item, memory)
    if call.service(Purger).is_unfinished and was_purged(call.index.rows, item.id):
        # The ledger may not have been cleared yet.
        item = item._replace(why="", text=None)
    kind = _KINDS.get(prefix, "facts") if colon else (PASSAGE if _file_told(item) else "memory")
    return Reason(
        id=item.id,
        address=(memory.origin or memory.address) if memory else None,
        title=summary(memory) if memory else None,
        why=without_scores(item.why, memory),
        characters=item.cost,
        result=result,
        present=memory.id if memory else None,
        kind=memory.kind if memory else kind,
        told=item.text or (_text_from_history(call, item, memory) if memory else None),
        changes=changes,
        session=rest if prefix in (HANDOFF, OVERLAP) else None,
    )


def _find(call: Call, address: str) -> Memory | None:
    with contextlib.suppress(NotFound, Invalid):
        return find(call.index.rows, call.caller, address, passages=True).memory()
    return None


def _file_told(item: Recorded) -> str | None:
    ending = _FROM_FILE.search(item.text or "")
    return ending[1] if ending else None


def _is_in_file_told(item: Recorded, passage: Memory) -> bool:
    # A line may give only the end of a path. Without a line, nothing says that the file was another.
    return (passage.origin or "").rpartition(":")[0].endswith(_file_told(item) or "")


def _same_passage(call: Call, item: Recorded) -> Memory | None:
    """Find what has become of a part of a document, whose id changes with its text and its file.

    That is the same text anywhere, or else the part of the same file that is most like it.
    """
    if not (item.text and _file_told(item)):
        return None
    selection = replace(visible(call.index.rows, call.caller), statuses=(PASSAGE,))
    matches = match_by_words(call.index, selection, item.text.rpartition(" [")[0]).matches
    passages = [match.row.memory() for match in sorted(matches, key=lambda match: -match.strength)]
    unchanged = [passage for passage in passages if _is_version_told(item, passage)]
    in_same_file = [passage for passage in passages if _is_in_file_told(item, passage)]
    return next(iter(unchanged or in_same_file), None)


def _was_purged_since(call: Call, id_: str, time: datetime) -> bool:
    record, _, store = id_.partition("@")
    purged_at = call.index.rows.history(store or PERSONAL, record).purged_at
    return purged_at is not None and (purged_at >= time or call.index.rows.address_of(id_) is None)


def _is_version_told(item: Recorded, memory: Memory) -> bool:
    # A decision record is told without its details.
    return item.digest == body_checksum(memory) or (bool(memory.standing) and _is_text_told(item, memory.text))


def _is_text_told(item: Recorded, text: str) -> bool:
    return item.digest == zlib.crc32(text.encode())


def _text_from_history(call: Call, item: Recorded, memory: Memory) -> str | None:
    """Find the version that was told by its checksum, for an item whose own line the ledger does not hold."""
    if item.digest in (None, TITLE_ONLY):
        return None
    if _is_version_told(item, memory):
        return shorten(memory.body, _TEXT_CHARACTERS)
    record, _, store = item.id.partition("@")
    texts = (change.text for _, change in changes_in(call.index.rows.history(store or PERSONAL, record)))
    told = next((text for text in texts if isinstance(text, str) and _is_text_told(item, text)), None)
    return told and shorten(told, _TEXT_CHARACTERS)


def _changes_to_memory(call: Call, item: Recorded, memory: Memory | None) -> list[Change]:
    if memory is None:
        return [Change("gone", "Lore no longer holds this text. Its source was changed, moved or removed.")]
    changes = []
    if item.digest != TITLE_ONLY and not _is_version_told(item, memory):
        what = "Its document" if memory.origin else "It"
        changes.append(Change("edited", f"{what} has been edited since.", now=shorten(memory.body, _TEXT_CHARACTERS)))
    if memory.origin:
        changes += _changes_to_document(call, item, memory)
    elif memory.id != item.id:
        changes.append(Change("moved", f"It has moved to the {memory.store} store since.", successor=memory.id))
    elif (status := memory.status_at(call.caller.now)) != ACTIVE:
        changes.append(_retirement(call, memory, status))
    return changes


def _changes_to_document(call: Call, item: Recorded, passage: Memory) -> list[Change]:
    changes = []
    if not _is_in_file_told(item, passage):
        changes.append(Change("moved", f"It has moved to {passage.origin} since."))
    standings = Standings(call.index.rows, call.caller, read_schema(call.home.stores)[0], passage.scope)
    news = [remark for remark in remarks_on(standings.marked(passage)) if remark not in (item.text or "")]
    if news:
        changes.append(Change("retired", f"Its document is now marked: {'; '.join(news)}."))
    return changes


def _retirement(call: Call, memory: Memory, status: str) -> Change:
    successor = _find(call, memory.successor) if memory.successor else None
    if successor is None or successor.id == memory.id:
        what = {"expired": "has expired", "done": "has been completed", "waiting": "has been put up for review"}
        return Change("retired", f"It {what.get(status, f'has been {status}')} since.")
    if successor.key != memory.key:
        return Change("retired", f"It has been replaced since by “{successor.title}”.", successor=successor.id)
    place = successor.scope if successor.store == memory.store else f"the {successor.store} store"
    now = None if successor.body == memory.body else shorten(successor.body, _TEXT_CHARACTERS)
    return Change("moved", f"It has moved to {place} since.", now=now, successor=successor.id)


def _changes_to_notice(call: Call, item: Recorded, time: datetime) -> list[Change]:
    prefix, _, id_ = item.id.partition(":")

    def reverting_commit(visible: VisibleEpisodes) -> str | None:
        for _, episode in visible.read(visible.index.with_id_starting(visible.numbers(), id_)):
            if revert := visible.revert_of(episode):
                return revert.commit if revert.ended >= time.replace(microsecond=0) else None
        return None

    if prefix == EPISODE and (commit := call.service(Episodes).look(call.caller, None, reverting_commit)):
        return [Change("reverted", f"That work has been reverted since, by commit {commit[:7]}.")]
    handoff = call.service(Learner).handoffs.recent.get(item.source or "")
    if prefix == HANDOFF and handoff and handoff.time > time:
        return [Change("continued", "That session has gone on since.", now=handoff.text)]
    return []
