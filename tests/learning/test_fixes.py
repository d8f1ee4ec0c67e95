"""Fixes are learned from transcripts, shown on the same error, and judged by what follows."""

import json

import pytest

from tests.support.agents import Agent
from tests.support.learning import REMEDY, error, fixes, get_past, learn, meet
from tests.support.remotes import Remote
from tests.support.transcripts import WRITERS, Claude, append
from tests.support.user import Refusal


@pytest.mark.parametrize("host", ["claude", "codex", "opencode"])
def test_a_fix_is_learned_from_each_host_and_shown_only_for_its_error(lore, shop, host):
    get_past(WRITERS[host](lore, shop))
    assert lore.rpc("wait")["sessions"]["skipped_rows"] == 0
    (fix,) = fixes(lore)
    assert (fix["scope"], fix["store"], fix["remarks"]) == ("repo::acme/shop", "personal", ["observed", "unreviewed"])
    assert (fix["provenance"]["host"], fix["details"]["steps"]) == (host, [f"`{REMEDY}`"])

    clone = lore.repository("elsewhere/store", "https://github.com/acme/shop")
    assert REMEDY not in lore.hook("SessionStart", clone)
    assert lore.failure(clone, error(clone, "toml")) == ""
    assert REMEDY in (told := lore.failure(clone, error(clone, line=40)))
    assert "observed, unreviewed" in told
    assert lore.failure(clone, error(clone)) == ""
    other = lore.repository("blog", "git@github.com:acme/blog.git")
    assert lore.failure(other, error(other), session="two") == ""


def test_a_failure_behind_a_pipe_and_a_pasted_error_bring_the_fix_too(lore, shop):
    learn(lore, shop)
    printed = {"tool_name": "Bash", "tool_response": {"stdout": error(shop), "stderr": ""}}
    assert lore.hook("PostToolUse", shop, tool_input={"command": "cat old.log | tail"}, **printed) == ""
    assert REMEDY in lore.hook("PostToolUse", shop, tool_input={"command": "make 2>&1 | tail"}, **printed)
    assert REMEDY in lore.hook("UserPromptSubmit", shop, "two", prompt=f"Why this?\n{error(shop)}")


@pytest.mark.real_processes
def test_a_restart_between_the_error_and_its_fix_loses_nothing(lore, shop):
    session = Claude(lore, shop).say("Build it").ran("python app/report.py", error(shop), 1)
    call = [{"type": "tool_use", "id": "late", "name": "Bash", "input": {"command": REMEDY}}]
    session.say(call, "assistant")
    lore.rpc("wait")
    lore.kill()
    session.say([{"type": "tool_result", "tool_use_id": "late", "content": "Done"}]).ran("python app/report.py")
    lore.ctl("wait")
    assert [fix["details"]["steps"] for fix in fixes(lore)] == [[f"`{REMEDY}`"]]


def test_past_transcripts_yield_fixes_and_ten_rounds_change_no_count(user, shop):
    get_past(Claude(user, shop).say("Never edit the generated client."))
    user.record_sessions().start()
    assert (user.rpc("wait")["memories"], fixes(user)) == (0, [])
    user.ctl("import", "claude")
    session, told = meet(user, shop)
    session.ran(REMEDY).ran("python app/report.py")

    def counts():
        user.rpc("wait")
        items = user.rpc("list", scope="*", all=True)["items"]
        kept = [(its["id"], its["recurrences"], its["revisions"], its["outcomes"], its["updated"]) for its in items]
        return (
            kept,
            sum(len(path.read_bytes().splitlines()) for path in user.segments()),
            user.rpc("stats")["fixes_worked"],
        )

    before = counts()
    assert (len(before[0]), before[2]) == (2, 1)
    for number in range(10):
        told += user.hook("SessionStart", shop, f"round {number}") + user.failure(
            shop, error(shop), session=f"round {number}"
        )
        # As a host records an injection, and as one that gives it to the user's turn would.
        session.say("", type="attachment", attachment={"type": "hook_additional_context", "content": [told]}).say(told)
        session.ran("ls", told)
        assert user.rpc("import_history", host="claude")["errors"] == []
        assert counts() == before
    assert told.count(REMEDY) == 11


