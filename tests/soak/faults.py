"""One daemon lives through each fault, round after round. It must name the fault, and get over it unaided."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import psutil

from tests.soak.clients import Clients
from tests.support.remotes import Remote, sync
from tests.support.simulation import SKEWED
from tests.support.transcripts import Claude
from tests.support.user import BIN, Refusal, User, until

YEAR = 365 * 86_400
PATIENCE = 90


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


class Faults:
    def __init__(self, folder, chance):
        self.chance, self.remote = chance, Remote(folder)
        (disk := folder / "disk").mkdir()
        mount("-t", "tmpfs", "-o", "size=200m", "soak", disk)
        self.disk, self.user = disk, User(folder / "user", disk / "lore").record_sessions()
        self.shop = self.user.repository("shop", "git@github.com:acme/shop.git")
        self.clients, self.skew, self.said = Clients(self.user, self.shop), folder / "skew", {}

    def run(self, rounds):
        faults = [self.full_disk, self.read_only_home, self.deleted_socket, self.corrupt_index]
        faults += [self.clock_forward, self.clock_back, self.hanging_remote]
        sizes = []
        try:
            self.boot()
            sizes.append(self.size())
            with self.clients.working():
                for number in range(1, rounds + 1):
                    # Some jobs wait a minute before they try again, unless they are asked to.
                    self.unaided = number % 5 == 0
                    for fault in self.chance.sample(faults, len(faults)):
                        self.live_through(fault)
                    sizes.append(self.size())
            self.start_on_bad_disks()
            self.check()
        except BaseException:
            print(self.user.ctl("logs", "-n", "40").stdout, self.user.run([BIN / "lorectl", "status"]).stdout)
            raise
        finally:
            self.user.close()
            subprocess.run(["umount", "--lazy", self.disk], check=True)
        for fault, said in self.said.items():
            print(f"{fault}: {said}")
        print(
            "At the start and after each round, MB and descriptors:",
            ", ".join(f"{its[0] / 1e6:.0f}/{its[1]}" for its in sizes),
        )
        assert sizes[-1][0] <= sizes[0][0] + 50e6, "memory leaks"
        assert sizes[-1][1] <= sizes[0][1] + 20, "descriptors leak"
        self.clients.report()

    def boot(self):
        self.skew.write_text("0")
        self.user.configure(f'[backup]\nurl = "{self.remote}"\ntimeout_seconds = 3\n')
        # Root is stopped by no file's mode until it gives up these.
        bound = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search,-fowner"]
        argv = [*bound, sys.executable, "-P", SKEWED, self.skew, "lored", "--home", self.user.home]
        self.daemon = psutil.Popen(argv, env=self.user.env, cwd=self.user.folder, stderr=subprocess.DEVNULL)
        until(lambda: self.user.run([BIN / "lorectl", "status"]).returncode == 0, PATIENCE)
        self.user.remember("The staging database listens on port 5433")
        Claude(self.user, self.shop).say("The capybara is in this session")
        self.user.rpc("wait")

    def live_through(self, fault):
        self.fault, before = fault.__name__.replace("_", " "), self.user.rpc("status")["incidents"]
        self.known = [incident["time"] for incident in before]
        with fault():
            for _ in range(3):
                self.clients.prompt()
        self.is_over()
        assert self.user.rpc("status")["pid"] == self.daemon.pid

    def is_over(self):
        saved = self.clients.acknowledged.total()
        until(lambda: self.clients.acknowledged.total() > saved, PATIENCE)
        if not self.unaided:
            sync(self.user)
            self.user.rpc("wait")
        until(lambda: not self.user.rpc("status")["problems"], PATIENCE, pause=0.2)
        assert self.user.found("staging database", limit=1)

    def is_named(self, *wordings):
        def telling():
            status = json.loads(self.user.run([BIN / "lorectl", "status", "--json"]).stdout)
            incidents = [its["text"] for its in status.get("incidents", ()) if its["time"] not in self.known]
            said = [*status.get("problems", ()), *incidents, status.get("error", {}).get("message", "")]
            return next((text for text in said if any(words in text for words in wordings)), None)

        self.said[self.fault] = until(telling, PATIENCE, pause=0.1)

    def is_refused(self, *wordings):
        """What is left of a block, or of an open file, may still take some writes."""
        done = until(lambda: (done := self.clients.write()).returncode and done, PATIENCE)
        assert any(words in done.stderr for words in wordings), done.stderr
        self.is_named(*wordings)

    def size(self):
        """The least of a few looks, since a client or a worker may be passing."""
        looks = [(self.user.rpc("wait"), self.daemon.memory_info().rss, self.daemon.num_fds()) for _ in range(5)]
        return min(its[1] for its in looks), min(its[2] for its in looks)

    def check(self):
        assert self.user.json("reindex")["problems"] == []
        self.clients.check(self.user)
        assert self.user.rpc("recall", query="capybara", cwd=self.shop)["hits"], "a session is lost"
        sync(self.user)
        assert max(self.clients.acknowledged).encode() in self.remote.text()

    # The faults

    @contextlib.contextmanager
    def full_disk(self):
        with self.filled():
            self.is_refused("disk is full")
            assert self.user.found("staging database", limit=1)
            yield

    @contextlib.contextmanager
    def filled(self):
        with open(filler := self.disk / "filler", "wb", buffering=0) as file:

            def fill():
                with contextlib.suppress(OSError):
                    while True:
                        file.write(bytes(1 << 12))
                return self.clients.write().returncode

            until(fill, PATIENCE)
            yield
        filler.unlink()

    @contextlib.contextmanager
    def read_only_home(self):
        def allow(change):
            subprocess.run(["chmod", "-R", change, self.user.home], stderr=subprocess.DEVNULL)
            self.user.socket.chmod(0o600)

        allow("a-w")
        # An open segment takes writes until it is full.
        with contextlib.suppress(Refusal):
            for _ in range(6):
                self.user.remember(f"Filling {self.chance.randrange(1_000):03} " * 5_000, key="filling")
        self.is_refused("permission is denied")
        assert self.user.found("staging database", limit=1)
        yield
        allow("u+w")

    @contextlib.contextmanager
    def deleted_socket(self):
        self.user.socket.unlink()
        yield
        self.is_named("socket was removed")

    @contextlib.contextmanager
    def corrupt_index(self):
        index = self.user.home / "index"
        for path in (index / (index / "current").read_text()).rglob("*"):
            with contextlib.suppress(OSError), open(path, "r+b") as file:
                file.write(self.chance.randbytes(os.fstat(file.fileno()).st_size))
        yield
        self.is_named("index is built anew")

    def clock_forward(self):
        return self.clock(10 * YEAR, "went forward")

    def clock_back(self):
        return self.clock(-10 * YEAR, "went back")

    @contextlib.contextmanager
    def clock(self, error, words):
        def set_clock(seconds, words):
            self.skew.write_text(str(seconds))
            self.daemon.send_signal(signal.SIGUSR1)
            self.is_named(words)

        set_clock(error, words)
        self.user.rpc("wait")
        assert self.clients.write().returncode == 0
        yield
        said = self.said[self.fault]
        set_clock(0, "went back" if error > 0 else "went forward")
        self.said[self.fault] = said

    @contextlib.contextmanager
    def hanging_remote(self):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            self.user.ctl("config", "set", "backup.url", f"git://127.0.0.1:{silent.getsockname()[1]}/a.git")
            self.is_named("silent for")
            assert self.clients.write().returncode == 0
            yield
            self.user.ctl("config", "set", "backup.url", self.remote)

    def start_on_bad_disks(self):
        self.fault = "read-only disk, at start"
        self.user.stop()
        until(lambda: subprocess.run(["mount", "-o", "remount,ro", self.disk], capture_output=True).returncode == 0)
        self.clients.prompt()
        self.is_refused("Read-only file system")
        mount("-o", "remount,rw", self.disk)
        self.fault = "full disk, at start"
        with self.filled():
            self.user.kill()
            self.clients.prompt()
            self.is_refused("disk is full", "No space left")
        until(lambda: self.clients.write().returncode == 0, PATIENCE)
