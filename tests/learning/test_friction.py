"""`lorectl stats` says what agents keep running into, whether a warning has helped, and what Lore costs."""

import json

import pytest

from tests.support.shim import Shim
from tests.support.terminal import in_terminal
from tests.support.transcripts import Claude

TOO_OLD = "zorp: error: unsupported script version 3"
BROKEN = "ledgerd: error: cannot bind the [bold] quota socket"


@pytest.fixture
def blog(user):
    return user.repository("blog", "git@github.com:acme/blog.git")


def play(user, root, *commands):
    """A session runs these commands. `zorp` and `ledgerd` fail, and all others work."""
    session = Claude(user, root).say("Run the script")
    for command in commands:
        error = {"zorp": TOO_OLD, "ledgerd": BROKEN}.get(command.split()[0])
        session.ran(command, error or "Done.", 1 if error else 0)
    user.rpc("wait")
    return session


def fall(user, root, times=1):
    return play(user, root, *["zorp report.zp"] * times, "zorp3 report.zp")


def heed(user, root):
    return play(user, root, "zorp3 report.zp")


def friction(user, **fields):
    return user.rpc("stats", **fields or {"scope": "*"})["friction"]


def periods(obstacle):
    """The sessions and the failed calls, before the warning and since."""
    return [tuple(obstacle["warning"][period].values()) for period in ("before", "since")]


def test_a_trap_is_named_with_its_cost_and_compared_once_there_are_enough_sessions(lore, shop, blog, ctl):
    fall(lore, shop, times=2)
    assert friction(lore) == []
    fall(lore, shop)
    heed(lore, shop)
    heed(lore, blog)
    printed = ctl("stats").stdout
    assert "1. `zorp` fails here; `zorp3` works." in printed
    assert "3 failed calls in 2 sessions, in repo::acme/shop." in printed
    assert "With 1 session since, it is too early to tell" in printed

    for _ in range(4):
        heed(lore, shop)
    assert "per session fell from 1.50 to 0.00 (2 sessions before, 5 since)." in ctl("stats").stdout
    fall(lore, shop, times=3)
    assert "went from 1.50 to 0.50 (2 sessions before, 6 since), which could be chance." in ctl("stats").stdout


def test_a_session_that_never_gets_past_a_trap_counts_against_the_warning(lore, shop):
    fall(lore, shop)
    fall(lore, shop)
    for _ in range(2):
        play(lore, shop, "zorp report.zp", "zorp report.zp")
    (trap,) = friction(lore)
    assert (trap["sessions"], trap["failed_calls"], periods(trap)) == (4, 6, [(2, 2), (2, 4)])


def test_each_call_counts_once_in_a_session_that_falls_twice(lore, shop):
    fall(lore, shop)
    play(lore, shop, "zorp a.zp", "zorp3 a.zp", "zorp b.zp", "zorp3 b.zp")
    assert [trap["failed_calls"] for trap in friction(lore)] == [3]


def test_a_trap_that_moves_to_the_machine_is_one_row_and_each_repository_counts_from_its_warning(lore, shop, blog, ctl):
    fall(lore, shop)
    fall(lore, shop)
    heed(lore, shop)
    fall(lore, blog)
    heed(lore, blog)
    (trap,) = friction(lore)
    assert (trap["scope"], periods(trap)) == ("global", [(3, 3), (2, 0)])
    assert lore.read(trap["memory"])["text"] == trap["text"]
    assert "3 failed calls in 3 sessions, on this machine." in ctl("stats").stdout


def test_a_failure_that_nobody_has_fixed_is_quoted_as_plain_text_until_it_is_fixed(lore, shop):
    for _ in range(2):
        fall(lore, shop)
        play(lore, shop, "ledgerd start", "ledgerd start")
    standing, trap = friction(lore)
    assert standing["text"] == f'`ledgerd start` failed with "{BROKEN}". No session has fixed it.'
    assert (standing["sessions"], standing["failed_calls"], standing["warning"]) == (2, 4, None)
    assert BROKEN in in_terminal(lore, "stats", cwd=shop)

    Claude(lore, shop).say("Start it").ran("ledgerd start", "Listening.")
    lore.rpc("wait")
    assert [obstacle["text"] for obstacle in friction(lore)] == [trap["text"]]


def test_friction_follows_the_scope_and_is_only_for_a_person(lore, shop, blog):
    fall(lore, shop)
    fall(lore, shop)
    assert friction(lore, cwd=blog) == []
    assert friction(lore, cwd=shop) == friction(lore, cwd=blog, scope="repo::acme/shop") == friction(lore) != []
    for_agent = lore.rpc("stats", caller="host=claude", cwd=shop)
    assert (for_agent["friction"], for_agent["tokens"]) == (None, None)


@pytest.mark.parametrize("target", ["memory", "machine's memory", "session", "scope"])
def test_what_was_purged_is_not_shown(lore, shop, blog, target):
    session = fall(lore, shop)
    fall(lore, shop)
    if target == "machine's memory":
        fall(lore, blog)
    (trap,) = friction(lore)
    others = {"session": ["--session", session.session], "scope": ["--scope", "repo::acme/shop"]}
    lore.ctl("purge", *others.get(target, [trap["memory"]]), "--yes")
    assert friction(lore) == []


def test_tokens_are_estimated_from_the_injections_and_from_what_each_host_was_sent(lore, shop, ctl):
    lore.remember("Releases are cut from the tangerine branch.", cwd=shop)
    for session in ("one", "two"):
        lore.hook("SessionStart", shop, session)
    with Shim(lore, "--host", "codex") as other_host:
        other_host.ask("tools/list")
    stats = lore.rpc("stats")
    injected = round(stats["injected_characters"] / 4)
    assert stats["tokens"] == {"injected": injected, "tools": 0, "characters_per_token": 4}

    with Shim(lore, "--host", "claude") as shim:
        instructions = shim.ask("initialize")["result"]["instructions"]
        shim.ask("tools/list")
        schemas = json.dumps(shim.ask("tools/list")["result"]["tools"], separators=(",", ":"), ensure_ascii=False)
    total = injected + round(2 * len(instructions + schemas) / 4)
    printed = ctl("stats").stdout
    assert f"about {total:,} tokens on this device, or {round(total / 2):,} per session" in printed
    assert "This is an estimate" in printed


def test_another_way_around_a_trap_is_no_row_of_its_own(lore, shop):
    for program in ("snek3", "snek3", "snek3.9", "snek3.8"):
        Claude(lore, shop).ran("snek a.py", "SyntaxError: invalid syntax", 1).ran(f"{program} a.py")
        lore.rpc("wait")
    Claude(lore, shop).ran("snek b.py", "SyntaxError: invalid syntax", 1)
    assert [row["text"] for row in friction(lore)] == ["`snek` fails here; `snek3` works."]
