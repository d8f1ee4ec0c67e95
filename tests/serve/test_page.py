import contextlib
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import HOSTILE, choose_own_port, furnish, press, settle
from tests.support.guards import stopped
from tests.support.remotes import Remote
from tests.support.user import until

pytestmark = pytest.mark.browser
VIEWS = {
    "": "No agent has worked with Lore yet",
    "explore": "No memories yet",
    "inbox": "Nothing waits",
    "graph": "graph is empty",
    "sessions": "No session yet",
    "health": "No problems",
}


@pytest.fixture
def page(visit, lore, shop, tmp_path):
    furnish(lore, shop, tmp_path)
    choose_own_port(lore)
    return visit(lore)


def toasted(page, words):
    until(lambda: any(words in its for its in page.evaluate("toasts")), 40)
    settle(page)


def test_every_empty_view_says_what_comes_next_in_either_scheme(visit, lore):
    grounds = set()
    for scheme in ("light", "dark"):
        page = visit(lore, color_scheme=scheme)
        for view, words in VIEWS.items():
            page.locator(f"nav a[href='/{view}']").click()
            expect(page.locator("main")).to_contain_text(words)
        grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    page.locator("#theme").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    page.locator("#theme").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "")
    assert len(grounds) == 2


def test_explore_searches_as_you_type_and_filters(page, lore, shop):
    rows = page.locator(".rows li")
    expect(rows).to_have_count(6)
    page.keyboard.type("migra")
    expect(rows).to_have_text([text_with("make db-migrate")])
    page.get_by_role("searchbox").fill("")
    lore.rpc("revise", id="pool", action="close", cwd=shop)
    for name, value, expected in (
        ("scope", "global", ["guard clauses"]),
        ("kind", "decision", ["SQS"]),
        ("tags", "db", ["5432", "db-migrate"]),
        ("store", "device", []),
        ("status", "done", ["Resize"]),
        ("until", "2020-01-01", []),
    ):
        control = page.locator(f"[name={name}]")
        choose = control.fill if name in ("tags", "until") else control.select_option
        choose(value)
        expect(rows).to_have_text(list(map(text_with, expected)))
        choose("")
        expect(rows).to_have_count(5)
    page.get_by_role("searchbox").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("article")).to_contain_text("Source")
    page.go_back()
    expect(rows).to_have_count(5)


def text_with(words):
    return re.compile(re.escape(words))


def test_a_memory_is_made_edited_pinned_promoted_and_archived(page, lore):
    page.get_by_role("link", name="New memory").click()
    page.get_by_label("Text").fill("Deploy with kamal\u200b")
    page.get_by_label("Key").fill("deploy")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("ZERO WIDTH SPACE")
    page.get_by_label("Text").fill("Deploy with kamal on Mondays")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("deploy")
    page.keyboard.press("e")
    page.get_by_label("Text").fill("Deploy with dokku on Mondays")
    page.keyboard.press("Control+Enter")
    expect(page.locator("del, ins")).to_have_text(["kamal", "dokku"])
    press(page, "Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    page.get_by_text("Promote").click()
    press(page, "To the team store platform")
    toasted(page, "Promoted")
    press(page, "Archive")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    memory = lore.read("global::deploy")
    assert (memory["store"], memory["status"], memory["text"][12:17]) == ("platform", "archived", "dokku")
    assert lore.found("deploy") == []


def test_a_memory_shows_its_source_use_and_staleness(visit, lore, shop):
    (shop / "deploy.sh").write_text("kamal deploy")
    lore.git("add", ".", cwd=shop)
    lore.git("commit", "-m", "Add", cwd=shop)
    lore.remember("Deploy by running `deploy.sh`.", key="deploy", cwd=shop, caller="host=codex")
    lore.hook("SessionStart", shop)
    lore.rpc("wait")
    lore.git("rm", "deploy.sh", cwd=shop)
    lore.git("commit", "-m", "Remove", cwd=shop)
    lore.rpc("wait", cwd=shop)
    page = visit(lore, lore.json("link", "deploy", cwd=shop)["url"])
    for words in ("Bycodex", "Delivered1 time", "Possibly out of date"):
        expect(page.locator("article")).to_contain_text(words)
    press(page, "It still holds")
    expect(page.locator(".notice")).to_have_count(0)


def test_the_inbox_is_decided_by_keyboard(page, lore, shop):
    page.goto(f"{page.home}/inbox")
    detail, rows = page.locator(".detail"), page.locator(".rows li")
    expect(rows).to_have_count(3)
    for key in "jj":
        page.keyboard.press(key)
    expect(detail).to_contain_text("Rust")
    page.keyboard.press("r")
    expect(rows).to_have_count(2)
    expect(detail.locator(".side .text")).to_have_text(
        ["Keep amounts as integer cents.", "Keep amounts as Decimal values."]
    )
    page.keyboard.press("e")
    page.get_by_label("Text").fill("Keep amounts as Money.")
    page.keyboard.press("Control+Enter")
    expect(rows).to_have_count(1)
    page.keyboard.press("a")
    expect(page.locator("main")).to_contain_text("Nothing waits")
    settle(page)
    rules = lore.rpc("list", kind="rule", cwd=shop)["items"]
    assert sorted(its["text"] for its in rules) == ["Keep amounts as Money.", "Never edit the generated client."]
    assert lore.rpc("graph", entity="ledger", relation="lang")["facts"] == []
    press(page, "Look for duplicates and weak memories")
    expect(page.get_by_role("button", name="Look for")).to_have_count(0)


def test_a_conflict_is_shown_side_by_side_and_a_link_works_on_the_other_device(visit, lore, new_user, tmp_path):
    other, remote = new_user("other"), Remote(tmp_path)
    for user, port in ((lore, 5433), (other, 5434)):
        user.ctl("write", f"Staging listens on {port}", "--key", "a key & more")
        user.ctl("backup", "--init", remote, "--yes")
    page = visit(other, lore.ctl("show", "a key & more", "--link").stdout.strip())
    expect(page.locator("h1")).to_have_text("a key & more")
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator(".side del, .side ins")).to_have_text(["5434", "5433"])
    left, right = (its.bounding_box() for its in page.locator(".side").all())
    assert (left["y"], left["x"] < right["x"]) == (right["y"], True)
    page.keyboard.press("r")
    expect(page.locator("main")).to_contain_text("Nothing waits")
    settle(page)
    assert other.read("a key & more")["text"].endswith("5433")


