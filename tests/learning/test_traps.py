"""Traps come from evidence across sessions, are told beforehand, and end when the failing form works again."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lored.learning.evidence import Sighting
from lored.learning.traps import holds
from tests.support.agents import Agent
from tests.support.learning import fixes
from tests.support.remotes import Remote
from tests.support.transcripts import Claude, Codex

HERE = "`snek` fails here; `snek3` works."
MACHINE = "`snek` fails on this machine; `snek3` works."
SYNTAX = "SyntaxError: invalid syntax"


def fall(user, root, script="report.py", error=SYNTAX, writer=Claude):
    session = writer(user, root).say("Run the report").ran(f"snek {script}", error, 1).ran(f"snek3 {script}")
    user.rpc("wait")
    return session


def briefing(user, root, **fields):
    user.rpc("wait")
    return user.rpc("context", cwd=root, **fields)["text"]


@pytest.fixture
def blog(lore):
    return lore.repository("blog", "git@github.com:acme/blog.git")


@pytest.fixture
def wiki(lore):
    return lore.repository("wiki", "git@github.com:other/wiki.git")


def test_two_sessions_make_one_trap_which_the_next_is_told_at_its_start(lore, shop, blog):
    first = fall(lore, shop)
    first.ran("snek again.py", SYNTAX, 1).ran("snek3 again.py")
    assert "snek3" not in briefing(lore, shop)
    assert "snek3" in lore.failure(shop, SYNTAX, "snek other.py")
    assert lore.failure(shop, SYNTAX, "node other.js", session="two") == ""

    fall(lore, shop, "tools/totals.py", "ImportError: No module named pathlib", Codex)
    (trap,) = fixes(lore)
    assert (trap["text"], trap["store"], trap["scope"]) == (HERE, "personal", "repo::acme/shop")
    assert f"2 sessions) {HERE}" in lore.hook("SessionStart", shop, "three")
    assert lore.failure(shop, SYNTAX, "snek other.py", session="three") == ""
    assert HERE in lore.hook("SubagentStart", shop, "three", agent_id="helper")
    assert "snek" not in briefing(lore, blog)


def test_a_rare_failure_is_told_only_at_its_error_until_it_comes_again(lore, shop):
    fall(lore, shop)
    for _ in range(10):
        Claude(lore, shop).say("Build it").ran("make all")
    fall(lore, shop, "totals.py")
    assert "snek3" not in briefing(lore, shop)
    assert "snek3" in lore.failure(shop, SYNTAX, "snek other.py")
    fall(lore, shop, "other.py")
    assert HERE in briefing(lore, shop)


def test_a_fork_that_repeats_a_session_is_no_second_session(lore, shop):
    original = fall(lore, shop)
    fork = Claude(lore, shop)
    fork.path.write_text(original.path.read_text().replace(original.session, fork.session))
    assert "snek3" not in briefing(lore, shop)


def test_traps_are_ranked_by_how_often_they_cost_a_call(lore, shop):
    for number in range(3):
        Claude(lore, shop).ran("quill test", "quill: not found", 127).ran("shim run quill test")
        if number:
            fall(lore, shop)
    told = briefing(lore, shop)
    assert told.index("`quill` fails here; `shim run quill` works.") < told.index(HERE)


def test_another_way_to_run_the_tests_takes_two_sessions(lore, shop):
    for expected in (False, True):
        Claude(lore, shop).ran("quilltest", "error: no settings module found", 1).ran("make test")
        assert ("`quilltest` fails here; `make test` works." in briefing(lore, shop)) is expected
        assert len(fixes(lore)) == expected


def test_what_holds_in_two_repositories_is_the_machines_and_does_not_sync(lore, shop, blog, wiki, tmp_path):
    lore.ctl("backup", "--init", remote := Remote(tmp_path), "--yes")
    fall(lore, shop, "walrus/billing.py", "ImportError: No module named walrus")
    fall(lore, blog, "walrus/posts.py")
    (trap,) = fixes(lore)
    assert (trap["text"], trap["store"], trap["scope"]) == (MACHINE, "device", "global")
    assert MACHINE in briefing(lore, wiki)
    with Agent(lore, wiki) as agent:
        everything = agent.call("read", ids=[trap["id"]]) + str(lore.read(trap["id"]))
    assert not any(word in everything for word in ("walrus", "acme", "shop", "blog"))
    lore.ctl("backup")
    assert b"this machine;" not in remote.text()
    assert "snek" not in lore.hook("SessionStart", wiki, "other", caller="ns=backend")


def test_a_machines_trap_has_no_values_and_no_paths(lore, shop, blog, wiki):
    for root in (shop, blog):
        session = Claude(lore, root).ran("quill walrus", "error: no registry is set", 1)
        session.ran("REGISTRY=walrus.example quill walrus")
        session.ran("inker", "inker: not found", 127).ran("/opt/walrus/bin/inker")
    told = briefing(lore, wiki)
    assert "Some `quill` commands fail on this machine; for those, it works with `REGISTRY` set." in told
    assert ("walrus" in told, "inker" in told) == (False, False)
    assert all("`REGISTRY` set" in briefing(lore, root) for root in (shop, blog))
    assert "REGISTRY=walrus.example" in lore.failure(shop, "error: no registry is set", "quill walrus")


def test_a_trap_stays_while_it_is_heeded_and_ends_when_the_failing_form_does_the_job(lore, shop):
    fall(lore, shop)
    fall(lore, shop)
    proves_nothing = Claude(lore, shop).ran("snek3 report.py").ran("snek --version", "Snek 2.7")
    proves_nothing.ran("snek report.py 2>&1 | tail", SYNTAX).ran("snek report.py >/dev/null || true")
    proves_nothing.edited("mine.py").ran("snek mine.py").ran("source .venv/bin/activate && snek report.py")
    assert HERE in briefing(lore, shop)

    Claude(lore, shop).ran("snek totals.py", "Written.")
    assert ("snek3" in briefing(lore, shop), fixes(lore)) == (False, [])
    lore.ctl("import", "claude")
    assert fixes(lore) == []
    fall(lore, shop)
    assert f"3 sessions) {HERE}" in briefing(lore, shop)


def test_a_machines_trap_ends_for_all_repositories(lore, shop, blog, wiki):
    for root in (shop, shop, blog):
        fall(lore, root)
    Claude(lore, wiki).ran("snek build.py")
    assert not any("snek3" in briefing(lore, root) for root in (shop, blog, wiki))


def test_a_command_that_mostly_works_is_no_trap(lore, shop):
    for _ in range(4):
        Claude(lore, shop).ran("quill press")
    for _ in range(2):
        Claude(lore, shop).ran("quill press", "error: no ink found", 1).ran("inkwell fill").ran("quill press")
    assert "inkwell" not in briefing(lore, shop)
    assert "inkwell fill" in lore.failure(shop, "error: no ink found")


def test_a_step_that_every_session_needs_is_told_without_any_output_and_stays_a_fix(lore, shop):
    for task in ("lint", "lint", "build"):
        session = Claude(lore, shop).ran(f"quill run {task}", "error: walrus is missing", 1)
        session.ran("quill install").ran(f"quill run {task}")
    Claude(lore, shop).ran("quill install").ran("quill run lint")
    told = briefing(lore, shop)
    assert ("until this has been done: 1. `quill install`" in told, "walrus" in told) == (True, False)
    Claude(lore, shop).ran("quill run lint")
    assert "quill install" not in briefing(lore, shop)
    assert "quill install" in lore.failure(shop, "error: walrus is missing", "quill run docs")


def test_a_trap_that_a_person_has_archived_stays_away(lore, shop, blog):
    fall(lore, shop)
    fall(lore, blog)
    lore.ctl("archive", fixes(lore)[0]["id"])
    fall(lore, shop)
    fall(lore, blog)
    assert fixes(lore) == []


def test_a_fix_that_an_agent_marked_wrong_says_so_and_does_not_become_a_trap(lore, shop):
    fall(lore, shop)
    with Agent(lore, shop) as agent:
        agent.call("revise", id=fixes(lore)[0]["id"], action="wrong", reason="The script was at fault")
    fall(lore, shop)
    assert 'marked wrong 1×: "The script was at fault"' in lore.failure(shop, SYNTAX, "snek a.py", session="two")
    assert "snek3" not in briefing(lore, shop)


def test_a_failure_that_nobody_fixed_is_named_when_it_comes_again(lore, shop, blog):
    old = "store/cache.go:{}:1: Open returns an interface (ireturn)\n[lint] ERROR task failed"
    new = "store/cart.go:9:1: Open returns an interface (ireturn)\n[lint] ERROR task failed"
    for line in (10, 12):
        assert lore.failure(shop, old.format(line), "quill lint", session=f"s{line}") == ""
        Claude(lore, shop).say("Lint it").ran("quill lint", old.format(line), 1).ran("quill lint", new, 1).ran(
            "quill lint", old.format(line), 1
        )
        lore.rpc("wait")
    told = lore.failure(shop, old.format(40), "quill lint")
    commit = lore.git("rev-parse", "HEAD", cwd=shop)[:7]
    assert ("Open returns an interface" in told, f"at commit {commit}" in told, "2 earlier sessions" in told) == (
        True,
    ) * 3
    assert lore.failure(shop, old.format(41), "quill lint") == lore.failure(shop, new, "quill lint", session="a") == ""
    assert (
        lore.failure(blog, old.format(40), session="b")
        == lore.failure(shop, old.format(40), session="c", caller="ns=x")
        == ""
    )

    Claude(lore, shop).ran("quill lint")
    lore.rpc("wait")
    assert lore.failure(shop, old.format(40), "quill lint", session="d") == ""


def test_a_deleted_sessions_evidence_goes_with_it(lore, shop):
    session = Claude(lore, shop).say("Lint it").ran("quill lint", "error: the walrus is missing", 1)
    lore.rpc("wait")
    assert b"walrus" in b"".join(path.read_bytes() for path in lore.home.glob("state/evidence.db*"))
    lore.rpc("purge", sessions=[session.session])
    assert b"walrus" not in lore.written_bytes()


@given(st.lists(st.booleans(), max_size=12), st.randoms())
def test_a_verdict_goes_by_the_latest_sessions_in_whatever_order_they_were_read(failures, random):
    sessions = list(enumerate(failures, 1))
    random.shuffle(sessions)
    sightings = [Sighting("", f"s{time}", "", time, "", True) for time, failed in sessions if failed]
    verdict = holds(sightings, {f"s{time}": time for time, failed in sessions if not failed})
    if verdict:
        assert (failures[-1], sum(failures) >= 2) == (True, True)
    if failures[-4:] == [True] * 4:
        assert verdict


def test_one_step_that_cures_unrelated_failures_makes_a_fix_for_each_and_no_trap(lore, shop):
    Claude(lore, shop).ran("quill press", "error: no ink found", 1).ran("shop setup").ran("quill press")
    Claude(lore, shop).ran("ledger sum", "error: the books are missing", 1).ran("shop setup").ran("ledger sum")
    assert "shop setup" not in briefing(lore, shop)
    assert sorted(fix["text"].split()[0] for fix in fixes(lore)) == ["`ledger", "`quill"]


def test_a_missing_program_ends_as_a_trap_however_it_is_then_called(lore, shop):
    for _ in range(2):
        fall(lore, shop, error="sh: 1: snek: not found")
    Claude(lore, shop).ran("snek --version")
    assert HERE in briefing(lore, shop)
    Claude(lore, shop).ran("snek -m unittest")
    assert "snek3" not in briefing(lore, shop)


def test_a_repository_learns_its_own_way_beside_the_machines(lore, shop, blog, wiki):
    fall(lore, shop)
    fall(lore, blog)
    for _ in range(2):
        assert len(fixes(lore)) == 1
        Claude(lore, wiki).ran("snek a.py", SYNTAX, 1).ran("shim run snek a.py")
        lore.rpc("wait")
    assert "`snek` fails here; `shim run snek` works." in briefing(lore, wiki)


def test_a_variable_with_another_value_is_another_cure(lore, shop):
    error = "error: no registry is set"
    Claude(lore, shop).ran("quill build", error, 1).ran("REG=corp quill build")
    Claude(lore, shop).ran("ledger seed", "error: no books found", 1).ran("REG=books ledger seed")
    assert "REG" not in briefing(lore, shop)
    for _ in range(3):
        session = Claude(lore, shop).ran("quill build", error, 1)
        assert "REG=corp" in lore.failure(shop, error, "quill build", session=session.session)
        session.ran("REG=wrong quill build", error, 1)
        lore.rpc("wait")
    assert [fix["outcomes"] for fix in fixes(lore)] == [{}, {}]


def test_a_trap_is_its_first_sessions_and_a_purged_fix_leaves_no_command_behind(lore, shop):
    first = fall(lore, shop, error="ImportError: no walrus")
    fall(lore, shop, error="ImportError: no okapi")
    lore.rpc("purge", sessions=[fall(lore, shop, error="ImportError: no tapir").session])
    assert (HERE in briefing(lore, shop), b"tapir" in lore.written_bytes()) == (True, False)
    lore.rpc("purge", sessions=[first.session])
    assert (fixes(lore), b"walrus" in lore.written_bytes()) == ([], False)

    session = Claude(lore, shop).ran("quill", "error: no ink found", 1).ran("inkwell fill narwhal")
    session.ran("quill", "error: no paper found", 1).ran("tray load").ran("quill")
    lore.rpc("wait")
    lore.ctl("purge", *(fix["id"] for fix in fixes(lore)), "--yes")
    assert b"narwhal" not in lore.written_bytes()


def test_a_failure_that_sessions_caused_and_took_back_or_that_could_be_anything_is_not_named(lore, shop):
    vague = "TypeError: Cannot read properties of undefined"
    for _ in range(2):
        session = Claude(lore, shop).ran("quill test", "error: the cart is missing", 1).ran("git checkout cart.py")
        session.ran("quill lint", f"web/cart/index.ts:1:1: id is unused\n{vague}", 1)
    lore.rpc("wait")
    errors = [
        "error: the cart is missing",
        vague,
        "admin/users/index.ts:1:1: id is unused",
        "web/cart/index.ts:9:1: id is unused",
    ]
    assert [bool(lore.failure(shop, error)) for error in errors] == [False, False, False, True]
