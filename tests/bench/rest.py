"""What Lore costs at a tenth of the largest size: a search, its memory while it works, and its wake-ups at rest."""

import contextlib
import os
import pty
import random
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import lored
from tests.bench import corpus
from tests.bench.homes import SHOP
from tests.bench.timing import Race, floor_of, process
from tests.support.transcripts import Claude

# An idle worker leaves after a minute.
SETTLING_SECONDS, IDLE_SECONDS = 75, 40
RECORDING_SECONDS = 15
NAMING_CODE = 1_000


def measure(homes, rounds):
    for model in (False, True):
        home = homes.holding(homes.largest // 10, model=model, kept=False)
        print(f"\n{homes.largest // 10:,} memories, {'with' if model else 'without'} the model")
        searches(home, rounds)
        comparing_with_code(home, 300 if model else 150)
        recording(home)
        at_rest(home, "after that")
        homes.close()


def searches(home, rounds):
    race, chance = Race(floor_of(home.bin / "python", home.env)), random.Random(1)
    # Most people have no LORED_HOME.
    (data := home.folder / ".local/share").mkdir(parents=True, exist_ok=True)
    (data / "lored").symlink_to(home.home)
    env = {name: value for name, value in home.env.items() if name != "LORED_HOME"} | {"TERM": "xterm"}

    def search(*options):
        return [home.bin / "lorectl", "search", corpus.prompt(chance), "--scope", "*", *options]

    race.enter("`lorectl search`", lambda: process(search(), env, b""), 3)
    race.enter("the same in a terminal", lambda: _in_terminal(search(), env), 3)
    race.enter("with `--kind`, which Click reads", lambda: process(search("--kind", "lesson"), env, b""))
    race.run(rounds)


def _in_terminal(argv, env):
    ours, theirs = pty.openpty()
    started, screen = time.perf_counter(), b""
    with subprocess.Popen(argv, stdout=theirs, env=env, cwd=env["HOME"]), open(ours, "rb", buffering=0) as terminal:
        os.close(theirs)
        with contextlib.suppress(OSError):  # The far end closing is an error on Linux.
            while chunk := terminal.read(1 << 16):
                screen += chunk
    return time.perf_counter() - started, screen


def comparing_with_code(home, target):
    """The repository gets the daemon's source as its code, and memories that name functions in it."""
    shutil.copytree(Path(lored.__file__).parent, home.shop / "src", ignore=shutil.ignore_patterns("__pycache__"))
    home.git("add", ".", cwd=home.shop)
    home.git("commit", "-qm", "Add the code", cwd=home.shop)
    texts = [
        f"`{name}()` in {file.relative_to(home.shop)} must not be called twice"
        for file in sorted(home.shop.rglob("*.py"))
        for name in re.findall(r"^def (\w+)", file.read_text(), re.MULTILINE)
    ]
    home.remember_all({"text": text, "scope": SHOP} for text in texts[:NAMING_CODE])
    home.hook("SessionStart", home.shop)
    daemon, samples = home.family()[0], []
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(home.run, [home.bin / "lorectl", "wait"], cwd=home.shop, timeout=1800)
        while not waiting.done():
            samples.append(_sizes([daemon, *daemon.children(recursive=True)]))
            time.sleep(0.05)
    assert waiting.result().returncode == 0
    peak = max((sizes for sizes in samples if "staleness.worker" in sizes), key=lambda sizes: sum(sizes.values()))
    print(f"\nat most, while memories are compared with the code: {_listed(peak)}; target {target}")


def recording(home):
    session = Claude(home, home.shop).report_to(home, home.shop)
    session.say("Make the check pass").ran("make check")
    home.remember("The check needs a database", cwd=home.shop)
    # `wait` would also compare the memories with the code, and idle workers leave for that.
    time.sleep(RECORDING_SECONDS)
    family = home.family()
    print(f"after a session's turn and a write: {_listed(_sizes(family))}", end="")
    if psutil.LINUX:
        shared_once = sum(its.memory_full_info().pss for its in family)
        print(f"; {shared_once / 1e6:.0f} MB with shared pages divided among their users", end="")
    print()


def at_rest(home, when):
    home.timed("wait")
    time.sleep(SETTLING_SECONDS)
    family = home.family()

    def used():
        """Processor time, and how often each thread has gone to sleep. Being put aside for another is no wake-up."""
        threads = [psutil.Process(each.id) for its in family for each in its.threads()] if psutil.LINUX else family
        seconds = sum(sum(its.cpu_times()[:2]) for its in family)
        return seconds, {thread.pid: thread.num_ctx_switches().voluntary for thread in threads}

    seconds_before, before = used()
    time.sleep(IDLE_SECONDS)
    seconds_after, after = used()
    wakings = sum(count - before.get(thread, 0) for thread, count in after.items()) / IDLE_SECONDS
    milliseconds = 1000 * (seconds_after - seconds_before) / IDLE_SECONDS
    print(
        f"at rest {when}: {_listed(_sizes(family))}; {wakings:.1f} wake-ups and {milliseconds:.1f} ms of CPU a second"
    )


def resident(member):
    try:
        return member.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def _sizes(family):
    """The resident bytes of the daemon, of each kind of worker, and of the programs that they run."""
    sizes = {"daemon": resident(family[0])}
    for child in family[1:]:
        with contextlib.suppress(psutil.NoSuchProcess):
            # A child that has yet to start its own program shares its parent's memory.
            if (argv := child.cmdline()) and argv != psutil.Process(child.ppid()).cmdline():
                is_worker = "lored.runtime.worker_process" in argv
                name = argv[8].removeprefix("lored.").partition(":")[0] if is_worker else child.name()
                sizes[name] = sizes.get(name, 0) + resident(child)
    return sizes


def _listed(sizes):
    parts = ", ".join(f"{name} {size / 1e6:.0f}" for name, size in sizes.items())
    return f"{sum(sizes.values()) / 1e6:.0f} MB ({parts})"
