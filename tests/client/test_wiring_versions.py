"""`init` writes only what the oldest installed copy of a host understands, and `doctor` notices when that changes."""

import json
import shlex

import pytest

from tests.client.wiring import HOOKS, NEWEST, hooked, init, load, pretend_installed, snapshot, write

OLD_EVENTS = {"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"}
ALL_EVENTS = OLD_EVENTS | {"SessionEnd", "SubagentStart", "PostToolUseFailure"}
PLUGIN = ".claude/skills/lore-hooks/.claude-plugin/plugin.json"


def calls_a_tool(user, host):
    return "mcp_tool" in (user.folder / HOOKS[host]).read_text()


def findings(user, host, **keywords):
    """What `doctor` has against a host's wiring. That Codex has yet to trust the hooks is another matter."""
    done = user.run(["lorectl", "doctor", "--json"], **keywords)
    checks = [check for check in json.loads(done.stdout)["checks"] if check["subject"] == host]
    return [check for check in checks if check["verdict"] != "ok" and "/hooks." not in check["remedy"]]


def apply_remedy(user, check, **keywords):
    user.ctl(*shlex.split(check["remedy"].split("`")[1])[1:], "--yes", "--no-service", **keywords)


@pytest.mark.parametrize(
    ("version", "events", "by_tool"),
    [
        ("1.0.61", OLD_EVENTS - {"SessionStart"}, False),
        ("1.0.84", OLD_EVENTS, False),
        ("2.0.42", OLD_EVENTS | {"SessionEnd"}, False),
        ("2.0.55", OLD_EVENTS | {"SessionEnd", "SubagentStart"}, False),
        ("2.0.56", ALL_EVENTS, False),
        ("2.1.117", ALL_EVENTS, False),
        ("2.1.118", ALL_EVENTS, True),
        ("unreadable", OLD_EVENTS, False),
    ],
)
def test_claudes_settings_get_what_its_version_knows_and_a_plugin_gets_the_rest(user, version, events, by_tool):
    pretend_installed(user, "claude", version)
    before = snapshot(user)
    init(user, "--host", "claude")
    assert (set(hooked(user, "claude")), calls_a_tool(user, "claude")) == (events, by_tool)
    in_plugin = load(user.folder / PLUGIN)["hooks"] if (user.folder / PLUGIN).exists() else {}
    assert set(in_plugin) == ALL_EVENTS - events
    assert findings(user, "claude") == []
    user.ctl("uninstall", "--yes")
    assert snapshot(user) == before


@pytest.mark.parametrize(
    ("version", "by_tool"), [(None, False), ("0.149.1", False), ("0.150.0-alpha.2", False), ("0.150.0", True)]
)
def test_codex_gets_the_command_unless_it_is_known_to_call_the_tool(user, version, by_tool):
    if version:
        pretend_installed(user, "codex", version)
    init(user, "--host", "codex", "--no-hook-command")
    assert (calls_a_tool(user, "codex"), len(hooked(user, "codex"))) == (by_tool, 7)


@pytest.mark.parametrize(
    ("host", "version", "folder"),
    [
        ("claude", "2.1.112", "later-on-the-path"),
        ("claude", "2.1.112", ".claude/local"),
        ("claude", "2.1.112", ".nvm/versions/node/v20.1.0/bin"),
        ("claude", "2.1.112", ".vscode/extensions/anthropic.claude-code-2.1.112-linux-x64"),
        ("claude", "2.1.112", "Library/Application Support/Claude/claude-code/2.1.112"),
        ("codex", "0.145.0", ".cursor-server/extensions/openai.chatgpt-26.5.1-linux-x64/bin/linux-x86_64"),
    ],
)
def test_an_old_copy_beside_the_newest_decides_and_is_named(user, host, version, folder):
    user.env["PATH"] += f":{user.folder / 'first-on-the-path'}:{user.folder / 'later-on-the-path'}"
    pretend_installed(user, host, NEWEST[host], "first-on-the-path")
    pretend_installed(user, host, version, folder)
    notes = init(user, "--host", host)["notes"]
    assert not calls_a_tool(user, host)
    assert any(version in note and folder in note for note in notes)


