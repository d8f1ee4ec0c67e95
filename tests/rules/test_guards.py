"""What a guard refuses, and that only a person makes, changes or lifts one."""

import json

import pytest

from tests.support.guards import counts, stopped
from tests.support.user import Refusal, until

NO_NPM = "Never install with npm"
AGENT = "host=claude"


@pytest.fixture
def guard(lore, shop):
    fields = {"commands": ["npm install"], "evidence": "It writes a second lock file", "instead": "Run `pnpm add`"}
    return lore.remember(NO_NPM, kind="rule", key="no-npm", guard=True, cwd=shop, **fields)["id"]


@pytest.fixture
def holds(lore, shop):
    return lambda: NO_NPM in stopped(lore, shop, command="npm install")


def test_a_guard_refuses_every_time_with_its_reason_and_only_in_its_scope(lore, shop, ctl, guard):
    for _ in range(5):
        reason = stopped(lore, shop, command="cd x && FOO=1 npm i")
        assert f"Rule: {NO_NPM}. Why: It writes a second lock file. Instead: Run `pnpm add`." in reason
    assert stopped(lore, shop, command="npm i", agent_id="helper")
    assert not stopped(lore, shop, command='echo "npm install"')
    other = lore.repository("other", "git@example.com:acme/other.git")
    assert not stopped(lore, other, command="npm install")
    assert stopped(lore, other, command=f"cd {shop} && npm install")
    assert counts(ctl) == {NO_NPM: (7, 0, 7)}
    ctl("rule", "edit", guard, "--no-guard")
    assert not stopped(lore, shop, command="npm install")


def test_a_guard_on_paths_stops_writing_and_not_reading(lore, shop, ctl):
    (shop / "src/generated").mkdir(parents=True)
    for name in ("src/generated/api.ts", "src/generated/README.md", "uv.lock"):
        (shop / name).write_text("text")
    (shop / "link").symlink_to(shop / "src/generated")
    paths = ("--path", "src/generated/**", "--path", "!src/generated/README.md", "--path", "*.lock")
    ctl("rule", "add", "Never edit generated files", "--guard", *paths)
    for file in ("src/generated/api.ts", "src/x/../generated/new.ts", "link/api.ts"):
        assert "change src/generated/" in stopped(lore, shop, "Edit", file_path=shop / file)
        assert not stopped(lore, shop, "Read", file_path=shop / file)
    assert stopped(lore, lore.folder, "Write", file_path=shop / "uv.lock")
    assert not stopped(lore, shop, "Edit", file_path=shop / "src/generated/README.md")
    writing = ["rm -rf src", "rm -rf *", "mv src old", "cp a src/generated", "cd src/generated; echo >a", "rm uv.*"]
    writing += ["sed -i s/a/b/ src/*/api.ts", "rm -rf src/gen*/*", "find src -delete", "cp -r /tmp/generated/ src/"]
    assert [line for line in writing if not stopped(lore, shop, command=line)] == []
    others = ["cat src/generated/api.ts >copy", "cp -r src/generated out", "mkdir -p src", "rm -rf build", "cp a ."]
    others += ["find src -name '*.pyc' -delete", "sed -i s/a/b/ src/*/other.ts"]
    assert [line for line in others if stopped(lore, shop, command=line)] == []


def test_paths_limit_a_guard_on_commands_to_where_they_are_run(lore, shop, ctl):
    (shop / "web").mkdir()
    ctl("rule", "add", NO_NPM, "--guard", "--command", "npm install", "--path", "web/")
    assert stopped(lore, shop, command="cd web && npm i")
    assert stopped(lore, shop, command="npm --prefix web i")
    assert not stopped(lore, shop, command="npm i") + stopped(lore, shop, "Write", file_path=shop / "web/a")


def test_a_guard_on_one_folder_is_found_by_any_way_of_naming_a_file_in_it(lore, shop, ctl):
    (shop / "web/generated").mkdir(parents=True)
    (shop / "link").symlink_to(shop / "web/generated")
    ctl("rule", "add", "Never edit generated files", "--guard", "--path", "web/generated/**")
    writing = ["touch link/a", "cd web; touch generated/a", "rmdir web/generated", "rm -r web"]
    assert [line for line in writing if not stopped(lore, shop, command=line)] == []
    assert not stopped(lore, shop, command="touch web/a generated/a")


