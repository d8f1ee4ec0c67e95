"""The real pi, wired by `lorectl init`. Each test goes through several things, since a start takes seconds."""

import contextlib
import re

import pytest

from tests.hosts.story import ASKING, FAILING, FIX, HARMLESS, LESSON, REMEDY, counts, fill_briefing, pin
from tests.support.model import ScriptedModel, remember, say, shell, use
from tests.support.pi import Pi
from tests.support.transcripts import append, said
from tests.support.user import until

pytestmark = pytest.mark.hosts

RULE = "Paginate clementine endpoints with a cursor"
INSTEAD = "Edit the quince schema"
REFUNDS = "Refunds of gift vouchers go through the kumquat queue."
INVOICES = "Overdue invoices get their reminders from the medlar scheduler."
# Another extension. `/back` does what choosing the first prompt under `/tree` does, and `/nudge` sends a prompt.
OTHER_EXTENSION = """export default function (pi) {
  pi.registerCommand("back", {
    handler: (_, context) =>
      context.navigateTree(context.sessionManager.getEntries().find((entry) => entry.message?.role === "user").id),
  })
  pi.registerCommand("nudge", { handler: async () => pi.sendUserMessage("Always feed the wombat.") })
}
"""


@pytest.fixture
def pi(user):
    """pi before `init`."""
    with contextlib.closing(ScriptedModel()) as model:
        yield Pi(user, model)


def init(user, script, *options, cwd=None):
    """Wire pi. On a busy machine the hook command would rightly give up, so use the socket where there is one."""
    user.ctl("init", "--yes", "--no-service", "--host", "pi", *options, cwd=cwd)
    text = script.read_text()
    for name, value in (("DIRECT_MS", "20000"), ("FREQUENT", "EVENTS")):
        text, replaced = re.subn(f"const {name} = .*", f"const {name} = {value}", text)
        assert replaced == 1
    script.write_text(text)


@pytest.fixture
def wired(pi, user, shop):
    init(user, pi.folder / "extensions/lore.js")
    for text in (REMEDY, REFUNDS, INVOICES):
        user.remember(text, cwd=shop)
    fill_briefing(user)
    pin(user, LESSON, shop)
    user.ctl("rule", "add", RULE, "--path", "api/**", cwd=shop)
    user.ctl("rule", "add", "Never edit generated code", "--guard", "--path", "made/", "--instead", INSTEAD, cwd=shop)
    append(shop / "api/orders.py", "pass\n")
    user.rpc("wait")
    return pi


def test_the_whole_loop_in_a_process_that_outlives_its_turns(wired, user, shop):
    pi = wired
    append(pi.folder / "extensions/other.js", OTHER_EXTENSION)
    with pi.serving(shop):
        script = [HARMLESS, FAILING, use("read", path="api/orders.py"), use("write", path="~/shop/made/a", content="")]
        script += [remember("Noted", key="noted"), shell(f"LORED_HOME={user.home} lorectl write Ran --key ran")]
        requests = pi.turn("How do refunds of gift vouchers work?", *script)
        assert counts(LESSON, requests) == counts(REFUNDS, requests) == [1, 1, 1, 1, 1, 1, 1]
        assert counts(FIX, requests) == [0, 0, 1, 1, 1, 1, 1]
        assert counts(RULE, requests) == [0, 0, 0, 1, 1, 1, 1]
        assert counts(INSTEAD, requests)[3:5] == [0, 1]
        assert not (shop / "made").exists()
        assert "_origin" not in requests[-1]
        for key in ("noted", "ran"):
            provenance = user.read(f"repo::acme/shop::{key}")["provenance"]
            assert (provenance["host"], provenance["session"]) == ("pi", pi.session_id)

        def steer():
            until((shop / "running").exists)
            pi.command("prompt", message="Who sends reminders for overdue invoices?", streamingBehavior="steer")
            (shop / "running").unlink()

        waiting = shell("touch running; while test -e running; do sleep 0.05; done")
        assert counts(INVOICES, pi.turn("Wait.", waiting, meanwhile=steer)) == [0, 1]

        pi.command("compact")
        (compacted,) = pi.turn("And now?")
        assert (FIX in compacted, compacted.count(LESSON)) == (False, 1)

        # On a new branch the model has lost the briefing again. A script's calls are answered in the script's result.
        pi.command("prompt", message="/back")
        code = f"const result = await tools.bash({{ command: {FAILING.command!r} }}); text(`got ${{result.exit_code}}`)"
        requests = pi.turn("Once more.", use("codemode", code=code))
        assert (counts(LESSON, requests), counts(FIX, requests)) == ([1, 1], [0, 1])
        assert "got 1" in requests[-1]

        assert "wombat" in pi.turn("/nudge")[0]

        pi.command("new_session")
        requests = pi.turn("Start it.", FAILING, FAILING, FAILING, say("I give up."), say("No."))
        assert counts(ASKING, requests) == [0, 0, 0, 0, 1]

    user.rpc("wait")
    assert said(user, "vouchers", literal=True) == ["How do refunds of gift vouchers work?"]
    assert [said(user, word, literal=True) for word in ("wombat", "tangerine", ASKING)] == [[], [], []]


