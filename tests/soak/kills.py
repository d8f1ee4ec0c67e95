"""SIGKILLs at random points of writes, imports, compiles and syncs."""

import contextlib
import http.client
import itertools
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.soak.clients import Clients
from tests.support.extraction import literally
from tests.support.provider import ScriptedProvider
from tests.support.remotes import Remote, connect, document, exported, sync
from tests.support.user import BIN, User, is_gone, until

IMPORTED, COMPILED = 20, 3
# The share of kills that strike one of the daemon's workers, where it has one.
AT_WORKERS = 0.15


class Kills:
    def __init__(self, folder, chance):
        self.chance, self.remote = chance, Remote(folder)
        self.user, self.other = User(folder / "laptop"), User(folder / "desktop")
        self.clients = Clients(self.user, self.user.repository("shop", "git@github.com:acme/shop.git"))
        self.numbers, self.services, self.killed, self.orphans = itertools.count(), [], Counter(), []

    def run(self, count):
        with ScriptedProvider(literally) as provider, contextlib.closing(self.user), contextlib.closing(self.other):
            provider.configure(self.user, daily_tokens=10**9)
            connect(self.remote, self.user, self.other)
            self.user.remember("The staging database listens on port 5433")
            with self.clients.working(), ThreadPoolExecutor(1) as pool:
                self.strike(pool, count)
            self.check()
        print("Kills:", ", ".join(f"{number:,} {where}" for where, number in sorted(self.killed.items())))
        self.clients.report()

    def strike(self, pool, count):
        """A kill counts only if its client was still waiting. The client then starts a daemon, and asks again."""
        works = [self.write, self.import_, self.compile, self.sync]
        longest = {}
        for work in works:
            command, started = work(), time.monotonic()
            command()
            longest[work] = time.monotonic() - started
        while self.killed.total() < count:
            work = works[self.killed.total() % len(works)]
            command, daemon = work(), until(self.daemon, 60)
            running = pool.submit(command)
            until(lambda running=running: running.done() or self.is_asking(), 60, pause=0.002)
            moment = time.monotonic() + self.chance.uniform(0, longest[work])
            until(lambda running=running, moment=moment: running.done() or time.monotonic() > moment, 600, pause=0.001)
            if running.done():
                longest[work] *= 0.9
            else:
                longest[work] *= 1.02
                self.kill(daemon, work.__name__.strip("_"))
            running.result()

    def daemon(self):
        with contextlib.suppress(OSError, http.client.HTTPException, psutil.Error):
            return psutil.Process(self.user.rpc("status")["pid"])

    def is_asking(self):
        """Whether a `lorectl` has got as far as opening its socket."""
        with contextlib.suppress(psutil.Error):
            children = psutil.Process().children()
            return any(str(BIN / "lorectl") in its.cmdline() and its.net_connections("unix") for its in children)

    def kill(self, daemon, work):
        with contextlib.suppress(psutil.NoSuchProcess):
            workers = daemon.children(recursive=True)
            if work in ("compile", "sync") and workers and self.chance.random() < AT_WORKERS:
                self.chance.choice(workers).kill()
                self.killed[f"of a worker in a {work}"] += 1
            else:
                daemon.kill()
                self.killed[f"in a{'n' * (work == 'import')} {work}"] += 1
                self.orphans += workers

    # Each prepares a piece of work, and returns the command that does it.

    def write(self):
        def command():
            done = self.clients.write()
            assert done.returncode == 0, done.stderr

        return command

    def import_(self):
        keys = [f"imported-{next(self.numbers)}" for _ in range(IMPORTED)]
        lines = "".join(json.dumps({"key": key, "text": f"The text of {key}"}) + "\n" for key in keys)

        def command():
            self.user.ctl("import", "memories", "-", stdin=lines)
            self.clients.note(keys)

        return command

    def compile(self):
        self.services += (names := [f"s{next(self.numbers)}" for _ in range(COMPILED)])
        document(
            self.user, f"me/{names[0]}.md", "".join(f"# {its}\n\nservice:{its} uses tool:git\n\n" for its in names)
        )
        return lambda: self.may_fail("compile")

    def sync(self):
        key = f"elsewhere-{next(self.numbers)}"
        self.other.remember(f"The text of {key}", key=key)
        self.clients.note([key])
        sync(self.other)
        return lambda: self.may_fail("backup")

    def may_fail(self, *arguments):
        """With its worker killed, it may. The work is then done later."""
        done = self.user.run([BIN / "lorectl", *arguments])
        assert done.returncode in (0, 1), done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        assert "Lore failed unexpectedly" not in done.stderr, self.user.ctl("logs").stdout

    def check(self):
        user, other = self.user, self.other
        user.ctl("compile", timeout=1800)
        sync(user, other, user)
        for its in (user, other):
            problems = its.json("wait", timeout=1800)["problems"]
            # A kill can end a write between two pages. That write was not acknowledged, and its line is set aside.
            assert all("set aside because it is cut short" in problem for problem in problems), problems
            self.clients.check(its)
            for name in self.services:
                assert [fact["sentence"] for fact in its.rpc("graph", entity=name)["facts"]] == [
                    f"svc:{name} uses tool:git"
                ]
        user.ctl("reindex", timeout=1800)
        assert exported(user) == exported(other)
        self.remote.git("fsck", "--no-dangling")
        until(lambda: all(not its.is_running() or is_gone(its.pid) for its in self.orphans))
        left = [path for path in user.home.rglob("*") if path.suffix == ".tmp" or path.name.startswith("tmp_")]
        print(f"Facts: {len(self.services):,}, on both devices. Temporary files left: {len(left)}")
        print(f"Lines cut short: {len(problems)}")
