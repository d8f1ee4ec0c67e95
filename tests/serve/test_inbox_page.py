"""The inbox in Chromium: it does what it shows, however fast the keys come."""

import random

import pytest
from playwright.sync_api import expect

from tests.support import inboxes
from tests.support.browser import press, settle
from tests.support.inboxes import items

pytestmark = pytest.mark.browser
LOOK = "Look for duplicates and weak memories"


@pytest.fixture
def inbox(visit, lore):
    def open_inbox(*, findings=False):
        page = visit(lore, "/inbox")
        expect(page.locator("h1")).to_have_text("Inbox")
        if findings:
            press(page, LOOK)
        settle(page)
        return page

    return open_inbox


def active_texts(user):
    return {item["text"] for item in user.rpc("list", scope="*", limit=1000)["items"]}


def hold(page, operation):
    """Keep the page's calls of an operation from the daemon. Returns a function that lets them all through."""
    waiting, is_held = [], True
    page.route(f"**/v1/{operation}", lambda route: waiting.append(route) if is_held else route.continue_())

    def release():
        nonlocal is_held
        is_held = False
        for route in waiting:
            route.continue_()

    return release


@pytest.mark.parametrize("make", [inboxes.duplicates, inboxes.contradiction, inboxes.changed_rule])
def test_the_side_that_is_struck_out_is_the_one_that_approve_drops(inbox, lore, make):
    make(lore, "it")
    page = inbox(findings=True)
    struck, kept = page.locator(".side:has(del)"), page.locator(".side:not(:has(del))")
    texts = [side.locator(".text").text_content() for side in (struck, kept)]
    labels = [side.text_content() for side in (struck, kept)]
    page.keyboard.press("a")
    expect(page.locator("main")).to_contain_text("Nothing waits")
    settle(page)
    assert active_texts(lore) == {texts[1]}
    assert ("Goes if you approve" in labels[0], "Stays" in labels[1]) == (True, True)


@pytest.mark.parametrize(("make", "paths"), [(inboxes.retired_rule, ["old/**"]), (inboxes.changed_rule, ["new/**"])])
def test_an_edited_proposal_is_served_with_the_rest_of_its_change(inbox, lore, make, paths):
    make(lore, "rule")
    page = inbox()
    page.keyboard.press("e")
    page.get_by_label("Text", exact=True).fill("Guard the pool")
    page.keyboard.press("Control+Enter")
    expect(page.locator("main")).to_contain_text("Nothing waits")
    settle(page)
    rule = lore.read("rule")
    assert (rule["status"], rule["text"], rule["paths"]) == ("active", "Guard the pool", paths)


def test_a_reply_does_not_take_the_editor_away(inbox, lore):
    for number in range(6):
        inboxes.new_rule(lore, f"rule-{number}")
    page = inbox()
    release = hold(page, "decide")
    page.keyboard.type("ae after")
    release()
    expect(page.locator(".rows li")).to_have_count(5)
    settle(page)
    page.keyboard.type(" a rare error or warning")
    expect(page.locator("textarea")).to_have_value(f"Check {inboxes.words('rule-4')} after a rare error or warning")
    assert len(items(lore)) == 5


def test_a_sentence_that_is_typed_outside_an_editor_decides_nothing(inbox, lore):
    for number in range(3):
        inboxes.doubtful_fact(lore, f"api-{number}")
    page = inbox()
    # The keys are given their times, so that a busy machine cannot make a pause in the sentence.
    page.evaluate(
        """(text) => [...text].map((key) => new KeyboardEvent("keydown", { key, bubbles: true }))
            .forEach((event) => document.activeElement.dispatchEvent(event))""",
        "errors are rare",
    )
    settle(page)
    assert len(items(lore)) == 3
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    settle(page)
    assert len(items(lore)) == 2


def test_a_key_brings_an_item_that_is_out_of_sight_into_view_and_does_not_decide_it(inbox, lore):
    for number in range(8):
        inboxes.new_rule(lore, f"rule-{number}")
    page = inbox()
    page.set_viewport_size({"width": 360, "height": 260})
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.locator(".detail")).not_to_be_in_viewport()
    page.keyboard.press("r")
    expect(page.locator(".detail")).to_be_in_viewport()
    settle(page)
    assert len(items(lore)) == 8


def test_decisions_are_undone_one_after_another_even_after_a_reload(inbox, lore):
    inboxes.new_rule(lore, "rule")
    inboxes.duplicates(lore, "pair")
    before = inboxes.everything(lore)
    page = inbox(findings=True)
    page.keyboard.type("rau")
    expect(page.locator(".detail")).to_contain_text("Duplicates")
    settle(page)
    page.reload()
    press(page, "Undo u")
    expect(page.locator(".detail")).to_contain_text("Proposed rule")
    settle(page)
    assert inboxes.everything(lore) == before


