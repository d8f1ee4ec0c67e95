"""Lore on a Windows Python, with its real named pipe. Only under Wine, whose registry is a throwaway one."""

import json
import os
import subprocess
import sys
import threading
import time
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from lore_client import launch, native, transport

pytestmark = pytest.mark.skipif(sys.platform != "win32" or "WINEPREFIX" not in os.environ, reason="tests/run --wine")

START = json.dumps({"hook_event_name": "SessionStart"})


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


class User:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "lore"
        venv.create(folder / "venv", system_site_packages=True)
        self.env = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATH", "TEMP")}
        self.env |= {"USERPROFILE": str(folder), "LORED_HOME": str(self.home)}

    def run(self, command, stdin=""):
        options = {"env": self.env, "cwd": self.folder, "capture_output": True, "encoding": "utf-8", "timeout": 120}
        return subprocess.run(command, shell=isinstance(command, str), input=stdin, **options)

    def ctl(self, *arguments, code=0):
        lorectl = [self.folder / "venv/Scripts/python.exe", "-c", "from lore_client.cli.main import main; main()"]
        done = self.run([*lorectl, *arguments, "--json"])
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    def rpc(self, operation, **fields):
        return json.loads(transport.post(str(self.home), operation, json.dumps(fields).encode(), {}, 60)[1])


@pytest.fixture
def user(tmp_path):
    made = User(tmp_path / "Zoë O'Neil")
    yield made
    made.ctl("stop")


def test_the_installed_commands_work_from_a_profile_with_a_space(user):
    status = user.ctl("init", "--yes", "--no-service", "--host", "claude", "--host", "opencode")["status"]
    assert status["socket"].startswith(r"\\.\pipe\lored-")
    user.ctl("write", "Staging listens on 5433 — 数据库\nsecond line", "--key", "CON:a")
    command = json.loads((user.folder / ".claude/settings.json").read_bytes())["hooks"]["Stop"][0]["hooks"][0][
        "command"
    ]
    user.ctl("stop")
    assert until(lambda: "5433 — 数据库" in user.run(command, START).stdout)
    assert {check["verdict"] for check in user.ctl("doctor", "--deep")["checks"]} == {"ok"}
    (segment,) = user.home.glob("stores/personal/journal/*")
    assert b"\r" not in segment.read_bytes()
    user.ctl("uninstall", "--yes")
    assert (user.ctl("status", code=1)["running"], (user.folder / ".claude").exists()) == (False, False)


def test_many_and_large_calls_share_one_daemon_and_survive_a_kill_and_a_reindex(user):
    with ThreadPoolExecutor(12) as pool:
        (pid,) = {status["pid"] for status in pool.map(lambda _: user.ctl("start"), range(4))}
        text = "word " * 12_000
        ids = [reply["id"] for reply in pool.map(lambda n: user.rpc("remember", text=text, key=f"k{n}"), range(24))]
    os.kill(pid, 9)
    assert user.ctl("reindex")["problems"] == []
    assert [item["text"] for item in user.rpc("read", ids=ids)["items"]] == [text.strip()] * 24


def test_a_session_and_a_memory_file_are_followed(user):
    (shop := user.folder / "shop").mkdir()
    user.ctl("init", "--yes", "--no-service")
    project = user.folder / ".claude/projects" / "".join(c if c.isascii() and c.isalnum() else "-" for c in str(shop))
    (project / "memory").mkdir(parents=True)
    (project / "memory/habit.md").write_text("Walruses prefer tabs")
    for word in ("walruses", "otters"):
        row = {"type": "user", "message": {"content": f"A remark on {word}"}, "cwd": str(shop), "sessionId": "a:b"}
        with (project / "one.jsonl").open("a") as file:
            print(json.dumps(row), file=file)
        until(lambda word=word: user.rpc("recall", query=word, cwd=str(shop), kind="passage")["hits"])
    assert user.ctl("reindex")["problems"] == []
    found = [hit["snippet"] for hit in user.rpc("recall", query="walruses", cwd=str(shop))["hits"]]
    # The last is found as the neighbouring turn.
    assert found == ["Walruses prefer tabs", "A remark on walruses", "A remark on otters"]


def test_neither_side_of_the_pipe_talks_to_one_without_the_secret(user):
    import _winapi

    user.ctl("start")
    stranger = native.Connection(native.address(str(user.home)), 20)
    stranger.sendall(b"POST /v1/status HTTP/1.1\r\nHost: lored\r\nContent-Length: 0\r\n\r\n")
    assert stranger.recv(100) == b""
    stranger.close()
    user.ctl("stop")

    squatter = _winapi.CreateNamedPipe(native.address(str(user.home)), _winapi.PIPE_ACCESS_DUPLEX, 0, 1, 999, 999, 0, 0)

    def pretend():
        _winapi.ConnectNamedPipe(squatter)
        _winapi.WriteFile(squatter, b"?" * 64)

    threading.Thread(target=pretend, daemon=True).start()
    assert "does not know the secret" in user.ctl("write", "For my daemon alone", code=1)["error"]["message"]
    assert _winapi.ReadFile(squatter, 999)[0][:7] == b"LORE 1\n"
    _winapi.CloseHandle(squatter)


def test_the_start_up_entry_starts_the_daemon(user):
    import winreg

    assert user.ctl("service", "install")["enabled"]
    with winreg.OpenKey(winreg.HKEY_CURRENT_USER, r"Software\Microsoft\Windows\CurrentVersion\Run") as key:
        command, _ = winreg.QueryValueEx(key, "lored")
        user.ctl("stop")
        with subprocess.Popen(command, env=user.env) as daemon:
            until(lambda: launch.is_listening(str(user.home)))
            assert ("pythonw.exe" in command, user.ctl("status")["problems"]) == (True, [])
            user.ctl("stop")
            assert daemon.wait(30) == 0
        user.ctl("service", "uninstall")
        with pytest.raises(FileNotFoundError):
            winreg.QueryValueEx(key, "lored")
