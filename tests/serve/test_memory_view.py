"""Explore and the view of a memory, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import press, settle
from tests.support.guards import stopped
from tests.support.learning import learn
from tests.support.meaning import needs_model, with_model
from tests.support.remotes import Remote
from tests.support.user import until

pytestmark = pytest.mark.browser


def opened(visit, lore, receipt):
    page = visit(lore, f"/memory?address={receipt['id']}")
    expect(page.locator("article")).to_be_visible()
    return page


def last_toast(page):
    until(lambda: any(page.evaluate("toasts")))
    settle(page)
    return [text for text in page.evaluate("toasts") if text][-1]


def controls(page):
    return page.locator(".actions > button, .actions summary")


@needs_model
def test_with_the_model_a_words_start_is_found_and_nonsense_is_not(visit, lore):
    for text in ("The elasticsearch cluster needs three nodes", "Use zod", "Run qa on xz", "Rubber bands stretch"):
        lore.remember(text)
    page = visit(with_model(lore), "/explore")
    page.get_by_role("searchbox").fill("elastic")
    expect(page.locator("main")).to_contain_text("Best matches first")
    expect(page.locator(".rows li").first).to_contain_text("elasticsearch")
    page.get_by_role("searchbox").fill("zzzqqq")
    expect(page.locator("main")).to_contain_text("Nothing matches")


def test_explore_lists_and_searches_pins_and_stale_memories(visit, lore, shop):
    (shop / "deploy.sh").write_text("kamal deploy")
    lore.git("add", ".", cwd=shop)
    lore.git("commit", "-m", "Add", cwd=shop)
    lore.remember("Deploy by running `deploy.sh`.", cwd=shop)
    lore.remember("Deploy on Mondays", pinned=True, cwd=shop)
    lore.remember("Data stays in the EU", pinned=True, priority=3)
    lore.hook("SessionStart", shop)
    lore.rpc("wait")
    lore.git("rm", "deploy.sh", cwd=shop)
    lore.git("commit", "-m", "Remove", cwd=shop)
    lore.rpc("wait", cwd=shop)
    page = visit(lore, "/explore")
    titles = page.locator(".rows .title")
    page.get_by_label("Pinned").check()
    expect(titles).to_have_text(["Data stays in the EU", "Deploy on Mondays"])
    page.get_by_role("searchbox").fill("deploy")
    expect(titles).to_have_text(["Deploy on Mondays"])
    page.get_by_label("Pinned").uncheck()
    page.get_by_label("Possibly out of date").check()
    expect(titles).to_have_text(["Deploy by running `deploy.sh`."])
    page.get_by_role("searchbox").fill("")
    page.wait_for_url(re.compile(r"/explore\?stale=yes$"))
    page.reload()
    expect(titles).to_have_text(["Deploy by running `deploy.sh`."])


@pytest.mark.parametrize("key", [None, "client"])
def test_a_new_memory_with_a_saved_text_changes_nothing(visit, lore, key):
    rule = lore.remember("Never edit the generated client.", kind="rule", tags=["api"], key=key)
    page = visit(lore, "/memory")
    page.get_by_label("Text").fill("Never edit the generated client. ")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("saved already in global, as a rule")
    (memory,) = lore.rpc("list")["items"]
    assert (memory["id"], memory["kind"], memory["tags"], memory["revisions"]) == (rule["id"], "rule", ["api"], 1)
    page.get_by_role("link", name="Open that memory").click()
    expect(page.locator("article")).to_contain_text("#api")


def test_a_new_memory_goes_to_a_repository_that_has_none(visit, lore, shop, tmp_path):
    lore.hook("SessionStart", shop)
    until(lambda: lore.rpc("projects")["projects"])
    page = visit(lore, "/memory")
    page.get_by_label("Text").fill("The shop opens at nine")
    page.get_by_label("Scope").select_option("repo::acme/shop")
    press(page, "Save")
    expect(page.locator("article")).to_contain_text("repo::acme/shop")
    assert "opens at nine" in lore.hook("SessionStart", shop, "two")

    page.goto(f"{page.home}/memory")
    page.get_by_label("Text").fill("The depot shuts at five")
    page.get_by_label("Scope").select_option(label="Another repository…")
    repository = page.get_by_role("textbox", name="Repository")
    repository.fill("depot")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("owner/name")
    repository.fill("Acme/Depot")
    press(page, "Save")
    expect(page.locator("article")).to_contain_text("repo::acme/depot")
    depot = lore.repository(tmp_path / "depot", "git@github.com:acme/depot.git")
    assert "shuts at five" in lore.hook("SessionStart", depot, "three")


def test_an_edit_leaves_no_old_wording_as_a_label(visit, lore, shop):
    page = opened(visit, lore, lore.remember("Use npm for installing packages here"))
    press(page, "Edit")
    page.get_by_label("Text").fill("Install packages with pnpm only")
    press(page, "Save")
    expect(page.locator("article .card .text")).to_have_text("Install packages with pnpm only")
    expect(page.locator("article")).not_to_contain_text("use-npm")
    assert "- (global) Install packages with pnpm only [" in lore.hook("SessionStart", shop)


def test_an_eleventh_pin_is_briefed_and_one_without_room_says_so(visit, lore, shop):
    for number in range(10):
        lore.remember(f"Pin number {number}", pinned=True, cwd=shop)
    page = opened(visit, lore, lore.remember("The eleventh", cwd=shop))
    press(page, "Pin")
    assert last_toast(page) == "Pinned."
    assert "The eleventh" in lore.hook("SessionStart", shop)

    lore.ctl("config", "set", "budgets.session_start", "500")
    page = opened(visit, lore, lore.remember("The twelfth", cwd=shop))
    press(page, "Pin")
    assert "It is not in the briefing for repo::acme/shop" in last_toast(page)
    assert "The twelfth" not in lore.hook("SessionStart", shop, "two")
    expect(page.locator(".notice")).to_contain_text("no room for more pins")
    page.goto(f"{page.home}/explore?pinned=yes")
    expect(page.locator(".rows li", has_text="twelfth")).to_contain_text("not in every briefing")
    expect(page.locator(".rows li", has_text="number 0")).not_to_contain_text("not in every briefing")


def test_a_memory_is_marked_helpful_and_wrong(visit, lore, shop):
    page = opened(visit, lore, lore.remember("Staging listens on 5432", cwd=shop))
    press(page, "Helpful")
    expect(page.locator("aside")).to_contain_text("helpful 1×")
    page.get_by_text("Wrong", exact=True).click()
    page.get_by_label("What is wrong?").fill("It moved")
    press(page, "Mark as wrong")
    expect(page.locator(".notice")).to_contain_text("marked wrong: “It moved”. Your agents are no longer told it")
    assert "5432" not in lore.hook("SessionStart", shop)
    press(page, "It still holds")
    expect(page.locator(".notice")).to_have_count(0)
    assert "5432" in lore.hook("SessionStart", shop, "two")


def test_a_rules_triggers_always_and_guard_are_edited(visit, lore, shop):
    rule = lore.remember("Never install with npm", kind="rule", triggers=["install"], cwd=shop)
    page = opened(visit, lore, rule)
    press(page, "Edit")
    page.get_by_label("Triggers").fill("install, dependency")
    page.get_by_role("checkbox", name="Always").check()
    page.get_by_role("checkbox", name="Guard").check()
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("commands", re.IGNORECASE))
    expect(page.get_by_role("alert").locator("code")).to_have_count(0)
    page.get_by_role("textbox", name="Commands").fill("npm install\nnpm ci")
    page.get_by_label("What to do instead").fill("Run pnpm install")
    # A draft keeps its ticks and the fields that they show.
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator("main")).to_contain_text("Nothing waits")
    page.go_back()
    expect(page.get_by_label("What to do instead")).to_have_value("Run pnpm install")
    press(page, "Save")
    expect(page.locator("article")).to_contain_text("guard")
    details = lore.read(rule["id"])["details"]
    assert (sorted(details["triggers"]), details["always"]) == (["dependency", "install"], True)
    assert stopped(lore, shop, command="npm ci")

    press(page, "Edit")
    page.get_by_role("checkbox", name="Always").uncheck()
    page.get_by_role("checkbox", name="Guard").uncheck()
    page.get_by_label("Triggers").fill("")
    press(page, "Save")
    expect(page.locator("article")).to_be_visible()
    assert lore.read(rule["id"])["details"].keys() == {"commands", "instead"}
    assert not stopped(lore, shop, command="npm ci")


def test_a_rule_from_a_file_offers_only_when_it_is_sent(visit, lore, shop):
    (shop / "AGENTS.md").write_text("- Never install packages with npm.\n")
    lore.ctl("trust", "--yes", cwd=shop)
    lore.hook("SessionStart", shop)
    lore.rpc("wait", cwd=shop)
    until(lambda: lore.rpc("projects")["projects"])
    page = visit(lore, "/explore?scope=repo::acme/shop")
    page.get_by_role("link", name="Never install packages").click()
    expect(controls(page)).to_have_text(["Edit", "Helpful", "Wrong", "Copy link"])
    press(page, "Edit")
    expect(page.get_by_label("Text")).to_be_disabled()
    page.get_by_label("Triggers").fill("dependency")
    press(page, "Save")
    expect(page.locator("aside")).to_contain_text("dependency")


def test_promoting_leads_to_the_teams_memory_which_is_then_changed(visit, lore, tmp_path):
    lore.ctl("store", "add", "platform", Remote(tmp_path))
    saved = lore.remember("Deploy with kamal")
    page = opened(visit, lore, saved)
    page.get_by_text("Promote", exact=True).click()
    press(page, "To the team store platform")
    assert "for everyone in platform" in last_toast(page)
    assert page.url.endswith(f"address={lore.read(saved['id'])['id'].removesuffix('@platform')}%40platform")
    expect(page.locator(".reach")).to_contain_text("for the whole team")
    expect(page.locator(".timeline > li").last).to_contain_text("in the personal store")
    expect(page.locator(".timeline > li").first).not_to_contain_text("in the personal store")
    press(page, "Archive")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    assert lore.found("kamal") == []


def test_a_promotion_that_waits_for_review_is_not_called_done(visit, lore, tmp_path):
    lore.ctl("store", "add", "platform", Remote(tmp_path), "--review")
    page = opened(visit, lore, lore.remember("Deploy with kamal"))
    page.get_by_text("Promote", exact=True).click()
    press(page, "To the team store platform")
    assert last_toast(page).startswith("Proposed. It has no effect until a member of platform approves it.")
    expect(page.locator("article .meta").first).to_contain_text("waiting")


def test_a_refused_promotion_says_why(visit, lore, tmp_path):
    lore.ctl("store", "add", "platform", Remote(tmp_path))
    saved = lore.remember("Deploy with kamal")
    page = opened(visit, lore, saved)
    lore.rpc("revise", id=saved["id"], action="archive")
    page.get_by_text("Promote", exact=True).click()
    press(page, "To the team store platform")
    assert "is archived" in last_toast(page)


def test_what_cannot_be_changed_here_offers_no_change(visit, lore, tmp_path):
    remote = Remote(tmp_path)
    lore.ctl("store", "add", "platform", remote)
    teams = lore.remember("Deploy with kamal", store="platform")
    lore.ctl("store", "add", "platform", remote, "--read-only")
    page = opened(visit, lore, teams)
    expect(controls(page)).to_have_text(["Helpful", "Wrong", "Copy link"])
    expect(page.locator(".reach")).to_contain_text("you can only read")
    page = opened(visit, lore, lore.remember("Data stays in the EU", pinned=True, read_only=True))
    expect(controls(page)).to_have_text(["Promote", "Helpful", "Wrong", "Copy link"])


def test_a_decision_record_is_read_only_and_shows_its_standing(visit, lore, tmp_path):
    (folder := tmp_path / "adr").mkdir()
    for name, title, status, decision in (
        ("0001-rabbit.md", "1. Use RabbitMQ", "Superseded by [2](0002-kafka.md)", "Jobs go through RabbitMQ."),
        ("0002-kafka.md", "2. Use Kafka", "Accepted", "Jobs go through Kafka."),
    ):
        text = f"# {title}\n\n## Status\n\n{status}\n\n## Context\n\nWe need a queue.\n\n## Decision\n\n{decision}\n"
        (folder / name).write_text(text)
    lore.ctl("watch", "add", folder)
    lore.rpc("wait")
    page = visit(lore, "/explore?q=rabbitmq")
    page.get_by_role("link", name="Jobs go through RabbitMQ").first.click()
    expect(page.locator(".standing")).to_contain_text("0002")
    expect(page.locator("aside")).to_contain_text("0001-rabbit.md")
    expect(page.locator("article button")).to_have_count(0)


def test_a_row_shows_a_fix_with_its_steps_even_on_a_narrow_screen(lore, visit):
    for length in (1, 30):
        text = f'`make` failed with "cannot find the {"very " * length}old linker". This got it to work:'
        lore.remember(text, key=f"linker{length}", kind="fix", steps=["`make tools`", "`make clean`"])
    for link in ("/explore", "/explore?q=linker"):
        page = visit(lore, link)
        page.set_viewport_size({"width": 360, "height": 760})
        expect(page.locator(".rows li")).to_contain_text(["1. `make tools` 2. `make clean`"] * 2)
        is_cut = "(parts) => parts.some((part) => part.scrollHeight > part.clientHeight + 1)"
        assert not page.locator(".rows :is(.title, .excerpt)").evaluate_all(is_cut)


def test_a_learned_fix_is_shown_without_digests_and_can_be_approved(new_user, visit):
    user = new_user("learner").record_sessions()
    user.start()
    fix = learn(user, user.repository("shop", "git@github.com:acme/shop.git"))
    page = opened(visit, user, fix)
    expect(page.locator("aside")).to_contain_text("No module named 'yaml'")
    spell = "async (lines) => (await import('/static/memory-words.js')).speltDetail('signature', lines)"
    assert page.evaluate(spell, ["No linker", "#6d4d0a74db438265"]) == "No linker; 1 known error message"
    expect(page.locator("article")).not_to_contain_text(re.compile(r"#[0-9a-f]{16}|\dT\d\d:"))
    press(page, "Approve")
    assert last_toast(page).startswith("Approved.")
    assert "automatic" not in user.read(fix["id"])["details"]
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)


def test_a_version_that_differs_from_the_teams_leads_to_the_inbox(lore, visit, tmp_path):
    lore.ctl("store", "add", "acme", Remote(tmp_path))
    lore.remember("Release on Tuesdays", key="release", store="acme")
    page = opened(visit, lore, lore.remember("Release on Fridays", key="release", store="personal"))
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator("[data-item]")).to_contain_text("Tuesdays")
    page.get_by_role("link", name="Home", exact=True).click()
    expect(page.locator(".waiting")).to_have_text("Differs from the team's: Release on Fridays")
