"""Bringing `wiki/` and `graph/facts.jsonl` up to date, by redoing only what the rows say has changed.

A worker does this when much has changed.
"""

import contextlib
import filecmp
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path

import msgspec

from lored.graph import wiki
from lored.graph.views import describe_entity, describe_fact
from lored.index import database
from lored.index.claims import ClaimSelection
from lored.index.packing import MEMORIES
from lored.index.rows import Rows
from lored.model.entries import derive_id
from lored.model.graph.entities import Key
from lored.model.graph.schema import Schema
from lored.recall.facts import GraphView
from lored.runtime.state_database import open_state
from lored.runtime.tasks import Task
from lored.system.home import Home
from lored.system.schemas import schema_in_force

_LISTED = 300
_UNFINISHED_PAGE = ".page.tmp"
# `ties` has, for each entity at the far end of a relation, a digest of all that its page takes from this one.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS position (touched INTEGER, changes INTEGER, schema TEXT);
CREATE TABLE IF NOT EXISTS entities (type TEXT, slug TEXT, id TEXT, name TEXT, ties BLOB, PRIMARY KEY (type, slug));
CREATE TABLE IF NOT EXISTS names (name TEXT, type TEXT, slug TEXT, PRIMARY KEY (name, type, slug)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS names_by_entity ON names (type, slug);
CREATE TABLE IF NOT EXISTS lines (sort TEXT PRIMARY KEY, type TEXT, slug TEXT, line TEXT) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS lines_by_entity ON lines (type, slug);
CREATE TABLE IF NOT EXISTS memories (n INTEGER PRIMARY KEY, page TEXT, title TEXT, scope TEXT);
"""

Position = tuple[int, int, str]


class UpdateWiki(Task[None], frozen=True):
    home: bytes
    index: bytes
    whole: bool


def position_of(rows: sqlite3.Connection, schema: Schema) -> Position:
    query = "SELECT (SELECT coalesce(max(seq), 0) FROM touched), (SELECT coalesce(max(seq), 0) FROM changes)"
    touched, changes = rows.execute(query).fetchone()
    return touched, changes, schema.digest


def are_in_place(home: Home) -> bool:
    return (home.wiki / "index.md").exists() and (home.graph / "facts.jsonl").exists()


def update(home: Home, index: Path, *, whole: bool, most: int | None = None) -> Position | None:
    """Returns how far it has come, or None, having done nothing, if more than `most` things have changed."""
    schema = schema_in_force(home.stores)
    with (
        contextlib.closing(database.connect(index)) as rows,
        contextlib.closing(open_state(index / "derived.db", _SCHEMA)) as db,
    ):
        rows.execute("BEGIN")
        now, before = position_of(rows, schema), db.execute("SELECT * FROM position").fetchone()
        whole = whole or not before or before[2] != schema.digest or not are_in_place(home)
        touched, changes = (0, 0) if whole else before[:2]
        if most is not None and now[0] - touched + now[1] - changes > most:
            return None
        with db:
            for table in ("position", *("entities", "names", "lines", "memories") * whole):
                db.execute(f"DELETE FROM {table}")
            files = _Files(home, db, GraphView(Rows(rows), ClaimSelection(), schema))
            files.redo_entities(name for (name,) in rows.execute("SELECT name FROM touched WHERE seq > ?", (touched,)))
            query = """SELECT n, iif(status = 'active' AND store != 'repo', data, NULL), scope
                FROM changes LEFT JOIN memories USING (n) WHERE seq > ?"""
            files.redo_memories(rows.execute(query, (changes,)))
            files.finish(whole=whole)
            db.execute("INSERT INTO position VALUES (?, ?, ?)", now)
        return now


class _Files:
    def __init__(self, home: Home, db: sqlite3.Connection, view: GraphView) -> None:
        self._home, self._db, self._view = home, db, view
        self._lines_changed = self._list_changed = False
        home.wiki.mkdir(exist_ok=True)
        home.graph.mkdir(exist_ok=True)

    def redo_entities(self, names: Iterable[str]) -> None:
        """Those that answer to these names, or did, and then any whose page takes something that has changed."""
        done: set[Key] = set()
        for name in names:
            formerly = self._db.execute("SELECT type, slug FROM names WHERE name = ?", (name,)).fetchall()
            waiting = [
                *map(Key._make, formerly),
                *self._view.entities.declared_with_name(name),
                *self._view.ends_named(name),
            ]
            while waiting:
                if (key := waiting.pop()) not in done:
                    done.add(key)
                    waiting += self._redo(key)
                    if len(done) % 500 == 0:
                        self._view.clear_caches()

    def _redo(self, key: Key) -> list[Key]:
        """Returns the entities that have to be redone as well."""
        db, view, where = self._db, self._view, "WHERE type = ? AND slug = ?"
        id_before, name_before, ties_before = db.execute(
            f"SELECT id, name, ties FROM entities {where}", key
        ).fetchone() or (None, None, "{}")
        lines_before = db.execute(f"SELECT sort, line FROM lines {where} ORDER BY sort", key).fetchall()
        for table in ("entities", "names", "lines"):
            db.execute(f"DELETE FROM {table} {where}", key)
        ties: dict[str, str] = {}
        lines, name, identity = [], None, view.entities.identity(key)
        if view.exists(key):
            entity, facts, names = describe_entity(view, key), [], {}
            for fact in (its for its in view.facts_of(key) if its.gate != "quarantined"):
                facts.append(out := describe_fact(view, fact))
                if other := fact.statement.subject if fact.statement.subject != key else fact.statement.object:
                    names[view.id_of(other)] = view.name_of(other)
                    ties[" ".join(other)] = derive_id(ties.get(" ".join(other), ""), entity.name, repr(out), digits=12)
            self._write(wiki.page_name(entity.id), wiki.entity_page(entity, facts, names))
            lines, name = sorted(wiki.fact_lines(entity, facts)), entity.name
            db.execute(
                "INSERT INTO entities VALUES (?, ?, ?, ?, ?)", (*key, entity.id, name, msgspec.json.encode(ties))
            )
            db.executemany("INSERT INTO names VALUES (?, ?, ?)", [(its, *key) for its in identity.slugs])
            db.executemany("REPLACE INTO lines VALUES (?, ?, ?, ?)", [(sort, *key, line) for sort, line in lines])
        elif id_before:
            self._remove(wiki.page_name(id_before))
        self._lines_changed |= lines != lines_before
        self._list_changed |= name != name_before
        differing = {other for other, _ in ties.items() ^ msgspec.json.decode(ties_before).items()}
        return [*identity.members, *(Key(*other.split(" ")) for other in differing)]

    def redo_memories(self, changed: Iterable[tuple[int, bytes | None, str]]) -> None:
        for n, data, scope in changed:
            before = self._db.execute("DELETE FROM memories WHERE n = ? RETURNING page", (n,)).fetchall()
            memory = msgspec.structs.replace(MEMORIES.unpack(data), scope=scope) if data else None
            name = memory and wiki.memory_page_name(memory)
            if memory and name:
                self._write(name, wiki.memory_page(memory))
                self._db.execute("INSERT INTO memories VALUES (?, ?, ?, ?)", (n, name, memory.title, scope))
            if before and before != [(name,)]:
                self._remove(before[0][0])
            self._list_changed |= bool(before or name)

    def finish(self, *, whole: bool) -> None:
        db = self._db
        if whole or self._lines_changed:
            temporary, target = self._home.graph / ".facts.tmp", self._home.graph / "facts.jsonl"
            with temporary.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(f"{line}\n" for (line,) in db.execute("SELECT line FROM lines ORDER BY sort"))
            filecmp.clear_cache()
            temporary.unlink() if target.exists() and filecmp.cmp(
                temporary, target, shallow=False
            ) else temporary.replace(target)
        if whole or self._list_changed:
            sections = [
                *(
                    self._listing(type_, "SELECT id, name FROM entities WHERE type = ? ORDER BY slug", count)
                    for type_, count in db.execute("SELECT type, count(*) FROM entities GROUP BY 1")
                ),
                *(
                    self._listing(scope, "SELECT page, title FROM memories WHERE scope = ? ORDER BY page", count)
                    for scope, count in db.execute("SELECT scope, count(*) FROM memories GROUP BY 1")
                ),
            ]
            self._write(
                "index",
                wiki.page("index", {}, "Lore", sections, "Lore writes these pages, and overwrites any change to them."),
            )
        if whole:
            # A kill may have left it, with the text of a page that has been purged since.
            (self._home.wiki / _UNFINISHED_PAGE).unlink(missing_ok=True)
            kept = {
                "index",
                *(
                    wiki.page_name(name)
                    for (name,) in db.execute("SELECT id FROM entities UNION ALL SELECT page FROM memories")
                ),
            }
            for path in self._home.wiki.glob("*.md"):
                if path.stem not in kept:
                    self._remove(path.stem)

    def _listing(self, heading: str, query: str, count: int) -> tuple[str, list[str]]:
        links = [wiki.link(*pair) for pair in self._db.execute(f"{query} LIMIT {_LISTED}", (heading,))]
        return heading, links + [f"and {count - _LISTED:,} more"] * (count > _LISTED)

    def _write(self, name: str, text: str) -> None:
        path, data = self._home.wiki / f"{name}.md", text.encode()
        if (before := _contents(path)) != data and (not before or _is_ours(name, before)):
            (temporary := path.with_name(_UNFINISHED_PAGE)).write_bytes(data)
            os.replace(temporary, path)

    def _remove(self, name: str) -> None:
        if _is_ours(name, _contents(path := self._home.wiki / f"{name}.md")):
            path.unlink()


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except (IsADirectoryError, PermissionError):
        return b"not a page"


def _is_ours(name: str, page: bytes) -> bool:
    return wiki.is_generated(name, page[:8_000].decode(errors="replace"))


def answer(task: UpdateWiki) -> None:
    update(Home(Path(os.fsdecode(task.home))), Path(os.fsdecode(task.index)), whole=task.whole)
