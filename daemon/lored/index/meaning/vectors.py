"""The vectors of one index's rows, stored in SQLite.

Only the sign of each component is held in memory, which is 48 bytes a row with the default model. The signs find the
candidates for a query, and the stored vectors then score them.

Most rows have one vector. A memory with cues has several, stored end to end: a blend of its text and all its cues, from
which its signs are taken, then its text's, and then each cue's.
"""

import contextlib
import hashlib
import itertools
import json
import math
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
from lored.model import limits
from lored.model.entries import derive_id

# A stored vector is looked up by the `digest` of its text, so after a rebuild of the index no text is embedded again.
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
_BATCH = 64
# At least this many candidates, the nearest by their signs, are scored with their stored vectors.
_RESCORED = 256
# Multiplies a similarity that rests on a memory's cues. They are short, and so near to many prompts by chance.
_CUE_FACTOR = 0.8
# A vector's key is its source's number shifted by this many bits, plus its row's number.
_SOURCE_SHIFT = 40


class VectorsDamaged(Exception):
    """The database of vectors is damaged."""


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=10)
    db.executescript(_SCHEMA)
    return db


def drop(db: sqlite3.Connection, name: Source, *, but: int = 0) -> None:
    """Delete the vectors of every index with this name, except for the source numbered `but`."""
    for (old,) in db.execute("SELECT n FROM sources WHERE name = ? AND n != ?", (name, but)).fetchall():
        db.execute("DELETE FROM vectors WHERE key >= ? AND key < ?", (old << _SOURCE_SHIFT, (old + 1) << _SOURCE_SHIFT))
        db.execute("DELETE FROM sources WHERE n = ?", (old,))


