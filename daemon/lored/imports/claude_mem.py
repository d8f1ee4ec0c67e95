"""Imports claude-mem's SQLite database: what its model observed in sessions, and its summaries of them.

claude-mem has added and renamed columns over time, so rows are read by whichever columns they have.
"""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from lored.hosts.history.parsing import read_transaction
from lored.imports.found import Found, FoundLine, Import, Note, ProjectFolder
from lored.imports.reading import all_or_left_out, parse_json, read_text
from lored.imports.values import as_list, as_text, as_time, as_type, extra_of, iso_times, without_empty
from lored.model import limits, scopes
from lored.model.details import DIGEST
from lored.model.errors import Invalid, NotFound
from lored.model.memories import one_line
from lored.model.screen import sanitize
from lored.model.secrets import mask
from lored.system.config.workdirs import workdir_of

_DATABASE = "claude-mem.db"
# Each table with what its rows are. The last two are from before version 4, and stay in a database that is upgraded.
_TABLES = {"observations": "observation", "session_summaries": "summary", "memories": "memory", "overviews": "overview"}
_PROSE_COLUMNS = ("subtitle", "narrative", "text", "content")
_SUMMARY_LABELS = {
    "request": "Request",
    "learned": "Learned",
    "completed": "Completed",
    "investigated": "Investigated",
    "next_steps": "Next steps at the time",
    "notes": "Notes",
}
_CHANGED_FILE_COLUMNS = ("files_modified", "files_edited", "files_touched")
_TOOL = "claude-mem"
# The project under which claude-mem has filed the sessions of its own model.
_OWN_PROJECT = "observer-sessions"

_Row = dict[str, Any]


class _ClaudeSettings(Struct):
    # By folder.
    projects: dict[str, Any] = {}


def read(job: Import) -> Iterator[Found]:
    path = Path(job.path, _DATABASE) if os.path.isdir(job.path) else Path(job.path)
    if not path.is_file():
        raise NotFound(f"{job.path} holds no {_DATABASE}. Name claude-mem's data folder, or that file.")
    projects = set()
    for table, row in _rows_of(path):
        if _project_of(row) == _OWN_PROJECT:
            continue
        if row.get("type") == "sensitive":
            yield Note("Observations of the type `sensitive` are not taken, since any agent could recall them.")
            continue
        where = f"{path}, {_TABLES[table]} {row.get('id')}"
        yield from all_or_left_out(where, _memory(where, _TABLES[table], row))
        projects.add(_scope_of(_project_of(row)))
    if "folders" in job.parts:
        yield from _project_folders(Path(job.parts["folders"]), projects)


def _rows_of(path: Path) -> Iterator[tuple[str, _Row]]:
    """Yield each row with its table. One transaction reads them all, while claude-mem may go on writing."""
    try:
        with read_transaction(path) as db:
            db.row_factory = sqlite3.Row
            present = {row["name"] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            if not (tables := [table for table in _TABLES if table in present]):
                raise NotFound(f"{path} has none of claude-mem's tables. Name its {_DATABASE}.")
            for table in tables:
                yield from ((table, dict(row)) for row in db.execute(f"SELECT * FROM {table} ORDER BY rowid"))
    except OSError as error:
        raise Invalid(f"{path} is not imported: {error}. Check that it is claude-mem's {_DATABASE}.") from None


def _project_of(row: _Row) -> str:
    """The name of the project's folder. What was done in a git worktree is filed under `PROJECT/WORKTREE`."""
    return as_text(row.get("merged_into_project") or row.get("project")).partition("/")[0]


def _scope_of(project: str) -> str:
    return f"project::{scopes.name_part(project)}"


def _memory(where: str, sort: str, row: _Row) -> Iterator[FoundLine]:
    # A model wrote the row from a session, so it is screened as a session's turn is.
    title = one_line(sanitize(as_text(row.get("title") or row.get("request")), said=True))
    written = _text_of(row)
    if not (text := sanitize(written, said=True) or title):
        return
    time = _time_of(row)
    labels = [as_text(row.get("type")), *_list_in(row.get("concepts"))]
    tags = [label for label in labels if 0 < len(label) <= limits.LABEL_CHARACTERS]
    changed = [name for column in _CHANGED_FILE_COLUMNS for name in _list_in(row.get(column))]
    files = extra_of({"files_changed": changed or None, "files_read": _list_in(row.get("files_read")) or None})
    fields = {
        "scope": _scope_of(_project_of(row)),
        # Each machine's database counts its rows from 1, so the key has the time too.
        "key": f"{_TOOL}/{sort}-{time:%Y%m%d-%H%M%S}-{row.get('id')}",
        # A store has thousands of rows that tell what happened on a day. As digests, they neither compete with lessons
        # for a briefing nor fill the inbox as duplicates of each other.
        "kind": DIGEST,
        "period": f"{time.date()}..{time.date()}",
        "title": title if len(title) <= limits.TITLE_CHARACTERS else f"{title[: limits.TITLE_CHARACTERS - 1]}…",
        "text": text,
        "tags": [_TOOL, *tags][: limits.LABELS],
        **iso_times(created=time, updated=time),
        "recurrences": 1,
        "provenance": {"kind": "import"},
        "extra": {name: value for name, value in files.items() if len(value) <= limits.DETAIL_CHARACTERS},
    }
    yield FoundLine(where, without_empty(fields), masked=len(mask(written).kinds))


def _text_of(row: _Row) -> str:
    prose = dict.fromkeys(as_text(row.get(column)) for column in _PROSE_COLUMNS)
    facts = "\n".join(f"- {fact}" for fact in _list_in(row.get("facts")))
    summary = [f"{label}: {text}" for column, label in _SUMMARY_LABELS.items() if (text := as_text(row.get(column)))]
    return "\n\n".join(filter(None, [*prose, facts, *summary]))


def _time_of(row: _Row) -> datetime:
    time = as_time(row.get("created_at"))
    if time is None:
        raise Invalid("It has no `created_at`. Mend it, and import again.")
    return time.astimezone(UTC)


def _list_in(value: object) -> list[str]:
    """Read a column that holds a JSON list. In old rows it may be plain text, which is then the only item."""
    try:
        items = json.loads(as_text(value))
    except (ValueError, RecursionError):
        items = value
    return as_list(items if isinstance(items, list) else [items])


def _project_folders(claude_settings: Path, projects: set[str]) -> Iterator[ProjectFolder]:
    """Find each project among the folders in which Claude Code has run, since claude-mem keeps only a folder's name."""
    try:
        known = as_type(parse_json(read_text(claude_settings)), _ClaudeSettings).projects
    except Invalid:
        return
    folders = defaultdict(set)
    for folder in known:
        if os.path.isabs(folder) and os.path.isdir(folder) and (root := workdir_of(folder).main_root):
            folders[_scope_of(os.path.basename(root))].add(root)
    for scope in sorted(projects):
        if len(folders[scope]) == 1:
            yield ProjectFolder(folders[scope].pop(), scope)
