"""Reads Qwen Code's transcripts, which are in `chats/` and `subagents/` of each folder under `projects/`."""

from pathlib import Path
from typing import Any

from lored.hosts.events import text_in
from lored.hosts.gemini_formats import COMMON_NAMES, text_of_parts, with_tags_restored, without_additions
from lored.hosts.history.gemini_calls import paths_of_call, with_call, with_result
from lored.hosts.history.lines import LinesHistory, TranscriptRow
from lored.hosts.history.turns import SPEAKERS, USER, Act, Turn, Visit, Where
from lored.model.activity.deeds import Deed


class QwenHistory(LinesHistory):
    host = "qwen"

    def folders(self) -> list[Path]:
        return [self.folder / "projects"]

    def is_transcript(self, path: Path) -> bool:
        # Other logs lie beside the transcripts, with names such as `ID.ledger.jsonl`.
        return path.suffixes == [".jsonl"] and not {"chats", "subagents"}.isdisjoint(path.parts[-3:])

    def opening_of(self, path: Path) -> Path:
        if path.parent.parent.name == "subagents":
            return path.parents[2] / "chats" / f"{path.parent.name}.jsonl"
        return path

    def turn_in(self, row: TranscriptRow) -> Turn | None:
        fields = row.fields
        if cwd := text_in(fields, "cwd"):
            row.context.setdefault("start", cwd)
        if fields["type"] == "tool_result" or not (parts := _parts(row)):
            return None
        speaker = SPEAKERS[fields["type"]]
        if speaker != USER:
            text = with_tags_restored(text_of_parts(parts))
        elif fields.get("isSidechain") or _is_from_a_person(fields):
            text = without_additions(text_in(fields.get("systemPayload"), "displayText") or text_of_parts(parts))
        else:
            return None
        turn = Turn(_where(row), fields.get("uuid") or str(row.offset), speaker, row.time, text)
        return turn.as_aside() if fields.get("isSidechain") else turn

    def acts_in(self, row: TranscriptRow) -> list[Act]:
        blank = Deed("", row.time, "begun", text_in(row.fields, "cwd"))
        deeds = []
        for part in _parts(row):
            if "functionCall" in part and (deed := with_call(blank, part["functionCall"])):
                deeds.append(deed)
            elif (answer := part.get("functionResponse")) and answer["name"] in COMMON_NAMES:
                displayed = row.fields.get("toolCallResult", {}).get("resultDisplay")
                deeds.append(with_result(blank._replace(id=answer["id"]), answer, displayed))
        return [Act(_where(row), text_in(row.fields, "agentId") or "", deed) for deed in deeds]

    def visits_in(self, row: TranscriptRow) -> list[Visit]:
        where = _where(row)
        calls = (part["functionCall"] for part in _parts(row) if "functionCall" in part)
        return [Visit(where, row.time, paths_of_call(call, where.cwd)) for call in calls]


def _parts(row: TranscriptRow) -> list[Any]:
    """The parts of a row's message. A row that a fork has copied counts only in the original session."""
    if row.fields["type"] == "system" or row.fields.get("forkedFrom"):
        return []
    return list(row.fields["message"]["parts"])


def _is_from_a_person(fields: dict[str, Any]) -> bool:
    """Scheduled prompts and background tasks' news have the user's role too. Older versions have no `provenance`."""
    is_typed = fields.get("subtype") in (None, "mid_turn_user_message")
    return is_typed and fields.get("provenance") in (None, "real_user")


def _where(row: TranscriptRow) -> Where:
    branch = text_in(row.fields, "gitBranch")
    session = text_in(row.fields, "sessionId") or row.path.stem
    return Where(session, text_in(row.fields, "cwd"), row.context.get("start"), None if branch == "HEAD" else branch)
