"""The vectors of one index's rows. Only their signs are held in memory: 48 bytes a row find the candidates."""

import contextlib
import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lored.index import database
from lored.index.meaning.encoder import Encoder, Vector
from lored.index.meaning.requests import FindNearest, Near, Source
from lored.index.packing import MEMORIES, PASSAGES
from lored.model.entries import derive_id

# A vector is found again by its text's `digest`, so a rebuilt index costs no embedding.
_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 4194304;
CREATE TABLE IF NOT EXISTS sources (n INTEGER PRIMARY KEY, name TEXT, folder BLOB UNIQUE, seq INTEGER);
CREATE TABLE IF NOT EXISTS labels (n INTEGER PRIMARY KEY, label TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, digest BLOB, label INTEGER, signs BLOB, data BLOB);
CREATE INDEX IF NOT EXISTS vectors_by_digest ON vectors (digest);
"""
_CHANGES = {
    "memories": "SELECT seq, n, reach, written_scope, status, data FROM changes LEFT JOIN memories USING (n)",
    "passages": "SELECT seq, n, reach, scope, 'active', data FROM changes LEFT JOIN passages USING (n)",
}
_AT_ONCE = 64
# So many of the nearest by their signs are compared exactly.
_RESCORED = 256
_SOURCE_SHIFT = 40


class Damaged(Exception):
    """The file of vectors is."""


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=10)
    db.executescript(_SCHEMA)
    return db


def drop(db: sqlite3.Connection, name: Source, *, but: int = 0) -> None:
    """The vectors of a source's earlier indexes."""
    for (old,) in db.execute("SELECT n FROM sources WHERE name = ? AND n != ?", (name, but)).fetchall():
        db.execute("DELETE FROM vectors WHERE key >= ? AND key < ?", (old << _SOURCE_SHIFT, (old + 1) << _SOURCE_SHIFT))
        db.execute("DELETE FROM sources WHERE n = ?", (old,))


