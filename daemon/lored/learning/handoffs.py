"""Where a session has got to, for the next one."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from lored.learning.intents import has_own_subject, states_task
from lored.learning.steps import Step
from lored.model.lineage import WrittenIn
from lored.model.memories import one_line, shorten

# How long one is worth telling, and how long after its last turn a session counts as live.
KEPT = timedelta(days=14)
LIVE = timedelta(minutes=15)
_MOST_FILES = 200
_FILES_LISTED = 3
_FILES_CHARACTERS = 220
# Sentences are added to a request or a closing message up to the first length. One sentence may have the second.
_USUAL_CHARACTERS, _LONGEST_SENTENCE = 160, 260
_TURN_CHARACTERS = 4_000
# What Claude Code records in the model's name when a session is resumed after an interrupt.
_NO_REPLY = "No response requested."
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)(?<!\d\.)(?<=[.!?])\s+|(?<=[。！？])")
_CLAUSE_END = re.compile(r"[,;:] | [-–—] ")
# Lines that are no prose: a launcher's field with a one-word value, a tag, a table's row, a rule or a shell's prompt.
_NO_PROSE = re.compile(r"[a-z]\w*: \S+\Z|</?[\w-]+>\Z|[|$❯]|[-=_*]{3}")
_LABEL_OR_MARK = re.compile(r"\A(?:[a-z]+_\w+: |#+ |> )|\*\*")
_ROLE = re.compile(r"You are (?:an?|the|working|running) ")
_LIST_ITEM_OR_HEADING = re.compile(r"^[ \t]*(?:[-*•#]+|\d+[.)]) .*", re.MULTILINE)

# The names of a hand-off's lines, from the most needed to the least.
_BY_IMPORTANCE = ("Request", "Changed", "Last failure", "Asked last", "Closing message")


class Handoff(Struct, frozen=True, kw_only=True, omit_defaults=True):
    host: str
    session: str
    namespace: str
    scope: str
    written_in: WrittenIn | None = None
    branch: str | None = None
    root: str | None = None
    time: datetime
    # The last request that stated a task, and how many edits have followed it.
    request: str = ""
    request_edits: int = 0
    # The same for the session's main piece of work. A later question or small correction does not take its place.
    work: str = ""
    work_edits: int = 0
    # From the root, with when each was last changed. The latest is last.
    files: dict[str, datetime] = {}
    # How often each of those files was changed.
    edits: dict[str, int] = {}
    failure: str = ""
    closing: str = ""
    # Whether it may go to the user's other devices.
    shared: bool = False

    @property
    def text(self) -> str:
        request = self.work or self.request
        lines = {
            "Request": request,
            "Changed": _listed(self.main_files),
            "Last failure": self.failure,
            "Asked last": self.request if self.request != request and not self.closing else "",
            "Closing message": self.closing,
        }
        return "\n".join(f"{name}: {said}" for name, said in lines.items() if said)

    @property
    def main_files(self) -> list[str]:
        """The changed files, those first that are most likely to be needed again: the most edited, then the latest."""
        return sorted(self.files, key=lambda path: self.edits.get(path, 1))[::-1]

    @property
    def is_worth_telling(self) -> bool:
        return bool(self.request or self.files or self.failure)


def asked(handoff: Handoff, prompt: str) -> Handoff:
    """Note a prompt. "Go on", "commit" or a follow-up such as "add some tests" leaves the request as it was."""
    if not states_task(prompt) or (handoff.request and not has_own_subject(prompt)):
        return handoff
    sentences = [sentence for sentence in _sentences(prompt) if not _ROLE.match(sentence)]
    start = next((n for n, sentence in enumerate(sentences) if states_task(sentence)), 0)
    request = _first_that_fit(sentences[start:]) or _first_clauses(" ".join(sentences[start:]) or one_line(prompt))
    return replace(handoff, request=request, request_edits=0, closing="")


def answered(handoff: Handoff, reply: str) -> Handoff:
    """Note a reply: how it starts, and its last statement, which often says what is left to do."""
    if reply == _NO_REPLY:
        return handoff
    prose = _LIST_ITEM_OR_HEADING.sub("", _CODE_BLOCK.sub("", reply))
    # A sentence that ends in a colon is of no use without its list, and a question was meant for that moment.
    statements = [
        sentence
        for sentence in _sentences(prose, most=len(prose))
        if not sentence.endswith((":", "?", "？")) and len(sentence) <= _LONGEST_SENTENCE
    ]
    # "Done." is kept only if there is nothing else.
    statements = [sentence for sentence in statements if states_task(sentence)] or statements
    return replace(handoff, closing=_first_that_fit(statements[:1] + statements[1:][-1:], _LONGEST_SENTENCE))


def edited(handoff: Handoff, step: Step) -> Handoff:
    """Note the repository's files that a step has changed."""
    paths = step.changed_files
    if not paths:
        return handoff
    files = {path: time for path, time in handoff.files.items() if path not in paths} | dict.fromkeys(paths, step.time)
    files = dict(list(files.items())[-_MOST_FILES:])
    edits = {path: handoff.edits.get(path, 0) + (path in paths) for path in files}
    handoff = replace(handoff, files=files, edits=edits, request_edits=handoff.request_edits + 1)
    # A later request becomes the main piece of work once it has led to half as many edits.
    if not handoff.work or 2 * handoff.request_edits >= handoff.work_edits:
        return replace(handoff, work=handoff.request, work_edits=handoff.request_edits)
    return handoff


