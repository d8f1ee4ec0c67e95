"""What happens to a key that Lore made from a text, when the text is edited or saved again."""

from tests.promises.lived_in import FIXTURES, restore
from tests.support.remotes import Remote

OLD, NEW = "Use npm for installing packages here", "Install packages with pnpm only"


def test_an_agent_is_never_given_the_old_wording(lore, shop, agent):
    id_ = lore.remember(OLD, cwd=shop)["id"]
    lore.rpc("revise", id=id_, text=NEW)
    for told in (
        lore.hook("SessionStart", shop, "later"),
        agent.call("recall", query="packages"),
        agent.call("read", ids=[id_]),
    ):
        assert NEW in told
        assert "use-npm" not in told
    assert lore.found("npm", cwd=shop) == []


def test_a_chosen_key_stays_the_label(lore, shop):
    keys = ("database-password", "package-manager", "node-python27")
    for key in keys:
        lore.remember(f"Before {len(key)}", key=key, cwd=shop)
        lore.rpc("revise", id=key, text=f"After {len(key)}", cwd=shop)
    briefing = lore.hook("SessionStart", shop)
    assert [f"{key} — After" in briefing for key in keys] == [True] * 3


def test_a_key_from_the_first_release_is_no_label_after_an_edit(user, tmp_path):
    restore(FIXTURES / "format-1/lived-in/home", user.home)
    user.start()
    (memory,) = user.rpc("list", scope="*", all=True, key="rotate-the-key-ojk4xuew")["items"]
    user.rpc("revise", id=memory["id"], text="Keys last for ever now", pinned=True)
    assert user.read(memory["id"])["label"] is None
    shop = user.repository(tmp_path / "shop", "git@github.com:acme/shop.git")
    briefing = user.rpc("context", cwd=shop)["text"]
    assert ("Keys last for ever now" in briefing, "rotate-the-key" in briefing) == (True, False)


def test_a_teams_copy_of_an_edited_memory_has_no_old_label(lore, shop, tmp_path):
    lore.ctl("store", "add", "platform", Remote(tmp_path))
    id_ = lore.remember(OLD, cwd=shop)["id"]
    lore.rpc("revise", id=id_, text=NEW)
    lore.rpc("promote", ids=[id_], cwd=shop)
    briefing = lore.hook("SessionStart", shop)
    assert (NEW in briefing, "@platform" in briefing, "use-npm" in briefing) == (True, True, False)


def test_saving_the_old_text_again_does_not_undo_the_edit(lore):
    id_ = lore.remember(OLD)["id"]
    lore.rpc("revise", id=id_, text=NEW)
    first, second = lore.remember(OLD), lore.remember(OLD)
    assert (first["outcome"], second["id"], second["recurrences"]) == ("created", first["id"], 2)
    assert (lore.read(id_)["text"], lore.read(first["id"])["label"]) == (NEW, None)


def test_saving_a_text_again_without_a_key_takes_nothing_from_its_memory(lore):
    saved = lore.remember(NEW, kind="rule", tags=["js"], title="Packages")
    receipt = lore.remember(NEW, kind="lesson", tags=[], title="")
    assert "as a rule, and stays one" in " ".join(receipt["notices"])
    lore.ctl("write", NEW, "--tag", "tools", "--scope", "global")
    memory = lore.read(saved["id"])
    assert (memory["kind"], memory["tags"], memory["title"]) == ("rule", ["js", "tools"], "Packages")
    lore.remember(NEW, key=saved["key"], kind="lesson", tags=[])
    memory = lore.read(saved["id"])
    assert (memory["kind"], memory["tags"]) == ("lesson", [])
