"""Timing whole processes against a floor, interleaved, so that the machine's moods affect all alike."""

import json
import random
import statistics
import subprocess
import time

import psutil


def event(name, cwd, session, **fields):
    return json.dumps({"hook_event_name": name, "cwd": str(cwd), "session_id": session, **fields}).encode()


def process(argv, env, stdin):
    started = time.perf_counter()
    done = subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, env=env, cwd=env["HOME"], check=True)
    return time.perf_counter() - started, done.stdout


def first_reply(argv, env, stdin, marker):
    """The time from spawning a server until a line holds `marker`, that line, and the server's resident bytes."""
    started = time.perf_counter()
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, cwd=env["HOME"]) as server:
        server.stdin.write(stdin)
        server.stdin.flush()
        line = next(line for line in server.stdout if marker in line)
        return time.perf_counter() - started, line, psutil.Process(server.pid).memory_info().rss


def called(function, *arguments, **fields):
    started = time.perf_counter()
    answer = function(*arguments, **fields)
    return time.perf_counter() - started, answer


def floor_of(python, env):
    return lambda: process([python, "-I", "-S", "-c", "pass"], env, b"")


def p95(times):
    return statistics.quantiles(times, n=20)[-1]


class Race:
    """Each entrant returns its time and its answer. The share that answered shows that it did the work."""

    def __init__(self, floor):
        self._entrants = {"floor: `python -I -S -c pass`": (floor, None, statistics.median)}

    def enter(self, name, run, target=None, judged=statistics.median):
        self._entrants[name] = (run, target, judged)

    def run(self, rounds):
        results = {name: [] for name in self._entrants}
        chance = random.Random(1)
        for _ in range(rounds):
            for name in chance.sample(list(results), len(results)):
                results[name].append(self._entrants[name][0]())
        floor = statistics.median(seconds for seconds, _ in next(iter(results.values())))
        print("\n| | Median | p95 | Median ÷ floor | p95 ÷ floor | Target | Answered |\n|---|---|---|---|---|---|---|")
        for name, outcomes in results.items():
            times, (_, target, judged) = [seconds for seconds, _ in outcomes], self._entrants[name]
            median, slow = statistics.median(times), p95(times)
            verdict = f"{target}{'' if judged(times) / floor <= target else ', missed'}" if target else ""
            answered = sum(bool(answer) for _, answer in outcomes) / rounds
            figures = f"{median * 1000:.1f} ms | {slow * 1000:.1f} ms | {median / floor:.2f} | {slow / floor:.2f}"
            print(f"| {name} | {figures} | {verdict} | {answered:.0%} |", flush=True)
