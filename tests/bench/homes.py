"""The installation that is measured, and homes of each size."""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil

from lored.evaluation import coding
from tests.bench import corpus
from tests.support.meaning import MODEL
from tests.support.transcripts import WRITERS
from tests.support.user import User

SHOP = "repo::acme/shop"


class Home(User):
    def __init__(self, folder, bin_):
        super().__init__(folder)
        self.bin, self.shop = bin_, self.folder / "shop"

    def timed(self, *arguments):
        started = time.perf_counter()
        done = self.run([self.bin / "lorectl", *arguments], timeout=7200)
        assert done.returncode == 0, done.stderr
        return time.perf_counter() - started

    def wire(self):
        if not self.shop.exists():
            self.repository("shop", "git@github.com:acme/shop.git")
            self.git("checkout", "-qb", "fix/webhook-cache", cwd=self.shop)
        self.timed("init", "--yes", "--no-service", *(f"--host={host}" for host in WRITERS))

    def load(self, source, lines, *options):
        with (file := self.folder / "lines.jsonl").open("w") as output:
            output.writelines(json.dumps(line) + "\n" for line in lines)
        return self.timed("import", source, file, *options) + self.timed("wait")

    def hook_command(self):
        return [*self.rpc("status")["hook_command"], "claude"]

    def family(self):
        daemon = psutil.Process(self.rpc("status")["pid"])
        return [daemon, *daemon.children(recursive=True)]


class Homes:
    def __init__(self, folder, scratch, largest):
        self.folder, self.scratch, self.largest, self._open = folder, scratch, largest, []
        self.sizes = [largest // 100, largest // 10, largest]
        self.bin = folder / "venv/bin"
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        project = f"{Path(__file__).parents[2]}[semantic]"
        subprocess.run([self.bin / "pip", "install", "--quiet", project], check=True, capture_output=True)

    def empty(self, name, *, kept=False):
        self._open.append(Home((self.folder if kept else self.scratch) / name, self.bin))
        return self._open[-1]

    def holding(self, size, *, model=False, cues=False, kept=True):
        """Up to the 180 lessons of the coding set, and generated ones beyond that, 80% in scopes that apply."""
        home = self.empty(f"{size}{'-model' * model}{'-cues' * cues}{'' if kept else '-once'}", kept=kept)
        is_new = not home.home.exists()
        home.wire()
        if is_new:
            chance, scopes = random.Random(1), [SHOP] * 7 + ["global", "repo::acme/blog", "repo::acme/site"]
            real = [its | {"scope": SHOP} for its in coding.lessons(with_cues=cues)[:size]]
            generated = (
                {"text": corpus.lesson(chance), "scope": chance.choice(scopes), "key": f"lesson-{number}"}
                for number in range(size - len(real))
            )
            print(f"importing {size:,} memories: {home.load('memories', [*real, *generated]):.1f} s", flush=True)
        if is_new and model:
            home.timed("config", "set", "semantic.model", MODEL)
            print(f"their vectors: {home.timed('wait'):.1f} s", flush=True)
        home.timed("wait")
        assert home.rpc("status")["semantic"] == model
        return home

    def close(self):
        while self._open:
            self._open[-1].timed("stop")
            self._open.pop().close()
