"""In the real Chromium: the first view, past sessions, and a sync that fails."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import furnish, press, settle
from tests.support.guards import stopped
from tests.support.remotes import Remote
from tests.support.told import DATABASE, hand_off, tell_of_database
from tests.support.transcripts import Claude

pytestmark = pytest.mark.browser


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title))


def test_a_past_session_shows_what_it_was_told_why_and_what_has_changed(visit, lore, shop):
    id_, _ = tell_of_database(lore, shop)
    lore.rpc("revise", id=id_, text="Start the database with compose.")
    lore.rpc("revise", id=id_, action="archive")
    page = visit(lore, "/sessions")
    expect(page.locator(".told blockquote")).to_contain_text(DATABASE)
    expect(page.locator(".told > .quiet")).to_contain_text("Why: shares the words “127.0.0.1”, “ECONNREFUSED”")
    expect(page.locator(".since")).to_have_text(
        ["It has been edited since.Now: Start the database with compose.", "It has been archived since."]
    )
    lore.ctl("purge", id_, "--yes")
    page.reload()
    expect(page.locator(".told")).to_contain_text("It has been purged since")
    assert "ECONNREFUSED" not in page.content()


def test_a_hand_off_shows_its_text_and_leads_to_its_session(visit, lore, shop):
    hand_off(lore, shop)
    page = visit(lore, "/sessions?id=later")
    expect(page.locator(".told .chip")).to_have_text("hand-off")
    expect(page.locator(".told blockquote")).to_contain_text("Round the marzipan prices")
    page.get_by_role("link", name="Open that session").click()
    expect(page.locator(".detail h2")).to_have_text("Round the marzipan prices to whole cents")
    expect(page.locator("[aria-current=true]")).to_contain_text("Changed prices.py")


def test_the_list_reaches_every_session_and_is_searched_by_what_they_were_about(visit, lore, shop):
    lore.record_sessions().rpc("wait")
    Claude(lore, shop, "first").report_to(lore, shop).say("Translate the marzipan catalogue into Dutch")
    for number in range(40):
        lore.hook("SessionStart", shop, f"idle-{number}")
    lore.rpc("wait")
    page = visit(lore, "/sessions")
    rows = page.locator(".rows a")
    expect(rows).to_have_count(30)
    press(page, "Show more")
    rows.nth(40).click()
    expect(page.locator(".detail h2")).to_contain_text("marzipan")
    expect(page.locator("[aria-current=true]")).to_be_in_viewport()
    page.get_by_role("searchbox").fill("marzi")
    expect(rows.locator(".title")).to_have_text(["Translate the marzipan catalogue into Dutch"])
    expect(rows).to_have_count(1)
    page.reload()
    expect(rows).to_have_count(1)
    page.get_by_role("searchbox").fill("zzzqqq")
    expect(page.locator("main")).to_contain_text("No session matches")


def test_the_first_view_says_what_needs_the_user_what_was_done_and_what_it_cost(visit, lore, shop, tmp_path):
    furnish(lore, shop, tmp_path)
    lore.remember("Never install with npm", kind="rule", guard=True, commands=["npm install"], cwd=shop)
    assert stopped(lore, shop, command="npm i")
    stats = lore.rpc("stats", scope="*")
    page = visit(lore, "/")
    expect(card(page, "What Lore has done").locator(".figure")).to_have_text([str(stats["injections"]), "0", "1"])
    tokens = int(stats["tokens"]["injected"] / stats["sessions"] + 0.5)
    expect(card(page, "What it costs")).to_contain_text(f"{tokens}tokens a session")
    page.get_by_role("link", name="3 items to review").click()
    expect(page.locator("h1")).to_have_text("Inbox")


def test_the_first_view_shows_what_agents_keep_running_into(visit, lore, shop):
    lore.record_sessions().rpc("wait")
    for name in ("one", "two"):
        session = Claude(lore, shop, name).report_to(lore, shop).say("Print the sales report")
        session.ran("python report.py", "zsh: command not found: python", status=127).ran("python3 report.py")
    lore.rpc("wait")
    friction = card(visit(lore, "/"), "What your agents keep running into")
    expect(friction).to_contain_text("python3")
    expect(friction).to_contain_text("2 failed calls in 2 sessions")


def test_an_empty_home_claims_nothing_and_old_links_still_lead_to_explore(visit, lore):
    page = visit(lore, "/")
    expect(page.locator("main")).to_contain_text("lorectl init")
    expect(page.locator(".figure")).to_have_count(0)
    lore.remember("Staging has tangerine")
    page.goto(f"{page.home}/?q=tangerine")
    expect(page.locator(".rows .title")).to_have_text(["Staging has tangerine"])
    expect(page.locator("nav [aria-current]")).to_have_text("Explore")


def test_health_finds_a_failing_sync_by_itself_and_follows_it_while_it_is_open(visit, lore, tmp_path):
    lore.ctl("backup", "--init", Remote(tmp_path), "--yes")
    remote = tmp_path / "hosting/remote.git"
    gone = remote.rename(tmp_path / "hosting/gone.git")
    page = visit(lore, "/health")
    for words in ("Your memories are safe", "is unreachable", "lorectl sync"):
        expect(page.locator(".notice")).to_contain_text(words)
    settle(page)
    gone.rename(remote)
    lore.rpc("backup")
    expect(page.locator(".notice")).to_have_text("No problems.")
    remote.rename(gone)
    lore.rpc("backup")
    expect(page.locator(".notice")).to_contain_text("Your memories are safe")
    page.get_by_role("link", name="Home").click()
    expect(card(page, "What needs you")).to_contain_text("does not sync")
