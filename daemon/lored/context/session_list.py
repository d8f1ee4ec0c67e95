"""The `sessions` operation: the sessions that Lore's hooks have seen, and what each was about."""

import functools
import itertools
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.index.passages import PassageIndex
from lored.index.terms import fold, query_terms
from lored.learning.intents import states_task
from lored.learning.service import Learner
from lored.model.caller import EVERY
from lored.model.errors import Forbidden
from lored.model.memories import one_line, shorten
from lored.model.passages import session_file
from lored.recall.ledger import Ledger
from lored.transcripts.archive import Archive
from lored.writer.requests import Request

_ABOUT_CHARACTERS = 200
# A session's request is looked for among this many of its first turns.
_OPENING_TURNS = 12
_MOST_WORDS = 12
_MOST_FILES = 5


class ListSessions(Request, frozen=True, kw_only=True):
    query: Annotated[
        str, Meta(description="Words that must all be in its conversation, folder, host or id, or in what it was told.")
    ] = ""
    limit: Annotated[int, Meta(ge=1, le=1_000)] = 30
    offset: Annotated[int, Meta(ge=0, description="How many of the newest to skip.")] = 0


class Session(Struct, frozen=True):
    host: str
    id: str
    cwd: str | None
    seen: datetime
    characters: int
    about: Annotated[str | None, Meta(description="Its first request. Null if its conversation is not recorded.")] = (
        None
    )
    files: Annotated[list[str], Meta(description="Some that it changed, while its hand-off is kept.")] = []

    @property
    def file(self) -> str:
        return session_file(self.host, self.id)


class SessionList(Struct, frozen=True):
    sessions: Annotated[list[Session], Meta(description="Newest first, from every project.")]
    total: Annotated[int, Meta(description="How many match.")]


async def list_sessions(call: Call, request: ListSessions) -> SessionList:
    sessions = newest_first(call)
    for word in request.query.split()[:_MOST_WORDS]:
        sessions = await _having_word(call, sessions, word)
    return SessionList(await with_requests(call, sessions[request.offset :][: request.limit]), len(sessions))


def newest_first(call: Call) -> list[Session]:
    if EVERY not in call.caller.namespaces:
        raise Forbidden("A session's account covers every namespace. Ask without narrowing them.")
    told = "(SELECT total(characters) FROM injections WHERE session = s.n)"
    rows = call.service(Ledger).ask(f"SELECT host, id, cwd, seen, {told} FROM sessions s ORDER BY seen DESC")
    return [
        Session(host, id_, cwd, datetime.fromtimestamp(seen, UTC), int(size)) for host, id_, cwd, seen, size in rows
    ]


async def with_requests(call: Call, sessions: Sequence[Session]) -> list[Session]:
    """Fill in what each session was about. That is read from its conversation, and kept nowhere else."""
    requests = await call.service(Archive).scan(lambda index: [_request_of(index, session) for session in sessions])
    described = []
    for session, request in itertools.zip_longest(sessions, requests or ()):
        handoff = call.service(Learner).handoffs.recent.get(session.file) if request else None
        described.append(replace(session, about=request, files=list(handoff.files)[:_MOST_FILES] if handoff else []))
    return described


def _request_of(index: PassageIndex, session: Session) -> str | None:
    prompts = [turn.text for turn in index.opening_of(session.file, _OPENING_TURNS) if turn.speaker == "user"]
    request = next(filter(states_task, prompts), prompts[0]) if prompts else None
    return request and shorten(one_line(request[: 10 * _ABOUT_CHARACTERS]), _ABOUT_CHARACTERS)


async def _having_word(call: Call, sessions: list[Session], word: str) -> list[Session]:
    query = """SELECT DISTINCT host, id FROM lines JOIN injections ON injections.n = injection
        JOIN sessions ON sessions.n = session WHERE instr(lower(text), lower(?))"""
    told = set(call.service(Ledger).ask(query, word))
    saying = functools.partial(PassageIndex.files_with, beginnings=query_terms(word)[:_MOST_WORDS])
    files = await call.service(Archive).scan(saying) or set()
    return [
        session
        for session in sessions
        if fold(word) in fold(f"{session.host} {session.id} {session.cwd or ''}")
        or (session.host, session.id) in told
        or session.file in files
    ]
