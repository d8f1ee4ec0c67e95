"""The index of sessions' passages (turns). A worker process writes it, and the daemon only reads.

It is separate from the memories' index, so that a long history neither slows hooks nor changes what they inject.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lored.index import database, text
from lored.index.database import as_json, bind, each
from lored.index.packing import PASSAGES
from lored.index.reaches import reach_of
from lored.index.terms import terms_of
from lored.index.traits import traits_of
from lored.model.passages import Passage
from lored.model.stores import DEVICE
from lored.runtime.wall_clock import Jump

# How the name of a passage index's folder starts.
PREFIX = "passages-"


class PassageSelection(NamedTuple):
    """Which passages a query is about. None means any. Only `recall.visibility` decides this."""

    reaches: tuple[str, ...]
    scopes: tuple[str, ...] | None
    since: float | None = None
    until: float | None = None


class PassageRow(NamedTuple):
    file: str
    time: float
    terms: str
    data: bytes

    def passage(self) -> Passage:
        return PASSAGES.unpack(self.data)


class TurnRow(NamedTuple):
    """The columns of a passage that ranking needs. `passages.sql` explains them."""

    n: int
    file: str
    place: int
    time: float
    speaker: str
    traits: int
    size: int
    # With a space before and after every term, so that a whole term can be found as a substring.
    terms: str


_ROW_COLUMNS = "file, time, terms, data"
_TURN_COLUMNS = "n, file, place, time, speaker, traits, size, ' ' || terms || ' '"
_BY_NUMBER = "json_each(:among) CROSS JOIN passages ON n = value"


class PassageIndex:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._db, self.text = text.open_for_sessions(folder)

    @classmethod
    def create(cls, folder: Path) -> "PassageIndex":
        folder.mkdir(parents=True)
        with contextlib.closing(database.create(folder, Path(__file__).with_name("passages.sql"))) as db:
            text.build(folder, db)
        return cls(folder)

    def close(self) -> None:
        self._db.close()

    def is_in_place(self) -> bool:
        return database.exists(self.folder) and self.text.exists()

    def stamps(self, name: str | None = None) -> dict[str, tuple[int, int]]:
        """The size and modification time of every session file, or of one, when it was last read."""
        query = "SELECT name, size, mtime_ns FROM files"
        rows = self._db.execute(f"{query} WHERE name = ?", (name,)) if name else self._db.execute(query)
        return {file: (size, mtime_ns) for file, size, mtime_ns in rows}

    def taken_before(self, moment: float, now: float, jumps: Sequence[Jump]) -> list[str]:
        """The files whose last passage came in before `moment`. A file with no readable line is left out.

        A file's date may be too early: the clock may have been set back before it was written, or jumped forward soon
        after. The corrected, later date then counts instead, unless that is in the future and so must be wrong.
        """
        query = "SELECT name, taken, reached FROM files WHERE taken < ? AND (taken OR NOT damaged)"
        names = []
        for name, taken, reached in self._db.execute(query, (moment,)):
            later_dates = [reached, *(taken + jump.seconds for jump in jumps if jump.first <= taken <= jump.last)]
            if not any(moment <= date <= now for date in later_dates):
                names.append(name)
        return names

    def damaged(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT name FROM files WHERE damaged LIMIT 10")]

    def totals(self) -> tuple[int, int]:
        """How many sessions and how many passages there are."""
        query = "SELECT (SELECT count(*) FROM files), total(count) FROM tallies"
        sessions, passages = self._db.execute(query).fetchone()
        return sessions, int(passages)

    def tallies(self) -> list[tuple[str, str, int]]:
        """How many passages each reach has in each scope."""
        return self._db.execute("SELECT * FROM tallies WHERE count").fetchall()

    def files_in(self, reach: str, scope: str) -> list[str]:
        query = "SELECT DISTINCT file FROM passages WHERE scope = ? AND reach = ?"
        return [name for (name,) in self._db.execute(query, (scope, reach))]

    def first_passages(self) -> Iterator[tuple[str, Passage]]:
        """Each file with its first passage."""
        query = "SELECT file, data FROM passages WHERE n IN (SELECT min(n) FROM passages GROUP BY file)"
        return ((file, PASSAGES.unpack(data)) for file, data in self._db.execute(query).fetchall())

    def opening_of(self, file: str, count: int) -> list[Passage]:
        """A session's first passages."""
        query = "SELECT data FROM passages WHERE file = ? ORDER BY place LIMIT ?"
        return [PASSAGES.unpack(data) for (data,) in self._db.execute(query, (file, count))]

    def files_with(self, beginnings: Sequence[str]) -> set[str]:
        """The files with a passage that has, for each of these beginnings, a term that starts so."""
        condition = " AND ".join("instr(' ' || terms, ' ' || ?)" for _ in beginnings) or "0"
        return {name for (name,) in self._db.execute(f"SELECT file FROM passages WHERE {condition}", beginnings)}

    def holds(self, id_: str) -> bool:
        query = "SELECT 1 FROM passages WHERE id = ?1 UNION ALL SELECT 1 FROM work WHERE id = ?1"
        return self._db.execute(query, (id_,)).fetchone() is not None

    def rows_by_number(self, selection: PassageSelection, numbers: Sequence[int]) -> dict[int, PassageRow]:
        rows = self._query(selection, f"n, {_ROW_COLUMNS}", _BY_NUMBER, "1", among=numbers)
        return {n: PassageRow(*row) for n, *row in rows}

    def turns_by_number(self, selection: PassageSelection, numbers: Sequence[int]) -> list[TurnRow]:
        return list(map(TurnRow._make, self._query(selection, _TURN_COLUMNS, _BY_NUMBER, "1", among=numbers)))

    def turns_at(self, selection: PassageSelection, places: Sequence[tuple[str, int]]) -> list[TurnRow]:
        """The passages at these pairs of file and place."""
        source = """json_each(:places) CROSS JOIN passages INDEXED BY passages_by_file
            ON file = json_extract(value, '$[0]') AND place = json_extract(value, '$[1]')"""
        return list(map(TurnRow._make, self._query(selection, _TURN_COLUMNS, source, "1", places=places)))

    def during(self, selection: PassageSelection, start: float, end: float, limit: int) -> list[int]:
        """The row numbers of up to `limit` passages from a period: scope by scope, and earliest first in each."""
        query = """SELECT n FROM passages WHERE scope = ? AND time BETWEEN ? AND ?
            AND reach IN (SELECT value FROM json_each(?)) ORDER BY time LIMIT ?"""
        scopes: Iterable[str] | None = selection.scopes
        if scopes is None:
            scopes = {scope for reach, scope, _ in self.tallies() if reach in selection.reaches}
        values = (start, end, as_json(selection.reaches), limit)
        numbers = [n for scope in sorted(scopes) for (n,) in self._db.execute(query, (scope, *values))]
        return numbers[:limit]

    def speakers_among(self, selection: PassageSelection, terms: Sequence[str]) -> set[str]:
        """Filter `terms`, keeping each that is part of the name of a visible speaker."""
        query = "SELECT term, reach, scope FROM speakers WHERE term IN (SELECT value FROM json_each(?))"
        rows = self._db.execute(query, (as_json(terms),))
        return {
            term
            for term, reach, scope in rows
            if reach in selection.reaches and scope in (selection.scopes or (scope,))
        }

    def with_id_starting(self, selection: PassageSelection, start: str, limit: int) -> list[PassageRow]:
        rows = self._select(selection, "passages", "passages.id >= :start AND passages.id < :start || '~'", start=start)
        return list(itertools.islice(rows, limit))

    def neighbours_of(
        self, selection: PassageSelection, row: PassageRow
    ) -> tuple[PassageRow | None, PassageRow | None]:
        """The passages just before and just after a passage in its session."""
        adjacent = "file = :file AND place {} (SELECT place FROM passages WHERE id = :id) ORDER BY place {} LIMIT 1"
        before, after = (
            list(self._select(selection, "passages", adjacent.format(*direction), file=row.file, id=row.passage().id))
            for direction in (("<", "DESC"), (">", "ASC"))
        )
        return next(iter(before), None), next(iter(after), None)

    def newest_first(self, selection: PassageSelection) -> Iterator[PassageRow]:
        """All selected passages, starting with the one that was indexed last."""
        return self._select(selection, "passages", "1 ORDER BY n DESC")

    def by_session(self, selection: PassageSelection) -> Iterator[PassageRow]:
        """All selected passages, one session after another."""
        return self._select(selection, "passages INDEXED BY passages_by_file", "1 ORDER BY file, place")

    def _select(
        self, selection: PassageSelection, source: str, condition: str, **values: object
    ) -> Iterator[PassageRow]:
        return map(PassageRow._make, self._query(selection, _ROW_COLUMNS, source, condition, **values))

    def _query(
        self, selection: PassageSelection, columns: str, source: str, condition: str, **values: object
    ) -> Iterator[Any]:
        query = f"""SELECT {columns} FROM {source}
            WHERE reach IN {each("reaches")} AND (:scopes IS NULL OR scope IN {each("scopes")})
            AND time BETWEEN coalesce(:since, time) AND coalesce(:until, time) AND {condition}"""
        with contextlib.closing(self._db.execute(query, bind(selection._asdict() | values))) as rows:
            yield from rows

    def add(self, file: str, stamp: tuple[int, int], passages: Iterable[Passage | None]) -> None:
        """Append a file's passages and record its new size and time. None stands for a line that is damaged."""
        with self._db:
            taken = reached = 0.0
            damaged = 0
            query = "SELECT coalesce(max(place) + 1, 0) FROM passages WHERE file = ?"
            (place,) = self._db.execute(query, (file,)).fetchone()
            for passage in passages:
                if passage is None:
                    damaged += 1
                    continue
                taken = max(taken, passage.taken.timestamp())
                if passage.clock_had_reached:
                    reached = max(reached, passage.clock_had_reached.timestamp())
                if passage.work:
                    self._db.execute("INSERT OR IGNORE INTO work VALUES (?, ?)", (passage.id, file))
                    continue
                # An agent host's speakers are only roles, such as "user". Indexed, they would match far too often.
                speaker = [] if passage.host else terms_of(passage.speaker)
                reach = reach_of(DEVICE, passage.namespace, (), passage.written_in)
                terms = speaker + terms_of(passage.text)
                row = (passage.id, file, reach, passage.scope, passage.time.timestamp(), place, " ".join(speaker))
                query = "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
                values = (*row, traits_of(passage.text), len(terms), " ".join(terms), PASSAGES.pack(passage))
                place += self._db.execute(query, values).rowcount
                for term in speaker:
                    self._db.execute("INSERT OR IGNORE INTO speakers VALUES (?, ?, ?)", (term, reach, passage.scope))
            self._db.execute(
                """INSERT INTO files VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET size = excluded.size,
                mtime_ns = excluded.mtime_ns, taken = max(taken, excluded.taken),
                damaged = damaged + excluded.damaged, reached = max(reached, excluded.reached)""",
                (file, *stamp, taken, damaged, reached),
            )

    def remove(self, file: str) -> None:
        with self._db:
            query = "SELECT DISTINCT speaker, reach, scope FROM passages WHERE file = ? AND speaker != ''"
            rows = self._db.execute(query, (file,))
            speakers = {(term, reach, scope) for speaker, reach, scope in rows for term in speaker.split()}
            if self._db.execute("DELETE FROM passages WHERE file = ?", (file,)).rowcount:
                self.text.erase_deleted()
            query = """DELETE FROM speakers WHERE (term, reach, scope) = (?1, ?2, ?3) AND NOT EXISTS (
                SELECT 1 FROM passages WHERE scope = ?3 AND reach = ?2
                AND instr(' ' || speaker || ' ', ' ' || ?1 || ' '))"""
            self._db.executemany(query, speakers)
            self._db.execute("DELETE FROM work WHERE file = ?", (file,))
            self._db.execute("DELETE FROM files WHERE name = ?", (file,))

    def checkpoint(self, *, thorough: bool = False) -> None:
        self._db.execute(f"PRAGMA wal_checkpoint({'TRUNCATE' if thorough else 'PASSIVE'})").fetchall()

    def commit(self) -> None:
        # The rows go to disk first, so that a power cut never leaves the text index ahead of them.
        self.checkpoint()
        self.text.commit_rows()
