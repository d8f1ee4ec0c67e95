"""Codex's rollouts and memory files."""

import os
import re
import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lored.hosts.events import text_in
from lored.hosts.history.codex_forks import is_replayed
from lored.hosts.history.lines import LinesHistory, Row
from lored.hosts.history.turns import (
    ASSISTANT,
    SUBAGENT,
    USER,
    Act,
    Note,
    Turn,
    Visit,
    Where,
    added_in,
    files_below,
    moment,
    result_of,
    said_in,
)
from lored.hosts.history.visits import paths_in
from lored.model.activity.steps import Deed

# A `response_item` repeats what the events say, with the host's boilerplate and Lore's injections among it.
_BOOKKEEPING = frozenset({"response_item", "compacted", "token_usage_record", "world_state"})
# The first two are items. The others are the events that older versions wrote in their place.
_SPEAKERS = {"UserMessage": USER, "AgentMessage": ASSISTANT, "user_message": USER, "agent_message": ASSISTANT}
_FRESH_SECONDS = 300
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
        # The other files there are the notes from which these two are made.
        return path.parent == self.folder / "memories" and path.name in ("MEMORY.md", "memory_summary.md")

    def past(self) -> Iterator[Path]:
        yield from super().past()
        yield from filter(self.is_transcript, files_below(self.folder / "archived_sessions"))

    def turn_in(self, row: Row) -> Turn | None:
        kind, payload, context = row.fields["type"], row.fields["payload"], row.context
        if kind == "session_meta" and "session" not in context:
            context["thread"] = text_in(payload, "id") or row.path.stem
            context["session"] = text_in(payload, "session_id") or context["thread"]
            context["mode"] = text_in(payload, "history_mode") or ""
            context["branch"] = text_in(payload.get("git"), "branch") or ""
        if is_replayed(self.folder, row):
            return None
        if kind in ("session_meta", "turn_context") and (cwd := text_in(payload, "cwd")):
            context["cwd"] = cwd
            context.setdefault("start", cwd)
        if kind in _BOOKKEEPING or kind in ("session_meta", "turn_context"):
            return None
        if kind != "event_msg":
            raise ValueError("an unknown row")
        is_item = payload["type"] == "item_completed"
        item = payload["item"] if is_item else payload
        if item["type"] not in _SPEAKERS or (not is_item and context.get("mode") == "paginated"):
            return None
        speaker = _SPEAKERS[item["type"]]
        if aside := context.get("thread") != context.get("session"):
            speaker = ASSISTANT if speaker == USER else SUBAGENT
        id_ = item.get("id") or f"{context.get('thread', '')[-12:]}-{row.offset}"
        text = said_in(item["content"] if is_item else item["message"])
        return Turn(_where(row), id_, speaker, moment(row.fields.get("timestamp"), row.written), text, aside)

    def acts_in(self, row: Row) -> list[Act]:
        payload, context = row.fields["payload"], row.context
        if row.fields["type"] != "event_msg" or payload["type"] != "item_completed" or "replaying" in context:
            return []
        item, at = payload["item"], moment(row.fields.get("timestamp"), row.written)
        if item["type"] == "CommandExecution":
            folder = text_in(item, "cwd") or context.get("cwd")
            if folder and folder.startswith("file:"):
                folder = re.sub(r"^/(?=\w:)", "", unquote(urlsplit(folder).path))
            command, output = _typed(item["command"]), item.get("aggregated_output") or ""
            deed = Deed(item["id"], at, result_of(item.get("exit_code")), folder, command, output=output)
        elif item["type"] == "FileChange" and item.get("status") == "completed":
            edits = {
                text_in(its, "move_path") or path: added_in(its.get("unified_diff"))
                or (text_in(its, "content") or "") * (its.get("type") == "add")
                for path, its in item["changes"].items()
            }
            deed = Deed(item["id"], at, "worked", context.get("cwd"), edits=edits)
        else:
            return []
        return [Act(_where(row), context.get("thread", "") * (context.get("thread") != context.get("session")), deed)]

    def visits_in(self, row: Row) -> list[Visit]:
        visits = []
        for where, _, deed in self.acts_in(row):
            paths = paths_in({"command": deed.command, "workdir": deed.cwd}, where.cwd)
            edited = (path for file in deed.edits for path in paths_in({"path": file}, where.cwd))
            visits.append(Visit(where, deed.time, (*paths, *edited)))
        return visits

    def notes(self, path: Path, text: str) -> list[Note]:
        """A section a memory. Each of `MEMORY.md`'s names the folder that it is about."""
        before, *sections = (_GROUP if path.name == "MEMORY.md" else _SECTION).split(text)
        notes = [Note(path.stem, None, re.sub(r"\Av\d+\s", "", before), ())]
        for heading, body in zip(sections[::2], sections[1::2], strict=True):
            named = re.split(r", | and ", found[1]) if (found := _APPLIES_TO.search(body)) else []
            folders = (os.path.expanduser(name.strip().removeprefix("cwd=").strip("`")) for name in named)
            # The summary's list of what the other file holds would name every project to every other.
            if heading.strip().lower() != "what's in memory":
                key = "-".join(re.findall(r"[^\W_]+", heading.lower()))[:80]
                notes.append(Note(f"{path.stem}/{key}", heading, body, tuple(filter(os.path.isabs, folders))))
        return notes


def _where(row: Row) -> Where:
    """A rollout names only the branch that it began on, so for what has just happened the folder knows better."""
    context, age = row.context, time.time() - moment(row.fields.get("timestamp"), row.written).timestamp()
    branch = context.get("branch") if age > _FRESH_SECONDS else None
    return Where(context.get("session", row.path.stem), context.get("cwd"), context.get("start"), branch or None)


def _typed(command: list[str] | str) -> str:
    """Without the shell that Codex runs it in."""
    if isinstance(command, str):
        return command
    return command[-1] if len(command) > 2 and command[-2].lower() in ("-c", "-lc", "-command") else shlex.join(command)
