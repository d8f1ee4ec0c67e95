"""The real agent hosts, run for a made-up user against a scripted model. None of this wires Lore."""

import contextlib
import http.client
import json
import re
import subprocess
from pathlib import Path

from tests.support.model import CallLore, Shell, Use, use
from tests.support.user import until

PACKAGES = Path(__file__).parents[2] / ".cache/hosts/node_modules"
# The links in `.bin` are of no use, since npm points them at whichever version it installs last.
NEWEST = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "opencode": "opencode-ai",
    "copilot": "@github/copilot",
    "pi": "@earendil-works/pi-coding-agent",
    "gemini": "@google/gemini-cli",
    "qwen": "@qwen-code/qwen-code",
}


def program_of(name, version=None):
    package = PACKAGES / (f"{name}-{version}" if version else NEWEST[name])
    return package / json.loads((package / "package.json").read_text())["bin"][name]


class Host:
    name: str

    def __init__(self, user, model):
        self.user, self.model = user, model
        # On the user's PATH, where `init` asks it for its version.
        self.program = user.folder / "programs" / self.name
        self.program.parent.mkdir(exist_ok=True)
        if str(self.program.parent) not in user.env["PATH"]:
            # `tests/run` has put a Node that is recent enough beside the packages.
            user.env["PATH"] = f"{PACKAGES.parent}:{user.env['PATH']}:{self.program.parent}"
        self.install()
        (temporary := user.folder / "tmp").mkdir(exist_ok=True)
        # Without LORED_HOME, since the generated commands must carry the home by themselves.
        self.env = {"LORED_HOME": None, "SHELL": "/bin/bash", "TMPDIR": str(temporary)}
        # Of the last session: its id as the host reports it, and all that the host printed.
        self.session_id = self.printed = None

    def install(self, version=None):
        """Replace the program by one of the old versions in `tests/hosts/package.json`, or else by the newest."""
        self.program.unlink(missing_ok=True)
        self.program.symlink_to(program_of(self.name, version))

    def session(self, cwd, prompt, *script, flags=(), env=None):
        """Run one turn, and return the text of each request to the model. No flag approves Lore's tools."""
        with self._following(script) as requests:
            self.printed = self.run(*self._arguments(prompt, flags), cwd=cwd, env=env)
        self.session_id = re.search(r'"(?:session_id|thread_id|sessionID)": ?"([^"]+)"', self.printed)[1]
        return requests

    def run(self, *arguments, cwd, env=None):
        done = self.user.run([self.program, *arguments], cwd=cwd, env=self.env | {"PWD": str(cwd)} | (env or {}))
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    @contextlib.contextmanager
    def _following(self, script):
        self.model.script[:] = map(self.own_step, script)
        before, requests = len(self.model.requests), []
        yield requests
        assert not self.model.script, f"the model was not asked as often as the script expects: {self.printed}"
        requests += [json.dumps(request, ensure_ascii=False) for request in self.model.requests[before:]]

    def own_step(self, step):
        if isinstance(step, Shell):
            return self._shell(step.command)
        return self._call_lore(*step) if isinstance(step, CallLore) else step

    @contextlib.contextmanager
    def _server(self, *arguments, cwd, env=None):
        env = {name: value for name, value in (self.user.env | self.env | (env or {})).items() if value is not None}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([self.program, *arguments], cwd=cwd, env=env, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()


class Claude(Host):
    name = "claude"

    def __init__(self, user, model):
        super().__init__(user, model)
        self.env |= {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_TMPDIR": self.env["TMPDIR"],
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }
        self.permission_mode = "dontAsk"
        (user.folder / ".claude").mkdir(exist_ok=True)

    def trust_project(self, root):
        """What answering the dialog about a folder leaves behind."""
        path = self.user.folder / ".claude.json"
        state = json.loads(path.read_text()) if path.exists() else {}
        state.setdefault("projects", {})[str(root)] = {"hasTrustDialogAccepted": True}
        path.write_text(json.dumps(state))

    def turns(self, cwd, prompts):
        """Send one process each prompt, once it has answered the one before."""
        streaming = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
        with self._server("-p", *streaming, cwd=cwd) as process:
            for prompt in prompts:
                message = {"type": "user", "message": {"role": "user", "content": prompt}}
                print(json.dumps(message), file=process.stdin, flush=True)
                assert any(row["type"] == "result" for row in map(json.loads, process.stdout))

    def _arguments(self, prompt, flags):
        permissions = ["--permission-mode", self.permission_mode, "--allowedTools", "Bash,Agent"]
        return ["-p", prompt, "--output-format", "json", *permissions, *flags]

    def _shell(self, command):
        return use("Bash", command=command, description="Run a command")

    def _call_lore(self, tool, arguments):
        return Use(f"mcp__lore__{tool}", arguments)


class Codex(Host):
    name = "codex"

    def __init__(self, user, model):
        super().__init__(user, model)
        self.env["MADE_UP_KEY"] = "made-up"
        # The default model calls every tool from JavaScript. "gpt-5.5" calls them directly.
        self.model_name = None
        # Not every machine can run Codex's sandbox, which only commands need.
        self.sandbox = "danger-full-access"
        self.folder = user.folder / ".codex"
        self.folder.mkdir(exist_ok=True)
        self.configure(
            'model_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{model.url}/v1"\nenv_key = "MADE_UP_KEY"\n'
            'wire_api = "responses"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
        )

    def configure(self, text):
        with open(self.folder / "config.toml", "a") as config:
            config.write(text)

    def trust_project(self, root):
        self.configure(f'\n[projects.{json.dumps(str(root))}]\ntrust_level = "trusted"\n')

    def hooks(self, cwd=None):
        """What the review screen lists."""
        with self._app_server() as ask:
            return self._listed(ask, cwd)

    def trust_hooks(self, cwd=None):
        """Trust every hook that applies in a folder, by the calls that the review screen makes."""
        with self._app_server() as ask:
            state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in self._listed(ask, cwd)}
            ask("config/batchWrite", edits=[{"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}])

    def _listed(self, ask, cwd):
        (listed,) = ask("hooks/list", cwds=[str(cwd or self.user.folder)])["data"]
        assert listed["warnings"] == listed["errors"] == []
        return listed["hooks"]

    @contextlib.contextmanager
    def _app_server(self):
        with self._server("app-server", cwd=self.user.folder) as process:

            def ask(method, **params):
                print(json.dumps({"id": method, "method": method, "params": params}), file=process.stdin, flush=True)
                reply = next(frame for frame in map(json.loads, process.stdout) if frame.get("id") == method)
                assert "result" in reply, reply
                return reply["result"]

            ask("initialize", clientInfo={"name": "tests", "version": "0"})
            yield ask

    def _arguments(self, prompt, flags):
        model = ["--model", self.model_name] if self.model_name else []
        return ["exec", "--json", "--sandbox", self.sandbox, *model, *flags, prompt]

    def _shell(self, command):
        # A login shell would reset PATH.
        return self._tool("exec_command", {"cmd": command, "login": False})

    def _call_lore(self, tool, arguments):
        return self._tool(tool, arguments, "mcp__lore")

    def _tool(self, tool, arguments, namespace=None):
        if self.model_name:
            return Use(tool, arguments, namespace)
        function = f"{namespace}__{tool}" if namespace else tool
        return Use("exec", f"text(await tools.{function}({json.dumps(arguments)}))")


class Opencode(Host):
    name = "opencode"

    def __init__(self, user, model):
        super().__init__(user, model)
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.env |= {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
        self.folder = user.folder / ".config/opencode"
        self.keep_offline(self.folder)
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model.url}/v1", "apiKey": "made-up"},
            "models": {name: {"limit": {"context": 100_000, "output": 4_000}} for name in ("usual", "other")},
        }
        config = {"model": "scripted/usual", "small_model": "scripted/usual", "enabled_providers": ["scripted"]}
        config |= {"share": "disabled", "snapshot": False, "provider": {"scripted": provider}}
        (self.folder / "opencode.json").write_text(json.dumps(config, indent=2))

    @staticmethod
    def keep_offline(folder):
        """opencode installs a package into each folder of settings, unless a lock file says that it is there."""
        (folder / "node_modules").mkdir(parents=True, exist_ok=True)
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        (folder / "package-lock.json").write_text(json.dumps(lock))

    @contextlib.contextmanager
    def serving(self, cwd, env=None):
        """opencode as its terminal interface runs it: one server that outlives a turn, for `turn` and `post`."""
        with self._server("serve", "--hostname", "127.0.0.1", "--port", "0", cwd=cwd, env=env) as process:
            self._address = next(found[1] for line in process.stdout if (found := re.search(r"http://(\S+)", line)))
            yield

    def post(self, route, /, **fields):
        with contextlib.closing(http.client.HTTPConnection(self._address, timeout=120)) as connection:
            connection.request("POST", route, json.dumps(fields), {"Content-Type": "application/json"})
            response = connection.getresponse()
            body = response.read()
        assert response.status < 300, body
        return json.loads(body or "null")

    def turn(self, prompt, *script, session=None, wait=True, **fields):
        """Like `session`, in the server. The script may go on into a turn that a hook asks for."""
        self.session_id = session or self.post("/session")["id"]
        with self._following(script) as requests:
            parts = [{"type": "text", "text": prompt}]
            route = f"/session/{self.session_id}/{'message' if wait else 'prompt_async'}"
            self.printed = json.dumps(self.post(route, parts=parts, **fields))
            until(lambda: not self.model.script)
        return requests

    def _arguments(self, prompt, flags):
        return ["run", "--format", "json", *flags, *prompt.split(" ")]

    def _shell(self, command):
        return use("bash", command=command, description="Run a command")

    def _call_lore(self, tool, arguments):
        return Use(f"lore_{tool}", arguments)
