"""A session's requests as episodes."""

import pytest

from tests.support.commits import commit, episodes, revert, titles
from tests.support.transcripts import Claude, Codex, said

REFUNDS = "Refunds are rounded wrongly for yen invoices, please mend the rounding"
OUTCOME = "Yen has no minor unit, so refunds now round to whole amounts."
ICONS = "Draw the toolbar icons as vectors, since the bitmaps look blurry"


@pytest.fixture
def lore(user):
    user.record_sessions().start()
    return user


def mend_refunds(session):
    session.say(REFUNDS).say("The ledger keeps its own exponent table.", "assistant").edited("billing/refunds.py")
    return session.ran("pytest tests/test_refunds.py", "3 passed").say(OUTCOME, "assistant")


@pytest.mark.parametrize("host", [Claude, Codex])
def test_a_request_is_one_hit_with_all_that_came_of_it(lore, shop, host):
    session = mend_refunds(host(lore, shop))
    id_ = commit(lore, shop, "Round yen refunds", "billing/refunds.py")
    session.say("Looks good, now commit the billing change with a conventional message")
    session.ran("git commit -am 'Round yen refunds'", f"[main {id_[:7]}] Round yen refunds").say("Done.", "assistant")
    lore.rpc("wait", cwd=shop)
    (hit,) = lore.rpc("recall", query="yen refunds rounding", cwd=shop)["hits"]
    assert (hit["kind"], hit["source"].partition("#")[0]) == ("episode", str(session.path))
    assert lore.read(hit["id"])["text"].splitlines() == [
        f"Request: {REFUNDS}",
        "Changed: billing/refunds.py",
        "Passed: pytest tests/test_refunds.py",
        f"Commit: {id_[:7]}",
        f"Outcome: {OUTCOME}",
    ]
    assert {REFUNDS, OUTCOME} <= set(said(lore, "yen"))


def test_a_turn_that_matches_better_than_its_episode_stays_a_hit(lore, shop):
    mend_refunds(Claude(lore, shop))
    lore.rpc("wait")
    hits = lore.rpc("recall", query="exponent table", cwd=shop)["hits"]
    assert "The ledger keeps its own exponent table." in [hit["snippet"] for hit in hits]


def test_a_short_prompt_goes_on_with_the_request_and_a_question_is_no_episode(lore, shop):
    session = Claude(lore, shop).say(REFUNDS).say("Shall I round to whole amounts?", "assistant")
    session.say("yes, do it").edited("billing/refunds.py").ran("pytest", "1 passed").edited("billing/money.py")
    session.say("Which currencies besides the yen have no minor unit at all?").say("The won.", "assistant")
    session.say(ICONS).edited("web/icons.js").edited("/tmp/scratch.js").ran("npm test", "1 failed", status=1)
    assert [hit["snippet"] for hit in episodes(lore, shop)] == [
        f"Request: {ICONS} Changed: web/icons.js",
        f"Request: {REFUNDS} Changed: billing/refunds.py, billing/money.py",
    ]


def test_a_short_task_in_other_files_is_an_episode_of_its_own(lore, shop):
    session = mend_refunds(Claude(lore, shop)).say("add some tests").edited("billing/refunds.py").edited("test_yen.py")
    session.say("Fix the login").edited("auth/login.py")
    assert episodes(lore, shop)[0]["snippet"] == "Request: Fix the login Changed: auth/login.py"
    assert titles(lore, shop) == ["Fix the login", REFUNDS]


def test_a_check_counts_neither_once_it_has_failed_nor_for_a_later_question(lore, shop):
    session = mend_refunds(Claude(lore, shop)).ran("pytest tests/test_refunds.py", "1 failed", status=1)
    session.say("Does the mailer package satisfy the linter nowadays?").ran("ruff check mailer", "All checks passed!")
    assert "Passed" not in lore.read(episodes(lore, shop)[0]["id"])["text"]


def test_it_says_so_when_its_commit_was_reverted(lore, shop):
    id_ = commit(lore, shop, "Round yen refunds", "billing/refunds.py")
    mend_refunds(Claude(lore, shop)).ran("git commit -am Round", f"[main {id_[:7]}] Round yen refunds")
    reverted = revert(lore, shop, id_)
    remarks = {hit["title"]: hit["remarks"] for hit in episodes(lore, shop, "yen")}
    assert remarks == {REFUNDS: [f"reverted by {reverted[:7]}"], 'Revert "Round yen refunds"': ["dead end"]}


@pytest.mark.parametrize("host", [Claude, Codex])
def test_an_edit_in_an_excluded_folder_is_left_out_even_if_the_folder_is_gone(lore, shop, host):
    lore.configure(f'exclude = ["{shop}/payroll"]')
    host(lore, shop).say(REFUNDS).edited("refunds.py").edited("payroll/dismissals.csv")
    assert episodes(lore, shop)[0]["snippet"].endswith("Changed: refunds.py")
    assert b"dismissals" not in lore.written_bytes()


def test_an_approved_plan_belongs_to_its_request(lore, shop):
    session = mend_refunds(Claude(lore, shop))
    ending = "If you need specific details from before exiting plan mode, read the transcript."
    session.say(f"Implement the following plan:\n\n# Icons\n\nTrace each bitmap.\n\n{ending}").edited("web/icons.js")
    assert titles(lore, shop, "trace bitmap") == ["Implement the following plan: Icons"]


def test_importing_again_adds_nothing_and_a_rebuild_loses_nothing(lore, shop):
    session = mend_refunds(Claude(lore, shop))
    before = episodes(lore, shop)
    (file,) = lore.home.glob("stores/device/sessions/*.jsonl")
    kept = file.read_bytes()
    lore.ctl("import", "claude")
    session.path.unlink()
    lore.ctl("reindex")
    assert (episodes(lore, shop), file.read_bytes()) == (before, kept)
    assert len(before) == 1


@pytest.mark.parametrize("how", ["deleted", "purged"])
def test_it_goes_when_its_session_does(lore, shop, how):
    mend_refunds(Claude(lore, shop))
    (hit,) = episodes(lore, shop)
    if how == "purged":
        lore.ctl("purge", hit["id"], "--yes")
    else:
        next(lore.home.glob("stores/device/sessions/*.jsonl")).unlink()
    assert lore.rpc("recall", query="yen", kind="episode", cwd=shop)["hits"] == []
    lore.rpc("wait")
    assert not any(OUTCOME.encode() in path.read_bytes() for path in lore.home.glob("index/episodes/*/rows.*"))


def test_it_is_seen_only_where_its_turns_are(lore, shop):
    mend_refunds(Claude(lore, shop))
    blog = lore.repository("blog", "git@github.com:acme/blog.git")
    assert titles(lore, blog) == titles(lore, shop, "yen", caller="host=claude&ns=work") == []
    assert titles(lore, blog, "yen", scope="*") == [REFUNDS]


def test_with_the_setting_off_no_work_is_recorded(lore, shop):
    (shop / ".lore.toml").write_text("sessions.episodes = false")
    mend_refunds(Claude(lore, shop))
    assert (episodes(lore, shop), said(lore, "exponent") != []) == ([], True)
    assert b"billing/refunds.py" not in next(lore.home.glob("stores/device/sessions/*.jsonl")).read_bytes()