def test_a_templates_text_is_not_taken_for_the_users_words(wired, user, shop):
    pi = wired
    append(pi.folder / "prompts/audit.md", "Never trust the aardvark. Audit $ARGUMENTS.\n")
    append(pi.folder / "skills/ship/SKILL.md", "---\nname: ship\ndescription: Ships.\n---\nAsk the aardvark.\n")

    def queue():
        until((shop / "running").exists)
        pi.command("prompt", message="/audit a withdrawn tapir", streamingBehavior="followUp")
        pi.command("clear_queue")
        pi.command("prompt", message="/audit the tapir's taxes", streamingBehavior="followUp")
        pi.command("prompt", message="/skill:ship the tapir home", streamingBehavior="steer")
        pi.command("prompt", message="Mind the tapir.", streamingBehavior="steer")
        (shop / "running").unlink()

    with pi.serving(shop):
        assert "aardvark" in pi.turn("/audit")[0]
        pi.turn("/audit the tapir's books")
        pi.turn("/tmp has a tapir")
        pi.turn("Wait.", shell("touch running; while test -e running; do sleep 0.05; done"), meanwhile=queue)

    user.rpc("wait")
    typed = ["/audit the tapir's books", "/audit the tapir's taxes", "/tmp has a tapir", "Mind the tapir."]
    assert sorted(said(user, "tapir", literal=True)) == [*typed, "the tapir home"]
    assert said(user, "aardvark", literal=True) == []
    assert user.rpc("review")["items"] == []


def test_a_fork_brings_along_nothing_that_was_said_with_lore_off_and_resuming_repeats_nothing(wired, user, shop):
    pi = wired
    (request,) = pi.session(shop, "Confidential okapi", env={"LORE_MODE": "off"})
    assert LESSON not in request
    (request,) = pi.session(shop, "A new tapir", flags=["--fork", pi.session_id])
    assert ("okapi" in request, request.count(LESSON)) == (True, 1)
    (request,) = pi.session(shop, "Another tapir", flags=["--continue"])
    assert request.count(LESSON) == 1
    user.ctl("wait")
    assert sorted(said(user, "tapir", literal=True)) == ["A new tapir", "Another tapir"]
    user.ctl("import", "pi")
    assert b"okapi" not in user.written_bytes()


def test_a_repositorys_wiring_briefs_and_each_rule_file_reaches_the_model_once(pi, user, shop):
    user.env["LORED_HOME"] = pi.env["LORED_HOME"] = str(user.home)
    rules = {
        "AGENTS.md": "Always name migrations after a fruit.",
        "CLAUDE.md": "Never deploy on a Friday.",
        "api/CLAUDE.md": "Always return amounts in cents.",
        "api/v2/AGENTS.md": "Never break the order of fields.",
    }
    for name, rule in rules.items():
        append(shop / name, f"- {rule}\n")
    append(shop / "api/v2/orders.py", "pass\n")
    # pi looks for a project's wiring only in the folder in which it runs, so the session below needs the user's.
    init(user, shop / ".pi/extensions/lore.js", "--project", cwd=shop)
    pi.trust_project(shop)
    user.ctl("trust", "--yes", cwd=shop)
    pin(user, LESSON, shop)
    user.rpc("wait")
    requests = pi.session(shop, "Hello.", remember("Noted", key="noted"))
    assert [requests[0].count(text) for text in (LESSON, *rules.values())] == [1, 1, 1, 0, 0]
    assert user.read("repo::acme/shop::noted")["provenance"]["session"] == pi.session_id

    init(user, pi.folder / "extensions/lore.js")
    requests = pi.session(shop / "api", "Hello.", use("read", path="v2/orders.py"))
    assert [counts(rule, requests) for rule in rules.values()] == [[1, 1], [1, 1], [1, 1], [0, 1]]
