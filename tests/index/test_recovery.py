"""Derived data is disposable, and a damaged line costs only itself."""

import asyncio
import shutil

import pytest

from lored.index.index import Index
from lored.model.entries import stub_of, to_line
from lored.store.journal import open_journals
from lored.system.config.settings import Settings
from tests.support.entries import deliver, entry, id_of
from tests.support.runtimes import runtime_in
from tests.support.secrets import GITHUB_TOKEN
from tests.support.user import Refusal, until


@pytest.fixture
def filled(lore, shop):
    words = ["cache", "deploy", "queue", "staging", "schema", "retry", "token"]
    lore.remember_all(
        {"text": f"{words[n % 7]} and {words[n % 5]} " + "more " * (n % 4), "key": f"k{n % 25}", "cwd": shop}
        for n in range(30)
    )
    lore.rpc("wait")
    # These stay in the overlay for now, so the answers also show that committing changes no score.
    lore.rpc("revise", id="k3", action="archive", cwd=shop)
    lore.remember("Global deploy\u2028line", key="k1")
    lore.remember("The deploy is revised", key="k2", cwd=shop)
    return lore


def answers(user, cwd):
    return [
        user.rpc("recall", query="deploy the staging cache", cwd=cwd),
        user.rpc("recall", query="ache", literal=True, cwd=cwd),
        user.rpc("list", all=True, cwd=cwd),
        user.rpc("history", id="k2", cwd=cwd),
        user.rpc("tree", cwd=cwd),
        user.rpc("scopes"),
        user.rpc("context", cwd=cwd),
        user.rpc("export")["memories"],
    ]


def overwrite(paths, where):
    for path in paths:
        data = bytearray(path.read_bytes())
        start = int(len(data) * where)
        data[start : start + 40] = b"\xa5" * 40
        path.write_bytes(data)


