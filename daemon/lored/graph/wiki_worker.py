"""Updating `wiki/` and `graph/facts.jsonl` from the index's changes: in a thread if they are few, else in a worker."""

import contextlib
import filecmp
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path

import msgspec

from lored.graph import wiki
from lored.graph.views import describe_entity, describe_fact, other_end, served_facts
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

_MOST_LISTED = 300
# The graph's caches are cleared after this many names, and after this many entities, to bound their size.
_CACHED_STEPS = 500
# The index page's sections. Each is a table, then its columns for the heading, for a link, and for sorting the links.
_INDEX_SECTIONS = (("entities", "type", "id, name", "slug, home"), ("memories", "scope", "page, title", "page"))
_UNFINISHED_PAGE = ".page.tmp"
# `derived.db` records what the files were written from. An entity's `ties` maps each related entity to a hash of what
# the related entity's page says about this one. When a hash changes, the related entity's page is rewritten.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS position (touched INTEGER, changes INTEGER, schema TEXT);
CREATE TABLE IF NOT EXISTS entities (
    type TEXT, slug TEXT, home TEXT, id TEXT, name TEXT, ties BLOB, PRIMARY KEY (type, slug, home)
);
CREATE TABLE IF NOT EXISTS names (
    name TEXT, type TEXT, slug TEXT, home TEXT, PRIMARY KEY (name, type, slug, home)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS names_by_entity ON names (type, slug);
CREATE TABLE IF NOT EXISTS lines (sort TEXT PRIMARY KEY, type TEXT, slug TEXT, home TEXT, line TEXT) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS lines_by_entity ON lines (type, slug);
CREATE TABLE IF NOT EXISTS memories (n INTEGER PRIMARY KEY, page TEXT, title TEXT, scope TEXT);
"""


class UpdateWiki(Task[None], frozen=True):
    home: bytes
    index: bytes
    whole: bool


def position_of(rows: sqlite3.Connection, schema: Schema) -> tuple[int, int, str]:
    """Return the sequence numbers of the latest change to an entity and to a memory, and the schema's hash."""
    query = "SELECT (SELECT coalesce(max(seq), 0) FROM touched), (SELECT coalesce(max(seq), 0) FROM changes)"
    touched, changes = rows.execute(query).fetchone()
    return touched, changes, schema.digest


def are_in_place(home: Home) -> bool:
    return (home.wiki / "index.md").exists() and (home.graph / "facts.jsonl").exists()


def update(home: Home, index: Path, *, whole: bool, most: int | None = None) -> bool:
    """Bring the files up to date. Returns False, having done nothing, if there are more than `most` changes."""
    schema = schema_in_force(home.stores)
    with (
        contextlib.closing(database.connect(index)) as rows,
        contextlib.closing(open_state(index / "derived.db", _SCHEMA)) as db,
    ):
        rows.execute("BEGIN")
        now = position_of(rows, schema)
        before = db.execute("SELECT * FROM position").fetchone()
        whole = whole or not before or before[2] != schema.digest or not are_in_place(home)
        touched, changes = (0, 0) if whole else before[:2]
        if most is not None and now[0] - touched + now[1] - changes > most:
            return False
        with db:
            for table in ("position", "entities", "names", "lines", "memories") if whole else ("position",):
                db.execute(f"DELETE FROM {table}")
            files = _Files(home, db, GraphView(Rows(rows), ClaimSelection(), schema))
            names = rows.execute("SELECT name FROM touched WHERE seq > ?", (touched,))
            files.update_entities(name for (name,) in names)
            query = """SELECT n, iif(status = 'active' AND store != 'repo', data, NULL), scope
                FROM changes LEFT JOIN memories USING (n) WHERE seq > ? AND document IS NULL"""
            files.update_memories(rows.execute(query, (changes,)))
            if whole or files.facts_changed:
                files.write_facts()
            if whole or files.index_changed:
                files.write_index()
            if whole:
                files.remove_stale_pages()
            db.execute("INSERT INTO position VALUES (?, ?, ?)", now)
        return True


class _Files:
    def __init__(self, home: Home, db: sqlite3.Connection, view: GraphView) -> None:
        self._home = home
        self._db = db
        self._view = view
        self._updated: set[Key] = set()
        self.facts_changed = False
        self.index_changed = False
        home.wiki.mkdir(exist_ok=True)
        home.graph.mkdir(exist_ok=True)

    def update_entities(self, names: Iterable[str]) -> None:
        """Update the entities that have or had these names, and then any other whose page is affected."""
        affected: set[Key] = set()
        for number, name in enumerate(names, 1):
            for key in self._keys_named(name):
                affected.update(self._update_once(key))
            if number % _CACHED_STEPS == 0:
                self._view.clear_caches()
        while affected:
            affected.update(self._update_once(affected.pop()))

    def _update_once(self, key: Key) -> list[Key]:
        if key in self._updated:
            return []
        self._updated.add(key)
        if len(self._updated) % _CACHED_STEPS == 0:
            self._view.clear_caches()
        return [other for other in self._update_entity(key) if other not in self._updated]

    def _keys_named(self, name: str) -> list[Key]:
        former = self._db.execute("SELECT type, slug, home FROM names WHERE name = ?", (name,)).fetchall()
        return [*map(Key._make, former), *self._view.entities.declared_with_name(name), *self._view.ends_named(name)]

    def _update_entity(self, key: Key) -> list[Key]:
        """Rewrite or remove an entity's page and rows. Returns the entities that then need updating too."""
        db, view = self._db, self._view
        where = "WHERE type = ? AND slug = ? AND home = ?"
        old_row = db.execute(f"SELECT id, name, ties FROM entities {where}", key).fetchone()
        old_id, old_name, old_digests = old_row or (None, None, "{}")
        old_lines = []
        if old_row:
            old_lines = db.execute(f"SELECT sort, line FROM lines {where} ORDER BY sort", key).fetchall()
            for table in ("entities", "names", "lines"):
                db.execute(f"DELETE FROM {table} {where}", key)
        identity = view.entities.identity(key)
        digests: dict[str, str] = {}
        lines = []
        name = view.name_of(key) if view.exists(key) else None
        if name is not None:
            entity = describe_entity(view, key)
            facts, names = [], {}
            for fact in served_facts(view, key):
                facts.append(describe_fact(view, fact))
                if other := other_end(fact, key):
                    names[view.id_of(other)] = view.name_of(other)
                    label = " ".join(other)
                    digests[label] = derive_id(digests.get(label, ""), name, repr(facts[-1]), digits=12)
            self._write(wiki.page_name(entity.id), wiki.entity_page(entity, facts, names))
            lines = sorted(wiki.fact_lines(entity, facts))
            row = (*key, entity.id, name, msgspec.json.encode(digests))
            db.execute("INSERT INTO entities VALUES (?, ?, ?, ?, ?, ?)", row)
            db.executemany("INSERT INTO names VALUES (?, ?, ?, ?)", [(slug, *key) for slug in identity.slugs])
            db.executemany("REPLACE INTO lines VALUES (?, ?, ?, ?, ?)", [(sort, *key, line) for sort, line in lines])
        elif old_id:
            self._remove(wiki.page_name(old_id))
        self.facts_changed |= lines != old_lines
        self.index_changed |= name != old_name
        affected = {label for label, _ in digests.items() ^ msgspec.json.decode(old_digests).items()}
        return [*identity.members, *(Key(*label.split(" ")) for label in affected)]

    def update_memories(self, changed: Iterable[tuple[int, bytes | None, str]]) -> None:
        """Update pages from each changed memory's number, packed data and scope. Data of None removes the page."""
        for number, data, scope in changed:
            old_rows = self._db.execute("DELETE FROM memories WHERE n = ? RETURNING page", (number,)).fetchall()
            name = None
            if data:
                memory = msgspec.structs.replace(MEMORIES.unpack(data), scope=scope)
                name = wiki.memory_page_name(memory)
                self._write(name, wiki.memory_page(name, memory))
                self._db.execute("INSERT INTO memories VALUES (?, ?, ?, ?)", (number, name, memory.title, scope))
            for (old_name,) in old_rows:
                if old_name != name:
                    self._remove(old_name)
            self.index_changed |= bool(old_rows or name)

    def write_facts(self) -> None:
        temporary, target = self._home.graph / ".facts.tmp", self._home.graph / "facts.jsonl"
        with temporary.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for (line,) in self._db.execute("SELECT line FROM lines ORDER BY sort"))
        filecmp.clear_cache()
        if target.exists() and filecmp.cmp(temporary, target, shallow=False):
            temporary.unlink()
        else:
            temporary.replace(target)

    def write_index(self) -> None:
        sections = []
        for table, group, columns, order in _INDEX_SECTIONS:
            for heading, count in self._db.execute(f"SELECT {group}, count(*) FROM {table} GROUP BY 1"):
                query = f"SELECT {columns} FROM {table} WHERE {group} = ? ORDER BY {order} LIMIT {_MOST_LISTED}"
                links = [wiki.link(*row) for row in self._db.execute(query, (heading,))]
                if count > _MOST_LISTED:
                    links.append(f"and {count - _MOST_LISTED:,} more")
                sections.append((heading, links))
        notice = "Lore writes these pages, and overwrites any change to them."
        self._write("index", wiki.page("index", {}, "Lore", sections, notice))

    def remove_stale_pages(self) -> None:
        # A killed process may have left its temporary file, with text that has been purged since.
        (self._home.wiki / _UNFINISHED_PAGE).unlink(missing_ok=True)
        rows = self._db.execute("SELECT id FROM entities UNION ALL SELECT page FROM memories")
        current = {"index", *(wiki.page_name(name) for (name,) in rows)}
        for name, extension in map(os.path.splitext, os.listdir(self._home.wiki)):
            if extension == ".md" and name not in current:
                self._remove(name)

    def _write(self, name: str, text: str) -> None:
        """Write a page, unless it is unchanged or a file of the user's has its name."""
        path = self._home.wiki / f"{name}.md"
        old, new = _contents(path), text.encode()
        if old != new and (not old or wiki.is_generated(name, old)):
            temporary = path.with_name(_UNFINISHED_PAGE)
            temporary.write_bytes(new)
            temporary.replace(path)

    def _remove(self, name: str) -> None:
        path = self._home.wiki / f"{name}.md"
        if wiki.is_generated(name, _contents(path)):
            path.unlink()


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except (IsADirectoryError, PermissionError):
        return b"not a page"


def answer(task: UpdateWiki) -> None:
    update(Home(Path(os.fsdecode(task.home))), Path(os.fsdecode(task.index)), whole=task.whole)
