"""In the real Chromium: a link from `lorectl link` after a restart, and while another program has its port."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.serve.test_browser import fetch, ports
from tests.support.browser import choose_own_port

pytestmark = pytest.mark.browser
MEMORY = "Staging has tangerine"


@pytest.fixture
def port(lore):
    lore.remember(MEMORY, key="staging")
    return choose_own_port(lore)


@contextlib.contextmanager
def other_program(port):
    """Yields the path and the headers of each request that it gets."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append((self.path, dict(self.headers)))
            self.send_error(401 if self.command == "POST" else 404)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield received
        finally:
            server.shutdown()


def link(user):
    return user.json("link", "global::staging")["url"]


def test_a_link_works_after_a_restart_until_the_page_is_stopped(visit, lore, port):
    page, url = visit(lore), link(lore)
    for end in (lore.stop, lore.kill):
        end()
        lore.start()
        page.goto("about:blank")
        page.goto(url)
        expect(page.locator("article")).to_contain_text(MEMORY)
    lore.ctl("ui", "--stop")
    lore.stop()
    lore.start()
    assert ports(lore) == []


def test_a_browser_that_was_never_let_in_is_given_the_command_that_opens_the_link(browser, lore, port):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(link(lore))
        command = page.get_by_role("alert").locator("code").inner_text()
        assert MEMORY not in page.content()
        page.goto(lore.json("ui", command.removeprefix("lorectl ui ").strip("'"), "--no-open")["url"])
        expect(page.locator("article")).to_contain_text(MEMORY)


def test_a_new_link_never_names_a_port_that_another_program_has(visit, lore, port):
    with other_program(port) as received:
        page = visit(lore)
        page.goto(link(lore))
        expect(page.locator("article")).to_contain_text(MEMORY)
        assert received == []


def test_a_program_that_has_the_port_meanwhile_gets_no_query_and_nothing_that_opens_the_page(visit, lore, port):
    page, url = visit(lore, "/inbox"), link(lore)
    expect(page.locator("main")).to_contain_text("Nothing waits")
    seed = page.evaluate("localStorage.loreSeed")
    lore.stop()
    with other_program(port) as received:
        page.get_by_role("link", name="Health").click()
        expect(page.get_by_role("alert")).to_be_visible()
        page.goto(url)
    assert "/memory" in dict(received)
    assert [word for word in ("staging", seed) if word in json.dumps(received)] == []
    lore.start()
    calls = [headers for _, headers in received if "Authorization" in headers]
    assert calls
    for headers in calls:
        assert (
            fetch(url, "/v1/status", "{}", Cookie=headers["Cookie"], Authorization=headers["Authorization"])[0] == 401
        )


def test_a_port_that_was_lost_is_reported_and_the_old_link_opens_by_command(visit, lore, port):
    visit(lore).goto("about:blank")
    url = link(lore)
    lore.stop()
    with other_program(port):
        lore.start()
        assert f"Another program has taken port {port}" in lore.ctl("status").stdout
        assert json.loads((lore.home / "state/page.json").read_text())["seeds"] == {}
        expect(visit(lore, url).locator("article")).to_contain_text(MEMORY)
