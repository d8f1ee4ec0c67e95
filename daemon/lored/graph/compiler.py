"""Extracting claims with a model. A result is journaled under the passage's hash, and so paid for once."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lored.graph.prompts import claims_in, prompt_for
from lored.index.documents import Documents
from lored.index.index import Index
from lored.index.rows import Rows
from lored.model.caller import OWN_NAMESPACE, Provenance
from lored.model.errors import Invalid, Refused
from lored.model.graph.claims import EXTRACTION, Extraction, Site
from lored.model.graph.schema import Schema
from lored.model.memories import Memory
from lored.model.scopes import GLOBAL
from lored.model.screen import sanitize
from lored.model.stores import DEVICE, OWN_STORES, PERSONAL
from lored.providers import Answer, Models, Paused, Prompt
from lored.runtime.jobs import Jobs
from lored.runtime.service import Service
from lored.runtime.wall_clock import Alarm
from lored.system.config.settings import Settings
from lored.writer.writer import Draft, Writer

_EXTRACTING = "Extracting facts"
# A shorter passage is a label or a greeting.
LEAST_CHARACTERS = 20
_PAGE = 500
_FAULT_SECONDS = 600


class Source(NamedTuple):
    """A passage that a model may be asked about."""

    hash: str
    title: str
    text: str
    store: str
    site: Site
    # Whether "I" in it is the user.
    is_personal: bool
    is_turn: bool = False


class Compiled(Struct):
    extracted: int = 0
    claims: int = 0
    errors: list[str] = []


class Compiler(Service):
    can_wait = True

    def __init__(self, index: Index, writer: Writer, jobs: Jobs, models: Models) -> None:
        self.models = models
        self._index, self._writer, self._jobs = index, writer, jobs
        self._lock = asyncio.Lock()
        # The state of the rows and the settings at the last look, and that which has been dealt with.
        self._seen: object = None
        self._done: tuple[Path, int] | None = None
        self._paused: tuple[object, Alarm] = (None, Alarm())

    async def waiting(self, *, retry: bool) -> AsyncIterator[Source]:
        """The documents' passages that have no result yet."""
        after = 0
        while page := await self._index.scan(functools.partial(_page, after=after, retry=retry)):
            after = page[-1][0]
            for _, source in page:
                yield source

    async def unanswered(self, sources: Sequence[Source], *, retry: bool) -> list[Source]:
        return await self._index.scan(
            lambda rows: [its for its in sources if not Documents(rows).is_extracted(its.hash, retry=retry)]
        )

    @staticmethod
    def prompts(sources: Sequence[Source], schema: Schema) -> list[Prompt]:
        return [prompt_for(its.hash, its.title, its.text, schema, personal=its.is_personal) for its in sources]

    async def extract(
        self, settings: Settings, sources: Sequence[Source], compiled: Compiled, *, retry: bool = False
    ) -> None:
        """Adds to `compiled` as it goes, since it may end by raising `Paused`."""
        async with self._lock:
            documents = Documents(self._index.rows)
            due = {its.hash: its for its in sources if not documents.is_extracted(its.hash, retry=retry)}
            asking = self.models.ask(settings.provider, self.prompts(list(due.values()), self._index.schema))
            async with contextlib.aclosing(asking) as answers:
                async for answer in answers:
                    await self._keep(settings, due[answer.id], answer, compiled)

    async def tick(self, settings: Settings) -> None:
        # Extraction begins once the documents have stayed as they are since the last tick.
        if not settings.provider.model or settings.mode == "off":
            self._jobs.failures.pop(_EXTRACTING, None)
        elif self._index.is_ready and not self._jobs.is_running(_EXTRACTING):
            folder = self._index.folder
            last = Documents(self._index.rows).last_number()
            steady, self._seen = self._seen == (folder, last), (folder, last)
            is_paused = not self._paused[1].is_due and self._paused[0] == self.models.setup(settings.provider)
            if steady and not is_paused and self._done != (folder, last):
                self._jobs.launch(_EXTRACTING, self._index.use(lambda: self._catch_up(settings)))

    def resumed(self) -> None:
        """What held it up may be mended, since a compile has just gone through."""
        self._paused = (None, Alarm())

    async def _catch_up(self, settings: Settings) -> None:
        """One batch at a time, so that a change of the settings is heeded."""
        folder = self._index.folder
        after, last = (
            self._done[1] if self._done and self._done[0] == folder else 0,
            Documents(self._index.rows).last_number(),
        )
        page = await self._index.scan(
            functools.partial(_page, after=after, retry=False, limit=20 * settings.provider.concurrency)
        )
        setup = self.models.setup(settings.provider)
        try:
            await self.extract(settings, [source for _, source in page], Compiled())
        except Exception as error:
            self._paused = (setup, Alarm(error.retry_at if isinstance(error, Paused) else time.time() + _FAULT_SECONDS))
            raise
        self._done = (folder, page[-1][0] if page else last)

    async def _keep(self, settings: Settings, source: Source, answer: Answer, compiled: Compiled) -> None:
        found = Extraction(source.hash, sanitize(settings.provider.model), site=source.site if source.is_turn else None)
        try:
            if answer.error is not None:
                raise Invalid(answer.error)
            claims = claims_in(answer.value, self._index.schema)
            await self._journal(_store_for(source, settings), replace(found, claims=claims))
            compiled.extracted, compiled.claims = compiled.extracted + 1, compiled.claims + len(claims)
        except (Invalid, Refused) as error:
            # Noted on this device alone, so that it is not paid for again and again, and another device may do better.
            await self._journal(DEVICE, replace(found, error=(reason := sanitize(str(error))[:300])))
            compiled.errors.append(f"{source.site.source}: {reason}")

    async def _journal(self, store: str, extraction: Extraction) -> None:
        def plan(draft: Draft) -> None:
            draft.add(
                store, extraction.record, EXTRACTION, extraction, Provenance(kind="daemon"), time=datetime.now(UTC)
            )

        await self._writer.submit(plan)


def _store_for(source: Source, settings: Settings) -> str:
    """Beside its document, so that whoever has the one need not pay for the other."""
    team = settings.team(source.store)
    writable = source.store == PERSONAL or (team is not None and not team.read_only)
    return source.store if writable and settings.mode == "remote" else DEVICE


def _page(rows: Rows, *, after: int, retry: bool, limit: int = _PAGE) -> list[tuple[int, Source]]:
    passages = Documents(rows).unextracted(after, limit, retry=retry, least=LEAST_CHARACTERS)
    return [(n, _source_of(passage)) for n, passage in passages]


def _source_of(passage: Memory) -> Source:
    site = Site(passage.namespace, passage.scope, passage.origin or "")
    # A repository's documents are in the user's namespace by default, but others wrote them.
    is_personal = (site.namespace, site.scope) == (OWN_NAMESPACE, GLOBAL) and passage.store in OWN_STORES
    return Source(passage.key, passage.title, passage.text, passage.store, site, is_personal)
