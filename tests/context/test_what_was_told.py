"""A past session shows the text that it was told, and what has changed since."""

import contextlib
import sqlite3

import pytest

from lored.model.passages import session_file
from tests.support.guards import stopped
from tests.support.told import DATABASE, hand_off, tell_of_database, told
from tests.support.transcripts import Claude

RECORD = """# Queue orders in RabbitMQ

## Status

{status}

## Context

Orders were lost at every restart.

## Decision

We will queue orders in RabbitMQ, with {copies} copies of each.
"""


def changes(item):
    return [change["kind"] for change in item["changes"]]


@contextlib.contextmanager
def stopped_ledger(user):
    user.stop()
    with contextlib.closing(sqlite3.connect(user.home / "state/sessions.db")) as db, db:
        yield db
    user.start()


def test_a_memory_keeps_the_words_of_the_time_through_an_edit_and_an_archival(lore, shop):
    id_, answer = tell_of_database(lore, shop)
    (item,) = told(lore)
    assert (item["told"] in answer, DATABASE in item["told"], item["changes"]) == (True, True, [])
    lore.rpc("revise", id=id_, text="Start the database with compose.")
    lore.rpc("revise", id=id_, action="archive")
    (later,) = told(lore)
    assert (later["told"], changes(later)) == (item["told"], ["edited", "retired"])
    printed = lore.ctl("why", "one").stdout
    assert printed.index(DATABASE) < printed.index("edited since") < printed.index("with compose")
    assert "It has been archived since." in printed


def test_a_memory_that_was_merged_away_leads_to_the_one_that_took_its_place(lore, shop):
    id_, _ = tell_of_database(lore, shop)
    other = lore.remember("Start the containers first", cwd=shop)["id"]
    lore.rpc("revise", id=id_, action="merge", other=other, cwd=shop)
    (change,) = told(lore)[0]["changes"]
    assert (change["successor"], "Start the containers first" in change["text"]) == (other, True)


def test_purged_text_is_neither_kept_nor_shown_even_if_its_key_is_written_again(lore, shop):
    lore.remember("The xylophone vendor wants invoices on paper", key="vendor", cwd=shop)
    assert lore.hook("UserPromptSubmit", shop, prompt="Send the xylophone vendor its invoices")
    tell_of_database(lore, shop)
    lore.ctl("purge", "vendor", "--yes", cwd=shop)
    lore.remember("Another text", key="vendor", cwd=shop)
    purged, kept = told(lore)
    assert (purged["told"], purged["why"], purged["title"], changes(purged)) == (None, "", None, ["purged"])
    assert DATABASE in kept["told"]
    assert b"xylophone" not in lore.written_bytes()
    assert lore.rpc("sessions", query="xylophone")["total"] == 0


def test_a_hand_off_is_shown_as_told_and_outlasts_a_purge_of_something_else(lore, shop):
    earlier, answer = hand_off(lore, shop)
    (item,) = told(lore, "later")
    assert (item["kind"], item["session"], item["told"] in answer, item["changes"]) == ("hand-off", "early", True, [])
    assert "marzipan" in item["told"]
    earlier.say("Now round the nougat prices too").say("They are rounded.", "assistant")
    lore.ctl("purge", lore.remember("Something else")["id"], "--yes")
    lore.rpc("wait")
    (later,) = told(lore, "later")
    assert (later["told"], later["why"], changes(later)) == (item["told"], item["why"], ["continued"])


@pytest.mark.parametrize("removal", ["purge", "deletion"])
def test_a_hand_off_goes_with_the_session_that_it_quotes(lore, shop, removal):
    earlier, _ = hand_off(lore, shop)
    earlier.path.unlink()
    if removal == "purge":
        lore.ctl("purge", "--session", "early", "--yes")
        assert b"marzipan" not in lore.written_bytes()
    else:
        (lore.home / "stores/device/sessions" / session_file("claude", "early")).unlink()
        lore.rpc("wait")
    assert told(lore, "later")[0]["told"] is None
    assert lore.rpc("sessions", query="marzipan")["total"] == 0


def test_earlier_work_is_shown_as_told_and_says_when_it_was_reverted(lore, shop):
    for name, subject in (("tax", "Round the sales tax on invoices"), ("mail", "Send receipts"), ("ui", "Draw a cart")):
        (shop / f"{name}.py").write_text("pass")
        lore.git("add", ".", cwd=shop)
        lore.git("commit", "-m", subject, cwd=shop)
    lore.rpc("wait", cwd=shop)
    answer = lore.hook("UserPromptSubmit", shop, prompt="Round the sales tax on invoices upwards")
    item = told(lore)[0]
    assert (item["kind"], item["told"] in answer, "tax.py" in item["told"]) == ("earlier work", True, True)
    assert item["why"] == "is earlier work that resembles the request"
    lore.git("revert", "--no-edit", "HEAD~2", cwd=shop)
    lore.rpc("wait", cwd=shop)
    assert changes(told(lore)[0]) == ["reverted"]