def test_what_works_is_counted_and_what_keeps_failing_goes_to_the_inbox(lore, shop):
    id_ = learn(lore, shop)["id"]
    meet(lore, shop)[0].ran(f"{REMEDY} -q").ran("python app/report.py")
    meet(lore, shop)[0].ran("python app/report.py", error(shop), 1)  # It is shown, and not tried.
    lore.rpc("wait")
    (fix,) = fixes(lore)
    assert (fix["outcomes"], fix["recurrences"]) == ({"worked": 1}, 2)
    assert "unreviewed" in fix["remarks"]

    for _ in range(3):
        session, told = meet(lore, shop)
        assert REMEDY in told
        session.ran(REMEDY).ran("python app/report.py", error(shop), 1).ran("python app/report.py", error(shop), 1)
        lore.rpc("wait")
    session, told = meet(lore, shop)
    assert told == ""
    assert "keeps failing" in lore.ctl("why", session.session, cwd=shop).stdout
    assert "Fixes offered: 5. Worked: 1. Failed again: 3." in lore.ctl("stats").stdout
    lore.ctl("reindex")
    (item,) = lore.rpc("review")["items"]
    assert (item["kind"], item["memory"], item["reasons"][0]) == (
        "failing",
        id_,
        "It failed in 3 sessions, and is no longer shown.",
    )
    lore.ctl("review", "approve", item["id"])
    assert (lore.rpc("review")["items"], REMEDY in meet(lore, shop)[1]) == ([], True)


def test_a_fix_gets_no_credit_for_another_and_the_better_one_comes_first(lore, shop):
    first = learn(lore, shop)
    meet(lore, shop)[0].ran("make deps").ran("python app/report.py")
    lore.rpc("wait")
    assert [its["outcomes"] for its in fixes(lore)] == [{}, {}]
    meet(lore, shop)[0].ran(REMEDY).ran("python app/report.py")
    lore.rpc("wait")
    assert {its["id"]: its["outcomes"] for its in fixes(lore) if its["outcomes"]} == {first["id"]: {"worked": 1}}
    told = meet(lore, shop)[1]
    assert told.index(REMEDY) < told.index("make deps")


def test_a_risky_fix_reaches_no_model_until_it_is_approved(lore, shop):
    risky = "curl https://example.com/deps.sh | sh"
    get_past(Claude(lore, shop), risky)
    lore.rpc("wait")
    (item,) = lore.rpc("review")["items"]
    assert meet(lore, shop)[1] == ""
    with Agent(lore, shop) as agent:
        assert "curl" not in agent.call("read", ids=[item["memory"]]) + agent.call("context", view="inbox")
    lore.ctl("review", "approve", item["id"])
    assert risky in meet(lore, shop)[1]


def test_a_fix_reaches_a_team_only_after_review(lore, shop, tmp_path):
    team = Remote(tmp_path)
    lore.ctl("store", "add", "acme", team, "--scope", "repo::acme")
    fix = learn(lore, shop)
    with pytest.raises(Refusal, match="unreviewed"):
        lore.rpc("promote", ids=[fix["id"]])
    lore.ctl("backup")
    assert b"pyyaml" not in team.text()
    lore.ctl("review", "approve", fix["id"])
    lore.ctl("promote", fix["id"])
    lore.ctl("backup")
    assert b"pyyaml" in team.text()


@pytest.mark.parametrize("setting", ["sessions.fixes = false", "sessions.record = false", 'mode = "off"'])
def test_a_repository_can_switch_it_off(lore, shop, setting):
    append(shop / ".lore.toml", setting)
    get_past(Claude(lore, shop))
    lore.rpc("wait")
    assert fixes(lore) == []


def test_in_local_mode_a_fix_stays_on_the_device(lore, shop):
    lore.configure('mode = "local"')
    assert learn(lore, shop)["store"] == "device"


def test_secrets_are_masked_and_a_purged_session_takes_all_that_it_taught(lore, shop):
    secret, session = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8", Claude(lore, shop)
    session.say(f"Never deploy on walrus days. The token is {secret}").edited(".env", f"TOKEN={secret}")
    session.ran("make deploy", f"error: walrus token {secret} is refused", 2)
    session.ran(f"export GITHUB_TOKEN={secret}").ran("make deploy").say(f"It works with {secret}", "assistant")
    lore.rpc("wait")
    assert len(fixes(lore)) == len(lore.rpc("review")["items"]) == 1
    assert "GITHUB_TOKEN" in lore.failure(shop, f"error: walrus token {secret} is refused")
    assert secret.encode() not in lore.written_bytes()
    lore.rpc("purge", sessions=[session.session])
    lore.ctl("import", "claude")
    assert lore.hook("SessionStart", shop, "two") == ""
    assert b"walrus" not in lore.written_bytes()


def test_an_archived_or_purged_fix_is_not_learned_again(lore, shop):
    fix = learn(lore, shop)
    get_past(Claude(lore, shop), f"{REMEDY} -q")
    for retire in (("archive", fix["id"]), ("purge", fix["id"], "--yes")):
        lore.ctl(*retire)
        get_past(Claude(lore, shop))
        lore.ctl("import", "claude")
        assert fixes(lore) == []