def test_a_replaced_extension_and_a_repositorys_own_program_do_not_count(user, shop):
    pretend_installed(user, "claude", NEWEST["claude"])
    replaced = "anthropic.claude-code-2.1.112-linux-x64"
    pretend_installed(user, "claude", "2.1.112", f".vscode/extensions/{replaced}")
    write(user.folder / ".vscode/extensions/.obsolete", json.dumps({replaced: True}))
    pretend_installed(user, "claude", "2.0.42", "shop/bin")
    init(user, "--host", "claude", cwd=shop, env={"PATH": f"bin:{user.env['PATH']}"})
    assert calls_a_tool(user, "claude")


def test_an_old_cursor_gets_only_the_events_that_it_knows(user):
    write(user.folder / "cursor/resources/app/package.json", '{"name": "Cursor", "version": "2.3.41"}')
    write(user.folder / "cursor/bin/cursor", "#!/bin/sh\nexit 1\n").chmod(0o755)
    init(user, "--host", "cursor", env={"PATH": f"{user.env['PATH']}:{user.folder / 'cursor/bin'}"})
    assert hooked(user, "cursor") == ["beforeSubmitPrompt", "stop"]


@pytest.mark.parametrize(
    ("host", "old", "unknown_to_it"),
    [("claude", "2.1.112", "mcp_tool"), ("claude", "2.0.55", "PostToolUseFailure"), ("codex", "0.145.0", "mcp_tool")],
)
def test_a_downgrade_is_a_failure_an_upgrade_is_a_warning_and_init_mends_both(user, host, old, unknown_to_it):
    pretend_installed(user, host, NEWEST[host])
    init(user, "--host", host)
    newest_wiring = load(user.folder / HOOKS[host])

    program = pretend_installed(user, host, old)
    (check,) = findings(user, host)
    assert check["verdict"] == "failure"
    assert all(words in check["finding"] for words in (old, str(program), unknown_to_it))
    apply_remedy(user, check)
    assert unknown_to_it not in (user.folder / HOOKS[host]).read_text()
    assert findings(user, host) == []

    pretend_installed(user, host, NEWEST[host])
    (check,) = findings(user, host)
    assert check["verdict"] == "warning"
    apply_remedy(user, check)
    assert load(user.folder / HOOKS[host]) == newest_wiring
    assert not (user.folder / ".claude/skills/lore-hooks").exists()


def test_new_wiring_for_a_host_that_no_longer_tells_its_version_is_a_warning(user):
    program = pretend_installed(user, "claude", NEWEST["claude"])
    init(user, "--host", "claude")
    program.write_text("#!/bin/sh\necho Now using node 22.1.0\n")
    (check,) = findings(user, "claude")
    assert (check["verdict"], "2.1.118 or later" in check["finding"]) == ("warning", True)


def test_a_repository_is_wired_for_old_versions_and_a_teammates_newer_wiring_is_noticed(user, new_user, shop):
    pretend_installed(user, "claude", NEWEST["claude"])
    init(user, "--host", "claude", "--project", cwd=shop)
    settings = load(shop / HOOKS["claude"])
    assert set(settings["hooks"]) == OLD_EVENTS

    settings["hooks"]["PostToolUseFailure"] = settings["hooks"]["Stop"]
    write(shop / HOOKS["claude"], json.dumps(settings))
    teammate = new_user("teammate")
    pretend_installed(teammate, "claude", "2.0.55")
    init(teammate, "--host", "claude")
    (check,) = findings(teammate, "claude", cwd=shop)
    assert (check["verdict"], str(shop) in check["finding"]) == ("failure", True)
    apply_remedy(teammate, check, cwd=shop)
    assert set(load(shop / HOOKS["claude"])["hooks"]) == OLD_EVENTS
