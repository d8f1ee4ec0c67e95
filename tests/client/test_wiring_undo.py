"""In all four hosts, wiring twice changes nothing more, and unwiring gives back every byte."""

import json
import tomllib

import pytest

from tests.client.wiring import (
    CODEX,
    EVERY_HOST,
    HOOKS,
    HOSTS,
    IN_USE,
    OPENCODE,
    THEIRS,
    hooked,
    init,
    load,
    snapshot,
    write,
)

HOLLOW = dict.fromkeys(IN_USE, "") | {
    ".claude/settings.json": "{\n}\n",
    ".claude.json": "\n",
    ".cursor/mcp.json": '{\n  "mcpServers": {\n\n  }\n}',
    ".codex/hooks.json": '{ "hooks": { "Stop": [ ] } }',
}


@pytest.mark.parametrize(
    "settings",
    [{}, IN_USE, {name: text.replace("\n", "\r\n").encode("utf-8-sig") for name, text in IN_USE.items()}, HOLLOW],
    ids=["no files", "in use", "windows", "hollow"],
)
def test_wiring_again_changes_nothing_and_unwiring_gives_back_every_byte(user, settings):
    for name, text in settings.items():
        write(user.folder / name, text)
    before = snapshot(user)
    planned = init(user, *EVERY_HOST, "--dry-run")["changes"]
    assert (snapshot(user), user.home.exists()) == (before, False)

    assert init(user, *EVERY_HOST)["changes"] == planned
    wired = snapshot(user)
    changed = {str(user.folder / name) for name, data in wired.items() if data != before.get(name)}
    assert changed == {change["file"] for change in planned}
    assert all(hooked(user, host) for host in HOSTS)
    assert "lore" in tomllib.loads(wired[CODEX].decode("utf-8-sig"))["mcp_servers"]
    assert "lore" in load(user.folder / ".cursor/mcp.json")["mcpServers"]
    assert "lore" in load(user.folder / (f"{OPENCODE}c" if settings else OPENCODE))["mcp"]
    for name, text in settings.items():
        if isinstance(text, bytes) and b"\r\n" in text:
            assert b"\n" not in wired[name].replace(b"\r\n", b""), name

    assert init(user)["changes"] == []
    assert user.json("uninstall", "--dry-run")["changes"]
    assert snapshot(user) == wired
    init(user, "--hooks", "read-only", "--no-approve")
    user.ctl("uninstall", "--yes")
    assert snapshot(user) == before


@pytest.mark.real_processes
def test_unwiring_one_host_leaves_the_others(user):
    init(user, *EVERY_HOST)
    user.ctl("uninstall", "--yes", "--host", "codex")
    assert [host for host in HOSTS if hooked(user, host)] == ["claude", "cursor", "opencode"]
    assert not (user.folder / ".codex").exists()
    assert user.daemons()


def test_what_codex_and_the_user_wrote_into_its_config_since_is_kept_or_goes_with_the_server(user):
    config = write(user.folder / CODEX, "# Mine\n")
    init(user)
    trust = '\n[hooks.state."x:stop:0:0"]\ntrusted_hash = "sha256:0"\n'
    edited = config.read_text().replace('"codex"]', '"codex", "--ns", "work"]  # only work')
    config.write_text(f'{edited}{trust}\n[mcp_servers.lore.tools.revise]\napproval_mode = "prompt"\n')
    init(user, "--no-approve")
    server = tomllib.loads(config.read_text())["mcp_servers"]["lore"]
    assert (server["args"][-2:], list(server["tools"])) == (["--ns", "work"], ["revise"])
    assert "# only work" in config.read_text()
    user.ctl("uninstall", "--yes")
    assert config.read_text().split() == f"# Mine{trust}".split()


def test_opencodes_server_is_found_in_either_of_its_files(user):
    init(user, "--host", "opencode")
    commented = write(user.folder / f"{OPENCODE}c", "{} // since")
    assert init(user)["changes"] == []
    user.ctl("uninstall", "--yes")
    assert (commented.read_text(), (user.folder / OPENCODE).exists()) == ("{} // since", False)


def test_doubled_hooks_are_collapsed_into_the_first_which_keeps_its_place_and_timeout(user):
    old = {"command": '"lore-hook" codex', "timeout": 9}
    groups = [{"hooks": [THEIRS]}, {"hooks": [old | {"type": "command"}] * 2}, {"hooks": [old]}]
    codex = write(user.folder / HOOKS["codex"], json.dumps({"hooks": {"Stop": groups}}))
    write(user.folder / HOOKS["cursor"], json.dumps({"version": 1, "hooks": {"stop": [old, THEIRS, old], "x": [old]}}))
    server = json.dumps({"mcp": {"lore": {"type": "local", "command": ["lore-mcp"]}}})
    configs = [write(user.folder / name, server) for name in (f"{OPENCODE}c", OPENCODE)]
    init(user)
    for host in ("codex", "cursor"):
        assert len(events := hooked(user, host)) == len(set(events) - {"x"})
    theirs, ours = (group["hooks"] for group in load(codex)["hooks"]["Stop"])
    assert (theirs, str(user.home) in ours[0]["command"], ours[0]["timeout"]) == ([THEIRS], True, 9)
    assert [list(load(config)["mcp"]) for config in configs] == [["lore"], []]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (CODEX, "model = "),
        (CODEX, "[a]\nb = 1\nb = 2\n"),
        (CODEX, "mcp_servers = 3\n"),
        (CODEX, '[mcp_servers.lore]\ncommand = "another-program"\n'),
        (CODEX, '[mcp_servers.lore]\ncommand = "lore-mcp"\nenv_vars = 3\n'),
        (".codex/hooks.json", "{} // Codex allows no comments"),
        (".cursor/hooks.json", '{"hooks": []}'),
        (".cursor/mcp.json", b'{"name": "Zo\xeb"}'),
        (OPENCODE, "{ /* unclosed }"),
    ],
)
def test_one_file_that_cannot_be_edited_is_named_and_stops_every_edit(user, name, text):
    path = write(user.folder / name, text)
    before = snapshot(user)
    assert f"{path} cannot be edited" in user.ctl("init", "--yes", "--no-service", *EVERY_HOST, code=1).stderr
    assert snapshot(user) == before