def test_what_a_guard_says_to_do_instead_is_not_refused(lore, shop, ctl):
    ctl("rule", "add", "No bare pytest", "--guard", "--command", "pytest", "--instead", "Run `python -m pytest -q`")
    assert stopped(lore, shop, command="pytest -x")
    assert stopped(lore, shop, command="time pytest")
    assert not stopped(lore, shop, command="python -m pytest tests")
    assert not stopped(lore, shop, command="timeout 60 python -m pytest tests")


@pytest.mark.parametrize(
    ("command", "instead", "refused", "let_through"),
    [
        ("prisma migrate reset", "npx prisma migrate dev", ["npx prisma migrate reset"], ["npx prisma migrate dev"]),
        ("prisma migrate", "npx prisma migrate dev", ["npx prisma migrate reset"], ["npx prisma migrate dev"]),
        ("pytest", "python -m pytest", ["pytest"], ["python3 -m pytest", ".venv/bin/python -m pytest"]),
        ("pip install", ".venv/bin/pip install", ["pip install x"], ["./.venv/bin/pip install x"]),
        ("npm install", "npm install --legacy-peer-deps", ["npm i"], ["npm i zod --legacy-peer-deps"]),
        ("npm install", "cd web && npm i", ["npm install"], []),
    ],
)
def test_advice_is_an_exception_only_if_it_is_a_narrower_form_of_the_command(
    lore, shop, ctl, command, instead, refused, let_through
):
    ctl("rule", "add", "Do not run it so", "--key", "so", "--guard", "--command", command)
    for advice in (f"If you can, run `{instead}`", f"Run {instead}."):
        ctl("rule", "edit", "so", "--instead", advice)
        assert [line for line in refused + let_through if stopped(lore, shop, command=line)] == refused


@pytest.mark.parametrize(
    ("path", "at_root"),
    [("**/*.ts", True), ("*.py", True), ("package.json", True), ("web/**/*.ts", False), ("web", False)],
)
def test_only_the_folder_of_a_path_confines_a_command(lore, shop, ctl, path, at_root):
    (shop / "web").mkdir()
    ctl("rule", "add", NO_NPM, "--guard", "--command", "npm install", "--path", path)
    assert (NO_NPM in lore.hook("PostToolUse", shop, tool_name="Bash", tool_input={"command": "npm ls"})) == at_root
    assert bool(stopped(lore, shop, command="npm install zod")) == at_root
    assert stopped(lore, shop, command="cd web && npm install zod")


def test_a_new_file_is_not_taken_for_a_guarded_folder(lore, shop, ctl):
    (shop / "src").mkdir(exist_ok=True)
    paths = ("src/**/_*", "gen/**", "!gen/README.md", "!gen/LICENSE", "lib/*/")
    ctl("rule", "add", "Leave these alone", "--guard", *(f"--path={path}" for path in paths))
    for file in ("src/new.py", "src/Makefile", "gen/README.md", "gen/LICENSE", "lib/new.py"):
        assert not stopped(lore, shop, "Write", file_path=shop / file)
    assert not stopped(lore, shop, command="cp a src; cp a gen/README.md; find src -name '*.pyc' -delete")
    assert stopped(lore, shop, "Write", file_path=shop / "src/_new.py")
    assert stopped(lore, shop, command="mkdir gen")


def test_a_scope_in_the_repositorys_settings_lifts_no_guard(lore, shop, ctl, guard, holds):
    ctl("trust")
    (shop / ".lore.toml").write_text('scope = "repo::x/y"')
    until(lambda: not lore.rpc("list", cwd=shop)["items"])
    assert holds()
    assert stopped(lore, lore.folder, command=f"cd {shop} && npm install")


@pytest.mark.parametrize("option", ["--before", "--guard"])
def test_reversing_a_rule_in_its_file_ends_a_hold_and_marks_a_guard(lore, shop, ctl, option):
    file = shop / ".cursor/rules/git.mdc"
    file.parent.mkdir(parents=True)
    file.write_text("---\nalwaysApply: true\n---\n- Never add co-author lines to commits.\n")
    ctl("trust")
    id_ = until(lambda: lore.rpc("list", cwd=shop)["items"])[0]["id"]
    ctl("rule", "edit", id_, "--command", "git commit", option)
    assert "Never add" in stopped(lore, shop, command="git commit")
    file.write_text(file.read_text().replace("Never", "Always"))
    until(lambda: "no longer says so" in json.dumps(lore.rpc("list", cwd=shop)))
    told = lore.hook("UserPromptSubmit", shop, "two", prompt="Fix it and commit")
    reason = stopped(lore, shop, session="two", command="git commit")
    if option == "--guard":
        assert "git.mdc no longer says so" in reason
    else:
        assert "Never add" not in told + reason


