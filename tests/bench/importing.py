"""Importing a folder of Claude Code's transcripts, against the time that `json.loads` takes for their lines."""

import json
import random
import time

from tests.bench.sessions import SESSION_BYTES, fill
from tests.support.transcripts import Claude

GENERATED_BYTES = 130_000_000


def measure(homes, folder):
    """Without a folder of real transcripts, generated ones stand in. Their commands never fail, so they cost less."""
    home = homes.empty("importing")
    home.wire()
    if not folder:
        folder, chance = home.folder / "history", random.Random(1)
        for _ in range(GENERATED_BYTES // SESSION_BYTES):
            fill(Claude(home, home.shop, folder=folder), SESSION_BYTES, chance)
    files = list(folder.rglob("*.jsonl"))
    started = time.perf_counter()
    for file in files:
        for line in file.read_bytes().splitlines():
            json.loads(line)
    floor = time.perf_counter() - started
    seconds = home.timed("import", "claude", folder.resolve()) + home.timed("wait")
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(f"{len(files)} transcripts, {megabytes:.0f} MB, {home.rpc('status')['sessions']['passages']:,} passages")
    print(f"`json.loads`: {floor:.2f} s; the import: {seconds:.1f} s, {seconds / floor:.1f}× (target 2.5)")