def test_sessions_say_what_was_told_and_what_would_be(page):
    page.get_by_role("link", name="Sessions").click()
    expect(page.locator(".detail")).to_contain_text("Session start")
    page.locator(".rows a").nth(1).click()
    expect(page.locator(".detail")).to_contain_text("Subagent start")
    for sort, text, expected in (
        ("prompt", "How do I run the migrations with alembic?", "make db-migrate"),
        ("files", "src/billing/tax.py", "integer cents"),
        ("error", "ECONNREFUSED port 5432", "make db-up"),
    ):
        page.locator("[name=sort]").select_option(sort)
        page.locator("[name=text]").fill(text)
        expect(page.locator("pre")).to_contain_text(expected)


def test_health_shows_problems_sync_and_use(page, lore):
    page.get_by_role("link", name="Health").click()
    expect(page.locator(".figure").first).to_have_text("2 in 30 days")
    expect(page.locator(".bars").first.locator("rect")).to_have_count(30)
    press(page, "Sync now")
    toasted(page, "Done.")
    # This comes after the sync, since nothing syncs while a setting cannot be understood.
    with (lore.home / "config.toml").open("a") as config:
        config.write("\n[hooks]\nnonsense = 1\n")
    page.reload()
    expect(page.locator(".notice.bad").first).to_contain_text("nonsense")
    lore.stop()
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("alert")).to_contain_text("Run lorectl start")


def test_health_and_a_rules_own_page_count_what_was_enforced(visit, lore, shop):
    lore.remember("Never install with npm", kind="rule", guard=True, commands=["npm install"], cwd=shop)
    assert stopped(lore, shop, command="npm i")
    page = visit(lore, "/health")
    expect(page.locator("main")).to_contain_text("Sent 1, broken 0, enforced 1")
    page.get_by_role("link", name="Never install with npm").click()
    expect(page.locator("dt:text-is('Enforced') + dd")).to_have_text("1 time")


def test_health_shows_the_faults_that_were_got_over(visit, lore):
    lore.kill()
    page = visit(lore, "/health")
    fault = page.locator(".timeline li", has_text="The last daemon was killed")
    expect(fault.locator("time")).to_be_visible()


def test_markup_stays_text_in_every_view_and_no_view_overflows_a_narrow_window(page, lore, shop):
    fields = {"key": HOSTILE, "title": HOSTILE, "tags": [HOSTILE], "cwd": shop}
    for text in (HOSTILE, f"{HOSTILE} {'x' * 500}"):
        id_ = lore.remember(text, **fields)["id"]
    lore.remember(HOSTILE, kind="note", propose=True, cwd=shop)
    lore.rpc("relate", subject=f"service:{HOSTILE}", properties={"lang": HOSTILE}, since="2026-01-01")
    lore.hook("SessionStart", shop, HOSTILE)
    entity = next(its["id"] for its in lore.rpc("graph", view="names", query="script")["entities"])
    page.set_viewport_size({"width": 360, "height": 640})
    for view in (
        "",
        "explore",
        "?q=onerror",
        f"memory?address={id_}",
        "inbox",
        "graph",
        f"graph?entity={entity}",
        "sessions",
        "health",
    ):
        page.goto(f"{page.home}/{view}")
        expect(page.locator("main")).to_contain_text("Sync" if view == "health" else HOSTILE)
        assert page.locator("main img, main script, main [href^=javascript]").count() == 0
        assert (page.title() != "hit", page.evaluate("document.documentElement.scrollWidth")) == (True, 360), view
    # Were a text ever taken for markup, the policy would stop it.
    assert "TrustedHTML" in page.evaluate(
        "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.message } }"
    )
    page.expected = "TrustedHTML"


