"""A made-up user with a throwaway home, who runs the real commands in an environment built from scratch."""

import contextlib
import functools
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from lore_client import native
from lore_client.shims import shim_command

BIN = Path(sys.executable).parent

# A socket to each quick daemon, which skips as many tenths of a second as the bytes that it is sent add up to.
clocks = set()


def until(condition, seconds=20, pause=0.02):
    """Wait for a condition to hold, and return its value.

    Up to half of the time is skipped on the clocks of quick daemons. That counts as waited, so that a daemon cannot
    pass a test by a schedule that it would have been too early for.
    """
    deadline, to_skip = time.monotonic() + seconds, seconds / 2
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(pause)
        tenths = min(round(100 * pause), 25)
        if to_skip > 0 and _skip(tenths):
            deadline, to_skip = deadline - tenths / 10, to_skip - tenths / 10
    return value


def _skip(tenths):
    """Returns whether any clock has skipped."""
    skipped = 0
    for clock in list(clocks):
        with contextlib.suppress(OSError):  # The daemon has stopped.
            skipped += clock.send(bytes([tenths]), socket.MSG_DONTWAIT)
    return skipped > 0


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _daemons_of(*homes):
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if "lored" in (argv := process.info["cmdline"] or ()) and any(str(home) in argv for home in homes)
    ]


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
        until(functools.partial(is_gone, process.pid))


class Refusal(Exception):
    def __init__(self, status, error):
        super().__init__(f"{status} {error['code']}: {error['message']}")
        self.status, self.code, self.message = status, error["code"], error["message"]


class User:
    def __init__(self, folder, lore_home=None):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = Path(lore_home or self.folder / "lore")
        self.env = {
            "HOME": str(self.folder),
            "LORED_HOME": str(self.home),
            "PATH": f"{BIN}:{os.defpath}:/usr/local/bin",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "GIT_CONFIG_NOSYSTEM": "1",
            # `init` would otherwise fetch the model, and any of the packages for it that the tests' Python lacks.
            "HF_HUB_OFFLINE": "1",
            "PIP_NO_INDEX": "1",
            "UV_OFFLINE": "1",
        }

    def run(self, argv, *, cwd=None, env=None, stdin=b"", timeout=120):
        env = {name: value for name, value in (self.env | (env or {})).items() if value is not None}
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        argv = [str(argument) for argument in argv]
        done = self._execute(argv, cwd or self.folder, env, stdin, timeout)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def _execute(self, argv, cwd, env, stdin, timeout):
        return subprocess.run(argv, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout)

    def ctl(self, *arguments, code=0, **options):
        done = self.run([BIN / "lorectl", *arguments], **options)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.ctl(*arguments, "--json", **options).stdout)

    def git(self, *arguments, cwd):
        done = self.run(["git", "-c", "user.name=dev", "-c", "user.email=dev@example.com", *arguments], cwd=cwd)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def repository(self, path, remote=None):
        root = self.folder / path
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main", cwd=root)
        self.git("commit", "-q", "--allow-empty", "-m", "Start", cwd=root)
        if remote:
            self.git("remote", "add", "origin", remote, cwd=root)
        return root

    def configure(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(text)

    def record_sessions(self):
        """What `init` notes for the daemon, without the wiring."""
        folders = {"claude": ".claude", "codex": ".codex", "cursor": ".cursor", "opencode": ".local/share/opencode"}
        (self.home / "state").mkdir(mode=0o700, parents=True, exist_ok=True)
        noted = {host: {"folder": str(self.folder / folder), "everything": True} for host, folder in folders.items()}
        (self.home / "state/hosts.json").write_text(json.dumps(noted))
        return self

    # The daemon

    @property
    def socket(self):
        return Path(native.address(str(self.home)))

    def start(self):
        return self.json("start")["pid"]

    def stop(self):
        self.ctl("stop")

    def daemons(self, home=None):
        """The live processes that were started for this user's home, and so by this test."""
        return _daemons_of(home or self.home)

    def kill(self, home=None):
        _kill(self.daemons(home))

    def close(self):
        # A host has no LORED_HOME, so a repository's hooks start a daemon in the default one.
        for daemon in _daemons_of(self.home, self.folder / ".local/share/lored"):
            # A worker would end by itself, but might write once more while the folder is being deleted.
            with contextlib.suppress(psutil.NoSuchProcess):
                _kill([daemon, *daemon.children(recursive=True)])
        if self.socket.parent.name != "run" and self.socket.parent.is_dir():
            self.socket.unlink(missing_ok=True)
            self.socket.parent.rmdir()

    def post(self, route, body, headers=None, method="POST"):
        """One request by an ordinary HTTP client, which shares no code with ours."""
        with contextlib.closing(http.client.HTTPConnection("lored")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(60)
            connection.sock.connect(str(self.socket))
            connection.request(method, f"/v1/{route}", body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()

    def rpc(self, operation, /, *, caller="", idempotency_key=None, **fields):
        headers = {"Lore-Caller": caller} | ({"Idempotency-Key": idempotency_key} if idempotency_key else {})
        status, body = self.post(operation, json.dumps(fields, default=str), headers)
        if status != 200:
            raise Refusal(status, json.loads(body)["error"])
        return json.loads(body)

    def remember(self, text, **fields):
        return self.rpc("remember", text=text, **fields)

    def remember_all(self, requests):
        lines = [json.dumps(request, default=str) for request in requests]
        for start in range(0, len(lines), 500):
            assert self.rpc("import_memories", lines=lines[start : start + 500])["errors"] == []

    def found(self, query, **fields):
        return [hit["key"] for hit in self.rpc("recall", query=query, **fields)["hits"]]

    def read(self, address, **fields):
        return self.rpc("read", ids=[address], **fields)["items"][0]

    def segments(self, store="personal"):
        return sorted((self.home / "stores" / store / "journal").glob("*.jsonl"))

    def files(self):
        """The home's files with their contents. The daemon may delete a file or a folder meanwhile."""
        contents = {}
        for path in (Path(folder, name) for folder, _, names in os.walk(self.home) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if path.is_file():
                    contents[path] = path.read_bytes()
        return contents

    def written_bytes(self):
        """All that Lore has put on the disk."""
        return b"".join(self.files().values())

    # Hooks

    def hook_process(self, payload, **options):
        """The command that `init` installs."""
        stdin = payload if isinstance(payload, bytes) else json.dumps(payload, default=str)
        done = self.run([*shim_command("hook", str(self.home)), "claude"], stdin=stdin, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def hook(self, event, cwd, session="one", caller="", **fields):
        """What reaches the model. It goes by the socket, since on a busy machine the shim would rightly give up."""
        payload = {"hook_event_name": event, "cwd": str(cwd), "session_id": session, **fields}
        headers = {"Lore-Caller": caller, "Lore-Deadline": str(time.time() + 60)}
        status, body = self.post("hook/claude", json.dumps(payload), headers)
        assert status == 200
        if not body:
            return ""
        answer = json.loads(body)
        # That line is for the user.
        if answer.pop("systemMessage", None) and not answer:
            return ""
        if event == "Stop":
            assert answer == {"decision": "block", "reason": answer["reason"]}
            return answer["reason"]
        text = answer["hookSpecificOutput"]["additionalContext"]
        assert answer == {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
        return text

    def failure(self, cwd, error, command="make", **fields):
        tool = {"tool_name": "Bash", "tool_input": {"command": command}, "error": f"Exit code 1\n{error}"}
        return self.hook("PostToolUseFailure", cwd, **tool | fields)
