"""What Lore's hook adds to a tool call in the real hosts: the time between two requests to the model."""

import contextlib
import itertools
import random
import statistics

from tests.bench.timing import floor_of
from tests.support.hosts import Claude, Codex, Opencode
from tests.support.model import ScriptedModel, shell, use

CALLS, ROUNDS = 25, 8
WIRINGS = {"none": ["--hooks=none"], "no process": ["--hooks=all", "--no-hook-command"], "command": ["--hook-command"]}


def measure(homes):
    home = homes.holding(homes.largest)
    print("\n| | With no hook | Added, no process | Added by the command |\n|---|---|---|---|")
    for number in range(CALLS):
        (home.shop / f"file{number}.txt").write_text("text")
    reads = [use("Read", file_path=str(home.shop / f"file{number}.txt")) for number in range(CALLS)]
    commands = [shell(f"echo {number}") for number in range(CALLS)]
    for sort, tool, script in (
        (Claude, "Read", reads),
        *((its, "shell", commands) for its in (Claude, Codex, Opencode)),
    ):
        (home.folder / ".codex/config.toml").unlink(missing_ok=True)
        with contextlib.closing(ScriptedModel()) as model:
            gaps, floor = compare(home, sort(home, model), script)
        added = [gaps[name] - gaps["none"] for name in list(WIRINGS)[1:]]
        cells = " | ".join(f"{seconds * 1000:.1f} ms, {seconds / floor:.2f}×" for seconds in added)
        print(f"| {sort.name}, {tool} | {gaps['none'] * 1000:.1f} ms | {cells} |", flush=True)


def compare(home, host, script):
    gaps, floors, chance = {name: [] for name in WIRINGS}, [], random.Random(1)
    floor = floor_of(home.hook_command()[0], home.env)
    for name in (name for _ in range(ROUNDS) for name in chance.sample(list(WIRINGS), len(WIRINGS))):
        home.timed("init", "--yes", "--no-service", f"--host={host.name}", "--hooks=all", *WIRINGS[name])
        if host.name == "codex":
            host.trust_hooks()
        host.session(home.shop, "Go.", *script)
        gaps[name] += [after - before for before, after in itertools.pairwise(host.model.times[-CALLS:])]
        floors += [floor()[0] for _ in range(5)]
    home.timed("init", "--yes", "--no-service", f"--host={host.name}", *WIRINGS["no process"])
    return {name: statistics.median(its) for name, its in gaps.items()}, statistics.median(floors)
