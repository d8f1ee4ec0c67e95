import contextlib
import json
import tempfile
import zlib
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from lored.index import database
from lored.index.ingest import Ingest
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.entries import to_line
from lored.model.places import Alias
from lored.store.journal import Journal
from tests.support.entries import entry
from tests.support.fuzzing import fewer, spoilt
from tests.support.histories import histories
from tests.support.shapes import FIXTURES

SCOPES = [f"repo::acme/{name}" for name in "abc"]

SCHEMA = Path(database.__file__).with_name("schema.sql")


@st.composite
def stores(draw):
    entries = draw(histories("one")) + draw(histories("two"))
    for number in range(20, 20 + draw(st.integers(0, 4))):
        alias = Alias(draw(st.sampled_from(SCOPES)), draw(st.sampled_from(SCOPES)))
        body = {"old": alias.old, "new": alias.new}
        entries.append(entry(number, body, type="alias", record=alias.record, clock=draw(st.integers(0, 3))))
    return entries + [entry(30 + number, {"text": scope}, scope=scope) for number, scope in enumerate(SCOPES)]


def state_after(arrivals):
    """Index each batch of entries as it arrives, and return all that can be asked of the rows."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(database.create(Path(folder), SCHEMA)) as db:
        rows, journal = Rows(db), Journal(Path(folder), "personal")
        journal.folder.mkdir(parents=True)
        for number, batch in enumerate(arrivals):
            with (journal.folder / (name := f"{number % 3}.jsonl")).open("ab") as segment:
                segment.write(b"".join(its if isinstance(its, bytes) else to_line(its) for its in batch))
            list(Ingest(rows, step_bytes=700).read_segment(journal, name))
        everything = Selection(reaches=tuple(rows.reaches()), now=0, statuses=None)
        return [(row.memory(), row.shadowed_by, row.terms) for row in rows.select(everything)], rows.tallies(everything)


@settings(max_examples=60)
@given(stores(), st.randoms(use_true_random=False))
def test_any_order_and_repetition_of_the_same_entries_gives_the_same_index(entries, chance):
    arrived = entries + chance.choices(entries, k=8)
    chance.shuffle(arrived)
    at_once = state_after([entries])
    assert len(at_once[0]) >= len(SCOPES)
    assert state_after([arrived[start : start + 2] for start in range(0, len(arrived), 2)]) == at_once


SEGMENTS = sorted(FIXTURES.glob("format-1/*/**/stores/personal/journal/*.jsonl"))
LINES = [line for path in SEGMENTS for line in path.read_bytes().splitlines(keepends=True)]
FIELDS = [{name: its for name, its in json.loads(line).items() if name != "sum"} for line in LINES]


@fewer(3)
@given(st.data())
def test_a_spoilt_line_with_a_right_checksum_costs_no_other_record(data):
    at = data.draw(st.integers(0, len(LINES) - 1))
    head = json.dumps(data.draw(spoilt(st.just(FIELDS[at])))).encode()[:-1]
    lines = [*LINES[:at], b'%b,"sum":"%08x"}\n' % (head, zlib.crc32(head)), *LINES[at + 1 :]]
    memories, _ = state_after([lines, [entry(1, {"text": "Whole"}, key="whole")]])
    assert "Whole" in [memory.text for memory, _, _ in memories]
