"""Whether a sync's cost stays the same as the store grows, whether syncs leak, and the long simulation."""

import json
import random
import statistics
import time

import psutil

from tests.bench import corpus
from tests.support.remotes import Remote, sync
from tests.support.simulation import Simulation
from tests.support.user import User, until

ROUNDS = 40
SYNCS = 1_000


def measure(folder, bin_, memories):
    pairs = {size: [User(folder / f"{name}-{size}") for name in ("laptop", "desktop")] for size in (1_000, memories)}
    try:
        for size, pair in pairs.items():
            fill(*pair, Remote(folder, f"{size}.git"), bin_, size)
        compare(pairs)
        count_leaks(pairs[1_000][0])
    finally:
        for user in (user for pair in pairs.values() for user in pair):
            user.close()


def fill(laptop, desktop, remote, bin_, size):
    def lorectl(user, *arguments):
        started = time.perf_counter()
        for command in (arguments, ["wait"]):
            done = user.run([bin_ / "lorectl", *command], timeout=3600)
            assert done.returncode == 0, done.stderr
        return time.perf_counter() - started

    chance, file = random.Random(5), laptop.folder / "memories.jsonl"
    file.write_text("".join(json.dumps({"text": corpus.lesson(chance), "key": f"k{n}"}) + "\n" for n in range(size)))
    lorectl(laptop, "import", "memories", file)
    pushed, restored = (lorectl(user, "backup", "--init", remote) for user in (laptop, desktop))
    assert desktop.read(f"global::k{size - 1}")
    print(f"{size:,} memories: first push {pushed:.1f} s; restored and indexed on another device in {restored:.1f} s")


def compare(pairs):
    costs, chance = {}, random.Random(6)
    for round_ in range(ROUNDS):
        for size, (laptop, desktop) in pairs.items():
            laptop.remember(corpus.lesson(chance), key=f"new-{round_}")
            steps = (("push one new memory", laptop), ("fetch and index it", desktop), ("nothing new", desktop))
            for name, user in steps:
                started = time.perf_counter()
                sync(user)
                costs.setdefault(name, {}).setdefault(size, []).append(time.perf_counter() - started)
            assert desktop.read(f"global::new-{round_}")
    small, large = pairs
    print(f"\n| Median sync | {small:,} memories | {large:,} memories | Ratio |\n|---|---|---|---|")
    for name, by_size in costs.items():
        few, many = (statistics.median(by_size[size]) for size in pairs)
        print(f"| {name} | {few * 1000:.0f} ms | {many * 1000:.0f} ms | {many / few:.2f} |")


def count_leaks(user):
    daemon = psutil.Process(user.rpc("status")["pid"])

    def report(when):
        until(lambda: not any(its.children() for its in daemon.children()))
        family = [daemon, *daemon.children(recursive=True)]
        print(
            f"{when}: {len(family)} processes, {sum(its.num_fds() for its in family)} descriptors, "
            f"{sum(its.memory_info().rss for its in family) / 1e6:.0f} MB resident"
        )

    report("\nbefore")
    for number in range(SYNCS):
        user.remember(f"Lesson {number}")
        sync(user)
    report(f"after {SYNCS:,} syncs of one memory each")


def simulate(folder, operations, seed):
    with Simulation(folder / "simulation", seed) as simulation:
        started = time.perf_counter()
        simulation.run(operations, faults=max(operations // 100, 1))
        ran, settled = time.perf_counter() - started, simulation.settle(900)
        export = simulation.check()
        documents = simulation.devices[0].documents()
        lines = {line for text in documents.values() for line in text.splitlines()}
        print(f"\n{operations:,} operations, seed {seed}, in {ran:.0f} s: {dict(simulation.done)}")
        print(
            f"The devices agreed {settled:.0f} s later: {len(export.splitlines()):,} memories, "
            f"{sum(map(len, simulation.acknowledged.values())):,} acknowledged changes all in their histories, "
            f"{simulation.remote.commits():,} commits, {len(documents)} documents with their conflict copies; "
            f"of {len(simulation.lines):,} lines added to documents, {len(simulation.lines - lines)} are only in git"
        )
