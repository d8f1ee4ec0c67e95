"""The real Qwen Code, run against a scripted model."""

import json

from tests.support.hosts import Host
from tests.support.model import Use, use

# What keeps Qwen Code and Gemini CLI off the network.
OFFLINE = {"general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}}


class Qwen(Host):
    name = "qwen"

    def __init__(self, user, model):
        super().__init__(user, model)
        self.env |= {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "made-up", "OPENAI_MODEL": "scripted"}
        # Otherwise Qwen Code starts a second time, to give itself more memory.
        self.env["QWEN_CODE_NO_RELAUNCH"] = "true"
        self.folder = user.folder / ".qwen"
        self.folder.mkdir(exist_ok=True)
        # Qwen Code's own memory would take steps of the script.
        memory = dict.fromkeys(("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"), False)
        settings = OFFLINE | {"memory": memory, "security": {"auth": {"selectedType": "openai"}}}
        (self.folder / "settings.json").write_text(json.dumps(settings, indent=2))

    def trust_project(self, root):
        """Approve the repository's MCP servers. This must follow `init --project`, which writes their entries."""
        self.run("mcp", "approve", "--all", cwd=root)

    def _arguments(self, prompt, flags):
        permissions = ["--approval-mode", "auto-edit", "--allowed-tools", "run_shell_command"]
        return ["--output-format", "json", *permissions, *flags, "-p", prompt]

    def _shell(self, command):
        return use("run_shell_command", command=command)

    def _call_lore(self, tool, arguments):
        return Use(f"mcp__lore__{tool}", arguments)