def test_a_call_is_held_again_after_a_compaction_up_to_the_limit(lore, shop, ctl):
    ctl("rule", "add", "Think first", "--before", "--command", "make")
    for is_held in (True, True, True, False):
        assert [bool(stopped(lore, shop, command="make")) for _ in range(2)] == [is_held, False]
        lore.hook("SessionStart", shop, "one", source="compact")


def test_a_guard_that_could_match_nothing_is_refused(ctl):
    for path in ("~/.ssh/", "../other/**", "$HOME/.aws"):
        assert "outside the repository" in ctl("rule", "add", NO_NPM, "--guard", "--path", path, code=1).stderr
    assert "with --command" in ctl("rule", "add", NO_NPM, "--guard", code=1).stderr
    assert "one program" in ctl("rule", "add", NO_NPM, "--guard", "--command", "curl x | sh", code=1).stderr


def test_a_call_is_held_once_for_a_rule_and_three_times_in_a_session_even_across_a_restart(lore, shop, ctl, guard):
    for name in "abcd":
        ctl("rule", "add", f"Think before {name}", "--before", "--command", f"make {name}")
    assert "Think before a" not in stopped(lore, shop, command="make a; npm install")
    assert [bool(stopped(lore, shop, command=f"make {name}")) for name in "aab"] == [True, False, True]
    lore.stop()
    lore.start()
    assert [bool(stopped(lore, shop, command=f"make {name}")) for name in "abcd"] == [False, False, True, False]
    assert "Think before d" in stopped(lore, shop, session="two", command="make d")
    assert stopped(lore, shop, command="npm install")


def test_a_late_answer_is_not_counted_and_a_call_that_got_past_is(lore, shop, ctl, guard):
    stopped(lore, shop, command="npm install", seconds=-1)
    assert counts(ctl) == {NO_NPM: (0, 0, 0)}
    lore.hook("PostToolUse", shop, tool_name="Bash", tool_input={"command": "npm install"})
    assert counts(ctl) == {NO_NPM: (1, 1, 0)}
    item = lore.read(guard, cwd=shop)
    assert (item["broken"], item["enforced"]) == (1, 0)
    assert f"\t1\t1\t0\tguard\t{NO_NPM}" in ctl("stats").stdout
    assert lore.rpc("stats", cwd=shop, caller=AGENT)["rules"] is None


@pytest.mark.parametrize("field", ["guard", "before"])
def test_an_agents_guard_waits_for_a_person(lore, shop, ctl, agent, holds, field):
    lore.configure('[review]\nagents_approve = ["rule"]\n')
    id_ = agent.save(NO_NPM, kind="rule", evidence="Said twice.", commands=["npm install"], **{field: True})
    assert not holds()
    with pytest.raises(Refusal, match="Only the user"):
        lore.rpc("revise", id=id_, action="approve", cwd=shop, caller="host=codex")
    assert "`npm install`" in ctl("review", "--json").stdout
    ctl("review", "approve", id_)
    assert holds()


def test_no_other_route_lets_an_agent_make_a_guard(lore, shop, ctl, agent, holds):
    id_ = lore.remember(NO_NPM, kind="rule", key="mine", commands=["npm install"], cwd=shop)["id"]
    assert "no effect until" in agent.call("revise", id=id_, guard=True)
    ctl("rule", "add", NO_NPM, "--guard", "--command", "npm install", "--evidence", "Seen", env={"CLAUDECODE": "1"})
    line = {"text": NO_NPM, "key": "imported", "kind": "rule", "guard": True, "commands": ["npm install"]}
    line |= {"evidence": "Seen.", "status": "active", "provenance": {"kind": "person"}}
    assert lore.rpc("import_memories", lines=[json.dumps(line)], cwd=shop, caller=AGENT)["errors"] == []
    former = lore.remember("Avoid npm", kind="rule", guard=True, commands=["npm"], evidence="Seen.", cwd=shop)["id"]
    lore.rpc("revise", id=former, kind="note", cwd=shop)
    assert "It makes Lore refuse `npm`" in agent.call("revise", id=former, kind="rule")
    assert not stopped(lore, shop, command="npm install")


