"""Whether the graph's answers, and an edit's cost, stay the same as the graph and the folder grow."""

import random
import statistics
import time

import psutil

from tests.bench import corpus
from tests.support.graph import page, raw
from tests.support.user import User, until

# A page has a name, 5 relations and 15 properties.
FACTS_A_PAGE = 20
ROUNDS = 100
EDITS = 15


def service(number, pages, chance):
    # Neighbours are near in number, so that a neighbourhood has the same size in either graph.
    others = ", ".join(f'"[[gateway {(number + step) % pages}]] since 2024-01-{step:02}"' for step in (1, 2, 3, 5))
    fields = {f"setting_{its}": chance.randrange(1_000) for its in range(FACTS_A_PAGE - 5)}
    body = "\n\n".join(corpus.lesson(chance) for _ in range(3))
    return page(
        "service",
        body,
        name=f"gateway {number}",
        depends_on=f"[{others}]",
        owner=f'"[[team {number // 10}]]"',
        **fields,
    )


def measure(folder, bin_, facts):
    users = {size: User(folder / f"graph-{size}") for size in (1_000, facts)}
    try:
        for size, user in users.items():
            chance = random.Random(3)
            for number in range(size // FACTS_A_PAGE):
                raw(user, f"backend/{number // 100}/{number}.md", service(number, size // FACTS_A_PAGE, chance))
            started = time.perf_counter()
            assert user.run([bin_ / "lorectl", "wait"], timeout=3600).returncode == 0
            counted = user.rpc("graph")["counts"]["facts"]["current"]
            print(
                f"{size // FACTS_A_PAGE:,} pages, {counted:,} facts: "
                f"indexed, with the wiki, in {time.perf_counter() - started:.1f} s"
            )
        compare(users)
    finally:
        for user in users.values():
            user.close()


def compare(users):
    chance, costs = random.Random(4), {}

    def timed(name, size, work):
        started = time.perf_counter()
        assert work()
        costs.setdefault(name, {}).setdefault(size, []).append(time.perf_counter() - started)

    for round_ in range(ROUNDS):
        for size, user in users.items():
            name = f"gateway {chance.randrange(size // FACTS_A_PAGE)}"
            for view, fields in (("neighbours", {"depth": 2}), ("history", {})):
                timed(f"`graph {view}`", size, lambda: user.rpc("graph", view=view, entity=name, **fields)["facts"])
            timed(
                "a prompt that names an entity",
                size,
                lambda: user.hook("UserPromptSubmit", user.folder, str(round_), prompt=f"Who owns {name}?"),
            )
    for round_ in range(ROUNDS):
        for size, user in users.items():
            timed("`relate`, then `graph` finds it", size, lambda: write_and_read(user, round_))
    for round_ in range(EDITS):
        for size, user in users.items():
            user.rpc("wait")
            time.sleep(1 + chance.random())
            before, word = cpu_seconds(user), f"marker{round_}"
            raw(user, "backend/0/1.md", service(1, size // FACTS_A_PAGE, random.Random(round_)) + f"\n\n{word}")
            timed("an edit, until it is searchable", size, lambda: until(lambda: user.found(word)))
            until(lambda: page_has(user, round_, size))
            time.sleep(1)  # `facts.jsonl` follows the page.
            costs.setdefault("CPU for an edit, with the wiki and `facts.jsonl`", {}).setdefault(size, []).append(
                cpu_seconds(user) - before
            )
    small, large = users
    print(f"\n| Median | {small:,} facts | {large:,} facts | Ratio |\n|---|---|---|---|")
    for name, by_size in costs.items():
        few, many = (statistics.median(by_size[size]) for size in users)
        print(f"| {name} | {few * 1000:.1f} ms | {many * 1000:.1f} ms | {many / few:.2f} |")


def write_and_read(user, number):
    user.rpc("relate", subject=f"service:new {number}", relation="uses", object=f"tool:thing {number}")
    return user.rpc("graph", entity=f"thing {number}")["facts"]


def page_has(user, round_, size):
    setting = service(1, size // FACTS_A_PAGE, random.Random(round_)).split("setting_0: ")[1].split()[0]
    return f'setting_0: "{setting}"' in (user.home / "wiki/svc-gateway-1.md").read_text()


def cpu_seconds(user):
    daemon = psutil.Process(user.rpc("status")["pid"])
    return sum(sum(its.cpu_times()[:4]) for its in (daemon, *daemon.children()))
