"""An entry that the first release would misread says so, and no other does. `tests/run --upgrade` runs that release."""

import json

from tests.support.inboxes import changed_rule, doubtful_fact, items
from tests.support.remotes import Remote


def needs(user, store="personal"):
    """Each feature that an entry of the store needs, with the entry's type."""
    entries = [json.loads(line) for segment in user.segments(store) for line in segment.read_bytes().splitlines()]
    return {(entry["type"], feature) for entry in entries for feature in entry.get("needs", ())}


def approve_and_undo(user):
    (item,) = items(user)
    user.rpc("decide", id=item["id"], verdict="approve")
    user.rpc("undo")


def test_a_memory_that_was_handed_over_gives_way_to_a_teams_copy_that_every_release_reads(lore, tmp_path):
    lore.ctl("store", "add", "acme", Remote(tmp_path))
    lore.remember("Deploy on Mondays", key="deploy")
    assert needs(lore) == set()
    lore.ctl("promote", "deploy", "--to", "acme")
    assert (needs(lore), needs(lore, "acme")) == ({("memory", "hand-over")}, set())
    assert lore.read("deploy")["text"] == "Deploy on Mondays"


def test_a_comment_in_a_memory_or_in_an_imported_fact_is_not_taken_for_damage(lore, tmp_path):
    lore.remember("The banner goes above the menu", key="banner", title="After <!-- menu -->")
    entity = {"type": "entity", "name": "Banner", "entityType": "widget", "observations": []}
    relation = {"type": "relation", "from": "Banner", "to": "The `<!-- menu -->` mark", "relationType": "follows"}
    (file := tmp_path / "memory.jsonl").write_text(f"{json.dumps(entity)}\n{json.dumps(relation)}\n")
    lore.ctl("import", "mcp-memory", file)
    assert needs(lore) == {("memory", "comments"), ("claim", "comments")}
    assert lore.rpc("wait")["problems"] == []


def test_an_undo_that_no_ordinary_entry_can_stand_in_for(lore):
    doubtful_fact(lore, "Basket")
    approve_and_undo(lore)
    assert (needs(lore), len(items(lore))) == ({("undo", "undo")}, 1)


def test_cues_guards_and_an_undone_change_to_a_memory_need_nothing(lore):
    changed_rule(lore, "pool")
    approve_and_undo(lore)
    lore.remember("Backups run at midnight", cues=["when is the nightly dump"])
    lore.ctl("rule", "add", "Never install with npm", "--guard", "--command", "npm install")
    assert needs(lore) == set()
