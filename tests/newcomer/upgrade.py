"""A lived-in home of the first release is upgraded to this checkout: `tests/run --upgrade`. It needs a package index.

A user has a laptop and a desktop, which share a personal store and a team's. The laptop is upgraded while an agent is
at work, and then uses what is new. The desktop goes on with the first release, and is upgraded last.
"""

import argparse
import contextlib
import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lore_client import __version__
from tests.client.wiring import EVERY_HOST, HOOKS, init, load
from tests.promises import habits
from tests.promises.lived_in import answers, as_far_as
from tests.support.graph import facts
from tests.support.guards import stopped
from tests.support.inboxes import AGENT
from tests.support.learning import REMEDY, error
from tests.support.remotes import Remote, connect, sync, traces
from tests.support.shim import Shim
from tests.support.user import Refusal, User, until

FIRST_RELEASE = "27486bb"
ROOT = Path(__file__).parents[2]
QUESTIONS = [
    ("list", {"scope": "*", "all": True, "limit": 1000}),
    ("history", {"id": "global::staging"}),
    ("graph", {"entity": "Payments API", "scope": "*"}),
    ("graph", {"entity": "Ledger", "scope": "*", "as_of": "2025-02-01"}),
    ("graph", {"entity": "k8s:east", "scope": "*"}),
    ("recall", {"query": "capybara", "scope": "*", "kind": "passage"}),
    ("tokens", {}),
    ("config", {"key": "budgets.prompt"}),
]
# Ranking may get better, and the agent is told memories meanwhile.
FREE = ("score", "snippet", "deliveries", "last_delivered")
SESSION_START = {"claude": "SessionStart", "codex": "SessionStart", "cursor": "sessionStart"}


def pip(environment, *arguments):
    done = subprocess.run([environment / "bin/pip", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def build_wheels(folder):
    """Returns the first release's wheel, and the checkout's."""
    source = folder / "first-release"
    subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "-q", FIRST_RELEASE], check=True)
    for name, project in {"first": source, "present": ROOT}.items():
        pip(Path(sys.prefix), "wheel", "--no-deps", "--wheel-dir", folder / name, project)
    return [next((folder / name).glob("*.whl")) for name in ("first", "present")]


def _filled_in(placeholder, payload):
    """The value that a host gives to a placeholder such as `${tool_input.file_path}`."""
    return functools.reduce(lambda value, name: (value or {}).get(name, ""), re.findall(r"\w+", placeholder), payload)


class Device(User):
    """A user with an installation of their own, and a clone of the shop."""

    def __init__(self, folder, environment, wheel, shop):
        super().__init__(folder)
        self.environment = environment
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        self.install(wheel)
        self.env["PATH"] = f"{environment / 'bin'}:{os.defpath}"
        self.shop = self.folder / "shop"
        self.git("clone", "-q", shop, self.shop, cwd=self.folder)
        self.git("remote", "set-url", "origin", "git@github.com:acme/shop.git", cwd=self.shop)
        init(self, *EVERY_HOST)
        # An agent's MCP server. It runs to the end, and so stays the first release's.
        server = load(self.folder / ".claude.json")["mcpServers"]["lore"]
        self.server = Shim(self, command=[server["command"], *server["args"]], cwd=self.shop)

    def close(self):
        with self.server:
            super().close()

    def install(self, wheel):
        pip(self.environment, "install", wheel)

    def ctl(self, *arguments, **options):
        done = self.run([self.environment / "bin/lorectl", *arguments], **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def fire(self, host, event, session, **fields):
        """Run the hook that `init` has wired for an event, as its host would. Returns what it prints."""
        wired = load(self.folder / HOOKS[host])["hooks"][event][0]
        (hook,) = wired.get("hooks", [wired])
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.shop), **fields}
        if host == "cursor":
            payload |= {"conversation_id": session, "workspace_roots": [str(self.shop)], "cursor_version": "2"}
        if hook.get("type") == "mcp_tool":
            arguments = {name: _filled_in(value, payload) for name, value in hook["input"].items()}
            result = self.server.ask("tools/call", name=hook["tool"], arguments=arguments)["result"]
            return "".join(block["text"] for block in result["content"])
        done = self.run(shlex.split(hook["command"]), stdin=json.dumps(payload), cwd=self.shop)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def is_told(self, words, host, event, **fields):
        """Wait until a new session is told these words. On a busy machine, a hook may rightly give up."""
        return until(lambda: words in self.fire(host, event, os.urandom(8).hex(), **fields), 60, pause=0.5)

    def served(self):
        """The texts of the memories that are in force in the shop, by key. Those that never sync are left out."""
        listed = self.rpc("list", cwd=self.shop, limit=1000)["items"]
        keys = {item["key"] for item in listed if item["store"] != "device"}
        return {key: self.read(key, cwd=self.shop)["text"] for key in keys}

    def problems(self):
        return self.rpc("wait")["problems"]

    def journal_lines(self):
        segments = (*self.segments("personal"), *self.segments("acme"))
        return {line for segment in segments for line in segment.read_bytes().splitlines()}


