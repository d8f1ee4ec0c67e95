"""Reads Gemini CLI's transcripts, which are in `chats/` of each project's folder under `tmp/`.

A transcript is a log of changes. A message is written again whenever one of its tool calls moves on, and rows such as
`$set` and `$patch` edit the history that the model is sent. Lore keeps what happened, so it takes each turn and each
finished call the first time that it appears, and applies no edits.
"""

import contextlib
import re
from pathlib import Path
from typing import Any

from lored.hosts.gemini_formats import text_of_parts, with_tags_restored, without_additions
from lored.hosts.history.gemini_calls import paths_of_call, with_call, with_result
from lored.hosts.history.lines import LinesHistory, TranscriptRow
from lored.hosts.history.parsing import parse_time
from lored.hosts.history.turns import ASSISTANT, USER, Act, Turn, Visit, Where, stamp_of
from lored.hosts.user_words import typed_by_user
from lored.model.activity.deeds import Deed

# The messages that Gemini CLI writes itself in the user's role.
OWN_PROMPT = re.compile(r"<session_context>|System: |Please continue\.\Z|I ran the following shell command:")
# A compaction's summary has this tag. Copies of the latest turns follow it under new ids, up to the next edit.
_SUMMARY = "<state_snapshot>"
_SPEAKERS = {"user": USER, "gemini": ASSISTANT}
_NOTICES = ("info", "warning", "error")


class GeminiHistory(LinesHistory):
    """The bookmark's context has the `session`, its `cwd` and any `subagent`, which come from the header.

    It also has the id of the latest `message`, the positions of that message's calls that have been `taken`, and
    `copying` while a compaction's copies go by.
    """

    host = "gemini"

    def folders(self) -> list[Path]:
        return [self.folder / "tmp"]

    def is_transcript(self, path: Path) -> bool:
        return path.suffix == ".jsonl" and "chats" in path.parts[-3:]

    def turn_in(self, row: TranscriptRow) -> Turn | None:
        fields, context = row.fields, row.context
        if "projectHash" in fields:
            _note_header(row)
            return None
        if any(name.startswith("$") for name in fields):
            context.pop("copying", None)
            return None
        if fields["type"] in _NOTICES:
            return None
        speaker, text = _SPEAKERS[fields["type"]], text_of_parts(fields["content"])
        if speaker == USER and _SUMMARY in text:
            context["copying"] = "yes"
        # Tools' results come as messages of the user's, without text, and may stand between two writings of a message.
        if "copying" in context or fields["id"] == context.get("message") or (speaker == USER and not text):
            return None
        where = _where(row)
        context.update(message=str(fields["id"]), taken="")
        text = _prompt_in(fields, text) if speaker == USER else with_tags_restored(text)
        turn = Turn(where, fields["id"], speaker, row.time, text)
        return turn.as_aside() if "subagent" in context else turn

    def acts_in(self, row: TranscriptRow) -> list[Act]:
        acts = []
        for position, call in enumerate(row.fields.get("toolCalls") or ()):
            if not call.get("result") or str(position) in row.context["taken"].split():
                continue
            row.context["taken"] += f" {position}"
            where = _where(row)
            if deed := with_call(Deed("", parse_time(call.get("timestamp"), row.time), "begun", where.cwd), call):
                deed = with_result(deed, call["result"][0]["functionResponse"], call.get("resultDisplay"))
                acts.append(Act(where, row.context.get("subagent", ""), deed))
        return acts

    def visits_in(self, row: TranscriptRow) -> list[Visit]:
        calls = row.fields.get("toolCalls") or ()
        return [Visit(_where(row), row.time, paths_of_call(call, row.context.get("cwd"))) for call in calls]


def _note_header(row: TranscriptRow) -> None:
    chats = row.path.parent
    row.context["session"] = str(row.fields["sessionId"])
    if row.fields.get("kind") == "subagent":
        # A subagent's transcript is in a subfolder that is named for its parent's session.
        row.context.update(subagent=row.path.stem, session=chats.name)
        chats = chats.parent
    root_file = chats.parent / ".project_root"
    with contextlib.suppress(OSError, ValueError):
        if stamp_of(root_file) and (root := root_file.read_text(encoding="utf-8").strip()):
            row.context["cwd"] = root


def _prompt_in(fields: dict[str, Any], sent: str) -> str:
    """What the user typed, given the text that the model was sent."""
    words = without_additions(sent)
    # A prompt that a hook has made may carry the `displayContent` of the user's prompt before it.
    if OWN_PROMPT.match(words) or not typed_by_user(words):
        return ""
    return without_additions(text_of_parts(fields.get("displayContent") or sent))


def _where(row: TranscriptRow) -> Where:
    return Where(row.context["session"], row.context.get("cwd"))
