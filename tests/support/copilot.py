"""The real Copilot CLI, run for a made-up user against a scripted model."""

import re

from tests.support.hosts import Host
from tests.support.model import Use, use


class Copilot(Host):
    name = "copilot"

    def __init__(self, user, model):
        super().__init__(user, model)
        self.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "made-up",
            "COPILOT_MODEL": "scripted",
            # This also trusts the folder. Copilot has no setting by which `init` could approve Lore's tools.
            "COPILOT_ALLOW_ALL": "true",
        }
        self.folder = user.folder / ".copilot"
        self.folder.mkdir(exist_ok=True)

    def session(self, cwd, prompt, *script, flags=(), env=None):
        with self._following(script) as requests:
            self.printed = self.run("-p", prompt, *flags, cwd=cwd, env=env)
        self.session_id = re.findall(r"--resume=([\w-]+)", self.printed)[-1]
        return requests

    def _shell(self, command):
        return use("bash", command=command, description="Run a command")

    def _call_lore(self, tool, arguments):
        return Use(f"lore-{tool}", arguments)
