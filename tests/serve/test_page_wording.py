"""On the page, an error names the labels of controls, and never a request's fields."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import press

pytestmark = pytest.mark.browser


def test_advice_that_no_control_can_follow_points_to_the_command_line(lore, visit):
    lore.remember("Use tabs.", key="tabs", scope="global")
    page = visit(lore, "http://lore/memory?address=global::tabs")
    press(page, "Edit")
    page.get_by_label("Text", exact=False).first.fill("Use spaces.")
    # A memory that is read-only from the start has no Edit button.
    lore.rpc("revise", id="global::tabs", action="pin", read_only=True)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("changed while you were editing")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_have_text(
        "global::tabs is read-only. The command line has more options for this: see lorectl help."
    )


def test_a_field_is_named_by_its_label_and_quoted_text_is_left_alone(lore, visit):
    page = visit(lore, "http://lore/memory")
    expect(page.locator("[name=title]")).to_be_visible()
    worded = {
        "`title` is too long. Shorten `title` or `tags[0]`.": "“Title” is too long. Shorten “Title” or “Tags”.",
        "'the `title`. Or `this`' is not a scope. See `lorectl scopes`.": None,
        'It clashes with "Use `force`. Never `npm`." Edit one.': None,
        "No full stop": None,
        "": None,
    }
    for message, expected in worded.items():
        result = page.evaluate("async (text) => (await import('/static/wording.js')).forPage(text)", message)
        assert result == (expected or message)
