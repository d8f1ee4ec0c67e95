"""The benchmark: `tests/run --bench`. `docs/performance.md` has its method and figures.

It installs Lore into a fresh virtual environment, and measures the commands that `lorectl init` wires.
"""

import argparse
import contextlib
import platform
import tempfile
from pathlib import Path

import psutil

from tests.bench import (
    care,
    commits,
    graph,
    hosts,
    importing,
    injection,
    intake,
    limits,
    load,
    page,
    passages,
    rest,
    sessions,
    speed,
    sync,
    told,
)
from tests.bench.homes import Homes

PARTS = {
    "speed": lambda homes, options: speed.measure(homes, options.rounds, peers=not options.no_peers),
    "commits": lambda homes, options: commits.measure(homes, options.rounds),
    "load": lambda homes, options: load.measure(homes),
    "rest": lambda homes, options: rest.measure(homes, options.rounds),
    "hosts": lambda homes, options: hosts.measure(homes),
    "injection": lambda homes, options: injection.measure(homes),
    "told": lambda homes, options: told.measure(homes.scratch),
    "limits": lambda homes, options: limits.measure(homes),
    "page": lambda homes, options: page.measure(homes, options.rounds // 5),
    "sessions": lambda homes, options: sessions.measure(homes, options.history),
    "importing": lambda homes, options: importing.measure(homes, options.transcripts),
    "graph": lambda homes, options: graph.measure(homes.scratch, homes.bin, options.memories),
    "intake": lambda homes, options: intake.measure(homes, options.documents.resolve()),
    "rules": lambda homes, options: care.measure_rules(homes.scratch, homes.bin, 5_000, options.rounds),
    "dedupe": lambda homes, options: care.measure_dedupe(homes.scratch, homes.bin, options.memories),
    "sync": lambda homes, options: sync.measure(homes.scratch, homes.bin, options.memories),
    "simulation": lambda homes, options: sync.simulate(homes.scratch, options.operations, options.seed),
}
ON_REQUEST = {"passages": lambda homes, options: passages.measure(homes, 10 * options.memories)}


def main():
    parts = PARTS | ON_REQUEST
    parser = argparse.ArgumentParser("tests/run --bench")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all but {', '.join(ON_REQUEST)}")
    parser.add_argument("--memories", type=int, default=100_000, help="the largest size; also of facts")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--history", type=int, default=1_000, help="megabytes of transcripts to import")
    parser.add_argument("--transcripts", type=Path, help="a folder of Claude Code's transcripts, for `importing`")
    own_docs = Path(__file__).parents[2] / "docs"
    parser.add_argument("--documents", type=Path, default=own_docs, help="a folder of real documents to take in")
    parser.add_argument("--operations", type=int, default=10_000, help="of the simulation")
    parser.add_argument("--seed", type=int, default=1, help="of the simulation")
    parser.add_argument("--keep", type=Path, help="a folder for the installation and the homes, to use them again")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    print(f"Python {platform.python_version()}; {psutil.cpu_count()} cores, {platform.machine()}")
    with tempfile.TemporaryDirectory() as scratch:
        homes = Homes((options.keep or Path(scratch)).resolve(), Path(scratch), options.memories)
        for name in options.parts or PARTS:
            print(f"\n# {name}", flush=True)
            with contextlib.closing(homes):
                parts[name](homes, options)


main()
