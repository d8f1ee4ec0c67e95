import re
from datetime import date

import pytest
from playwright.sync_api import expect

from tests.support.browser import HOSTILE, chromium, enter, furnish
from tests.support.remotes import Remote

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)
VIEWS = {
    "": "No memories yet",
    "inbox": "Nothing waits",
    "graph": "graph is empty",
    "sessions": "No session yet",
    "health": "No problems",
}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    pages = []
    yield lambda *arguments, **options: pages.append(enter(browser, *arguments, **options)) or pages[-1]
    for page in pages:
        page.context.close()
        assert [its for its in page.faults if getattr(page, "expected", "\0") not in its] == []


@pytest.fixture
def page(visit, lore, shop, tmp_path):
    furnish(lore, shop, tmp_path)
    return visit(lore)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_every_empty_view_says_what_comes_next_in_either_scheme(visit, lore):
    grounds = set()
    for scheme in ("light", "dark"):
        page = visit(lore, color_scheme=scheme)
        for view, words in VIEWS.items():
            page.locator(f"nav a[href='/{view}']").click()
            expect(page.locator("main")).to_contain_text(words)
        grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    page.locator("#theme").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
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
    expect(page.locator("#toast")).to_contain_text("Promoted")
    press(page, "Archive")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    found = lore.rpc("list", key="deploy", all=True)["items"]
    assert {(its["store"], its["status"], its["text"][12:17]) for its in found} == {
        ("personal", "archived", "dokku"),
        ("platform", "active", "dokku"),
    }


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
    assert other.read("a key & more")["text"].endswith("5433")


def test_the_graph_is_drawn_for_any_day(page):
    page.get_by_role("link", name="Graph").click()
    page.get_by_role("searchbox", name="Find an entity").fill("check")
    expect(page.locator(".names li")).to_have_count(1)
    page.locator(".names a").click()
    absent = page.locator(".node.absent text:not(.type)")
    expect(absent).to_have_text(["Gatekeeper", "Falcon"])
    page.get_by_role("slider").fill(str((date(2024, 6, 1) - date(1970, 1, 1)).days))
    expect(absent).to_have_text(["Passport", "Heron"])
    expect(page.locator(".timeline li:not(.later)")).to_have_count(3)
    page.locator("a.node", has_text="Ledger").click()
    expect(page.locator("h1")).to_contain_text("Ledger")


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
    with (lore.home / "config.toml").open("a") as config:
        config.write("\n[hooks]\nnonsense = 1\n")
    page.get_by_role("link", name="Health").click()
    expect(page.locator(".notice.bad")).to_contain_text("nonsense")
    expect(page.locator(".figure").first).to_have_text("2 in 30 days")
    expect(page.locator(".bars").first.locator("rect")).to_have_count(30)
    press(page, "Sync now")
    expect(page.locator("#toast")).to_have_text("Done.")
    lore.stop()
    page.expected = "ERR_CONNECTION_REFUSED"
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("alert")).to_contain_text("Run lorectl ui again")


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
