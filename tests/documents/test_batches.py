"""Many documents are written to the index together, and the result is the same as if each had come alone."""

import contextlib
import sqlite3

import pytest

from tests.support.graph import facts, page, raw
from tests.support.transcripts import append
from tests.support.user import until


def sources(user, query):
    return sorted(hit["source"] for hit in user.rpc("recall", query=query, kind="passage")["hits"])


def count(user, table):
    folder = user.home / "index" / (user.home / "index/current").read_text()
    with contextlib.closing(sqlite3.connect(folder / "rows.db")) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def paragraphs(word, number):
    return "".join(f"The {word} of the pond has mark{word}{its}.\n\n" for its in range(number))


def test_a_document_of_many_transactions_is_added_replaced_and_removed_whole(lore):
    raw(lore, "ops/small.md", "The walrus sleeps.")
    for word in ("otter", "heron"):
        raw(lore, "ops/large.md", paragraphs(word, 4_500))
        lore.rpc("wait")
        assert count(lore, "memories") == 4_501
        assert sources(lore, f"mark{word}0") == ["raw/ops/large.md:1"]
        assert sources(lore, f"mark{word}4499") == ["raw/ops/large.md:8999"]
    assert sources(lore, "otter") == []
    raw(lore, "ops/large.md")
    lore.rpc("wait")
    assert (count(lore, "memories"), sources(lore, "heron")) == (1, [])
    assert sources(lore, "walrus") == ["raw/ops/small.md:1"]


def test_a_file_that_cannot_be_read_costs_the_others_of_its_batch_nothing(lore):
    folder = lore.folder / "notes"
    for number in range(60):
        text = page("service", f"It has mark{number}.", name=f"gate {number}", owner='"[[core team]]"')
        append(folder / f"{number}.md", "\0" if number == 30 else text)
    lore.ctl("watch", "add", folder)
    lore.rpc("wait")
    found = [number for number in range(60) if sources(lore, f"mark{number}") == [f"{folder}/{number}.md:6"]]
    assert found == [number for number in range(60) if number != 30]
    assert len(facts(lore, "core team", limit=100)) == 59


def test_a_folder_that_is_removed_while_it_is_read_leaves_nothing(lore):
    folder = lore.folder / "notes"
    for number in range(300):
        append(folder / f"{number}.md", paragraphs(f"otter{number}", 5))
    lore.configure(f'[[watch]]\nfolder = "{folder}"\n')
    until(lambda: sources(lore, "pond"))
    lore.ctl("watch", "remove", folder)
    lore.rpc("wait")
    assert (count(lore, "memories"), count(lore, "documents_read")) == (0, 0)


@pytest.mark.real_processes
def test_a_daemon_that_is_killed_while_it_reads_finishes_after_its_restart(lore):
    for number in range(200):
        raw(lore, f"ops/{number}.md", paragraphs(f"otter{number}x", 10))
    until(lambda: sources(lore, " ".join(f"otter{number}x" for number in range(0, 200, 10))), seconds=60)
    lore.kill()
    lore.ctl("wait")
    assert count(lore, "memories") == 2_000
    for number in range(0, 200, 7):
        assert sources(lore, f"markotter{number}x9") == [f"raw/ops/{number}.md:19"]
