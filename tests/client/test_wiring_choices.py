"""What `init` wires: which hosts, which hooks, with what approval, and for whom."""

import json
import os
import tomllib

import pytest

from lore_client.setup.edits import UnusableFile
from lore_client.setup.hosts.codex import trust_of_hooks
from tests.client.wiring import (
    EVERY_HOST,
    HOOKS,
    HOSTS,
    NEWEST,
    SKILLS,
    hooked,
    init,
    load,
    pretend_installed,
    snapshot,
    write,
)
from tests.support.user import BIN


def test_a_host_is_found_by_its_folder_or_its_command(user):
    programs, elsewhere = user.folder / "bin", user.folder / "elsewhere"
    env = {"PATH": str(programs), "CODEX_HOME": str(elsewhere), "XDG_CONFIG_HOME": str(user.folder / "xdg")}
    elsewhere.mkdir()
    assert init(user, "--dry-run", env=env)["hosts"] == ["codex"]
    write(programs / "cursor-agent", "").chmod(0o755)
    (user.folder / "xdg/opencode").mkdir(parents=True)
    reply = init(user, env=env)
    assert reply["hosts"] == ["codex", "cursor", "opencode"]
    assert any("/hooks" in note for note in reply["notes"])
    assert {"elsewhere/hooks.json", "xdg/opencode/plugins/lore.js"} <= snapshot(user).keys()

    # In a shell without those variables.
    user.ctl("uninstall", "--yes")
    assert sorted(snapshot(user)) == ["bin", "bin/cursor-agent", "elsewhere", "xdg", "xdg/opencode"]


def test_declined_hooks_stay_declined_until_they_are_asked_for(user):
    def events():
        return [hooked(user, host) for host in HOSTS]

    init(user, *EVERY_HOST)
    every = events()
    assert all("stop" in map(str.lower, its) for its in every)
    init(user, "--hooks", "read-only")
    assert init(user)["changes"] == []
    assert events() == [[event for event in its if event.lower() != "stop"] for its in every]

    init(user, "--hooks", "none")
    assert "lore" in load(user.folder / ".cursor/mcp.json")["mcpServers"]
    user.ctl("uninstall", "--yes")
    init(user, *EVERY_HOST)
    assert events() == [[]] * 4
    init(user, "--hooks", "all")
    assert events() == every


def test_a_hook_removed_by_hand_stays_away_until_it_is_asked_for(user):
    init(user, *EVERY_HOST)
    every = [sorted(hooked(user, host)) for host in HOSTS]
    for host, event in (("claude", "Stop"), ("cursor", "preCompact")):
        settings = load(path := user.folder / HOOKS[host])
        del settings["hooks"][event]
        path.write_text(json.dumps(settings))
    for host in ("codex", "opencode"):
        (user.folder / HOOKS[host]).unlink()
    before = snapshot(user)
    assert init(user)["changes"] == init(user)["changes"] == []
    assert snapshot(user) == before
    init(user, "--hooks", "all")
    assert [sorted(hooked(user, host)) for host in HOSTS] == every


def test_declined_approval_makes_each_host_ask_and_is_remembered(user):
    def approvals():
        codex = tomllib.loads((user.folder / ".codex/config.toml").read_text())["mcp_servers"]["lore"]
        opencode = load(user.folder / ".config/opencode/opencode.json").get("permission")
        return load(user.folder / HOOKS["claude"]).get("permissions"), codex["default_tools_approval_mode"], opencode

    init(user, *EVERY_HOST, "--no-approve")
    assert approvals() == (None, "prompt", {"lore_*": "ask"})
    user.ctl("uninstall", "--yes")
    init(user, *EVERY_HOST)
    assert approvals() == (None, "prompt", {"lore_*": "ask"})
    init(user, "--approve")
    assert approvals() == ({"allow": ["mcp__lore"]}, "approve", None)


@pytest.mark.parametrize("rules", [{"*": "deny"}, {"lore_*": "deny"}, "ask"])
def test_approval_does_not_override_what_the_user_told_opencode(user, rules):
    config = write(user.folder / ".config/opencode/opencode.json", json.dumps({"permission": rules}))
    for answer in ("--approve", "--no-approve"):
        init(user, answer)
        assert load(config)["permission"] == rules


def test_a_projects_wiring_names_no_path_approves_nothing_and_has_silent_hooks_without_lore(user, shop):
    (subfolder := shop / "web").mkdir()
    before = snapshot(user)
    changes = init(user, *EVERY_HOST, "--project", cwd=subfolder)["changes"]
    assert all(change["file"].startswith(f"{shop}/") for change in changes)
    text = b"".join(filter(None, snapshot(user, shop).values())).decode()
    assert not any(trace in text for trace in (str(user.folder), str(BIN.parent), "lore_client", "approval_mode"))
    assert "permissions" not in load(shop / HOOKS["claude"])
    assert init(user, "--project", cwd=shop)["changes"] == []

    user.remember("Releases are cut from the tangerine branch.", cwd=shop)
    for host, event in (("claude", "SessionStart"), ("codex", "SessionStart"), ("cursor", "sessionStart")):
        (entry,) = load(shop / HOOKS[host])["hooks"][event]
        argv = ["/bin/sh", "-c", entry.get("hooks", [entry])[0]["command"]]
        payload = json.dumps({"hook_event_name": event, "session_id": "one", "cwd": str(shop)})
        teammate = user.run(argv, stdin=payload, env={"PATH": os.defpath})
        assert (teammate.returncode, teammate.stdout, teammate.stderr) == (0, "", "")
        assert "tangerine" in user.run(argv, stdin=payload).stdout

    assert user.json("uninstall", "--yes")["changes"] == []
    user.ctl("uninstall", "--yes", "--project", cwd=shop)
    assert snapshot(user) == before
    assert "inside one" in user.ctl("init", "--yes", "--no-service", "--project", code=1).stderr


def test_skills_stay_while_a_host_reads_them_and_an_edited_one_is_the_users(user):
    pretend_installed(user, "claude", NEWEST["claude"])
    init(user, *EVERY_HOST)
    own, shared = user.folder / ".claude/skills", user.folder / ".agents/skills"
    assert sorted(os.listdir(own)) == sorted(os.listdir(shared)) == SKILLS
    edited = write(shared / "lore-groom/SKILL.md", "My own way.")
    assert init(user)["changes"] == []
    user.ctl("uninstall", "--yes", "--host", "codex", "--host", "cursor")
    assert sorted(os.listdir(shared)) == SKILLS
    user.ctl("uninstall", "--yes")
    assert (own.exists(), os.listdir(shared), edited.read_text()) == (False, ["lore-groom"], "My own way.")


def test_trust_in_codexs_hooks_without_files_with_hooks_switched_off_and_with_a_broken_file(user):
    folder = user.folder / ".codex"
    assert trust_of_hooks(folder) == {}
    init(user, "--host", "codex")
    assert trust_of_hooks(folder) == dict.fromkeys(hooked(user, "codex"), "untrusted")
    write(folder / "config.toml", "features.hooks = false")
    assert set(trust_of_hooks(folder).values()) == {"disabled"}
    write(folder / "config.toml", "features.hooks =")
    with pytest.raises(UnusableFile, match=r"config\.toml"):
        trust_of_hooks(folder)
