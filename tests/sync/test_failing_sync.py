"""What a person is told while a store does not sync."""

from tests.support.remotes import Remote
from tests.support.user import until


def test_doctor_tries_the_remote_and_status_keeps_the_failure_through_a_restart(lore, tmp_path):
    lore.ctl("backup", "--init", Remote(tmp_path), "--yes")
    remote = tmp_path / "hosting/remote.git"
    gone = remote.rename(tmp_path / "hosting/gone.git")

    def failures():
        return [check for check in lore.rpc("diagnose")["checks"] if check["verdict"] == "failure"]

    (check,) = until(failures)
    assert (check["subject"], "Your memories are safe" in check["finding"]) == ("sync", True)
    assert ("is unreachable" in check["remedy"], "`lorectl sync`" in check["remedy"]) == (True, True)
    lore.stop()
    lore.start()
    (problem,) = lore.rpc("status")["problems"]
    assert problem.startswith(check["finding"])
    gone.rename(remote)
    lore.ctl("sync")
    assert lore.rpc("status")["problems"] == []
