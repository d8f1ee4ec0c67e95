"""Cutting a session into episodes, from the turns and the lines of work in its file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from lored.episodes.episode import MOST_FILES, Draft, Episode
from lored.hosts.history.turns import APPROVAL_SUFFIX, ASSISTANT, USER
from lored.index.reaches import reach_of
from lored.index.terms import query_terms
from lored.learning.intents import states_task
from lored.model.entries import derive_id
from lored.model.memories import shorten
from lored.model.passages import EPISODE, Passage
from lored.model.stores import DEVICE
from lored.recall.words import content_size

_REQUEST_CHARACTERS = 2_000
_OUTCOME_CHARACTERS = 1_500
_BETWEEN_CHARACTERS = 4_000
# A prompt with fewer ordinary words than this, such as "go ahead" or "fix that too", needs the request before it.
_WORDS_OF_A_REQUEST = 2.5


@dataclass
class _Request:
    """A prompt, and all that was said and done until the next one."""

    prompt: Passage
    lines: list[Passage] = field(default_factory=list)

    @property
    def has_committed(self) -> bool:
        return any(line.work and line.work.commit for line in self.lines)

    @property
    def is_brief(self) -> bool:
        size = content_size(frozenset(query_terms(self.prompt.text[:_REQUEST_CHARACTERS])))
        return size < _WORDS_OF_A_REQUEST and not self.prompt.source.endswith(APPROVAL_SUFFIX)

    def follows_up(self, earlier: "_Request") -> bool:
        """Whether this request goes on with an earlier one's work, going by its words and by what came of it."""
        if not _is_same_place(self.prompt, earlier.prompt):
            return False
        if self.has_committed and not self.files:
            return True
        is_other_work = bool(earlier.files) and set(self.files).isdisjoint(earlier.files)
        return self.is_brief and not (is_other_work and states_task(self.prompt.text))

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(file for line in self.lines if line.work for file in line.work.files))


def episodes_in(file: str, lines: Iterable[Passage]) -> list[Draft]:
    """One episode for each request that led to a changed file."""
    requests: list[_Request] = []
    for request in _requests(sorted(lines, key=lambda line: line.time)):
        if request.has_committed and not request.files:
            # It commits the last work, whatever was talked about in between.
            while requests and not requests[-1].files:
                requests.pop()
        if requests and request.follows_up(requests[-1]):
            requests[-1].lines += [request.prompt, *request.lines]
        else:
            requests.append(request)
    return [_draft(file, request) for request in requests if request.files]


def _requests(lines: list[Passage]) -> Iterator[_Request]:
    request = None
    # A plan is recorded as the agent's turn, just before the user's approval of it. It belongs to that request.
    approvals = {line.source for line in lines if line.source.endswith(APPROVAL_SUFFIX)}
    plan: list[Passage] = []
    for line in lines:
        if line.source + APPROVAL_SUFFIX in approvals:
            plan.append(line)
        elif line.speaker == USER and (request is None or line.source != request.prompt.source):
            # The pieces of a very long prompt have one source, and begin no new request.
            if request:
                yield request
            request, plan = _Request(line, plan), []
        elif request and _is_same_place(request.prompt, line):
            request.lines.append(line)
    if request:
        yield request


def _is_same_place(one: Passage, other: Passage) -> bool:
    return (one.namespace, one.scope, one.written_in) == (other.namespace, other.scope, other.written_in)


def _draft(file: str, request: _Request) -> Draft:
    prompt, files = request.prompt, request.files
    outcome = check = commit = ""
    branch = None
    # The outcome is the agent's last reply in the last turn in which it changed a file.
    is_editing_turn = False
    for line in request.lines:
        if work := line.work:
            is_editing_turn = is_editing_turn or bool(work.files)
            check = work.check or ("" if work.files or work.failed else check)
            commit = work.commit or commit
            branch = work.branch
        elif line.speaker == USER:
            is_editing_turn = False
        elif line.speaker == ASSISTANT and is_editing_turn:
            outcome = line.text
    episode = Episode(
        id=f"{derive_id(EPISODE, prompt.id, digits=20)}@{DEVICE}",
        source=prompt.source,
        namespace=prompt.namespace,
        scope=prompt.scope,
        branch=branch,
        began=prompt.time,
        ended=max(line.time for line in request.lines),
        request=shorten(prompt.text, _REQUEST_CHARACTERS),
        outcome=shorten(outcome, _OUTCOME_CHARACTERS),
        files=tuple(files[:MOST_FILES]),
        unlisted_files=len(files[MOST_FILES:]),
        check=check,
        commit=commit,
        host=prompt.host,
        session=prompt.session,
        session_file=file,
    )
    said = (line.text for line in request.lines if line.speaker in (USER, ASSISTANT) and line.text != outcome)
    reach = reach_of(DEVICE, prompt.namespace, (), prompt.written_in)
    return Draft(episode, reach, "\n".join(said)[:_BETWEEN_CHARACTERS])
