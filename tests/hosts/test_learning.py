"""What one real host goes through reaches another's model, with no call to `remember`."""

import contextlib
import json

import pytest

from tests.support.hosts import Codex
from tests.support.model import ScriptedModel, Use, say, shell, use
from tests.support.remotes import Remote

pytestmark = pytest.mark.hosts

REPORT = "import json\nprint(json.load(open('config/local.json')))\n"
RUN, REMEDY = "python report.py", "cp config/sample.json config/local.json"


def with_report(root):
    (root / "config").mkdir()
    (root / "config/sample.json").write_text("{}")
    (root / "report.py").write_text(REPORT)
    return root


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
    assert ["Another session (claude" in its for its in (first, second)] == [False, True]

    user.rpc("wait")
    (start,) = claude.session(shop, "Hello.")
    assert ("stopped (codex" in start, "Changed: refunds.py" in start, "Imported os." in start) == (True, True, True)
    resume = ["--resume", claude.session_id]
    claude.session(shop, "/compact", say("A summary."), flags=resume)
    assert "Imported os." in claude.session(shop, "Go on.", flags=resume)[0]
    assert [its["text"] for its in user.rpc("review")["items"]] == ["We use pnpm here."]
