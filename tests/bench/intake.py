"""What it costs to take in documents and facts for the first time, and to rebuild the index of memories."""

import random
import time
from typing import NamedTuple

from lored.documents.roots import is_document
from tests.bench import corpus
from tests.bench.graph import FACTS_A_PAGE, service
from tests.support.graph import raw


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    # What was handed to `write`, and what of that went to the disk. Rewriting a page that is still cached adds to
    # the first only.
    bytes_written: int
    bytes_to_disk: int


def measure(homes, real_documents):
    """`real_documents` is a folder, which is only read."""
    print("\n| | Wall time | CPU | CPU for each MB | Written | Of it, to the disk |\n|---|---|---|---|---|---|")
    measure_folder(homes, "real", real_documents)
    measure_folder(homes, "generated", generate_notes(homes.scratch / "notes", homes.largest // 10))
    measure_facts(homes, homes.largest)
    home = homes.holding(homes.largest)
    report(f"Rebuilding the index of {homes.largest:,} memories", cost_of(home, lambda: home.timed("reindex")))


def generate_notes(folder, count):
    chance = random.Random(5)
    for number in range(count):
        sections = [f"## {corpus.prompt(chance)}\n\n{corpus.lesson(chance)}\n\n{corpus.lesson(chance)}" for _ in "abc"]
        file = folder / f"part-{number // 100}/note-{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# Note {number}\n\n" + "\n\n".join(sections) + "\n")
    return folder


def measure_folder(homes, name, folder):
    home = homes.empty(f"{name}-documents")
    home.timed("wait")
    cost = cost_of(home, lambda: home.timed("watch", "add", folder) + home.timed("wait"))
    sizes = [path.stat().st_size for path in folder.rglob("*") if is_document(path) and path.is_file()]
    megabytes = sum(sizes) / 1e6
    report(f"Taking in {len(sizes):,} {name} documents, {megabytes:.1f} MB", cost, megabytes)
    homes.close()


def measure_facts(homes, facts):
    home, pages, chance = homes.empty("facts"), facts // FACTS_A_PAGE, random.Random(3)
    for number in range(pages):
        raw(home, f"backend/{number // 100}/{number}.md", service(number, pages, chance))
    started = time.perf_counter()
    home.timed("wait")
    cost = spent_by(home)._replace(seconds=time.perf_counter() - started)
    counted = home.rpc("graph")["counts"]["facts"]["current"]
    report(f"First reading of {counted:,} facts, with the daemon's start and the wiki", cost)
    homes.close()


def cost_of(home, work):
    before = spent_by(home)
    work()
    return Cost(*(end - start for start, end in zip(before, spent_by(home), strict=True)))


def spent_by(home):
    """The clock, and what the daemon and its workers have spent so far. A parent's counts include ended children."""
    now, family = time.perf_counter(), home.family()
    counters = [process.io_counters() for process in family]
    return Cost(
        now,
        sum(sum(process.cpu_times()[:4]) for process in family),
        sum(counter.write_chars for counter in counters),
        sum(counter.write_bytes for counter in counters),
    )


def report(name, cost, megabytes=None):
    for_each_megabyte = f"{cost.cpu_seconds / megabytes:.2f} s" if megabytes else ""
    times = f"{cost.seconds:.1f} s | {cost.cpu_seconds:.1f} s | {for_each_megabyte}"
    print(f"| {name} | {times} | {cost.bytes_written / 1e6:,.0f} MB | {cost.bytes_to_disk / 1e6:,.0f} MB |", flush=True)
