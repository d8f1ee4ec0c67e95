"""Reads Cursor's transcripts, as third parties describe them: JSON Lines for agents, and SQLite for older chats."""

import contextlib
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lored.hosts.events import text_in
from lored.hosts.history.lines import LinesHistory, TranscriptRow
from lored.hosts.history.parsing import NOT_UNDERSTOOD, decode_row, message_text, parse_time, read_transaction
from lored.hosts.history.slugs import folder_named
from lored.hosts.history.turns import ASSISTANT, SPEAKERS, USER, Act, Batch, Bookmark, Turn, Visit, Where, spoken_turns
from lored.hosts.history.visits import paths_in
from lored.model.activity.deeds import Deed

_TRANSCRIPTS = "agent-transcripts"
_EDIT_TOOLS = ("Write", "StrReplace", "Edit", "Delete")
_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
_TURN_ENDED = re.compile(rb'\s*\{\s*"type"\s*:\s*"turn_ended"')
_TURN_ENDED_BYTES = 4096
_BUBBLE_SPEAKERS = {1: USER, 2: ASSISTANT}


class CursorHistory(LinesHistory):
    host = "cursor"
    has_times = False

    def is_provisional(self, line: bytes) -> bool:
        return len(line) < _TURN_ENDED_BYTES and _TURN_ENDED.match(line) is not None

    def at_end(self, path: Path, size: int, now: float) -> Bookmark:
        with contextlib.suppress(OSError), path.open("rb") as file:
            file.seek(max(size - _TURN_ENDED_BYTES, 0))
            last_line = b"".join(file.read(_TURN_ENDED_BYTES).splitlines(keepends=True)[-1:])
            if self.is_provisional(last_line):
                size -= len(last_line)
        return super().at_end(path, size, now)

    def folders(self) -> list[Path]:
        return [self.folder / "projects"]

    def is_transcript(self, path: Path) -> bool:
        is_workspace = path.name == "state.vscdb" and path.parent.parent.name == "workspaceStorage"
        return is_workspace or (path.suffix == ".jsonl" and _TRANSCRIPTS in path.parts)

    def past_transcripts(self) -> Iterator[Path]:
        import platformdirs

        yield from super().past_transcripts()
        editor = platformdirs.user_config_path("Cursor", appauthor=False, roaming=True)
        yield from editor.glob("User/workspaceStorage/*/state.vscdb")

    def read(self, path: Path, bookmark: Bookmark) -> Batch:
        return self._read_chats(path, bookmark) if path.suffix == ".vscdb" else super().read(path, bookmark)

    def turn_in(self, row: TranscriptRow) -> Turn | None:
        if row.fields.get("type") == "turn_ended":
            return None
        speaker = SPEAKERS[row.fields["role"]]
        text = message_text(row.fields["message"]["content"])
        # The user typed only what is inside `<user_query>`. The editor attached the rest.
        if speaker == USER and (query := _QUERY.match(text, text.find("<user_query>"))):
            text = query[1]
        # A row has no id or time of its own.
        turn = Turn(_where(row), f"{row.offset}-{zlib.crc32(text.encode()):08x}", speaker, row.modified, text)
        return turn.as_aside() if "subagents" in row.path.parts[_transcripts_index(row.path) :] else turn

    def acts_in(self, row: TranscriptRow) -> list[Act]:
        """Return only edits, assumed to have worked. Commands are skipped, as the transcript lacks their results."""
        inputs = [block.get("input") for block in _blocks(row) if text_in(block, "name") in _EDIT_TOOLS]
        paths = [path for fields in inputs for name in ("path", "file_path") if (path := text_in(fields, name))]
        if not paths:
            return []
        where = _where(row)
        edits = {os.path.join(where.cwd or "", path): "" for path in paths}
        return [Act(where, row.path.stem, Deed(str(row.offset), row.modified, "worked", edits=edits))]

    def visits_in(self, row: TranscriptRow) -> list[Visit]:
        calls = (block for block in _blocks(row) if text_in(block, "type") == "tool_use")
        return [Visit(_where(row), row.modified, paths_in(call.get("input"), _where(row).cwd)) for call in calls]

    def _read_chats(self, workspace: Path, bookmark: Bookmark) -> Batch:
        """Read a workspace's chats, except those that also have a JSON Lines transcript."""
        batch = Batch(Bookmark())
        try:
            chats = _chats_of(workspace)
            cwd = _folder_of(workspace) if chats else None
        except (OSError, *NOT_UNDERSTOOD):
            batch.skipped += 1
            return batch
        transcribed = {path.stem for path in self.folder.glob(f"projects/*/{_TRANSCRIPTS}/*")} if chats else set()
        for number, chat in enumerate(chats[bookmark.offset :], bookmark.offset + 1):
            try:
                if chat not in transcribed:
                    batch.turns += _chat_turns(workspace, chat, cwd)
            except NOT_UNDERSTOOD:
                batch.skipped += 1
            if sum(len(turn.text) for turn in batch.turns) > Batch.MAX_CHARACTERS:
                batch.bookmark.offset = number
                batch.more, batch.progress = True, number / len(chats)
                break
        return batch


