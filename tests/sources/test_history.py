"""The readers of transcripts, on any bytes and however those arrive."""

import contextlib
import itertools
import json
import sqlite3
import tempfile
import time
from pathlib import Path

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from lored.hosts import HISTORIES
from lored.hosts.history.turns import Bookmark, Turn
from lored.learning.lessons import Placement
from lored.model.errors import LoreError
from lored.model.passages import split_text
from lored.model.screen import is_clean, sanitize
from lored.store.sessions import SessionFiles
from lored.transcripts.requests import BatchReport, Keep, ReadTranscript
from lored.transcripts.worker import TranscriptWorker, turn_in
from tests.support.entries import NOON
from tests.support.fuzzing import fewer, frames, spoilt
from tests.support.secrets import GITHUB_TOKEN
from tests.support.transcripts import HISTORY, THEIR_FOLDER, append

HOSTS = st.sampled_from(["claude", "codex", "cursor"])
SAMPLES = {host: (HISTORY / f"{host}.jsonl").read_bytes() for host in ("claude", "codex", "cursor")}


def read_in_parts(host, parts):
    with tempfile.TemporaryDirectory() as folder:
        path, bookmark, turns, skipped = Path(folder, "p/agent-transcripts/s/s.jsonl"), Bookmark(), [], 0
        for part in parts:
            batch = HISTORIES[host](Path(folder)).read(append(path, part), bookmark)
            bookmark, skipped = batch.bookmark, skipped + batch.skipped
            turns += [(turn.where, turn.id, turn.speaker, turn.text) for turn in batch.turns]
        return turns, skipped


@given(HOSTS, st.data())
def test_however_a_transcript_arrives_the_same_turns_are_read_once(host, data):
    whole = SAMPLES[host]
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=6))), len(whole)]
    turns, skipped = read_in_parts(host, [whole[start:end] for start, end in itertools.pairwise(cuts)])
    assert (turns, skipped, len(turns)) == (*read_in_parts(host, [whole]), 2)


@given(HOSTS, st.data())
def test_a_row_of_another_shape_costs_at_most_that_row(host, data):
    rows = [json.loads(line) for line in SAMPLES[host].splitlines() if b"greeting" in line or b"session_meta" in line]
    at = data.draw(st.integers(0, len(rows) - 1))
    rows[at] = data.draw(spoilt(st.just(rows[at])))
    turns, skipped = read_in_parts(host, ["".join(json.dumps(row) + "\n" for row in rows)])
    assert (len(turns) >= 1, skipped <= 1) == (True, True)
    assert all(isinstance(part, str) for where, *parts in turns for part in (where.session, where.cwd or "", *parts))


def keep(host, folder, path):
    """All that the transcript worker does with a transcript. Returns the texts that it has kept."""
    (folder / "state").mkdir()
    files, worker = SessionFiles(folder / "stores"), TranscriptWorker(str(folder), str(folder / "index"))
    read = worker.answer(ReadTranscript(host, bytes(folder), bytes(path), Bookmark()))
    placing = Placement(
        "me", "repo::acme/shop", THEIR_FOLDER, None, "personal", frozenset({"fixes", "corrections", "handoff"})
    )
    kept = worker.answer(Keep([placing] * len(read.wheres), [], time.time(), None))
    for outcome in (read, kept):
        assert msgspec.json.decode(msgspec.json.encode(outcome), type=BatchReport).failure is None
    worker.close()
    return [passage.text for name in files.stamps() for passage in files.read(name)]


@fewer(10)
@given(HOSTS, st.data())
def test_no_spoilt_row_stops_the_transcript_worker(host, data):
    rows = [json.loads(line) for line in SAMPLES[host].splitlines()]
    used = [at for at, row in enumerate(rows) if row.get("type") in (None, "user", "assistant", "event_msg")]
    for at in data.draw(st.lists(st.sampled_from(used), min_size=1, max_size=4)):
        rows[at] = data.draw(spoilt(st.just(rows[at])))
    last = next(line for line in SAMPLES[host].decode().splitlines() if "Run the check" in line and is_said(line))
    last = json.dumps(json.loads(last) | {"uuid": "last"}).replace("Run the check", "Last words")
    with tempfile.TemporaryDirectory() as folder:
        text = "".join(json.dumps(row) + "\n" for row in rows) + last.replace('"id": "', '"id": "last') + "\n"
        path = append(Path(folder, "p/agent-transcripts/s/s.jsonl"), text)
        assert any("Last words" in its for its in keep(host, Path(folder), path))


def is_said(line):
    return json.loads(line).get("type") in (None, "user") or '"UserMessage"' in line


@fewer(15)
@given(st.data())
def test_no_spoilt_part_of_opencodes_database_stops_the_transcript_worker(data):
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(sqlite3.connect(path := Path(folder, "opencode.db"))) as db:
            db.executescript(f"PRAGMA synchronous = OFF; BEGIN; {(HISTORY / 'opencode.sql').read_text()} COMMIT;")
            parts = db.execute("SELECT rowid, data FROM part").fetchall()
            for row, part in data.draw(st.lists(st.sampled_from(parts[1:]), min_size=1, max_size=4)):
                changed = json.dumps(data.draw(spoilt(st.just(json.loads(part)))))
                db.execute("UPDATE part SET data = ? WHERE rowid = ?", (changed, row))
            db.commit()
        assert any("Run the check" in its for its in keep("opencode", Path(folder), path))


TURN = {"session": "s", "id": 1, "speaker": "Ann", "time": "2026-03-01T12:00Z", "text": "Hello"}


@given(frames(st.sampled_from([TURN, TURN | {"time": 1_772_366_400}])))
def test_a_line_of_a_conversation_is_refused_or_can_be_stored(line):
    with contextlib.suppress(LoreError):
        turn = turn_in(line.decode(errors="replace"), NOON)
        assert msgspec.json.decode(msgspec.json.encode(turn), type=Turn) == turn


BITS = ["<private>", "</private>", "<lore-recall>", "</lore-recall>", "<!", "--", "-->", "<!--", "\u200b", "\u200d"]
BITS += ["👩", "\x1b[31m", "\r", " ", "a", "<", GITHUB_TOKEN[:10], GITHUB_TOKEN[10:], "password=", "\ud800"]


@given(st.lists(st.sampled_from(BITS), max_size=14).map("".join))
def test_what_is_stripped_passes_the_screen_and_holds_no_private_span(text):
    assert is_clean(sanitize(text))
    assert "diagnosis" not in sanitize(f"{text}<private>diagnosis</private>")


@given(st.text("ab \n", max_size=200), st.integers(2, 30))
def test_pieces_are_within_their_size_and_lose_nothing(text, size):
    assert all(0 < len(piece) <= size for piece in split_text(text, size))
    assert "".join("".join(split_text(text, size)).split()) == "".join(text.split())
