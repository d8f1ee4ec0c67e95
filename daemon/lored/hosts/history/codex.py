"""Reads Codex's transcripts, which it calls rollouts, and its memory files."""

import contextlib
import functools
import os
import re
import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from lored.hosts.events import text_in
from lored.hosts.history.lines import LinesHistory, TranscriptRow, open_transcript
from lored.hosts.history.parsing import NOT_UNDERSTOOD, added_lines, decode_row, message_text
from lored.hosts.history.turns import (
    ASSISTANT,
    USER,
    Act,
    HostMemory,
    Turn,
    Visit,
    Where,
    files_below,
    result_of,
    stamp_of,
)
from lored.hosts.history.visits import paths_in
from lored.model.activity.deeds import Deed

# Row types without turns. A `response_item` only repeats the events, mixed with the host's and Lore's injected text.
_IGNORED_ROWS = frozenset({"response_item", "compacted", "token_usage_record", "world_state"})
# The capitalised keys are types of completed items. Older versions wrote the lower-case event types instead.
_SPEAKERS = {"UserMessage": USER, "AgentMessage": ASSISTANT, "user_message": USER, "agent_message": ASSISTANT}
_FRESH_SECONDS = 300
# A forked session copies the original's rows in one burst. A row written this long after the burst began is new.
_REPLAY_SECONDS = 2.0
_NAMED_FOR_THREAD = re.compile(r"rollout-.*[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.jsonl")
_FIRST_ROW_BYTES = 1 << 20
_SECTION = re.compile(r"^#{1,2} +(.+)$", re.MULTILINE)
_GROUP = re.compile(r"^# +(?:Task Group: *)?(.+)$", re.MULTILINE)
_APPLIES_TO = re.compile(r"^applies_to: *cwd=([^;\n]+)", re.MULTILINE)


class CodexHistory(LinesHistory):
    host = "codex"

    def folders(self) -> list[Path]:
        return [self.folder / "sessions", self.folder / "memories"]

    def is_transcript(self, path: Path) -> bool:
        return path.name.endswith((".jsonl", ".jsonl.zst")) and self.folder / "memories" not in path.parents

    def is_live(self, path: Path) -> bool:
        return path.suffix != ".zst"

    def is_memory_file(self, path: Path) -> bool:
        # The other files in `memories/` are the raw notes from which Codex compiles these two.
        return path.parent == self.folder / "memories" and path.name in ("MEMORY.md", "memory_summary.md")

    def past_transcripts(self) -> Iterator[Path]:
        yield from super().past_transcripts()
        yield from filter(self.is_transcript, files_below(self.folder / "archived_sessions"))

    def turn_in(self, row: TranscriptRow) -> Turn | None:
        kind, payload = row.fields["type"], row.fields["payload"]
        if kind == "session_meta" and "session" not in row.context:
            row.context["thread"] = text_in(payload, "id") or row.path.stem
            row.context["session"] = text_in(payload, "session_id") or row.context["thread"]
            row.context["mode"] = text_in(payload, "history_mode") or ""
            row.context["branch"] = text_in(payload.get("git"), "branch") or ""
        if _is_replayed(self.folder, row):
            return None
        if kind == "event_msg":
            return _turn_in_event(row)
        if kind in ("session_meta", "turn_context"):
            if cwd := text_in(payload, "cwd"):
                row.context["cwd"] = cwd
                row.context.setdefault("start", cwd)
        elif kind not in _IGNORED_ROWS:
            raise ValueError("an unknown row")
        return None

    def acts_in(self, row: TranscriptRow) -> list[Act]:
        payload, context = row.fields["payload"], row.context
        if row.fields["type"] != "event_msg" or payload["type"] != "item_completed" or "replaying" in context:
            return []
        item = payload["item"]
        if item["type"] == "CommandExecution":
            folder = text_in(item, "cwd") or context.get("cwd")
            if folder and folder.startswith("file:"):
                folder = re.sub(r"^/(?=\w:)", "", unquote(urlsplit(folder).path))
            command, output = _command_line(item["command"]), item.get("aggregated_output") or ""
            deed = Deed(item["id"], row.time, result_of(item.get("exit_code")), folder, command, output=output)
        elif item["type"] == "FileChange" and item.get("status") == "completed":
            changes = item["changes"].items()
            edits = {text_in(change, "move_path") or path: _added_text(change) for path, change in changes}
            deed = Deed(item["id"], row.time, "worked", context.get("cwd"), edits=edits)
        else:
            return []
        return [Act(_where(row), context.get("thread", "") if _is_subagent(row) else "", deed)]

    def visits_in(self, row: TranscriptRow) -> list[Visit]:
        visits = []
        for where, _, deed in self.acts_in(row):
            paths = paths_in({"command": deed.command, "workdir": deed.cwd}, where.cwd)
            edited = (path for file in deed.edits for path in paths_in({"path": file}, where.cwd))
            visits.append(Visit(where, deed.time, (*paths, *edited)))
        return visits

    def notes(self, path: Path, text: str) -> list[HostMemory]:
        """Return one memory for each section. In `MEMORY.md`, an `applies_to` line names a section's folders."""
        preamble, *sections = (_GROUP if path.name == "MEMORY.md" else _SECTION).split(text)
        notes = [HostMemory(path.stem, None, re.sub(r"\Av\d+\s", "", preamble), ())]
        for heading, body in zip(sections[::2], sections[1::2], strict=True):
            applies_to = _APPLIES_TO.search(body)
            names = re.split(r", | and ", applies_to[1]) if applies_to else []
            folders = (os.path.expanduser(name.strip().removeprefix("cwd=").strip("`")) for name in names)
            # This section of the summary lists all projects' notes. Skip it, or agents in every project would see it.
            if heading.strip().lower() != "what's in memory":
                key = "-".join(re.findall(r"[^\W_]+", heading.lower()))[:80]
                notes.append(HostMemory(f"{path.stem}/{key}", heading, body, tuple(filter(os.path.isabs, folders))))
        return notes