@contextlib.contextmanager
def held(page, operation):
    """The page's calls of an operation reach the daemon only once the block has ended."""
    waiting = []
    page.route(f"**/v1/{operation}", lambda route: route.continue_() if waiting is None else waiting.append(route))
    yield lambda: until(lambda: page.evaluate("1") and waiting)
    routes, waiting = waiting, None
    for route in routes:
        route.continue_()


def editing(visit, lore, key):
    page = visit(lore, f"/memory?address=global::{key}")
    press(page, "Edit")
    return page


def test_a_new_memory_never_takes_the_place_of_an_old_one(visit, lore):
    lore.remember("Deploy with kamal", key="deploy")
    page = visit(lore, "/memory")
    page.get_by_label("Text").fill("Something else")
    page.get_by_label("Key").fill("deploy ")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("That key is taken")
    page.get_by_role("link", name="Open that memory").click()
    expect(page.locator("article")).to_contain_text("kamal")
    page.go_back()
    expect(page.get_by_label("Text")).to_have_value("Something else")


def test_an_edit_changes_only_what_was_edited(visit, lore):
    lore.remember("Deploy with kamal", key="own", title="Deploy", tags=["a,b", "old"])
    lore.remember("# Mondays\nNever deploy", key="derived")
    page = editing(visit, lore, "own")
    page.get_by_label("Tags").fill("a,b, new")
    press(page, "Save")
    expect(page.locator("article")).to_contain_text("#new")
    assert lore.rpc("history", id="own")["revisions"][-1]["changes"] == {"tags": {"new": True, "old": False}}
    page = editing(visit, lore, "derived")
    page.get_by_label("Text").fill("# Fridays\nNever deploy")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("Fridays")


def test_an_edit_outlasts_a_look_elsewhere_and_a_change_by_someone_else(visit, lore):
    lore.remember("Staging listens on 5432", key="port")
    page = editing(visit, lore, "port")
    page.get_by_label("Text").fill("Staging listens on 5434")
    page.get_by_role("link", name="Health").click()
    expect(page.locator("h1")).to_have_text("Health")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    lore.rpc("revise", id="port", text="Staging listens on 5433", tags=["db"])
    page.go_back()
    expect(page.get_by_label("Text")).to_have_value("Staging listens on 5434")
    press(page, "Save")
    expect(page.locator(".side del, .side ins")).to_have_text(["5432", "5433"])
    assert lore.read("port")["text"].endswith("5433")
    press(page, "Save")
    expect(page.locator("article .card .text")).to_have_text("Staging listens on 5434")
    assert lore.read("port")["tags"] == ["db"]
    assert page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_the_keyboard_keeps_its_place_and_the_menu_fits_a_narrow_window(page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.get_by_role("link", name="Run migrations").click()
    page.get_by_role("button", name="Pin").press("Enter")
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    page.get_by_text("Promote").press("Enter")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="To the team").press("Escape")
    expect(page.get_by_role("button", name="To the team")).to_be_hidden()


def test_a_proposed_text_is_told_apart_from_the_one_in_force(page, lore, shop):
    page.get_by_role("link", name="integer cents").click()
    expect(page.locator(".timeline .chip")).to_have_text(["proposed"])
    page.get_by_role("link", name="Review").click()
    expect(page.locator("[aria-current=true]")).to_contain_text("Decimal")
    page.keyboard.press("r")
    expect(page.locator(".rows li")).to_have_count(2)
    settle(page)
    lore.rpc("revise", id="money", text="Keep amounts as integer pence.", cwd=shop)
    page.go_back()
    expect(page.locator(".timeline .chip")).to_have_text(["rejects revision 2", "proposed"])
    expect(page.locator(".timeline > li").first.locator("del, ins")).to_have_text(["cents", "pence"])


