"""What the tests of wiring share: where each host's files are, and what is in them."""

import json
import re

from lore_client.setup.jsontext import JsonText

HOSTS = ("claude", "codex", "cursor", "opencode")
EVERY_HOST = [f"--host={host}" for host in HOSTS]
SKILLS = ["lore-groom", "lore-learn", "lore-learning-loop", "lore-memory"]
THEIRS = {"type": "command", "command": "other-tool hello"}
NEWEST = {"claude": "2.1.358", "codex": "0.177.3"}
HOOKS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "cursor": ".cursor/hooks.json",
    "opencode": ".config/opencode/plugins/lore.js",
}
PROJECT_PLUGIN = ".claude/skills/lore-project-hooks/.claude-plugin/plugin.json"
GROUPED = json.dumps({"hooks": {"SessionStart": [{"hooks": [THEIRS]}]}}, indent=4)
CODEX = ".codex/config.toml"
OPENCODE = ".config/opencode/opencode.json"
IN_USE = {
    ".claude/settings.json": GROUPED,
    ".claude.json": '{"mcpServers":{"other":{"command":"other-tool"}}}',
    ".codex/hooks.json": GROUPED,
    CODEX: """# Zoë's settings
model   = 'gpt-5.5'  # the fast one

[mcp_servers.other]
command = "other-tool"

# Trusted since May
[projects."/srv/shop"]
trust_level = "trusted\"""",
    ".cursor/hooks.json": """{
  "version": 1,
  "hooks": {
    "stop": [
      { "command": "other-tool hello" }, // rings the bell
    ],
  },
}
""",
    ".cursor/mcp.json": '{\n\t"mcpServers": {\n\t\t// none yet\n\t}\n}\n',
    f"{OPENCODE}c": """// Zoë's settings
{
  "$schema": "https://example.com/config.json", /* for the editor */
  "mcp": {
    "other": { "type": "local", "command": ["other-tool"] } // flaky
  },
}
""",
}


def init(user, *options, **keywords):
    return user.json("init", "--yes", "--no-service", *options, **keywords)


def pretend_installed(user, host, version, folder=".local/bin"):
    """A program that answers `--version` as the host does, and like it writes into its folder of settings."""
    answer, settings = {
        "claude": (f"{version} (Claude Code)", "${CLAUDE_CONFIG_DIR:-$HOME/.claude}"),
        "codex": (f"codex-cli {version}", "${CODEX_HOME:-$HOME/.codex}"),
    }[host]
    program = write(user.folder / folder / host, f'#!/bin/sh\nmkdir -p "{settings}/tmp"\necho "{answer}"\n')
    program.chmod(0o755)
    return program


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def load(path):
    return JsonText(path.read_text(encoding="utf-8-sig"), comments=True).get()


def snapshot(user, folder=None):
    """Every file and folder, but for Lore's own home and git's."""
    folder = folder or user.folder
    paths = (path for path in folder.rglob("*") if not path.is_relative_to(user.home) and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in paths}


def hooked(user, host):
    """The events on which a host runs Lore's hook, each as often as it does."""
    if not (path := user.folder / HOOKS[host]).exists():
        return []
    if host == "opencode":
        return json.loads(re.search(r"const EVENTS = (.*)", path.read_text())[1])
    return [
        event
        for event, entries in load(path).get("hooks", {}).items()
        for entry in entries
        for handler in entry.get("hooks", [entry])
        if handler.get("server") == "lore" or re.search(r"lore-hook|lore_client\.hook", handler["command"])
    ]
