"""What Lore's hook adds to a tool call or a prompt in the real hosts: the time between two requests to the model."""

import contextlib
import itertools
import json
import random
import shlex
import statistics

from tests.bench import corpus
from tests.bench.timing import floor_of
from tests.support.hosts import Claude, Codex, Opencode
from tests.support.model import ScriptedModel, shell, use

CALLS, ROUNDS, GUARDS = 25, 8, 20
EVENTS = ("PreToolUse", "PostToolUse")
HOOK_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "opencode": ".config/opencode/plugins/lore.js",
}
WIRINGS = {"none": ["--hooks=none"], "no process": ["--hooks=all", "--no-hook-command"], "command": ["--hook-command"]}


def measure(homes):
    home, chance = homes.holding(homes.largest), random.Random(1)
    for number in range(CALLS):
        (home.shop / f"file{number}.txt").write_text("text")
    reads = [use("Read", file_path=str(home.shop / f"file{number}.txt")) for number in range(CALLS)]
    commands = [shell(f"echo {number}") for number in range(CALLS)]
    failures = [shell(f"echo {shlex.quote(corpus.error(chance))}; exit 1") for _ in range(CALLS)]
    prompts = [corpus.prompt(chance) for _ in range(CALLS)]

    def calling(script):
        return lambda host: host.session(home.shop, "Go.", *script)

    print("\n| | With no hook | Added, no process | Added by the command |\n|---|---|---|---|")
    print_row(home, Claude, "Read", calling(reads))
    for sort in (Claude, Codex, Opencode):
        print_row(home, sort, "shell", calling(commands))
    print_row(home, Claude, "a failed command, with the hook before it", calling(failures))
    print_row(home, Claude, "a prompt", lambda host: host.turns(home.shop, prompts))
    with_model = homes.holding(homes.largest, model=True)
    print_row(with_model, Claude, "a prompt, with the model", lambda host: host.turns(with_model.shop, prompts))
    measure_each_hook(home)


def print_row(home, sort, title, work):
    (home.folder / ".codex/config.toml").unlink(missing_ok=True)
    with contextlib.closing(ScriptedModel()) as model:
        gaps, floor = compare(home, sort(home, model), work)
    added = [gaps[name] - gaps["none"] for name in list(WIRINGS)[1:]]
    cells = " | ".join(f"{seconds * 1000:.1f} ms, {seconds / floor:.2f}×" for seconds in added)
    print(f"| {sort.name}, {title} | {gaps['none'] * 1000:.1f} ms | {cells} |", flush=True)


def measure_each_hook(home):
    """What the hook before a command adds and what the one after it adds, each wired alone, with guards in force."""
    for number in range(GUARDS // 2):
        rule = {"kind": "rule", "guard": True, "cwd": home.shop}
        home.remember(f"Never run tool {number}", commands=[f"tool{number} install"], **rule)
        home.remember(f"Never edit output {number}", paths=[f"output{number}/"], **rule)
    script = [shell(f"cd . && echo {number} | cat") for number in range(CALLS)]
    print("\n| Shell | With no hook | Added before the call | Added after it |\n|---|---|---|---|")
    for sort in (Claude, Codex, Opencode):
        (home.folder / ".codex/config.toml").unlink(missing_ok=True)
        gaps, chance = {event: [] for event in (None, *EVENTS)}, random.Random(1)
        with contextlib.closing(ScriptedModel()) as model:
            host = sort(home, model)
            home.timed("init", "--yes", "--no-service", f"--host={host.name}", *WIRINGS["no process"])
            path = home.folder / HOOK_FILES[host.name]
            wiring = path.read_text()
            for event in (event for _ in range(ROUNDS) for event in chance.sample(list(gaps), len(gaps))):
                path.write_text(without_events(wiring, set(EVENTS) - {event}))
                if host.name == "codex":
                    host.trust_hooks()
                host.session(home.shop, "Go.", *script)
                gaps[event] += [after - before for before, after in itertools.pairwise(model.times[-CALLS:])]
            path.write_text(wiring)
        none, before, after = (statistics.median(times) * 1000 for times in gaps.values())
        print(f"| {sort.name} | {none:.1f} ms | {before - none:.1f} ms | {after - none:.1f} ms |", flush=True)


def without_events(wiring, events):
    if wiring.startswith("{"):
        settings = json.loads(wiring)
        return json.dumps(
            settings | {"hooks": {name: its for name, its in settings["hooks"].items() if name not in events}}
        )
    for event in events:
        wiring = wiring.replace(f'"{event}", ', "", 1)
    return wiring


def compare(home, host, work):
    gaps, floors, chance = {name: [] for name in WIRINGS}, [], random.Random(1)
    floor = floor_of(home.hook_command()[0], home.env)
    for name in (name for _ in range(ROUNDS) for name in chance.sample(list(WIRINGS), len(WIRINGS))):
        home.timed("init", "--yes", "--no-service", f"--host={host.name}", "--hooks=all", *WIRINGS[name])
        if host.name == "codex":
            host.trust_hooks()
        # The hook at a turn's end is a process in any case, and would count as the next prompt's.
        path = home.folder / HOOK_FILES[host.name]
        if host.name == "claude" and name != "none":
            path.write_text(without_events(path.read_text(), {"Stop"}))
        work(host)
        gaps[name] += [after - before for before, after in itertools.pairwise(host.model.times[-CALLS:])]
        floors += [floor()[0] for _ in range(5)]
    home.timed("init", "--yes", "--no-service", f"--host={host.name}", *WIRINGS["no process"])
    return {name: statistics.median(its) for name, its in gaps.items()}, statistics.median(floors)
