"""What a user does with each release, so that every kind of thing that it can store gets stored."""

import json
import shutil
from pathlib import Path

from tests.client.wiring import write
from tests.support.commits import commit, revert
from tests.support.inboxes import AGENT, doubtful_fact, items
from tests.support.learning import REMEDY, error, get_past
from tests.support.remotes import document
from tests.support.transcripts import Claude

LOREKIT = Path(__file__).parents[1] / "fixtures/peers/lorekit/home"
TRAP = "`snek` fails here; `snek3` works."


def session_in(user, folder, name=None):
    """A session that a hook has reported, as it must be once its host is wired."""
    return Claude(user, folder, name).report_to(user, folder)


def use_first_release(user, shop):
    """The user has joined the team store `acme`."""
    user.ctl("write", "Staging listens on 5433", "--key", "staging", "--tag", "db")
    user.ctl("write", "Staging listens on 5434", "--key", "staging")
    user.ctl("mark", "global::staging", "helpful")
    user.ctl("pin", "add", "global::staging")
    for command in (
        ["write", "The ledger closes at noon", "--kind", "note", "--key", "noon"],
        ["rule", "add", "Validate every request", "--key", "validate", "--path", "src/api/**"],
        ["decision", "add", "Keep orders in Postgres", "--key", "postgres", "--rationale", "It has transactions"],
        ["task", "add", "Rotate the signing key", "--key", "rotate"],
        ["procedure", "propose", "Cut a release", "--step", "Tag it", "--source", "noon", "--source", "rotate"],
        ["state", "set", "migration", "Half of the tables are moved"],
        ["digest", "add", "A quiet week"],
        ["write", "Refunds need a reason", "--key", "refunds", "--scope", "branch"],
        ["write", "Format with ruff", "--key", "format"],
        ["promote", "format", "--to", "acme"],
        ["write", "The wombat knows the combination", "--key", "combination"],
    ):
        user.ctl(*command, cwd=shop)
    user.remember("Keep handlers thin", key="thin", kind="rule", propose=True, evidence="Seen", caller=AGENT, cwd=shop)
    user.ctl("import", "lorekit", shutil.copytree(LOREKIT, user.folder / ".lorekit"))
    _get_past_an_error(user, shop)
    session_in(user, shop, "kept").say("Never edit the generated client.").say("The capybara is fed.", "assistant")
    _describe_services(user)
    user.ctl("token", "create", "cloud", "--ns", "backend")
    user.ctl("trust", "--yes", cwd=shop)
    user.ctl("config", "set", "budgets.prompt", "900")
    user.ctl("backup")
    user.ctl("purge", "combination", "--yes", cwd=shop)
    user.ctl("wait")


def _get_past_an_error(user, shop):
    get_past(session_in(user, shop))
    user.rpc("wait")
    again = session_in(user, shop).say("Build the report again").ran("python app/report.py", error(shop), 1)
    assert REMEDY in user.failure(shop, error(shop), "python app/report.py", session=again.session)
    again.ran(REMEDY).ran("python app/report.py")


def _describe_services(user):
    schema = json.loads((file := Path(user.rpc("schema", create=True)["path"])).read_text())
    schema["node_types"]["cluster"] = {"id_prefix": "k8s", "props": {"region": "string"}}
    write(file, json.dumps(schema))
    page = '---\ntype: service\nlang: Go\nowner: "[[payments team]] since 2025-03-01"\n---\n# Payments API\n'
    document(user, "me/payments.md", page)
    document(user, "me/east.md", "---\ntype: cluster\nregion: eu\n---\n# East\n")
    user.ctl("graph", "assert", "service:Ledger", "owner", "team:Harbor", "--since", "2025-01-01")
    user.ctl("graph", "assert", "service:Ledger", "owner", "team:Quay", "--since", "2025-07-01")


def write_what_release_0_2_changes(user, shop):
    """Memories that the first release can store too, and that `use_release_0_2` then changes."""
    user.remember("Deploy on Mondays", key="deploy", cwd=shop)
    user.remember("The queue is called orders", key="queue", cwd=shop)
    user.remember("The banner goes above the menu", key="banner", cwd=shop)
    user.remember("Backups run at midnight", key="backups", cwd=shop)
    user.remember("Log in English", key="logs", kind="rule", always=True, cwd=shop)


def use_release_0_2(user, shop):
    """The user has joined the team store `acme`."""
    user.ctl("promote", "deploy", "queue", "--to", "acme", cwd=shop)
    user.ctl("edit", "deploy", "--text", "Deploy on Tuesdays", cwd=shop)
    user.ctl("archive", "queue", cwd=shop)
    user.remember("The banner goes at <!-- banner -->", key="banner", cwd=shop)
    user.ctl("edit", "backups", "--cue", "when is the nightly dump", cwd=shop)
    guard = ["--guard", "--command", "npm install", "--instead", "Run pnpm add"]
    user.ctl("rule", "add", "Never install with npm", "--key", "no-npm", *guard, cwd=shop)
    before = ["--before", "--command", "gh pr create"]
    user.ctl("rule", "add", "Open pull requests as drafts", "--key", "drafts", *before, cwd=shop)
    _undo_decisions(user, shop)
    _write_in_other_repositories(user)
    _work_in_sessions(user, shop)
    user.ctl("schema", "upgrade")
    user.ctl("wait", cwd=shop)


def _undo_decisions(user, shop):
    user.rpc("revise", id="logs", text="Log in Latin", caller=AGENT, cwd=shop)
    doubtful_fact(user, "Basket", confidence=0.3)
    for word in ("latin", "basket"):
        (item,) = (item for item in items(user, cwd=shop) if word in json.dumps(item).lower())
        user.rpc("decide", id=item["id"], verdict="approve")
        user.rpc("undo")


def _write_in_other_repositories(user):
    subgroup = user.repository("api", "git@gitlab.com:client-a/backend/api.git")
    user.remember("Invoices go out weekly", key="invoices", cwd=subgroup)
    namesake = user.repository("namesake", "https://git.other.example/acme/shop.git")
    user.git("commit", "-q", "--amend", "--allow-empty", "-m", "Another company's start", cwd=namesake)
    user.remember("Backups run at dawn", key="backups", cwd=namesake)


def _work_in_sessions(user, shop):
    for script in ("report.py", "totals.py"):
        session = session_in(user, shop).say("Run the report")
        session.ran(f"snek {script}", "SyntaxError: invalid syntax", 1).ran(f"snek3 {script}")
        user.rpc("wait")
    session = session_in(user, shop, "rounding").say("Round the totals to whole cents").edited("totals.py")
    session.ran("pytest", "3 passed").say("The totals are rounded.", "assistant")
    session.say("Always squash your commits before merging.").say("I will.", "assistant")
    revert(user, shop, commit(user, shop, "Cache the prices in memory", "prices.py"), "It served old prices.")
