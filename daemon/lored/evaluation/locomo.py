"""Scores `recall` on LoCoMo (Maharana et al., 2024): long conversations, and questions about their turns."""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files
from lore_client.cli import output
from lore_client.cli.calls import Failed, Reply, call
from lored.evaluation.scratch import call_from_root, import_all, scratch_home

_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_UNANSWERABLE = 5
# The numbers of hits at which recall is measured.
_LIMITS = (5, 10, 20)
_TURN_ID = re.compile(r"D:?(\d+):0*(\d+)", re.IGNORECASE)


class Question(NamedTuple):
    text: str
    category: int
    evidence: set[str]  # The ids of the turns that answer the question.


class Conversation(NamedTuple):
    turns: list[Reply]
    questions: list[Question]


def evaluate(path: str, text_only: bool, captions: bool) -> Reply:
    conversations = _read(Path(path), captions)
    total = sum(len(conversation.questions) for conversation in conversations)
    with scratch_home(text_only=text_only), output.progress("Asking", total) as advance:
        return _score(conversations, advance)


def _read(path: Path, captions: bool) -> list[Conversation]:
    """Read a file that holds one conversation or a list of them, or a folder of such files."""
    conversations = []
    json_files = sorted(file for file in path.iterdir() if file.suffix.lower() == ".json") if path.is_dir() else [path]
    for file in json_files:
        try:
            data = json.loads(files.decode(file.read_bytes()).text)
            samples = data if isinstance(data, list) else [data]
            conversations += [_conversation(sample, captions) for sample in samples]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            message = f"{file} is not in LoCoMo's format: {cause}. Give its locomo10.json, or a part of that."
            raise Failed(message) from None
    if not any(turns and questions for turns, questions in conversations):
        raise Failed(f"{path} holds no conversation with questions. Give LoCoMo's locomo10.json, or a part of that.")
    return conversations


def _conversation(sample: dict[str, Any], captions: bool) -> Conversation:
    turns = list(_turns(sample.get("conversation", sample), captions))
    ids = {turn["id"] for turn in turns}
    questions = []
    for entry in sample["qa"]:
        text = str(entry["question"])
        category = int(entry["category"])
        evidence = _turn_ids(" ".join(entry.get("evidence", []))) & ids
        if evidence or category == _UNANSWERABLE:
            questions.append(Question(text, category, evidence))
    return Conversation(turns, questions)


def _turns(sessions: dict[str, Any], captions: bool) -> Iterator[Reply]:
    for name in (name for name in sessions if re.fullmatch(r"session_\d+", name)):
        time = str(sessions[f"{name}_date_time"])
        if re.match(r"(?i)\d+:\d+ [ap]m on ", time):
            # The time gets no zone, so that it is read as local time, like the dates in queries.
            time = datetime.strptime(time, "%I:%M %p on %d %B, %Y").isoformat()  # noqa: DTZ007
        for turn in sessions[name]:
            caption = f" [shares {turn['blip_caption']}]" if captions and turn.get("blip_caption") else ""
            id_ = min(_turn_ids(turn["dia_id"]), default=turn["dia_id"])
            yield {"session": name, "id": id_, "speaker": turn["speaker"], "time": time, "text": turn["text"] + caption}


def _turn_ids(text: str) -> set[str]:
    """Return the turn ids in a text, with variants such as `D:2:1` and `D2:01` spelled as `D2:1`."""
    return {f"D{session}:{turn}" for session, turn in _TURN_ID.findall(text)}


def _score(conversations: list[Conversation], advance: Callable[[int], None]) -> Reply:
    by_scope = {f"project::locomo-{number}": conversation for number, conversation in enumerate(conversations)}
    for scope, conversation in by_scope.items():
        import_all("import_conversation", conversation.turns, scope)
    semantic = call("wait")["semantic"]
    recalls = defaultdict[str, list[dict[int, float]]](list)
    doubts: dict[str, list[bool]] = {"unanswerable": [], "answerable": []}
    for scope, conversation in by_scope.items():
        for text, category, evidence in conversation.questions:
            replies = {limit: call_from_root("recall", query=text, scope=scope, limit=limit) for limit in _LIMITS}
            is_doubted = bool(replies[10]["doubt"]) or not replies[10]["hits"]
            doubts["unanswerable" if category == _UNANSWERABLE else "answerable"].append(is_doubted)
            if category in _CATEGORIES:
                recall = {limit: _share_found(evidence, reply["hits"]) for limit, reply in replies.items()}
                recalls[_CATEGORIES[category]].append(recall)
                recalls["all"].append(recall)
            advance(1)
    return {
        "conversations": len(conversations),
        "semantic": semantic,
        "categories": {name: _means(recalls[name]) for name in (*_CATEGORIES.values(), "all") if name in recalls},
        "abstention": {name: {"count": flags.count(True), "of": len(flags)} for name, flags in doubts.items()},
    }


def _share_found(evidence: set[str], hits: list[Reply]) -> float:
    return len(evidence & {hit["source"].rpartition("#")[2] for hit in hits}) / len(evidence)


def _means(recalls: list[dict[int, float]]) -> Reply:
    means = {f"recall_at_{limit}": round(statistics.fmean(row[limit] for row in recalls), 4) for limit in _LIMITS}
    return {"questions": len(recalls), **means}
