"""The worker that reads transcripts, screens their turns, and writes the sessions' files and their index.

Parsing and masking a gigabyte in the daemon would hold up hooks, and leave it large.
"""

import functools
import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from lored.hosts import HISTORIES
from lored.hosts.history.turns import USER, Act, Turn, Visit, Where, stamp_of, time_of
from lored.hosts.history.visits import folder_of
from lored.index.database import IndexUnusable, is_damage
from lored.index.passages import PassageIndex
from lored.learning.lessons import Lessons, Placement
from lored.learning.tracker import Tracker
from lored.learning.trails import TrailFiles
from lored.model.decoding import decode_json, replace_surrogates
from lored.model.entries import FORMAT
from lored.model.errors import Invalid, LineError, LoreError
from lored.model.limits import is_path
from lored.model.memories import one_line
from lored.model.passages import Passage, passage_id, session_file, split_text
from lored.model.screen import is_clean, sanitize
from lored.model.secrets import mask
from lored.model.times import parse_moment
from lored.store.sessions import SessionFiles
from lored.system import disk
from lored.system.home import Home
from lored.transcripts.left_out import LeftOut
from lored.transcripts.requests import BatchReport, Keep, ReadConversation, ReadTranscript, Request, Tidy

# A longer turn, most likely a pasted file, is cut to this length.
_TURN_CHARACTERS = 500_000
# A secret that the cut divides might not be recognised, so this much before the cut goes too.
_MARGIN_CHARACTERS = 10_000
_TIDY_SECONDS = 1.0
# The fields of each line in the neutral format, which is JSON Lines for conversations that come from no host.
_FIELDS = ("session", "id", "speaker", "time", "text")
# Seconds or milliseconds since 1970. Eight digits would be a date.
_EPOCH = re.compile(r"(\d{9,10}|\d{12,13})(?:\.\d+)?")


