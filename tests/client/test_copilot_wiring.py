"""Wiring Copilot CLI and VS Code, and taking that back."""

import pytest

from tests.client.wiring import init, load, snapshot, write

HOOKS, EDITOR = ".copilot/hooks/lore.json", ".config/Code/User/mcp.json"
THEIRS = '{\n\t// Mine\n\t"%s": {"other": {"command": "other-tool"}},\n}'


def failures(user, *options, **keywords):
    done = user.run(["lorectl", "doctor", *options], **keywords)
    return done.stdout if done.returncode else ""


def test_wiring_works_and_is_undone_exactly(user):
    write(user.folder / ".copilot/mcp-config.json", THEIRS % "mcpServers")
    write(user.folder / EDITOR, THEIRS % "servers")
    before = snapshot(user)
    assert init(user)["hosts"] == ["copilot"]
    assert list(load(user.folder / EDITOR)["servers"]) == ["other", "lore"]
    assert load(user.folder / ".copilot/mcp-config.json")["mcpServers"]["lore"]["tools"] == ["*"]
    assert failures(user, "--deep") == ""
    user.ctl("uninstall", "--yes")
    assert snapshot(user) == before


def test_a_repository_is_wired_and_unwired(user, shop):
    write(shop / ".vscode/settings.json", "{}")
    before = snapshot(user, shop)
    init(user, "--project", "--host", "copilot", cwd=shop)
    assert "lore" in load(shop / ".github/mcp.json")["mcpServers"]
    assert "lore" in load(shop / ".vscode/mcp.json")["servers"]
    user.ctl("uninstall", "--yes", "--project", cwd=shop)
    assert snapshot(user, shop) == before


def test_the_choice_of_hooks_and_no_folder_for_an_editor_that_is_not_there(user):
    init(user, "--host", "copilot", "--hooks", "read-only")
    assert {"PreToolUse", "Stop"} & load(user.folder / HOOKS)["hooks"].keys() == {"PreToolUse"}
    init(user, "--host", "copilot", "--hooks", "none")
    assert [(user.folder / path).exists() for path in (HOOKS, ".config/Code")] == [False, False]


@pytest.mark.parametrize("for_project", [False, True])
def test_the_hook_denies_no_call_once_lore_is_gone(user, shop, for_project):
    init(user, "--host", "copilot", *(["--project"] if for_project else []), cwd=shop)
    path = shop / ".github/hooks/lore.json" if for_project else user.folder / HOOKS
    (handler,) = load(path)["hooks"]["PreToolUse"]
    command = handler["command"] if for_project else f"/gone{handler['command']}"
    done = user.run(["/bin/sh", "-c", command], env={"PATH": "/gone"})
    assert (done.returncode, done.stdout) == (0, "")


def test_doctor_names_the_file_that_switches_hooks_off(user):
    init(user, "--host", "copilot")
    write(user.folder / ".copilot/settings.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in failures(user)
