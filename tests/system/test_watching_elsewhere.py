"""Watching folders on macOS and WSL, as far as Linux can show it."""

import asyncio
import contextlib
import platform
import sys
from pathlib import Path

import pytest

from lored.runtime.watcher import Hints, Watcher, relative_paths
from lored.system import wsl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """This machine passes for WSL2, and this folder for a drive of Windows."""
    uname = platform.uname()._replace(release="5.15.167.4-microsoft-standard-WSL2")
    monkeypatch.setattr(platform, "uname", lambda: uname)
    monkeypatch.setattr(wsl, "MOUNTS", tmp_path / "mounts")
    wsl.MOUNTS.write_text(f"/dev/sdc / ext4 rw 0 0\nC:\\134 {tmp_path}/my\\040drive 9p rw,aname=drvfs 0 0\n")
    (folder := tmp_path / "my drive").mkdir()
    return folder


def has_inotify_watch(folder):
    for descriptor in Path("/proc/self/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            if f" ino:{folder.stat().st_ino:x} " in descriptor.read_text():
                return True
    return False


@pytest.mark.parametrize("given", ["/Users/ada/Café", "/users/ADA/café", "/Users/ada/Cafe\u0301"])
def test_an_event_belongs_to_its_folder_however_that_was_spelled(given):
    reported = ["/Users/ada/Café/Notes/Plan.md", "/Users/ada/Café", "/Users/ada/Cafés/Menu.md", "/Users"]
    assert list(relative_paths(reported, given)) == [Path("Notes/Plan.md"), Path()]


def test_only_folders_that_reach_into_a_drive_of_windows_lack_events(drive, tmp_path):
    folders = [f"{drive}/notes", str(tmp_path), f"{drive}r", "/home/ada/notes"]
    assert wsl.without_events(folders) == folders[:2]


async def test_on_wsl_linuxs_folders_are_watched_and_only_windows_drives_are_polled(drive, tmp_path):
    (own := tmp_path / "own").mkdir()
    watcher, hints = Watcher(), Hints([])
    watcher.follow(hints, [own, drive], [])
    try:
        async with asyncio.timeout(60):
            while hints.take() != {drive}:
                await hints.added.wait()
        assert has_inotify_watch(own)
    finally:
        await watcher.close()
