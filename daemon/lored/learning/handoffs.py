"""Where a session has got to, for the next one."""

import posixpath
import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from lored.index.terms import query_terms
from lored.learning.intents import has_own_subject, states_task, subject_of, without_preamble
from lored.learning.steps import Step
from lored.model.lineage import WrittenIn
from lored.model.memories import one_line, shorten
from lored.recall.file_names import distinctive_terms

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
_LIST_ITEM_OR_HEADING = re.compile(r"^[ \t]*(?:[-*•#]+|\d+[.)]) .*", re.MULTILINE)
# Stands for what is left out between two statements.
_GAP = "…"
# A reply's footers, and its announcements of a next step, say nothing of where the work stands.
_SAYS_NOTHING = re.compile(r"(?i)\W*(?:generated (?:with|by) |[\w-]+-by: |(?:(?:now|next|first),? )?let(?: me|[’']s) )")
# A statement with such a word says what does not work or is not done, which the next session must not miss.
_RESERVATION = re.compile(r"(?i)\b(?:not|cannot|never|still|yet|fail\w*|remain\w*|unfinished|untested)\b|n[’']t\b")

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
    # A later prompt in everyday words, and how many edits of other files than the request's have followed it. Only such
    # edits tell a new task ("update the README") from more of the same ("add some tests").
    follow_up: str = ""
    follow_up_edits: int = 0
    # The files that were changed before the follow-up.
    request_files: tuple[str, ...] = ()
    # Like `request`, for the session's main piece of work. A later question or small correction leaves it.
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
    """Note a prompt. "Go on" and "commit" leave the request as it was, and so at first does a follow-up."""
    prompt = without_preamble(prompt)
    if not states_task(prompt):
        return handoff
    sentences = list(_sentences(prompt))
    start = next((n for n, sentence in enumerate(sentences) if states_task(sentence)), 0)
    request = _first_that_fit(sentences[start:]) or _first_clauses(" ".join(sentences[start:]) or one_line(prompt))
    if handoff.request and not has_own_subject(prompt):
        return replace(handoff, follow_up=request, follow_up_edits=0, request_files=tuple(handoff.files))
    return _with_request(handoff, request, edits=0)


def _with_request(handoff: Handoff, request: str, edits: int) -> Handoff:
    return replace(
        handoff, request=request, request_edits=edits, closing="", follow_up="", follow_up_edits=0, request_files=()
    )


def answered(handoff: Handoff, reply: str) -> Handoff:
    """Note a reply: how it starts, what it says is not done, and how it ends."""
    if reply == _NO_REPLY:
        return handoff
    prose = _LIST_ITEM_OR_HEADING.sub(_GAP, _CODE_BLOCK.sub(f"\n{_GAP}\n", reply))
    sentences = list(_sentences(prose, most=len(prose)))
    statements = [n for n, sentence in enumerate(sentences) if _is_statement(sentence)]
    reservations = [n for n in statements if _RESERVATION.search(sentences[n])]
    # "Done." is kept only if there is nothing else.
    statements = [n for n in statements if n in reservations or states_task(sentences[n])] or statements
    kept: set[int] = set()
    for n in [*reservations[-1:], *statements[:1], *reversed(reservations), *statements[-1:]]:
        if len(_quoted(sentences, kept | {n})) <= _LONGEST_SENTENCE:
            kept.add(n)
    return replace(handoff, closing=_quoted(sentences, kept))


def _is_statement(sentence: str) -> bool:
    # A sentence that ends in a colon is of no use without its list, and a question was meant for that moment.
    is_complete = sentence != _GAP and not sentence.endswith((":", "?", "？"))
    return is_complete and len(sentence) <= _LONGEST_SENTENCE and not _SAYS_NOTHING.match(sentence)


def _quoted(sentences: list[str], kept: set[int]) -> str:
    """Join the sentences with these indexes, and mark each gap between them."""
    text = ""
    for n in sorted(kept):
        if text:
            text += "." if text[-1].isalnum() else ""
            text += " " if n - 1 in kept else f" {_GAP} "
        text += sentences[n]
    return text


def edited(handoff: Handoff, step: Step) -> Handoff:
    """Note the repository's files that a step has changed."""
    paths = step.changed_files
    if not paths:
        return handoff
    files = {path: time for path, time in handoff.files.items() if path not in paths} | dict.fromkeys(paths, step.time)
    files = dict(list(files.items())[-_MOST_FILES:])
    edits = {path: handoff.edits.get(path, 0) + (path in paths) for path in files}
    # What was said before an edit is no longer where the work stands.
    handoff = replace(handoff, files=files, edits=edits, closing="")
    if handoff.follow_up and not any(_belongs_to_request(path, handoff) for path in paths):
        handoff = replace(handoff, follow_up_edits=handoff.follow_up_edits + 1)
        if 2 * handoff.follow_up_edits < handoff.request_edits:
            return handoff
        handoff = _with_request(handoff, handoff.follow_up, handoff.follow_up_edits)
    else:
        handoff = replace(handoff, request_edits=handoff.request_edits + 1)
    # A later request becomes the main piece of work once it has led to half as many edits.
    if not handoff.work or 2 * handoff.request_edits >= handoff.work_edits:
        return replace(handoff, work=handoff.request, work_edits=handoff.request_edits)
    return handoff


def _belongs_to_request(path: str, handoff: Handoff) -> bool:
    """Whether a file was changed for the request, or is named after it or one of its files, as a test often is."""
    name = posixpath.splitext(posixpath.basename(path))[0]
    if not handoff.request_edits:
        # A follow-up such as "write the code" sets going a request that was only talked over, unless it names the file.
        return subject_of(handoff.follow_up).isdisjoint(query_terms(name))
    names = " ".join(posixpath.splitext(posixpath.basename(file))[0] for file in handoff.request_files)
    words = distinctive_terms(f"{handoff.request} {names}")
    return path in handoff.request_files or bool(words & distinctive_terms(name))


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


def _first_that_fit(sentences: list[str]) -> str:
    """Join the first sentences up to a length. Empty if the very first is too long."""
    if not sentences or len(sentences[0]) > _LONGEST_SENTENCE:
        return ""
    text = sentences[0]
    for sentence in sentences[1:]:
        # What follows a colon completes the sentence.
        if len(text) + 1 + len(sentence) > (_LONGEST_SENTENCE if text.endswith(":") else _USUAL_CHARACTERS):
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
