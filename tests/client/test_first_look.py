"""The last part of `init`: what it offers to take in, and what it shows at the end."""

import re
import signal

import psutil
import pytest

from tests.client.wiring import init, write
from tests.support.learning import get_past
from tests.support.terminal import in_terminal
from tests.support.transcripts import Claude, Codex, said

ASKING = ("init", "--no-service", "--no-model", "--approve")
WIRE = {"Make these changes?": "y"}
RULE = "Never call the payment gateway from a test."
DECISION = "# Use Postgres\n\n## Context\n\nLedgers need transactions.\n\n## Decision\n\nWe keep ledgers in Postgres.\n"


def commit(user, root, message, file="cart.py"):
    write(root / file, message)
    user.git("add", "--all", cwd=root)
    user.git("commit", "-q", "-m", message, cwd=root)
    return user.git("rev-parse", "HEAD", cwd=root)


def revert(user, root, attempt, reason=""):
    undone = commit(user, root, attempt)
    return commit(user, root, f'Revert "{attempt}"\n\nThis reverts commit {undone}.\n\n{reason}')


@pytest.fixture
def lived_in(user, shop):
    """A repository with a rule, a decision record and a dead end, in which Claude Code has worked."""
    write(shop / "AGENTS.md", f"- {RULE}\n")
    write(shop / "ruff.toml", "line-length = 100\n")
    write(shop / "docs/adr/0001-postgres.md", DECISION)
    write(shop / "docs/adr/README.md", "# Our decisions\n")
    commit(user, shop, "Add the cart")
    revert(user, shop, "Cache prices in Redis", "Customers saw stale prices.")
    Claude(user, shop).say("An old remark on storks")
    return shop


def taken_in(user, root):
    """Whether the past conversation was read, a rule file followed, a rule proposed, and a folder watched."""
    watched = [folder for folder in user.rpc("watch")["folders"] if folder["namespace"]]
    followed = user.json("rule", "discover", "--dry-run", cwd=root)["followed"][0]["status"] == "active"
    proposed = "100 characters" in user.ctl("review", "list", cwd=root).stdout
    return bool(said(user, "storks")), followed, proposed, bool(watched)


def test_a_newcomer_who_agrees_sees_what_was_found_and_is_not_asked_again(user, lived_in):
    for _ in range(3):
        get_past(Claude(user, lived_in))
    answers = WIRE | {"Import them?": "y", "Trust it?": "y", "Propose them": "y", "Watch that folder": "y"}
    screen = in_terminal(user, *ASKING, answers=answers, cwd=lived_in)
    assert taken_in(user, lived_in) == (True, True, True, True)
    for text in (
        "the check that passed",
        "their messages and file names",
        "Claude Code has 4 transcripts",
        "docs/adr has 1 decision record.",
        "pip install pyyaml",
        "in 3 sessions",
        '"Cache prices in Redis", reverted by',
        'Why: "Customers saw stale prices."',
        "3 episodes of past work, all from this repository's commits",
    ):
        assert text in screen

    Claude(user, lived_in).report_to(user, lived_in).say("A new remark")
    assert init(user, cwd=lived_in)["notes"] == []


def test_yes_alone_takes_in_nothing_but_commits_and_names_commands_that_do(user, lived_in):
    screen = in_terminal(user, *ASKING, "--yes", cwd=lived_in)
    assert "Customers saw stale prices." in screen
    assert taken_in(user, lived_in) == (False, False, False, False)

    notes = init(user, cwd=lived_in / "docs")["notes"]
    for note in notes:
        assert user.run(["sh", "-c", note.rpartition(": ")[2]], cwd=lived_in / "docs").returncode == 0
    assert taken_in(user, lived_in) == (True, True, True, True)
    assert init(user, cwd=lived_in)["notes"] == []


def test_no_is_no(user, lived_in):
    answers = WIRE | {"Import them?": "", "Trust it?": "", "Propose them": "n", "Watch that folder": "n"}
    in_terminal(user, *ASKING, answers=answers, cwd=lived_in)
    assert taken_in(user, lived_in) == (False, False, False, False)


def test_a_flag_imports_only_the_host_that_it_names(user, lived_in):
    Codex(user, lived_in).say("An old remark on herons")
    reply = init(user, "--import-sessions", "codex", cwd=lived_in)
    assert {host: result["imported"] for host, result in reply["imported"].items()} == {"codex": 1}
    assert (len(said(user, "herons")), said(user, "storks")) == (1, [])
    assert re.findall(r"lorectl import \w+", str(reply["notes"])) == ["lorectl import claude"]


def test_only_sessions_that_lore_has_missed_are_offered(user, shop):
    def is_offered():
        return "lorectl import claude" in str(init(user, "--host", "claude")["notes"])

    assert not is_offered()
    Claude(user, shop).report_to(user, shop).say("Said while Lore was wired")
    assert not is_offered()
    user.ctl("uninstall", "--yes")
    Claude(user, shop).say("Said while it was not")
    assert (is_offered(), is_offered()) == (True, True)
    user.ctl("import", "claude")
    assert not is_offered()


def test_the_command_to_try_finds_something_in_a_repository_and_outside_one(user, shop):
    def tried(folder):
        done = user.run(["sh", "-c", init(user, cwd=folder)["found"]["try"]], cwd=folder)
        assert done.returncode == 0
        return done.stdout

    assert "Created" in tried(shop)
    commit(user, shop, "Add the cart")
    assert "Add the cart" in tried(shop)
    assert "Add the cart" in tried(user.folder)
    assert re.search(r"episodes\t1\n", user.ctl("status").stdout)


