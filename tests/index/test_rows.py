"""A page of a list is the right one, and its cost does not follow the size of the store."""

import contextlib
import random
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from lored.index import database, upsert
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.caller import Provenance
from lored.model.passages import wrap_as_memory

NOW = 1_000_000
FILTERS = {
    "none": ({}, lambda its: its.status_at(at(NOW)) == "active"),
    "any status": ({"statuses": None}, lambda its: True),
    "scope": ({"statuses": None, "scopes": ("global",)}, lambda its: its.scope == "global"),
    "rare kind": ({"statuses": None, "kinds": ("note",)}, lambda its: its.kind == "note"),
    "rare status": ({"statuses": ("archived",)}, lambda its: its.status == "archived"),
    "expired": ({"statuses": ("expired",)}, lambda its: its.status_at(at(NOW)) == "expired"),
    "rare tag": ({"statuses": None, "tags": ("RARE", "common")}, lambda its: "rare" in its.tags),
    "common tag": ({"statuses": None, "tags": ("common",)}, lambda its: "common" in its.tags),
    "long ago": ({"statuses": None, "until": 30}, lambda its: its.updated <= at(30)),
    "common substring": ({"statuses": None, "literal": "esso"}, lambda its: True),
}


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


@contextlib.contextmanager
def store(folder, size):
    """The rare ones are the oldest. Some have been rewritten, and some are gone."""
    chance, memories = random.Random(1), {}
    with contextlib.closing(database.create(folder, Path(database.__file__).with_name("schema.sql"))) as db:
        rows = Rows(db)
        for time, number in enumerate([*range(size), *range(0, 40, 7)]):
            rare, scope = time < 40, chance.choice(["global", "repo::acme/shop"])
            fields = {"id": f"{number:020x}", "store": "personal", "namespace": "me", "key": str(number), "title": ""}
            memory = wrap_as_memory(
                **fields, scope=scope, text="A lesson", time=at(time // 2), provenance=Provenance(kind="person")
            )
            memories[number] = replace(
                memory,
                kind="note" if rare else "lesson",
                tags=("Common", "common", "rare") if rare else ("common",) * (number % 2),
                status="archived" if rare and number % 2 else "active",
                expires=at(100) if rare else None,
            )
            upsert.put(rows, memories[number])
        for number in (3, size - 1):
            upsert.drop(rows, memories.pop(number).id)
        yield rows, sorted(memories.values(), key=lambda its: (-its.updated.timestamp(), its.id))


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with store(tmp_path_factory.mktemp("small"), 200) as small, store(tmp_path_factory.mktemp("large"), 4_000) as large:
        yield small, large


def page_and_steps(rows, fields):
    steps = []
    rows.db.set_progress_handler(lambda: steps.append(1), 10)
    selection = Selection(reaches=tuple(rows.reaches()), now=NOW, paged=True, **fields)
    return [row.id for row in rows.select(selection, limit=10, offset=3)], len(steps)


@pytest.mark.parametrize(("fields", "passes"), FILTERS.values(), ids=FILTERS)
def test_a_page_costs_the_same_in_a_store_twenty_times_the_size(stores, fields, passes):
    costs = []
    for rows, memories in stores:
        page, steps = page_and_steps(rows, fields)
        assert page == [its.id for its in memories if passes(its)][3:13] != []
        costs.append(steps)
    assert costs[1] < 2 * costs[0]