def upgrade_beside_an_agent(device, wheel):
    """Returns the keys of the writes that were acknowledged to the agent."""
    enough, written = threading.Event(), []

    def work():
        while not enough.wait(0.1):
            key = f"during-{len(written)}"
            device.server.call("remember", text=f"Parcel {len(written)} has arrived", key=key, scope="project::parcels")
            written.append(key)
            device.fire("claude", "UserPromptSubmit", "at-work", prompt="Which port does staging listen on?")

    with ThreadPoolExecutor() as pool:
        agent = pool.submit(work)
        try:
            until(lambda: agent.done() or written, 60)
            device.install(wheel)
            # Nobody restarts the daemon. The agent's own calls have to bring the new one.
            until(lambda: agent.done() or _version_of(device) == __version__, 120, pause=0.5)
            count = len(written)
            until(lambda: agent.done() or len(written) > count + 3, 120)
        finally:
            enough.set()
        agent.result()
    return written


def _version_of(device):
    with contextlib.suppress(OSError, Refusal):  # Between the two daemons, none answers.
        return device.rpc("status")["version"]


def check_that_all_opens(laptop, before, written):
    assert laptop.problems() == []
    parcels = laptop.rpc("list", scope="project::parcels", limit=1000)["items"]
    assert {item["key"]: item["recurrences"] for item in parcels} == dict.fromkeys(written, 1)
    for earlier, now in zip(before, answers(laptop, QUESTIONS, FREE), strict=True):
        expected, answer = earlier["answer"], now["answer"]
        if earlier["ask"] == "list":
            expected, answer = ({item["id"]: item for item in reply["items"]} for reply in (expected, answer))
        assert as_far_as(expected, answer) == expected, (expected, answer)
    assert traces(laptop, "wombat") == []


def check_that_old_hooks_answer(laptop):
    for host, event in SESSION_START.items():
        laptop.is_told("5434", host, event)
    api = {"tool_name": "Read", "tool_input": {"file_path": str(laptop.shop / "src/api/orders.py")}}
    laptop.is_told("Validate every request", "claude", "PreToolUse", **api)
    failed = {"tool_name": "Bash", "tool_input": {"command": "python app/report.py"}, "error": error(laptop.shop)}
    laptop.is_told(REMEDY, "claude", "PostToolUseFailure", **failed)


def check_the_device_that_stayed_behind(laptop, desktop):
    """It serves what the laptop serves, or else nothing, and then says that it must be upgraded."""
    sync(laptop, desktop)
    ours, theirs = laptop.served(), desktop.served()
    wrong = {key: text for key, text in theirs.items() if ours.get(key) != text}
    wrong |= dict.fromkeys(set(facts(desktop, scope="*")) - set(facts(laptop, scope="*")), "fact")
    advice = [problem for problem in desktop.problems() if "Upgrade Lore" not in problem]
    assert (wrong, advice) == ({}, []), (wrong, advice)
    assert {"deploy", "backups", "logs", "no-npm", "drafts"} <= theirs.keys()
    assert habits.TRAP in theirs.values()
    assert desktop.problems()
    return sorted(ours.keys() - theirs.keys())


