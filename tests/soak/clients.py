"""Real clients that keep working beside a fault, and the record of all that they were told is saved."""

import contextlib
import itertools
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.shim import Shim
from tests.support.user import BIN


class Clients:
    def __init__(self, user, shop):
        self.user, self.shop = user, shop
        # By key, how many writes were acknowledged. A refused one may have been kept too, but never doubled.
        self.acknowledged, self.refused = Counter(), Counter()
        self.hook_seconds, self.answered = [], 0
        self._numbers, self._noting = itertools.count(), threading.Lock()

    @contextlib.contextmanager
    def working(self):
        """An agent that writes through `lore-mcp`, and one whose hook fires, each about ten times a second."""
        enough = threading.Event()

        def keep(work, *arguments):
            while not enough.wait(0.1):
                work(*arguments)

        with Shim(self.user, cwd=self.shop) as shim, ThreadPoolExecutor() as pool:
            running = [pool.submit(keep, self._remember, shim), pool.submit(keep, self.prompt)]
            try:
                yield
            finally:
                enough.set()
            for client in running:
                client.result()

    def write(self):
        key = f"written-{next(self._numbers)}"
        done = self.user.run([BIN / "lorectl", "write", f"The text of {key}", "--key", key], cwd=self.shop)
        self.note([key], saved=done.returncode == 0)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def _remember(self, shim):
        # Every third write is to one of a few keys, whose counts show any that was doubled.
        number = next(self._numbers)
        key = f"remembered-{number}" if number % 3 else f"again-{number // 300}"
        reply = shim.ask("tools/call", name="remember", arguments={"text": f"The text of {key}", "key": key})
        self.note([key], saved="result" in reply and not reply["result"]["isError"])

    def note(self, keys, *, saved=True):
        with self._noting:
            (self.acknowledged if saved else self.refused).update(keys)

    def prompt(self):
        payload = {"hook_event_name": "UserPromptSubmit", "session_id": f"s{next(self._numbers)}", "cwd": self.shop}
        started = time.perf_counter()
        printed = self.user.hook_process(payload | {"prompt": "Which port does the staging database listen on?"})
        self.hook_seconds.append(time.perf_counter() - started)
        if printed:
            self.answered += "5433" in json.loads(printed)["hookSpecificOutput"]["additionalContext"]

    def check(self, user):
        """Every acknowledged write is in that user's store, once."""
        kept = {its["key"]: its for its in map(json.loads, user.ctl("export").stdout.splitlines()) if "key" in its}
        for key, count in self.acknowledged.items():
            assert key in kept, f"{key} is lost"
            assert count <= kept[key]["recurrences"] <= count + self.refused[key], f"{key} is lost or doubled"
            assert kept[key]["text"] == f"The text of {key}"

    def report(self):
        seconds = sorted(self.hook_seconds)
        assert self.answered, "every hook was silent"
        print(f"Writes: {self.acknowledged.total():,} acknowledged and kept once, {self.refused.total():,} refused")
        print(
            f"Hooks: {len(seconds):,}, {self.answered:,} answered, all with status 0; "
            f"p99 {seconds[len(seconds) * 99 // 100] * 1000:.0f} ms, slowest {seconds[-1] * 1000:.0f} ms",
            flush=True,
        )