def test_a_commits_message_is_only_text_on_the_screen_and_in_the_command_to_try(user, shop):
    revert(user, shop, "--help [red]Cache[/red] $(touch made); `touch made`", "It \x1b]0;title\x07broke \x9b2J.")
    screen = in_terminal(user, *ASKING, "--yes", env={"NO_COLOR": "1"}, cwd=shop)
    assert "[red]Cache[/red] $(touch made)" in screen
    assert not re.search("\x1b]|\x07|\x9b", screen)
    assert "dead end" in user.run(["sh", "-c", re.search("Try: (.*)\r", screen)[1]], cwd=shop).stdout
    assert not (shop / "made").exists()


def test_dead_ends_with_a_reason_come_first(user, shop):
    for attempt, reason in (("Cache prices", "Stale."), ("Drop the index", ""), ("Inline the styles", "")):
        revert(user, shop, attempt, reason)
    shown = init(user, cwd=shop)["found"]["dead_ends"]
    assert [dead_end["attempt"] for dead_end in shown] == ["Cache prices", "Inline the styles"]


def test_decision_records_are_found_where_they_are_usually_kept_and_never_through_a_link(user, shop):
    for file in ("doc/architecture/decisions/1.md", "ADR/1.md", "src/decisions/1.md", "docs/adrs/README.md"):
        write(shop / file, DECISION)
    (shop / "docs/adr").symlink_to(write(user.folder / "diary/monday.md", "Dear diary").parent)
    offered = re.findall(r"watch add ([\w/]+)", str(init(user, cwd=shop)["notes"]))
    assert offered == ["ADR", "doc/architecture/decisions"]


def test_a_dry_run_says_what_it_would_read_and_starts_no_daemon(user, lived_in):
    printed = user.ctl(*ASKING, "--dry-run", "--import-sessions", "claude", cwd=lived_in).stdout
    assert "would import the past sessions of Claude Code" in printed
    assert f"would read the commits of {lived_in}" in printed
    reply = init(user, "--dry-run", "--import-sessions", "claude", cwd=lived_in)
    assert (reply["found"], reply["imported"], user.home.exists()) == (None, {}, False)


def test_for_a_project_nobody_is_asked_about_other_projects_sessions(user, lived_in):
    answers = WIRE | {"Trust it?": "y", "Propose them": "y", "Watch that folder": "y"}
    screen = in_terminal(user, "init", "--project", answers=answers, cwd=lived_in)
    assert "lorectl import claude" in screen
    assert taken_in(user, lived_in) == (False, True, True, True)


def test_wiring_one_project_refuses_to_import_the_sessions_of_all(user, lived_in):
    refusal = user.ctl("init", "--project", "--yes", "--import-sessions", "claude", cwd=lived_in, code=2).stderr
    assert ("lorectl import claude" in refusal, user.home.exists()) == (True, False)


def test_an_agent_takes_in_nothing_and_is_shown_no_commit_message(user, lived_in):
    reply = init(user, "--import-sessions", "claude", cwd=lived_in, env={"CLAUDECODE": "1"})
    assert "Only a person" in str(reply["notes"])
    assert (reply["found"]["commits"], "Redis" in str(reply)) == (3, False)
    assert taken_in(user, lived_in) == (False, False, False, False)


def test_where_lore_is_off_nothing_is_offered_or_read(user, lived_in):
    user.configure('exclude = ["~/shop"]')
    screen = in_terminal(user, *ASKING, answers=WIRE, cwd=lived_in)
    assert ("Lore is off here" in screen, "Try:" in screen) == (True, False)
    assert user.rpc("status")["episodes"] == 0


def test_a_step_that_fails_leaves_a_note_and_the_rest_goes_on(user, lived_in):
    def remove_folder_and_agree():
        (lived_in / "docs/adr").rename(lived_in / "docs/moved")
        return "y"

    answers = WIRE | {
        "Import them?": "n",
        "Trust it?": "",
        "Propose them": "n",
        "Watch that folder": remove_folder_and_agree,
    }
    screen = in_terminal(user, *ASKING, answers=answers, cwd=lived_in)
    assert all(text in screen for text in ("Lore is wired", "The decision records were not taken in", "Try:"))


@pytest.mark.real_processes
def test_ctrl_c_ends_the_offers_and_the_import_is_offered_again(user, lived_in):
    def hold_the_daemon_and_agree():
        user.daemons()[0].suspend()
        return "y"

    def press_ctrl_c():
        (lorectl,) = (child for child in psutil.Process().children() if child.cmdline()[-len(ASKING) :] == [*ASKING])
        lorectl.send_signal(signal.SIGINT)
        user.daemons()[0].resume()
        return ""

    # A shell's background job ignores this signal, and `lorectl` would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        answers = WIRE | {"Import them?": hold_the_daemon_and_agree, "[y/N]: y": press_ctrl_c}
        screen = in_terminal(user, *ASKING, answers=answers, cwd=lived_in)
    finally:
        signal.signal(signal.SIGINT, before)
    assert ("You stopped init" in screen, "Lore is wired" in screen, "Propose them" in screen) == (True, True, False)
    assert "lorectl import claude" in str(init(user)["notes"])