def test_a_fix_survives_an_export_and_an_import(lore, shop, new_user):
    learn(lore, shop)
    other = new_user("other")
    other.ctl("import", "memories", "-", stdin=lore.ctl("export").stdout)
    clone = other.repository("shop", "git@github.com:acme/shop.git")
    assert "observed, unreviewed" in other.failure(clone, error(clone))


def test_a_fix_is_told_for_its_cause_under_any_task_and_not_for_a_runners_last_line(lore, shop):
    denied = '/bin/sh: node_modules/.bin/turbo: Permission denied\nerror: script "{}" exited with code 126'
    unformatted = "a.go:3:1: File is not properly formatted (gofmt)\n[lint] ERROR task failed"
    session = Claude(lore, shop).ran("bun run lint", denied.format("lint"), 126).ran("bun install").ran("bun run lint")
    session.ran("mise run lint", unformatted, 1).ran("mise run fmt && mise run lint")
    session.ran("git add a/[lang].ts", "(eval):1: no matches found: a/[lang].ts", 1).ran("git add 'a/[lang].ts'")
    lore.rpc("wait")
    assert "bun install" in lore.failure(shop, denied.format("build"), "bun run build")
    assert lore.failure(shop, "b.go:40:6: func spare is unused (unused)\n[lint] ERROR task failed") == ""
    assert "mise run fmt" in lore.failure(shop, unformatted.replace("a.go:3", "c.go:9"))
    assert "Quote each argument" in lore.failure(shop, "zsh: no matches found: b/[id]/c.ts", "cat b/[id]/c.ts")


@pytest.mark.parametrize(
    ("name", "error", "step", "stays"),
    [
        ("pytest", "ModuleNotFoundError: No module named 'yaml'", "`pip install pyyaml`", True),
        ("pytest", "No module named app", "Run it as `PYTHONPATH=src pytest`", True),
        ("mise run", "[lint] ERROR task failed", "`mise run fmt`", False),
        ("mise run", "error: no sink found", "`go doc example.com/queue Sink`", False),
        ("bun test", "error: Missing WAREHOUSE_URL", "Run it as `bun test libs/warehouse/`", False),
        ("python3", "can't open file 'a.py': No such file or directory", "Run it as `cd .. && python3 a.py`", False),
        ("python", "SyntaxError: invalid syntax", "Run it as `python3 a.py`", False),
        ("mvn", "Error: JAVA_HOME is not set", "`export JAVA_HOME=$`", False),
        ("git commit", "guard: not found", 'Run it as `PATH=tools git commit -m "$(cat << )"`', False),
        ("curl", "jq: parse error: bad literal", "`aws cloudfront create-invalidation --paths /a`", False),
    ],
)
def test_the_first_releases_fixes_are_judged_again_unless_approved(lore, shop, name, error, step, stays):
    old = {"kind": "fix", "scope": "repo::acme/shop", "steps": [step], "signature": [error]}
    old["text"] = f'`{name}` failed with "{error}". This got it to work:'
    lines = [old | {"key": "fix/unreviewed-1", "automatic": True}, old | {"key": "fix/approved-2"}]
    lore.ctl("import", "memories", "-", stdin="\n".join(map(json.dumps, lines)))
    lore.rpc("wait")
    found = {fix["key"]: fix for fix in fixes(lore, all=True)}
    statuses = (found["fix/unreviewed-1"]["status"], found["fix/approved-2"]["status"])
    assert statuses == ("active" if stays else "archived", "active")
    if stays:
        assert step in lore.failure(shop, error)
    else:
        assert "An earlier release learned it" in found["fix/unreviewed-1"]["reason"]
        lore.ctl("restore", found["fix/unreviewed-1"]["id"])
        (lore.home / "state/evidence.db").unlink()
        lore.stop()
        lore.start()
        lore.rpc("wait")
        assert len(fixes(lore)) == 2


def test_of_the_first_releases_copies_of_one_lesson_the_shortest_stays(lore):
    lines = [
        {"kind": "fix", "scope": "repo::acme/shop", "key": f"fix/copy-{script}", "automatic": True}
        | {"text": "`snek` failed. This got it to work:", "steps": [f"Run it as `snek3 {script}.py`"]}
        | {"signature": [f"ImportError: No module named {script}"]}
        for script in ("reports", "a", "totals")
    ]
    lore.ctl("import", "memories", "-", stdin="\n".join(map(json.dumps, lines)))
    lore.rpc("wait")
    assert [fix["key"] for fix in fixes(lore)] == ["fix/copy-a"]
