"""The real Gemini CLI, run against a scripted model."""

import json

from tests.support.hosts import Host
from tests.support.model import Use, use
from tests.support.qwen import OFFLINE

# `--allowed-tools` would not let a command redirect its output.
POLICY = '[[rule]]\ntoolName = "run_shell_command"\ndecision = "allow"\npriority = 100\nallowRedirection = true\n'


class Gemini(Host):
    name = "gemini"

    def __init__(self, user, model):
        super().__init__(user, model)
        # Without the last variable, Gemini CLI starts a second time to give itself more memory.
        self.env |= {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": "made-up", "GEMINI_CLI_NO_RELAUNCH": "true"}
        self.folder = user.folder / ".gemini"
        (self.folder / "policies").mkdir(parents=True, exist_ok=True)
        (self.folder / "policies/shell.toml").write_text(POLICY)
        settings = OFFLINE | {"security": {"auth": {"selectedType": "gemini-api-key"}}, "tools": {"useRipgrep": False}}
        (self.folder / "settings.json").write_text(json.dumps(settings, indent=2))
        (self.folder / "trustedFolders.json").write_text(json.dumps({str(user.folder): "TRUST_FOLDER"}))

    def _arguments(self, prompt, flags):
        options = ["--model", "gemini-2.5-flash", "--output-format", "json", "--approval-mode", "auto_edit"]
        return [*options, *flags, "-p", prompt]

    def _shell(self, command):
        return use("run_shell_command", command=command)

    def _call_lore(self, tool, arguments):
        return Use(f"mcp_lore_{tool}", arguments)
