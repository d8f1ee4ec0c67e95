"""Claude Code's transcripts and memory files, under `projects/`."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from lore_client import files
from lored.hosts.events import text_in
from lored.hosts.history.lines import NOT_UNDERSTOOD, LinesHistory, Row, decode_row
from lored.hosts.history.slugs import folder_named
from lored.hosts.history.turns import (
    ASSISTANT,
    SUBAGENT,
    USER,
    Act,
    Note,
    Turn,
    Visit,
    Where,
    added_by,
    moment,
    result_of,
    said_in,
    stamp_of,
)
from lored.hosts.history.visits import paths_in
from lored.model import frontmatter
from lored.model.activity.steps import Deed
from lored.model.spans import without_spans

_BOOKKEEPING = frozenset(
    """agent-color agent-name agent-setting ai-title api-request api-request-blob api-request-route api-request-shape
    atis-latch attachment call-started cost-state custom-title file-history-snapshot last-prompt mode permission-mode
    pr-link progress queue-operation summary system tag tools-used""".split()
)
# The host puts these in the user's mouth.
_NOT_SAID = ("<command-name>", "<command-message>", "<local-command-", "<bash-", "[Request interrupted by user")
_COMMAND = re.compile(r"<command-name>([^<]*)</command-name>.{0,500}?<command-args>(.*)</command-args>", re.DOTALL)
_ADDED = "system-reminder|ide_selection|ide_opened_file|task-notification"
# `MEMORY.md` is mostly a list of the other files.
_INDEX_LINE = re.compile(r"^[ \t]*(?:[-*][ \t]+\[[^\]\n]*\]\([^)\n]*\.md\).*|#.*)$", re.MULTILINE)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,3})\s*")
_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_MOVED = "autoMemoryDirectory"
_FIRST_ROWS_BYTES = 1 << 18


class ClaudeHistory(LinesHistory):
    host = "claude"
    forks_keep_ids = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._projects = folder / "projects"
        # The user may have moved every project's memory to one folder.
        self._moved: Path | None = None
        with contextlib.suppress(OSError, *NOT_UNDERSTOOD):
            if stamp_of(settings := folder / "settings.json"):
                moved = Path(os.path.expanduser(decode_row(files.decode(settings.read_bytes()).text)[_MOVED]))
                self._moved = (
                    moved if moved.is_absolute() and moved not in (Path.home(), *Path.home().parents) else None
                )

    def folders(self) -> list[Path]:
        return [self._projects, *filter(None, [self._moved])]

    def is_memory_file(self, path: Path) -> bool:
        folder = path.parent
        in_project = folder.name == "memory" and folder.parent.parent == self._projects
        return path.suffix.lower() == ".md" and (in_project or folder == self._moved)

    def may_be_about_any_folder(self, path: Path) -> bool:
        return path.parent == self._moved

    def opening_of(self, path: Path) -> Path:
        sessions = (folder.parent for folder in path.parents if folder.name == "subagents")
        return next((session.with_name(f"{session.name}.jsonl") for session in sessions if session.name), path)

    def turn_in(self, row: Row) -> Turn | None:
        fields = row.fields
        if cwd := text_in(fields, "cwd"):
            row.context.setdefault("start", cwd)
        if fields["type"] == "attachment" and _is_typed_meanwhile(queued := fields["attachment"]):
            fields = fields | {"type": "user", "message": {"content": queued["prompt"]}}
        if fields["type"] in _BOOKKEEPING:
            return None
        speaker = {"user": USER, "assistant": ASSISTANT}[fields["type"]]
        if fields.get("isMeta") or fields.get("isCompactSummary") or fields.get("isApiErrorMessage"):
            return None
        text = said_in(fields["message"]["content"])
        if speaker == USER:
            command = text.lstrip().startswith("<command-") and _COMMAND.match(text, text.find("<command-name>"))
            if command and command[2].strip():
                text = f"{command[1]} {command[2]}"
            text = "" if text.lstrip().startswith(_NOT_SAID) else without_spans(text, _ADDED, to_the_end=False)
        if fields.get("isSidechain"):
            speaker = ASSISTANT if speaker == USER else SUBAGENT
        id_ = fields.get("uuid") or str(row.offset)
        return Turn(
            _where(row),
            id_,
            speaker,
            moment(fields.get("timestamp"), row.written),
            text,
            bool(fields.get("isSidechain")),
        )

    def acts_in(self, row: Row) -> list[Act]:
        fields = row.fields
        if fields["type"] not in ("user", "assistant") or not isinstance(blocks := fields["message"]["content"], list):
            return []
        actor = (text_in(fields, "agentId") or row.path.stem) if fields.get("isSidechain") else ""
        begun = Deed("", moment(fields.get("timestamp"), row.written), "begun", text_in(fields, "cwd"))
        deeds = (_deed_in(block, begun, fields.get("toolUseResult")) for block in blocks if isinstance(block, dict))
        return [Act(_where(row), actor, deed) for deed in deeds if deed]

    def visits_in(self, row: Row) -> list[Visit]:
        fields = row.fields
        if fields["type"] != "assistant" or not isinstance(blocks := fields["message"]["content"], list):
            return []
        where, at = _where(row), moment(fields.get("timestamp"), row.written)
        calls = (block for block in blocks if text_in(block, "type") == "tool_use")
        return [Visit(where, at, paths_in(call.get("input"), where.cwd)) for call in calls]

    def notes(self, path: Path, text: str) -> list[Note] | None:
        cwd = None
        if path.parent != self._moved and (cwd := _folder_of(path.parent.parent)) is None:
            return None
        fields, body = frontmatter.split(text)
        if path.stem.upper() == "MEMORY" and not _INDEX_LINE.sub("", body).strip():
            return []
        description = text_in(fields, "description")
        return [
            Note(
                path.stem,
                description,
                body.strip() or description or "",
                (cwd,) if cwd else (),
                text_in(fields.get("metadata"), "originSessionId") or "",
            )
        ]


def _where(row: Row) -> Where:
    fields = row.fields
    branch = name if (name := text_in(fields, "gitBranch")) != "HEAD" else None
    return Where(fields.get("sessionId") or row.path.stem, text_in(fields, "cwd"), row.context.get("start"), branch)


def _deed_in(block: dict[str, Any], begun: Deed, details: object) -> Deed | None:
    if block.get("type") == "tool_result":
        output, deed = said_in(block.get("content") or ""), begun._replace(id=block["tool_use_id"])
        if not block.get("is_error"):
            unfinished = isinstance(details, dict) and (details.get("interrupted") or details.get("backgroundTaskId"))
            return deed._replace(result="void" if unfinished else "worked", output=output)
        code = None if "[Request interrupted" in output else _EXIT_CODE.match(output)
        return deed._replace(result=result_of(code and int(code[1])), output=output[code.end() :] if code else "")
    if block.get("type") != "tool_use":
        return None
    given, deed = block.get("input"), begun._replace(id=block.get("id", ""))
    if block.get("name") in ("Bash", "PowerShell") and (command := text_in(given, "command")):
        return deed._replace(command=command)
    if block.get("name") in _EDITORS and (path := text_in(given, "file_path") or text_in(given, "notebook_path")):
        edits = block["input"].get("edits") or [given]
        added = (added_by(its.get("old_string"), its.get("new_string") or its.get("content")) for its in edits)
        return deed._replace(edits={path: "\n".join(added)})
    return None


def _is_typed_meanwhile(attachment: dict[str, Any]) -> bool:
    """A prompt that the user sends while the agent is at work is stored as an attachment."""
    if attachment.get("type") != "queued_command" or attachment.get("isMeta"):
        return False
    return attachment.get("commandMode", "prompt") == "prompt" and text_in(attachment.get("origin"), "kind") in (
        None,
        "human",
    )


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)


def _folder_of(project: Path) -> str | None:
    """From the transcripts beside the memory, else from the file system."""
    for transcript in filter(stamp_of, project.glob("*.jsonl")):
        with contextlib.suppress(OSError), transcript.open("rb") as file:
            for line in file.read(_FIRST_ROWS_BYTES).split(b"\n"):
                with contextlib.suppress(*NOT_UNDERSTOOD):
                    cwd: str = decode_row(line)["cwd"]
                    # The host shortens a long name, and adds a digest.
                    if _slug(cwd)[:200] == project.name[:200]:
                        return cwd
    return folder_named(project.name, _slug)
