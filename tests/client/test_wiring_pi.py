"""Wiring pi, checking the wiring, and taking it out again."""

import json
import re

import pytest

from tests.client.wiring import init, load, snapshot, write

OWN_SERVERS = '{\n\t"mcpServers": {\n\t\t"docs": {"url": "http://127.0.0.1:9/mcp"}\n\t}\n}'


def events_in(script):
    return json.loads(re.search(r"const EVENTS = (.*)", script.read_text())[1])


def findings(user, *options, cwd=None):
    checks = json.loads(user.run(["lorectl", "doctor", "--json", *options], cwd=cwd).stdout)["checks"]
    return [(check["verdict"], check["finding"]) for check in checks if check["subject"] in ("pi", "guards")]


@pytest.mark.parametrize("for_project", [False, True])
def test_uninstalling_leaves_the_users_files_as_they_were(user, shop, for_project):
    folder, options = (shop / ".pi", ["--project"]) if for_project else (user.folder / ".pi/agent", [])
    write(folder / "mcp.json", OWN_SERVERS)
    write(folder / "extensions/own.js", "export default () => {}\n")
    before = snapshot(user)
    init(user, "--host", "pi", *options, cwd=shop)
    servers = load(folder / "mcp.json")["mcpServers"]
    assert (list(servers), servers["lore"]["exposure"]) == (["docs", "lore"], "direct")
    assert (str(user.folder) in (folder / "extensions/lore.js").read_text()) != for_project
    user.ctl("uninstall", "--yes", "--host", "pi", *options, cwd=shop)
    assert snapshot(user) == before


def test_the_choice_of_hooks_and_the_users_exposure_are_kept(user, shop):
    folder = user.folder / "moved"
    user.env["PI_CODING_AGENT_DIR"] = str(folder)
    init(user, "--host", "pi", "--hooks", "read-only")
    assert {"PreToolUse", "Stop"} & set(events_in(folder / "extensions/lore.js")) == {"PreToolUse"}
    write(folder / "mcp.json", (folder / "mcp.json").read_text().replace('"direct"', '"deferred"'))
    init(user, "--host", "pi", "--hooks", "none")
    assert not (folder / "extensions").exists()
    assert load(folder / "mcp.json")["mcpServers"]["lore"]["exposure"] == "deferred"
    user.ctl("rule", "add", "Never install with npm", "--guard", "--command", "npm install", cwd=shop)
    assert any("pi cannot enforce" in finding for _, finding in findings(user, cwd=shop))


def test_the_doctor_runs_the_hook_and_the_server_and_notices_a_disabled_server(user):
    init(user, "--host", "pi")
    assert [verdict for verdict, _ in findings(user, "--deep")] == ["ok", "ok", "ok"]
    path = user.folder / ".pi/agent/mcp.json"
    write(path, path.read_text().replace('"exposure"', '"enabled": false, "exposure"'))
    assert findings(user) == [("warning", f"Lore's MCP server is disabled in {path}.")]


def test_the_doctor_warns_until_pi_trusts_the_repository(user, shop):
    init(user, "--host", "pi", "--project", cwd=shop)
    user.ctl("rule", "add", "Never install with npm", "--guard", "--command", "npm install", cwd=shop)
    for decisions, verdict in (({shop.parent: True, shop: False}, "warning"), ({shop.parent: True}, "ok")):
        write(user.folder / ".pi/agent/trust.json", json.dumps({str(path): is_on for path, is_on in decisions.items()}))
        assert [found for found, _ in findings(user, cwd=shop)] == [verdict, verdict]
