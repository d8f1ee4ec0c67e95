"""Reading a long history, and the prompt's hook once it is indexed."""

import random

from lored.episodes.requests import MOST_COMMITS
from tests.bench import corpus
from tests.bench.timing import Race, called, event, floor_of, p95, process


def history(chance):
    """Input for `git fast-import`. A commit changes up to four of 3,000 files, and one in a hundred is a revert."""
    files = [f"src/part{n % 60}/{chance.choice(corpus.prompt(chance).split())}{n}.py" for n in range(3_000)]
    subjects = []
    for n in range(MOST_COMMITS):
        subjects.append(f'Revert "{chance.choice(subjects)}"' if n % 100 == 99 else corpus.prompt(chance))
        message = f"{subjects[-1]}\n\n{corpus.lesson(chance)}\n".encode()
        yield b"commit refs/heads/main\ncommitter dev <dev@example.com> %d +0000\n" % (1_700_000_000 + 600 * n)
        yield b"data %d\n%s" % (len(message), message)
        for file in chance.sample(files, chance.randint(1, 4)):
            yield f"M 644 inline {file}\ndata <<END\n{n}\nEND\n".encode()


def measure(homes, rounds):
    home, chance = homes.holding(homes.sizes[0], kept=False), random.Random(1)
    old = home.repository("old", "git@github.com:acme/site.git")
    assert (
        home.run(["git", "fast-import", "--quiet", "--force"], cwd=old, stdin=b"".join(history(chance))).returncode == 0
    )
    home.git("checkout", "-qf", "main", cwd=old)
    seconds, _ = called(home.rpc, "wait", cwd=old)
    size = sum(path.stat().st_size for path in (home.home / "index/episodes").rglob("*"))
    print(f"reading {home.rpc('read_commits', cwd=old)['commits']:,} commits: {seconds:.1f} s, {size / 1e6:.0f} MB")
    hook = home.hook_command()

    def prompt(folder, session=None):
        def run():
            payload = event("UserPromptSubmit", folder, session or str(chance.random()), prompt=corpus.prompt(chance))
            return process(hook, home.env, payload)

        return run

    race = Race(floor_of(hook[0], home.env))
    race.enter("hook, first prompt, no commits", prompt(home.shop), 1.5)
    race.enter("hook, first prompt", prompt(old), 1.5)
    race.enter("hook, later prompt", prompt(old, "long"), 1.5)
    race.enter(
        "hook, session start", lambda: process(hook, home.env, event("SessionStart", old, str(chance.random()))), 1.5
    )
    race.enter("`recall`", lambda: called(home.found, corpus.prompt(chance), cwd=old), None, p95)
    race.run(rounds)
