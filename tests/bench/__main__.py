"""The benchmark: `tests/run --bench`. `--help` lists its parts.

`docs/performance.md` has its method and figures.

It builds a wheel, installs it into a fresh virtual environment, and measures the commands that `lorectl init` wires.
"""

import argparse
import json
import platform
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.bench import care, corpus, graph, sessions, sync
from tests.bench.timing import Race, event, first_reply, process
from tests.support.relevance import CASES, RELATED, score
from tests.support.transcripts import WRITERS
from tests.support.user import User

IDLE_SECONDS = 20
TOOL_LIST = [
    {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
]


def main():
    parser = argparse.ArgumentParser("tests/run --bench")
    parser.add_argument("--memories", type=int, default=10_000, help="0 leaves hooks, MCP and sessions out")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--history", type=int, default=1_000, help="megabytes to import; 0 leaves sessions out")
    parser.add_argument("--facts", type=int, default=100_000, help="0 leaves the graph out")
    parser.add_argument("--synced", type=int, default=100_000, help="memories to sync; 0 leaves that out")
    parser.add_argument("--operations", type=int, default=10_000, help="of the simulation; 0 leaves it out")
    parser.add_argument("--seed", type=int, default=1, help="of the simulation")
    parser.add_argument("--rules", type=int, default=5_000, help="0 leaves the file hook out")
    parser.add_argument("--deduped", type=int, default=100_000, help="memories to dedupe; 0 leaves that out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        user, bin_ = User(Path(folder, "user")), install(Path(folder, "venv"))
        try:
            if options.memories:
                measure(user, bin_, options.memories, options.rounds, options.history)
        finally:
            user.close()
        if options.facts:
            graph.measure(Path(folder), bin_, options.facts)
        if options.rules:
            care.measure_rules(Path(folder), bin_, options.rules, options.rounds)
        if options.deduped:
            care.measure_dedupe(Path(folder), bin_, options.deduped)
        if options.synced:
            sync.measure(Path(folder), bin_, options.synced)
        if options.operations:
            sync.simulate(Path(folder), options.operations, options.seed)


def install(venv):
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    project = Path(__file__).parents[2]
    subprocess.run([venv / "bin/pip", "install", "--quiet", project], check=True, capture_output=True)
    return venv / "bin"


def measure(user, bin_, memories, rounds, history):
    def lorectl(*arguments):
        started = time.perf_counter()
        done = user.run([bin_ / "lorectl", *arguments], timeout=3600)
        assert done.returncode == 0, done.stderr
        return time.perf_counter() - started

    print(
        f"{memories:,} memories; Python {platform.python_version()}; {psutil.cpu_count()} cores, {platform.machine()}\n"
    )
    chance = random.Random(1)
    shop = user.repository("shop", "git@github.com:acme/shop.git")
    user.git("checkout", "-qb", "fix/webhook-cache", cwd=shop)
    lorectl("init", "--yes", "--no-service", *(f"--host={host}" for host in WRITERS))
    scopes = ["repo::acme/shop"] * 7 + ["global", "repo::acme/blog", "repo::acme/site"]
    with (file := user.folder / "memories.jsonl").open("w") as lines:
        for number in range(memories):
            request = {"text": corpus.lesson(chance), "scope": chance.choice(scopes), "key": f"lesson-{number}"}
            print(json.dumps(request | {"recurrences": chance.choice([1] * 8 + [2, 7])}), file=lines)
    print(f"import memories: {lorectl('import', 'memories', file) + lorectl('wait'):.1f} s")

    run_race(user, bin_, shop, chance, rounds)
    missed, noise = score(user, cwd=shop)
    print(f"\nrelated texts that bring up their lesson: {len(RELATED) - len(missed)} of {len(RELATED)}")
    print(f"unrelated texts that bring up anything: {len(noise)} of {len(CASES['unrelated'])}")

    lorectl("wait")
    watch_idle(user, "after all of the above")
    print(f"reindex: {lorectl('reindex'):.1f} s")
    hook = [*user.rpc("status")["hook_command"], "claude"]
    lorectl("stop")
    seconds, answer = process(hook, user.env, event("SessionStart", shop, "cold"))
    print(f"first briefing with the daemon down: {seconds:.2f} s" + ("" if answer else " (no answer in time)"))
    lorectl("wait")
    watch_idle(user, "after a restart")
    if history:
        sessions.measure(user, bin_, shop, history)
        lorectl("stop")
        lorectl("wait")
        watch_idle(user, "watching all that, after a restart")


def run_race(user, bin_, shop, chance, rounds):
    hook = [*user.rpc("status")["hook_command"], "claude"]
    in_shell = json.loads((user.folder / ".claude/settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0][
        "command"
    ]
    server = json.loads((user.folder / ".claude.json").read_text())["mcpServers"]["lore"]
    frames = b"".join(json.dumps(frame).encode() + b"\n" for frame in TOOL_LIST)
    resident = {}

    def hooked(name, argv=hook, fields=dict):
        # A new session each time, so that nothing is left out for having been shown.
        return lambda: process(argv, user.env, event(name, shop, str(chance.random()), **fields()))

    def tool_list(name, argv):
        def run():
            seconds, reply, resident[name] = first_reply(argv, user.env, frames, b'"tools":[{')
            return seconds, reply

        return run

    def called(operation, **fields):
        started = time.perf_counter()
        reply = user.rpc(operation, cwd=shop, **fields)
        return time.perf_counter() - started, reply.get("hits", reply)

    def prompt():
        return {"prompt": corpus.prompt(chance)}

    def failure():
        return {"tool_name": "Bash", "tool_input": {"command": "make check"}, "error": corpus.error(chance)}

    race = Race(lambda: process([hook[0], "-I", "-S", "-c", "pass"], user.env, b""))
    race.enter("hook: session start", hooked("SessionStart"), 1.5)
    race.enter("hook: subagent start", hooked("SubagentStart", fields=lambda: {"agent_id": "a"}), 1.5)
    race.enter("hook: prompt", hooked("UserPromptSubmit", fields=prompt), 1.5)
    race.enter("hook: failure", hooked("PostToolUseFailure", fields=failure), 1.5)
    race.enter("hook: stop", hooked("Stop"), 1.5)
    race.enter("hook: prompt, through `sh -c`", hooked("UserPromptSubmit", ["/bin/sh", "-c", in_shell], prompt))
    race.enter("hook: prompt, as `lore-hook`", hooked("UserPromptSubmit", [bin_ / "lore-hook", "claude"], prompt))
    race.enter("MCP: spawn to tool list", tool_list("installed", [server["command"], *server["args"]]), 3)
    race.enter("MCP: the same, as `lore-mcp`", tool_list("`lore-mcp`", [bin_ / "lore-mcp"]), 3)
    race.enter("`recall` over the socket", lambda: called("recall", query=corpus.prompt(chance)))
    race.enter("`remember` over the socket", lambda: called("remember", text=corpus.lesson(chance)))
    race.enter(
        "`lorectl search`", lambda: process([bin_ / "lorectl", "search", "cache", "--scope", "*"], user.env, b"")
    )
    race.run(rounds)
    print("\nMCP shim, resident: " + ", ".join(f"{name} {size / 1e6:.1f} MB" for name, size in resident.items()))


def watch_idle(user, when):
    daemon = psutil.Process(user.rpc("status")["pid"])

    def used():
        threads = [psutil.Process(thread.id) for thread in daemon.threads()] if psutil.LINUX else [daemon]
        return sum(daemon.cpu_times()[:2]), sum(sum(thread.num_ctx_switches()) for thread in threads)

    time.sleep(2)  # The last write's commit is not idleness.
    before = used()
    time.sleep(IDLE_SECONDS)
    seconds, wakings = (after - earlier for earlier, after in zip(before, used(), strict=True))
    print(
        f"idle daemon {when}: {daemon.memory_info().rss / 1e6:.0f} MB resident, "
        f"{wakings / IDLE_SECONDS:.1f} wake-ups a second, {seconds * 1000:.0f} ms of CPU in {IDLE_SECONDS} s"
    )


main()