def line_of(text: str, name: str) -> str:
    """What the line with this name says in a hand-off's text."""
    return next((line.removeprefix(f"{name}: ") for line in text.split("\n") if line.startswith(f"{name}: ")), "")


def fitted(text: str, characters: int) -> str:
    """Drop whole lines of a hand-off's text, the least needed first, until it fits."""

    def importance(line: str) -> int:
        name = line.partition(":")[0]
        return _BY_IMPORTANCE.index(name) if name in _BY_IMPORTANCE else len(_BY_IMPORTANCE)

    lines = text.split("\n")
    while len("\n".join(lines)) > max(characters, 0):
        lines.remove(max(lines, key=importance))
    return "\n".join(lines)


def _sentences(text: str, most: int = _TURN_CHARACTERS) -> Iterator[str]:
    """Yield the sentences in the first `most` characters of a text, without code and Markdown's marks."""
    for line in _CODE_BLOCK.sub("\n", text[:most]).splitlines():
        # A terminal's user ends a line with a backslash in order to go on typing.
        line = one_line(line).removesuffix("\\").strip()
        if not _NO_PROSE.match(line):
            yield from filter(None, _SENTENCE_END.split(_LABEL_OR_MARK.sub("", line)))


def _first_that_fit(sentences: list[str], characters: int = _USUAL_CHARACTERS) -> str:
    """Join the first sentences up to a length. Empty if the very first is too long."""
    if not sentences or len(sentences[0]) > _LONGEST_SENTENCE:
        return ""
    text = sentences[0]
    for sentence in sentences[1:]:
        # What follows a colon completes the sentence.
        if len(text) + 1 + len(sentence) > (_LONGEST_SENTENCE if text.endswith(":") else characters):
            break
        # A line of a prompt often ends without a full stop.
        text = f"{text}{'.' if text[-1].isalnum() else ''} {sentence}"
    return text


def _first_clauses(text: str) -> str:
    """The start of a request whose first sentence is too long, cut after a clause if it has one."""
    if len(text) <= _LONGEST_SENTENCE:
        return text
    ends = [match.start() for match in _CLAUSE_END.finditer(text, _USUAL_CHARACTERS // 2, _LONGEST_SENTENCE)]
    return f"{text[: ends[-1]]} …" if ends else shorten(text, _LONGEST_SENTENCE)


def _listed(files: list[str]) -> str:
    listed = files[:_FILES_LISTED]
    while len(listed) > 1 and len(", ".join(listed)) > _FILES_CHARACTERS:
        listed.pop()
    return ", ".join(listed) + (f" and {len(files) - len(listed)} more" if len(listed) < len(files) else "")