DAMAGE = {
    "deleted": lambda index: shutil.rmtree(index),
    "rows deleted": lambda index: next(index.glob("*/rows.db")).unlink(),
    "text deleted": lambda index: shutil.rmtree(next(index.glob("*/text"))),
    "all overwritten": lambda index: overwrite([path for path in index.rglob("*") if path.is_file()], 0),
    "rows cut short": lambda index: (rows := next(index.glob("*/rows.db"))).write_bytes(rows.read_bytes()[:20_000]),
    "a value in the rows": lambda index: (rows := next(index.glob("*/rows.db"))).write_bytes(
        rows.read_bytes().replace(b"is revised", b"is REVISED")
    ),
    "deletions": lambda index: overwrite(index.glob("*/text/*.del"), 0),
    "postings": lambda index: overwrite(index.glob("*/text/*.idx"), 0.1),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_after_any_damage_to_the_index_everything_answers_as_before(filled, shop, damage):
    before = answers(filled, shop)
    filled.stop()
    DAMAGE[damage](filled.home / "index")
    filled.ctl("wait")
    assert answers(filled, shop) == before
    assert filled.rpc("wait")["problems"] == []
    assert len([path for path in (filled.home / "index").iterdir() if path.is_dir() and path.name != "episodes"]) == 1


def test_a_commit_that_was_killed_leaves_no_reason_to_build_the_index_anew(filled, shop, tmp_path):
    filled.rpc("wait")
    (text,) = (filled.home / "index").glob("*/text")
    last_commit = shutil.copytree(text, tmp_path / "last commit", ignore=shutil.ignore_patterns(".*"))
    filled.remember("The queue is revised", key="k5", cwd=shop)
    before = answers(filled, shop)
    filled.rpc("wait")
    filled.stop()
    # The newer commit has begun its files, and has not replaced the list of segments.
    begun = [path for path in text.glob("[!.]*") if not (last_commit / path.name).exists()]
    assert {".del", ".term"} <= {path.suffix for path in begun}
    for path in begun:
        path.write_bytes(b"")
    shutil.copytree(last_commit, text, dirs_exist_ok=True)
    filled.ctl("wait")
    assert answers(filled, shop) == before
    assert list((filled.home / "index").glob("*/text")) == [text]


def test_the_index_may_be_deleted_under_a_running_daemon(filled, shop):
    filled.rpc("wait")
    shutil.rmtree(filled.home / "index")
    filled.remember("Written meanwhile", key="late")
    before = answers(filled, shop)
    until((filled.home / "index/current").exists)
    assert filled.rpc("wait")["problems"] == []
    assert answers(filled, shop) == before


async def test_a_deleted_index_that_cannot_be_built_is_not_tried_again_at_every_check(tmp_path, caplog):
    runtime = runtime_in(tmp_path, inline_workers=True)
    home, journals = runtime.home, open_journals(runtime.home.stores)
    index = Index(runtime, journals)
    await index.ready()
    # Large enough to be left to a worker.
    journals["personal"].folder.mkdir(parents=True, exist_ok=True)
    (journals["personal"].folder / f"{'0' * 24}.jsonl").write_bytes(b"\n" * 300_000)
    shutil.rmtree(home.index)
    home.index.touch()
    tries = []
    for seconds in (0, 0, 30):
        runtime.clock.skip(seconds)
        await index.tick(Settings())
        while index.is_building:
            await asyncio.sleep(0)
        tries.append(caplog.text.count("The index is built anew"))
    assert "Building the index" in runtime.jobs.failures
    await runtime.jobs.close()
    await index.close()
    assert tries == [1, 1, 2]


@pytest.mark.parametrize("keeps", ["rows", "a scan"])
async def test_work_that_a_rebuild_overtakes_is_done_again_on_the_new_index(tmp_path, keeps):
    runtime = runtime_in(tmp_path)
    index, folders = Index(runtime, open_journals(runtime.home.stores)), []

    async def work():
        rows, folder = index.rows, index.folder
        folders.append(folder)
        if len(folders) == 1 and keeps == "rows":
            await index.rebuild()
        elif len(folders) == 1:
            rebuilding = asyncio.create_task(index.rebuild())
            await index.scan(lambda _: until(lambda: index.folder != folder))
            await rebuilding
        return list(rows.reaches())

    assert await index.use(work) == []
    assert folders == [folders[0], index.folder]
    assert folders[0] != index.folder
    await runtime.jobs.close()
    await index.close()


@pytest.mark.real_processes
def test_after_a_kill_the_index_catches_up_without_a_rebuild(filled, shop):
    before, generation = answers(filled, shop), (filled.home / "index/current").read_text()
    filled.kill()
    filled.start()
    assert answers(filled, shop) == before
    assert (filled.home / "index/current").read_text() == generation


@pytest.mark.real_processes
def test_a_torn_last_line_is_set_aside_and_named_and_everything_else_answers_as_before(filled, shop):
    before = answers(filled, shop)
    filled.remember("This one is torn", key="torn")
    filled.kill()
    (segment,) = filled.segments()
    segment.write_bytes(torn := segment.read_bytes()[:-30])
    (problem,) = filled.json("wait")["problems"]
    assert f"Line 34 of {segment} was set aside" in problem
    assert answers(filled, shop) == before
    assert filled.remember("Written again", key="torn")["outcome"] == "created"
    assert segment.read_bytes() == torn

    segment.write_bytes(torn[: torn.rindex(b"\n") + 1])
    assert filled.rpc("wait")["problems"] == []
    assert filled.found("again") == ["torn"]


def test_a_damaged_first_revision_does_not_take_the_later_ones_with_it(lore):
    for text in ("First text", "Second text"):
        lore.remember(text, key="k")
    (segment,) = lore.segments()
    segment.write_bytes(segment.read_bytes().replace(b"First", b"Worst"))
    assert "checksum" in lore.rpc("wait")["problems"][0]
    assert [revision["text"] for revision in lore.rpc("history", id="k")["revisions"]] == ["Second text"]


def test_a_line_that_was_still_being_written_is_read_once_it_is_whole(lore):
    line = to_line(entry(1, {"text": "Slowly copied"}))
    segment = deliver(lore, line[:50])
    assert len(lore.rpc("wait")["problems"]) == 1
    segment.write_bytes(line)
    assert (lore.rpc("wait")["problems"], lore.found("copied")) == ([], ["k"])


def test_a_journal_that_passed_through_windows_reads_the_same(filled, shop):
    before = answers(filled, shop)
    filled.stop()
    (segment,) = filled.segments()
    segment.write_bytes(b"\xef\xbb\xbf" + segment.read_bytes().replace(b"\n", b"\r\n").removesuffix(b"\r\n"))
    assert filled.json("wait")["problems"] == []
    assert answers(filled, shop) == before


def test_what_arrives_unfit_is_withheld_reported_and_left_byte_for_byte(lore):
    lore.remember("Mine", key="newer")
    segment = deliver(
        lore,
        entry(1, {"text": f"Leaked {GITHUB_TOKEN}"}, key="secret"),
        entry(2, {}, key="newer", needs=("telepathy",)),
        b"<<<<<<< HEAD\n",
        entry(3, {"text": "Fine"}, key="fine", type="memory"),
    )
    arrived = segment.read_bytes()
    problems = lore.rpc("wait")["problems"]
    assert ["holds a secret" in problems[0], "telepathy" in problems[1], "set aside" in problems[2]] == [True] * 3
    assert [item["key"] for item in lore.rpc("list", all=True)["items"]] == ["fine"]
    with pytest.raises(Refusal, match="Upgrade Lore"):
        lore.remember("Mine again", key="newer")
    assert segment.read_bytes() == arrived
    assert lore.written_bytes().count(GITHUB_TOKEN.encode()) == 1


@pytest.mark.parametrize("by", ["purge", "stub"])
def test_a_purge_that_arrives_removes_the_memory_and_a_stale_copy_cannot_revive_it(lore, by):
    old = [entry(1, {"text": "Private", "met": 1}), entry(2, {"text": "Private too", "met": 1}, parents=[1])]
    deliver(lore, *old)
    lore.rpc("wait")
    deliver(lore, entry(3, {"entries": [id_of(1)]}, type="purge") if by == "purge" else stub_of(old[0]))
    deliver(lore, *old)
    assert (lore.rpc("wait")["memories"], lore.found("private")) == (0, [])
    assert lore.remember("Public", key="k")["recurrences"] == 1
    assert [revision["text"] for revision in lore.rpc("history", id="k")["revisions"]] == ["Public"]
