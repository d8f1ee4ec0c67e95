"""LoCoMo (Maharana et al., 2024): long conversations, and questions that name the turns which answer them."""

import json
import os
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files
from lore_client.cli.calls import Failed, Reply, call
from lore_client.cli.trials.scratch import import_all

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
DEPTHS = (5, 10, 20)
_UNANSWERABLE = 5
_TURN = re.compile(r"D:?(\d+):0*(\d+)", re.IGNORECASE)


class Question(NamedTuple):
    text: str
    category: int
    evidence: set[str]


class Conversation(NamedTuple):
    turns: list[Reply]
    questions: list[Question]


def read(path: Path, *, captions: bool) -> list[Conversation]:
    """A file of one conversation or of a list of them, or a folder of such files."""
    found = []
    for file in sorted(its for its in path.iterdir() if its.suffix.lower() == ".json") if path.is_dir() else [path]:
        try:
            data = json.loads(files.decode(file.read_bytes()).text)
            found += [_conversation(its, captions) for its in (data if isinstance(data, list) else [data])]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise Failed(
                f"{file} is not in LoCoMo's format: {cause}. Give its locomo10.json, or a part of that."
            ) from None
    if not any(its.turns and its.questions for its in found):
        raise Failed(f"{path} holds no conversation with questions. Give LoCoMo's locomo10.json, or a part of that.")
    return found


def _conversation(sample: dict[str, Any], captions: bool) -> Conversation:
    turns = list(_turns(sample.get("conversation", sample), captions))
    ids = {turn["id"] for turn in turns}
    questions = [
        Question(str(its["question"]), int(its["category"]), _ids(" ".join(its.get("evidence", []))) & ids)
        for its in sample["qa"]
    ]
    return Conversation(turns, [its for its in questions if its.evidence or its.category == _UNANSWERABLE])


def _turns(sessions: dict[str, Any], captions: bool) -> Iterator[Reply]:
    for name in (name for name in sessions if re.fullmatch(r"session_\d+", name)):
        when = str(sessions[f"{name}_date_time"])
        if re.match(r"(?i)\d+:\d+ [ap]m on ", when):
            when = datetime.strptime(when, "%I:%M %p on %d %B, %Y").isoformat()  # noqa: DTZ007 - local, as dates in queries are
        for turn in sessions[name]:
            shown = f" [shares {turn['blip_caption']}]" if captions and turn.get("blip_caption") else ""
            id_ = min(_ids(turn["dia_id"]), default=turn["dia_id"])
            yield {"session": name, "id": id_, "speaker": turn["speaker"], "time": when, "text": turn["text"] + shown}


def _ids(text: str) -> set[str]:
    return {f"D{session}:{turn}" for session, turn in _TURN.findall(text)}


def run(conversations: list[Conversation], advance: Callable[[int], None]) -> Reply:
    scopes = [f"project::locomo-{number}" for number in range(len(conversations))]
    for scope, conversation in zip(scopes, conversations, strict=True):
        import_all("import_conversation", conversation.turns, scope)
    status = call("wait")
    recalls, doubted = defaultdict[str, list[list[float]]](list), defaultdict[bool, list[bool]](list)
    for scope, conversation in zip(scopes, conversations, strict=True):
        for question in conversation.questions:
            asked = {"query": question.text, "scope": scope, "cwd": os.path.abspath(os.sep)}
            replies = {depth: call("recall", limit=depth, **asked) for depth in DEPTHS}
            doubted[question.category != _UNANSWERABLE].append(bool(replies[10]["doubt"]) or not replies[10]["hits"])
            found = ({hit["source"].rpartition("#")[2] for hit in its["hits"]} for its in replies.values())
            if question.category in CATEGORIES:
                shares = [len(its & question.evidence) / len(question.evidence) for its in found]
                recalls[CATEGORIES[question.category]].append(shares)
                recalls["all"].append(shares)
            advance(1)
    return {
        "conversations": len(conversations),
        "semantic": status["semantic"],
        "categories": {name: _means(recalls[name]) for name in (*CATEGORIES.values(), "all") if name in recalls},
        "abstention": {
            name: {"count": sum(doubted[answerable]), "of": len(doubted[answerable])}
            for name, answerable in (("unanswerable", False), ("answerable", True))
        },
    }


def _means(shares: list[list[float]]) -> Reply:
    means = (round(statistics.fmean(its), 4) for its in zip(*shares, strict=True))
    return {"questions": len(shares), **{f"recall_at_{depth}": mean for depth, mean in zip(DEPTHS, means, strict=True)}}