def test_a_decision_does_not_look_for_duplicates_again(inbox, lore):
    inboxes.duplicates(lore, "first")
    page = inbox(findings=True)
    inboxes.duplicates(lore, "later")
    page.keyboard.press("a")
    settle(page)
    expect(page.locator("main")).to_contain_text("Nothing waits")
    press(page, "Look again for duplicates")
    expect(page.locator(".detail")).to_contain_text("poollater")


def test_an_open_edit_on_a_duplicate_is_still_there_after_back(inbox, lore):
    inboxes.new_rule(lore, "rule")
    inboxes.duplicates(lore, "pair")
    page = inbox(findings=True)
    page.keyboard.type("je")
    page.locator("textarea").fill("Drain the pool")
    page.locator(".detail a").click()
    expect(page.locator("article")).to_be_visible()
    page.go_back()
    expect(page.locator("textarea")).to_have_value("Drain the pool")


def test_a_stale_memory_is_confirmed(inbox, lore, shop):
    for text in ("def total_due(order):\n    return 1\n", "def other():\n    return 2\n"):
        (shop / "billing.py").write_text(text)
        lore.git("add", "-A", cwd=shop)
        lore.git("commit", "-qm", "Work", cwd=shop)
        if "total_due" in text:
            id_ = lore.remember("Call total_due in billing.py last", cwd=shop)["id"]
        lore.rpc("wait", cwd=shop)
    page = inbox()
    expect(page.locator(".detail")).to_contain_text("total_due was removed from billing.py")
    page.keyboard.press("a")
    settle(page)
    assert lore.read(id_)["stale"] == []


def test_a_filtered_list_is_decided_at_once_and_a_failure_is_reported(inbox, lore):
    for name in ("shop-a", "shop-b", "shop-c", "blog-a"):
        inboxes.new_rule(lore, name, scope=f"repo::acme/{name[:4]}")
    inboxes.overdue(lore, "due", scope="repo::acme/shop")
    page = inbox()
    for label, value, count in (("Repository", "repo::acme/shop", 4), ("Kind", "rule", 3)):
        page.get_by_label(label).select_option(value)
        expect(page.locator(".rows li")).to_have_count(count)
        settle(page)
    page.get_by_label("Select all").check()
    press(page, "Approve…")
    expect(page.locator("dialog")).to_contain_text("Proposed rule: Add the rule (3)")
    lore.rpc("decide", id="repo::acme/shop::shop-b", verdict="reject")
    press(page, "Approve 3")
    expect(page.get_by_role("alert")).to_contain_text("poolshopb")
    settle(page)
    assert sorted(item["key"] for item in lore.rpc("list", scope="*", kind="rule")["items"]) == ["shop-a", "shop-c"]
    press(page, "Undo u")
    expect(page.locator(".rows li")).to_have_count(2)


_SHOWN = """() => {
  const texts = (selector) => [...document.querySelectorAll(`.detail ${selector}`)].map((each) => each.textContent)
  return { lead: texts(".lead"), sides: texts(".side .text"), fates: texts(".fate"), choices: texts(".choices strong") }
}"""
# Whether the text is served after a choice with this label, for the items that show a single text.
_IS_SERVED_AFTER = {
    **dict.fromkeys(["Add the rule", "Keep it", "It still holds", "It is true"], True),
    **dict.fromkeys(["Discard it", "Retire it", "Archive it", "It is wrong", "It has ended"], False),
}


def test_a_hundred_mixed_items_are_cleared_at_typing_speed_each_as_it_was_shown(inbox, lore):
    for number in range(100):
        inboxes.MAKERS[number % 10](lore, f"it-{number}", scope=f"repo::acme/r{number % 3}")
    page, chance, expected = inbox(findings=True), random.Random(1), {}
    expect(page.locator(".rows li")).to_have_count(100)
    # No key waits for the daemon: all that is known of an item is what the screen shows when the key is pressed.
    for number in range(100):
        shown = page.evaluate(_SHOWN)
        key = chance.choice("are" if len(shown["choices"]) == 3 else "ar")
        if shown["sides"]:
            goes = "Goes if you approve" if key != "r" else "goes if you reject"
            after = {text: goes not in fate for text, fate in zip(shown["sides"], shown["fates"], strict=True)}
        else:
            after = {shown["lead"][0]: key == "e" or _IS_SERVED_AFTER[shown["choices"][key == "r"].rstrip(". ")]}
        page.keyboard.press(key, delay=60)
        if key == "e":
            page.keyboard.type(f" are{number}", delay=60)
            page.keyboard.press("Control+Enter")
            after = dict.fromkeys(after, False) | {f"{text} are{number}": True for text in after if after[text]}
        expected |= after
    expect(page.locator("main")).to_contain_text("Nothing waits")
    settle(page)
    expect(page.get_by_role("alert")).to_have_count(0)
    facts = {fact["sentence"] for fact in lore.rpc("graph", view="at", scope="*", limit=1000)["facts"]}
    assert active_texts(lore) | facts == {text for text, is_served in expected.items() if is_served}
    assert [item for item in items(lore) if item["kind"] != "finding"] == []