class TranscriptWorker:
    def __init__(self, home_folder: str, index_folder: str) -> None:
        home = Home(Path(home_folder))
        self._index_folder = Path(index_folder)
        self._files = SessionFiles(home.stores)
        self._tracker = Tracker(TrailFiles(home.state))
        self._left_out = LeftOut(home.state)
        # The batch that has been read, and waits for `Keep`. A conversation in the neutral format has no host.
        self._host: str | None = None
        self._source = ""
        self._events: Sequence[Turn | Act] = []
        # The batch's visits (tool calls that refer to other paths), with each path replaced by its folder.
        self._visits: list[Visit] = []

    @functools.cached_property
    def _index(self) -> PassageIndex:
        folder = self._index_folder
        return PassageIndex(folder) if folder.exists() else PassageIndex.create(folder)

    def answer(self, task: Request) -> BatchReport:
        try:
            if isinstance(task, ReadTranscript):
                return self._read_transcript(task)
            if isinstance(task, ReadConversation):
                return self._read_conversation(task)
            if isinstance(task, Keep):
                return self._keep(task)
            if isinstance(task, Tidy):
                return self._tidy(task)
            self._index.commit()
            return BatchReport()
        except (OSError, EOFError, sqlite3.Error, IndexUnusable) as error:
            return BatchReport(failure=_label(disk.explain(error), 500), damage=is_damage(error))

    def close(self) -> None:
        if index := vars(self).pop("_index", None):
            index.close()

    def _read_transcript(self, request: ReadTranscript) -> BatchReport:
        path = os.fsdecode(request.path)
        batch = HISTORIES[request.host](Path(os.fsdecode(request.folder))).read(Path(path), request.bookmark)
        if not all(map(is_clean, batch.bookmark.context.values())):
            batch.bookmark.context = {}  # A secret must not be saved. The context is read again from the first row.
        report = BatchReport(bookmark=batch.bookmark, more=batch.more, progress=batch.progress, skipped=batch.skipped)
        report.turns = len(batch.turns)
        report.wheres = self._hold(request.host, path, [*batch.turns, *batch.acts])
        folder = functools.cache(folder_of)
        self._visits = [
            visit._replace(paths=tuple({folder(path, visit.where.cwd) for path in visit.paths} - {visit.where.cwd}))
            for visit in batch.visits
        ]
        # An edited file's folder was real, even if it is gone by now.
        for act in batch.acts:
            folders = {os.path.dirname(path) for path in act.deed.edits if os.path.isabs(path) and is_path(path)}
            if folders := folders - {act.where.cwd}:
                self._visits.append(Visit(act.where, act.deed.time, tuple(folders)))
        report.visited = sorted({replace_surrogates(path) for visit in self._visits for path in visit.paths})
        return report

    def _read_conversation(self, request: ReadConversation) -> BatchReport:
        turns = []
        errors = []
        now = datetime.now(UTC)
        for number, line in enumerate(request.lines, request.first_line):
            try:
                if line.strip():
                    turns.append(turn_in(line, now))
            except LoreError as error:
                errors.append(LineError(number, error.code, mask(str(error)).text))
        return BatchReport(wheres=self._hold(None, request.source, turns), errors=errors)

    def _hold(self, host: str | None, source: str, events: Sequence[Turn | Act]) -> list[Where]:
        self._host = host
        self._source = _label(source, 1_000)
        self._events = events
        self._visits = []
        return list(dict.fromkeys(event.where for event in events))

    def _admit(self, request: Keep) -> list[tuple[Turn | Act, Placement]]:
        """Return the batch's turns and acts that may be kept, each with where it belongs, and note those left out."""
        placings = dict(zip(dict.fromkeys(event.where for event in self._events), request.placings, strict=True))
        by_session = defaultdict[str, list[Turn | Act]](list)
        for event in self._events:
            by_session[event.where.session].append(event)
        pause_starts = _pause_starts(self._visits, set(request.closed))
        forks_keep_ids = self._host is not None and HISTORIES[self._host].forks_keep_ids
        admitted = []
        for session in dict.fromkeys([*by_session, *pause_starts]):
            events = by_session[session]
            prompts = [event for event in events if isinstance(event, Turn) and event.speaker == USER]
            copies = self._left_out.copies_among(session, map(_id_of, events)) if forks_keep_ids else set()
            # A purge knows the ids of a session's turns, but not of the tool calls that followed each prompt.
            starts = pause_starts[session] + [_seconds(prompt) for prompt in prompts if prompt.id in copies]
            pauses = self._left_out.pauses(session, starts, list(map(_seconds, prompts))) if self._host else []
            is_purged = forks_keep_ids and self._files.is_purged(session_file(self._host or "", session))
            dropped = []
            for event in events:
                placing = placings[event.where]
                at = _seconds(event)
                if placing is None or is_purged or any(began <= at < ended for began, ended in pauses):
                    dropped.append(_id_of(event))
                elif _id_of(event) not in copies and not (placing.since and at < placing.since):
                    admitted.append((event, placing))
            if forks_keep_ids and dropped:
                self._left_out.note_turns(session, dropped)
        return admitted

    def _keep(self, request: Keep) -> BatchReport:
        by_file = defaultdict(list)
        file_of = functools.cache(session_file)
        for event, placing in self._admit(request):
            owner = (self._host,) if self._host else ("conversation", placing.namespace, placing.scope)
            by_file[file_of(*owner, event.where.session)].append((event, placing))
        # Every turn counts as left out until it reaches its session's file.
        report = BatchReport(left_out=sum(isinstance(event, Turn) for event in self._events))
        self._events, self._visits = [], []
        for name, events in by_file.items():
            if self._files.is_purged(name):
                continue
            turns = [(event, placing) for event, placing in events if isinstance(event, Turn)]
            report.left_out -= len(turns)
            self._append(name, turns, request, report)
            if self._host:
                lessons = list(self._tracker.follow(name, self._host, _label(events[0][0].where.session), events))
                self._append_work(name, lessons, request)
                report.lessons += lessons
        self._index.checkpoint()
        return report

    def _append(self, file: str, turns: list[tuple[Turn, Placement]], request: Keep, report: BatchReport) -> None:
        """Add the turns that are new to a session's file and to the index, and count them in the report."""
        self._catch_up(file)
        new: dict[str, Passage] = {}
        for turn, placing in turns:
            # Two files in the neutral format may use the same ids, so the speaker and text help to identify a turn.
            identity = turn.id if self._host else f"{turn.id}\n{turn.speaker}\n{sanitize(turn.text)}"
            if (first := passage_id(file, identity, 0)) in new or self._index.holds(first):
                report.unchanged += 1
            elif passages := self._passages(file, identity, turn, placing, request):
                new |= {passage.id: passage for passage in passages}
                report.imported += 1
        self._write(file, list(new.values()))

    def _append_work(self, file: str, lessons: list[Lessons], request: Keep) -> None:
        """Add the new lines of work to a session's file. Without a request before them, they would serve nothing."""
        if not (self._files.folder / file).exists():
            return
        lines = []
        for lesson in lessons:
            for done in lesson.work:
                if not self._index.holds(id_ := passage_id(file, f"work {done.id}", 0)):
                    turn = Turn(Where(lesson.session, None), done.id, "tool", done.time, "")
                    lines.append(replace(self._line(id_, turn, lesson.placing, request), work=done.work))
            lesson.work = []
        self._write(file, lines)

    def _write(self, file: str, lines: list[Passage]) -> None:
        if lines:
            self._files.append(file, lines)
            self._index.add(file, stamp_of(self._files.folder / file) or (0, 0), lines)

    def _passages(self, file: str, identity: str, turn: Turn, placing: Placement, request: Keep) -> list[Passage]:
        text = sanitize(turn.text[:_TURN_CHARACTERS], said=True)
        if len(turn.text) > _TURN_CHARACTERS:
            text = f"{text[:-_MARGIN_CHARACTERS]} […]"
        return [
            self._line(passage_id(file, identity, number), turn._replace(text=piece), placing, request)
            for number, piece in enumerate(split_text(text))
        ]

    def _line(self, id_: str, turn: Turn, placing: Placement, request: Keep) -> Passage:
        """Make a line of a session's file from a turn whose text has been screened."""
        reached = request.clock_had_reached
        return Passage(
            v=FORMAT,
            id=id_,
            host=self._host,
            session=_label(turn.where.session),
            speaker=_label(turn.speaker),
            time=turn.time,
            taken=datetime.fromtimestamp(request.now, UTC),
            clock_had_reached=datetime.fromtimestamp(reached, UTC) if reached else None,
            namespace=placing.namespace,
            scope=placing.scope,
            written_in=placing.written_in,
            source=f"{self._source}#{_label(turn.id)}",
            text=turn.text,
        )

    def _catch_up(self, name: str) -> None:
        """Index a file again if it is not as it was left: after a crash, or after a person has edited or deleted it."""
        stamp = stamp_of(self._files.folder / name)
        if stamp != self._index.stamps(name).get(name):
            self._index.remove(name)
            if stamp:
                self._index.add(name, stamp, self._files.read(name))

    def _tidy(self, request: Tidy) -> BatchReport:
        deadline = time.monotonic() + _TIDY_SECONDS
        indexed, on_disk = self._index.stamps(), self._files.stamps()
        for name in sorted(name for name in indexed.keys() | on_disk.keys() if indexed.get(name) != on_disk.get(name)):
            self._catch_up(name)
            if time.monotonic() > deadline:
                self._index.checkpoint()
                return BatchReport(more=True)
        for name in self._index.taken_before(request.taken_before, request.now, request.jumps):
            self._files.delete(name)
            self._index.remove(name)
        self._index.checkpoint(thorough=True)
        return BatchReport()


