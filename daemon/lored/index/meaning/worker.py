"""The worker that holds the model and the vectors.

Its main thread answers searches. A second thread, at the lowest priority, embeds what is new in the indexes.
"""

import contextlib
import functools
import queue
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path

from msgspec.structs import replace

from lore_client import files
from lore_client.embedding import model_in
from lored.index.database import IndexUnusable
from lored.index.meaning.encoder import Encoder
from lored.index.meaning.requests import MAX_BACKLOG, Backlog, FindNearest, Near, Source, UpdateVectors
from lored.index.meaning.vectors import Vectors, VectorsDamaged, connect, drop
from lored.system import native

_FILE = "vectors.db"
# How much nearer a row must be to a text than to the text's anagrams, to be near in meaning and not just in spelling.
_LEAD_OVER_ANAGRAMS = 0.2


class Embedder:
    def __init__(self, model_folder: str, vectors_folder: str) -> None:
        sys.setswitchinterval(0.0005)
        self._folder = Path(vectors_folder)
        self._sources: dict[Source, Vectors] = {}
        self._follows: queue.SimpleQueue[tuple[UpdateVectors, Future[Backlog]]] = queue.SimpleQueue()
        with self._ending_on_failure():
            model = model_in(Path(model_folder))
            if model is None:
                raise FileNotFoundError(f"{model_folder} has no model")
            self._encoder = Encoder(model)
            self._folder.mkdir(parents=True, exist_ok=True)
            self._db = connect(self._folder / _FILE)
        self._encode = functools.lru_cache(maxsize=16)(self._encoder.encode)
        threading.Thread(target=self._keep_up, daemon=True).start()
        native.trim_heap()

    def answer(self, task: UpdateVectors | FindNearest) -> Near | Backlog | Future[Backlog] | None:
        if isinstance(task, FindNearest):
            with self._ending_on_failure():
                return self._near(task)
        caught_up = Future[Backlog]()
        self._follows.put((task, caught_up))
        return caught_up if task.wait else self._backlog(task)

    def _near(self, request: FindNearest) -> Near | None:
        vectors = self._sources.get(request.source)
        if not vectors or _backlog_of(vectors, request.folder) > MAX_BACKLOG or time.time() > request.expires:
            return None
        near = vectors.near(self._db, self._encode(request.text), request)
        anagrams = self._encoder.anagrams(request.text) if request.beyond_spelling else []
        for anagram in anagrams:
            doubted = tuple(near.similarity.keys() - request.also)
            by_letters = vectors.near(self._db, self._encoder.encode(anagram), replace(request, limit=0, also=doubted))
            for n, similarity in by_letters.similarity.items():
                if near.similarity[n] < similarity + _LEAD_OVER_ANAGRAMS:
                    del near.similarity[n]
        return near

    def _backlog(self, task: UpdateVectors) -> Backlog:
        sources = self._sources.copy()
        return {name: _backlog_of(sources.get(name), folder) for name, folder in task.folders.items()}

    def _keep_up(self) -> None:
        native.lower_thread_priority()
        with self._ending_on_failure():
            db = connect(self._folder / _FILE)
            while True:
                # The vectors follow the folders of the latest `UpdateVectors` task. Earlier tasks only get a reply.
                follows = [self._follows.get()]
                while self._step(db, follows[-1][0]) or not self._follows.empty():
                    while not self._follows.empty():
                        follows.append(self._follows.get())
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                native.trim_heap()
                for task, caught_up in follows:
                    caught_up.set_result(self._backlog(task))

    def _step(self, db: sqlite3.Connection, task: UpdateVectors) -> bool:
        """Embed a few rows, and return whether there were any. Memories go first, so sessions cannot delay them."""
        if "passages" not in task.folders:
            self._sources.pop("passages", None)
            with db:
                drop(db, "passages")
        for name, folder in task.folders.items():
            if name not in self._sources or self._sources[name].folder != folder:
                self._sources[name] = Vectors(db, self._encoder, name, folder)
        for name in sorted(task.folders):
            # Skip an index that is damaged or has been replaced. The daemon rebuilds it or names the new folder.
            with contextlib.suppress(IndexUnusable, sqlite3.Error):
                if self._sources[name].step(db):
                    return True
        return False

    @contextlib.contextmanager
    def _ending_on_failure(self) -> Iterator[None]:
        """On any error, delete the vectors if they are damaged, and end the process. The daemon starts another."""
        try:
            yield
        except Exception as error:
            cause = str(error)
            if isinstance(error, VectorsDamaged | sqlite3.DatabaseError | ValueError) and "disk is full" not in cause:
                try:
                    files.remove_folder(self._folder)
                except OSError as failure:
                    cause = str(failure)
            print(" ".join(cause.split())[:300], flush=True)
            native.end_this_worker()
            raise


def _backlog_of(vectors: Vectors | None, folder: bytes) -> int:
    """How many rows of the index in a folder lack a vector. Until that is known, it counts as too many to search."""
    if vectors is None or vectors.folder != folder or vectors.backlog is None:
        return MAX_BACKLOG + 1
    return vectors.backlog
