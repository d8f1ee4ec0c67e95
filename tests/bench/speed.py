"""Hooks, searches and writes at each size, in one race with the floor and the peers."""

import contextlib
import json
import os
import random

from tests.bench import corpus
from tests.bench.peers import enter_peers
from tests.bench.timing import Race, called, event, first_reply, floor_of, p95, process

TOOL_LIST = [
    {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
]


def measure(homes, rounds, *, peers):
    entered = {f"{size:,}": homes.holding(size) for size in homes.sizes}
    entered[f"{homes.largest:,}, model"] = largest = homes.holding(homes.largest, model=True)
    race, chance, resident = Race(floor_of(largest.hook_command()[0], largest.env)), random.Random(), {}
    for label, home in entered.items():
        enter(race, label, home, chance, model=home is largest)
    enter_other_ways(race, largest, resident)
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(open(homes.folder / "appended", "ab", buffering=0))
        race.enter("an append and its fsync", lambda: called(lambda: (file.write(b"x" * 600), os.fsync(file.fileno()))))
        servers = enter_peers(race, homes, stack) if peers else {}
        race.run(rounds)
        resident |= {name: its.resident() for name, its in servers.items()}
    resident |= {f"Lore at {label}": sum(p.memory_info().rss for p in its.family()) for label, its in entered.items()}
    print("\nResident: " + "; ".join(f"{name} {size / 1e6:.0f} MB" for name, size in resident.items()))


def enter(race, label, home, chance, *, model):
    hook, shop = home.hook_command(), home.shop

    def hooked(name, fields=dict):
        # A new session each time, so that nothing is left out for having been shown.
        return lambda: process(hook, home.env, event(name, shop, str(chance.random()), **fields()))

    def recall():
        return called(home.found, corpus.prompt(chance), cwd=shop)

    def write():
        word = f"marker{chance.getrandbits(48)}"
        seconds, _ = called(home.remember, f"{corpus.lesson(chance)} {word}", key=word, cwd=shop)
        return seconds, word in home.found(word, cwd=shop)

    def search():
        return process([home.bin / "lorectl", "search", corpus.prompt(chance), "--scope", "*"], home.env, b"")

    prompt = hooked("UserPromptSubmit", lambda: {"prompt": corpus.prompt(chance)})
    race.enter(f"{label}: hook, prompt", prompt, None if model else 1.5)
    race.enter(f"{label}: `recall`", recall, None if model else 0.5, p95)
    race.enter(f"{label}: `remember`", write)
    race.enter(f"{label}: `lorectl search`", search, 3)
    if not model:
        bash = {"tool_name": "Bash", "tool_input": {"command": "make check"}}
        for name, run in {
            "prompt of common words": hooked("UserPromptSubmit", lambda: {"prompt": corpus.common_prompt(chance)}),
            "session start": hooked("SessionStart"),
            "subagent start": hooked("SubagentStart", lambda: {"agent_id": "a"}),
            "failure": hooked("PostToolUseFailure", lambda: bash | {"error": corpus.error(chance)}),
            "after a tool": hooked("PostToolUse", lambda: bash | {"tool_response": {"stdout": corpus.lesson(chance)}}),
            "stop": hooked("Stop"),
        }.items():
            race.enter(f"{label}: hook, {name}", run, 1.4 if name == "session start" else 1.5)


def enter_other_ways(race, home, resident):
    settings = json.loads((home.folder / ".claude/settings.json").read_text())
    server = json.loads((home.folder / ".claude.json").read_text())["mcpServers"]["lore"]
    frames = b"".join(json.dumps(frame).encode() + b"\n" for frame in TOOL_LIST)

    def stop(*argv):
        return lambda: process(argv, home.env, event("Stop", home.shop, "one"))

    def tool_list():
        argv = [server["command"], *server["args"]]
        seconds, reply, resident["the MCP shim"] = first_reply(argv, home.env, frames, b'"tools":[{')
        return seconds, reply

    race.enter(
        "hook, stop, through `sh -c`", stop("/bin/sh", "-c", settings["hooks"]["Stop"][0]["hooks"][0]["command"])
    )
    race.enter("hook, stop, as `lore-hook`", stop(home.bin / "lore-hook", "claude"))
    race.enter("MCP: spawn to tool list", tool_list, 3)
