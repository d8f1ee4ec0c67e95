"""Reads Claude Code's transcripts and memory files, which are under `projects/`."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from lore_client import files
from lored.hosts.events import text_in
from lored.hosts.history.lines import LinesHistory, TranscriptRow
from lored.hosts.history.parsing import NOT_UNDERSTOOD, added_lines, decode_row, message_text
from lored.hosts.history.slugs import folder_named
from lored.hosts.history.turns import SPEAKERS, USER, Act, HostMemory, Turn, Visit, Where, result_of, stamp_of
from lored.hosts.history.visits import paths_in
from lored.model import frontmatter
from lored.model.activity.deeds import Deed

_IGNORED_ROWS = frozenset(
    """agent-color agent-name agent-setting ai-title api-request api-request-blob api-request-route api-request-shape
    atis-latch attachment call-started cost-state custom-title file-history-snapshot last-prompt mode permission-mode
    pr-link progress queue-operation summary system tag tools-used""".split()
)
# Matches a heading, or a link to another memory file. `MEMORY.md` is often just an index made of such lines.
_INDEX_LINE = re.compile(r"^[ \t]*(?:[-*][ \t]+\[[^\]\n]*\]\([^)\n]*\.md\).*|#.*)$", re.MULTILINE)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,3})\s*")
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_FIRST_ROWS_BYTES = 1 << 18


class ClaudeHistory(LinesHistory):
    host = "claude"
    forks_keep_ids = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._projects = folder / "projects"
        # The user's settings may name one folder for the memory files of all projects.
        self._shared_memory: Path | None = None
        settings_file = folder / "settings.json"
        with contextlib.suppress(OSError, *NOT_UNDERSTOOD):
            if stamp_of(settings_file):
                settings = decode_row(files.decode(settings_file.read_bytes()).text)
                shared = Path(os.path.expanduser(settings["autoMemoryDirectory"]))
                if shared.is_absolute() and shared not in (Path.home(), *Path.home().parents):
                    self._shared_memory = shared

    def folders(self) -> list[Path]:
        return [self._projects, self._shared_memory] if self._shared_memory else [self._projects]

    def is_memory_file(self, path: Path) -> bool:
        folder = path.parent
        in_project = folder.name == "memory" and folder.parent.parent == self._projects
        return path.suffix.lower() == ".md" and (in_project or folder == self._shared_memory)

    def may_be_about_any_folder(self, path: Path) -> bool:
        return path.parent == self._shared_memory

    def opening_of(self, path: Path) -> Path:
        sessions = (folder.parent for folder in path.parents if folder.name == "subagents")
        return next((session.with_name(f"{session.name}.jsonl") for session in sessions if session.name), path)

    def turn_in(self, row: TranscriptRow) -> Turn | None:
        fields = row.fields
        if cwd := text_in(fields, "cwd"):
            row.context.setdefault("start", cwd)
        if fields["type"] == "attachment" and _is_queued_prompt(fields["attachment"]):
            fields = fields | {"type": "user", "message": {"content": fields["attachment"]["prompt"]}}
        if fields["type"] in _IGNORED_ROWS:
            return None
        speaker = SPEAKERS[fields["type"]]
        if fields.get("isMeta") or fields.get("isCompactSummary") or fields.get("isApiErrorMessage"):
            return None
        if speaker == USER and not _is_from_a_person(fields):
            return None
        text = message_text(fields["message"]["content"])
        turn = Turn(_where(row), fields.get("uuid") or str(row.offset), speaker, row.time, text)
        return turn.as_aside() if fields.get("isSidechain") else turn

    def acts_in(self, row: TranscriptRow) -> list[Act]:
        fields = row.fields
        if fields["type"] not in ("user", "assistant") or not isinstance(blocks := fields["message"]["content"], list):
            return []
        actor = (text_in(fields, "agentId") or row.path.stem) if fields.get("isSidechain") else ""
        blank = Deed("", row.time, "begun", text_in(fields, "cwd"))
        deeds = []
        for block in blocks:
            if text_in(block, "type") == "tool_result":
                deeds.append(_with_result(blank, block, fields.get("toolUseResult")))
            elif text_in(block, "type") == "tool_use" and (deed := _with_call(blank, block)):
                deeds.append(deed)
        return [Act(_where(row), actor, deed) for deed in deeds]

    def visits_in(self, row: TranscriptRow) -> list[Visit]:
        if row.fields["type"] != "assistant" or not isinstance(blocks := row.fields["message"]["content"], list):
            return []
        where = _where(row)
        calls = (block for block in blocks if text_in(block, "type") == "tool_use")
        return [Visit(where, row.time, paths_in(call.get("input"), where.cwd)) for call in calls]

    def notes(self, path: Path, text: str) -> list[HostMemory] | None:
        cwd = None
        if path.parent != self._shared_memory and (cwd := _folder_of(path.parent.parent)) is None:
            return None
        fields, body = frontmatter.split(text)
        if path.stem.upper() == "MEMORY" and not _INDEX_LINE.sub("", body).strip():
            return []
        description = text_in(fields, "description")
        session = text_in(fields.get("metadata"), "originSessionId") or ""
        return [HostMemory(path.stem, description, body.strip() or description or "", (cwd,) if cwd else (), session)]


def _where(row: TranscriptRow) -> Where:
    branch = text_in(row.fields, "gitBranch")
    session = row.fields.get("sessionId") or row.path.stem
    return Where(session, text_in(row.fields, "cwd"), row.context.get("start"), None if branch == "HEAD" else branch)


def _with_result(deed: Deed, block: dict[str, Any], details: object) -> Deed:
    """Fill in `deed` from a `tool_result` block. `details` is the row's `toolUseResult`."""
    output = message_text(block.get("content") or "")
    deed = deed._replace(id=block["tool_use_id"])
    if not block.get("is_error"):
        unfinished = isinstance(details, dict) and (details.get("interrupted") or details.get("backgroundTaskId"))
        return deed._replace(result="void" if unfinished else "worked", output=output)
    if "[Request interrupted" not in output and (code := _EXIT_CODE.match(output)):
        return deed._replace(result=result_of(int(code[1])), output=output[code.end() :])
    return deed._replace(result="void")


