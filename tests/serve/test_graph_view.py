"""The graph's view, in Chromium."""

import itertools
import re
from datetime import UTC, date, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import HOSTILE, furnish, press, settle
from tests.support.graph import page as document
from tests.support.graph import raw, tell
from tests.support.transcripts import append

pytestmark = pytest.mark.browser
LONG_NAME = "Customer notification preferences and delivery scheduling service for Europe"


def neighbours(page):
    return page.locator(".picture a.node strong")


def day_field(page):
    return page.get_by_label("As of")


def follow(page, name):
    settle(page)
    page.get_by_role("link", name=name).first.click()
    expect(page.locator("h1")).to_contain_text(name)


def watched(lore, repository, **documents):
    for name, text in documents.items():
        append(repository / "docs" / f"{name}.md", text)
    lore.ctl("watch", "add", repository / "docs")
    lore.rpc("wait")


def test_from_a_service_to_what_it_depended_on_a_year_ago_and_on_to_the_sentence(visit, lore, shop):
    today = datetime.now(UTC).date()
    began, year_ago, moved = (today - timedelta(days) for days in (900, 365, 100))
    sentence = f"For logins it [depends on:: [[Gatekeeper]] from {began} until {moved}], which kept the sessions."
    body = f"""# Checkout

It takes the customer's money.

## Logins

The way in has changed once.
{sentence}
Now it [depends on:: [[Passport]] since {moved}].
"""
    watched(
        lore, shop, Checkout=document("service", body), Gatekeeper=document("service"), Passport=document("service")
    )
    page = visit(lore)
    page.get_by_role("link", name="Graph").click()
    follow(page, "Checkout")
    expect(neighbours(page)).to_have_text(["Passport"])
    day_field(page).fill(str(year_ago))
    expect(neighbours(page)).to_have_text(["Gatekeeper"])
    page.locator(".picture").get_by_role("button", name="Checkout depends on Gatekeeper").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("mark")).to_have_text(sentence)
    expect(dialog).to_contain_text("docs/Checkout.md:11")
    expect(dialog).to_contain_text("The way in has changed once.")
    dialog.get_by_role("link", name="Checkout › Logins").click()
    expect(page.locator("article")).to_contain_text(sentence)
    page.go_back()
    expect(neighbours(page)).to_have_text(["Gatekeeper"])


def test_every_fact_opens_its_source_with_or_without_a_date(visit, lore):
    body = f"# Pay\n\nuses:: [[Redis]] since 2024-01-01\n\nSee [[Ledger]] {HOSTILE}\n"
    raw(lore, "me/pay.md", document("service", body, lang="Go", owner='"[[Heron]]"'))
    raw(lore, "me/ledger.md", document("service", "# Ledger\n"))
    lore.rpc("wait")
    tell(lore, "pay", "depends_on", "service:Vault", caller="host=codex")
    memory = lore.remember("Pay needs the mailer for receipts", key="receipts", scope="global")["id"]
    tell(lore, "pay", "depends_on", "service:Mailer", source=memory)
    page = visit(lore, "/graph?entity=pay")
    dialog = page.get_by_role("dialog")
    page.get_by_text("Mentions 1 other").click()
    for opener, line in (
        (page.locator(".edge", has_text="owns"), 'owner: "[[Heron]]"'),
        (page.locator("dd button"), "lang: Go"),
        (page.locator(".timeline button"), "uses:: [[Redis]] since 2024-01-01"),
        (page.locator(".mentions button"), f"See [[Ledger]] {HOSTILE}"),
    ):
        opener.click()
        expect(dialog.locator("mark")).to_have_text(line)
        page.keyboard.press("Escape")
        expect(opener).to_be_focused()
    press(page, "Where it comes from")
    expect(dialog).to_contain_text("type: service")
    press(page, "Close")
    press(page, "Pay depends on Vault")
    expect(dialog).to_contain_text("Told by codex on 20")
    press(page, "Close")
    press(page, "Pay depends on Mailer")
    dialog.get_by_role("link", name="Open the memory").click()
    expect(page.locator("article")).to_contain_text("for receipts")


