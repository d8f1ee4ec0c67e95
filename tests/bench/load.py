"""The daemon from cold, at rest, and under many sessions while it rebuilds its index."""

import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from lored.evaluation import coding
from tests.bench.timing import event, p95, process

IDLE_SECONDS, SESSIONS, STARTS = 20, 32, 15
DEADLINE_SECONDS = 0.3


def measure(homes):
    for model in (False, True):
        home = homes.holding(homes.largest, model=model)
        print(f"\n{homes.largest:,} memories, {'with' if model else 'without'} the model")
        from_cold(home)
        at_rest(home, "after a start")
        crowded(home)
        at_rest(home, "after that")
        homes.close()


def from_cold(home):
    hook, starts, imports = home.hook_command(), [], []
    for _ in range(STARTS):
        home.timed("stop")
        imports.append(process([home.bin / "python", "-c", "import aiohttp.web"], home.env, b"")[0])
        starts.append(process(hook, home.env, event("SessionStart", home.shop, str(random.random()))))
    start, floor = statistics.median(seconds for seconds, _ in starts), statistics.median(imports)
    answered = sum(bool(answer) for _, answer in starts)
    print(
        f"from cold to the briefing: {start:.2f} s, {start / floor:.2f}× `import aiohttp.web`; {answered} of {STARTS}"
    )


def at_rest(home, when):
    home.timed("wait")
    time.sleep(2)  # The last write's commit is not idleness.
    family = home.family()

    def used():
        threads = [psutil.Process(its.id) for its in family[0].threads()] if psutil.LINUX else family[:1]
        return sum(family[0].cpu_times()[:2]), sum(sum(thread.num_ctx_switches()) for thread in threads)

    before = used()
    time.sleep(IDLE_SECONDS)
    seconds, wakings = (after - earlier for earlier, after in zip(before, used(), strict=True))
    sizes = " + ".join(f"{its.memory_info().rss / 1e6:.0f}" for its in home.family())
    print(
        f"at rest {when}: {sizes} MB, {wakings / IDLE_SECONDS:.1f} wake-ups and {seconds * 50:.1f} ms of CPU a second"
    )


def crowded(home):
    """Each prompt is a lesson's own start, so a hook that prints nothing has missed its deadline."""
    hook, finished, peak = home.hook_command(), threading.Event(), 0
    prompts = [its["text"][:120] for its in coding.lessons()]
    prompts = [text for text in prompts if home.rpc("context", prompt=text, cwd=home.shop)["text"]]

    def session(seed):
        chance, outcomes = random.Random(seed), []
        while not finished.wait(chance.uniform(0, 2)):
            payload = event("UserPromptSubmit", home.shop, str(random.random()), prompt=chance.choice(prompts))
            outcomes.append(process(hook, home.env, payload))
        return outcomes

    with ThreadPoolExecutor(SESSIONS + 1) as pool:
        sessions, reindexing = pool.map(session, range(SESSIONS)), pool.submit(home.timed, "reindex")
        reindexing.add_done_callback(lambda _: finished.set())
        while not finished.wait(2):
            peak = max(peak, sum(map(_resident, home.family())))
        outcomes = [outcome for its in sessions for outcome in its]
    times = [seconds for seconds, _ in outcomes]
    missed = sum(seconds > DEADLINE_SECONDS or not answer for seconds, answer in outcomes)
    print(
        f"{SESSIONS} sessions during a reindex of {reindexing.result():.0f} s, with up to {peak / 1e6:.0f} MB: ", end=""
    )
    print(
        f"{missed} of {len(times):,} hooks missed; p95 {p95(times) * 1000:.0f} ms, slowest {max(times) * 1000:.0f} ms"
    )


def _resident(worker):
    try:
        return worker.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
