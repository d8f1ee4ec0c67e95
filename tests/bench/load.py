"""The daemon from cold, at rest, and under many sessions while it rebuilds its index."""

import contextlib
import random
import statistics
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from lored.evaluation import coding
from tests.bench.rest import at_rest, resident
from tests.bench.timing import event, p95, process

SESSIONS, STARTS = 32, 15
HURRIED_SESSIONS, PROMPTS_IN_A_ROW = 30, 4
DEADLINE_SECONDS = 0.3


def measure(homes):
    for model in (False, True):
        home = homes.holding(homes.largest, model=model)
        print(f"\n{homes.largest:,} memories, {'with' if model else 'without'} the model")
        from_cold(home)
        at_full_speed(home)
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


def answerable_prompts(home):
    """Each prompt is a lesson's own start, so a hook that prints nothing has missed its deadline."""
    prompts = [its["text"][:120] for its in coding.lessons()]
    return [text for text in prompts if home.rpc("context", prompt=text, cwd=home.shop)["text"]]


def at_full_speed(home):
    """Each session sends its next prompt as soon as the last has come back, while two loops keep the cores busy."""
    hook, prompts = home.hook_command(), answerable_prompts(home)

    def session(seed):
        chosen = random.Random(seed).sample(prompts, PROMPTS_IN_A_ROW)
        payloads = (event("UserPromptSubmit", home.shop, str(random.random()), prompt=prompt) for prompt in chosen)
        return [bool(process(hook, home.env, payload)[1]) for payload in payloads]

    with contextlib.ExitStack() as stack:
        for _ in range(2):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        with ThreadPoolExecutor(HURRIED_SESSIONS) as pool:
            answers = [answered for its in pool.map(session, range(HURRIED_SESSIONS)) for answered in its]
    print(f"{HURRIED_SESSIONS} sessions at full speed on busy cores: {sum(answers)} of {len(answers)} prompts answered")


def crowded(home):
    hook, prompts, finished, peak = home.hook_command(), answerable_prompts(home), threading.Event(), 0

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
