"""One daemon a home, reachable by its user alone, whatever has happened to its files."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from lore_client import launch
from tests.support import sandbox
from tests.support.secrets import GITHUB_TOKEN
from tests.support.user import BIN, is_gone, until

pytestmark = pytest.mark.real_processes


def test_twenty_hooks_at_once_start_one_daemon_and_never_signal_a_stranger(user, shop):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        (user.home / "run").mkdir(parents=True)
        for name in ("lock", "lored.pid"):
            (user.home / "run" / name).write_text(str(stranger.pid))
        payload = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": shop}
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(lambda _: user.hook_process(payload), range(20)))
        pid = user.start()
        until(lambda: [process.pid for process in user.daemons()] == [pid])
        assert (user.home / "logs" / "lored.log").read_text().count("is running as process") == 1
        user.stop()
        assert stranger.poll() is None
        stranger.kill()


def test_a_second_daemon_leaves_the_first_alone_even_with_the_lock_file_deleted(lore):
    pid = lore.rpc("status")["pid"]
    second = lore.run([BIN / "lored"])
    assert (second.returncode, "already running" in second.stderr) == (0, True)
    shutil.rmtree(lore.home / "run")
    assert lore.run([BIN / "lored"]).returncode == 0
    assert lore.start() == pid


def test_after_a_kill_the_next_client_clears_the_stale_socket(lore):
    lore.remember("Staging listens on 5433", key="port")
    lore.kill()
    assert lore.socket.exists()
    assert "5433" in lore.ctl("search", "staging").stdout


def test_a_deleted_socket_is_made_again_by_the_same_daemon(lore):
    pid = lore.rpc("status")["pid"]
    lore.socket.unlink()
    until(lambda: launch.is_listening(str(lore.home)))
    assert lore.rpc("status")["pid"] == pid


def test_the_daemon_leaves_when_its_home_is_deleted(lore):
    pid = lore.rpc("wait")["pid"]
    shutil.rmtree(lore.home)
    until(lambda: is_gone(pid))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_in_the_foreground_a_signal_stops_it_cleanly(user, number):
    with subprocess.Popen([BIN / "lored"], env=user.env, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            until(lambda: launch.is_listening(str(user.home)))
            user.remember("Staging listens on 5433")
            daemon.send_signal(number)
            assert daemon.wait(20) == 0
        finally:
            daemon.kill()
        assert "Traceback" not in daemon.stderr.read()
    assert not user.socket.exists()


def test_status_and_stop_do_not_start_it(user):
    assert user.json("status", code=1)["running"] is False
    assert user.json("stop") == {"pid": None, "stopped": False}
    assert not user.home.exists()
    pid = user.start()
    assert user.json("stop") == {"pid": pid, "stopped": True}
    until(lambda: is_gone(pid))


def test_only_its_user_can_reach_it_and_it_opens_no_port(user):
    user.home.mkdir(mode=0o755)
    pid = user.start()
    user.remember("Staging listens on 5433")
    user.rpc("wait")
    for path in (user.home, user.socket.parent, user.socket, *user.home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert psutil.Process(pid).net_connections("inet") == []


@pytest.mark.skipif(os.getuid() != 0, reason="becoming a second user takes root")
def test_a_second_user_cannot_connect(new_user):
    owner = new_user("x" * 100)  # Its socket is in /tmp, where nothing but its own folder guards it.
    owner.start()
    script = "import os, socket, sys; os.setuid(65534); socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    assert "PermissionError" in owner.run([sys.executable, "-c", script, owner.socket]).stderr


def test_a_socket_folder_that_others_can_write_to_is_never_used(new_user):
    user = new_user("x" * 100)
    user.socket.parent.mkdir()
    user.socket.parent.chmod(0o777)
    assert "only you own" in user.ctl("start", code=1).stderr
    assert "only you own" in user.run([BIN / "lored"]).stderr
    assert not user.socket.exists()


@pytest.mark.parametrize("name", ["d" * 90, "дом 家 " * 8, "it's a $HOME; 100% #1?"], ids=["long", "non-ascii", "odd"])
def test_any_home_has_one_socket_that_every_client_finds(new_user, name):
    user = new_user(name)
    user.ctl("write", "Staging listens on 5433")
    assert len(os.fsencode(user.socket)) <= 103
    assert user.rpc("status")["socket"] == str(user.socket)
    user.ctl("init", "--yes")
    command = json.loads((user.folder / ".claude/settings.json").read_text())["hooks"]["SessionStart"][0]["hooks"][0]
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"})
    assert "5433" in user.run(["sh", "-c", command["command"]], stdin=payload, env={"LORED_HOME": None}).stdout


def test_the_same_daemon_answers_whatever_the_environment_or_the_homes_spelling(new_user, tmp_path):
    user = new_user("d" * 90)
    temporary = {"XDG_RUNTIME_DIR": str(tmp_path), "TMPDIR": str(tmp_path)}
    for starting, calling in ((temporary, {}), ({}, temporary)):
        pid = user.json("start", env=starting)["pid"]
        assert user.json("status", env=calling)["pid"] == pid
        user.stop()
    (link := tmp_path / "link").symlink_to(user.home)
    assert user.start() == user.json("status", env={"LORED_HOME": f"{link}/"})["pid"]


def test_without_a_setting_the_home_is_the_users_data_folder(new_user, tmp_path):
    data = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    user = new_user("user", tmp_path / "user" / data / "lored")
    assert user.json("start", env={"LORED_HOME": None})["home"] == str(user.home)


@pytest.mark.skipif(not sandbox.AVAILABLE, reason="needs seccomp")
def test_a_sandbox_that_refuses_the_socket_is_named_and_no_daemon_is_started(lore):
    lore.kill()  # Its socket stays, so a client that took the refusal for absence would start another.
    done = lore.run([sys.executable, sandbox.__file__, BIN / "lorectl", "search", "staging"])
    assert (done.returncode, "MCP tools" in done.stderr) == (1, True)
    assert lore.daemons() == []


def test_a_home_that_cannot_be_made_is_explained(user):
    user.home.write_text("a file")
    assert "LORED_HOME" in user.ctl("list", code=1).stderr


def test_the_log_is_masked_and_rotated(user):
    script = f"""
import logging, pathlib
from lored.serve.logs import start_logging
from lored.system.home import Home
home = Home(pathlib.Path({str(user.home)!r})); home.create(); start_logging(home, to_terminal=False)
for number in range(90):
    logging.error("%s %s", number, "word " * 10_000, exc_info=ValueError({GITHUB_TOKEN!r}))
"""
    assert user.run([sys.executable, "-c", script]).stderr == ""
    logs = list((user.home / "logs").iterdir())
    assert len(logs) == 4
    assert all(path.stat().st_size <= 1_000_000 for path in logs)
    assert GITHUB_TOKEN.encode() not in user.written_bytes()
    assert user.json("logs", "-n", "1")["lines"] == ["ValueError: [masked:github-token]"]