def turn_in(line: str, now: datetime) -> Turn:
    """Parse one line of a conversation in the neutral format."""
    fields = decode_json(line.encode())
    if not isinstance(fields, dict):
        raise Invalid(f"Expected a JSON object with the fields {', '.join(_FIELDS)}.")
    fields = {name.strip().lower(): value for name, value in fields.items()}
    for name in _FIELDS:
        value = fields.get(name)
        is_blank = name != "text" and not str(value).strip()
        if type(value) not in (str, int, float) or is_blank:
            raise Invalid(f"`{name}` is missing, or is not a text. Each line needs {', '.join(_FIELDS)}.")
    session, id_, speaker, when = (str(fields[name]).strip() for name in _FIELDS[:4])
    if epoch := _EPOCH.fullmatch(when):
        moment = datetime.fromtimestamp(float(when) / (1000 if len(epoch[1]) > 10 else 1), UTC)
    else:
        moment = parse_moment(when, now)
    return Turn(Where(session, None), id_, speaker, moment, str(fields["text"]))


def _pause_starts(visits: list[Visit], off_limits: set[str]) -> defaultdict[str, list[float]]:
    """For each session, the times at which its agent looked into one of these folders."""
    starts = defaultdict(list)
    for visit in visits:
        if not off_limits.isdisjoint(map(replace_surrogates, visit.paths)):
            starts[visit.where.session].append(visit.time.timestamp())
    return starts


def _id_of(event: Turn | Act) -> str:
    return event.id if isinstance(event, Turn) else event.deed.id


def _seconds(event: Turn | Act) -> float:
    return time_of(event).timestamp()


def _label(text: str, characters: int = 200) -> str:
    return sanitize(one_line(sanitize(text[: 20 * characters])))[:characters]
