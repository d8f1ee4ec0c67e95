"""What a worker is given, and that none outlives its batch."""

import asyncio
import json
import os
import subprocess
import sys

import psutil
import pytest

from tests.support.provider import KEY
from tests.support.user import is_gone, until

pytestmark = pytest.mark.real_processes

ASKING = """
import asyncio, json, pathlib, sys
from lored.providers import Models, Prompt
from lored.system.config.settings import ProviderSettings
from lored.system.home import Home

async def main():
    models = Models(Home(pathlib.Path(sys.argv[1])))
    async for answer in models.ask(ProviderSettings(**json.loads(sys.argv[2])), [Prompt("a", "Repeat.", "a", {})]):
        print(answer.value, sorted({"any_llm", "openai", "pydantic", "opentelemetry"} & set(sys.modules)))

asyncio.run(main())
"""


@pytest.fixture
def stand_in(user):
    """Settings for a `claude` that is a shell script."""

    def make(script):
        (command := user.folder / "claude").write_text(f"#!/bin/sh\n{script}\n")
        command.chmod(0o700)
        return {"model": "claude", "command": str(command)}

    return make


@pytest.fixture
def stuck(stand_in):
    return stand_in('sleep 600 & echo $$ $! >> "$HOME/pids"; wait')


def noted(user):
    path = user.folder / "pids"
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def asking_process(asker, **settings):
    argv = [sys.executable, "-c", ASKING, asker.home.path, json.dumps(asker.provider.settings(**settings))]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)


def test_the_client_libraries_stay_out_of_the_daemon(asker):
    with asking_process(asker, traces_url=asker.provider.url) as process:
        assert process.stdout.read() == "{'echo': 'a'} []\n"


async def test_a_worker_gets_only_the_named_key_and_ends_when_cancelled(asker, provider, released):
    os.environ |= {"OPENAI_API_KEY": "inherited", "OPENAI_ORG_ID": "inherited", "NO_PROXY": "127.0.0.1"}
    provider.reply = lambda _: released.wait(60) and {}
    task = asyncio.create_task(asker.ask("a"))
    await asyncio.to_thread(until, lambda: provider.requests, 90)
    (worker,) = (
        child for child in psutil.Process().children() if "lored.providers.api_worker:Client" in child.cmdline()
    )
    assert "inherited" not in worker.environ().values()
    assert worker.environ()["NO_PROXY"] == "127.0.0.1"
    assert KEY not in str(worker.cmdline())
    task.cancel()
    await asyncio.wait([task])
    assert is_gone(worker.pid)


async def test_a_command_runs_in_an_empty_folder_with_lore_off(asker, user, stand_in):
    os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = "inherited"
    script = 'env > "$HOME/env"; ls -A > "$HOME/listing"; echo "Claude AI usage limit reached|4102444800"; exit 1'
    _, paused = await asker.ask("a", key_variable="", **stand_in(script))
    assert paused.retry_at == pytest.approx(4102444800, abs=10)
    variables = (user.folder / "env").read_text()
    assert "LORE_MODE=off" in variables
    assert "inherited" not in variables
    assert KEY not in variables
    assert (user.folder / "listing").read_text() == ""
    assert list((user.folder / "tmp").iterdir()) == []


async def test_a_command_that_cannot_run_pauses_with_its_words(asker, stand_in):
    _, paused = await asker.ask("a", "b", **stand_in("echo 'unknown option --safe-mode' >&2; exit 1"))
    assert "unknown option --safe-mode" in str(paused)
    assert asker.spent == (0, 0)


async def test_a_stuck_command_is_killed_with_its_children_at_the_deadline_or_when_cancelled(asker, user, stuck):
    _, paused = await asker.ask("a", timeout_seconds=2, **stuck)
    assert "too slow" in str(paused)
    before = len(noted(user))
    task = asyncio.create_task(asker.ask("a", "b", **stuck))
    await asyncio.to_thread(until, lambda: len(noted(user)) == before + 4)
    task.cancel()
    await asyncio.wait([task])
    until(lambda: all(map(is_gone, noted(user))))


def test_killing_the_daemon_ends_the_command_and_leaves_its_call_counted(asker, user, stuck):
    with asking_process(asker, **stuck) as process:
        pids = until(lambda: noted(user))
        process.kill()
    until(lambda: all(map(is_gone, pids)))
    assert asker.spent[0] == 1
    assert asker.spent[1] > 4096
