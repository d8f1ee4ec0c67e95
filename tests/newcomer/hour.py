"""An unprivileged user with a new home installs Lore, is reminded of a lesson, upgrades beside an agent, and leaves."""

import json
import os
import pwd
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.client.wiring import IN_USE, load, snapshot, write
from tests.docs.examples import README, blocks
from tests.newcomer.releases import LATER
from tests.support.shim import Shim
from tests.support.user import User, until

NOBODY = pwd.getpwnam("nobody")
UNPRIVILEGED = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"] * (
    os.getuid() == 0
)
# What tells an installer how to reach its index.
NETWORK = ("SSL_CERT_FILE", "PIP_CERT", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "HF_HUB_DISABLE_XET")
HOSTS_FOLDERS = (".claude", ".codex", ".cursor", ".config")


class Newcomer(User):
    def __init__(self, folder):
        super().__init__(folder, folder / ".local/share/lored")
        self.env = {"HOME": str(self.folder), "PATH": os.defpath, "LANG": "C.UTF-8"}
        self.env |= {name: os.environ[name] for name in NETWORK if name in os.environ}

    def shell(self, command, cwd=None, **options):
        done = self.run([*UNPRIVILEGED, "bash", "-ec", command], cwd=cwd, timeout=900, **options)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def take_over(self):
        if UNPRIVILEGED:
            subprocess.run(["chown", "-R", f"{NOBODY.pw_uid}:{NOBODY.pw_gid}", self.folder], check=True)

    def status(self):
        return json.loads(self.shell("lorectl status --json"))

    def settings(self):
        return {name: its for name, its in snapshot(self).items() if name.startswith(HOSTS_FOLDERS)}

    def spend_an_hour(self, releases, route):
        self.shop = self.repository("shop", "git@github.com:acme/shop.git")
        for name, text in IN_USE.items():
            write(self.folder / name, text)
        (self.folder / "bin").mkdir()
        for name, program in {"python3": releases.python, **releases.tools}.items():
            (self.folder / "bin" / name).symlink_to(program)
        self.env["PATH"] = ":".join(
            [*(f"{self.folder}/{its}" for its in ("bin", ".lore-venv/bin", ".local/bin")), os.defpath]
        )
        self.take_over()
        before, started = self.settings(), time.monotonic()
        self.shell(releases.install(route, "now"))
        installed = time.monotonic()
        self.shell("lorectl init --yes --no-service")
        for command in re.findall(r"^\$ (.*)", blocks(README, "console")[0], re.MULTILINE):
            self.shell(command, self.shop)
        assert "make db-migrate" in self.start_session()
        recalled = time.monotonic()
        self.shell("lorectl wait")
        search = self.status()["search"]
        page = self.shell("curl -fsSL -b '' \"$(lorectl ui --no-open | grep -o 'http://[^ ]*')\"")
        assert "main.js" in page
        written = self.upgrade(releases.install(route, "later"))
        self.shell("lorectl wait")
        assert self.status()["search"] == search
        self.shell(f"lorectl uninstall --yes && {releases.remove(route)}")
        assert (self.settings(), self.daemons()) == (before, [])
        assert self.segments()
        return (
            f"installed in {installed - started:.0f} s, first lesson at {recalled - started:.0f} s; search: {search}; "
            f"{written} writes during the upgrade, all kept"
        )

    def start_session(self):
        """By the command in Claude Code's settings."""
        command = load(self.folder / ".claude/settings.json")["hooks"]["SessionStart"][-1]["hooks"][0]
        payload = {"hook_event_name": "SessionStart", "cwd": str(self.shop), "session_id": os.urandom(8).hex()}
        argv = [command["command"], *command["args"]] if "args" in command else ["sh", "-c", command["command"]]
        done = self.run([*UNPRIVILEGED, *argv], stdin=json.dumps(payload))
        # uv takes Python itself away for an instant. The shell then says so, which blocks nothing.
        assert (done.returncode, done.stderr) == (0, "") or done.returncode == 127, done.stderr
        return done.stdout

    def upgrade(self, command):
        server, wired = load(self.folder / ".claude.json")["mcpServers"]["lore"], self.settings()
        enough, written = threading.Event(), []

        def work(shim):
            while not enough.wait(0.1):
                shim.call("remember", text="Still here", key=(key := f"during-{len(written)}"))
                written.append(key)
                self.start_session()

        agents_server = [*UNPRIVILEGED, server["command"], *server["args"]]
        with Shim(self, command=agents_server) as shim, ThreadPoolExecutor() as pool:
            agent = pool.submit(work, shim)
            try:
                self.shell(command)
                count = len(written)
                until(lambda: agent.done() or len(written) > count + 3, 120)
            finally:
                enough.set()
            agent.result()
        until(lambda: json.loads(self.shell("lorectl start --json"))["version"] == LATER, 90, pause=1)
        kept = [json.loads(line) for line in self.shell("lorectl export").splitlines()]
        assert {its["key"]: its["recurrences"] for its in kept if "during" in its["key"]} == dict.fromkeys(written, 1)
        assert "<lore-recall>" in self.start_session()
        self.shell("lorectl init --yes --no-service")
        assert (self.settings(), self.status()["problems"]) == (wired, [])
        return len(written)
