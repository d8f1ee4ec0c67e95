"""The daemon's side of search by meaning. If the embedder fails or lags, searches go by words alone."""

import asyncio
import contextlib
import os
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from msgspec.structs import replace

from lore_client import embedding, files
from lored.index.index import Index
from lored.index.meaning.requests import MAX_BACKLOG, FindNearest, Near, Source, UpdateVectors
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.runtime.clock import Backoff
from lored.runtime.connections import Launch, ProcessConnection, WorkerFailed
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.system.config.settings import SemanticSettings, Settings

_EMBEDDING = "Search by meaning"
_START_SECONDS = 120.0
# An embedder that gives a search no answer in this time counts as stuck.
_STUCK_SECONDS = 1.0
_WAIT_SECONDS = 7 * 86_400.0
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2.0, 600.0
# Keep the tokenizer and numpy from starting threads, and malloc from holding memory for each thread.
_VARIABLES = {"TOKENIZERS_PARALLELISM": "false", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}


@dataclass
class PassagesState:
    """Where the index of passages is, and how often it has changed. Its writer keeps this up to date."""

    # None while there is no such index.
    folder: Path | None = None
    commits: int = 0


class Meaning(Service):
    def __init__(self, runtime: Runtime, index: Index) -> None:
        self.passages = PassagesState()
        self._home = runtime.home
        self._jobs = runtime.jobs
        self._index = index
        self._folder = runtime.home.index / embedding.VECTORS_FOLDER
        self._installed = embedding.is_installed()
        self._worker: ProcessConnection | None = None
        # The digests (see `_stamp`) of the model that the worker runs, and of the model that the settings last named.
        self._model: str | None = None
        self._chosen: str | None = ""
        # What `_state` was when the worker was last asked to follow the indexes.
        self._followed_state: object = None
        self._backlog: dict[Source, int] = {}
        self._lock = asyncio.Lock()
        self._backoff = Backoff(runtime.clock, _FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)

    def is_ready(self, source: Source) -> bool:
        return self._is_running and source in self._backlog and self._backlog[source] <= MAX_BACKLOG

    @property
    def _is_running(self) -> bool:
        return self._worker is not None and self._worker.is_alive

    @property
    def backlog(self) -> int:
        return sum(self._backlog.values())

    def describe(self, settings: SemanticSettings) -> str:
        """Say which search is in use, and why."""
        if self.is_ready("memories"):
            if "passages" in self._backlog and not self.is_ready("passages"):
                return "by words and meaning; sessions by words alone until their vectors catch up"
            return "by words and meaning"
        folder = self._model_folder(settings)
        if not settings.enabled:
            why = "`semantic.enabled` is off"
        elif not self._has_packages():
            why = "`lorectl init` adds the packages for meaning, or says why this system cannot have them"
        elif embedding.model_in(folder):
            why = "the model has failed" if self._jobs.is_failing(_EMBEDDING) else "the vectors are catching up"
        elif embedding.is_on_the_hub(settings.model):
            why = "`lorectl init` fetches the model"
        else:
            why = f"{folder} has no model"
        return f"by words alone: {why}"

    def problem(self, settings: SemanticSettings) -> str | None:
        """Some installers make Lore's environment anew for an upgrade, without the packages that `init` has added."""
        if settings.enabled and not self._has_packages() and embedding.model_in(self._model_folder(settings)):
            return (
                "Search goes by words alone, since the packages that run the model are missing. Run `lorectl init` "
                "to add them, or `lorectl init --no-model` to do without."
            )
        return None

    async def tick(self, settings: Settings) -> None:
        model = self._choose(settings.semantic)
        is_due = self._index.is_ready and not self._lock.locked() and self._backoff.is_due
        if is_due and (model != self._model or (model and (self.backlog or self._followed_state != self._state()))):
            self._jobs.launch(_EMBEDDING, self._keep_up(settings.semantic, wait=False))

    async def settle(self, settling: Settling) -> None:
        settings = settling.settings.semantic
        if settling.vectors and (self._choose(settings) or self._model):
            await self._jobs.run(_EMBEDDING, self._keep_up(settings, wait=True))

    async def forget_purged(self) -> None:
        # The embedder deletes the old indexes' vectors once it has caught up with the rebuilt indexes.
        async with self._lock:
            if self._worker and self.backlog <= MAX_BACKLOG:
                with contextlib.suppress(WorkerFailed, TimeoutError):
                    return await asyncio.wait_for(self._follow(self._worker, wait=True), _START_SECONDS)
            await self.close()
            return await asyncio.to_thread(files.remove_folder, self._folder)

    async def ask(self, request: FindNearest, seconds: float) -> Near | None:
        if not (self._worker and self.is_ready(request.source) and seconds > 0):
            return None
        try:
            return await self._worker.ask(replace(request, expires=time.time() + seconds), seconds=seconds)
        except WorkerFailed:
            if seconds >= _STUCK_SECONDS:
                # No search waits for this embedder again until a tick has heard from it or replaced it.
                self._followed_state = None
                self._backlog = {}
            return None

    async def close(self) -> None:
        """Stop the embedder. A later tick starts another."""
        worker = self._worker
        self._worker = self._model = self._followed_state = None
        self._backlog = {}
        if worker:
            await worker.aclose()

    async def _keep_up(self, settings: SemanticSettings, *, wait: bool) -> None:
        # With `wait`, a dead embedder is restarted once, because it exits on purpose when it finds damaged vectors.
        for last_try in (not wait, True):
            try:
                async with self._lock:
                    if worker := await self._ensure_worker(settings):
                        await self._follow(worker, wait=False)
                if worker and wait:
                    await self._follow(worker, wait=True)
            except WorkerFailed as error:
                await self.close()
                if last_try:
                    self._backoff.failed()
                    can_fetch = embedding.is_on_the_hub(settings.model)
                    remedy = "Delete it and run `lorectl init`" if can_fetch else "Mend it"
                    advice = f"{remedy}; search goes by words meanwhile."
                    raise Unavailable(f"{error}. The model is in {self._model_folder(settings)}. {advice}") from None
            else:
                if not self.backlog:
                    self._backoff.reset()
                return

    async def _ensure_worker(self, settings: SemanticSettings) -> ProcessConnection | None:
        model = self._stamp(settings)
        if model != self._model or (self._worker and not self._folder.exists()):
            await self.close()
            if model:
                for folder in self._folder.glob("*"):
                    if folder.name != model:
                        await asyncio.to_thread(files.remove_folder, folder)
                folders = (self._model_folder(settings), self._folder / model)
                launch = Launch(f"{__package__}.worker:Embedder", tuple(map(str, folders)), _VARIABLES, "urgent")
                self._worker = await ProcessConnection.open(launch)
                self._model = model
        return self._worker

    async def _follow(self, worker: ProcessConnection, *, wait: bool) -> None:
        self._followed_state = self._state()
        folders: dict[Source, bytes] = {"memories": bytes(self._index.folder)}
        if passages := self.passages.folder:
            folders["passages"] = bytes(passages)
        self._backlog = await worker.ask(
            UpdateVectors(folders, wait), seconds=_WAIT_SECONDS if wait else _START_SECONDS
        )

    def _state(self) -> object:
        changes = self._index.rows.db.execute("SELECT max(seq) FROM changes").fetchone()
        return self._index.folder, changes, astuple(self.passages), self._is_running, self._folder.exists()

    def _choose(self, settings: SemanticSettings) -> str | None:
        """Return the stamp of the model to use. If it is another model, forget the failures of the last one."""
        if (model := self._stamp(settings)) != self._chosen:
            self._chosen = model
            self._backoff.reset()
            self._jobs.forget(_EMBEDDING)
        return model

    def _stamp(self, settings: SemanticSettings) -> str | None:
        """A digest of the model's name and its files' sizes and times. None if no model is to be used."""
        if settings.enabled and (model := embedding.model_in(self._model_folder(settings))) and self._has_packages():
            with contextlib.suppress(OSError):
                statuses = [os.stat(path) for path in model if os.path.exists(path)]
                versions = [(status.st_size, status.st_mtime_ns) for status in statuses]
                return derive_id(ascii([settings.model, versions]), digits=12)
        return None

    def _has_packages(self) -> bool:
        # `lorectl init` may add them while the daemon runs.
        self._installed = self._installed or embedding.is_installed()
        return self._installed

    def _model_folder(self, settings: SemanticSettings) -> Path:
        return embedding.folder_of(str(self._home.path), settings.model)
