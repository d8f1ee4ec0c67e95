"""Extracting claims with a model. Each result is journaled under its passage's hash, so it is paid for once."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Iterable, Sequence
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
from lored.providers import ModelAnswer, Models, Paused, Prompt
from lored.runtime.jobs import Jobs
from lored.runtime.service import Service
from lored.runtime.wall_clock import Alarm
from lored.system.config.settings import Settings
from lored.writer.writer import Writer

_EXTRACTING = "Extracting facts"
# A passage shorter than this is only a label or a greeting, and is not sent to the model.
LEAST_CHARACTERS = 20
_RETRY_SECONDS = 600
# Room for a provider's own words, and for the next step after them.
_REASON_CHARACTERS = 600


class SourcePassage(NamedTuple):
    """A passage that a model may be asked about."""

    hash: str
    title: str
    text: str
    store: str
    site: Site
    # Whether "I" in the text means the user.
    is_personal: bool
    is_turn: bool = False


class Progress(Struct):
    extracted: int = 0
    claims: int = 0
    errors: list[str] = []


class Compiler(Service):
    can_wait = True

    def __init__(self, index: Index, writer: Writer, jobs: Jobs, models: Models) -> None:
        self.models = models
        self._index = index
        self._writer = writer
        self._jobs = jobs
        self._lock = asyncio.Lock()
        # Each is the index's folder and a passage's number: the newest passage at the last tick, and the last one
        # that extraction has dealt with.
        self._position_at_tick: tuple[Path, int] | None = None
        self._position_done: tuple[Path, int] | None = None
        # After a failure, background extraction pauses until the alarm is due or the provider's setup changes.
        self._failed_setup: object = None
        self._retry = Alarm()

    async def pending_in_documents(self, *, retry: bool) -> list[SourcePassage]:
        """Return the documents' passages that have no result yet, and with `retry` also those that failed."""
        sources: list[SourcePassage] = []
        after = 0
        while page := await self._index.scan(functools.partial(_page, after=after, retry=retry)):
            after = max(page)
            sources += page.values()
        return sources

    async def pending_among(self, sources: Sequence[SourcePassage], *, retry: bool) -> list[SourcePassage]:
        return await self._index.scan(lambda rows: _unextracted(rows, sources, retry=retry))

    async def extract(
        self, settings: Settings, sources: Sequence[SourcePassage], progress: Progress, *, retry: bool
    ) -> None:
        """Ask the model and journal its results. `progress` is updated in place, since `Paused` may cut this short."""
        async with self._lock:
            pending = {source.hash: source for source in _unextracted(self._index.rows, sources, retry=retry)}
            prompts = prompts_for(pending.values(), self._index.schema)
            async with contextlib.aclosing(self.models.ask(settings.provider, prompts)) as answers:
                async for answer in answers:
                    await self._save_answer(settings, pending[answer.id], answer, progress)

    async def tick(self, settings: Settings) -> None:
        """Start extracting in the background once no passage has been added since the last tick."""
        if not settings.provider.model or settings.mode == "off":
            self._jobs.failures.pop(_EXTRACTING, None)
        elif self._index.is_ready and not self._jobs.is_running(_EXTRACTING):
            position = self._position()
            is_steady = position == self._position_at_tick
            self._position_at_tick = position
            is_paused = not self._retry.is_due and self._failed_setup == self.models.setup(settings.provider)
            if is_steady and not is_paused and position != self._position_done:
                self._jobs.launch(_EXTRACTING, self._index.use(lambda: self._extract_next_batch(settings)))

    def resume(self) -> None:
        """End a pause of background extraction. Called when `compile` has shown that the provider works again."""
        self._retry = Alarm()

    def _position(self) -> tuple[Path, int]:
        return self._index.folder, Documents(self._index.rows).last_number()

    async def _extract_next_batch(self, settings: Settings) -> None:
        """Extract a single batch, so that a change of the settings takes effect from the next one."""
        folder, last = self._position()
        after = self._position_done[1] if self._position_done and self._position_done[0] == folder else 0
        limit = 20 * settings.provider.concurrency
        page = await self._index.scan(lambda rows: _page(rows, after=after, retry=False, limit=limit))
        setup = self.models.setup(settings.provider)
        try:
            await self.extract(settings, list(page.values()), Progress(), retry=False)
        except Exception as error:
            self._failed_setup = setup
            self._retry = Alarm(error.retry_at if isinstance(error, Paused) else time.time() + _RETRY_SECONDS)
            raise
        self._position_done = (folder, max(page, default=last))

    async def _save_answer(
        self, settings: Settings, source: SourcePassage, answer: ModelAnswer, progress: Progress
    ) -> None:
        empty = Extraction(source.hash, sanitize(settings.provider.model), site=source.site if source.is_turn else None)
        try:
            if answer.error is not None:
                raise Invalid(answer.error)
            claims = claims_in(answer.value, self._index.schema)
            await self._journal(_store_for(source, settings), replace(empty, claims=claims))
            progress.extracted += 1
            progress.claims += len(claims)
        except (Invalid, Refused) as error:
            # A failure is recorded so that it is not paid for again, but only on this device: another may do better.
            reason = sanitize(str(error))[:_REASON_CHARACTERS]
            await self._journal(DEVICE, replace(empty, error=reason))
            progress.errors.append(f"{source.site.source}: {reason}")

    async def _journal(self, store: str, extraction: Extraction) -> None:
        author = Provenance(kind="daemon")
        await self._writer.submit(
            lambda draft: draft.add(store, extraction.record, EXTRACTION, extraction, author, time=datetime.now(UTC))
        )


def prompts_for(sources: Iterable[SourcePassage], schema: Schema) -> list[Prompt]:
    return [prompt_for(item.hash, item.title, item.text, schema, personal=item.is_personal) for item in sources]


def _unextracted(rows: Rows, sources: Sequence[SourcePassage], *, retry: bool) -> list[SourcePassage]:
    documents = Documents(rows)
    return [source for source in sources if not documents.is_extracted(source.hash, retry=retry)]


def _store_for(source: SourcePassage, settings: Settings) -> str:
    """Choose a result's store: the document's own if possible, so that other devices need not pay the model again."""
    team = settings.team(source.store)
    writable = source.store == PERSONAL or (team is not None and not team.read_only)
    return source.store if writable and settings.mode == "remote" else DEVICE


def _page(rows: Rows, *, after: int, retry: bool, limit: int = 500) -> dict[int, SourcePassage]:
    """Return the next passages that have no result, by their numbers in the index."""
    passages = Documents(rows).unextracted(after, limit, retry=retry, least=LEAST_CHARACTERS)
    return {number: _source_of(passage) for number, passage in passages}


def _source_of(passage: Memory) -> SourcePassage:
    site = Site(passage.namespace, passage.scope, passage.origin or "")
    # A repository's documents are in the user's namespace by default, but others wrote them.
    is_personal = (site.namespace, site.scope) == (OWN_NAMESPACE, GLOBAL) and passage.store in OWN_STORES
    return SourcePassage(passage.key, passage.title, passage.text, passage.store, site, is_personal)