def test_one_project_is_shown_at_a_time_with_what_is_global(visit, lore, shop):
    blog = lore.repository("blog", "git@github.com:acme/blog.git")
    watched(lore, shop, Auth=document("service", depends_on="[Ledger, Vault]"))
    watched(lore, blog, Auth=document("service", depends_on="[Comments]"))
    tell(lore, "team:Heron", "owns", "service:Mailer", scope="global")
    page = visit(lore, "/graph")
    names = page.locator(".names a")
    expect(page.get_by_label("Scope")).to_have_value("repo::acme/shop")
    expect(names.filter(has_text="Mailer")).to_have_count(1)
    expect(names.filter(has_text="Comments")).to_have_count(0)
    follow(page, "Auth")
    expect(neighbours(page)).to_have_text([re.compile("ledger", re.I), re.compile("vault", re.I)])
    page.get_by_role("link", name="Graph").click()
    page.get_by_label("Scope").select_option("repo::acme/blog")
    expect(names.filter(has_text="Comments")).to_have_count(1)
    follow(page, "Auth")
    expect(neighbours(page)).to_have_text([re.compile("comments", re.I)])
    page.get_by_label("Scope").select_option("global")
    expect(page.get_by_role("alert")).to_contain_text("Choose another scope")
    page.go_back()
    expect(page.get_by_label("Scope")).to_have_value("repo::acme/blog")
    expect(neighbours(page)).to_have_text([re.compile("comments", re.I)])


def test_a_mutual_dependency_has_two_arrows_and_a_doubted_fact_looks_doubted(visit, lore):
    tell(lore, "service:Checkout", "depends_on", "service:Ledger")
    tell(lore, "service:Ledger", "depends_on", "service:Checkout", confidence=0.6, caller="host=codex")
    lore.rpc("relate", subject="Checkout", relation="lang", value="Rust", confidence=0.6, caller="host=codex")
    page = visit(lore, "/graph?entity=checkout")
    expect(neighbours(page)).to_have_text(["Ledger"])
    outgoing, incoming = page.locator(".edge.outgoing"), page.locator(".edge.incoming")
    expect(outgoing).to_have_accessible_name("Checkout depends on Ledger")
    expect(outgoing).to_have_css("border-bottom-style", "solid")
    expect(incoming).to_have_accessible_name("Ledger depends on Checkout, doubted")
    expect(incoming).to_have_css("border-bottom-style", "dashed")
    expect(page.locator("dd")).to_have_text("Rust source doubted")
    incoming.click()
    expect(page.get_by_role("dialog")).to_contain_text("Its confidence is 0.6.")


def test_the_day_is_chosen_by_field_or_slider_and_outlasts_clicks_and_back(visit, lore, shop, tmp_path):
    furnish(lore, shop, tmp_path)
    page = visit(lore, "/graph")
    page.get_by_role("searchbox", name="Find an entity").fill("check")
    expect(page.locator(".names li")).to_have_count(1)
    follow(page, "Checkout")
    expect(neighbours(page)).to_have_text(["Ledger", "Passport", "Storefront", "Heron"])
    page.get_by_role("slider").fill(str((date(2024, 6, 1) - date(1970, 1, 1)).days))
    then = ["Gatekeeper", "Ledger", "Storefront", "Falcon"]
    expect(neighbours(page)).to_have_text(then)
    expect(page.locator(".timeline li:not(.later)")).to_have_count(3)
    follow(page, "Falcon")
    expect(day_field(page)).to_have_value("2024-06-01")
    expect(neighbours(page)).to_have_text(["Checkout"])
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(neighbours(page)).to_have_text(then)
        expect(day_field(page)).to_have_value("2024-06-01")
    press(page, "Today")
    expect(neighbours(page).last).to_have_text("Heron")
    assert "day=" not in page.url


def test_a_day_has_its_own_neighbours_and_today_is_the_readers(visit, lore):
    body = "".join(f"depends_on:: [[new {number}]] since 2025-06-03\n" for number in range(600))
    raw(lore, "me/hub.md", document("service", body))
    lore.rpc("wait")
    tell(lore, "hub", "depends_on", "service:Zoo", since="2024-01-01", until="2024-02-01")
    tell(lore, "team:Zebra", "owns", "hub", since="2025-06-02")
    page = visit(lore, "/graph?entity=hub&day=2024-01-15", timezone_id="Asia/Tokyo")
    expect(neighbours(page)).to_have_text(["Zoo"])
    expect(page.locator("aside")).to_contain_text("The timeline is drawn from only 500 facts")
    day_field(page).fill("2025-07-01")
    expect(page.locator("main")).to_contain_text("This picture has only 500 facts")
    page.clock.set_fixed_time(datetime(2025, 6, 1, 22, tzinfo=UTC))
    page.goto(f"{page.home}/graph?entity=hub&day=2025-02-31")
    expect(day_field(page)).to_have_value("2025-06-02")
    expect(neighbours(page)).to_have_text(["Zebra"])


