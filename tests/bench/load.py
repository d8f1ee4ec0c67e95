"""The daemon from cold, at rest, and under many sessions while it rebuilds its index."""

import random
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor

from lored.evaluation import coding
from tests.bench.rest import at_rest, resident
from tests.bench.timing import event, p95, process

SESSIONS, STARTS = 32, 15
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
            peak = max(peak, sum(map(resident, home.family())))
        outcomes = [outcome for its in sessions for outcome in its]
    times = [seconds for seconds, _ in outcomes]
    missed = sum(seconds > DEADLINE_SECONDS or not answer for seconds, answer in outcomes)
    print(
        f"{SESSIONS} sessions during a reindex of {reindexing.result():.0f} s, with up to {peak / 1e6:.0f} MB: ", end=""
    )
    print(
        f"{missed} of {len(times):,} hooks missed; p95 {p95(times) * 1000:.0f} ms, slowest {max(times) * 1000:.0f} ms"
    )
