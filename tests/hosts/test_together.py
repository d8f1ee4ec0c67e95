"""Claude Code, Codex and opencode share one memory. Every assertion on a host is on what its model is sent."""

import pytest

from tests.hosts.story import ASKING, FAILING, FIX, LESSON, REMEDY, counts, fill_briefing, pin
from tests.support.agents import touch
from tests.support.model import call_lore, remember, say, shell
from tests.support.transcripts import append, said
from tests.support.user import BIN

pytestmark = pytest.mark.hosts

LESSONS = {
    "codex": LESSON,
    "claude": "The staging database listens on port 5433.",
    "opencode": "Invoices are rounded half to even.",
}


def test_a_lesson_saved_in_one_host_reaches_the_others_and_names_its_origin(claude, codex, opencode, user, shop):
    known = []
    for host in (codex, claude, opencode):
        by_shell = shell(f"LORED_HOME={user.home} lorectl write 'Typed in {host.name}' --key {host.name}-shell")
        start, *_ = host.session(shop, "Note this.", remember(LESSONS[host.name], key=host.name), by_shell)
        assert [lesson for lesson in LESSONS.values() if lesson in start] == known
        assert "lore-memory" in start
        known.append(LESSONS[host.name])

        saved, typed = (user.read(f"repo::acme/shop::{host.name}{way}")["provenance"] for way in ("", "-shell"))
        assert (saved["host"], saved["session"], saved["branch"]) == (host.name, host.session_id, "main")
        # opencode names no session to its commands.
        assert (typed["host"], typed.get("session")) == (host.name, None if host is opencode else host.session_id)

    (subfolder := shop / "web").mkdir()
    for host in (codex, claude):
        (start,) = host.session(subfolder, "Hello.")
        assert [start.count(lesson) for lesson in known] == [1, 1, 1]
    assert user.git("status", "--porcelain", cwd=shop) == ""
    assert user.rpc("status")["problems"] == []


@pytest.fixture
def shared(unwired, user, shop):
    """The repository has Lore's wiring, and the hosts trust it."""
    user.ctl("init", "--yes", "--no-service", "--project", cwd=shop)
    unwired.opencode.keep_offline(shop / ".opencode")
    unwired.claude.trust_project(shop)
    unwired.codex.trust_project(shop)
    user.remember(REMEDY, cwd=shop)
    fill_briefing(user)
    pin(user, LESSON, shop)
    return unwired


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_projects_wiring_works_alone_fires_once_beside_the_users_and_harms_no_teammate(shared, name, user, shop):
    host, with_lore = getattr(shared, name), {"LORED_HOME": str(user.home)}
    if name == "codex":
        host.trust_hooks(shop)
    requests = host.session(shop, "Hello.", FAILING, env={"PATH": user.env["PATH"].replace(f"{BIN}:", "")})
    traces = ("tangerine", FIX, "lore-hook", "lore-mcp", "ENOENT", "failed to connect", "mcp__lore")
    assert [trace for text in (*requests, host.printed) for trace in traces if trace in text] == []

    flags = ["--allowedTools", "mcp__lore"] if name == "claude" else []
    requests = host.session(shop, "Hello.", FAILING, remember("Alone", key="alone"), env=with_lore, flags=flags)
    assert (counts(LESSON, requests), counts(FIX, requests)) == ([1, 1, 1], [0, 1, 1])
    assert user.read("repo::acme/shop::alone")["provenance"]["session"] == host.session_id

    user.ctl("init", "--yes", "--no-service", "--host", name)
    if name == "codex":
        host.trust_hooks(shop)
    script = (FAILING, FAILING, FAILING, say("I give up."), say("Nothing to save."))
    if name == "opencode":
        with host.serving(shop, with_lore):
            requests = host.turn("Hello.", *script)
    else:
        requests = host.session(shop, "Hello.", *script, env=with_lore)
    assert (counts(LESSON, requests), counts(FIX, requests)) == ([1, 1, 1, 1, 1], [0, 1, 1, 1, 1])
    # The request says how many failures were counted.
    assert [ASKING in request for request in requests] == [False] * 4 + [True]


def test_a_remark_in_one_host_is_found_by_recall_in_another_and_injections_are_not(claude, codex, opencode, user, shop):
    user.configure("sessions.handoff = false")
    user.remember(LESSON, cwd=shop)
    remarks = {
        claude: "The walrus cluster is in Oslo",
        codex: "The heron queue is in Lima",
        opencode: "The ibex cache is in Pune",
    }
    for host, remark in remarks.items():
        host.session(shop, f"{remark} <private>salary</private>", FAILING, say(f"Noted by {host.name}."))
    user.rpc("wait")
    for asking, told in ((codex, claude), (opencode, codex), (claude, opencode)):
        query = remarks[told].split()[1]
        before, after = asking.session(shop, "Where is it?", call_lore("recall", query=query))
        assert (remarks[told] in before, remarks[told] in after, f"user in {told.name}" in after) == (False, True, True)
    claude.session(shop, "Off the record: the tapir.", env={"LORE_MODE": "off"})
    codex.session(shop, "Off the record: the tapir.", env={"LORE_MODE": "off"})
    opencode.session(shop, "Off the record: the tapir.", env={"LORE_MODE": "off"})

    status = user.rpc("wait")
    assert [status["sessions"][name] for name in ("sessions", "passages", "skipped_rows")] == [6, 12, 0]
    assert (status["problems"], said(user, "tangerine salary tapir")) == ([], [])
    assert user.json("doctor", "--deep")["ok"]


def test_the_line_about_a_failing_job_is_for_the_user_and_costs_the_model_no_briefing(claude, codex, user, shop):
    user.remember(LESSON, cwd=shop)
    append(user.folder / ".local/share/opencode/opencode.db", "not a database" * 100)
    (job,) = (job for job in user.rpc("wait")["jobs"] if job["failing_since"])
    user.stop()
    jobs = user.home / "state/jobs.json"
    jobs.write_text(jobs.read_text().replace(job["failing_since"], "2020-01-01T00:00:00Z"))
    user.ctl("wait")
    for host, flags in ((codex, []), (claude, ["--verbose"])):
        (request,) = host.session(shop, "Hello.", flags=flags)
        assert (LESSON in request, "over a day" in request) == (True, False)
    assert "over a day" in claude.printed + "".join(
        path.read_text() for path in user.folder.glob(".claude/projects/*/*.jsonl")
    )


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_session_whose_host_has_exited_is_not_said_to_be_at_work(request, name, user, shop):
    request.getfixturevalue(name).session(
        shop, "Start the parcel tracker.", shell("echo x > parcels.py"), say("Begun.")
    )
    user.rpc("wait")
    assert "Changed: parcels.py" in user.hook("UserPromptSubmit", shop, "next", prompt="Continue")
    assert touch(user, shop, "parcels.py", "next") == ""
