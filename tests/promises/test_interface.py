"""A program written against a release keeps working. No line is ever taken out of a snapshot."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

import lore_client
from tests.client.wiring import EVERY_HOST, init, load
from tests.promises.interface import broken, current, recorded
from tests.support.shim import Shim
from tests.support.user import until

INSTALLED = json.loads(Path(__file__).with_name("installed.json").read_text())
PLACES = {"PYTHON": sys.executable, "PACKAGES": str(Path(lore_client.__file__).parents[1])}


def test_all_that_was_promised_is_offered_and_all_that_is_offered_is_promised():
    promised, offered = recorded(), current()
    assert broken(promised, offered) == []
    assert sorted(offered - promised) == [], "run tests/run --docs"


@pytest.mark.parametrize(
    ("promised", "offered", "is_break"),
    [
        ("a --flag alone", "a --other alone", True),
        ("a.id gives string", "a.id gives null or string", True),
        ("a needs: text", "a needs: key text", True),
        ("a needs: text", "b needs: text", True),
        ("a needs: key text", "a needs: text", False),
    ],
)
def test_what_counts_as_a_break(promised, offered, is_break):
    assert broken({promised}, {offered}) == [promised] * is_break


def spelled_out(command, user):
    for name, place in (PLACES | {"LORE_HOME": str(user.home)}).items():
        command = command.replace(name, shlex.quote(place))
    return command


@pytest.mark.parametrize("command", INSTALLED["hooks"])
def test_each_hook_command_that_was_ever_installed_answers(lore, shop, command):
    lore.remember("Staging listens on 5433")

    def answer():
        """On a busy machine a hook may rightly give up."""
        payload = json.dumps({"hook_event_name": "SessionStart", "session_id": os.urandom(8).hex(), "cwd": str(shop)})
        done = lore.run(["sh", "-c", spelled_out(command, lore)], stdin=payload, cwd=shop)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    assert "5433" in until(answer)


@pytest.mark.parametrize("command", INSTALLED["servers"])
def test_each_server_command_that_was_ever_installed_serves(lore, command):
    with Shim(lore, command=["sh", "-c", f"exec {spelled_out(command, lore)}"]) as shim:
        shim.call("remember", text="Staging listens on 5433")
        assert "5433" in shim.call("recall", query="staging")


def test_what_init_installs_is_in_the_snapshot(user, shop):
    init(user, *EVERY_HOST)
    init(user, "--project", *EVERY_HOST, cwd=shop)
    hooks = {spelled_out(its, user) for its in INSTALLED["hooks"]}
    for folder in (user.folder, shop):
        for file in (".claude/settings.json", ".codex/hooks.json"):
            assert load(folder / file)["hooks"]["SessionStart"][0]["hooks"][0]["command"] in hooks
    server = load(user.folder / ".claude.json")["mcpServers"]["lore"]
    assert shlex.join([server["command"], *server["args"]]) in {spelled_out(its, user) for its in INSTALLED["servers"]}
