"""The real pi, run for a made-up user against a scripted model."""

import contextlib
import json

from tests.support.hosts import Host
from tests.support.model import Use, use


class Pi(Host):
    name = "pi"

    def __init__(self, user, model):
        super().__init__(user, model)
        self.env |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        self.folder = user.folder / ".pi/agent"
        self.folder.mkdir(parents=True, exist_ok=True)
        provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": "made-up"}
        providers = {"scripted": provider | {"models": [{"id": "usual"}]}}
        (self.folder / "models.json").write_text(json.dumps({"providers": providers}))
        settings = {"defaultProvider": "scripted", "defaultModel": "usual", "enableInstallTelemetry": False}
        # Even a short session can be compacted, and a script can call tools.
        settings |= {"compaction": {"keepRecentTokens": 1}, "defaultTools": ["+codemode"]}
        (self.folder / "settings.json").write_text(json.dumps(settings))

    def trust_project(self, root):
        """What answering the question about a folder leaves behind."""
        (self.folder / "trust.json").write_text(json.dumps({str(root): True}))

    def session(self, cwd, prompt, *script, flags=(), env=None):
        with self._following(script) as requests:
            self.printed = self.run("--mode", "json", *flags, "-p", prompt, cwd=cwd, env=env)
        self.session_id = json.loads(self.printed.partition("\n")[0])["id"]
        return requests

    @contextlib.contextmanager
    def serving(self, cwd):
        """One process that outlives a turn, as in the terminal interface, for `turn` and `command`."""
        with self._server("--mode", "rpc", cwd=cwd) as self._process:
            self.session_id = self.command("get_state")["sessionId"]
            yield

    def command(self, name, **fields):
        print(json.dumps({"type": name, **fields}), file=self._process.stdin, flush=True)
        reply = self._next("response")
        assert reply["success"], reply
        return reply.get("data")

    def turn(self, prompt, *script, meanwhile=lambda: None):
        """Like `session`, in that process. `meanwhile` is called while the agent works."""
        with self._following(script) as requests:
            self.command("prompt", message=prompt)
            meanwhile()
            self._next("agent_settled")
        return requests

    def _next(self, kind):
        return next(record for record in map(json.loads, self._process.stdout) if record["type"] == kind)

    def _shell(self, command):
        return use("bash", command=command)

    def _call_lore(self, tool, arguments):
        return Use(f"mcp__lore__{tool}", arguments)
