import os

import pytest

from tests.client.wiring import write
from tests.support.user import until


@pytest.mark.real_processes
def test_after_a_kill_status_says_so_and_half_written_files_go(lore):
    lore.kill()
    left = write(lore.home / "stores/personal/journal/.a.jsonl.0123abcd.tmp", "Half")
    theirs = write(lore.home / "stores/personal/raw/me/.draft.tmp", "An editor's")
    # The next daemon starts at once, so a leftover is as new as a file that is still being written.
    os.utime(theirs, (0, 0))
    lore.start()
    until(lambda: not left.exists(), 60)
    assert theirs.exists()
    assert "The last daemon was killed" in lore.ctl("status").stdout
    lore.stop()
    assert "was killed" not in str(lore.json("start")["incidents"])
