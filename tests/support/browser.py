"""The real Chromium on Lore's page, and a home with something for every view."""

import contextlib
import random
import re
import shutil
import socket

from playwright.sync_api import expect, sync_playwright

from tests.support.remotes import Remote

expect.set_options(timeout=20_000)
HOSTILE = (
    """<img src=x onerror="document.title='hit'"><script>document.title='hit'</script><a href="javascript:1">x</a>"""
)
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# The page itself reports a refusal, or a daemon that has gone, as it may at the end of any test.
_SHOWN = re.compile(r"Failed to load resource: (net::|.* status of 4)")
# A toast fades, perhaps before a busy machine has looked at it.
_NOTE_TOASTS = """window.toasts = []
new MutationObserver((changes) => {
  for (const { target } of changes) if (target.id === "toast") toasts.push(target.textContent)
}).observe(document, { childList: true, subtree: true })"""


def launch_options(home):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "install Chromium"
    return {"executable_path": program, "args": _QUIET, "env": {"HOME": str(home)}}


@contextlib.contextmanager
def chromium(home):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**launch_options(home))


def choose_own_port(user):
    """Give the page a port below those that the system hands out, so no other test gets it while the daemon is down."""
    for port in random.SystemRandom().sample(range(10_000, 30_000), 50):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            break
    user.rpc("set_config", key="ui.port", value=str(port))
    return port


def enter(browser, user, link="/explore", **options):
    """A page that has been let in. `page.faults` has what its scripts threw, or the policy blocked."""
    page = browser.new_context(viewport={"width": 1180, "height": 760}, **options).new_page()
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(error.message))
    page.on("console", lambda its: its.type == "error" and not _SHOWN.search(its.text) and page.faults.append(its.text))
    page.add_init_script(_NOTE_TOASTS)
    page.goto(user.json("ui", link, "--no-open")["url"])
    page.wait_for_url(lambda url: "/enter" not in url)
    page.home = "/".join(page.url.split("/")[:3])
    return page


def settle(page):
    expect(page.locator("[aria-busy], [data-working]")).to_have_count(0)


def press(page, name):
    """Once nothing is being drawn, since a button that is replaced in mid-click gets no click."""
    settle(page)
    page.get_by_role("button", name=name, exact=True).click()


def furnish(user, shop, folder):
    agent = {"caller": "host=claude&CLAUDE_CODE_SESSION_ID=monday", "cwd": shop}
    user.ctl("store", "add", "platform", Remote(folder))
    for key, text, fields in (
        ("guard-clauses", "Prefer guard clauses to nested conditionals.", {"scope": "global", "tags": ["style"]}),
        ("queue", "Orders go through SQS, not Redis", {"kind": "decision", "rationale": "Nobody has to run it."}),
        ("pool", "Resize the connection pool before the sale", {"kind": "task", "due": "2026-01-02"}),
        ("migrations", "Run migrations with alembic upgrade head.", {"tags": ["db"]}),
        ("migrations", "Run migrations with make db-migrate, never alembic directly.", agent),
        ("money", "Keep amounts as integer cents.", {"kind": "rule", "paths": ["src/billing/**"], "always": True}),
        (
            "postgres",
            "ECONNREFUSED on port 5432 means that the container is down. Run make db-up.",
            {"tags": ["db"], **agent},
        ),
    ):
        user.remember(text, key=key, **{"cwd": shop} | fields)
    user.rpc("revise", id="queue", action="pin", cwd=shop)
    user.rpc("revise", id="money", text="Keep amounts as Decimal values.", **agent)
    user.remember("Never edit the generated client.", key="client", kind="rule", propose=True, cwd=shop)
    for subject, relation, other, dates in (
        ("team:Falcon", "owns", "service:Checkout", {"since": "2024-02-01"}),
        ("team:Heron", "owns", "service:Checkout", {"since": "2025-09-01"}),
        ("service:Checkout", "depends_on", "service:Ledger", {"since": "2024-02-01"}),
        ("service:Checkout", "depends_on", "service:Gatekeeper", {"since": "2024-02-01", "until": "2025-03-01"}),
        ("service:Checkout", "depends_on", "service:Passport", {"since": "2025-03-01"}),
        ("service:Checkout", "part_of", "project:Storefront", {}),
    ):
        user.rpc("relate", subject=subject, relation=relation, object=other, **dates)
    user.rpc("relate", subject="Checkout", properties={"lang": "Go"})
    user.rpc("relate", subject="Ledger", relation="lang", value="Rust", confidence=0.6, caller="host=codex")
    user.hook("SubagentStart", shop, "tuesday", agent_id="a")
    user.failure(shop, "connect ECONNREFUSED 127.0.0.1 port 5432", session="tuesday")
    user.hook("SessionStart", shop, "wednesday")
