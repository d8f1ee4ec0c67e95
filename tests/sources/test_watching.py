"""The traps of watching files. No test here calls `wait`, which would look at everything anyway."""

import os
import shutil
import sys

import pytest

from tests.support.transcripts import Claude, append, said
from tests.support.user import until


def is_seen(user, transcript, word):
    transcript.say(f"A remark on {word}")
    return until(lambda: said(user, word))


def settled(user, shop):
    """A transcript whose folder is watched by now, and no longer just looked at once."""
    transcript = Claude(user, shop)
    for word in ("otters", "badgers", "stoats", "beavers", "lynxes"):
        is_seen(user, transcript, word)
    return transcript


def test_a_root_that_is_missing_at_first_and_then_deleted_and_made_again(lore, shop):
    transcript = settled(lore, shop)
    root = lore.folder / ".claude/projects"
    shutil.rmtree(root)
    root.mkdir()
    for word in ("martens", "minks", "ferrets"):
        assert is_seen(lore, transcript, word)


def test_a_tree_that_arrives_whole_and_a_file_that_is_replaced(lore, shop):
    settled(lore, shop)
    staged = Claude(lore, shop, folder=lore.folder / "staging").say("A remark on voles")
    target = lore.folder / ".claude/projects/new"
    (lore.folder / "staging").rename(target)
    assert until(lambda: said(lore, "voles"))
    (path,) = target.rglob("*.jsonl")
    for word in ("shrews", "moles"):
        append(lore.folder / "copy", path.read_text() + staged.row(f"A remark on {word}")).replace(path)
        assert until(lambda word=word: said(lore, word))


def test_a_root_below_a_folder_that_the_default_filter_drops_and_behind_a_link(new_user):
    user = new_user(".venv/node_modules/user").record_sessions()
    (real := user.folder / "real").mkdir()
    (user.folder / ".claude").symlink_to(real)
    user.start()
    assert settled(user, user.repository("shop"))
    assert user.rpc("wait")["sessions"]["passages"] == 5


def test_steady_writes_do_not_put_off_reading(lore, shop):
    transcript = settled(lore, shop).say("A remark on hares")
    assert until(lambda: append(transcript.path, '{"type": "progress"}\n') and said(lore, "hares"))


def test_a_pipe_among_the_transcripts_is_never_opened(lore, shop):
    transcript = settled(lore, shop)
    os.mkfifo(transcript.path.with_name("pipe.jsonl"))
    assert is_seen(lore, transcript, "weasels")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a user namespace, which has limits of its own")
@pytest.mark.real_processes
def test_with_no_watches_left_folders_are_polled(user, shop):
    limited = [
        "unshare",
        "--map-root-user",
        "sh",
        "-c",
        'echo 0 >/proc/sys/user/max_inotify_watches && exec "$@"',
        "sh",
    ]
    if user.run([*limited, "true"]).returncode:
        pytest.skip("user namespaces are not allowed here")
    assert user.run([*limited, "lorectl", "start"]).returncode == 0
    assert settled(user, shop)
    assert "polled" in user.ctl("logs").stdout
