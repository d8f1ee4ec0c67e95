"""How long each view of the page takes in Chromium, from a click to its content, at two sizes.

The browser's own time hides growth in the daemon's, so each view's calls are also timed alone, over the socket.
"""

import random
import statistics
import time

from tests.bench import corpus
from tests.support.browser import chromium, enter

VIEWS = {
    "Explore": "/",
    "Explore, one scope and kind": "/?scope=global&kind=lesson",
    "Explore, a search": "/?q=restart+the+cache+worker",
    "Explore, half a word": "/?q=orches",
    "Explore, a word that none has": "/?q=zzyzx",
    "Explore, a tag that few have": "/?tags=rare",
    "Explore, a kind that few have": "/?kind=note",
    "Explore, a status that few have": "/?status=waiting",
    "A memory": "/memory?address=global::shown",
    "Inbox": "/inbox",
    "Graph": "/graph",
    "Graph, an entity": "/graph?entity=hub",
    "Sessions": "/sessions",
    "Health": "/health",
}
_TIMED = """(to) => new Promise((resolve) => {
  const main = document.querySelector("main"), started = performance.now()
  new MutationObserver((_, self) => {
    if (!main.hasAttribute("aria-busy")) self.disconnect(), resolve(performance.now() - started)
  }).observe(main, { attributes: true })
  history.pushState(null, "", to)
  dispatchEvent(new PopStateEvent("popstate"))
})"""


def measure(homes, rounds):
    sizes = (homes.sizes[0], homes.largest)
    with chromium(homes.scratch) as browser:
        users = [furnished(homes.holding(size)) for size in sizes]
        pages = [enter(browser, user) for user in users]
        columns = f"{sizes[0]:,} memories | {sizes[1]:,} | Ratio (target 2) | Calls alone, {sizes[0]:,} | {sizes[1]:,}"
        print(f"\n| View | {columns} | Ratio |\n{'|---' * 7}|")
        for name, address in VIEWS.items():
            calls = [calls_of(page, address) for page in pages]
            shown = [[page.evaluate(_TIMED, address) for page in pages] for _ in range(rounds)]
            assert not any(page.get_by_role("alert").count() for page in pages)
            alone = [list(map(replayed, users, calls)) for _ in range(3 * rounds)]
            print(f"| {name} | {compared(shown)} | {compared(alone)} |", flush=True)


def calls_of(page, address):
    calls = []

    def note(request):
        if request.method == "POST":
            calls.append((request.url.rpartition("/")[2], request.post_data))

    page.wait_for_selector("main:not([aria-busy]) > *")
    page.on("request", note)
    page.evaluate(_TIMED, address)
    page.remove_listener("request", note)
    return calls


def replayed(user, calls):
    started = time.perf_counter()
    assert {user.post(*call)[0] for call in calls} == {200}
    return 1000 * (time.perf_counter() - started)


def compared(runs):
    small, large = map(statistics.median, zip(*runs, strict=True))
    return f"{small:.0f} ms | {large:.0f} ms | {large / small:.2f}"


def furnished(home):
    chance = random.Random(2)
    home.remember("The one that is shown", key="shown", kind="note", tags=["rare"], scope="global")
    for number in range(10):
        home.remember(corpus.lesson(chance), key=f"proposal-{number}", propose=True, cwd=home.shop)
        home.rpc("relate", subject="service:hub", relation="depends_on", object=f"service:spoke {number}")
        home.hook("SessionStart", home.shop, f"page-{number}")
    home.timed("wait")
    return home
