"""A daemon at rest sleeps, and still notices every change."""

import asyncio
import contextlib
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

from lored.runtime import watcher as watching
from lored.runtime.watcher import Hints, Watcher
from tests.support.daemons import needs_denial, start_unprivileged
from tests.support.user import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="is about inotify, and looks into /proc")


@pytest.fixture
async def follow(monkeypatch):
    """Follows folders and files with a watcher that looks at nothing unless an event has woken it."""
    monkeypatch.setattr(watching, "_LOOK_ANYWAY_SECONDS", 3_600)
    monkeypatch.setattr(watching, "_STEP_MS", 10)
    watcher, hints = Watcher(), Hints([])

    async def reported(path):
        async with asyncio.timeout(60):
            while path not in hints.take():
                await hints.added.wait()

    def start(folders=(), files=()):
        watcher.follow(hints, folders, files)
        return reported

    yield start
    await watcher.close()
    until(lambda: "watcher" not in {thread.name for thread in threading.enumerate()})


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


async def test_a_single_file_is_followed_whatever_becomes_of_it_and_of_its_folders(follow, tmp_path):
    file = tmp_path / "outer/inner/settings"

    def replace():
        write(tmp_path / "new", "replaced")
        (tmp_path / "new").replace(file)

    reported = follow(files=[file])
    for change in (
        lambda: write(file, "made"),
        lambda: write(file, "written in place"),
        replace,
        lambda: write(file, "written after being replaced"),
        lambda: (tmp_path / "outer").rename(tmp_path / "away"),
        lambda: (tmp_path / "away").rename(tmp_path / "outer"),
        lambda: shutil.rmtree(tmp_path / "outer"),
        lambda: write(file, "made again"),
    ):
        change()
        await reported(file)


async def test_a_single_file_is_followed_through_a_link_that_is_pointed_elsewhere(follow, tmp_path):
    for name in ("first", "second"):
        write(tmp_path / name / "settings", name)
    (link := tmp_path / "link").symlink_to("first")
    reported = follow(files=[link / "settings"])
    write(tmp_path / "first/settings", "changed")
    await reported(link / "settings")
    (tmp_path / "next").symlink_to("second")
    (tmp_path / "next").replace(link)
    await reported(link / "settings")
    write(tmp_path / "second/settings", "changed as well")
    await reported(link / "settings")


@pytest.mark.parametrize("by_watchfiles", [False, True])
async def test_a_folder_is_followed_from_before_it_exists_into_new_and_moved_subfolders(
    follow, tmp_path, monkeypatch, by_watchfiles
):
    if by_watchfiles:
        monkeypatch.setattr(sys, "platform", "darwin")
    root, ready = tmp_path / "notes", tmp_path / "ready"
    write(ready / "old/deep/plan.md", "")
    reported = follow(folders=[root])
    ready.rename(root)
    await reported(root)

    async def keep_writing(path):
        # The write is repeated, since the first may come before a new folder's watch.
        noticed = asyncio.create_task(reported(path))
        while not noticed.done():
            write(path, "text")
            await asyncio.wait([noticed], timeout=0.1)
        await noticed

    await keep_writing(root / "old/deep/plan.md")
    await keep_writing(root / "new/deep/plan.md")
    if not by_watchfiles:
        (root / "old").rename(root / "moved")
        (root / "moved/loop").symlink_to(root)
        await keep_writing(root / "moved/deep/plan.md")


def tantivy_threads(pid):
    names = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(OSError):  # It has ended meanwhile.
            names.append(Path(f"/proc/{pid}/task/{thread}/comm").read_text())
    return [name for name in names if "tantivy" in name]


@pytest.mark.real_processes
def test_an_unused_text_index_is_closed_and_opens_again_for_a_search(lore):
    lore.remember("Staging listens on 5433", key="port")
    lore.ctl("wait")
    pid = lore.rpc("status")["pid"]
    until(lambda: not tantivy_threads(pid), seconds=120, pause=0.2)
    assert lore.found("staging") == ["port"]
    lore.remember("Staging is rebuilt each night", key="rebuild")
    assert sorted(lore.found("staging")) == ["port", "rebuild"]


@needs_denial
@pytest.mark.real_processes
def test_a_closed_text_index_opens_though_it_has_become_read_only(user):
    start_unprivileged(user).remember("Staging listens on 5433", key="port")
    user.ctl("wait")
    pid = user.rpc("status")["pid"]
    until(lambda: not tantivy_threads(pid), seconds=120, pause=0.2)
    assert user.run(["chmod", "-R", "a-w", user.home / "index"]).returncode == 0
    assert user.found("staging") == ["port"]
    assert user.run(["chmod", "-R", "u+w", user.home / "index"]).returncode == 0
    user.remember("Staging is rebuilt each night", key="rebuild")
    user.ctl("wait")
    assert sorted(user.found("staging")) == ["port", "rebuild"]
