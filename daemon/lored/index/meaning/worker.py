"""The worker that holds the model and the vectors: `python -m lored.index.meaning.worker MODEL VECTORS`.

Its main thread answers questions. Another, which gives way to everything, embeds what is new in the indexes.
"""

import contextlib
import functools
import queue
import sqlite3
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

import msgspec

from lore_client import files
from lore_client.embedding import model_in
from lored.index.database import Unusable
from lored.index.meaning.encoder import Encoder
from lored.index.meaning.requests import MOST_BEHIND, Ask, Follow, Near, Source, State
from lored.index.meaning.vectors import Damaged, Vectors, connect, drop
from lored.runtime.workers import become_worker
from lored.system import native


class Embedder:
    def __init__(self, encoder: Encoder, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._encoder, self._path = encoder, folder / "vectors.db"
        self._db = connect(self._path)
        self._encode = functools.lru_cache(maxsize=16)(encoder.encode)
        self._sources: dict[Source, Vectors] = {}
        self._wishes: queue.SimpleQueue[tuple[bytes, Follow]] = queue.SimpleQueue()
        self._writing = threading.Lock()
        threading.Thread(target=self._keep_up, daemon=True).start()

    def take(self, number: bytes, request: Follow | Ask) -> None:
        if isinstance(request, Ask):
            return self._say(number, self._near(request))
        self._wishes.put((number, request))
        return None if request.wait else self._say(number, self._state(request))

    def _near(self, ask: Ask) -> Near | None:
        vectors = self._sources.get(ask.source)
        if not vectors or vectors.folder != ask.folder or _behind(vectors) > MOST_BEHIND or time.time() > ask.expires:
            return None
        return vectors.near(self._db, self._encode(ask.text), ask)

    def _state(self, wish: Follow) -> State:
        held = {name: its for name, its in self._sources.items() if wish.folders.get(name) == its.folder}
        return State({name: _behind(held.get(name)) for name in wish.folders})

    def _keep_up(self) -> None:
        native.give_way_in_thread()
        try:
            db, waiting = connect(self._path), list[tuple[bytes, Follow]]()
            while True:
                wishes = [self._wishes.get()]
                while self._step(db, wishes[-1][1]) or not self._wishes.empty():
                    while not self._wishes.empty():
                        waiting += [its for its in wishes if its[1].wait]
                        wishes = [self._wishes.get()]
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                native.trim_heap()
                for number, wish in (its for its in (*waiting, *wishes) if its[1].wait):
                    self._say(number, self._state(wish))
                waiting = []
        except Exception as error:
            _give_up(error, self._path.parent)

    def _step(self, db: sqlite3.Connection, wish: Follow) -> bool:
        """Memories come first, so that no import of history holds them up."""
        if "passages" not in wish.folders:
            self._sources.pop("passages", None)
            with db:
                drop(db, "passages")
        for name, folder in wish.folders.items():
            if name not in self._sources or self._sources[name].folder != folder:
                self._sources[name] = Vectors(db, self._encoder, name, folder)
        for name in sorted(wish.folders):
            # An index that is damaged or has been replaced is the daemon's to deal with.
            with contextlib.suppress(Unusable, sqlite3.Error):
                if self._sources[name].step(db):
                    return True
        return False

    def _say(self, number: bytes, answer: Near | State | None) -> None:
        with self._writing:
            sys.stdout.buffer.write(b"%b %b\n" % (number, msgspec.json.encode(answer)))
            sys.stdout.buffer.flush()


def _behind(vectors: Vectors | None) -> int:
    return MOST_BEHIND + 1 if vectors is None or vectors.backlog is None else vectors.backlog


def _give_up(error: Exception, vectors: Path) -> NoReturn:
    """The daemon reads the last line, and starts another embedder."""
    if isinstance(error, Damaged | sqlite3.DatabaseError | ValueError) and "disk is full" not in str(error):
        try:
            files.remove_folder(vectors)
        except OSError as failure:
            error = failure
    print(" ".join(str(error).split())[:300], flush=True)
    native.end_this_worker()
    raise SystemExit(1)


def main() -> None:
    requests, (model_folder, vectors) = become_worker(urgent=True), map(Path, sys.argv[1:])
    sys.setswitchinterval(0.0005)
    decoder = msgspec.json.Decoder(Follow | Ask)
    try:
        if (model := model_in(model_folder)) is None:
            raise FileNotFoundError(f"{model_folder} has no model")
        embedder = Embedder(Encoder(model), vectors)
        native.trim_heap()
        for line in requests:
            number, _, request = line.partition(b" ")
            embedder.take(number, decoder.decode(request))
    except Exception as error:
        _give_up(error, vectors)


if __name__ == "__main__":
    main()
