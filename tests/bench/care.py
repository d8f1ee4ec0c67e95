"""Whether many rules slow a hook down, and whether `dedupe` grows with the store and no faster."""

import json
import random
import statistics
import time

from tests.bench import corpus
from tests.bench.timing import Race, event, process
from tests.support.user import User

AREAS = [f"{top}/area{number}" for top in ("src", "packages", "services") for number in range(40)]
ENDINGS = ["py", "ts", "tsx", "sql", "go", "md", "yaml", "css"]
WORDS = [f"topic{number}" for number in range(400)]
PLANTED = 0.02


def a_file(chance):
    return f"{chance.choice(AREAS)}/part{chance.randrange(6)}/file{chance.randrange(20)}.{chance.choice(ENDINGS)}"


def a_rule(chance, number):
    """Half have triggers, as do all but a few of those that cover very many files."""
    file, sort = a_file(chance), chance.random()
    folder, area, ending = file.rpartition("/")[0], "/".join(file.split("/")[:2]), file.rpartition(".")[2]
    covering = [{"paths": [file]}, {"paths": [f"{folder}/**"]}, {"paths": [f"{area}/**/*.{ending}"]}, {"section": area}]
    rule = chance.choice(covering) if sort < 0.94 else {"paths": [f"*.{ending}"]} if sort < 0.98 else {}
    triggers = chance.sample(WORDS, 3) if chance.random() < (0.5 if sort < 0.94 else 0.97) else []
    return rule | {
        "kind": "rule",
        "key": f"rule-{number}",
        "text": f"{corpus.prompt(chance)[:150]} ({number})",
        "triggers": triggers,
    }


def load(user, bin_, lines):
    (file := user.folder / "memories.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    for arguments in (["import", "memories", file, "--scope", "repo::acme/shop"], ["wait"]):
        done = user.run([bin_ / "lorectl", *arguments], timeout=3600)
        assert done.returncode == 0, done.stderr


def measure_rules(folder, bin_, rules, rounds):
    user, chance = User(folder / "rules"), random.Random(7)
    shop = user.repository("shop", "git@github.com:acme/shop.git")
    try:
        lessons = ({"text": corpus.lesson(chance), "key": f"lesson-{number}"} for number in range(5_000))
        load(user, bin_, [*lessons, *(a_rule(chance, number) for number in range(rules))])
        hook = [*user.rpc("status")["hook_command"], "claude"]

        def task():
            return {"prompt": f"{corpus.prompt(chance)} {chance.choice(WORDS)}"}

        def touching(file, session):
            fields = {"tool_name": "Read", "tool_input": {"file_path": str(shop / file)}}
            return process(hook, user.env, event("PreToolUse", shop, session, **fields))

        def first():
            user.post("hook/claude", event("UserPromptSubmit", shop, session := str(chance.random()), **task()))
            return touching(a_file(chance), session)

        print(f"\n{rules:,} rules beside 5,000 lessons")
        race = Race(lambda: process([hook[0], "-I", "-S", "-c", "pass"], user.env, b""))
        race.enter("hook: a session's first file", first, 1.5)
        race.enter("hook: a file that it has had", lambda: touching("src/area1/part1/file1.py", "one"), 1.5)
        race.enter(
            "hook: session start",
            lambda: process(hook, user.env, event("SessionStart", shop, str(chance.random()))),
            1.5,
        )
        race.enter(
            "hook: prompt",
            lambda: process(hook, user.env, event("UserPromptSubmit", shop, str(chance.random()), **task())),
            1.5,
        )
        race.run(rounds)
    finally:
        user.close()


def measure_dedupe(folder, bin_, memories):
    users, times = {size: User(folder / f"dedupe-{size}") for size in (memories // 10, memories)}, {}
    try:
        for size, user in users.items():
            chance = random.Random(8)
            texts = [corpus.lesson(chance) for _ in range(size - int(size * PLANTED))]
            texts += [f"{text} Again." for text in chance.sample(texts, size - len(texts))]
            load(user, bin_, ({"text": text, "key": f"k{number}"} for number, text in enumerate(texts)))
        for _ in range(3):
            for size, user in users.items():
                started = time.perf_counter()
                done = user.run([bin_ / "lorectl", "dedupe", "--scope", "*", "--json"], timeout=3600)
                times.setdefault(size, []).append((time.perf_counter() - started, json.loads(done.stdout)["total"]))
    finally:
        for user in users.values():
            user.close()
    few, many = (statistics.median(seconds for seconds, _ in its) for its in times.values())
    print("\n" + "; ".join(f"{size:,} memories: {its[0][1]:,} clusters" for size, its in times.items()))
    print(f"dedupe: {few:.1f} s and {many:.1f} s, a ratio of {many / few:.1f} (target 15)")