def test_a_repositorys_memory_files_are_shown_and_follow_a_change(visit, lore, shop):
    lore.ctl("promote", "--to", "repo", cwd=shop)
    file = Path(lore.remember("Deploy with kamal", key="deploy", cwd=shop)["file"])
    theirs = file.with_name("lint.md")
    theirs.write_text(file.read_text().replace('"deploy"', '"lint"').replace("Deploy with kamal", "Lint with ruff"))
    lore.rpc("wait", cwd=shop)
    lore.hook("SessionStart", shop)
    until(lambda: lore.rpc("projects")["projects"])
    page = visit(lore, lore.json("link", cwd=shop)["url"])
    page.get_by_role("link", name="Deploy with kamal").click()
    press(page, "Archive")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    assert lore.found("deploy", cwd=shop) == []

    page.get_by_role("link", name="Sessions").click()
    page.locator(".told", has_text="Lint with ruff").get_by_role("link", name="Open").click()
    press(page, "Edit")
    page.get_by_label("Text").fill("Lint with pylint")
    press(page, "Save")
    expect(page.locator("article .card .text")).to_have_text("Lint with pylint")
    assert "pylint" in theirs.read_text()


@pytest.fixture
def proposals(visit, lore):
    """The inbox, with Rule 3 first and Rule 0 last."""
    for number in range(4):
        lore.remember(f"Rule {number}", key=f"rule-{number}", propose=True)
    page = visit(lore, "/inbox")
    expect(page.locator(".detail")).to_contain_text("Rule 3")
    return page


def test_the_inbox_decides_only_on_what_was_seen(proposals, lore):
    page, rows = proposals, proposals.locator(".rows li")
    page.keyboard.press("a")
    expect(rows).to_have_count(3)
    expect(page.locator(".detail")).to_contain_text("Rule 2")
    page.get_by_role("button", name="Approve").dispatch_event("click", {"detail": 2})
    lore.rpc("decide", id="rule-2", verdict="reject")
    page.keyboard.press("a")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    expect(rows).to_have_count(2)
    assert [its["text"] for its in lore.rpc("list")["items"]] == ["Rule 3"]


def test_an_edit_in_the_inbox_is_neither_lost_nor_passed_over(proposals, lore):
    page = proposals
    page.keyboard.press("e")
    page.get_by_label("Text").fill("Rule three")
    page.get_by_role("button", name="Cancel").focus()
    for key in "ajk":
        page.keyboard.press(key)
    expect(page.get_by_label("Text")).to_have_value("Rule three")
    page.get_by_role("button", name="Approve this text").click()
    expect(page.locator(".rows li")).to_have_count(3)
    settle(page)
    assert [its["text"] for its in lore.rpc("list")["items"]] == ["Rule three"]


def test_a_search_that_was_left_does_not_take_the_address_back(page):
    expect(page.locator(".rows li")).to_have_count(6)
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.get_by_role("searchbox").fill("migra")
    with held(page, "review") as arrival:
        page.get_by_role("link", name="Inbox").click()
        arrival()
        page.clock.run_for(1_000)
    expect(page.locator("h1")).to_have_text("Inbox")
    assert page.url == f"{page.home}/inbox"


def test_a_sync_that_fails_says_so(page, tmp_path):
    (tmp_path / "hosting/remote.git").rename(tmp_path / "hosting/gone.git")
    page.get_by_role("link", name="Health").click()
    press(page, "Sync now")
    toasted(page, "The platform store did not sync")


def test_going_back_from_a_result_returns_to_its_row(visit, lore):
    lore.remember_all({"text": f"Filler {number}"} for number in range(45))
    page = visit(lore)
    rows = page.locator(".rows a")
    expect(rows).to_have_count(30)
    press(page, "Show more")
    rows.nth(40).click()
    expect(page.locator("article")).to_be_visible()
    page.go_back()
    expect(rows.nth(40)).to_be_focused()
    expect(rows.nth(40)).to_be_in_viewport()
    page.get_by_role("link", name="Explore").click()
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_an_expired_memory_is_restored(visit, lore):
    lore.remember("Freeze the deploys", key="freeze", until=f"task:{lore.remember('Ship', kind='task')['id']}")
    lore.rpc("revise", id=lore.rpc("list", kind="task")["items"][0]["id"], action="close")
    page = visit(lore, "/?status=expired")
    page.get_by_role("link", name="Freeze the deploys").click()
    press(page, "Restore")
    expect(page.get_by_role("button", name="Archive")).to_be_visible()


def test_the_middle_of_a_word_is_found_among_the_newest_and_on_request_among_all(visit, lore):
    lore.remember("An old tangerine")
    lore.remember_all({"text": f"Filler {number}"} for number in range(2_001))
    lore.remember("A new tangerine")
    page = visit(lore, "/?q=angerin")
    expect(page.locator(".rows .title")).to_have_text(["A new tangerine"])
    press(page, "Look in all")
    expect(page.locator(".rows .title")).to_have_text(["A new tangerine", "An old tangerine"])