def test_a_decision_record_is_followed_through_a_move_an_edit_and_its_replacement(lore, shop):
    (folder := lore.folder / "adr").mkdir()
    (file := folder / "0001-queue.md").write_text(RECORD.format(status="Accepted", copies="two"))
    lore.ctl("watch", "add", folder)
    lore.rpc("wait")
    lore.hook("UserPromptSubmit", shop, prompt="Why do we queue orders in RabbitMQ?")
    item = told(lore)[0]
    assert (item["kind"], "two copies" in item["told"], item["changes"]) == ("decision", True, [])
    assert item["why"].startswith("is what a decision record decided; the record shares the words “")

    def now():
        lore.rpc("wait")
        later = told(lore)[0]
        assert later["told"] == item["told"]
        return later

    moved = file.rename(folder / "0001-orders.md")
    assert changes(now()) == ["moved"]
    moved.rename(file).write_text(RECORD.format(status="Accepted", copies="three"))
    (edit,) = now()["changes"]
    assert (edit["kind"], "three copies" in edit["now"]) == ("edited", True)
    file.write_text(RECORD.format(status="Deprecated", copies="two"))
    assert "NOT IN FORCE" in now()["changes"][0]["text"]
    file.unlink()
    assert changes(now()) == ["gone"]


def test_a_passage_is_shown_as_told_after_an_edit_and_goes_with_a_purge(lore, shop):
    (page := lore.home / "stores/personal/raw/me/fax.md").parent.mkdir(parents=True, exist_ok=True)
    page.write_text("# Fax\n\nThe xylophone fax gateway drops pages on Sundays.\n")
    lore.rpc("wait")
    lore.hook("UserPromptSubmit", shop, prompt="Why does the xylophone fax gateway drop pages?")
    page.write_text("# Fax\n\nThe xylophone fax gateway drops pages on Mondays.\n")
    lore.rpc("wait")
    (item,) = told(lore)
    assert ("Sundays" in item["told"], "Mondays" in item["changes"][0]["now"]) == (True, True)
    lore.ctl("purge", item["present"], "--yes")
    assert told(lore)[0]["told"] is None
    assert b"xylophone" not in lore.written_bytes()


def test_a_refusal_is_shown_as_it_was_worded(lore, shop):
    lore.remember("Never install with npm", kind="rule", guard=True, commands=["npm install"], cwd=shop)
    refusal = stopped(lore, shop, session="one", command="npm install left-pad")
    assert told(lore)[0]["told"] == refusal.split("\n")[2]


def test_a_session_from_the_first_release_gets_its_text_from_the_history_and_a_plain_reason(lore, shop):
    id_, _ = tell_of_database(lore, shop)
    with stopped_ledger(lore) as db:
        db.execute("DROP TABLE lines")
        db.execute("UPDATE items SET why = 'shares 127, 127001, econnrefus and is 0.52 alike in meaning (merit 3.52)'")
    assert told(lore)[0]["why"] == "shares the words “127.0.0.1” and “ECONNREFUSED”, and is close in meaning"
    lore.rpc("revise", id=id_, text="Start the database with compose.")
    (item,) = told(lore)
    assert (item["told"], changes(item)) == (DATABASE, ["edited"])
    assert ("merit" in item["why"], "127001" in item["why"]) == (False, False)


@pytest.mark.parametrize(
    ("text", "prompt", "words"),
    [
        (DATABASE, "I get ECONNREFUSED from 127.0.0.1", ["127.0.0.1", "ECONNREFUSED"]),
        ("Migrations are generated by the invoicing service", "generate a migration for invoices", ["Migrations"]),
        ("Flush the retryQueue in src/billing/refunds.py", "flush the queue of refunds", ["Queue", "refunds"]),
        ("数据库迁移之前先备份", "数据库迁移怎么做", ["迁移"]),
    ],
)
def test_a_reason_spells_the_shared_words_as_the_memory_does(lore, text, prompt, words):
    lore.remember(text)
    (memory,) = lore.rpc("context", prompt=prompt)["memories"]
    quoted = [part.partition("”")[0] for part in memory["why"].split("“")[1:]]
    assert set(words) <= set(quoted)
    assert all(word in text for word in quoted)
    assert "merit" not in memory["why"]


def test_every_session_can_be_listed_and_found_by_what_it_was_about(lore, shop):
    lore.record_sessions().rpc("wait")
    Claude(lore, shop, "first").report_to(lore, shop).say("Hello").say("Translate the marzipan catalogue into Dutch")
    tell_of_database(lore, shop)
    for number in range(40):
        lore.hook("SessionStart", lore.folder, f"idle-{number}")
    lore.rpc("wait")
    last = lore.rpc("sessions", offset=41)
    assert (last["total"], last["sessions"][0]["about"]) == (42, "Translate the marzipan catalogue into Dutch")
    for query, ids in (("marzi dutch", ["first"]), ("db-up", ["one"]), ("shop", ["one", "first"]), ("% _'", [])):
        assert [session["id"] for session in lore.rpc("sessions", query=query)["sessions"]] == ids
    assert "marzipan catalogue" in lore.ctl("why", "--search", "Dutch").stdout
    assert "newest 30 of 42" in lore.ctl("why", "--list").stderr
    assert "not both" in lore.ctl("why", "one", "--list", code=2).stderr
    assert "Only a person" in lore.ctl("why", "--list", env={"CLAUDECODE": "1"}, code=1).stderr
