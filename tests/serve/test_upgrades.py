"""After an upgrade the new daemon takes over once, and no call is lost."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lore_client import __version__, launch, transport
from tests.client.wiring import snapshot
from tests.support.installs import Install
from tests.support.shim import Shim
from tests.support.user import until

pytestmark = pytest.mark.real_processes

START = json.dumps({"hook_event_name": "SessionStart"})


def run(user, install, *arguments):
    done = user.run([*install.lorectl, *arguments, "--json"])
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def starts(user):
    return (user.home / "logs/lored.log").read_text().count("is running as process")


def version_running(user):
    return json.loads(launch.post(str(user.home), "status", b"", {}, 30)[1])["version"]


def test_a_newer_client_replaces_the_daemon_once_while_older_ones_keep_writing(lore, tmp_path):
    newer, done = Install(tmp_path / "newer", "10.0.0"), threading.Event()

    def keep_writing(name):
        with Shim(lore) as shim:
            number = 0
            while not done.is_set():
                shim.call("remember", text="Still here", key=f"{name}-{(number := number + 1)}")
            return number

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(keep_writing, name) for name in "ab"]
        try:
            until(lambda: lore.rpc("list")["total"] > 10)
            assert run(lore, newer, "write", "Written once")["outcome"] == "created"
            for _ in range(3):
                assert lore.json("start")["version"] == run(lore, newer, "start")["version"] == "10.0.0"
        finally:
            done.set()
    items = lore.rpc("list", limit=10_000)["items"]
    assert len(items) == sum(writer.result() for writer in writers) + 1
    assert ({item["recurrences"] for item in items}, starts(lore)) == ({1}, 2)


def test_an_older_daemon_never_evicts_a_newer(lore, tmp_path):
    pid, older = lore.rpc("status")["pid"], Install(tmp_path / "older", "0.0.9")
    assert "already running" in lore.run([older.python, "-m", "lored"]).stderr
    assert run(lore, older, "start")["pid"] == pid


@pytest.mark.parametrize("version", ["10.0.0", __version__])
def test_after_an_upgrade_in_place_a_hook_is_answered_and_starts_the_successor(user, tmp_path, version):
    install = Install(tmp_path / "venv", __version__)
    status = run(user, install, "init", "--yes", "--no-service")["status"]
    user.remember("Staging listens on 5433")
    settings = snapshot(user)
    install.put(version)
    assert "5433" in user.run([*status["hook_command"], "claude"], stdin=START).stdout
    until(lambda: starts(user) == 2)
    assert "5433" in user.run([*status["hook_command"], "claude"], stdin=START).stdout
    assert run(user, install, "init")["changes"] == []
    assert (version_running(user), starts(user), snapshot(user)) == (version, 2, settings)


@pytest.mark.parametrize("missing", ["", "hook.py", "transport.py"])
def test_a_hook_is_silent_while_an_installer_has_taken_its_files_away(user, tmp_path, missing):
    install = Install(tmp_path / "venv", __version__)
    command = run(user, install, "start")["hook_command"]
    (install.packages / "lore_client" / missing).rename(tmp_path / "taken")
    done = user.run([*command, "claude"], stdin=START)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_broken_upgrade_evicts_nothing_and_is_not_tried_at_every_call(lore, tmp_path):
    pid, broken = lore.rpc("status")["pid"], Install(tmp_path / "broken", "10.0.0")
    attempts = tmp_path / "attempts"
    (broken.packages / "lored/serve/daemon.py").write_text(f"open({str(attempts)!r}, 'a').write('x'); import missing")
    assert [run(lore, broken, "start")["pid"] for _ in range(4)] == [pid] * 4
    assert attempts.read_text() == "x"


def test_a_client_that_names_no_version_is_served_by_an_outdated_daemon(lore):
    assert lore.post("status", "")[0] == lore.post("status", "", {"Lore-Version": "what?"})[0] == 200
    assert lore.post("remember", '{"text": "t"}', {"Lore-Version": "10.0"})[0] == transport.START_SUCCESSOR
    assert lore.rpc("list")["total"] == 0
