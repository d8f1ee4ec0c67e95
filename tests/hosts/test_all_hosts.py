"""Seven real hosts share one memory. A start takes seconds, so each session both learns and is told."""

import contextlib

import pytest

from tests.hosts.story import LINGER
from tests.support.copilot import Copilot
from tests.support.gemini import Gemini
from tests.support.hosts import Claude, Codex, Opencode
from tests.support.model import ScriptedModel, remember, shell
from tests.support.pi import Pi
from tests.support.qwen import Qwen

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

# For each host, the lesson that it saves, and a made-up program that is too old for any script.
PARTS = {
    Claude: ("Staging is on port 5433.", "zorp"),
    Codex: ("Invoices round to even.", "quux"),
    Opencode: ("Queues are named for birds.", "blix"),
    Copilot: ("Fixtures live in seeds.", "frob"),
    Pi: ("Releases go out on Monday.", "wump"),
    Gemini: ("Logs are kept a week.", "glorp"),
    Qwen: ("Prices are held in cents.", "snarf"),
}


@pytest.fixture
def hosts(user):
    with contextlib.ExitStack() as stack:
        hosts = [kind(user, stack.enter_context(contextlib.closing(ScriptedModel()))) for kind in PARTS]
        wired = user.json("init", "--yes", "--no-service")["hosts"]
        assert set(wired) >= {host.name for host in hosts}
        next(host for host in hosts if host.name == "codex").trust_hooks()
        yield hosts


def install_programs(user, name):
    """Put two programs on the user's PATH. The one named `name` fails, and the one with a 3 after it works."""
    failing = f"echo '{name}: error: unsupported script version 3' >&2; {LINGER}; exit 1"
    bodies = {name: failing, f"{name}3": "echo Done."}
    for program, body in bodies.items():
        path = user.folder / "programs" / program
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)


def falling_into_trap(program, script):
    return shell(f"{program} {script}"), shell(f"{program}3 {script}")


def test_each_hosts_lesson_reaches_all_others_and_a_trap_is_learned_from_each_hosts_transcript(hosts, user, shop):
    for host in hosts:
        lesson, program = PARTS[type(host)]
        install_programs(user, program)
        saving = remember(lesson, key=host.name)
        host.session(shop, "Run the script.", saving, *falling_into_trap(program, "invoices.zp"))
        assert user.read(f"repo::acme/shop::{host.name}")["provenance"]["host"] == host.name
    user.rpc("wait")

    warning = None
    for host in hosts:
        _, program = PARTS[type(host)]
        start, *_ = host.session(shop, "Run the other script.", *falling_into_trap(program, "feeds.zp"))
        assert [lesson for lesson, _ in PARTS.values() if start.count(lesson) != 1] == [], host.name
        assert f"`{program}` fails" not in start
        if warning:
            assert start.count(warning) == 1, host.name
        warning = f"`{program}` fails here; `{program}3` works"
        assert user.rpc("wait")["sessions"]["skipped_rows"] == 0
        # A briefing holds four traps at most, so make room for the newest.
        for fix in user.rpc("list", kind="fix", scope="*")["items"]:
            if fix["provenance"]["host"] != host.name and " fails here" in fix["text"]:
                user.ctl("archive", fix["id"])

    (start,) = hosts[0].session(shop, "Hello.")
    assert start.count(warning) == 1
    assert user.rpc("status")["problems"] == []
