"""Transitions that two devices make at once."""

import pytest

from tests.support.remotes import exported, sync


@pytest.fixture
def apart(laptop, desktop, remote):
    """Does one thing on each device while neither hears of the other, and then syncs them."""

    def run(first, second):
        sync(laptop, desktop)
        away = remote.path.rename(remote.path.with_name("away"))
        for user, arguments in ((laptop, first), (desktop, second)):
            user.ctl(*arguments)
        away.rename(remote.path)
        sync(laptop, desktop, laptop)
        assert exported(laptop) == exported(desktop)
        return desktop.read("it"), desktop.rpc("review")["items"]

    return run


def test_a_task_that_is_closed_and_edited_is_both(laptop, apart):
    laptop.remember("Rotate the key", key="it", kind="task")
    task, inbox = apart(["task", "close", "it", "--reason", "Rotated"], ["task", "edit", "it", "--due", "2030-01-01"])
    assert (task["status"], task["reason"], task["details"], inbox) == ("done", "Rotated", {"due": "2030-01-01"}, [])


def test_a_task_that_is_cancelled_and_closed_takes_the_less_active_state(laptop, desktop, apart):
    laptop.remember("Rotate the key", key="it", kind="task")
    task, (item,) = apart(
        ["task", "cancel", "it", "--reason", "Obsolete"], ["task", "close", "it", "--reason", "Rotated"]
    )
    assert (task["status"], task["reason"], item["kind"]) == ("cancelled", "Obsolete", "conflict")
    desktop.ctl("review", "reject", item["id"])
    assert (desktop.read("it")["status"], desktop.rpc("review")["items"]) == ("done", [])


@pytest.mark.parametrize(("verdict", "status"), [("approve", "rejected"), ("reject", "active")])
@pytest.mark.parametrize("kind", ["rule", "procedure"])
def test_a_proposal_that_is_rejected_and_approved_is_not_served(laptop, desktop, apart, kind, verdict, status):
    sources = [laptop.remember(f"The {which} source")["id"] for which in ("first", "second")]
    fields = {"steps": ["Wait"], "sources": sources} if kind == "procedure" else {"evidence": "Seen"}
    id_ = laptop.remember("Skip the slow tests", key="it", kind=kind, caller="host=claude", **fields)["id"]
    memory, (item,) = apart(["review", "reject", id_], ["review", "approve", id_])
    assert (memory["status"], item["kind"]) == ("rejected", "conflict")
    desktop.ctl("review", verdict, item["id"])
    sync(desktop, laptop)
    assert (laptop.read("it")["status"], laptop.rpc("review")["items"]) == (status, [])


def test_a_decision_that_is_superseded_twice_has_one_successor_and_a_conflict(laptop, apart):
    laptop.remember("Queue in Postgres", key="it", kind="decision")
    decision, (item,) = apart(
        *(["decision", "add", f"Queue in {key}", "--key", key, "--supersedes", "it"] for key in ("kafka", "sqs"))
    )
    assert (decision["status"], decision["successor"], item["kind"]) == ("superseded", "global::sqs", "conflict")
    assert "global::kafka" in item["reasons"][0]


def test_two_states_of_one_subject_are_one_memory(laptop, desktop, apart):
    laptop.remember("Anything at all", key="it")
    _, (item,) = apart(["state", "set", "Staging", "Frozen for now"], ["state", "set", "staging", "Open for all"])
    assert [its["text"] for its in laptop.rpc("list", kind="state")["items"]] == [item["text"]] == ["Open for all"]


def test_pins_and_lifetimes_merge_field_by_field(laptop, apart):
    laptop.remember("Rotate the key", key="task", kind="task")
    laptop.remember("The old key still works", key="it")
    memory, _ = apart(["pin", "add", "it", "--priority", "2"], ["edit", "it", "--until", "task:task"])
    assert (memory["status"], memory["details"]["priority"]) == ("active", 2)
    assert apart(["task", "close", "task"], ["edit", "it", "--tag", "keys"])[0]["status"] == "expired"


def test_a_rule_that_two_devices_discover_is_decided_once(laptop, desktop, remote):
    away = remote.path.rename(remote.path.with_name("away"))
    for user, name, table in ((laptop, "ruff.toml", ""), (desktop, "pyproject.toml", "[tool.ruff]\n")):
        shop = user.repository("shop", "git@github.com:acme/shop.git")
        (shop / name).write_text(f'{table}line-length = 100\nselect = ["T20"]\n')
        first, second = user.json("rule", "discover", cwd=shop)["rules"]
    laptop.ctl("review", "reject", first["id"])
    laptop.ctl("review", "approve", second["id"])
    away.rename(remote.path)
    sync(laptop, desktop)
    assert [desktop.read(its["id"])["status"] for its in (first, second)] == ["rejected", "active"]
    assert desktop.rpc("review")["items"] == []
