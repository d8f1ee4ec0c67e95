"""Acknowledged means kept and findable."""

import itertools
import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from lore_client import launch
from lored.store.journal import SEAL_BYTES
from tests.support.shim import Shim
from tests.support.user import BIN, Refusal, until

pytestmark = pytest.mark.real_processes


def test_eight_clients_lose_and_double_nothing_while_the_daemon_is_killed_again_and_again(lore):
    acknowledged, enough = [], threading.Event()

    def write(client):
        # Each client also rewrites one shared key, whose count shows any write that was doubled.
        with Shim(lore) as shim:
            for number in itertools.count():
                key = "shared" if number % 3 == 2 else f"c{client}-{number}"
                if client < 2:
                    lore.ctl("write", f"Client {client} wrote {number}", "--key", key)
                else:
                    shim.call("remember", text=f"Client {client} wrote {number}", key=key)
                acknowledged.append(key)
                if enough.is_set():
                    return

    chance, killed = random.Random(7), set()
    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(write, client) for client in range(8)]
        try:
            for _ in range(8):
                goal = len(acknowledged) + chance.randrange(10, 40)
                until(lambda goal=goal: len(acknowledged) >= goal or any(client.done() for client in clients), 60)
                killed.add(pid := lore.rpc("status")["pid"])
                psutil.Process(pid).kill()
        finally:
            enough.set()
        for client in clients:
            client.result()

    assert len(killed) == 8
    for rebuilt in (False, True):
        if rebuilt:
            lore.ctl("reindex")
        items = lore.json("list", "--limit", "10000")["items"]
        assert {item["key"]: item["recurrences"] for item in items} == Counter(acknowledged)
        assert sorted(lore.found("client", limit=10_000)) == sorted(set(acknowledged))


def test_a_retry_with_the_same_idempotency_key_is_one_write_even_after_a_restart(lore):
    first = lore.remember("Staging listens on 5433", key="port", idempotency_key="once")
    lore.kill()
    lore.start()
    again = lore.remember("Staging listens on 5433", key="port", idempotency_key="once")
    assert (again["id"], again["recurrences"], again["outcome"]) == (first["id"], 1, "unchanged")
    assert lore.remember("Another text", key="other", idempotency_key="once")["outcome"] == "created"


def test_fifty_writes_at_once_during_a_reindex_all_land(lore):
    # Large enough to be rebuilt in a worker.
    lore.remember_all({"text": f"Filler {number} " + "word " * 100} for number in range(400))

    def write(number):
        lore.remember(f"Concurrent number{number}", key=f"k{number}")
        return lore.found(f"number{number}")

    with ThreadPoolExecutor(51) as pool:
        rebuilding = pool.submit(lore.rpc, "reindex")
        until(lambda: lore.rpc("status")["backlog"] or rebuilding.done())
        assert list(pool.map(write, range(50))) == [[f"k{number}"] for number in range(50)]
        assert rebuilding.result()["problems"] == []
    assert len(lore.found("concurrent", limit=100)) == 50


def test_segments_are_sealed_and_no_run_appends_to_anothers(lore):
    for number in range(6):
        lore.remember(f"{number} " + "word " * 12_000)
    sizes = sorted(path.stat().st_size for path in lore.segments())
    assert len(sizes) == 2
    assert SEAL_BYTES <= sizes[1] < SEAL_BYTES + 65_000
    before = {path: path.read_bytes() for path in lore.segments()}
    lore.stop()
    lore.ctl("write", "After a restart")
    assert len(lore.segments()) == 3
    assert all(path.read_bytes() == data for path, data in before.items())


def test_a_write_is_kept_when_the_open_segment_was_replaced(lore):
    lore.remember("one", key="one")
    (segment,) = lore.segments()
    shutil.copy(segment, copy := segment.with_suffix(".copy"))
    copy.replace(segment)
    lore.remember("two", key="two")
    assert lore.rpc("reindex")["memories"] == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_write_that_the_disk_refuses_is_not_acknowledged_and_leaves_no_torn_line(lore):
    lore.remember("Kept", key="kept")
    daemon = psutil.Process(lore.rpc("wait")["pid"])
    unlimited = daemon.rlimit(resource.RLIMIT_FSIZE)
    daemon.rlimit(resource.RLIMIT_FSIZE, (lore.segments()[0].stat().st_size + 50, unlimited[1]))
    with pytest.raises(Refusal, match="Nothing was saved"):
        lore.remember("Lost " * 100, key="lost")
    assert lore.found("kept") == ["kept"]
    assert "Writing to the journal failed" in lore.rpc("status")["problems"][0]
    daemon.rlimit(resource.RLIMIT_FSIZE, unlimited)
    lore.remember("Later", key="later")
    status = lore.rpc("reindex")
    assert (status["memories"], status["problems"]) == (2, [])


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_reply_comes_only_after_the_fsync(user, tmp_path):
    trace = tmp_path / "trace"
    argv = ["strace", "-fy", "-s", "400", "-o", trace, "-e", "trace=write,fsync,sendto,sendmsg", BIN / "lored"]
    with subprocess.Popen([*argv, "--home", user.home], env=user.env, stderr=subprocess.DEVNULL) as traced:
        try:
            until(lambda: launch.is_listening(str(user.home)) or traced.poll() is not None)
            if traced.poll() is not None:
                pytest.skip("strace cannot trace here")
            user.remember("Staging listens on 5433")
            user.stop()
        finally:
            user.kill()
    steps = {"append": r"write\(\d+<.*\.jsonl>", "fsync": r"fsync\(\d+<.*\.jsonl>", "folder": r"fsync\(\d+<.*/journal>"}
    steps["reply"] = r"send\w+\(.*created"
    seen = [name for line in trace.read_text().splitlines() for name, step in steps.items() if re.search(step, line)]
    assert seen == ["folder", "append", "fsync", "reply"]


def test_a_copied_home_merges_back_without_losing_either_side(new_user):
    laptop = new_user("laptop")
    laptop.ctl("write", "Shared", "--key", "k", "--tag", "a")
    laptop.stop()
    desktop = new_user("desktop")
    shutil.copytree(laptop.home, desktop.home)
    laptop.ctl("write", "From the laptop", "--key", "k", "--tag", "a", "--tag", "b")
    desktop.ctl("write", "From the desktop", "--key", "k", "--title", "Titled")
    for source, target in ((laptop, desktop), (desktop, laptop)):
        for segment in source.segments():
            if not os.path.exists(copy := target.segments()[0].with_name(segment.name)):
                shutil.copy(segment, copy)
        target.ctl("wait")
    assert laptop.ctl("export").stdout == desktop.ctl("export").stdout
    merged = json.loads(laptop.ctl("export").stdout)
    assert (merged["text"], merged["title"], merged["tags"], merged["recurrences"]) == (
        "From the desktop",
        "Titled",
        ["a", "b"],
        3,
    )
    assert laptop.read("k")["conflicts"] == ["text"]
    assert "From the laptop" in laptop.ctl("history", "k").stdout
    laptop.ctl("edit", "k", "--text", "From the desktop")
    assert laptop.read("k")["conflicts"] == []
