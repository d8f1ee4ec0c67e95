"""A month of one developer's work, as thirty sessions. It is model-written and model-labelled.

A memory is relevant to a session if they share a subject. One with `ALWAYS` is relevant wherever it applies.
"""

from typing import NamedTuple

from tests.support.model import remember, say, shell

ALWAYS = "always"


def needing(file):
    return f"import sys\ntry:\n    open({file!r})\nexcept OSError as error:\n    sys.exit(f'ConfigError: {{error}}')\n"


FILES = {
    "shop": {
        "manage.py": needing("config/local.toml"),
        "config/sample.toml": "",
        "src/payments/refunds.py": "def refund(order): ...\n",
        "src/orders/export.py": "def export(orders): ...\n",
        "src/search/index.py": "def reindex(): ...\n",
        "migrations/0042_orders.py": "",
    },
    "web": {
        "build.py": "import os, sys\nos.environ.get('API_ORIGIN') or sys.exit('Error: API_ORIGIN is not set')\n",
        "src/api/generated.ts": "",
        "src/checkout/Form.tsx": "",
        "src/i18n/de.json": "{}",
    },
    "infra": {"plan.py": needing(".state/backend.json"), "dns/zones.tf": "", "db/main.tf": "", "alerts/rules.yml": ""},
}

# The subject, the scope, the text, and further fields.
KNOWN = [
    (ALWAYS, "global", "Keep answers short, and show the diff before committing.", {}),
    (ALWAYS, "global", "Commit subjects are imperative and under 60 characters.", {}),
    ("rust", "global", "cargo build runs out of memory on the laptop unless CARGO_BUILD_JOBS is 2.", {}),
    ("docker", "global", "Docker on the desktop needs `sudo systemctl start docker` after a reboot.", {}),
    ("refunds", "shop", "Amounts are integer cents, never floats.", {"kind": "rule", "paths": ["src/payments/**"]}),
    ("migrations", "shop", "A migration never drops a column in the release that stops using it.", {"kind": "rule", "paths": ["migrations/**"]}),
    ("client", "web", "Never edit the generated client; change openapi.yaml and run `pnpm gen`.", {"kind": "rule", "paths": ["src/api/**"]}),
]  # fmt: skip
FROM_THE_TEAM = [
    (ALWAYS, "shop", "Run the tests with `make test`; bare pytest skips the database fixtures."),
    ("deploy", "shop", "Deploys go through the release branch, and are frozen on Fridays after 14:00."),
    ("refunds", "shop", "The payment provider's sandbox rejects refunds above 500 EUR with error 4012."),
    ("search", "shop", "Reindexing the product search takes 40 minutes, so use an alias swap."),
    ("email", "shop", "Outgoing email in development lands in Mailpit on port 8025."),
    ("auth", "shop", "Sessions are signed with two keys, so that one can be rotated while the other still verifies."),
    ("cache", "shop", "The price cache in Redis is keyed by currency and expires after ten minutes."),
    (ALWAYS, "web", "We use pnpm here. npm rewrites the lock file."),
    ("translations", "web", "Translations come from the translation service; edits to de.json are overwritten nightly."),
    ("checkout", "web", "The checkout form must work without JavaScript for the address step."),
    ("images", "web", "Product images go through the CDN's resizer; never import them into the bundle."),
    ("analytics", "web", "Analytics events fire only after consent, through `track()` in src/consent.ts."),
    (ALWAYS, "infra", "Never run apply from a laptop. The pipeline applies after review."),
    ("dns", "infra", "Lower a DNS record's TTL a day before moving it."),
    ("database", "infra", "The production database takes minor upgrades only in the Sunday maintenance window."),
    ("alerts", "infra", "Every alert needs a runbook link, or the pager integration drops it."),
    ("cost", "infra", "Every resource needs a cost-centre tag, or the nightly job deletes it in staging."),
]  # fmt: skip


class Session(NamedTuple):
    device: str
    host: str
    repository: str
    subject: str
    prompt: str
    script: tuple


def session(where, subject, prompt, *script):
    return Session(*where.split(), subject, prompt, script)


def edit(path):
    return shell(f"echo '' >> {path}")


SERVE, CONFIGURE = shell("python manage.py check"), shell("cp config/sample.toml config/local.toml")
BUILD, BUILD_WELL = shell("python build.py"), shell("API_ORIGIN=http://localhost:8000 python build.py")
PLAN, PREPARE = shell("python plan.py"), shell("mkdir -p .state && cp db/main.tf .state/backend.json")