def check_that_it_damages_nothing(laptop, desktop):
    """It writes, lets its agent try to lift a guard, and purges, which rewrites the journals and their history."""
    lines, served = laptop.journal_lines(), laptop.served()
    desktop.remember("The desktop has two screens", key="screens", cwd=desktop.shop)
    desktop.remember("Backups run at one", key="backups", cwd=desktop.shop)
    desktop.remember("Install with anything", key="no-npm", caller=AGENT, cwd=desktop.shop)
    desktop.rpc("revise", id="no-npm", action="archive", reason="In the way", caller=AGENT, cwd=desktop.shop)
    purged = desktop.read("drafts", cwd=desktop.shop)["id"]
    desktop.ctl("purge", purged, "--yes")
    sync(desktop, laptop)
    assert {line for line in lines - laptop.journal_lines() if purged.encode() not in line} == set()
    del served["drafts"]
    assert laptop.served() == served | {"screens": "The desktop has two screens", "backups": "Backups run at one"}
    assert laptop.found("nightly dump", cwd=laptop.shop) == ["backups"]
    assert "pnpm add" in stopped(laptop, laptop.shop, command="npm install")
    assert (laptop.problems(), traces(laptop, "as drafts")) == ([], [])


def check_that_it_catches_up(laptop, desktop, wheel):
    desktop.install(wheel)
    # The first release's daemon still runs, and answers this.
    desktop.ctl("status")
    init(desktop, "--no-model", *EVERY_HOST)
    until(lambda: desktop.json("start")["version"] == __version__, 120, pause=1)
    sync(desktop, laptop)
    assert (desktop.problems(), desktop.served()) == ([], laptop.served()), desktop.problems()
    assert facts(desktop, scope="*") == facts(laptop, scope="*")
    assert "pnpm add" in stopped(desktop, desktop.shop, command="npm install")


def run(folder, environments):
    first, present = build_wheels(folder)
    personal, team = Remote(folder), Remote(folder, "team.git")
    shop = personal.owner.repository("shop")
    with contextlib.ExitStack() as stack:
        laptop, desktop = (
            stack.enter_context(contextlib.closing(Device(folder / name, environments / name, first, shop)))
            for name in ("laptop", "desktop")
        )
        connect(personal, laptop, desktop)
        for device in (laptop, desktop):
            device.ctl("store", "add", "acme", team)
        habits.use_first_release(laptop, laptop.shop)
        habits.write_what_release_0_2_changes(laptop, laptop.shop)
        sync(laptop, desktop)
        before = answers(laptop, QUESTIONS, FREE)
        print("Two devices have lived with the first release.", flush=True)

        written = upgrade_beside_an_agent(laptop, present)
        check_that_all_opens(laptop, before, written)
        check_that_old_hooks_answer(laptop)
        print(f"The laptop is upgraded, kept all {len(written)} writes, and answers the old hooks.", flush=True)

        init(laptop, "--no-model", *EVERY_HOST)
        habits.use_release_0_2(laptop, laptop.shop)
        withheld = check_the_device_that_stayed_behind(laptop, desktop)
        check_that_it_damages_nothing(laptop, desktop)
        print(f"The desktop syncs and asks to be upgraded. It does not serve: {', '.join(withheld)}.", flush=True)

        check_that_it_catches_up(laptop, desktop, present)
        print("The desktop is upgraded, and serves what the laptop serves.")


def main():
    parser = argparse.ArgumentParser("tests/run --upgrade")
    parser.add_argument("--environments", type=Path, help="keep the two installations here, for a quicker next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder), (options.environments or Path(folder, "environments")).resolve())


if __name__ == "__main__":
    main()
