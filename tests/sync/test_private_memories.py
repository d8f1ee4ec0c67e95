"""A memory with a `<private>` span stays on its device, however it is written."""

import json

import pytest

from tests.support.entries import deliver, entry
from tests.support.remotes import connect, exported, objects_in, sync
from tests.support.transcripts import Claude
from tests.support.user import Refusal

SPAN = "<private>Ask Zanzibar</private>"


def assert_nothing_left(user, remote):
    sync(user)
    assert b"zanzibar" not in (remote.text() + objects_in(user, user.home / "stores/personal")).lower()


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (f"Deploy on Tuesdays.\n\t{SPAN}", {}),
        ("Deploy on Tuesdays. <PRIVATE>Zanzibar, to the end", {}),
        ("Deploy on Tuesdays.", {"title": SPAN}),
        ("Deploy on Tuesdays.", {"cues": [SPAN]}),
        ("Deploy on Tuesdays.", {"reason": SPAN}),
    ],
    ids=["text", "unclosed", "title", "cue", "reason"],
)
def test_it_is_saved_on_the_device_and_found_there(laptop, remote, text, fields):
    receipt = laptop.remember(text, key="deploy", **fields)
    assert "This memory is in the device store." in receipt["notices"]
    assert laptop.found("tuesdays") == ["deploy"]
    assert_nothing_left(laptop, remote)


def test_talk_about_tags_syncs(laptop, desktop):
    laptop.remember("Set <privateRepo>true</privateRepo> for the ibex.", key="maven")
    laptop.remember("The ibex knows `<private>` and List<Private>.", key="tags")
    sync(laptop, desktop)
    assert sorted(desktop.found("ibex")) == ["maven", "tags"]


def test_a_synced_memory_takes_no_span_and_the_refusals_advice_works(laptop, remote):
    synced = laptop.remember("Deploy on Tuesdays.", key="deploy", kind="rule")["id"]
    for change in ({"text": SPAN}, {"action": "archive", "reason": SPAN}):
        with pytest.raises(Refusal, match="a memory of its own, with a new key and no store"):
            laptop.rpc("revise", id=synced, **change)
    for fields in ({"key": "deploy"}, {"store": "personal"}):
        with pytest.raises(Refusal, match="<private> span"):
            laptop.remember(SPAN, **fields)
    assert laptop.read("global::deploy")["revisions"] == 1

    assert laptop.remember(SPAN, key="whom")["store"] == "device"
    assert laptop.remember(f"Today: {SPAN}", key="whom")["outcome"] == "revised"
    assert_nothing_left(laptop, remote)


def test_a_span_that_the_first_release_synced_allows_edits_but_no_other_span(user):
    deliver(user, entry(1, {"text": "Deploy. <private>Old</private>"}, key="deploy"))
    user.start()
    assert user.remember("Deploy daily. <private>Old</private>", key="deploy")["store"] == "personal"
    with pytest.raises(Refusal, match="<private> span"):
        user.rpc("revise", id="global::deploy", text=f"Deploy. {SPAN}")


def test_a_refused_correction_of_a_fact_writes_nothing(laptop, remote):
    fact = laptop.rpc("relate", subject="service:web", relation="depends_on", object="service:mysql")
    before = exported(laptop)
    with pytest.raises(Refusal, match="<private> span"):
        laptop.rpc("relate", action="update", id=fact["id"], object="service:pg", note=SPAN)
    assert exported(laptop) == before
    laptop.rpc("relate", action="update", id=fact["id"], object="service:pg")
    assert "pg" in exported(laptop)
    assert_nothing_left(laptop, remote)


def test_no_field_takes_a_span_into_a_repositorys_files(lore, shop):
    memory = lore.remember("Deploy on Tuesdays.", title=SPAN, cwd=shop)
    assert "not for everyone" in lore.ctl("promote", memory["id"], "--to", "repo", cwd=shop).stdout
    assert not list(shop.glob(".lore/**/*.md"))


def test_a_span_after_a_tab_is_kept_from_a_team(member):
    user = member("author", "--scope", "global")
    shared = user.remember("Deploy on Tuesdays.")["id"]
    with pytest.raises(Refusal, match="is a team's"):
        user.rpc("revise", id=shared, text="Deploy\n\t<private>Ask Zanzibar")


@pytest.mark.parametrize("with_journal", [True, False])
def test_an_import_keeps_it_on_the_device(laptop, desktop, remote, tmp_path, with_journal):
    desktop.remember(f"Deploy on Tuesdays. {SPAN}", key="deploy")
    (line,) = map(json.loads, desktop.ctl("export", "--store", "device").stdout.splitlines())
    line.pop("store", None)
    if not with_journal:
        del line["journal"]
    (export := tmp_path / "export.jsonl").write_text(json.dumps(line))
    laptop.ctl("import", "memories", export)
    assert laptop.read("global::deploy")["store"] == "device"
    assert_nothing_left(laptop, remote)


def test_so_does_approving_a_proposal_that_was_given_a_span(user, shop, remote):
    connect(remote, user.record_sessions())
    Claude(user, shop).say("Also, never edit the generated client.")
    user.rpc("wait")
    (item,) = user.rpc("review")["items"]
    user.rpc("decide", id=item["id"], verdict="approve", text=f"Never edit the generated client. {SPAN}")
    assert "Never edit the generated client" in user.hook("SessionStart", shop, "two")
    assert_nothing_left(user, remote)