def _with_call(deed: Deed, block: dict[str, Any]) -> Deed | None:
    """Fill in `deed` from a `tool_use` block. None unless the call is a shell command or an edit."""
    tool, tool_input = block.get("name"), block.get("input", {})
    deed = deed._replace(id=block.get("id", ""))
    if tool in ("Bash", "PowerShell") and (command := text_in(tool_input, "command")):
        return deed._replace(command=command)
    if tool in _EDIT_TOOLS and (path := text_in(tool_input, "file_path") or text_in(tool_input, "notebook_path")):
        edits = tool_input.get("edits") or [tool_input]
        added = (added_lines(edit.get("old_string"), edit.get("new_string") or edit.get("content")) for edit in edits)
        return deed._replace(edits={path: "\n".join(added)})
    return None


def _is_queued_prompt(attachment: dict[str, Any]) -> bool:
    """Whether an attachment is a prompt that the user sent while the agent was at work."""
    if attachment.get("type") != "queued_command" or attachment.get("isMeta"):
        return False
    return attachment.get("commandMode", "prompt") == "prompt" and _is_from_a_person(attachment)


def _is_from_a_person(fields: dict[str, Any]) -> bool:
    """Newer versions say who sent a message: a person, another agent or a background task. Older ones do not."""
    return text_in(fields.get("origin"), "kind") in (None, "human")


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)


def _folder_of(project: Path) -> str | None:
    """Find the working folder that an entry of `projects/` stands for: from its transcripts, else on the disk."""
    for transcript in filter(stamp_of, project.glob("*.jsonl")):
        with contextlib.suppress(OSError), transcript.open("rb") as file:
            for line in file.read(_FIRST_ROWS_BYTES).split(b"\n"):
                with contextlib.suppress(*NOT_UNDERSTOOD):
                    cwd: str = decode_row(line)["cwd"]
                    # The host cuts a slug after 200 characters and appends a hash.
                    if _slug(cwd)[:200] == project.name[:200]:
                        return cwd
    return folder_named(project.name, _slug)