def test_a_decision_is_not_drawn_before_its_date(visit, lore):
    raw(lore, "me/Queues.md", document("decision", valid_from="2025-05-01"))
    raw(lore, "me/Checkout.md", document("service", uses='"[[Redis]]"'))
    lore.rpc("wait")
    tell(lore, "Queues", "governs", "Checkout")
    page = visit(lore, "/graph?entity=checkout&day=2025-05-01")
    expect(neighbours(page)).to_have_count(2)
    expect(page.locator(".timeline li")).to_have_text([re.compile("2025-05-01.*Queues governs Checkout")])
    day_field(page).fill("2025-04-30")
    expect(neighbours(page)).to_have_text([re.compile("redis", re.I)])
    page.goto(f"{page.home}/graph?entity=queues&day=2025-04-30")
    expect(page.locator("main")).to_contain_text("Queues is not in the graph on 2025-04-30")
    expect(page.locator(".node")).to_have_count(0)


@pytest.mark.parametrize("width", [1180, 360])
def test_a_hub_says_what_is_left_out_and_no_name_is_cut_or_covered(visit, lore, width):
    names = [f"{LONG_NAME[: 8 + number].strip()} {number}" for number in range(59)]
    raw(lore, "me/Hub.md", document("service", "".join(f"depends_on:: [[{name}]]\n" for name in names)))
    for number, name in enumerate(names):
        raw(lore, f"me/{number}.md", document("service", name=name))
    lore.rpc("wait")
    tell(lore, "team:Zebra", "owns", "Hub")
    page = visit(lore, "/graph")
    page.set_viewport_size({"width": width, "height": 700})
    expect(page.locator("main")).to_contain_text("Only 40 are shown")
    press(page, "Show more")
    expect(page.locator(".names li")).to_have_count(61)
    expect(page.locator("main")).not_to_contain_text("are shown")
    follow(page, "Hub")
    expect(page.locator("main")).to_contain_text("20 of 60 neighbours are drawn")
    expect(neighbours(page).last).to_have_text("Zebra")
    press(page, "Show all")
    expect(neighbours(page)).to_have_count(60)
    assert set(neighbours(page).all_text_contents()) == {*names, "Zebra"}
    parts = page.locator(".node, .edge")
    assert parts.evaluate_all("all => all.every(part => part.scrollWidth <= part.clientWidth)")
    boxes = parts.evaluate_all("all => all.map(part => part.getBoundingClientRect().toJSON())")
    for one, other in itertools.combinations(boxes, 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert min(across, down) < 1
    assert page.evaluate("document.documentElement.scrollWidth") == width
    press(page, f"Hub depends on {names[38]}")
    expect(page.locator("mark")).to_contain_text(names[38])
    expect(page.locator("mark")).to_be_in_viewport()


def test_entities_of_one_name_are_told_apart(visit, lore):
    tell(lore, "service:Checkout", "depends_on", "service:Atlas")
    tell(lore, "service:Checkout", "part_of", "project:Atlas")
    page = visit(lore, "/graph")
    expect(page.locator(".names code")).to_have_text(["prj:atlas", "svc:atlas"])
    follow(page, "Checkout")
    expect(page.locator("a.node small")).to_have_text(["svc:atlas", "prj:atlas"])


def test_the_empty_view_says_how_many_documents_gave_nothing(visit, lore, shop):
    page = visit(lore, "/graph")
    expect(page.locator(".empty")).to_contain_text("Lore has read no document here")
    for name in ("one", "two"):
        append(shop / "docs" / f"{name}.md", "Only prose.\n\nAnd more of it.\n")
    watched(lore, shop)
    page.goto(f"{page.home}/graph")
    expect(page.locator(".empty")).to_contain_text("Lore read 2 documents here, and found no entity")
    expect(page.locator(".empty pre")).to_contain_text("Owner: Platform team")


def test_a_fact_that_a_search_found_leads_to_the_graph_of_its_scope(visit, lore, shop):
    tell(lore, "team:Night Heron", "owns", "service:Checkout", scope="repo::acme/blog")
    for name in ("Ledger", "Vault", "Mailer"):
        tell(lore, "service:Pay", "depends_on", f"service:{name}", cwd=shop)
    page = visit(lore, "/?q=Night+Heron&kind=fact")
    page.locator(".rows a").click()
    page.get_by_role("link", name="Show in the graph").click()
    expect(page.locator(".centre")).to_contain_text("Night Heron")