class Vectors:
    """One thread follows the index, while another answers. Each brings its own connection."""

    def __init__(self, db: sqlite3.Connection, encoder: Encoder, name: Source, folder: bytes) -> None:
        self.folder, self._name, self._encoder = folder, name, encoder
        with db:
            db.execute("INSERT OR IGNORE INTO sources VALUES (NULL, ?, ?, 0)", (name, folder))
        self._source, self._seq = db.execute("SELECT n, seq FROM sources WHERE folder = ?", (folder,)).fetchone()
        self._first = self._source << _SOURCE_SHIFT
        # Each row's reach, scope and status, by a number. 0 is no row.
        self._labels: dict[str, int] = dict(db.execute("SELECT label, n FROM labels"))
        self._label_of = np.zeros(0, np.int32)
        self._signs = np.zeros((-(-encoder.dimensions // 64), 0), np.uint64)
        self._size, self._lock = 0, threading.Lock()
        self._allowed: tuple[object, NDArray[np.bool_]] = (None, np.zeros(0, bool))
        self.backlog: int | None = None
        rows = db.execute(
            "SELECT key, label, signs FROM vectors WHERE key BETWEEN ? AND ? ORDER BY key DESC", self._keys
        )
        while some := rows.fetchmany(2_000):
            keys, labels, signs = zip(*some, strict=True)
            self._place(np.array(keys) - self._first, np.array(labels), b"".join(signs))

    @property
    def _keys(self) -> tuple[int, int]:
        return self._first, self._first + (1 << _SOURCE_SHIFT) - 1

    def step(self, db: sqlite3.Connection) -> bool:
        """Take in the next few changes. Returns whether there were any."""
        with contextlib.closing(database.connect(Path(os.fsdecode(self.folder)))) as index:
            changes = index.execute(
                f"{_CHANGES[self._name]} WHERE seq > ? ORDER BY seq LIMIT ?", (self._seq, _AT_ONCE)
            ).fetchall()
            (last,) = index.execute("SELECT coalesce(max(seq), 0) FROM changes").fetchone()
        self.backlog = max(last - self._seq, 0) if len(changes) == _AT_ONCE else len(changes)
        try:
            with db:
                for self._seq, n, *label, data in changes:
                    self._take(db, n, _label(label), data and _text_of(self._name, data))
                db.execute("UPDATE sources SET seq = ? WHERE n = ? AND seq != ?", (self._seq, self._source, self._seq))
                if not changes:
                    drop(db, self._name, but=self._source)
        except sqlite3.DatabaseError as error:
            raise Damaged(str(error)) from None
        return bool(changes)

    def _take(self, db: sqlite3.Connection, n: int, label: str, text: str | None) -> None:
        if text is None:
            db.execute("DELETE FROM vectors WHERE key = ?", (self._first + n,))
            return self._place(np.array([n]), np.array([0]), bytes(8 * len(self._signs)))
        if label not in self._labels:
            db.execute("INSERT OR IGNORE INTO labels VALUES (NULL, ?)", (label,))
            self._labels = dict(db.execute("SELECT label, n FROM labels"))
        digest = hashlib.blake2b(text.encode(), digest_size=10).digest()
        known = db.execute("SELECT signs, data FROM vectors WHERE digest = ? LIMIT 1", (digest,)).fetchone()
        if not known:
            vector = self._encoder.encode(text)
            known = (
                self._signs_of(vector),
                np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).tobytes(),
            )
        db.execute(
            "REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)", (self._first + n, digest, self._labels[label], *known)
        )
        return self._place(np.array([n]), np.array([self._labels[label]]), known[0])

    def _signs_of(self, vector: Vector) -> bytes:
        return np.packbits(vector > self._encoder.centre).tobytes().ljust(8 * len(self._signs), b"\0")

    def _place(self, numbers: NDArray[np.int64], labels: NDArray[np.int64], signs: bytes) -> None:
        with self._lock:
            self._size = max(self._size, int(numbers.max()) + 1)
            if (lacking := self._size - len(self._label_of)) > 0:
                more = lacking + self._size // 8
                self._label_of, self._signs = (
                    np.pad(self._label_of, (0, more)),
                    np.pad(self._signs, ((0, 0), (0, more))),
                )
            self._label_of[numbers] = labels
            self._signs[:, numbers] = np.frombuffer(signs, np.uint64).reshape(len(numbers), -1).T

    def near(self, db: sqlite3.Connection, vector: Vector, ask: FindNearest) -> Near:
        numbers, among = self._candidates(vector, ask) if ask.limit else ([], 0)
        query = "SELECT value, data FROM json_each(?) CROSS JOIN vectors ON vectors.key = value + ?"
        rows = db.execute(query, (json.dumps([*{*numbers, *ask.also}]), self._first)).fetchall()
        stored = (
            np.frombuffer(b"".join(data for _, data in rows), np.int8)
            .reshape(len(rows), len(vector))
            .astype(np.float32)
        )
        scores = self._encoder.similarity(stored @ vector / np.sqrt(np.einsum("ij,ij->i", stored, stored) + 1e-9))
        ranked = sorted(
            zip((n for n, _ in rows), scores.round(4).tolist(), strict=True), key=lambda pair: (-pair[1], -pair[0])
        )
        also = set(ask.also)
        return Near(
            {n: score for at, (n, score) in enumerate(ranked) if at < ask.limit or n in also}, among, self.folder
        )

    def _candidates(self, vector: Vector, ask: FindNearest) -> tuple[list[int], int]:
        with self._lock:
            signs, allowed = (
                self._signs[:, : self._size],
                self._allowed_by(ask).take(self._label_of[: self._size], mode="clip"),
            )
        wanted, among = max(_RESCORED, 4 * ask.limit), int(np.count_nonzero(allowed))
        if among <= wanted:
            return np.flatnonzero(allowed).tolist(), among
        distances = np.where(allowed, np.uint16(0), np.uint16(1 << 14))
        for row, own in zip(signs, np.frombuffer(self._signs_of(vector), np.uint64), strict=True):
            distances += np.bitwise_count(row ^ own)
        return np.argpartition(distances, wanted)[:wanted].tolist(), among

    def _allowed_by(self, ask: FindNearest) -> NDArray[np.bool_]:
        """By label. The last place stands for any that is newer."""
        labels, choices = self._labels, (ask.reaches, ask.scopes, ask.statuses)
        if self._allowed[0] != (labels, choices):
            allowed = np.zeros(max(labels.values(), default=0) + 2, bool)
            wanted = [its if its is None else set(_label(its).split()) for its in choices]
            for label, n in labels.items():
                allowed[n] = all(its is None or part in its for part, its in zip(label.split(), wanted, strict=True))
            self._allowed = (labels, choices), allowed
        return self._allowed[1]


def _label(parts: Iterable[str | None]) -> str:
    """Digests, since a scope's name must not outlive its purge."""
    return " ".join(derive_id(part or "", digits=16) for part in parts)


def _text_of(source: Source, data: bytes) -> str:
    if source == "passages":
        return PASSAGES.unpack(data).text
    memory = MEMORIES.unpack(data)
    return "\n".join(filter(None, [memory.details.subject or memory.telling_title, memory.body]))
