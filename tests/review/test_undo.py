"""Every decision in the inbox can be undone, and leaves things exactly as they were."""

from pathlib import Path

import pytest

from lored.model.entries import UNDO, from_line
from lored.model.merge import History
from lored.model.resolving import resolve
from tests.support import inboxes
from tests.support.graph import raw
from tests.support.inboxes import everything, items
from tests.support.remotes import Remote
from tests.support.user import Refusal


def answers_to(item):
    edit = [{"verdict": "approve", "text": "Use the edited text here"}] if item["edit"] else []
    return [{"verdict": "approve"}, {"verdict": "reject"}, *edit]


def decide_and_undo(user, item, state=everything):
    """Give each possible answer in turn, and undo it."""
    before = state(user)
    for answer in answers_to(item):
        user.rpc("decide", id=item["id"], **answer)
        assert item["id"] not in [each["id"] for each in items(user)], answer
        assert user.rpc("undo")["items"] == [item["id"]]
        assert state(user) == before, answer
        assert served(user, knows_undo=False) == served(user, knows_undo=True), answer


def served(user, *, knows_undo):
    """The active memories. A release that knows no undo passes over such entries."""
    entries = [from_line(line) for segment in user.segments() for line in segment.read_bytes().splitlines()]
    memories = []
    for record in sorted({entry.record for entry in entries}):
        history = History(entry for entry in entries if entry.record == record and (knows_undo or entry.type != UNDO))
        if (memory := resolve("personal", history)) and memory.status == "active":
            memories.append((memory.id, memory.digest))
    return memories


@pytest.fixture
def devices(lore, new_user, tmp_path):
    other, remote = new_user("other"), Remote(tmp_path)
    for user in (lore, other):
        user.ctl("backup", "--init", remote, "--yes")
    return lore, other


def sync(*users):
    for user in (*users, *users):
        user.ctl("backup")


@pytest.mark.parametrize("make", inboxes.MAKERS)
def test_each_verdict_on_each_kind_is_undone(lore, make):
    make(lore, "it")
    (item,) = items(lore)
    decide_and_undo(lore, item)


def test_a_decision_on_many_is_undone_at_once_after_a_restart(lore):
    for number, make in enumerate(inboxes.MAKERS):
        make(lore, f"it-{number}")
    before = everything(lore)
    lore.ctl("review", "reject", "--all", "--yes")
    assert items(lore) == []
    lore.stop()
    assert "Undone: 10 items at once." in lore.ctl("review", "undo").stdout
    assert everything(lore) == before
    lore.ctl("reindex")
    assert everything(lore) == before
    assert "no decision to undo" in lore.ctl("review", "undo", code=1).stderr


def test_an_undo_is_refused_for_what_has_changed_since_and_goes_on_with_the_rest(lore):
    for name in ("earlier", "edited", "untouched"):
        inboxes.new_rule(lore, name)
    lore.rpc("decide", id="earlier", verdict="approve")
    decision = lore.rpc("decide", id="edited", also=["untouched"], verdict="approve")["decision"]
    lore.rpc("revise", id="edited", text="Check the pool")
    assert "global::edited has changed since" in lore.ctl("review", "undo", code=1).stderr
    with pytest.raises(Refusal, match="Nothing was undone"):
        lore.rpc("undo", decision=decision)
    lore.ctl("review", "undo")
    assert [lore.read(key)["status"] for key in ("earlier", "edited", "untouched")] == ["waiting", "active", "waiting"]


def test_only_a_person_undoes(lore):
    inboxes.new_rule(lore, "rule")
    lore.rpc("decide", id="rule", verdict="reject")
    with pytest.raises(Refusal, match="Only a person"):
        lore.rpc("undo", caller=inboxes.AGENT)


def test_a_conflict_comes_back_on_every_device(devices):
    for user, port in zip(devices, (5433, 5434), strict=True):
        user.remember(f"Staging listens on {port}", key="port")
    sync(*devices)
    (item,) = items(devices[0])
    decide_and_undo(devices[0], item)
    sync(*devices)
    assert items(devices[1]) == [item]


def test_an_undo_loses_against_an_edit_that_another_device_made_meanwhile(devices):
    laptop, desktop = devices
    inboxes.new_rule(laptop, "rule", paths=["src/**"])
    laptop.rpc("decide", id="rule", verdict="approve")
    sync(laptop, desktop)
    desktop.rpc("revise", id="rule", text="Check the pool")
    laptop.rpc("undo")
    sync(laptop, desktop)
    for rule in (user.read("rule") for user in devices):
        assert (rule["status"], rule["kind"], rule["text"], rule["paths"]) == (
            "active",
            "rule",
            "Check the pool",
            ["src/**"],
        )


def test_both_versions_of_a_document_come_back(devices):
    for user, port in zip(devices, (5433, 5434), strict=True):
        folder = raw(user, "me/ports.md", f"Staging listens on {port}\n").parent
    sync(*devices)
    (item,) = items(devices[1])
    decide_and_undo(devices[1], item, lambda user: {path.name: path.read_bytes() for path in folder.iterdir()})


def test_a_question_about_scopes_is_asked_again(lore, shop):
    lore.remember("Deploy with kamal on Mondays", cwd=shop)
    lore.git("remote", "set-url", "origin", "git@github.com:acme/store.git", cwd=shop)
    lore.rpc("wait", cwd=shop)
    (item,) = items(lore)
    decide_and_undo(lore, item)


def test_a_memory_goes_back_to_its_merged_branch(lore, shop):
    lore.git("switch", "-qc", "refunds", cwd=shop)
    (shop / "refunds.py").write_text("REASON = True\n")
    lore.git("add", "-A", cwd=shop)
    lore.git("commit", "-qm", "Refunds", cwd=shop)
    lore.remember("Refunds need a reason", scope="branch", cwd=shop)
    lore.rpc("wait", cwd=shop)
    lore.git("switch", "-q", "main", cwd=shop)
    lore.git("merge", "-q", "--no-ff", "-m", "Merge", "refunds", cwd=shop)
    lore.rpc("wait", cwd=shop)
    (item,) = items(lore)
    decide_and_undo(lore, item, lambda user: (user.rpc("list", scope="*")["items"], items(user)))
    lore.rpc("decide", id=item["id"], verdict="approve")
    assert [memory["scope"] for memory in lore.rpc("list", scope="*")["items"]] == ["repo::acme/shop"]


def test_a_repositorys_file_follows_a_decision_and_its_undo_from_any_folder(lore, shop):
    lore.ctl("promote", "--to", "repo", cwd=shop)
    file = Path(lore.remember("Deploy with kamal on Mondays", key="deploy", review_by="today", cwd=shop)["file"])
    before = file.read_bytes()
    (item,) = items(lore)
    lore.rpc("decide", id=item["id"], verdict="reject")
    assert lore.found("deploy", cwd=shop) == []
    lore.rpc("undo")
    assert (file.read_bytes(), lore.found("deploy", cwd=shop)) == (before, ["deploy"])


def test_a_purge_erases_the_text_of_an_undone_edit(lore):
    inboxes.failing(lore, "it")
    (item,) = items(lore)
    lore.rpc("decide", id=item["id"], verdict="approve", text="Restart the capybara")
    lore.rpc("undo")
    lore.ctl("purge", item["memory"], "--yes")
    assert (b"capybara" in lore.written_bytes(), items(lore, rescan=False)) == (False, [])