def _turn_in_event(row: TranscriptRow) -> Turn | None:
    payload = row.fields["payload"]
    is_item = payload["type"] == "item_completed"
    item = payload["item"] if is_item else payload
    if item["type"] not in _SPEAKERS or (not is_item and row.context.get("mode") == "paginated"):
        return None
    id_ = item.get("id") or f"{row.context.get('thread', '')[-12:]}-{row.offset}"
    text = message_text(item["content"] if is_item else item["message"])
    turn = Turn(_where(row), id_, _SPEAKERS[item["type"]], row.time, text)
    return turn.as_aside() if _is_subagent(row) else turn


def _is_subagent(row: TranscriptRow) -> bool:
    return row.context.get("thread") != row.context.get("session")


def _where(row: TranscriptRow) -> Where:
    context = row.context
    # A rollout names only the branch that it began on. For a recent row, the folder's present branch is a better guess.
    branch = context.get("branch") if time.time() - row.time.timestamp() > _FRESH_SECONDS else None
    return Where(context.get("session", row.path.stem), context.get("cwd"), context.get("start"), branch or None)


def _added_text(change: dict[str, Any]) -> str:
    """The lines that a change's diff adds, or else the content of a new file."""
    diff = change.get("unified_diff")
    lines = diff.split("\n") if isinstance(diff, str) else []
    old = "\n".join(line[1:] for line in lines if line.startswith("-") and not line.startswith("--"))
    new = "\n".join(line[1:] for line in lines if line.startswith("+") and not line.startswith("++"))
    content = text_in(change, "content") if change.get("type") == "add" else None
    return added_lines(old, new) or content or ""


def _command_line(command: list[str] | str) -> str:
    """Return a command as one string, without the `bash -lc` or the like that Codex wraps it in."""
    if isinstance(command, str):
        return command
    return command[-1] if len(command) > 2 and command[-2].lower() in ("-c", "-lc", "-command") else shlex.join(command)


def _is_replayed(codex_folder: Path, row: TranscriptRow) -> bool:
    """Whether a fork's row only repeats one from the original session. Call this for every row, in order.

    Some versions start a fork's rollout with all of the original's rows, under the present time and with nothing to
    mark their end. Those turns have already been recorded, or left out, with the original.
    While the repetition lasts, `row.context["replaying"]` holds the time at which it began.
    """
    kind, payload = row.fields["type"], row.fields["payload"]
    context = row.context
    if kind == "session_meta":
        if "forked_from" not in context:
            context["forked_from"] = text_in(payload, "forked_from_id") or ""
        elif text_in(payload, "id") == context["forked_from"]:
            context["replaying"] = str(row.time.timestamp())
    if kind == "event_msg" and "replaying" in context:
        original = _content_hashes(codex_folder, context["forked_from"], context["replaying"])
        is_late = row.time.timestamp() - float(context["replaying"]) >= _REPLAY_SECONDS
        if is_late or (original is not None and _content(payload) and hash(_content(payload)) not in original):
            del context["replaying"]
    return "replaying" in context


def _content(payload: dict[str, object]) -> bytes:
    """The content of a turn or a command, as canonical JSON. Empty for any other event."""
    content = payload.get("item") or payload.get("message")
    return msgspec.json.encode(content, order="sorted") if content else b""


@functools.lru_cache(maxsize=4)
def _content_hashes(codex_folder: Path, thread: str, _forked_at: str) -> set[int] | None:
    """Hash each event of a thread's rollout, or return None if that is gone. `_forked_at` only keys the cache."""
    path = _rollout_of(codex_folder, thread)
    if path is None:
        return None
    hashes = set()
    try:
        with open_transcript(path) as file:
            for line in file:
                with contextlib.suppress(*NOT_UNDERSTOOD):
                    hashes.add(hash(_content(decode_row(line)["payload"])))
    except Exception:  # A damaged archive raises the decompressor's own errors. It must not hold up the fork.
        return None
    return hashes


def _rollout_of(codex_folder: Path, thread: str) -> Path | None:
    """Find a thread's rollout by its name. If that fails, look inside the files whose names give no thread."""
    paths = [path for name in ("sessions", "archived_sessions") for path in files_below(codex_folder / name)]
    for path in paths:
        if path.name.endswith((f"-{thread}.jsonl", f"-{thread}.jsonl.zst")) and stamp_of(path):
            return path
    for path in paths:
        if path.suffix == ".jsonl" and not _NAMED_FOR_THREAD.match(path.name) and stamp_of(path):
            with contextlib.suppress(OSError, *NOT_UNDERSTOOD), path.open("rb") as file:
                if decode_row(file.readline(_FIRST_ROW_BYTES))["payload"]["id"] == thread:
                    return path
    return None
