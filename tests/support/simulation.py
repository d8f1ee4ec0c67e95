"""Five devices with real daemons and one bare remote, under seeded writes and faults.

The seed fixes what is done. When each sync lands is left to the machine, so every run is another interleaving.
"""

import contextlib
import http.client
import json
import random
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.support.remotes import Remote, document, exported, exported_keys, store_of
from tests.support.user import Refusal, User, until

SKEWED = Path(__file__).with_name("skewed.py")
HOUR = 3_600
# How wrong each device's clock is. The last one joins halfway, as a copy of a running device's home.
SKEWS = (0, -3 * HOUR, 2 * HOUR, -400 * 24 * HOUR, 30 * 24 * HOUR)
SHARED_KEYS, DOCUMENTS = 12, 4


class Device(User):
    def __init__(self, folder, remote, skew):
        super().__init__(folder)
        self.remote, self.skew, self.link = remote, skew, self.folder / "network.git"
        self.link.symlink_to(remote.path)

    def boot(self):
        self.configure(f'[backup]\nurl = "{self.link}"\ninterval_seconds = 5\n')
        (skew := self.folder / "skew").write_text(str(self.skew))
        argv = [sys.executable, "-P", SKEWED, skew, "lored", "--home", self.home]
        self.process = subprocess.Popen(argv, env=self.env, cwd=self.folder, stderr=subprocess.DEVNULL)
        until(self.answers, 60)

    def answers(self):
        assert self.process.poll() is None
        with contextlib.suppress(OSError, http.client.HTTPException):
            return self.rpc("status")

    def crash(self):
        self.process.kill()
        self.process.wait()

    def runs_git(self):
        with contextlib.suppress(psutil.Error):
            return any(
                its.name().startswith("git") for its in psutil.Process(self.process.pid).children(recursive=True)
            )

    def try_to_sync(self):
        with contextlib.suppress(OSError, http.client.HTTPException):  # It was killed meanwhile.
            self.rpc("backup")

    def is_at_rest(self):
        store = self.home / "stores/personal"
        return (
            store_of(self)["state"] == "synced"
            and self.git("rev-parse", "--revs-only", "HEAD", cwd=store) == self.remote.git("rev-parse", "HEAD")
            # A home that is copied while git writes has a damaged repository, which is set aside.
            and not self.git("--no-optional-locks", "status", "--porcelain", ":!.git-damaged", cwd=store)
        )

    def documents(self):
        return {path.name: path.read_text() for path in document(self, "me").glob("*.md")}


class Simulation:
    def __init__(self, folder, seed):
        self.folder, self.chance, self.remote = folder, random.Random(seed), Remote(folder)
        self.devices, self.done = [], Counter()
        # What has been acknowledged: by key, the texts and the reasons for archiving; and the lines of documents.
        self.acknowledged, self.lines = defaultdict(set), set()
        self.pool, self.syncs = ThreadPoolExecutor(len(SKEWS)), {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for device in self.devices:
            device.crash()
            device.close()
        self.pool.shutdown()

    def run(self, operations, *, faults):
        """`faults` is how many there are of each kind."""
        for _ in SKEWS[:-1]:
            self.add_device().boot()
        usual = {self.write: 40, self.rewrite: 25, self.archive: 10, self.edit_document: 10, self.sync: 15}
        steps = [self.go_offline, self.go_online, self.kill_in_mid_sync] * faults
        steps += self.chance.choices(list(usual), list(usual.values()), k=operations - len(steps) - 1)
        self.chance.shuffle(steps)
        steps.insert(len(steps) // 2, self.copy_home)
        for number, step in enumerate(steps):
            step(self.chance.choice(self.devices), f"step-{number:06}")
            self.done[step.__name__] += 1

    def add_device(self):
        number = len(self.devices)
        self.devices.append(Device(self.folder / f"device-{number}", self.remote, SKEWS[number]))
        return self.devices[-1]

    # The steps

    def write(self, device, mark, key=None):
        key = key or mark
        device.remember(f"Written at {mark}", key=key, tags=self.chance.sample("abcd", 2))
        self.acknowledged[key].add(f"Written at {mark}")

    def rewrite(self, device, mark):
        self.write(device, mark, f"shared-{self.chance.randrange(SHARED_KEYS)}")

    def archive(self, device, mark):
        key = f"shared-{self.chance.randrange(SHARED_KEYS)}"
        try:
            if device.rpc("revise", id=f"global::{key}", action="archive", reason=mark)["outcome"] == "archived":
                self.acknowledged[key].add(mark)
        except Refusal as refusal:
            if refusal.code != "not_found":  # This device has not heard of it yet.
                raise

    def edit_document(self, device, mark):
        name, place = f"me/{self.chance.randrange(DOCUMENTS)}.md", self.chance.random()
        path = document(device, name)
        lines = path.read_text().splitlines() if path.exists() else [f"Line {number}" for number in range(40)]
        lines.insert(int(place * len(lines)), f"Added at {mark}")
        document(device, "me/.saving", "\n".join(lines) + "\n").replace(path)
        self.lines.add(f"Added at {mark}")

    def sync(self, device, _):
        """It runs beside the steps that follow."""
        if device in self.syncs:
            self.syncs[device].result()
        self.syncs[device] = self.pool.submit(device.try_to_sync)

    def go_offline(self, device, _):
        if sum(its.link.exists() for its in self.devices) > 2:
            device.link.unlink(missing_ok=True)

    def go_online(self, *_):
        for device in [its for its in self.devices if not its.link.exists()][:1]:
            device.link.symlink_to(self.remote.path)

    def kill_in_mid_sync(self, device, mark):
        self.write(device, mark)
        self.sync(device, mark)
        syncing, moment = self.syncs[device], time.monotonic() + self.chance.uniform(0, 0.25)
        until(lambda: syncing.done() or (time.monotonic() > moment and device.runs_git()), 60)
        self.done["killed before the sync had ended"] += not syncing.done()
        device.crash()
        device.boot()

    def copy_home(self, device, _):
        copy = self.add_device()
        with contextlib.suppress(shutil.Error):  # The socket, and files that went while it was being copied.
            shutil.copytree(device.home, copy.home)
        copy.boot()

    # The outcome

    def settle(self, seconds):
        """The network returns and an agent starts on each device. Nobody runs a command. Returns how long it takes."""
        started = time.monotonic()
        for syncing in self.syncs.values():
            syncing.result()
        for _ in self.devices:
            self.go_online()
        for device in self.devices:
            start = {"hook_event_name": "SessionStart", "cwd": str(device.folder), "session_id": "last"}
            assert device.post("hook/claude", json.dumps(start))[0] == 200

        until(lambda: all(its.is_at_rest() for its in self.devices), seconds, pause=0.5)
        return time.monotonic() - started

    def check(self):
        """Returns the export."""
        first, *others = self.devices
        export, documents = exported(first), first.documents()
        for device in others:
            assert exported(device) == export
            assert device.documents() == documents
        assert [device.rpc("wait")["problems"] for device in self.devices] == [[]] * len(SKEWS)
        assert sorted(exported_keys(first)) == sorted(self.acknowledged)
        for key, written in self.acknowledged.items():
            revisions = first.rpc("history", id=f"global::{key}")["revisions"]
            reasons = {its["changes"].get("status", {}).get("reason") for its in revisions}
            assert not written - reasons - {its["text"] for its in revisions}, key
        history = self.remote.text().decode(errors="replace")
        assert not self.lines - set(history.splitlines())
        assert "<<<<<<<" not in history
        return export