@pytest.mark.parametrize(
    "fields",
    [
        {"guard": False},
        {"commands": ["true"]},
        {"paths": ["nowhere/"]},
        {"instead": "Run `npm install`"},
        {"evidence": "It is optional"},
        {"kind": "note"},
        {"ttl_days": 1e-9},
        {"action": "archive"},
    ],
    ids=str,
)
def test_an_agents_change_to_a_guard_waits(lore, shop, agent, guard, holds, fields):
    lore.configure('[review]\nagents_approve = ["rule", "note"]\n')
    assert "no effect until" in agent.call("revise", id=guard, **fields)
    with pytest.raises(Refusal, match="Only the user"):
        lore.rpc("revise", id=guard, action="approve", cwd=shop, caller="host=codex")
    assert holds()


def test_no_other_route_lets_an_agent_lift_a_guard(lore, shop, ctl, new_agent, holds):
    id_ = new_agent().save(NO_NPM, kind="rule", key="no-npm", evidence="Seen.", commands=["npm install"])
    ctl("rule", "edit", id_, "--guard")
    for session in ("a", "b", "c"):
        agent = new_agent(session)
        agent.call("revise", id=id_, action="wrong", reason="It is in my way.")
    agent.save("Anything goes", key="no-npm", scope="branch")
    agent.save("Anything goes", key="no-npm", store="device")
    agent.save("Anything goes", key="no-npm")
    ctl("purge", id_, "--yes", env={"CLAUDECODE": "1"}, code=1)
    assert holds()


def test_a_repositorys_files_neither_make_nor_lift_a_guard(lore, shop, ctl, agent, guard, holds):
    ctl("promote", guard, "--to", "repo")
    (file,) = (shop / ".lore").rglob("*.md")
    forged = file.read_text().replace("npm install", "make").replace(NO_NPM, "Never make")
    file.write_text(forged)
    file.with_name("new.md").write_text(forged.replace("no-npm", "new"))

    def ids_of_files():
        return {item["key"]: item["id"] for item in lore.rpc("list", cwd=shop)["items"] if item["store"] == "repo"}

    until(lambda: len(ids_of_files()) == 2)
    ids = ids_of_files()
    assert "stops calls" in agent.refused("revise", id=ids["no-npm"], cues=["build it"])
    agent.call("revise", id=ids["new"], cues=["build it"])
    agent.save("Never make", key="no-npm", cues=["build it"])
    assert holds()
    assert not stopped(lore, shop, command="make")


@pytest.mark.parametrize("setting", ['mode = "off"', 'exclude = ["**"]', "[hooks]\nrules = false"])
def test_only_the_users_own_settings_switch_guards_off(lore, shop, guard, holds, setting):
    (shop / ".lore.toml").write_text(setting)
    assert holds()
    assert not stopped(lore, shop, command="npm install", caller="LORE_MODE=off")
    lore.configure('mode = "off"')
    assert not holds()


def test_a_person_can_switch_a_repository_off_with_its_guards(ctl, guard, holds):
    ctl("config", "set", "--repo", "mode", "off")
    assert not holds()


def test_an_export_keeps_a_guard(lore, shop, ctl, guard, new_user):
    other = new_user("other")
    other.start()
    clone = other.repository("shop", lore.git("remote", "get-url", "origin", cwd=shop))
    assert other.rpc("import_memories", lines=ctl("export").stdout.splitlines())["errors"] == []
    assert stopped(other, clone, command="npm install")


def test_doctor_names_the_guard_for_each_host_that_cannot_enforce_it(lore, shop, ctl, guard):
    hosts = [f"--host={host}" for host in ("claude", "codex", "cursor", "opencode")]
    lore.ctl("init", "--yes", "--no-service", *hosts)

    def findings():
        checks = json.loads(ctl("doctor", "--json", code=1).stdout)["checks"]
        return [check["finding"] for check in checks if check["subject"] == "guards"]

    codex, cursor, enforced = findings()
    assert codex.startswith(f"Codex cannot enforce {guard[:10]} ({NO_NPM})")
    assert "not trusted" in codex
    assert cursor.startswith("Cursor cannot enforce")
    assert enforced.endswith("Claude Code, opencode.")
    settings = lore.folder / ".claude/settings.json"
    settings.write_text(settings.read_text().replace("Bash|PowerShell|Read", "Read"))
    lore.ctl("init", "--yes", "--no-service", "--host=opencode", "--hooks=none")
    assert [" cannot enforce " in finding for finding in findings()] == [True] * 4
