"""What one real host goes through reaches another's model, and a model is asked to save what it has learned."""

import contextlib
import json

import pytest

from tests.hosts.story import counts
from tests.support.hosts import Codex
from tests.support.model import ScriptedModel, Use, say, shell, use
from tests.support.remotes import Remote

pytestmark = pytest.mark.hosts

REPORT = "import json\nprint(json.load(open('config/local.json')))\n"
RUN, REMEDY = "python report.py", "cp config/sample.json config/local.json"
REQUEST = "<lore-request>"


def with_report(root):
    (root / "config").mkdir()
    (root / "config/sample.json").write_text("{}")
    (root / "report.py").write_text(REPORT)
    return root


def install_zorp(user):
    """Put two made-up programs on the user's PATH. `zorp` is too old for any script, and `zorp3` works."""
    bodies = {"zorp": "echo 'zorp: error: unsupported script version 3' >&2; exit 1", "zorp3": "echo Done."}
    for name, body in bodies.items():
        program = user.folder / "programs" / name
        program.write_text(f"#!/bin/sh\n{body}\n")
        program.chmod(0o755)


def test_two_claude_sessions_fall_into_a_trap_and_codex_in_another_repository_is_warned_first(claude, codex, user):
    install_zorp(user)
    for name, script in (("shop", "invoices.zp"), ("blog", "feeds.zp")):
        root = user.repository(name, f"git@github.com:acme/{name}.git")
        start, *_ = claude.session(root, "Run the script.", shell(f"zorp {script}"), shell(f"zorp3 {script}"))
        assert "zorp" not in start
        user.rpc("wait")

    other = user.repository("atlas", "git@github.com:globex/atlas.git")
    start, _ = codex.session(other, "Draw the map.", shell("zorp3 map.zp"))
    assert start.count("`zorp` fails on this machine; `zorp3` works") == 1
    assert [word for word in ("acme", "invoices", "feeds", "unsupported script") if word in start] == []

    user.rpc("wait")
    stats = user.json("stats", cwd=other)
    (trap,) = stats["friction"]
    assert trap["warning"]["before"] == {"sessions": 2, "failed_calls": 2}
    assert trap["warning"]["since"] == {"sessions": 1, "failed_calls": 0}
    assert stats["tokens"]["tools"] > stats["tokens"]["injected"] > 0


def test_a_correction_brings_a_request_to_save_it_with_no_extra_turn(claude, shop):
    (first,) = claude.session(shop, "Add a test for refunds.")
    correction = "No, we never mock the database in these tests."
    (second,) = claude.session(shop, correction, flags=["--resume", claude.session_id])
    assert counts(REQUEST, [first, second]) == [0, 1]
    assert "The user may be correcting you" in second


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_detour_brings_a_request_to_save_it_with_no_extra_turn(codex, wired, user, shop, name):
    install_zorp(user)
    attempts = ("zorp invoices.zp", "zorp --legacy invoices.zp", "zorp3 invoices.zp")
    requests = getattr(wired, name).session(shop, "Run the script.", *map(shell, attempts))
    assert counts(REQUEST, requests) == [0, 0, 0, 1]
    assert "has worked after 2 failed attempts" in requests[-1]


def test_claude_gets_past_an_error_and_codex_on_another_device_is_shown_how(claude, user, shop, new_user, tmp_path):
    claude.session(with_report(shop), "Print the report.", *map(shell, (RUN, "ls config", REMEDY, RUN)))
    user.rpc("wait")
    remote, desktop = Remote(tmp_path), new_user("desktop")
    user.ctl("backup", "--init", remote, "--yes")
    with contextlib.closing(ScriptedModel()) as model:
        codex = Codex(desktop, model)
        desktop.ctl("init", "--yes", "--no-service", "--host", "codex", "--from", remote)
        codex.trust_hooks()
        clone = with_report(desktop.repository("work/store", "https://github.com/acme/shop"))
        requests = codex.session(clone, "Print the report.", shell(RUN), shell(REMEDY), shell(RUN))
    assert [f"1. `{REMEDY}`" in request for request in requests] == [False, True, True, True]
    assert "observed, unreviewed" in requests[1]
    desktop.rpc("wait")
    for device in (desktop, user):
        device.ctl("backup")
    (fix,) = user.rpc("list", scope="*")["items"]
    assert (fix["outcomes"], desktop.rpc("stats")["fixes_worked"]) == ({"worked": 1}, 1)


@pytest.mark.parametrize(("teacher", "pupil"), [("codex", "opencode"), ("opencode", "claude"), ("claude", "codex")])
def test_each_host_teaches_and_learns_behind_a_pipe(codex, wired, user, shop, teacher, pupil):
    piped = shell(f"{RUN} 2>&1 | tail -3")
    getattr(wired, teacher).session(with_report(shop), "Print the report.", piped, shell(REMEDY), piped)
    assert user.rpc("wait")["sessions"]["skipped_rows"] == 0
    (shop / "config/local.json").unlink()
    assert [REMEDY in request for request in getattr(wired, pupil).session(shop, "Again.", piped)] == [False, True]


def test_work_that_stopped_in_claude_is_picked_up_by_codex_and_handed_back(claude, codex, user, shop):
    request, closing = "Add refunds. We use pnpm here.", "Refunds still lack their configuration."
    write = use("Write", file_path=str(shop / "refunds.py"), content=REPORT)
    claude.session(shop, request, write, shell("python refunds.py"), say(closing), flags=["--allowedTools", "Write"])
    user.rpc("wait")
    patch = "*** Begin Patch\n*** Update File: refunds.py\n@@\n-import json\n+import json, os\n*** End Patch\n"
    edit = Use("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")
    first, second = codex.session(shop, "Finish the refunds.", edit, say("Imported os."))
    for told in (
        f"Request: {request}",
        "Changed: refunds.py",
        "`python refunds.py` with",
        "FileNotFoundError",
        closing,
    ):
        assert first.count(told) == second.count(told) == 1
    # Claude Code has reported the end of its session.
    assert "Another session" not in second

    user.rpc("wait")
    (start,) = claude.session(shop, "Where were we?")
    assert ("stopped (codex" in start, "Changed: refunds.py" in start, "Imported os." in start) == (True, True, True)
    resume = ["--resume", claude.session_id]
    claude.session(shop, "Rename the parcel tracker.", say("Renamed it."), flags=resume)
    user.rpc("wait")
    claude.session(shop, "/compact", say("A summary."), flags=resume)
    assert "Request: Rename the parcel tracker." in claude.session(shop, "Go on.", flags=resume)[0]
    assert [its["text"] for its in user.rpc("review")["items"]] == ["We use pnpm here."]
