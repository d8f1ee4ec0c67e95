"""Reads Copilot's transcripts, and names its tool calls as Claude Code would.

The CLI writes `session-state/ID/events.jsonl`. VS Code writes the same rows to a file that only its hooks tell of.
"""

import re
from pathlib import Path
from typing import Any

from lored.hosts.events import text_in
from lored.hosts.files import PATCHED_FILE
from lored.hosts.history.lines import LinesHistory, TranscriptRow
from lored.hosts.history.parsing import added_lines, message_text
from lored.hosts.history.turns import ASSISTANT, USER, Act, Turn, Visit, Where, result_of
from lored.hosts.history.visits import paths_in
from lored.model.activity.deeds import Deed
from lored.model.entries import derive_id

# A row's type begins with one of these, as in `session.start`.
_ROW_FAMILIES = frozenset(
    """abort agent assistant auto_mode_switch capabilities command commands elicitation exit_plan_mode external_tool
    hook human_response mcp mcp_app model pending_messages permission prompt_cache_break sampling sandbox session
    session_limits_exhausted skill subagent system tool tool_search ui user user_input workflow""".split()
)
_SPEAKERS = {"user.message": USER, "assistant.message": ASSISTANT}
# Each of these has the name in the CLI's hooks, those in its transcripts, and then those in VS Code.
_SHELL_TOOLS = "Bash bash powershell run_in_terminal runTerminalCommand".split()
_READING_TOOLS = "Read view read_file".split()
_EDITING_TOOLS = """Edit Write edit create str_replace_editor apply_patch create_file createFile editFiles
    replace_string_in_file multi_replace_string_in_file insert_edit_into_file edit_notebook_file""".split()
# The last line of a command's result, in the CLI and in VS Code.
_EXIT_LINE = re.compile(r"(?:<[^<>]{0,100} with exit code|Command exited with code) (-?\d{1,10})>?")
_STILL_RUNNING = re.compile(r"<command .{0,100}shellId")


class CopilotHistory(LinesHistory):
    host = "copilot"
    forks_keep_ids = True

    def folders(self) -> list[Path]:
        return [self.folder / "session-state"]

    def is_transcript(self, path: Path) -> bool:
        # An agent keeps files of its own in `session-state/ID/files`.
        return (path.name == "events.jsonl" and path.parent.parent.name == "session-state") or _is_from_editor(path)

    def turn_in(self, row: TranscriptRow) -> Turn | None:
        kind, data = row.fields["type"], row.fields["data"]
        if kind.partition(".")[0] not in _ROW_FAMILIES:
            raise ValueError("an unknown row")
        if kind in ("session.start", "session.resume", "session.context_changed"):
            place = data.get("context", data)
            if cwd := text_in(place, "cwd"):
                row.context.update(cwd=cwd, branch=text_in(place, "branch") or "")
                row.context.setdefault("start", cwd)
        if kind == "hook.end" and data.get("hookType") == "agentStop":
            # The reason for which a hook keeps the agent going comes back as a message of the user's.
            row.context["stop_reason"] = _digest_of(text_in(data.get("output"), "reason"))
        if kind not in _SPEAKERS:
            return None
        is_aside = bool(_subagent(row))
        # A message with a `source` is a skill's text, a notification or another agent's words.
        is_automatic = text_in(data, "source") not in (None, "user") or data.get("isAutopilotContinuation")
        if kind == "user.message" and is_automatic and not is_aside:
            return None
        # `content` is free of what hooks have added.
        text = message_text(data["content"])
        if kind == "user.message" and row.context.get("stop_reason") == _digest_of(text):
            return None
        turn = Turn(_where(row), row.fields.get("id") or str(row.offset), _SPEAKERS[kind], row.time, text)
        return turn.as_aside() if is_aside else turn

    def acts_in(self, row: TranscriptRow) -> list[Act]:
        kind, data = row.fields["type"], row.fields["data"]
        # VS Code's rows have no exit code, so a command that failed would pass for one that worked.
        if kind not in ("tool.execution_start", "tool.execution_complete") or _is_from_editor(row.path):
            return []
        blank = Deed(data["toolCallId"], row.time, "begun", row.context.get("cwd"))
        deed = _with_call(blank, data) if kind == "tool.execution_start" else _with_result(blank, data)
        return [Act(_where(row), _subagent(row), deed)] if deed else []

    def visits_in(self, row: TranscriptRow) -> list[Visit]:
        if row.fields["type"] != "tool.execution_start":
            return []
        data, where = row.fields["data"], _where(row)
        _, tool_input = standard_call(data["toolName"], data.get("arguments"))
        # The tools that search take one folder or several.
        searched = tool_input.get("paths")
        folders = searched if isinstance(searched, list) else [searched]
        calls = [tool_input, *({"path": folder} for folder in folders)]
        return [Visit(where, row.time, tuple(path for call in calls for path in paths_in(call, where.cwd)))]