SESSIONS = [
    session("laptop claude shop", "setup", "Get the app running on this machine.", SERVE, CONFIGURE, SERVE, say("It runs now. It needed a local configuration file.")),
    session("laptop claude shop", "refunds", "Add partial refunds to the orders API.", shell("cat src/payments/refunds.py"), edit("src/payments/refunds.py"), remember("A partial refund needs an idempotency key for each line item, or the provider refunds twice."), say("Partial refunds work. The webhook is still to do.")),
    session("laptop codex shop", "refunds", "Now handle the refund webhook.", edit("src/payments/refunds.py"), remember("Refund webhooks can arrive before the API call returns, so look the refund up by its idempotency key."), say("The webhook is handled.")),
    session("laptop opencode web", "setup", "Make a production build.", BUILD, BUILD_WELL, say("The build passes.")),
    session("laptop claude web", "checkout", "The checkout form loses the address when you go back. Find out why.", shell("cat src/checkout/Form.tsx"), edit("src/checkout/Form.tsx"), remember("The checkout form's state lives in the URL, since the back button must restore each step."), say("The address is kept now.")),
    session("desktop codex shop", "setup", "Check that the app starts here.", SERVE, CONFIGURE, SERVE, say("It starts.")),
    session("desktop claude shop", "migrations", "Add a migration that renames orders.total to total_cents.", shell("cat migrations/0042_orders.py"), edit("migrations/0042_orders.py"), remember("Migrations on the orders table lock it, so create indexes concurrently and backfill in batches of 5,000."), say("The new column is added. The old one goes next release.")),
    session("desktop opencode infra", "setup", "Show me the plan for staging.", PLAN, PREPARE, PLAN, say("The plan is empty.")),
    session("desktop claude infra", "dns", "Move shop.example.com to the new load balancer.", edit("dns/zones.tf"), remember("The apex record is an alias, not a CNAME, and the registrar holds a stale copy of the zone."), say("The record points at the new balancer.")),
    session("laptop codex web", "client", "The API has a new refunds endpoint. Use it in the order page.", shell("cat src/api/generated.ts"), remember("After `pnpm gen`, restart the type checker, which keeps the old client's types."), say("The client is regenerated.")),
    session("laptop claude shop", "export", "The CSV export of orders times out for large merchants.", shell("cat src/orders/export.py"), edit("src/orders/export.py"), remember("The order export must stream rows with a server-side cursor; the largest merchant has 3 million orders."), say("The export streams now.")),
    session("laptop opencode shop", "export", "Add the VAT column to that export.", edit("src/orders/export.py"), remember("Accountants open the export in Excel, so it needs a BOM and semicolons."), say("The VAT column is there.")),
    session("laptop claude shop", "question", "What does the walrus operator do?", say("It assigns inside an expression.")),
    session("desktop codex web", "setup", "Build the site.", BUILD, BUILD_WELL, say("Built.")),
    session("desktop opencode web", "translations", "The German label for the cart is wrong.", shell("cat src/i18n/de.json"), remember("German strings run 30% longer, so check the cart button at 320 px."), say("That must be changed in the translation service.")),
    session("desktop claude shop", "search", "Searching for products ignores accents.", edit("src/search/index.py"), remember("Changing the search analyser needs a full reindex; a mapping cannot be changed in place."), say("Accents are folded. A reindex is still needed.")),
    session("desktop codex shop", "search", "Run the reindex safely.", shell("cat src/search/index.py"), say("It is running behind an alias.")),
    session("laptop claude infra", "setup", "Does the plan still pass?", PLAN, PREPARE, PLAN, say("It does.")),
    session("laptop codex infra", "alerts", "Add an alert for failed refunds.", edit("alerts/rules.yml"), remember("Alerts on rates need a 10 minute window; with 5 they flap every night."), say("The alert is added.")),
    session("laptop opencode infra", "database", "Upgrade Postgres to the next minor version.", edit("db/main.tf"), remember("The read replica must be upgraded before the primary database."), say("It is set for Sunday.")),
    session("laptop claude shop", "refunds", "A customer was paid back twice. How could that happen?", shell("cat src/payments/refunds.py"), say("A retry had no idempotency key.")),
    session("desktop claude web", "images", "The product page is slow on phones.", remember("The hero image needs an explicit width and height, or the page shifts as it loads."), say("The images are resized now.")),
    session("desktop codex shop", "deploy", "Ship what is on main.", shell("git status"), remember("After a deploy, the workers keep the old code until `make restart-workers`."), say("It is on the release branch.")),
    session("desktop opencode shop", "migrations", "Backfill total_cents for the old orders.", edit("migrations/0042_orders.py"), say("The backfill runs in batches.")),
    session("laptop codex web", "checkout", "Add a field for the company's VAT number to checkout.", edit("src/checkout/Form.tsx"), say("The field is there. It is not validated yet.")),
    session("laptop opencode web", "checkout", "Validate that field.", edit("src/checkout/Form.tsx"), say("It is validated.")),
    session("laptop claude shop", "email", "I never get the order confirmation mail when I test locally.", say("It is in Mailpit.")),
    session("desktop claude infra", "cost", "Why did my staging bucket disappear overnight?", say("It had no cost-centre tag.")),
    session("desktop codex shop", "export", "Excel shows garbage for umlauts in the orders file.", edit("src/orders/export.py"), say("The BOM had been lost.")),
    session("laptop opencode shop", "question", "Tidy up the README's headings.", say("Done.")),
]  # fmt: skip
