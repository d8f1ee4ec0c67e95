"""How long each view of the page takes in Chromium, from a click to its content, at two sizes."""

import random
import statistics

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
    "Graph": "/graph?entity=hub",
    "Sessions": "/sessions",
    "Health": "/health",
}
_TIMED = """(to) => new Promise((resolve) => {
  const main = document.querySelector("main"), started = performance.now()
  new MutationObserver((_, self) => {
    if (!main.hasAttribute("aria-busy")) self.disconnect(), resolve([performance.now() - started, main.innerText])
  }).observe(main, { attributes: true })
  history.pushState(null, "", to)
  dispatchEvent(new PopStateEvent("popstate"))
})"""


def measure(homes, rounds):
    sizes = (homes.sizes[0], homes.largest)
    with chromium(homes.scratch) as browser:
        pages = [enter(browser, furnished(homes.holding(size))) for size in sizes]
        print(f"\n| View | {sizes[0]:,} memories | {sizes[1]:,} | Ratio (target 2) |\n|---|---|---|---|")
        for name, address in VIEWS.items():
            runs = [[page.evaluate(_TIMED, address) for page in pages] for _ in range(rounds)]
            assert not any(page.get_by_role("alert").count() for page in pages)
            small, large = (statistics.median(run[at][0] for run in runs) for at in (0, 1))
            print(f"| {name} | {small:.0f} ms | {large:.0f} ms | {large / small:.2f} |", flush=True)


def furnished(home):
    chance = random.Random(2)
    home.remember("The one that is shown", key="shown", kind="note", tags=["rare"], scope="global")
    for number in range(10):
        home.remember(corpus.lesson(chance), key=f"proposal-{number}", propose=True, cwd=home.shop)
        home.rpc("relate", subject="service:hub", relation="depends_on", object=f"service:spoke {number}")
        home.hook("SessionStart", home.shop, f"page-{number}")
    home.timed("wait")
    return home
