"""Wiring Gemini CLI and Qwen Code, and what `doctor` says of them."""

import json

import pytest

from tests.client.wiring import init, load, snapshot, write

either_host = pytest.mark.parametrize("host", ["gemini", "qwen"])
THEIRS = """// Zoë's settings
{
  "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "other-tool hello"}]}]},
  "mcpServers": {
    "other": {"command": "other-tool"} // flaky
  }
}
"""


def complaints(user, cwd):
    checks = json.loads(user.run(["lorectl", "doctor", "--json"], cwd=cwd).stdout)["checks"]
    return " ".join(check["finding"] for check in checks if check["verdict"] != "ok")


@either_host
@pytest.mark.parametrize("options", [[], ["--project"]])
def test_the_wiring_works_and_is_undone_exactly(user, shop, host, options):
    path = write((shop if options else user.folder) / f".{host}/settings.json", THEIRS)
    before = snapshot(user)
    init(user, "--host", host, *options, cwd=shop)
    settings = load(path)
    theirs, ours = (group["hooks"][0] for group in settings["hooks"]["SessionStart"])
    assert (theirs["command"], ours["timeout"]) == ("other-tool hello", 5000)
    assert settings["mcpServers"]["lore"].get("trust", False) == (not options)
    checks = user.json("doctor", "--deep", cwd=shop)["checks"]
    assert sum("gets its answer" in check["finding"] for check in checks) == 2
    user.ctl("uninstall", "--yes", "--host", host, *options, cwd=shop)
    assert snapshot(user) == before


@pytest.mark.parametrize(
    ("host", "variable", "file", "stop"),
    [
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json", "AfterAgent"),
        ("qwen", "QWEN_HOME", "settings.json", "Stop"),
    ],
)
def test_the_users_choices_and_a_moved_folder_are_honoured(user, host, variable, file, stop):
    user.env[variable] = str(user.folder / "moved")
    path = user.folder / "moved" / file
    init(user, "--host", host)
    events = set(load(path)["hooks"])
    init(user, "--host", host, "--hooks", "read-only", "--no-approve")
    assert events - set(load(path)["hooks"]) == {stop}
    assert "trust" not in load(path)["mcpServers"]["lore"]
    init(user, "--host", host, "--hooks", "none")
    assert list(load(path)) == ["mcpServers"]


@pytest.mark.parametrize(
    ("host", "settings", "finding"),
    [
        ("gemini", {"hooksConfig": {"enabled": False}}, "switches all hooks off"),
        ("qwen", {"disableAllHooks": True}, "switches all hooks off"),
        ("gemini", {"mcp": {"excluded": ["lore"]}}, "excludes Lore's server"),
        ("qwen", {"mcp": {"allowed": ["other"]}}, "allows only other servers"),
        ("qwen", {"mcpServers": {"lore": {"command": "lore-mcp"}}}, "until you approve"),
    ],
)
def test_doctor_names_a_repositorys_setting_that_keeps_lore_out(user, shop, host, settings, finding):
    init(user, "--host", host)
    assert finding not in complaints(user, shop)
    write(shop / f".{host}/settings.json", json.dumps(settings))
    assert finding in complaints(user, shop)


def test_doctor_says_that_gemini_enforces_no_guard_in_a_folder_that_it_does_not_trust(user, shop):
    init(user, "--host", "gemini")
    user.ctl("rule", "add", "Never publish", "--guard", "--command", "npm publish", "--instead", "Ask", cwd=shop)
    path = user.folder / ".gemini/trustedFolders.json"
    write(path, json.dumps({str(user.folder / "blog"): "TRUST_PARENT"}))
    assert complaints(user, shop) == ""
    write(path, json.dumps({str(user.folder): "TRUST_FOLDER", str(shop): "DO_NOT_TRUST"}))
    assert "Gemini CLI cannot enforce" in complaints(user, shop)
