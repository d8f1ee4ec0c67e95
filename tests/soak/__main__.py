"""The soak: `tests/run --soak`. `docs/performance.md` has its method and figures."""

import argparse
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

from tests.soak import APART
from tests.soak.faults import Faults
from tests.soak.kills import Kills


def main():
    parser = argparse.ArgumentParser("tests/run --soak")
    parser.add_argument("--kills", type=int, default=1_000)
    parser.add_argument("--rounds", type=int, default=10, help="of each other fault")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--apart", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds and not options.apart:
        os.execvp(APART[0], [*APART, sys.executable, "-m", __package__, "--apart", *sys.argv[1:]])
    for trial, size in ((Kills, options.kills), (Faults, options.rounds)):
        if size:
            folder = Path(tempfile.mkdtemp(prefix="lore-soak-"))
            print(f"{trial.__name__} in {folder}, which is kept if this fails.", flush=True)
            trial(folder, random.Random(options.seed)).run(size)
            shutil.rmtree(folder)


main()