def standard_call(tool: str, arguments: object) -> tuple[str, dict[str, Any]]:
    """Give a call of the shell or on a file the tool's name and the fields that Lore knows from other hosts."""
    # `apply_patch` may be given its patch alone.
    fields: dict[str, Any] = arguments if isinstance(arguments, dict) else {"input": arguments}
    if tool in _SHELL_TOOLS:
        return "Bash", {"command": text_in(fields, "command")}
    file = text_in(fields, "path") or text_in(fields, "filePath")
    # `str_replace_editor` also shows files.
    if tool in _READING_TOOLS or (tool in _EDITING_TOOLS and fields.get("command") == "view"):
        return "Read", {"file_path": file}
    if tool not in _EDITING_TOOLS:
        return tool, fields
    patch = text_in(fields, "input") or text_in(fields, "patch")
    if isinstance(several := fields.get("replacements") or fields.get("files"), list):
        # A patch is the only form in which a call names several files.
        names = (each if isinstance(each, str) else text_in(each, "filePath") for each in several)
        patch = "\n".join(["*** Begin Patch", *(f"*** Update File: {name}" for name in names if name)])
    return "Edit", {"file_path": file, "patchText": patch}


def split_exit_code(result: str) -> tuple[str, int | None]:
    """Split a command's result into its output and its exit code, which is None while the command still runs."""
    match = _EXIT_LINE.fullmatch(_last_line(result))
    return (result.rstrip().removesuffix(match[0]), int(match[1])) if match else (result, None)


def _digest_of(text: str | None) -> str:
    """A bookmark is saved unscreened, so it must not hold the text itself."""
    return derive_id(ascii((text or "").strip()))


def _last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2]


def _is_from_editor(path: Path) -> bool:
    return path.as_posix().lower().endswith(f"/github.copilot-chat/transcripts/{path.stem.lower()}.jsonl")


def _where(row: TranscriptRow) -> Where:
    context = row.context
    session = row.path.stem if _is_from_editor(row.path) else row.path.parent.name
    return Where(session, context.get("cwd"), context.get("start"), context.get("branch") or None)


def _subagent(row: TranscriptRow) -> str:
    return text_in(row.fields, "agentId") or text_in(row.fields["data"], "parentToolCallId") or ""


def _with_call(deed: Deed, data: dict[str, Any]) -> Deed | None:
    """Fill in `deed` from the start of a call. None unless the call is a shell command or an edit."""
    arguments = data.get("arguments")
    tool, tool_input = standard_call(data["toolName"], arguments)
    if tool == "Bash" and tool_input["command"]:
        return deed._replace(command=tool_input["command"])
    if tool != "Edit":
        return None
    if path := tool_input["file_path"]:
        new = text_in(arguments, "new_str") or text_in(arguments, "file_text")
        return deed._replace(edits={path: added_lines(text_in(arguments, "old_str"), new)})
    _, *parts = PATCHED_FILE.split(tool_input["patchText"] or "")
    edits = {path: _added_by(hunks) for path, hunks in zip(parts[::2], parts[1::2], strict=True)}
    return deed._replace(edits=edits) if edits else None


def _added_by(hunks: str) -> str:
    old, new = ("\n".join(line[1:] for line in hunks.split("\n") if line.startswith(sign)) for sign in "-+")
    return added_lines(old, new)


def _with_result(deed: Deed, data: dict[str, Any]) -> Deed:
    if not data["success"]:
        return deed._replace(result="void")
    # Unlike `content`, `detailedContent` is free of what hooks have added.
    printed = text_in(data.get("result"), "detailedContent") or text_in(data.get("result"), "content") or ""
    output, code = split_exit_code(printed)
    if "shellExecution" in data:
        code = data["shellExecution"].get("exitCode")
    elif code is None:
        # This is an edit, or a command that was left running.
        return deed._replace(result="void" if _STILL_RUNNING.match(_last_line(output)) else "worked")
    return deed._replace(result=result_of(code), output=output)