class Vectors:
    """One index's vectors. One thread updates them while another answers queries, each with its own connection."""

    def __init__(self, db: sqlite3.Connection, encoder: Encoder, name: Source, folder: bytes) -> None:
        self.folder = folder
        self._name = name
        self._encoder = encoder
        with db:
            db.execute("INSERT OR IGNORE INTO sources VALUES (NULL, ?, ?, 0)", (name, folder))
        self._source, self._seq = db.execute("SELECT n, seq FROM sources WHERE folder = ?", (folder,)).fetchone()
        self._base_key = self._source << _SOURCE_SHIFT
        # A label stands for a reach, a scope and a status. `_label_of` has each row's label number, or 0 for no row.
        self._labels: dict[str, int] = dict(db.execute("SELECT label, n FROM labels"))
        self._label_of = np.zeros(0, np.int32)
        self._signs = np.zeros((math.ceil(encoder.dimensions / 64), 0), np.uint64)
        self._size = 0
        self._lock = threading.Lock()
        self._allowed: tuple[object, NDArray[np.bool_]] = (None, np.zeros(0, bool))
        self.backlog: int | None = None
        query = "SELECT key, label, signs FROM vectors WHERE key BETWEEN ? AND ? ORDER BY key DESC"
        rows = db.execute(query, (self._base_key, self._base_key + (1 << _SOURCE_SHIFT) - 1))
        while batch := rows.fetchmany(2_000):
            keys, labels, signs = zip(*batch, strict=True)
            self._set_in_memory(np.array(keys) - self._base_key, np.array(labels), b"".join(signs))

    def step(self, db: sqlite3.Connection) -> bool:
        """Embed the next batch of changed rows. Returns whether there were any."""
        with contextlib.closing(database.connect(Path(os.fsdecode(self.folder)))) as index:
            query = f"{_CHANGES[self._name]} WHERE seq > ? ORDER BY seq LIMIT ?"
            changes = index.execute(query, (self._seq, _BATCH)).fetchall()
            last = database.last_change(index)
        self.backlog = max(last - self._seq, 0) if len(changes) == _BATCH else len(changes)
        try:
            with db:
                for seq, n, *label, data in changes:
                    self._seq = seq
                    self._update_row(db, n, _label(label), _texts_of(self._name, data))
                db.execute("UPDATE sources SET seq = ? WHERE n = ? AND seq != ?", (self._seq, self._source, self._seq))
                if not changes:
                    drop(db, self._name, but=self._source)
        except sqlite3.DatabaseError as error:
            raise VectorsDamaged(str(error)) from None
        return bool(changes)

    def _update_row(self, db: sqlite3.Connection, n: int, label: str, texts: list[str]) -> None:
        """Store the vectors of row `n`, or delete them if it has no texts."""
        if not texts:
            db.execute("DELETE FROM vectors WHERE key = ?", (self._base_key + n,))
            return self._set_in_memory(np.array([n]), np.array([0]), bytes(8 * len(self._signs)))
        if label not in self._labels:
            db.execute("INSERT OR IGNORE INTO labels VALUES (NULL, ?)", (label,))
            self._labels = dict(db.execute("SELECT label, n FROM labels"))
        digest = hashlib.blake2b("\0".join(texts).encode(), digest_size=10).digest()
        if row := db.execute("SELECT signs, data FROM vectors WHERE digest = ? LIMIT 1", (digest,)).fetchone():
            signs, data = row
        else:
            text, *cues = map(self._encoder.encode, texts)
            vectors = [_unit(text + _unit(np.sum(cues, axis=0))), text, *cues] if cues else [text]
            signs = self._signs_of(vectors[0])
            data = b"".join(map(_quantised, vectors))
        label_number = self._labels[label]
        values = (self._base_key + n, digest, label_number, signs, data)
        db.execute("REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)", values)
        return self._set_in_memory(np.array([n]), np.array([label_number]), signs)

    def _signs_of(self, vector: Vector) -> bytes:
        return np.packbits(vector > self._encoder.centre).tobytes().ljust(8 * len(self._signs), b"\0")

    def _set_in_memory(self, numbers: NDArray[np.int64], labels: NDArray[np.int64], signs: bytes) -> None:
        with self._lock:
            self._size = max(self._size, int(numbers.max()) + 1)
            if (lacking := self._size - len(self._label_of)) > 0:
                more = lacking + self._size // 8
                self._label_of = np.pad(self._label_of, (0, more))
                self._signs = np.pad(self._signs, ((0, 0), (0, more)))
            self._label_of[numbers] = labels
            self._signs[:, numbers] = np.frombuffer(signs, np.uint64).reshape(len(numbers), -1).T

    def near(self, db: sqlite3.Connection, vector: Vector, request: FindNearest) -> Near:
        numbers, among = self._candidates(vector, request) if request.limit else ([], 0)
        query = "SELECT value, data FROM json_each(?) CROSS JOIN vectors ON vectors.key = value + ?"
        rows = db.execute(query, (json.dumps([*{*numbers, *request.also}]), self._base_key)).fetchall()
        packed = np.frombuffer(b"".join(data for _, data in rows), np.int8)
        stored = packed.reshape(-1, len(vector)).astype(np.float32)
        scores = self._encoder.similarity(stored @ vector / np.sqrt(np.einsum("ij,ij->i", stored, stored) + 1e-9))
        in_order = iter(scores.round(4).tolist())
        by_row = ((n, list(itertools.islice(in_order, len(data) // len(vector)))) for n, data in rows)
        ranked = sorted(((_row_similarity(similarities), n) for n, similarities in by_row), reverse=True)
        also = set(request.also)
        similarity = {n: score for rank, (score, n) in enumerate(ranked) if rank < request.limit or n in also}
        return Near(similarity, among, self.folder)

    def _candidates(self, vector: Vector, request: FindNearest) -> tuple[list[int], int]:
        """The numbers of the allowed rows whose signs are nearest to a vector's, and how many rows are allowed."""
        with self._lock:
            signs = self._signs[:, : self._size]
            allowed = self._allowed_labels(request).take(self._label_of[: self._size], mode="clip")
        wanted = max(_RESCORED, 4 * request.limit)
        among = int(np.count_nonzero(allowed))
        if among <= wanted:
            return np.flatnonzero(allowed).tolist(), among
        distances = np.where(allowed, np.uint16(0), np.uint16(1 << 14))
        for row_bits, query_bits in zip(signs, np.frombuffer(self._signs_of(vector), np.uint64), strict=True):
            distances += np.bitwise_count(row_bits ^ query_bits)
        return np.argpartition(distances, wanted)[:wanted].tolist(), among

    def _allowed_labels(self, request: FindNearest) -> NDArray[np.bool_]:
        """For each label number, whether the query allows it. One more False at the end covers labels added later."""
        labels = self._labels
        filters = (request.reaches, request.scopes, request.statuses)
        if self._allowed[0] != (labels, filters):
            allowed = np.zeros(max(labels.values(), default=0) + 2, bool)
            digests = [None if names is None else set(_label(names).split()) for names in filters]
            for label, n in labels.items():
                parts = zip(label.split(), digests, strict=True)
                allowed[n] = all(choices is None or part in choices for part, choices in parts)
            self._allowed = (labels, filters), allowed
        return self._allowed[1]


def _unit(vector: Vector) -> Vector:
    return vector / np.float32(np.linalg.norm(vector) or 1)


def _quantised(vector: Vector) -> bytes:
    return bytes(np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).tobytes())


def _row_similarity(similarities: list[float]) -> float:
    """How near a row is to a query, given how near each of its vectors is.

    A prompt usually fits only one cue, but one cue alone fits too many prompts. So the best cue is averaged with the
    blend, which says what the whole memory is about. Poor cues never make a memory less near than its text is.
    """
    if len(similarities) == 1:
        return similarities[0]
    blend, text, *cues = similarities
    return max(text, _CUE_FACTOR * (blend + max(cues)) / 2)


def _label(parts: Iterable[str | None]) -> str:
    """The parts' digests, joined by spaces. A scope's name is not stored, because it must not outlive a purge."""
    return " ".join(derive_id(part or "", digits=16) for part in parts)


def _texts_of(source: Source, data: bytes | None) -> list[str]:
    """A row's text and then its cues. Empty if the row is deleted or damaged: damage must not undo the row's batch."""
    if data is None:
        return []
    try:
        if source == "passages":
            return [PASSAGES.unpack(data).text]
        memory = MEMORIES.unpack(data)
    except database.IndexUnusable:
        return []
    text = "\n".join(filter(None, [memory.details.subject or memory.distinct_title, memory.body]))
    # An entry that came by sync may have any number of cues.
    return [text, *memory.details.cues[: limits.CUES]]
