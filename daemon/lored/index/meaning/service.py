"""The daemon's side of search by meaning. Whatever is amiss with it, a search goes on by words alone."""

import asyncio
import contextlib
import os
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from msgspec.structs import replace

from lore_client import embedding, files
from lored.index.index import Index
from lored.index.meaning.requests import MOST_BEHIND, FindNearest, Follow, Near, Source
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.runtime.clock import Backoff
from lored.runtime.connections import Launch, ProcessConnection, WorkerFailed
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.system.config.settings import SemanticSettings, Settings

_EMBEDDING = "Search by meaning"
_START_SECONDS, _STUCK_SECONDS = 120.0, 1.0
_WAIT_SECONDS = 7 * 86_400.0
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2.0, 600.0
# Neither library is to start threads of its own.
_VARIABLES = {"TOKENIZERS_PARALLELISM": "false", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}


@dataclass
class PassagesState:
    """How the index of passages stands. Whoever writes that index keeps this up to date."""

    # None while there is no such index.
    folder: Path | None = None
    commits: int = 0


class Meaning(Service):
    def __init__(self, runtime: Runtime, index: Index) -> None:
        self.passages = PassagesState()
        self._home = home = runtime.home
        self._jobs = runtime.jobs
        self._index = index
        self._folder = home.index / embedding.VECTORS_FOLDER
        self._installed = embedding.is_installed()
        self._worker: ProcessConnection | None = None
        # What the worker was started with, and the indexes as it last heard of them.
        self._model: str | None = None
        self._chosen: str | None = ""
        self._told: object = None
        self._backlog: dict[Source, int] = {}
        self._lock = asyncio.Lock()
        self._backoff = Backoff(runtime.clock, _FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)

    def is_ready(self, source: Source) -> bool:
        return (
            self._worker is not None
            and self._worker.is_alive
            and self._backlog.get(source, MOST_BEHIND + 1) <= MOST_BEHIND
        )

    @property
    def backlog(self) -> int:
        return sum(self._backlog.values())

    def describe(self, settings: SemanticSettings) -> str:
        """Which search is in use, and why."""
        folder = embedding.folder_of(str(self._home.path), settings.model)
        if self.is_ready("memories"):
            behind = "passages" in self._backlog and not self.is_ready("passages")
            return "by words and meaning" + "; sessions by words alone until their vectors catch up" * behind
        if not settings.enabled:
            why = "`semantic.enabled` is off"
        elif not self._installed:
            why = f"for meaning, {embedding.INSTALL_HINT} and run `lorectl init`"
        elif not embedding.model_in(folder):
            why = (
                "`lorectl init` fetches the model"
                if embedding.is_on_the_hub(settings.model)
                else f"{folder} has no model"
            )
        else:
            why = "the model has failed" if self._jobs.is_failing(_EMBEDDING) else "the vectors are catching up"
        return f"by words alone: {why}"

    async def tick(self, settings: Settings) -> None:
        model = self._choose(settings.semantic)
        is_due = self._index.is_ready and not self._lock.locked() and self._backoff.is_due
        if is_due and (model != self._model or (model and (self.backlog or self._told != self._indexes()))):
            self._jobs.launch(_EMBEDDING, self._keep_up(settings.semantic, wait=False))

    async def settle(self, settling: Settling) -> None:
        settings = settling.settings.semantic
        if settling.vectors and (self._choose(settings) or self._model):
            await self._jobs.run(_EMBEDDING, self._keep_up(settings, wait=True))

    async def forget_purged(self) -> None:
        # The embedder drops the old indexes' vectors once it has followed the new ones.
        async with self._lock:
            if self._worker and self.backlog <= MOST_BEHIND:
                with contextlib.suppress(WorkerFailed, TimeoutError):
                    return await asyncio.wait_for(self._tell(self._worker, wait=True), _START_SECONDS)
            await self._stop()
            return await asyncio.to_thread(files.remove_folder, self._folder)

    async def ask(self, ask: FindNearest, seconds: float) -> Near | None:
        if not (self._worker and self.is_ready(ask.source) and seconds > 0):
            return None
        try:
            return await self._worker.ask(replace(ask, expires=time.time() + seconds), seconds=seconds)
        except WorkerFailed:
            if seconds >= _STUCK_SECONDS:
                # No search waits for this embedder again until a tick has heard from it or replaced it.
                self._told = None
                self._backlog = {}
            return None

    async def close(self) -> None:
        await self._stop()

    async def _keep_up(self, settings: SemanticSettings, *, wait: bool) -> None:
        # One that has died, as it does on finding its vectors damaged, is started again at once for a waiting caller.
        for last_try in (not wait, True):
            try:
                async with self._lock:
                    worker = await self._started(settings)
                    await self._tell(worker, wait=False) if worker else None
                await self._tell(worker, wait=True) if worker and wait else None
            except WorkerFailed as error:
                await self._stop()
                if last_try:
                    self._backoff.failed()
                    folder = embedding.folder_of(str(self._home.path), settings.model)
                    remedy = (
                        "Delete it and run `lorectl init`" if embedding.is_on_the_hub(settings.model) else "Mend it"
                    )
                    raise Unavailable(
                        f"{error}. The model is in {folder}. {remedy}; search goes by words meanwhile."
                    ) from None
            else:
                if not self.backlog:
                    self._backoff.reset()
                return

    async def _started(self, settings: SemanticSettings) -> ProcessConnection | None:
        if (model := self._stamp(settings)) != self._model or (self._worker and not self._folder.exists()):
            await self._stop()
            for old in (its for its in self._folder.glob("*") if model and its.name != model):
                await asyncio.to_thread(files.remove_folder, old)
            if model:
                folders = (embedding.folder_of(str(self._home.path), settings.model), self._folder / model)
                launch = Launch(f"{__package__}.worker:Embedder", tuple(map(str, folders)), _VARIABLES, "urgent")
                self._worker = await ProcessConnection.open(launch)
                self._model = model
        return self._worker

    async def _tell(self, worker: ProcessConnection, *, wait: bool) -> None:
        self._told = self._indexes()
        folders: dict[Source, bytes] = {"memories": bytes(self._index.folder)}
        if passages := self.passages.folder:
            folders["passages"] = bytes(passages)
        self._backlog = await worker.ask(Follow(folders, wait), seconds=_WAIT_SECONDS if wait else _START_SECONDS)

    async def _stop(self) -> None:
        worker = self._worker
        self._worker = self._model = self._told = None
        self._backlog = {}
        if worker:
            await worker.close()

    def _indexes(self) -> object:
        changes = self._index.rows.db.execute("SELECT max(seq) FROM changes").fetchone()
        return (
            self._index.folder,
            changes,
            astuple(self.passages),
            self._worker and self._worker.is_alive,
            self._folder.exists(),
        )

    def _choose(self, settings: SemanticSettings) -> str | None:
        """One model's failure says nothing of another."""
        if (model := self._stamp(settings)) != self._chosen:
            self._chosen = model
            self._backoff.reset()
            self._jobs.forget(_EMBEDDING)
        return model

    def _stamp(self, settings: SemanticSettings) -> str | None:
        """Tells one model from another. None if none is to be used."""
        folder = embedding.folder_of(str(self._home.path), settings.model)
        if not (settings.enabled and self._installed and (model := embedding.model_in(folder))):
            return None
        with contextlib.suppress(OSError):
            files = [(its.st_size, its.st_mtime_ns) for its in map(os.stat, filter(os.path.exists, model))]
            return derive_id(ascii([settings.model, files]), digits=12)
        return None
