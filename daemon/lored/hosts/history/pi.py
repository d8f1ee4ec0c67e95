"""Reads pi's transcripts, which are under `sessions/`.

The rows of a transcript form a tree, since the user can go back and try again. Every branch did take place, so the rows
are read in the order in which they were written.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from lore_client import files
from lored.hosts.events import text_in
from lored.hosts.history.lines import LinesHistory, TranscriptRow
from lored.hosts.history.parsing import NOT_UNDERSTOOD, added_lines, decode_row, message_text, parse_time
from lored.hosts.history.turns import SPEAKERS, USER, Act, Turn, Visit, Where, result_of, stamp_of
from lored.hosts.history.visits import paths_in
from lored.model.activity.deeds import Deed

# What Lore's extension gives the model is in `custom_message` rows, or in a further part of a tool's result.
_IGNORED_ROWS = frozenset(
    """branch_summary compaction context_edit custom custom_message label model_change session session_info
    thinking_level_change usage""".split()
)
_SILENT_ROLES = frozenset("bashExecution branchSummary compactionSummary custom hookMessage system toolResult".split())
_SHELL_TOOLS = ("bash", "powershell")
_EDIT_TOOLS = ("edit", "write")
_EXIT_CODE = re.compile(r"Command exited with code (\d{1,10})")
# pi puts the text of a skill that the user invokes, or of a file that they name with `@`, in front of their words.
_ATTACHMENT = re.compile(r'\s*+<(skill|file) name="[^"\n]*+"[^>\n]*+>(?:[^\n]*?|.*?\n)</\1>(?:\n|\Z)', re.DOTALL)


class PiHistory(LinesHistory):
    host = "pi"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._folders = [folder / "sessions"]
        # The user's settings may name another folder for the sessions.
        settings_file = folder / "settings.json"
        with contextlib.suppress(OSError, *NOT_UNDERSTOOD):
            if stamp_of(settings_file):
                settings = decode_row(files.decode(settings_file.read_bytes()).text)
                chosen = Path(os.path.expanduser(settings["sessionDir"]))
                if chosen.is_absolute() and chosen not in (Path.home(), *Path.home().parents, *self._folders):
                    self._folders.append(chosen)

    def folders(self) -> list[Path]:
        return self._folders

    def turn_in(self, row: TranscriptRow) -> Turn | None:
        if row.fields["type"] == "session":
            _note_header(row)
        message = _message_in(row)
        if not message or message["role"] in _SILENT_ROLES or message.get("loreSource") == "extension":
            return None
        speaker, text = SPEAKERS[message["role"]], message_text(message["content"])
        if command := text_in(message, "loreCommand"):
            # The message is a template's text. The user's own words are the command, if it has arguments.
            text = command if len(command.split()) > 1 else ""
        elif speaker == USER:
            text = without_attachments(text)
        return Turn(_where(row), row.fields.get("id") or str(row.offset), speaker, row.time, text)

    def acts_in(self, row: TranscriptRow) -> list[Act]:
        if not (message := _message_in(row)):
            return []
        blank = Deed("", row.time, "begun", row.context["cwd"])
        deeds = []
        for call in _calls_in(message):
            if deed := _with_call(blank, call):
                deeds.append(deed)
                # A call that a script made is stored together with its outcome.
                if call.get("status") in ("ok", "error"):
                    deeds.append(_with_result(blank, call["id"], call.get("error") or "", call["status"] == "error"))
        if message["role"] == "toolResult" and message["toolName"] in (*_SHELL_TOOLS, *_EDIT_TOOLS):
            output = message_text(message["content"][:1])
            deeds.append(_with_result(blank, message["toolCallId"], output, bool(message.get("isError"))))
        return [Act(_where(row), "", deed) for deed in deeds]

    def visits_in(self, row: TranscriptRow) -> list[Visit]:
        if not (message := _message_in(row)):
            return []
        inputs = [common_input(call.get("name"), call.get("arguments")) for call in _calls_in(message)]
        if message["role"] == "bashExecution":  # The user ran a command with `!`, and the model may see its output.
            inputs.append({"command": message.get("command")})
        where = _where(row)
        return [Visit(where, row.time, paths_in(tool_input, where.cwd)) for tool_input in inputs]


def without_attachments(prompt: str) -> str:
    start = 0
    while attachment := _ATTACHMENT.match(prompt, start):
        start = attachment.end()
    return prompt[start:]


def common_input(tool: object, arguments: object) -> dict[str, Any]:
    """Return a call's arguments with its file as a plain path under `file_path`, as other hosts have it."""
    if not isinstance(arguments, dict):
        return {}
    path = text_in(arguments, "path")
    if not path or tool not in ("read", *_EDIT_TOOLS):
        return arguments
    if path.startswith("file:///"):
        path = url2pathname(path.removeprefix("file://"))
    return arguments | {"file_path": os.path.expanduser(path) if path.startswith(("~/", "~\\")) else path}


def split_exit_code(result: str) -> tuple[str, int | None]:
    """Split a failed command's result into what it printed and the exit code that pi has put on the last line."""
    output, _, last_line = result.rpartition("\n")
    if code := _EXIT_CODE.fullmatch(last_line):
        return output.strip().removeprefix("(no output)"), int(code[1])
    return result, None


def _note_header(row: TranscriptRow) -> None:
    session, cwd = text_in(row.fields, "id"), text_in(row.fields, "cwd")
    if not (session and cwd):
        raise ValueError("the header names no session or no folder")
    row.context.update(session=session, cwd=cwd)
    if row.fields.get("parentSession"):
        row.context["forked"] = row.time.isoformat()


def _message_in(row: TranscriptRow) -> dict[str, Any] | None:
    """Return the row's message, unless the row is of another kind or is a fork's copy of an earlier one.

    A copy belongs to the original session, which may have run in another project or with Lore off.
    """
    if row.fields["type"] in _IGNORED_ROWS:
        return None
    if "forked" in row.context and row.time < parse_time(row.context["forked"]):
        return None
    message: dict[str, Any] = row.fields["message"]
    return message


def _where(row: TranscriptRow) -> Where:
    return Where(row.context["session"], row.context["cwd"], row.context["cwd"])


def _calls_in(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the model's tool calls in a reply or, in a tool's result, those that a codemode script has made."""
    if message["role"] == "assistant":
        yield from (part for part in message["content"] if text_in(part, "type") == "toolCall")
    elif nested := message.get("nestedCalls"):
        yield from nested["calls"]


def _with_call(deed: Deed, call: dict[str, Any]) -> Deed | None:
    """Fill in `deed` from a tool call. None unless the call is a shell command or an edit."""
    tool = call.get("name")
    arguments = common_input(tool, call.get("arguments"))
    deed = deed._replace(id=call["id"])
    if tool in _SHELL_TOOLS and (command := text_in(arguments, "command")):
        return deed._replace(command=command)
    if tool in _EDIT_TOOLS and (path := text_in(arguments, "file_path")):
        edits = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
        added = (added_lines(edit.get("oldText"), edit.get("newText") or edit.get("content")) for edit in edits)
        return deed._replace(edits={os.path.join(deed.cwd or "", path): "\n".join(added)})
    return None


def _with_result(deed: Deed, call: str, result: str, is_error: bool) -> Deed:
    """Fill in `deed` from a call's result. An error without an exit code is a refusal, a timeout or an interrupt."""
    if not is_error:
        return deed._replace(id=call, result="worked", output=result)
    output, code = split_exit_code(result)
    return deed._replace(id=call, result=result_of(code), output="" if code is None else output)
