"""Cursor's transcripts, as third parties describe them: JSON lines for an agent, and a database for older chats."""

import contextlib
import os
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from lored.hosts.events import text_in
from lored.hosts.history.databases import reading
from lored.hosts.history.lines import NOT_UNDERSTOOD, LinesHistory, Row, decode_row
from lored.hosts.history.slugs import folder_named
from lored.hosts.history.turns import (
    ASSISTANT,
    BATCH_CHARACTERS,
    SUBAGENT,
    USER,
    Act,
    Batch,
    Bookmark,
    Turn,
    Visit,
    Where,
    moment,
    said_in,
)
from lored.hosts.history.visits import paths_in
from lored.model.activity.steps import Deed

_TRANSCRIPTS = "agent-transcripts"
_EDITORS = ("Write", "StrReplace", "Edit", "Delete")
_PATHS = ("path", "file_path")
_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
_ENDING = re.compile(rb'\s*\{\s*"type"\s*:\s*"turn_ended"')
_ENDING_BYTES = 4096
_BUBBLE_SPEAKERS = {1: USER, 2: ASSISTANT}


class CursorHistory(LinesHistory):
    host = "cursor"
    has_times = False

    def is_provisional(self, line: bytes) -> bool:
        return len(line) < _ENDING_BYTES and _ENDING.match(line) is not None

    def at_end(self, path: Path, size: int, now: float) -> Bookmark:
        with contextlib.suppress(OSError), path.open("rb") as file:
            file.seek(max(size - _ENDING_BYTES, 0))
            last = b"".join(file.read(_ENDING_BYTES).splitlines(keepends=True)[-1:])
            size -= len(last) * self.is_provisional(last)
        return super().at_end(path, size, now)

    def folders(self) -> list[Path]:
        return [self.folder / "projects"]

    def is_transcript(self, path: Path) -> bool:
        is_workspace = path.name == "state.vscdb" and path.parent.parent.name == "workspaceStorage"
        return is_workspace or (path.suffix == ".jsonl" and _TRANSCRIPTS in path.parts)

    def past(self) -> Iterator[Path]:
        import platformdirs

        yield from super().past()
        editor = platformdirs.user_config_path("Cursor", appauthor=False, roaming=True)
        yield from editor.glob("User/workspaceStorage/*/state.vscdb")

    def read(self, path: Path, bookmark: Bookmark) -> Batch:
        return self._read_chats(path, bookmark) if path.suffix == ".vscdb" else super().read(path, bookmark)

    def turn_in(self, row: Row) -> Turn | None:
        """A row has no id, time or folder. The last two come from the file."""
        if row.fields.get("type") == "turn_ended":
            return None
        speaker = {"user": USER, "assistant": ASSISTANT}[row.fields["role"]]
        text = said_in(row.fields["message"]["content"])
        # Around the query is what the editor has attached.
        if speaker == USER and (query := _QUERY.match(text, text.find("<user_query>"))):
            text = query[1]
        where, aside = _where(row)
        if aside:
            speaker = ASSISTANT if speaker == USER else SUBAGENT
        return Turn(where, f"{row.offset}-{zlib.crc32(text.encode()):08x}", speaker, row.written, text, aside)

    def acts_in(self, row: Row) -> list[Act]:
        """A transcript has no results, so a command teaches nothing, and an edit is taken to have been made."""
        blocks = row.fields.get("message", {}).get("content")
        calls = (its for its in blocks if text_in(its, "name") in _EDITORS) if isinstance(blocks, list) else ()
        if not (paths := [path for its in calls for name in _PATHS if (path := text_in(its.get("input"), name))]):
            return []
        where, _ = _where(row)
        edits = {os.path.join(where.cwd or "", path): "" for path in paths}
        return [Act(where, row.path.stem, Deed(str(row.offset), row.written, "worked", edits=edits))]

    def visits_in(self, row: Row) -> list[Visit]:
        blocks = row.fields.get("message", {}).get("content")
        calls = [block for block in blocks if text_in(block, "type") == "tool_use"] if isinstance(blocks, list) else []
        if not calls:
            return []
        where, _ = _where(row)
        return [Visit(where, row.written, paths_in(call.get("input"), where.cwd)) for call in calls]

    def _read_chats(self, workspace: Path, bookmark: Bookmark) -> Batch:
        """A workspace's database lists its chats, and the editor's own holds their messages."""
        batch = Batch(Bookmark())
        with reading(workspace) as db:
            listed = db.execute("SELECT value FROM ItemTable WHERE key = 'composer.composerData'").fetchone()
        try:
            chats = decode_row(listed[0]).get("allComposers", []) if listed else []
            cwd = _folder_of(workspace) if chats else None
        except (OSError, *NOT_UNDERSTOOD):
            batch.skipped += 1
            return batch
        transcribed = {path.stem for path in self.folder.glob(f"projects/*/{_TRANSCRIPTS}/*")} if chats else set()
        for number, chat in enumerate(chats[bookmark.offset :], bookmark.offset + 1):
            try:
                if chat["composerId"] not in transcribed:
                    batch.turns += _turns_of(
                        workspace.parents[2] / "globalStorage/state.vscdb", chat["composerId"], cwd
                    )
            except NOT_UNDERSTOOD:
                batch.skipped += 1
            if sum(len(turn.text) for turn in batch.turns) > BATCH_CHARACTERS:
                batch.bookmark.offset, batch.more, batch.progress = number, True, number / len(chats)
                break
        return batch


def _turns_of(database: Path, chat: str, cwd: str | None) -> list[Turn]:
    turns = []
    with reading(database) as db:
        query = "SELECT value FROM cursorDiskKV WHERE key = ?"
        composer = decode_row(db.execute(query, (f"composerData:{chat}",)).fetchone()[0])
        began = moment(composer.get("createdAt"), datetime.now(UTC))
        for header in composer.get("conversation") or composer.get("fullConversationHeadersOnly", []):
            stored = db.execute(query, (f"bubbleId:{chat}:{header['bubbleId']}",)).fetchone()
            bubble = decode_row(stored[0]) if stored and stored[0] else header
            if (text := bubble.get("text") or "").strip():
                speaker, time = _BUBBLE_SPEAKERS[bubble["type"]], moment(bubble.get("createdAt"), began)
                turns.append(Turn(Where(str(chat), cwd), str(header["bubbleId"]), speaker, time, text))
    return turns


def _folder_of(workspace: Path) -> str | None:
    from urllib.request import url2pathname

    address = urlsplit(decode_row(workspace.with_name("workspace.json").read_bytes()).get("folder", ""))
    return url2pathname(address.path.replace("%3A", ":")) if address.scheme == "file" else None


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", path).strip("-")


def _where(row: Row) -> tuple[Where, bool]:
    """With whether it is a subagent's transcript."""
    parts = row.path.parts
    at = parts.index(_TRANSCRIPTS) if _TRANSCRIPTS in parts else len(parts) - 2
    if "cwd" not in row.context:
        row.context["cwd"] = folder_named(parts[at - 1], _slug) or ""
    return Where(parts[at + 1].removesuffix(".jsonl"), row.context["cwd"] or None), "subagents" in parts[at:]