def _chats_of(workspace: Path) -> list[str]:
    """Return the ids of a workspace's chats. Each version of Cursor lists them in one of three places."""
    with read_transaction(workspace) as db:
        chats = [chat["composerId"] for chat in _listed_chats(db, "composer.composerData")]
    if not _global_database(workspace).is_file():
        return chats
    # From 3.0 the list is in the editor's global database: at first as one value, and later as a table.
    name = workspace.parent.name
    with read_transaction(_global_database(workspace)) as db:
        headers = _listed_chats(db, "composer.composerHeaders")
        chats += [chat["composerId"] for chat in headers if text_in(chat.get("workspaceIdentifier"), "id") == name]
        if _has_table(db, "composerHeaders"):
            query = (
                "SELECT composerId FROM composerHeaders WHERE workspaceId = ? AND NOT ifnull(isSubagent, 0) ORDER BY 1"
            )
            chats += [chat for (chat,) in db.execute(query, (name,))]
    return list(dict.fromkeys(chats))


def _listed_chats(db: sqlite3.Connection, key: str) -> list[Any]:
    row = (
        db.execute("SELECT value FROM ItemTable WHERE key = ?", (key,)).fetchone()
        if _has_table(db, "ItemTable")
        else None
    )
    return list(decode_row(row[0]).get("allComposers", [])) if row else []


def _has_table(db: sqlite3.Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


def _global_database(workspace: Path) -> Path:
    return workspace.parents[2] / "globalStorage/state.vscdb"


def _chat_turns(workspace: Path, chat: str, cwd: str | None) -> list[Turn]:
    """Read a chat's messages, which Cursor calls bubbles, from the editor's global database."""
    turns = []
    with read_transaction(_global_database(workspace)) as db:
        query = "SELECT value FROM cursorDiskKV WHERE key = ?"
        composer = decode_row(db.execute(query, (f"composerData:{chat}",)).fetchone()[0])
        began = parse_time(composer.get("createdAt"))
        for header in composer.get("conversation") or composer.get("fullConversationHeadersOnly", []):
            bubble_row = db.execute(query, (f"bubbleId:{chat}:{header['bubbleId']}",)).fetchone()
            bubble = decode_row(bubble_row[0]) if bubble_row and bubble_row[0] else header
            if (text := bubble.get("text") or "").strip():
                speaker, time = _BUBBLE_SPEAKERS[bubble["type"]], parse_time(bubble.get("createdAt"), began)
                turns += spoken_turns(Turn(Where(str(chat), cwd), str(header["bubbleId"]), speaker, time, text))
    return turns


def _folder_of(workspace: Path) -> str | None:
    from urllib.request import url2pathname

    address = urlsplit(decode_row(workspace.with_name("workspace.json").read_bytes()).get("folder", ""))
    return url2pathname(address.path.replace("%3A", ":")) if address.scheme == "file" else None


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", path).strip("-")


def _blocks(row: TranscriptRow) -> list[Any]:
    content = row.fields.get("message", {}).get("content")
    return content if isinstance(content, list) else []


def _transcripts_index(path: Path) -> int:
    """The position of `agent-transcripts` among a path's parts, or else that of the file's folder."""
    return path.parts.index(_TRANSCRIPTS) if _TRANSCRIPTS in path.parts else len(path.parts) - 2


def _where(row: TranscriptRow) -> Where:
    """Take the folder and the session from the transcript's path: `FOLDER_SLUG/agent-transcripts/SESSION`."""
    index = _transcripts_index(row.path)
    if "cwd" not in row.context:
        row.context["cwd"] = folder_named(row.path.parts[index - 1], _slug) or ""
    return Where(row.path.parts[index + 1].removesuffix(".jsonl"), row.context["cwd"] or None)
