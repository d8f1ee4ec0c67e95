import os

from tests.client.wiring import write
from tests.support.user import until


def test_after_a_kill_status_says_so_and_half_written_files_go(lore):
    lore.kill()
    left = write(lore.home / "stores/personal/journal/.a.jsonl.0123abcd.tmp", "Half")
    theirs = write(lore.home / "stores/personal/raw/me/.draft.tmp", "An editor's")
    for path in (left, theirs):
        os.utime(path, (0, 0))
    lore.start()
    until(lambda: not left.exists())
    assert theirs.exists()
    assert "The last daemon was killed" in lore.ctl("status").stdout
    lore.stop()
    assert lore.json("start")["incidents"] == []
