"""Search and hooks beside very many turns of conversations."""

import random
from datetime import UTC, datetime, timedelta

from tests.bench import corpus
from tests.bench.homes import SHOP
from tests.bench.timing import Race, called, event, floor_of, process

TURNS_A_SESSION = 200


def measure(homes, count):
    home, chance, now = homes.holding(homes.sizes[0], kept=False), random.Random(3), datetime.now(UTC)
    turns = (
        {
            "session": f"s{number // TURNS_A_SESSION}",
            "id": str(number),
            "speaker": ("user", "assistant")[number % 2],
            "time": (now - timedelta(minutes=count - number)).isoformat(),
            "text": (corpus.prompt, corpus.lesson)[number % 2](chance),
        }
        for number in range(count)
    )
    seconds = home.load("conversation", turns, "--scope", SHOP)
    print(f"importing {home.rpc('status')['sessions']['passages']:,} passages: {seconds:.0f} s")
    hook = home.hook_command()

    def prompt():
        return process(
            hook, home.env, event("UserPromptSubmit", home.shop, str(chance.random()), prompt=corpus.prompt(chance))
        )

    race = Race(floor_of(hook[0], home.env))
    race.enter("hook, prompt", prompt, 1.5)
    race.enter("`recall`", lambda: called(home.found, corpus.prompt(chance), cwd=home.shop))
    race.run(100)
    print("Resident: " + " + ".join(f"{its.memory_info().rss / 1e6:.0f}" for its in home.family()) + " MB")
