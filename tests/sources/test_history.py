"""The readers of transcripts, on any bytes and however those arrive."""

import itertools
import json
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from lored.hosts.history import HISTORIES
from lored.hosts.history.turns import Bookmark
from lored.model.passages import pieces
from lored.model.screen import is_clean, stripped
from tests.support.secrets import GITHUB_TOKEN
from tests.support.transcripts import HISTORY, append

HOSTS = st.sampled_from(["claude", "codex", "cursor"])
SAMPLES = {host: (HISTORY / f"{host}.jsonl").read_bytes() for host in ("claude", "codex", "cursor")}
ODD = st.sampled_from([None, 0, -1e99, True, "", "text", "user", [], [None], [{"type": "text", "text": 1}], {}])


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


def spoilt(value, data):
    if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 3)) == 0:
        return data.draw(ODD)
    at = data.draw(st.sampled_from(sorted(value) if isinstance(value, dict) else range(len(value))))
    value[at] = spoilt(value[at], data)
    return value


@given(HOSTS, st.data())
def test_a_row_of_another_shape_costs_at_most_that_row(host, data):
    rows = [json.loads(line) for line in SAMPLES[host].splitlines() if b"greeting" in line or b"session_meta" in line]
    at = data.draw(st.integers(0, len(rows) - 1))
    rows[at] = spoilt(rows[at], data)
    turns, skipped = read_in_parts(host, ["".join(json.dumps(row) + "\n" for row in rows)])
    assert (len(turns) >= 1, skipped <= 1) == (True, True)
    assert all(isinstance(part, str) for where, *parts in turns for part in (where.session, where.cwd or "", *parts))


BITS = ["<private>", "</private>", "<lore-recall>", "</lore-recall>", "<!", "--", "-->", "<!--", "\u200b", "\u200d"]
BITS += ["👩", "\x1b[31m", "\r", " ", "a", "<", GITHUB_TOKEN[:10], GITHUB_TOKEN[10:], "password=", "\ud800"]


@given(st.lists(st.sampled_from(BITS), max_size=14).map("".join))
def test_what_is_stripped_passes_the_screen_and_holds_no_private_span(text):
    assert is_clean(stripped(text))
    assert "diagnosis" not in stripped(f"{text}<private>diagnosis</private>")


@given(st.text("ab \n", max_size=200), st.integers(2, 30))
def test_pieces_are_within_their_size_and_lose_nothing(text, size):
    assert all(0 < len(piece) <= size for piece in pieces(text, size))
    assert "".join("".join(pieces(text, size)).split()) == "".join(text.split())
