"""The hook never hurts the agent."""

import contextlib
import json
import socket
import sqlite3
import subprocess
import threading

import psutil
import pytest

from lore_client import launch
from lore_client.shims import shim_command
from tests.support.user import BIN, until

pytestmark = pytest.mark.real_processes

PROMPT = {
    "hook_event_name": "UserPromptSubmit",
    "session_id": "s1",
    "transcript_path": "/t/s1.jsonl",
    "prompt": "Zebedee",
}
START = {"hook_event_name": "SessionStart", "session_id": "s1"}


@pytest.mark.parametrize(
    "arguments", [[], ["--nonsense"], ["claude", "--event", "Stop"], ["emacs"], ["--home"], ["a/b"]]
)
def test_wrong_arguments_never_block_a_prompt(user, arguments):
    done = user.run([BIN / "lore-hook", *arguments], stdin=json.dumps(PROMPT))
    assert (done.returncode, done.stdout) == (0, "")


def test_with_the_package_gone_the_installed_command_is_silent(user):
    argv = shim_command("hook", str(user.home))
    argv[5] = str(user.folder / "uninstalled")
    done = user.run([*argv, "claude"], stdin=json.dumps(PROMPT))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("event", ["UserPromptSubmit", "Stop"])
def test_with_the_daemon_down_it_leaves_a_pointer_and_starts_it(user, event):
    payload = PROMPT | {"hook_event_name": event, "last_assistant_message": "Zebedee"}
    # On a very busy machine the deadline can come first.
    until(lambda: user.hook_process(payload) == "" and user.daemons())
    until(lambda: launch.is_listening(str(user.home)) and not any(user.home.glob("run/spool/*.json")))
    user.stop()
    with contextlib.closing(sqlite3.connect(user.home / "state/sessions.db")) as db:
        assert db.execute("SELECT host, id, transcript FROM sessions").fetchall() == [("claude", "s1", "/t/s1.jsonl")]
    assert b"Zebedee" not in user.written_bytes()


def test_the_pointer_holds_no_content(user):
    (user.home / "run/lock").mkdir(parents=True)  # No daemon can start, so the pointer stays.
    (pointer,) = until(
        lambda: (
            user.hook_process(PROMPT, env={"LORE_TOKEN": "zebedee"}) == "" and list(user.home.glob("run/spool/*.json"))
        )
    )
    assert json.loads(pointer.read_text()).keys() == {"host", "caller", "fields", "time", "session", "transcript"}
    assert b"zebedee" not in pointer.read_bytes().lower()


def test_session_start_waits_for_a_cold_daemon(lore):
    """The benchmark times this. On a busy machine a start takes longer than the hook waits, so the deadline moves."""
    lore.remember("Staging listens on 5433")
    lore.kill()
    argv = shim_command("hook", str(lore.home))
    argv[4] = argv[4].replace("main()", "main.__globals__.update(_SESSION_START_SECONDS=60);main()")
    done = lore.run([*argv, "claude"], stdin=json.dumps(START))
    assert "5433" in done.stdout


@contextlib.contextmanager
def impostor(user, reply):
    """Something on the daemon's socket that sends `reply`, if any, and then keeps the connection open."""
    launch.make_folder(str(user.home), "run")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(user.socket))
        server.listen()
        held = []

        def answer():
            with contextlib.suppress(OSError):
                held.append(server.accept()[0])
                held[0].sendall(reply)

        threading.Thread(target=answer, daemon=True).start()
        yield
        for connection in held:
            connection.close()


@pytest.mark.parametrize(
    "reply",
    [b"", b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"half', b"HTTP/1.1 500 No\r\nContent-Length: 2\r\n\r\n{}"],
)
def test_a_daemon_that_never_answers_or_answers_badly_gets_silence(user, reply):
    with impostor(user, reply):
        assert user.hook_process(PROMPT) == ""
    assert user.daemons() == []


def test_a_frozen_daemon_holds_up_neither_a_prompt_nor_a_session(lore):
    lore.remember("Staging listens on 5433")
    psutil.Process(lore.rpc("status")["pid"]).suspend()
    assert lore.hook_process(PROMPT | {"prompt": "x" * 5_000_000}) == lore.hook_process(START) == ""


def test_it_gives_up_on_a_host_that_never_closes_stdin(user):
    with subprocess.Popen([BIN / "lore-hook", "claude"], stdin=subprocess.PIPE, env=user.env) as hook:
        assert hook.wait(30) == 0


def test_mode_off_starts_and_records_nothing(user):
    assert user.hook_process(START, env={"LORE_MODE": "off"}) == ""
    assert not user.home.exists()


def test_the_shims_forward_the_callers_variables(lore):
    lore.remember("In my own namespace")
    lore.remember("In the work namespace", namespace="work")
    briefing = lore.hook_process(START, env={"LORE_NS": "work", "LORE_LABELS": "a&b=c\r\nX: é"})
    assert ("work namespace" in briefing, "my own" in briefing) == (True, False)


@pytest.mark.parametrize(
    ("shim", "stdin"), [("hook", json.dumps(START)), ("mcp", '{"id": 1, "method": "tools/list"}\n')]
)
def test_a_shim_imports_nothing_but_itself_and_the_socket_module(lore, shim, stdin):
    def imported(python, *arguments):
        done = lore.run([python, "-X", "importtime", *arguments], stdin=stdin)
        return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

    python, *arguments = shim_command(shim, str(lore.home))
    extra = imported(python, *arguments, *(["claude"] if shim == "hook" else [])) - imported(
        python, "-I", "-S", "-c", ""
    )
    ours = (shim, "transport", "native_unix")
    assert extra - {"time"} == {"_socket", "lore_client", *(f"lore_client.{name}" for name in ours)}
