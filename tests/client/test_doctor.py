"""`doctor` names each fault with its remedy, and background failures do not go unseen."""

import json
import re
import shlex
import time

import pytest

from tests.client.wiring import EVERY_HOST, init, load, write
from tests.support.secrets import GITHUB_TOKEN
from tests.support.transcripts import append


def faults(user, *options, code=1, **keywords):
    checks = user.json("doctor", *options, code=code, **keywords)["checks"]
    assert all(check["remedy"] for check in checks if check["verdict"] != "ok")
    return [check for check in checks if check["verdict"] == "failure"]


def test_a_sound_set_up_passes_even_deeply_and_the_round_trip_leaves_no_trace(user, shop):
    init(user, "--host", "claude", "--host", "cursor", "--host", "opencode")
    init(user, "--host", "claude", "--project", cwd=shop)
    checks = user.json("doctor", "--deep", cwd=shop)["checks"]
    assert {check["verdict"] for check in checks} == {"ok"}
    subjects = {"daemon", "service", "config", "stores", "sync", "sessions", "scopes", "jobs", "backlog"}
    assert {check["subject"] for check in checks} == subjects | {"claude", "cursor", "opencode"}
    assert sum("gets its answer" in check["finding"] for check in checks) == 8
    assert (user.rpc("stats")["sessions"], user.segments()) == (0, [])


@pytest.mark.parametrize(
    ("file", "change", "finding"),
    [
        (".claude/settings.json", lambda text: text.replace("--home", "--moved"), "update Lore's hook"),
        (".claude/settings.json", lambda _: "{}", "add Lore's hook"),
        (".claude.json", lambda _: "{}", "add Lore's MCP server"),
        (".config/opencode/opencode.json", lambda _: "{}", "add Lore's MCP server"),
    ],
)
def test_the_remedy_for_broken_wiring_mends_it(user, file, change, finding):
    init(user, "--host", "claude", "--host", "opencode")
    write(user.folder / file, change((user.folder / file).read_text()))
    (fault,) = faults(user)
    assert finding in fault["finding"]
    user.ctl(*shlex.split(re.search("`lorectl (.*?)`", fault["remedy"])[1]), "--yes")
    assert faults(user, code=0) == []


def test_what_keeps_a_host_from_using_its_wiring_is_named(user):
    assert any("/hooks" in note for note in init(user, *EVERY_HOST)["notes"])
    settings = user.folder / ".claude/settings.json"
    write(settings, json.dumps(load(settings) | {"disableAllHooks": True, "permissions": {"deny": ["mcp__lore"]}}))
    write(user.folder / ".cursor/mcp.json", "{")
    found = " ".join(f"{fault['subject']}: {fault['finding']}" for fault in faults(user))
    assert all(
        text in found for text in ("all hooks off", "denies", "SessionEnd (untrusted)", "mcp.json cannot be edited")
    )


def test_only_the_round_trip_finds_a_command_that_does_not_work(user, shop):
    init(user, "--host", "claude", "--project", cwd=shop)
    for name in ("lore-hook", "lore-mcp"):
        write(user.folder / "bin" / name, "#!/bin/sh\necho No module named lore_client >&2; exit 1").chmod(0o755)
    broken = {"cwd": shop, "env": {"PATH": f"{user.folder / 'bin'}:{user.env['PATH']}"}}
    assert faults(user, code=0, **broken) == []
    assert ["No module named" in fault["finding"] for fault in faults(user, "--deep", **broken)] == [True, True]


# Where the socket's path is too long to be in the home, a daemon is started and fails, which a quick one may not.
@pytest.mark.real_processes
def test_a_host_that_is_not_wired_a_bad_config_and_a_daemon_that_cannot_start(new_user):
    user, homeless = new_user(), new_user("homeless")
    (user.folder / ".codex").mkdir()
    user.configure("mode = 3")
    assert {fault["subject"] for fault in faults(user)} == {"codex", "config"}
    homeless.home.write_text("a file")
    assert [fault["subject"] for fault in faults(homeless)] == ["daemon"]


def test_a_store_that_cannot_be_written_is_named(lore):
    write(lore.home / "stores/personal/journal", "a file")
    assert "stores" in {fault["subject"] for fault in faults(lore)}


def test_a_job_that_has_failed_for_a_day_is_shown_at_session_start_until_it_succeeds(lore, shop):
    def printed(host="claude", event="SessionStart"):
        payload = {"hook_event_name": event, "cwd": str(shop)}
        return json.loads(lore.post(f"hook/{host}", json.dumps(payload))[1])

    lore.record_sessions().remember("Staging listens on 5433", cwd=shop)
    lore.rpc("wait")
    broken = append(lore.folder / ".local/share/opencode/opencode.db", "not a database" * 100)
    (job,) = (job for job in lore.rpc("wait")["jobs"] if job["failing_since"])
    assert (job["last_success"] < job["failing_since"], "systemMessage" in printed()) == (True, False)
    assert "failing since" in lore.ctl("status").stdout

    lore.stop()
    jobs, yesterday = lore.home / "state/jobs.json", time.strftime("%FT%TZ", time.gmtime(time.time() - 90_000))
    jobs.write_text(jobs.read_text().replace(job["failing_since"], yesterday))
    assert str(broken) in faults(lore)[0]["finding"]
    assert "lorectl doctor" in printed()["systemMessage"]
    assert "5433" in printed()["hookSpecificOutput"]["additionalContext"]
    assert "lorectl doctor" in printed("cursor", "sessionStart")["additional_context"]
    broken.unlink()
    lore.rpc("wait")
    assert "systemMessage" not in printed()


def test_payloads_are_recorded_masked_only_while_the_switch_is_on_and_lore_is(lore, shop):
    log = lore.home / "logs/payloads.jsonl"
    fields = {"prompt": f"Use {GITHUB_TOKEN} <private>diagnosis</private>", "tool_input": {"password": "Tr0ub4dor&3x"}}
    lore.hook("UserPromptSubmit", shop, **fields)
    assert not log.exists()
    lore.configure('exclude = ["~/clients"]\ndebug.payloads = true')
    lore.hook("UserPromptSubmit", shop, **fields)
    lore.hook("SomethingNew", shop)
    lore.hook("UserPromptSubmit", lore.repository("clients/acme"), prompt="Confidential")
    cursor = {"cursor_version": "3", "workspace_roots": [str(lore.folder / "clients/acme")], "prompt": "Confidential"}
    lore.post("hook/claude", json.dumps(cursor))
    first, unknown = (json.loads(line)["payload"] for line in log.read_text().splitlines())
    assert (first["prompt"], unknown["hook_event_name"]) == ("Use [masked:github-token]", "SomethingNew")
    assert b"Tr0ub4dor" not in lore.written_bytes()
